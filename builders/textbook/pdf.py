"""Has a vision model write each page of a PDF as Markdown, and keeps those pages for correction."""

import asyncio
import base64
import io
import re
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from builders.errors import InputError, Rejected
from builders.models.model import Model
from builders.models.reasoning import finished_text, loops
from builders.models.types import Reply
from builders.release.shards import file_digest
from builders.run.rows import Row, dataset_of, rows_of
from builders.run.run import Run
from builders.run.steps import Calls, Step
from builders.text import digest, read_text, reading
from builders.textbook.language import DECLINES, PREAMBLE

MOST_PAGES, LONG_SIDE_PIXELS, PAGES_IN_MEMORY, DRAWS = 3000, 2000, 128, 3
RULES = re.compile(r"[-_.·…|: ]{20,}")  # of tables and contents pages, which repeat without being a loop
UNREAD = "(This page could not be read. Type its text here.)"
DESCRIPTION = re.compile(
    r"Th(e|is) (text|page|image|document|scan) (is (from|about|a page)|shows|discusses|contains|describes|appears).*"
)
LETTERS_IN_FIGURES = 100  # which a transcription rightly leaves out


def letters(text: str) -> int:
    return sum(map(str.isalpha, text))


def is_transcription(text: str, letters_on_page: int) -> bool:
    """Not a loop, a refusal, a description of the page, or a small part of what its text layer holds."""
    if loops(RULES.sub("", text)) or DECLINES.match(text) or DESCRIPTION.fullmatch(text):
        return False
    return text.strip(".*") != "UNREADABLE" and letters(text) + LETTERS_IN_FIGURES >= letters_on_page / 3


@dataclass(frozen=True)
class Page(Row):
    """One page's Markdown."""

    number: int
    text: str = UNREAD


class Pdf(Step):
    def __init__(self, path: Path, run: Run, model: Model) -> None:
        import pypdfium2

        self.name, self.run, self.model = path.name, run, model
        self.instruction = run.prompt("ocr").text()
        with reading(path):
            # Named for the content, so that corrections never land on the pages of another edition.
            self.folder = run.out / "textbook" / "pages" / f"{path.stem}-{file_digest(path)[:8]}"
        try:
            self.document = pypdfium2.PdfDocument(path)
        except pypdfium2.PdfiumError as error:
            if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
                raise InputError(f"{path} is encrypted. Save a copy without the password, and use that.") from None
            raise InputError(f"{path} is empty, damaged or not a PDF. Export or scan it again.") from None
        self.pages = len(self.document)
        if self.pages > MOST_PAGES:
            raise InputError(f"{path} has {self.pages:,} pages; the limit is {MOST_PAGES:,}. Split it into volumes.")
        self.renderer, self.room = asyncio.Lock(), asyncio.Semaphore(PAGES_IN_MEMORY)  # PDFium is not thread-safe

    def read(self, indices: range) -> list[tuple[str, str]]:
        """Each page's label and Markdown."""
        blank = dataset_of((Page(f"{self.folder.name}-page-{index + 1}", index + 1) for index in indices), Page)
        pages = list(rows_of(self.run.map(blank, self, into=Page, label="pages"), Page))
        if unread := [str(page.number) for page in pages if UNREAD in page.text]:
            where = self.folder.relative_to(self.run.out)
            self.run.note(f"{self.name}: could not read page {', '.join(unread)}. Type the text in under {where}.")
        return [(f"{self.name}, page {page.number}", page.text) for page in pages]

    def calls(self) -> list[Calls]:
        return [Calls(self.model)]

    async def __call__(self, page: Page) -> list[Page]:
        index = page.number - 1
        path, journal = self.folder / f"page-{index + 1:04}.md", self.run.journal
        note = f"page {self.folder.name}/{path.name}"
        ours = journal.recall(note) or []
        text = read_text(path) if path.exists() else None
        if text is None or digest(text) in ours:
            text = await self._transcribe(index) + "\n"
            journal.note(note, sorted({*ours, digest(text)}))
            self.run.write_text(path, text)
        return [replace(page, text=text)]

    async def _transcribe(self, index: int) -> str:
        import pypdfium2

        async with self.room:
            try:
                async with self.renderer:
                    image, letters_on_page = await asyncio.to_thread(self._render, index)
            except pypdfium2.PdfiumError:
                return UNREAD
            if not image:
                return ""
            content = [{"type": "text", "text": self.instruction}, {"type": "image_url", "image_url": {"url": image}}]

            def transcription(reply: Reply) -> str:
                text = finished_text(reply)
                if not is_transcription(text, letters_on_page):
                    raise Rejected("not_transcribed", "the reply is not the page's text")
                return PREAMBLE.sub("", text).replace("\r\n", "\n")

            try:
                return await self.model.ask([{"role": "user", "content": content}], parse=transcription, draws=DRAWS)
            except Rejected:
                return UNREAD

    def _render(self, index: int) -> tuple[str | None, int]:
        """The page as a data URL, or None if it is blank, and how many letters its text layer has."""
        with closing(self.document[index]) as page, closing(page.get_textpage()) as layer:
            count = letters(layer.get_text_bounded())
            image = page.render(scale=LONG_SIDE_PIXELS / max(page.get_size())).to_pil().convert("L")
        darkest, lightest = image.getextrema()
        if lightest - darkest < 24:
            return None, 0
        image.save(file := io.BytesIO(), "PNG", compress_level=3)
        return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode(), count
