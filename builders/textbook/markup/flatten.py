"""The content of a directive as plain Markdown."""

import csv
import re
from textwrap import dedent

from builders.text import fenced
from builders.textbook.blocks import Line
from builders.textbook.grid import Cell, pipe_table
from builders.textbook.kinds import PROOF, SKIP
from builders.textbook.marks import PICTURE
from builders.textbook.markup.directives import CODE, FIGURES, TABLES, Directive, Node

_LATEX_ITEM = re.compile(r"\\item\b")
_TABLE_ROW = re.compile(r"(?m)^[*-] +(?=[*-](?: |$))")  # of a list-table: "* - first cell"
_TABLE_CELL = re.compile(r"(?m)^ *[*-](?: |$)")
_HIDDEN_CODE = re.compile(  # code that the book's readers do not see
    r"(?:remove|hide)[-_](?:cell|input)|(?i:(?:include|echo)(?:=F|: *false))"
)
_DRAWS = re.compile(r"label: *(?:fig|tbl)-|fig[.-]cap")  # the book prints its result, not the code
_CELL_OPTION = re.compile(r"(?m)^#\|.*\n?")  # Quarto's "#| label: fig-a"


def is_hidden_code(options: str) -> bool:
    return bool(_HIDDEN_CODE.search(options))


def flatten(nodes: list[Node]) -> str:
    """The text of a directive's content, without figures and proofs."""
    texts: list[str] = []
    for node in nodes:
        text = node.text if isinstance(node, Line) else _text(node)
        if text == PICTURE and isinstance(node, Directive) and len(nodes) > 1:
            _mark_unfinished(texts)
        elif text is not None:
            texts.append(text)
    return dedent("\n".join(texts))


def _mark_unfinished(texts: list[str]) -> None:
    """A figure leaves no line, but a sentence that runs into it leans on it."""
    last = next((index for index in reversed(range(len(texts))) if texts[index].strip()), None)
    if last is not None and (texts[last].rstrip()[-1].isalpha() or texts[last].rstrip().endswith(":")):
        texts[last] += PICTURE


def _text(directive: Directive) -> str | None:
    if directive.is_opaque:
        return _opaque_text(directive)
    if directive.kind in (PROOF, SKIP):
        return None
    label = f"**{directive.kind.capitalize()}.** " if directive.kind else ""
    return f"\n{label}{flatten(directive.children)}\n"


def _opaque_text(directive: Directive) -> str | None:
    content = flatten(directive.children)
    if directive.name == "math":
        label = f"\\label{{{directive.label}}}" if directive.label else ""
        formula = f"{directive.title}\n{content}".strip()
        return f"$$\n{formula}{label}\n$$"
    if directive.name == "latexlist":
        opener = f'<ol type="{directive.options.get("type", "1")}">' if "enumerated" in directive.options else "<ul>"
        return opener + _LATEX_ITEM.sub("<li>", content) + "</ol>"
    if TABLES.fullmatch(directive.name):
        caption = f"Table: {directive.title}\n\n" if directive.title else ""
        return f"\n{caption}{_table(directive, content)}\n"
    if CODE.fullmatch(directive.name):
        return _code(directive, content)
    if not FIGURES.fullmatch(directive.name):
        return None
    return PICTURE


def _code(directive: Directive, content: str) -> str | None:
    options = [*directive.options.values(), *_CELL_OPTION.findall(content)]
    if _DRAWS.search(" ".join(options)):
        return PICTURE
    if is_hidden_code(" ".join(options)):
        return None
    return fenced(_CELL_OPTION.sub("", content))


def _table(directive: Directive, content: str) -> str:
    if directive.name == "csv-table":
        lines = [directive.options.get("header", ""), *content.split("\n")]
        rows = list(csv.reader(lines, skipinitialspace=True))
    elif directive.name == "list-table":
        rows = [_TABLE_CELL.split(row)[1:] for row in _TABLE_ROW.split(content)]
    else:
        return content.strip()
    return pipe_table([[Cell(text) for text in row] for row in rows])
