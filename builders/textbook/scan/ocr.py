"""Gets each page of a PDF as Markdown, from a vision model where the text layer will not do, and keeps the pages."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from builders.errors import Rejected
from builders.models.reasoning import finished_text, loops
from builders.models.types import Reply
from builders.release.shards import file_digest
from builders.run.rows import Row, dataset_of, rows_of
from builders.run.run import Run
from builders.run.steps import Calls, Step
from builders.text import digest, read_text, reading
from builders.textbook.account import some
from builders.textbook.language import DECLINES, PREAMBLE
from builders.textbook.marks import DOUBTED, without_marks
from builders.textbook.markup.pages import Page
from builders.textbook.scan.compare import Fault, faults_in
from builders.textbook.scan.document import UNREAD, Pdf, marked, without_model
from builders.textbook.settings import OCR

DRAWS = 3
PAGES_IN_MEMORY = 128
LETTERS_IN_FIGURES = 100  # which a transcription rightly leaves out
_RULES = re.compile(r"[-_.·…|: ]{20,}")  # of tables and contents pages, which repeat without being a loop
_DESCRIPTION = re.compile(  # "The page discusses..."
    r"Th(e|is) (text|page|image|document|scan) (is (from|about|a page)|shows|discusses|contains|describes|appears).*"
)


def read_transcription(reply: Reply, letters_on_page: int) -> str:
    """Not a loop, a refusal, a description of the page, or a small part of what its text layer holds."""
    text = finished_text(reply)
    is_talk = DECLINES.match(text) or _DESCRIPTION.fullmatch(text) or text.strip(".*") == "UNREADABLE"
    is_short = sum(map(str.isalpha, text)) + LETTERS_IN_FIGURES < letters_on_page / 3
    if is_talk or is_short or loops(_RULES.sub("", text)):
        raise Rejected("not_transcribed", "the reply is not the page's text")
    return PREAMBLE.sub("", text).replace("\r\n", "\n") + "\n"


class PageFiles:
    """The pages of one PDF in `textbook/pages/`. The journal knows which texts we wrote, and so which were edited."""

    def __init__(self, run: Run, pdf: Pdf) -> None:
        self.run = run
        with reading(pdf.path):
            # Named for the content, so that corrections never land on the pages of another edition.
            self.folder = run.out / "textbook" / "pages" / f"{pdf.path.stem}-{file_digest(pdf.path)[:8]}"

    def read(self, index: int) -> str | None:
        path = self._path(index)
        if not path.exists():
            return None
        return read_text(path)

    def is_ours(self, index: int, text: str) -> bool:
        return digest(text) in self._written(index)

    def is_edited(self, index: int) -> bool:
        text = self.read(index)
        return text is not None and not self.is_ours(index, text)

    def write(self, index: int, text: str) -> None:
        self.run.journal.note(self._note(index), sorted({*self._written(index), digest(text)}))
        self.run.write_text(self._path(index), text)

    def _path(self, index: int) -> Path:
        return self.folder / f"page-{index + 1:04}.md"

    def _note(self, index: int) -> str:
        return f"page {self.folder.name}/{self._path(index).name}"

    def _written(self, index: int) -> list[str]:
        return self.run.journal.recall(self._note(index)) or []


@dataclass(frozen=True)
class Transcript(Row):
    """One page's Markdown."""

    index: int
    text: str = UNREAD


