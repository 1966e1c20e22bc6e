"""Rewrites expanded LaTeX as MyST Markdown, each line with the place that it came from. Maths is copied."""

import re
import unicodedata
from textwrap import indent

from pylatexenc import latex2text, latexwalker
from pylatexenc.latexwalker import LatexNode
from pylatexenc.macrospec import EnvironmentSpec, MacroSpec

from builders.errors import InputError
from builders.textbook.directives import Line
from builders.textbook.inline import DISPLAYS, item_mark, reference
from builders.textbook.texinput import STATEMENT, TexInput

_HEADINGS = {"chapter": 1, "section": 2, "subsection": 3, "subsubsection": 4}
_WRAPS = {"emph": "*", "textit": "*", "textsl": "*", "underline": "*", "textbf": "**", "paragraph": "**"}
_WRAPS |= {"ensuremath": "$"}
_SWITCHES = {"em": "*", "it": "*", "itshape": "*", "bf": "**", "bfseries": "**"}
# Commands that leave only their last argument, and commands that leave nothing, with their arguments' shapes.
_UNWRAPPED = dict.fromkeys(("text", "textrm", "textsf", "textsc", "textup", "textnormal", "mbox", "fbox", "url"), "{")
_UNWRAPPED |= {"href": "{{", "hyperref": "[{", "textcolor": "[{{", "multicolumn": "{{{", "caption": "[{"}
_DROPPED = dict.fromkeys(("index", "includegraphics", "vspace", "hspace", "color", "marginpar", "todo", "cline"), "*[{")
_DROPPED |= {"setlength": "{{", "setcounter": "{{", "part": "*[{"}
_DROPPED |= dict.fromkeys(("title", "author", "date", "pagestyle", "bibliography", "bibliographystyle"), "[{")
_CITES = dict.fromkeys(("cite", "citep", "citet", "parencite", "textcite", "autocite", "footcite"), "*[[{")
_SCRIPTS = {"textsubscript": "sub", "textsuperscript": "sup"}
_SILENT = re.compile(
    r"(?:no)?indent|centering|(?:small|med|big)skip|[hv]fill|qed(?:here)?|(?:new|clear)page|maketitle|tableofcontents|fi"
    r"|(?:front|main|back)matter|appendix|xspace|relax|protect|leavevmode|ignorespaces|hline|(?:top|mid|bottom)rule|[-/@]"
    r"|rm|sl|sc|sf|tt|normalfont|upshape|tiny|small|footnotesize|normalsize|[lL]arge|makeat(?:letter|other)"
)
_REFERENCE = re.compile(r"(?:eq|auto|name|page|th|[cCv]|ol)?ref")
_LIST = re.compile(r"enumerate\*?|itemize\*?|description|(?:compact|inpara|aspara)(?:enum|item|desc)|parts|tasks")
_SPECIALS = {"~": " ", "``": "“", "''": "”", "--": "–", "---": "—", "&": " | "}
_SYMBOLS = {"$": "\\$", "%": "\\%", "#": "\\#", "_": "\\_", "S": "§", "LaTeX": "LaTeX", "TeX": "TeX", "\n": "\n"}
_MARK = re.compile("\ue004(\\d+)\ue005")
_TEXT = latex2text.LatexNodes2Text()

_CONTEXT = latexwalker.get_default_latex_context_db()
_SHAPES = (
    _UNWRAPPED | _DROPPED | dict.fromkeys([*_WRAPS, "texttt", "bookcode", "ollabel"], "{") | {"texorpdfstring": "{{"}
)
_SHAPES |= dict.fromkeys([*_HEADINGS, "olsection", "paragraph"], "*[{") | {"olref": "[[[{", "task": "["}
_SHAPES |= _CITES | dict.fromkeys(_SCRIPTS, "{")
_SHAPES |= dict.fromkeys(("autoref", "nameref", "pageref", "thref", "cref", "Cref", "vref"), "*{")
_CONTEXT.add_context_category(
    "books",
    macros=[MacroSpec(name, shape) for name, shape in _SHAPES.items()],
    environments=[
        EnvironmentSpec(name, shape)
        for name, shape in {STATEMENT: "{{{", "minipage": "[{", "multicols": "{", "tabular": "[{"}.items()
    ],
    prepend=True,
)


