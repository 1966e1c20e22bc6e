"""Parses expanded LaTeX into pylatexenc's nodes."""

import re
from collections.abc import Iterator
from typing import Any

from pylatexenc import latexwalker
from pylatexenc.latexwalker import LatexEnvironmentNode, LatexMacroNode, LatexNode
from pylatexenc.macrospec import EnvironmentSpec, MacroSpec

from builders.textbook.tex import commands
from builders.textbook.tex.expand import STATEMENT

_PLAIN_WORDS = re.compile(r"[^\W_](?:(?:[^\W_]|[ ,.;:()])*[^\W_])?")
# The parser meets a command that lacks its argument with any of these.
PARSER_FAULTS = (latexwalker.LatexWalkerError, RecursionError, LookupError, AttributeError, TypeError, ValueError)

_MACRO_SHAPES = {
    **dict.fromkeys([*commands.WRAPS, *commands.SCRIPTS, "ensuremath", "texttt", "bookcode", "ollabel"], "{"),
    **dict.fromkeys([*commands.HEADINGS, "olsection", "paragraph"], "*[{"),
    **dict.fromkeys(commands.ITEMS, "["),
    **(commands.UNWRAPPED | commands.DROPPED | commands.CITATIONS | commands.REFERENCES | commands.PICTURES),
    "texorpdfstring": "{{",
}
_ENVIRONMENT_SHAPES = {STATEMENT: "{{{"} | commands.FLOATING_TABLES | commands.GRIDS | commands.LAYOUT_ENVIRONMENTS
_CONTEXT = latexwalker.get_default_latex_context_db()
_CONTEXT.add_context_category(
    "books",
    macros=[MacroSpec(name, shape) for name, shape in _MACRO_SHAPES.items()],
    environments=[EnvironmentSpec(name, shape) for name, shape in _ENVIRONMENT_SHAPES.items()],
    prepend=True,
)


class _Parser(latexwalker.LatexWalker):
    """The library reads one character at a time, which took most of a book's time. This takes plain words at once."""

    words_end = -1  # the position after the last plain character

    def get_token(self, pos: int, *arguments: Any, **options: Any) -> Any:
        token = super().get_token(pos, *arguments, **options)
        if token.tok == "char":
            # Only after a space in running text: a command's bare argument is one character.
            words = _PLAIN_WORDS.match(self.s, token.pos) if token.pre_space and pos == self.words_end else None
            if words:
                token.arg = words[0]
                token.len = len(words[0])
            self.words_end = token.pos + token.len
        return token


def parse(latex: str) -> list[LatexNode]:
    return _Parser(latex, _CONTEXT).get_latex_nodes()[0]


def name_of(node: LatexNode | None) -> str:
    if not isinstance(node, LatexMacroNode):
        return ""
    return node.macroname


def arguments_of(node: LatexNode) -> list[LatexNode]:
    if node.nodeargd and node.nodeargd.argnlist:
        return node.nodeargd.argnlist
    return []


def inside(node: LatexNode | None) -> str:
    if not node:
        return ""
    return node.latex_verbatim()[1:-1]


def macros_in(nodes: list[LatexNode], names: tuple[str, ...]) -> Iterator[LatexMacroNode]:
    """Those at any depth, but not in a statement that stands among the nodes."""
    for node in nodes:
        if name_of(node) in names and arguments_of(node):
            yield node
        elif name_of(node) == "caption":
            yield from macros_in(arguments_of(node), names)
        elif isinstance(node, latexwalker.LatexGroupNode | LatexEnvironmentNode):
            yield from macros_in(node.nodelist, names)
