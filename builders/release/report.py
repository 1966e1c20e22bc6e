"""Renders `report.html`: one offline page of charts and a searchable sample of rows."""

import re
from functools import lru_cache
from html import escape, unescape
from typing import Any
from xml.etree.ElementTree import Element

MOST_ROWS = 1500
MATHS = re.compile(r"\$\$([^$]{1,2000})\$\$|(?<!\\)\$([^$]{1,2000})\$|\\\((.{1,2000}?)\\\)|\\\[(.{1,2000}?)\\\]", re.S)
# No links, styles or handlers: `\href` and `\style` would give a model's text those.
ATTRIBUTES = {"mathvariant", "stretchy", "fence", "form", "accent", "linethickness", "columnalign", "width", "notation"}


class Sample:
    """Evenly spaced rows of a stream of unknown length."""

    def __init__(self) -> None:
        self.rows: list[dict[str, Any]] = []
        self.seen, self.step = 0, 1

    def add(self, row: dict[str, Any]) -> None:
        if self.seen % self.step == 0:
            self.rows.append(row)
            if len(self.rows) > MOST_ROWS:
                self.rows, self.step = self.rows[::2], self.step * 2
        self.seen += 1


def markup(element: Element) -> str:
    """The library leaves text unescaped, so the tree is written out here."""
    attributes = "".join(f' {name}="{escape(value)}"' for name, value in element.items() if name in ATTRIBUTES)
    inner = escape(unescape(element.text or "")) + "".join(map(markup, element))
    return f"<{element.tag}{attributes}>{inner}</{element.tag}>"


@lru_cache(maxsize=10_000)
def formula(latex: str) -> str:
    from latex2mathml.converter import convert_to_element

    try:
        # A model's own macros could expand without end.
        if not re.search(r"\\(def|(re)?newcommand|newenvironment)\b", latex):
            return markup(convert_to_element(latex.replace("{aligned}", "{align*}")))
    except Exception:  # the library's errors share no base class
        pass
    return f"<code>{escape(latex)}</code>"


def typeset(text: str | None) -> Any:
    from markupsafe import Markup

    parts, position, text = [], 0, text or ""
    for match in MATHS.finditer(text):
        parts += [escape(text[position : match.start()]), formula(next(filter(None, match.groups())))]
        position = match.end()
    return Markup("".join([*parts, escape(text[position:])]))
