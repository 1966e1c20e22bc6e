"""XML and HTML as a plain tree in which each element knows its place. No entity or address is followed."""

import html
from collections.abc import Iterator
from dataclasses import dataclass, field
from html.parser import HTMLParser
from pathlib import Path
from typing import Any
from xml.parsers import expat

from builders.errors import InputError
from builders.textbook.folder import Folder
from builders.textbook.marks import BROKEN_MARKUP, without_marks

MAX_DEPTH = 100
VOID_TAGS = ("area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "source", "track", "wbr")
_CLOSED_BY_NEXT = {"td": ("td", "th"), "th": ("td", "th"), "tr": ("td", "th", "tr"), "li": ("p", "li"), "p": ("p",)}


@dataclass
class Element:
    """An element. Its tag and attributes are named without their namespace."""

    tag: str
    attributes: dict[str, str]
    place: str
    children: list[Element | str] = field(default_factory=list)

    def get(self, name: str) -> str:
        return self.attributes.get(name, "")

    @property
    def classes(self) -> list[str]:
        return self.get("class").lower().split()

    def elements(self, *tags: str) -> list[Element]:
        """The child elements, or those with one of these tags."""
        return [child for child in self.children if isinstance(child, Element) and (not tags or child.tag in tags)]

    def child(self, *tags: str) -> Element | None:
        return next(iter(self.elements(*tags)), None)

    def descendants(self, *tags: str) -> Iterator[Element]:
        """Those with one of these tags, but none inside another."""
        for child in self.elements():
            if child.tag in tags:
                yield child
            else:
                yield from child.descendants(*tags)

    def first(self, *tags: str) -> Element | None:
        return next(self.descendants(*tags), None)

    def raw_text(self) -> str:
        return "".join(child if isinstance(child, str) else child.raw_text() for child in self.children)

    def words(self) -> str:
        return " ".join(self.raw_text().split())

    def inner_html(self) -> str:
        return "".join(html.escape(it, quote=False) if isinstance(it, str) else it.outer_html() for it in self.children)

    def outer_html(self) -> str:
        attributes = "".join(f' {name}="{html.escape(value)}"' for name, value in self.attributes.items())
        if self.tag in VOID_TAGS:
            return f"<{self.tag}{attributes}>"
        content = self.raw_text() if self.tag == "script" else self.inner_html()
        return f"<{self.tag}{attributes}>{content}</{self.tag}>"


class _Builder:
    """Builds the tree. An end tag also closes whatever was left open inside it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.stack = [Element("", {}, name)]

    def start(self, tag: str, attributes: dict[str, str], line: int) -> None:
        local = {name.rpartition(":")[2]: value for name, value in attributes.items()}
        element = Element(tag.rpartition(":")[2], local, f"{self.name}:{line}")
        self.stack[-1].children.append(element)
        self.stack.append(element)
        if len(self.stack) > MAX_DEPTH:
            raise InputError(f"{element.place}: elements are nested more than {MAX_DEPTH} deep")

    def end(self, tag: str) -> None:
        for depth in range(len(self.stack) - 1, 0, -1):
            if self.stack[depth].tag == tag.rpartition(":")[2]:
                del self.stack[depth:]
                return

    def text(self, text: str) -> None:
        self.stack[-1].children.append(without_marks(text))


class _LenientParser(HTMLParser):
    """Reads HTML, and XML that is not well formed."""

    def __init__(self, name: str, is_html: bool, flawed_line: int = 0) -> None:
        super().__init__()
        self.builder = _Builder(name)
        self.is_html = is_html
        self.flawed_line = flawed_line

    def parse(self, text: str) -> Element:
        try:
            self.feed(text)
            self.close()
        except AssertionError as error:  # how the library refuses a broken declaration
            raise InputError(f"{self.builder.name}:{self.getpos()[0]}: {error}") from None
        return self.builder.stack[0]

    def set_cdata_mode(self, *arguments: Any, **options: Any) -> None:
        """In XML, a `title` may hold elements."""
        if self.is_html:
            super().set_cdata_mode(*arguments, **options)

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        while self.is_html and self.builder.stack[-1].tag in _CLOSED_BY_NEXT.get(tag, ()):
            self.builder.stack.pop()
        self.builder.start(tag, {name: value or "" for name, value in attrs}, self.getpos()[0])
        if self.is_html and tag in VOID_TAGS:
            self.builder.end(tag)

    def handle_endtag(self, tag: str) -> None:
        self.builder.end(tag)

    def handle_data(self, data: str) -> None:
        self.builder.text(data)
        if self.flawed_line and data.strip() and self.getpos()[0] + data.count("\n") >= self.flawed_line:
            self.builder.stack[-1].children.append(BROKEN_MARKUP)
            self.flawed_line = 0

    def unknown_decl(self, data: str) -> None:
        if data.startswith("CDATA["):
            self.builder.text(data.removeprefix("CDATA["))


def parse_html(text: str, name: str) -> Element:
    """The tree under an element with no tag."""
    return _LenientParser(name, is_html=True).parse(text)


def parse_xml(text: str, name: str, folder: Folder) -> Element:
    """The tree under an element with no tag. A flaw is noted, and marks the element that it stands in."""
    builder = _Builder(name)
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = lambda tag, attributes: builder.start(tag, attributes, parser.CurrentLineNumber)
    parser.EndElementHandler = builder.end
    parser.CharacterDataHandler = builder.text
    try:
        parser.Parse(text, True)
    except expat.ExpatError as error:
        folder.note(f"{name}:{error.lineno}", f"not well-formed XML ({expat.ErrorString(error.code)})")
        return _LenientParser(name, is_html=False, flawed_line=error.lineno).parse(text)
    return builder.stack[0]


def read_xml(path: Path, folder: Folder) -> Element:
    text = folder.read(path)
    if not text:
        return Element("", {}, folder.name(path))
    return parse_xml(text, folder.name(path), folder)
