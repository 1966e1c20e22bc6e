"""LaTeX: a main file with all that it inputs, or loose chapters."""

import re
from dataclasses import replace
from pathlib import Path

from builders.textbook.blocks import Block
from builders.textbook.folder import Folder
from builders.textbook.markup.inline import Cleaner
from builders.textbook.markup.paragraphs import read_blocks
from builders.textbook.tex.expand import Expander
from builders.textbook.tex.macros import Macros
from builders.textbook.tex.mains import COMMENT, INPUT, main_files, starts_document
from builders.textbook.tex.output import Output, Paragraph
from builders.textbook.tex.render import plain_text, to_markdown
from builders.textbook.volume import MATTER, Reading, Volume

SUFFIXES = (".tex", ".ltx", ".latex")
_MACRO_FILE = re.compile(r".*\.sty|(?:macros|preamble|commands|defs|header)\.tex")
_APPENDIX = re.compile(r"\\appendix\b")
_MAIN_MATTER = re.compile(r"\\mainmatter\b")


def find(files: list[Path], folder: Folder) -> list[Volume]:
    texts = {path: COMMENT.sub("", folder.peek(path)) for path in files if path.suffix.lower() in SUFFIXES}
    return [Volume(path.parent, [path], read) for path in main_files(texts)]


def read(paths: list[Path], reading: Reading) -> list[Block]:
    folder = reading.folder
    expander = Expander(reading, reading.macros)
    texts = {path: COMMENT.sub("", folder.peek(path)) for path in paths}
    if not any(map(starts_document, texts.values())):
        for path in sorted(paths[0].parent.iterdir()):
            if _MACRO_FILE.fullmatch(path.name) and path != folder.source and folder.may_read(path):
                expander.expand(path)
    inputs = {Path(name).stem for text in texts.values() for name in INPUT.findall(text)}
    blocks = []
    for path in [path for path in paths if path.stem not in inputs] or paths:
        if path not in expander.seen:
            with folder.costing_only(path):
                blocks += _blocks(expander.expand(path), reading)
    reading.title = plain_text(reading.title).replace("*", "")
    return blocks


def _blocks(output: Output, reading: Reading) -> list[Block]:
    # Its macros are expanded already, and one that wraps its own old meaning must not be expanded twice.
    cleaner = Cleaner(reading, Macros())
    paragraphs = _main_matter(output.paragraphs(), reading)
    chapters, appendices = _split(paragraphs, _APPENDIX)
    blocks = read_blocks(to_markdown(chapters, output), cleaner)
    if appendices:
        blocks += [replace(it, in_appendix=True) for it in read_blocks(to_markdown(appendices, output), cleaner)]
    return blocks


def _main_matter(paragraphs: list[Paragraph], reading: Reading) -> list[Paragraph]:
    """Leave out what stands between `\\frontmatter` and `\\mainmatter`."""
    front, main = _split(paragraphs, _MAIN_MATTER)
    if not main or not any("\\frontmatter" in paragraph.text for paragraph in front):
        return paragraphs
    reading.omissions.append(("\\frontmatter", MATTER))
    return main


def _split(paragraphs: list[Paragraph], command: re.Pattern[str]) -> tuple[list[Paragraph], list[Paragraph]]:
    """Those before a command, and those from it on."""
    for index, (start, text) in enumerate(paragraphs):
        found = command.search(text)
        if found:
            before = Paragraph(start, text[: found.start()])
            after = Paragraph(start + found.start(), text[found.start() :])
            return [*paragraphs[:index], before], [after, *paragraphs[index + 1 :]]
    return paragraphs, []
