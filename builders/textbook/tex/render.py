"""Rewrites expanded LaTeX as MyST Markdown, each line with the place that it came from. Maths is copied."""

import re
import unicodedata
from textwrap import indent

from pylatexenc import latex2text, latexwalker
from pylatexenc.latexwalker import LatexEnvironmentNode, LatexMacroNode, LatexNode

from builders.text import fenced
from builders.textbook.blocks import Line
from builders.textbook.grid import Cell, item_mark, pipe_table, span
from builders.textbook.kinds import CONCEPT
from builders.textbook.marks import BROKEN_MARKUP, OFFSET, PICTURE, reference
from builders.textbook.markup.verbatim import DISPLAYS
from builders.textbook.tex import commands
from builders.textbook.tex.environments import BOX
from builders.textbook.tex.expand import STATEMENT
from builders.textbook.tex.output import Output, Paragraph
from builders.textbook.tex.parser import PARSER_FAULTS, arguments_of, inside, macros_in, name_of, parse

_OFFSET = re.compile(f"{OFFSET}(\\d+){OFFSET}")
_REST_OF_LINE = re.compile(r"\S[^\n]*")
_DISPLAY = re.compile(f"{DISPLAYS}|tikzcd")
_COUNTER = re.compile(r"the[a-z]+")  # "\thechapter"
_ESCAPE_IN_CODE = re.compile(r"\\([_%#$])")
_LIST_STYLE = re.compile(r"\\(?P<command>[aA]lph|[rR]oman)|(?<![\w\\{])(?P<letter>[aAiI])(?![\w}])")  # "(a)", "\roman*"
_STYLES = {"alph": "a", "Alph": "A", "roman": "i", "Roman": "I"}
_ITEM_PREFIX = re.compile(r"\b([A-Z]{1,2})\}?(\.?)(?:1|\\arabic)")  # as in (G1), which the text may cite
_OWN_MARK = re.compile(r"\(?\w{1,4}[.)]")  # "\item[(b)]"
_LEADING_LABELS = re.compile(r"^((?:\s*+\\label\{[^{}]*\})+)\s*")
_LABELS = ("label", "ollabel")
_TEXT = latex2text.LatexNodes2Text()


def to_markdown(paragraphs: list[Paragraph], output: Output) -> list[Line]:
    parts = []
    for start, text in paragraphs:
        try:
            parts.append(_Renderer(start).render(parse(text)))
        except PARSER_FAULTS as error:
            output.folder.note(output.place(start), f"this paragraph cannot be read as LaTeX, and is left out: {error}")
            parts.append(f"{BROKEN_MARKUP}\n\n")
    lines = []
    place = output.place(0)
    for row in "".join(parts).split("\n"):
        offset = _OFFSET.search(row)
        if offset:
            place = output.place(int(offset[1]))
        lines.append(Line(place, _OFFSET.sub("", row)))
    return lines


def plain_text(latex: str) -> str:
    try:
        return _Renderer(0).plain(parse(latex))
    except PARSER_FAULTS:
        return ""


def _wrap(text: str, mark: str) -> str:
    words = text.strip()
    if mark and _OFFSET.sub("", words).strip():
        return text.replace(words, mark + words + mark, 1)
    return text


