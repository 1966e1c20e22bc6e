"""Has a vision model write each page of a PDF as Markdown, and keeps those pages for correction."""

import asyncio
import base64
import io
import re
from contextlib import closing, suppress
from pathlib import Path

from builders.errors import InputError, Rejected
from builders.models.reasoning import loops, whole
from builders.models.stage import Stage
from builders.release.shards import file_digest
from builders.run.build import Build
from builders.text import digest, read_text, reading
from builders.textbook.language import DECLINES, PREAMBLE
from builders.textbook.store import replace_text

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


class Pdf:
    def __init__(self, path: Path, build: Build, stage: Stage) -> None:
        import pypdfium2

        self.name, self.build, self.stage = path.name, build, stage
        self.instruction = build.prompt("ocr").text()
        with reading(path):
            # Named for the content, so that corrections never land on the pages of another edition.
            self.folder = build.out / "textbook" / "pages" / f"{path.stem}-{file_digest(path)[:8]}"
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
        from datasets import Value

        pages = self.build.map("pages", indices, self._page, number=Value("int32"), text=Value("string")).to_list()
        if unread := [str(page["number"]) for page in pages if UNREAD in page["text"]]:
            where = self.folder.relative_to(self.build.out)
            self.build.note(f"{self.name}: could not read page {', '.join(unread)}. Type the text in under {where}.")
        return [(f"{self.name}, page {page['number']}", page["text"]) for page in pages]

    async def _page(self, index: int) -> list[dict[str, object]]:
        path, journal = self.folder / f"page-{index + 1:04}.md", self.build.pool.journal
        note = f"page {self.folder.name}/{path.name}"
        ours = journal.recall(note) or []
        text = read_text(path) if path.exists() else None
        if text is None or digest(text) in ours:
            text = await self._transcribe(index) + "\n"
            if not self.build.settings.dry_run:
                journal.note(note, sorted({*ours, digest(text)}))
                replace_text(path, text)
        return [{"number": index + 1, "text": text}]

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
            for draw in range(DRAWS):
                with suppress(Rejected):
                    text = whole(await self.stage.ask([{"role": "user", "content": content}], draw))[1]
                    if is_transcription(text, letters_on_page):
                        return PREAMBLE.sub("", text).replace("\r\n", "\n")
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
