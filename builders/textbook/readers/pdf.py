"""PDF: each page from its text layer if it is plain prose, else from whoever transcribes pages."""

from pathlib import Path

from builders.textbook.blocks import Block
from builders.textbook.readers import markdown
from builders.textbook.scan.document import Pdf
from builders.textbook.volume import Reading


def read(paths: list[Path], reading: Reading) -> list[Block]:
    with Pdf(paths[0]) as pdf:
        reading.folder.files_read[pdf.path] = None
        reading.title = pdf.title
        return markdown.read_pages(reading.transcribe(pdf), reading)