class _Renderer:
    """Renders one paragraph."""

    def __init__(self, start: int) -> None:
        self.start = start
        self.in_table = False

    def render(self, nodes: list[LatexNode]) -> str:
        parts: list[str] = []
        in_arguments = False  # of an unknown command, which keep their braces
        for node in filter(None, nodes):
            in_arguments = in_arguments and isinstance(node, latexwalker.LatexGroupNode)
            text = self._node(node)
            parts.append(f"{{{text}}}" if in_arguments else text)
            if isinstance(node, LatexMacroNode):
                in_arguments = node.macroname.isalpha() and text.rstrip() == "\\" + node.macroname
        return "".join(parts)

    def plain(self, nodes: list[LatexNode]) -> str:
        return " ".join(_OFFSET.sub("", self.render(nodes)).split())

    def _mark(self, position: int) -> str:
        return f"{OFFSET}{self.start + position}{OFFSET}"

    def _node(self, node: LatexNode) -> str:
        if isinstance(node, latexwalker.LatexCharsNode):
            chars = node.chars.replace("`", "‘")
            return _REST_OF_LINE.sub(lambda line: self._mark(node.pos + line.start()) + line[0], chars)
        if isinstance(node, latexwalker.LatexMathNode):
            opener, closer = node.delimiters
            fence = "$$" if node.displaytype == "display" else "$"
            return (
                self._mark(node.pos) + fence + node.latex_verbatim().removeprefix(opener).removesuffix(closer) + fence
            )
        if isinstance(node, latexwalker.LatexGroupNode):
            switch = commands.SWITCHES.get(name_of(node.nodelist[0]), "") if node.nodelist else ""
            return _wrap(self.render(node.nodelist), switch)
        if isinstance(node, latexwalker.LatexSpecialsNode):
            return commands.SPECIALS.get(node.specials_chars, node.specials_chars)
        if isinstance(node, LatexMacroNode):
            return self._macro(node)
        if isinstance(node, LatexEnvironmentNode):
            return self._environment(node)
        return ""

    def _macro(self, node: LatexMacroNode) -> str:
        name = node.macroname
        arguments = arguments_of(node)
        last = arguments[-1] if arguments else None
        level = commands.HEADINGS.get(name.removeprefix("ol"))
        if level:
            return f"\n\n{'#' * level} {self._mark(node.pos)}{self.plain([last])}\n\n"
        if name == "texorpdfstring":
            return self.render(arguments[:1])
        if name == "caption" and self.in_table:  # it is the table's title
            return ""
        for rendering in (self._styled(name, last), _pointer(name, last)):
            if rendering is not None:
                return rendering
        return _symbol(node)

    def _styled(self, name: str, argument: LatexNode | None) -> str | None:
        if name in commands.SCRIPTS:
            tag = commands.SCRIPTS[name]
            return f"<{tag}>{self.plain([argument])}</{tag}>"
        if name == "texttt":  # a code span has no escapes or ligatures
            return _wrap(_ESCAPE_IN_CODE.sub(r"\1", self.render([argument])).replace("–", "--"), "`")
        if name == "ensuremath":
            return _wrap(inside(argument), "$")
        if name in commands.WRAPS:
            text = _wrap(self.render([argument]), commands.WRAPS[name])
            if name == "paragraph":
                return f"\n\n{text} "
            return text
        if name in commands.UNWRAPPED:
            return self.render([argument])
        if name == "footnote":
            return f" ({self.render([argument]).strip()})"
        if name == "bookcode":
            code = bytes.fromhex(inside(argument)).decode()
            _, newline, listing = code.partition("\n")  # the first line holds the environment's options
            if not newline:
                return f"`{code}`"
            return f"\n{fenced(listing.rstrip())}\n"
        return None

    def _environment(self, node: LatexEnvironmentNode) -> str:
        name = node.environmentname
        if _DISPLAY.fullmatch(name):
            written = node.latex_verbatim()
            if name.startswith(("equation", "displaymath")):
                written = written.removeprefix(f"\\begin{{{name}}}").removesuffix(f"\\end{{{name}}}")
            return f"{self._mark(node.pos)}$${written}$$"
        if commands.LISTS.fullmatch(name):
            return self._list(node)
        if name in commands.GRIDS:
            return f"\n\n{self._mark(node.pos)}{self._grid(node.nodelist)}\n\n"
        if name in commands.FLOATING_TABLES:
            return self._table(node)
        if name == STATEMENT:
            return self._statement(node)
        lead = "Hint: " if name == "hint" else ""
        return f"\n{lead}{self.render(node.nodelist).strip()}\n"

    def _directive(self, name: str, node: LatexNode, title: str, options: dict[str, str], body: str) -> str:
        rows = "".join(f":{key}: {value}\n" for key, value in options.items())
        return f"\n\n:::{{{name}}} {self._mark(node.pos)}{title}\n{rows}\n{body.strip()}\n:::\n\n"

    def _statement(self, node: LatexEnvironmentNode) -> str:
        kind, label, title = arguments_of(node)
        own_labels = [inside(arguments_of(child)[-1]) for child in node.nodelist if name_of(child) in _LABELS]
        options = {"label": next(filter(None, [inside(label), *own_labels]), "")}
        if inside(kind) == BOX:
            options["class"] = CONCEPT
        is_list = any(name_of(child) in commands.ITEMS for child in node.nodelist)
        body = self._list(node) if is_list else self.render(node.nodelist)
        return self._directive(inside(kind), node, self.plain([title]), options, body)

    def _table(self, node: LatexEnvironmentNode) -> str:
        captions = [self.plain(arguments_of(it)[-1:]) for it in macros_in(node.nodelist, ("caption",))]
        labels = [inside(arguments_of(it)[-1]) for it in macros_in(node.nodelist, _LABELS)]
        self.in_table = True
        body = self.render(node.nodelist)
        self.in_table = False
        return self._directive("table", node, " ".join(captions), {"label": labels[-1] if labels else ""}, body)

    def _grid(self, nodes: list[LatexNode]) -> str:
        rows: list[list[list[LatexNode]]] = [[[]]]
        for node in nodes:
            if name_of(node) in ("\\", "tabularnewline"):
                rows.append([[]])
            elif isinstance(node, latexwalker.LatexSpecialsNode) and node.specials_chars == "&":
                rows[-1].append([])
            else:
                rows[-1][-1].append(node)
        grid: list[list[Cell]] = []
        for row in rows:
            cells = [cell for nodes in row for cell in self._cells(nodes)]
            # LaTeX leaves an empty cell wherever a \multirow from above reaches.
            for column, above in enumerate(grid[-1][: len(cells)] if grid else []):
                if above.rows > 1 and not cells[column].text:
                    cells[column] = Cell(above.text, above.rows - 1)
            grid.append(cells)
        return pipe_table([[Cell(cell.text) for cell in row] for row in grid])

    def _cells(self, nodes: list[LatexNode]) -> list[Cell]:
        """One for each column that a cell covers."""
        wide = next(macros_in(nodes, ("multicolumn",)), None)
        tall = next(macros_in(arguments_of(wide) if wide else nodes, ("multirow",)), None)
        rows = span(inside(arguments_of(tall)[1])) if tall else 1
        columns = span(inside(arguments_of(wide)[0])) if wide else 1
        return [Cell(self.plain(nodes), rows)] * columns

    def _list(self, node: LatexEnvironmentNode) -> str:
        items: list[tuple[LatexNode, list[LatexNode]]] = []
        before: list[LatexNode] = []
        for child in node.nodelist:
            if name_of(child) in commands.ITEMS:
                items.append((child, []))
            else:
                (items[-1][1] if items else before).append(child)
        options = node.latex_verbatim()[: items[0][0].pos - node.pos].partition("[")[2] if items else ""
        style = _list_style(node.environmentname, options)
        prefix = _ITEM_PREFIX.search(options)
        rows = [self.render(before).strip()] if node.environmentname == STATEMENT else []
        for number, (item, content) in enumerate(items, 1):
            mark = f"({prefix[1]}{prefix[2]}{number})" if prefix else item_mark(style, number)
            term = self.plain(arguments_of(item))
            if term:
                mark = term if style or _OWN_MARK.fullmatch(term) else f"- {term}:"
            text = _LEADING_LABELS.sub(r"\1", self.render(content).strip())
            rows.append(f"{self._mark(item.pos)}{mark} {indent(text, '    ').lstrip()}")
        return "\n\n" + "\n".join(rows) + "\n\n"


