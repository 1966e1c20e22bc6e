"""Reads each source in its own way: as books, as a table of concepts, or as a build's `textbook/`."""

from dataclasses import replace
from pathlib import Path

from builders.errors import InputError
from builders.run import records
from builders.run.hub import HubSource
from builders.run.records import Source
from builders.run.run import Run
from builders.run.tables import suffix_of
from builders.text import digest, say
from builders.textbook.account import BookAccount
from builders.textbook.documents import Library, read_documents, read_pages
from builders.textbook.edits import StoredRow
from builders.textbook.folder import Folder
from builders.textbook.kinds import CONCEPT
from builders.textbook.labels import parse_kinds
from builders.textbook.markup.pages import Page
from builders.textbook.scan.document import Pdf
from builders.textbook.scan.ocr import Scan
from builders.textbook.settings import OCR, TRANSLATOR, TextbookSettings
from builders.textbook.shelf import holds_book
from builders.textbook.store import FILES, stored_rows
from builders.textbook.tables import passages_in
from builders.textbook.types import EXERCISE, Passage

PAGES_AT_A_TIME = 8  # under --limit
USUAL_CONCEPTS_ON_A_PAGE = 1


class Sources:
    """The sources of one build."""

    def __init__(self, run: Run, settings: TextbookSettings, named: list[Source]) -> None:
        self.run = run
        self.settings = settings
        self.named = list({_path(source) or id(source): source for source in named}.values())
        self.name = ", ".join(source if isinstance(source, str) else "the dataset" for source in self.named)
        self.notes: list[str] = []
        self.unread_concepts = 0  # expected on the pages that a dry run does not read
        own = (run.out / "textbook").resolve()
        self.is_the_store = any(_path(source) in (own, own / FILES[CONCEPT]) for source in named)
        if self.is_the_store and len(self.named) > 1:
            raise InputError(f"{own} is written by this build, so it cannot be one source of several.")

    def read(self) -> Library:
        kinds = parse_kinds(self.settings.kind)
        if self.is_the_store:
            return Library(_stored_passages(self.run.out / "textbook", list(FILES)))
        books = [source for source in self.named if self._is_book(source)]
        tables = [(source, self._table(source)) for source in self.named if not any(source is it for it in books)]
        paths = [Path(str(source)).expanduser() for source in books]
        library = read_documents(*paths, skip=self.settings.skip, kinds=kinds, transcribe=self._transcribe)
        library.notes += self.notes
        for source, passages in tables:
            _add_table(library, source, passages)
        return library

    def _is_book(self, source: Source) -> bool:
        if not isinstance(source, str) or HubSource.parse(source):
            return False
        path = Path(source).expanduser()
        if not path.exists():
            raise InputError(f"{source}: no such file or folder.")
        if not path.is_dir():
            return suffix_of(path) not in records.SUFFIXES
        if (path / FILES[CONCEPT]).is_file() and (path / FILES[EXERCISE]).is_file():
            return False
        has_tables = any(suffix_of(file) in records.SUFFIXES for file in records.files_in(path))
        return not has_tables or holds_book(Folder(path, self.settings.skip))

    def _table(self, source: Source) -> list[Passage]:
        path = _path(source)
        if path and (path / FILES[CONCEPT]).is_file() and (path / FILES[EXERCISE]).is_file():
            return _stored_passages(path, list(FILES))
        rows = passages_in(source, self.settings.title_column, self.settings.text_column)
        # Only a build's own rows have flags: another table's `flag` column means something else.
        passages = [StoredRow.of(it, record).current() if record.first("as_read") else it for it, record in rows]
        if path and path.name == FILES[CONCEPT]:  # its exercises must still be kept out of the questions
            passages += _stored_passages(path.parent, [EXERCISE])
        return passages

    def _transcribe(self, pdf: Pdf) -> list[Page]:
        scan = Scan(self.run, pdf)
        limit = self.settings.limit
        is_paid = bool(scan.for_model) and self.run.uses(OCR)
        if is_paid:
            if self.settings.translator and self.run.uses(TRANSLATOR):  # it is checked before any page is paid for
                self.run.model(TRANSLATOR)
            say(f"{pdf.path.name}: {len(scan.for_model):,} of {pdf.pages:,} pages need the model to read them.")
        step = PAGES_AT_A_TIME if limit and is_paid else max(pdf.pages, 1)
        pages: list[Page] = []
        for first in range(0, pdf.pages, step):
            # One concept more than wanted shows that the last one wanted is whole.
            if limit and first and _usable_concepts(pages) + scan.pending * USUAL_CONCEPTS_ON_A_PAGE > limit:
                self.notes.append(f"{pdf.path.name}: --limit is reached, so reading stopped after page {first}.")
                break
            pages += scan.read(range(first, min(pdf.pages, first + step)))
        if scan.untranscribed and not _usable_concepts(pages):
            raise InputError(f"{pdf.path.name} is scanned, or has formulas or tables throughout. Give --ocr MODEL.")
        self.unread_concepts += scan.pending * USUAL_CONCEPTS_ON_A_PAGE
        self.notes += scan.notes()
        return pages


def _path(source: Source) -> Path | None:
    if not isinstance(source, str):
        return None
    return Path(source).expanduser().resolve()


def _usable_concepts(pages: list[Page]) -> int:
    return sum(1 for passage in read_pages(pages).passages if passage.is_concept and not passage.flag)


def _stored_passages(folder: Path, groups: list[str]) -> list[Passage]:
    return [row.current() for group in groups for row in stored_rows(folder, group)]


def _add_table(library: Library, source: Source, passages: list[Passage]) -> None:
    """A table with no `book` column is one book, named after its file."""
    name = Path(source).name if isinstance(source, str) else "dataset"
    title = name.partition(".")[0] or name
    taken = {passage.id for passage in library.passages}
    for passage in passages:
        key = passage.id
        while key in taken:  # two tables may both count from 1
            key = digest(name, key)
        library.passages.append(replace(passage, id=key, book=passage.book or title))
    library.account.books.append(BookAccount(title, [name], chapters=[]))
