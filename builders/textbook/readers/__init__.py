"""One module for each format. All give the same blocks."""

from dataclasses import dataclass
from pathlib import Path

from builders.textbook.readers import cnxml, docx, epub, html, latex, markdown, mdbook, notebook, pdf, pretext, rst
from builders.textbook.volume import Reader


@dataclass(frozen=True)
class Format:
    """How the files with one suffix are read."""

    family: str  # loose files of one family make one book
    read: Reader
    is_whole_book: bool = False  # each file is a book
    is_export: bool = False  # usually made from a source in another format


FORMATS = {
    **dict.fromkeys((".md", ".markdown", ".myst", ".qmd", ".rmd", ".txt"), Format("Markdown", markdown.read)),
    ".ipynb": Format("Markdown", notebook.read),
    **dict.fromkeys(latex.SUFFIXES, Format("LaTeX", latex.read)),
    ".cnxml": Format("CNXML", cnxml.read),
    **dict.fromkeys(pretext.SUFFIXES, Format("PreTeXt", pretext.read)),
    ".rst": Format("RST", rst.read),
    **dict.fromkeys((".html", ".htm", ".xhtml"), Format("HTML", html.read, is_export=True)),
    ".epub": Format("EPUB", epub.read, is_whole_book=True, is_export=True),
    ".docx": Format("DOCX", docx.read, is_whole_book=True, is_export=True),
    ".pdf": Format("PDF", pdf.read, is_whole_book=True, is_export=True),
}
# Each finds the books that say for themselves which files they are made of. The surest come first.
FINDERS = (cnxml.find, pretext.find, mdbook.find, markdown.find, rst.find, latex.find)


def format_of(path: Path) -> Format | None:
    return FORMATS.get(path.suffix.lower())