def _list_style(name: str, options: str) -> str:
    if "item" in name or "desc" in name:
        return ""
    style = _LIST_STYLE.search(options)
    if not style:
        return "1"
    return style["letter"] or _STYLES[style["command"]]


def _pointer(name: str, argument: LatexNode | None) -> str | None:
    """A command that points at something else."""
    if name in commands.CITATIONS:
        return "{cite}`_`"  # removed with MyST's, along with the space before it
    if name in _LABELS:
        return f"\\label{{{inside(argument).replace('{}', '')}}}"
    if name in commands.REFERENCES:
        return " and ".join(map(reference, inside(argument).replace("{}", "").split(",")))
    if name in commands.PICTURES:
        return PICTURE
    return None


def _symbol(node: LatexMacroNode) -> str:
    name = node.macroname
    if name in ("\\", "newline"):
        return "\n"
    if name in ("par", "item"):
        return "\n\n"
    if name in commands.DROPPED or name in commands.SWITCHES or commands.SILENT.fullmatch(name):
        return "\n" * node.macro_post_space.count("\n")
    if name in commands.SYMBOLS:
        return commands.SYMBOLS[name] + node.macro_post_space
    if _TEXT.latex_context.get_macro_spec(name):  # accents and symbols
        return unicodedata.normalize("NFC", _TEXT.nodelist_to_text([node])) + node.macro_post_space
    if _COUNTER.fullmatch(name):
        return ""
    return node.latex_verbatim()