def to_markdown(text: str, source: TexInput) -> list[Line]:
    try:
        markdown = _render(latexwalker.LatexWalker(text, _CONTEXT).get_latex_nodes()[0])
    # The parser meets a command that lacks its argument with any of these.
    except (latexwalker.LatexWalkerError, RecursionError, LookupError, AttributeError, TypeError, ValueError) as error:
        raise InputError(f"{source.place(getattr(error, 'pos', 0) or 0)}: cannot be read as LaTeX: {error}") from None
    lines, place = [], source.place(0)
    for row in markdown.split("\n"):
        place = source.place(int(mark[1])) if (mark := _MARK.search(row)) else place
        lines.append(Line(place, _MARK.sub("", row)))
    return lines


def _mark(offset: int) -> str:
    return f"\ue004{offset}\ue005"


def _plain(nodes: list[LatexNode]) -> str:
    return " ".join(_MARK.sub("", _render(nodes)).split())


def _render(nodes: list[LatexNode]) -> str:
    parts: list[str] = []
    in_arguments = False  # of an unknown command, which keep their braces
    for node in filter(None, nodes):
        in_arguments = in_arguments and isinstance(node, latexwalker.LatexGroupNode)
        parts.append(f"{{{_node(node)}}}" if in_arguments else _node(node))
        if isinstance(node, latexwalker.LatexMacroNode):
            in_arguments = parts[-1].rstrip() == "\\" + node.macroname
    return "".join(parts)


def _node(node: LatexNode) -> str:
    if isinstance(node, latexwalker.LatexCharsNode):
        return re.sub(r"\S[^\n]*", lambda line: _mark(node.pos + line.start()) + line[0].replace("`", "‘"), node.chars)
    if isinstance(node, latexwalker.LatexMathNode):
        opener, closer = node.delimiters
        fence = "$$" if node.displaytype == "display" else "$"
        return _mark(node.pos) + fence + node.latex_verbatim().removeprefix(opener).removesuffix(closer) + fence
    if isinstance(node, latexwalker.LatexGroupNode):
        switch = _SWITCHES.get(getattr(node.nodelist[0], "macroname", "")) if node.nodelist else None
        return _wrap(_render(node.nodelist), switch or "")
    if isinstance(node, latexwalker.LatexSpecialsNode):
        return _SPECIALS.get(node.specials_chars, node.specials_chars)
    if isinstance(node, latexwalker.LatexMacroNode):
        return _macro(node)
    return _environment(node) if isinstance(node, latexwalker.LatexEnvironmentNode) else ""


def _wrap(text: str, mark: str) -> str:
    return text.replace(text.strip(), mark + text.strip() + mark, 1) if mark and text.strip() else text


def _arguments(node: LatexNode) -> list[LatexNode]:
    return node.nodeargd.argnlist if node.nodeargd and node.nodeargd.argnlist else []


def _inside(node: LatexNode | None) -> str:
    return node.latex_verbatim()[1:-1] if node else ""


