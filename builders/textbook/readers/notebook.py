"""Jupyter notebooks: their text and code, without outputs, set-up cells or solutions."""

import re
from pathlib import Path

import msgspec

from builders.errors import InputError
from builders.text import fenced
from builders.textbook.blocks import Block, Line
from builders.textbook.marks import without_marks
from builders.textbook.markup.flatten import is_hidden_code
from builders.textbook.markup.includes import Includer
from builders.textbook.readers import markdown
from builders.textbook.volume import Reading

_SOLUTION_COMMENT = re.compile(r"(?i)\s*#+\s*(?:@title\s+)?(?:begin )?(?:solution|answer|your code|write your)")
_SET_UP_LINE = re.compile(r"\s*(?:[%!#]|import \w|from [\w.]+ import |library\(|using \w|$)")  # "%pip install"


class Cell(msgspec.Struct):
    """A cell, as far as it is read."""

    cell_type: str
    source: str | list[str] = ""
    metadata: dict = {}


class Notebook(msgspec.Struct):
    """A notebook of format 4."""

    cells: list[Cell]
    metadata: dict = {}


def read(paths: list[Path], reading: Reading) -> list[Block]:
    return markdown.read_files(paths, reading, _lines)


def _lines(path: Path, includer: Includer) -> list[Line]:
    name = includer.folder.name(path)
    text = includer.folder.read(path)
    try:
        notebook = msgspec.json.decode(text, type=Notebook) if text else Notebook([])
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{name}: not a Jupyter notebook of format 4 ({error})") from None
    about = notebook.metadata.get("language_info")
    language = str(about.get("name", "")) if isinstance(about, dict) else ""
    lines = []
    for number, cell in enumerate(notebook.cells, 1):
        rows = [Line(f"{name}, cell {number}", row) for row in _markdown(cell, language).split("\n")]
        lines += includer.expand(rows, path) if cell.cell_type == "markdown" else rows
    return lines


def _markdown(cell: Cell, language: str) -> str:
    source = without_marks("".join(cell.source)).replace("\r\n", "\n").strip("\n")
    tags = str(cell.metadata.get("tags", "")).lower()
    is_code = cell.cell_type == "code"
    graded = cell.metadata.get("nbgrader")
    is_solution = "solution" in tags or (isinstance(graded, dict) and graded.get("solution"))
    if is_solution or (is_code and _SOLUTION_COMMENT.match(source)):
        return "***\n"  # the exercise ends here
    if not is_code:
        is_removed = cell.cell_type != "markdown" or "remove" in tags
        if is_removed:
            return ""
        return f"{source}\n"
    if is_hidden_code(tags) or all(_SET_UP_LINE.match(row) for row in source.split("\n")):
        return ""
    return fenced(source, language.replace("{", "")) + "\n"
