"""From whatever `--source` names to English passages, with a person's corrections applied."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path

from builders.errors import InputError
from builders.run import records
from builders.run.hub import HubSource
from builders.run.run import Run
from builders.templates import SAMPLES
from builders.text import say
from builders.textbook import store
from builders.textbook.pdf import UNREAD, Pdf
from builders.textbook.settings import OCR, TRANSLATOR, TextbookSettings
from builders.textbook.tables import passages_in
from builders.textbook.translate import Translator, foreign_among
from builders.textbook.types import EXERCISE, Book, Passage

PAGES_AT_A_TIME, USUAL_CONCEPTS_ON_A_PAGE = 8, 1
BEYOND_LIMIT = "not translated: beyond --limit"


@dataclass
class Textbook:
    """What a recipe needs of the books that were read."""

    sources: list[records.Source] = field(default_factory=list)
    concepts: list[Passage] = field(default_factory=list)  # the first --limit that have no flag
    exercises: list[Passage] = field(default_factory=list)
    unread_concepts: int = 0  # expected on the pages that a dry run does not read


def read_textbook(run: Run, settings: TextbookSettings) -> Textbook:
    sources = settings.source or [str(SAMPLES / "textbook.md")]
    if len(sources) > 1:
        raise InputError("--source takes one textbook.")
    reader = Reader(run)
    passages = reader.read(sources[0], settings.title_column, settings.text_column)
    concepts = [passage for passage in passages if passage.is_concept and not passage.flag]
    exercises = [passage for passage in passages if passage.kind == EXERCISE]
    return Textbook(sources, concepts[: settings.limit], exercises, reader.unread_concepts)


class Reader:
    def __init__(self, run: Run) -> None:
        self.run = run
        self.unread_concepts = 0  # expected on the pages that a dry run does not read

    def read(self, source: records.Source, title_column: str | None, text_column: str | None) -> list[Passage]:
        path, folder = Path(str(source)).expanduser(), (self.run.out / "textbook").resolve()
        if path.resolve() in (folder, folder / store.FILES["concept"]):  # our own files, as a person left them
            passages = [passage for name in store.FILES.values() for passage, _ in store.stored(folder / name)]
        else:
            book = self._book(source, path, title_column, text_column)
            for note in book.notes:
                self.run.note(note)
            passages = store.merge(self.run, self._in_english(book.passages))
        if flagged := [f"{it.source} ({it.flag})" for it in passages if it.flag not in (None, BEYOND_LIMIT)]:
            self.run.note(f"Set aside until corrected in textbook/: {'; '.join(flagged)}")
        kinds = Counter("concept" if it.is_concept else it.kind for it in passages)
        if not kinds["concept"] and not self.unread_concepts:
            raise InputError(f"{source}: no concept was found in it.")
        say("Read " + ", ".join(f"{kinds[kind]:,} {kind}{'s' * (kinds[kind] != 1)}" for kind in store.FILES) + ".")
        return passages

    def _book(self, source: records.Source, path: Path, title_column: str | None, text_column: str | None) -> Book:
        from builders.textbook import documents

        if not isinstance(source, str) or HubSource.parse(source):
            return Book([passage for passage, _ in passages_in(source, title_column, text_column)])
        if not path.exists():
            raise InputError(f"{source}: no such file or folder.")
        files = [it for it in records.files_in(path) if it.stem.lower() != "readme"] if path.is_dir() else [path]
        suffixes = {file.suffix.lower() for file in files}
        if suffixes & {".pdf", *records.SUFFIXES} and suffixes & set(documents.SUFFIXES) == {".txt"}:
            suffixes.remove(".txt")  # notes beside the book
        if suffixes & set(documents.SUFFIXES):
            return marking_gaps(documents.read_documents(path))
        if ".pdf" in suffixes:
            return self._scan([file for file in files if file.suffix.lower() == ".pdf"])
        if not suffixes & set(records.SUFFIXES):
            known = ", ".join([*documents.SUFFIXES, ".pdf", *records.SUFFIXES])
            raise InputError(f"{source}: nothing here can be read. Save or export the book as one of {known}.")
        passages = [passage for passage, _ in passages_in(source, title_column, text_column)]
        if path.name == store.FILES["concept"]:  # its exercises must still be kept out of the questions
            passages += [it for it, _ in store.stored(path.with_name(store.FILES["exercise"]))]
        return Book(passages)

    def _scan(self, paths: list[Path]) -> Book:
        from builders.textbook.documents import read_pages

        stage, limit = self.run.model(OCR), self.run.settings.limit
        pages: list[tuple[str, str]] = []
        for pdf in [Pdf(path, self.run, stage) for path in paths]:
            step = PAGES_AT_A_TIME if limit else pdf.pages
            for first in range(0, pdf.pages, step):
                # One concept more than wanted shows that the last one wanted is whole.
                if limit and sum(it.is_concept for it in read_pages(pages).passages) + self.unread_concepts > limit:
                    break
                pages += pdf.read(range(first, min(pdf.pages, first + step)))
                self.unread_concepts = round(self.run.forecast.of(stage).requests * USUAL_CONCEPTS_ON_A_PAGE)
        return marking_gaps(read_pages(pages))

    def _in_english(self, passages: list[Passage]) -> list[Passage]:
        foreign, limit = foreign_among(passages), self.run.settings.limit
        if limit and len(starts := [at for at, it in enumerate(passages) if it.is_concept]) > limit:
            wanted = {it.id for it in passages[: starts[limit]]}
            later = {it.id: replace(it, flag=BEYOND_LIMIT) for it in foreign if it.id not in wanted}
            passages, foreign = [later.get(it.id, it) for it in passages], [it for it in foreign if it.id in wanted]
        if not foreign:
            return passages
        if not self.run.uses(TRANSLATOR):
            self.run.note(f"Passages that are not English were left as they are: {len(foreign):,}.")
            return passages
        english = Translator(self.run, self.run.model(TRANSLATOR)).translate(foreign)
        return [english.get(passage.id, passage) for passage in passages]


def marking_gaps(book: Book) -> Book:
    """A passage that runs into an unreadable page may be half a statement."""
    flag = "runs into a page that could not be read"
    return Book([replace(it, flag=flag) if UNREAD in it.text else it for it in book.passages], book.notes)