class Transcribe(Step):
    """Asks the model for a page. A reply that differs from the text layer is drawn again, and the closest is kept."""

    def __init__(self, run: Run, pdf: Pdf, files: PageFiles) -> None:
        self.model = run.model(OCR)
        self.instruction = run.prompt("ocr").text()
        self.pdf = pdf
        self.files = files
        self.renderer = asyncio.Lock()
        self.room = asyncio.Semaphore(PAGES_IN_MEMORY)

    def calls(self) -> list[Calls]:
        return [Calls(self.model)]

    async def __call__(self, page: Transcript) -> list[Transcript]:
        import pypdfium2

        async with self.room:
            try:
                async with self.renderer:
                    image = await asyncio.to_thread(self.pdf.image, page.index)
                text = await self._ask(page.index, image) if image else "\n"
            except pypdfium2.PdfiumError:
                text = UNREAD + "\n"
        self.files.write(page.index, text)
        return [replace(page, text=text)]

    async def _ask(self, index: int, image: str) -> str:
        layer = self.pdf.layers[index]
        doubted: dict[str, int] = {}  # each with its number of faults

        async def agrees_with_layer(text: str) -> None:
            if self.files.is_ours(index, text):  # an earlier run settled for it, so no more draws are bought
                return
            faults = faults_in(text, layer, self.pdf.style)
            if faults:
                doubted[text] = len(faults)
                raise Rejected("not_as_printed", faults[0].detail)

        content = [{"type": "text", "text": self.instruction}, {"type": "image_url", "image_url": {"url": image}}]
        parse = partial(read_transcription, letters_on_page=layer.letters)
        try:
            return await self.model.ask(
                [{"role": "user", "content": content}], parse=parse, accept=agrees_with_layer, draws=DRAWS
            )
        except Rejected:
            return min(doubted, key=doubted.__getitem__, default=UNREAD + "\n")


class Scan:
    """Reads the pages of one PDF, each in the cheapest way that will do."""

    def __init__(self, run: Run, pdf: Pdf) -> None:
        self.run = run
        self.pdf = pdf
        self.files = PageFiles(run, pdf)
        self.for_model = {it for it in range(pdf.pages) if not pdf.is_plain(it) and not self.files.is_edited(it)}
        self.unread: list[int] = []
        self.untranscribed: list[int] = []
        self.doubted: dict[int, Fault] = {}
        self.pending = 0  # pages that a dry run did not ask for

    def read(self, indices: Sequence[int]) -> list[Page]:
        asked = [index for index in indices if index in self.for_model] if self.run.uses(OCR) else []
        transcripts = self._transcribe(asked)
        self.pending += len(asked) - len(transcripts)
        pages = []
        for index in indices:
            if index in transcripts:
                pages.append(Page(self.pdf.label(index), self._checked(index, transcripts[index])))
            elif index not in asked:
                pages.append(Page(self.pdf.label(index), self._at_no_cost(index)))
        return pages

    def notes(self) -> list[str]:
        name = self.pdf.path.name
        where = self.files.folder.relative_to(self.run.out)
        notes = []
        if self.unread:
            notes.append(f"{name}: could not read page {_numbers(self.unread)}. Type the text in under {where}.")
        if self.untranscribed:
            notes.append(f"{name}: page {_numbers(self.untranscribed)} cannot be read without --ocr MODEL.")
        if self.doubted:
            faults = some([f"page {index + 1} ({fault.detail})" for index, fault in self.doubted.items()])
            notes.append(f"{name}: these differ from the text layer; correct them under {where}: {faults}")
        return notes

    def _transcribe(self, indices: list[int]) -> dict[int, str]:
        if not indices:
            return {}
        blank = (Transcript(f"{self.files.folder.name}-page-{index + 1}", index) for index in indices)
        step = Transcribe(self.run, self.pdf, self.files)
        done = self.run.map(dataset_of(blank, Transcript), step, into=Transcript, label="pages")
        return {page.index: page.text for page in rows_of(done, Transcript)}

    def _at_no_cost(self, index: int) -> str:
        """A page that is on disk is kept, whoever wrote it: it may have been corrected, or paid for."""
        stored = self.files.read(index)
        is_placeholder = stored is not None and stored.strip() == UNREAD
        if stored is not None and not is_placeholder:
            if index in self.for_model:
                return self._checked(index, stored)
            return without_marks(stored)
        text = without_model(self.pdf, index)
        if self.pdf.is_plain(index):
            self.files.write(index, text + "\n")
        else:
            self.untranscribed.append(index)
        return text

    def _checked(self, index: int, text: str) -> str:
        text = without_marks(text)
        if UNREAD in text:
            self.unread.append(index)
            return text
        faults = faults_in(text, self.pdf.layers[index], self.pdf.style)
        if not faults:
            return text
        self.doubted[index] = faults[0]
        return marked(text, DOUBTED, {fault.paragraph for fault in faults})


def _numbers(indices: list[int]) -> str:
    return some([str(index + 1) for index in indices])
