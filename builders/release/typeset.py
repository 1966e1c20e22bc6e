"""Turns text with LaTeX and code in it into HTML. Nothing in the text can become a link, a style or a script."""

import re
from collections.abc import Iterable
from functools import lru_cache
from html import escape, unescape
from typing import Any
from xml.etree.ElementTree import Element

LONGEST_FORMULA = 2000
CODE = re.compile(r"```(?:[\w+#-]*\n)?(?P<block>.*?)```\n?|`(?P<inline>[^`\n]+)`", re.S)  # a fenced block, or `x = 1`
DEFINITION = re.compile(r"\\(def|(re)?newcommand|newenvironment)\b")  # "\def\a{\a\a}" would expand without end
ATTRIBUTES = {"mathvariant", "stretchy", "fence", "form", "accent", "linethickness", "columnalign", "width", "notation"}
BAR = "\u2015"
UPRIGHTS = {"|", "‖"}
LINES = {"mover": "overline", "munder": "underline"}


def typeset(text: str | None, maths: Iterable[tuple[int, int]] = ()) -> Any:
    """`maths` are the bounds of the formulas, with their delimiters."""
    from markupsafe import Markup

    text = text or ""
    parts = []
    position = 0
    for start, end in maths:
        parts += [with_code(text[position:start]), formula(text[start:end])]
        position = end
    return Markup("".join(parts) + with_code(text[position:]))


def with_code(text: str) -> str:
    parts = []
    position = 0
    for code in CODE.finditer(text):
        kind = code.lastgroup or ""
        parts += [prose(text[position : code.start()]), f'<code class="{kind}">{escape(code[kind])}</code>']
        position = code.end()
    return "".join(parts) + prose(text[position:])


def prose(text: str) -> str:
    return escape(text.replace("\\$", "$"))


@lru_cache(maxsize=20_000)
def formula(delimited: str) -> str:
    """The source goes along, for the page's search. A formula that cannot be set is shown as it is."""
    from latex2mathml.converter import convert_to_element

    width = 2 if delimited.startswith(("$$", "\\")) else 1
    latex = delimited[width:-width]
    as_written = f"<code>{escape(delimited)}</code>"
    if len(latex) > LONGEST_FORMULA or DEFINITION.search(latex):
        return as_written
    try:
        mathml = markup(convert_to_element(latex.replace("{aligned}", "{align*}")))
    except Exception:  # the library's errors share no base class
        return as_written
    return f'<span data-tex="{escape(latex)}">{mathml}</span>'


def stretch_fences(row: Element) -> None:
    """In the middle of a formula, a browser takes the bars of a determinant for operators and leaves them short."""
    for before, table, after in zip(row, row[1:], row[2:], strict=False):
        if table.tag == "mtable" and {unescape(before.text or ""), unescape(after.text or "")} <= UPRIGHTS:
            before.attrib.update(form="prefix", stretchy="true")
            after.attrib.update(form="postfix", stretchy="true")


def markup(element: Element) -> str:
    """The library leaves text unescaped, so the tree is written out here."""
    if element.tag in LINES and len(element) == 2 and unescape(element[1].text or "") == BAR:
        return f'<mrow class="{LINES[element.tag]}">{markup(element[0])}</mrow>'  # browsers don't stretch the bar
    stretch_fences(element)
    attributes = "".join(f' {name}="{escape(value)}"' for name, value in element.items() if name in ATTRIBUTES)
    inner = escape(unescape(element.text or "")) + "".join(map(markup, element))
    return f"<{element.tag}{attributes}>{inner}</{element.tag}>"