def _macro(node: latexwalker.LatexMacroNode) -> str:
    name, arguments = node.macroname, _arguments(node)
    last = arguments[-1] if arguments else None
    if level := _HEADINGS.get(name.removeprefix("ol")):
        return f"\n\n{'#' * level} {_mark(node.pos)}{_plain([last])}\n\n"
    if name in _CITES:
        return "{cite}`_`"  # removed with MyST's, along with the space before it
    if tag := _SCRIPTS.get(name):
        return f"<{tag}>{_plain([last])}</{tag}>"
    if name == "texttt":  # a code span has no escapes or ligatures
        return _wrap(re.sub(r"\\([_%#$])", r"\1", _render([last])).replace("–", "--"), "`")
    if name in _WRAPS:
        text = _wrap(_inside(last) if name == "ensuremath" else _render([last]), _WRAPS[name])
        return f"\n\n{text} " if name == "paragraph" else text
    if name in _UNWRAPPED or name == "texorpdfstring":
        return _render([last] if name in _UNWRAPPED else arguments[:1])
    if name in ("label", "ollabel"):
        return f"\\label{{{_inside(last)}}}"
    if _REFERENCE.fullmatch(name):
        return " and ".join(map(reference, _inside(last).split(",")))
    if name == "footnote":
        return f" ({_render([last]).strip()})"
    if name == "bookcode":
        code = bytes.fromhex(_inside(last)).decode()
        return "\n```\n" + code.partition("\n")[2].rstrip() + "\n```\n" if "\n" in code else f"`{code}`"
    if name in ("par", "\\", "newline", "item"):
        return "\n" if name in ("\\", "newline") else "\n\n"
    if name in _DROPPED or name in _SWITCHES or _SILENT.fullmatch(name):
        return "\n" * node.macro_post_space.count("\n")
    if name in _SYMBOLS:
        return _SYMBOLS[name] + node.macro_post_space
    if _TEXT.latex_context.get_macro_spec(name):  # accents and symbols
        return unicodedata.normalize("NFC", _TEXT.nodelist_to_text([node])) + node.macro_post_space
    return node.latex_verbatim()


def _environment(node: latexwalker.LatexEnvironmentNode) -> str:
    name = node.environmentname
    if re.fullmatch(f"{DISPLAYS}|tikzcd", name):
        written = node.latex_verbatim()
        if name.startswith(("equation", "displaymath")):
            written = written.removeprefix(f"\\begin{{{name}}}").removesuffix(f"\\end{{{name}}}")
        return f"{_mark(node.pos)}$${written}$$"
    if _LIST.fullmatch(name):
        return _list(node)
    if name != STATEMENT:
        return f"\n{'Hint: ' * (name == 'hint')}{_render(node.nodelist).strip()}\n"
    kind, label, title = _arguments(node)
    nodes, own = list(node.nodelist), _inside(label)
    is_list = any(getattr(child, "macroname", "") == "item" for child in nodes)
    for child in nodes:
        if not own and getattr(child, "macroname", "") in ("label", "ollabel"):
            own = _inside(_arguments(child)[-1])
    body = _list(node) if is_list else _render(nodes)
    return f"\n\n:::{{{_inside(kind)}}} {_mark(node.pos)}{_plain([title])}\n:label: {own}\n\n{body.strip()}\n:::\n\n"


def _list(node: latexwalker.LatexEnvironmentNode) -> str:
    items: list[tuple[LatexNode, list[LatexNode]]] = []
    before: list[LatexNode] = []
    for child in node.nodelist:
        if getattr(child, "macroname", "") in ("item", "task"):
            items.append((child, []))
        else:
            (items[-1][1] if items else before).append(child)
    options = node.latex_verbatim()[: items[0][0].pos - node.pos].partition("[")[2] if items else ""
    counter = re.search(r"\\([aA]lph|[rR]oman)|(?<![\w\\{])([aAiI])(?![\w}])", options)
    style = counter[2] or {"alph": "a", "Alph": "A", "roman": "i", "Roman": "I"}[counter[1]] if counter else "1"
    style = "" if re.search("item|desc", node.environmentname) else style
    prefix = re.search(r"\b([A-Z]{1,2})\}?(\.?)(?:1|\\arabic)", options)  # as in (G1), which the text may cite
    rows = [_render(before).strip()] if node.environmentname == STATEMENT else []
    for number, (item, content) in enumerate(items, 1):
        mark, text = item_mark(style, number), _render(content).strip()
        mark = f"({prefix[1]}{prefix[2]}{number})" if prefix else mark
        if term := _plain(_arguments(item)):
            mark = term if style or re.fullmatch(r"\(?\w{1,4}[.)]", term) else f"- {term}:"
        text = re.sub(r"^((?:\s*+\\label\{[^{}]*\})+)\s*", r"\1", text)
        rows.append(f"{_mark(item.pos)}{mark} {indent(text, '    ').lstrip()}")
    return "\n\n" + "\n".join(rows) + "\n\n"
