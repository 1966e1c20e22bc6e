"""An open PDF: the text layer and the picture of each page. Calls no model."""

import base64
import io
from collections.abc import Callable
from contextlib import closing
from functools import cached_property
from pathlib import Path
from typing import Self

from builders.errors import InputError
from builders.text import reading
from builders.textbook.marks import UNTRANSCRIBED
from builders.textbook.markup.pages import Page
from builders.textbook.scan import plain
from builders.textbook.scan.layer import Layer, read_layer

MOST_PAGES = 3000
LONG_SIDE_PIXELS = 2000
UNREAD = "(This page could not be read. Type its text here.)"
_LEAST_CONTRAST = 24  # between the darkest and lightest pixels of a page that is not blank


class Pdf:
    """PDFium is not thread-safe, so only one thread at a time may call these methods."""

    def __init__(self, path: Path) -> None:
        import pypdfium2

        self.path = path
        try:
            with reading(path):
                self.document = pypdfium2.PdfDocument(path)
        except pypdfium2.PdfiumError as error:
            if error.err_code in (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY):
                raise InputError(f"{path} is encrypted. Save a copy without the password, and use that.") from None
            raise InputError(f"{path} is empty, damaged or not a PDF. Export or scan it again.") from None
        self.pages = len(self.document)
        if self.pages > MOST_PAGES:
            raise InputError(f"{path} has {self.pages:,} pages; the limit is {MOST_PAGES:,}. Split it into volumes.")
        self.title = self.document.get_metadata_value("Title").strip()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.document.close()

    def label(self, index: int) -> str:
        return f"{self.path.name}, page {index + 1}"

    @cached_property
    def layers(self) -> list[Layer]:
        return [self._layer(index) for index in range(self.pages)]

    @cached_property
    def style(self) -> plain.Style:
        return plain.Style.of([layer for layer in self.layers if not layer.is_scan])

    def is_plain(self, index: int) -> bool:
        return plain.is_plain(self.layers[index], self.style)

    def layer_text(self, index: int) -> str:
        return plain.to_markdown(self.layers[index], self.style)

    def image(self, index: int) -> str | None:
        """The page as a data URL, or None if it is blank."""
        with closing(self.document[index]) as page:
            image = page.render(scale=LONG_SIDE_PIXELS / max(page.get_size())).to_pil().convert("L")
        darkest, lightest = image.getextrema()
        if lightest - darkest < _LEAST_CONTRAST:
            return None
        file = io.BytesIO()
        image.save(file, "PNG", compress_level=3)
        return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()

    def _layer(self, index: int) -> Layer:
        import pypdfium2

        try:
            with closing(self.document[index]) as page:
                return read_layer(page)
        except pypdfium2.PdfiumError:
            return Layer(is_scan=True)


Transcriber = Callable[[Pdf], list[Page]]


def page_count(path: Path) -> int:
    try:
        with Pdf(path) as pdf:
            return pdf.pages
    except InputError:
        return 0


def marked(text: str, mark: str, paragraphs: set[int] | None = None) -> str:
    """Put a gap's mark at the end of these paragraphs, or of all."""
    parts = text.split("\n\n")
    for index, part in enumerate(parts):
        if part.strip() and (paragraphs is None or index in paragraphs):
            separator = "\n" if part.rstrip().endswith(("```", "---")) else ""  # a fence stands alone on its line
            parts[index] = part.rstrip() + separator + mark
    return "\n\n".join(parts)


def without_model(pdf: Pdf, index: int) -> str:
    """What the layer gives. Of a page that is not plain, every passage is flagged."""
    if pdf.is_plain(index):
        return pdf.layer_text(index)
    return marked(pdf.layer_text(index) or UNREAD, UNTRANSCRIBED)


def from_text_layer(pdf: Pdf) -> list[Page]:
    return [Page(pdf.label(index), without_model(pdf, index)) for index in range(pdf.pages)]
