"""Reads the HTML that pandoc writes, whatever it was made from, into blocks."""

import re
from bisect import bisect_right
from dataclasses import replace
from itertools import accumulate

from builders.textbook.blocks import PROSE, RULE, Block, Line
from builders.textbook.gather import gather, gather_enclosed, heading_block, nested_statements, paragraph_block
from builders.textbook.grid import Cell, span
from builders.textbook.kinds import DEFINITION, EXERCISES, PROOF, SECTION, SKIP, STATEMENTS
from builders.textbook.marks import ANY_MARK, CITATION, PICTURE, reference
from builders.textbook.markup.inline import role_text
from builders.textbook.trees.elements import Element
from builders.textbook.trees.flow import Flow, code_block, display_formula, inline_formula, joined, paragraph, wrapped
from builders.textbook.types import EXAMPLE
from builders.textbook.volume import Reading

_STYLE = "data-custom-style"  # of a paragraph in Word
_ASIDE_CLASSES = {"sidebar", "topic"}
_LEVELS = {f"h{level}": level for level in range(1, 7)}
_BOXES = ("div", "section", "blockquote", "main", "aside")
_BLOCK_TAGS = (*_LEVELS, *_BOXES, "p", "pre", "ul", "ol", "dl", "table", "figure", "hr")
_TITLE_CLASSES = {"title", "admonition-title", "sidebar-title", "topic-title", "heading", "callout-header"}
_FIGURE_CLASSES = {"figure", "quarto-figure"}
_UNSEEN_CLASSES = {"footnotes", "footnote-ref", "footnote-reference", "headerlink", "caption-number", "citation"}
_CAPTION_STYLES = ("caption", "image caption", "table caption")
_GENERATED_STYLE = re.compile(r"(?i)toc ?\d|toc heading|index ?\d|title|subtitle|author|date|header|footer")  # Word's
_FORMULA = re.compile(r"\\[(\[](?P<latex>.*)\\[)\]]", re.S)
_LABEL_IN_FORMULA = re.compile(r"\\label\{[^{}]*\}")
_ONLY_NUMBER = re.compile(r"\(?[A-Z]?[\d.]+\)?")  # the "2.1" of a link to a figure
_NUMBERED_NOUN = re.compile(r"(?P<noun>(?:Fig(?:ure|\.)|Table)\s)[A-Z]?[\d.]+")
_NOT_LETTERS = re.compile(r"[\W_]+")
_END_OF_WORDS = re.compile(rf"[$`]|\w*\s?{ANY_MARK.pattern}")  # what the source spells in another way
_OPENING = 30  # characters by which a block is found in the source
_SEARCHED = 30_000  # characters after the block before


def converted_blocks(tree: Element, reading: Reading, source: list[Line]) -> list[Block]:
    """Pandoc gives no line numbers, so each block is looked up in the lines of the `source`."""
    blocks = gather(_Converted(reading, tree.place).pieces(tree), reading.vocabulary)
    letters = [_NOT_LETTERS.sub("", line.text) for line in source]
    starts = list(accumulate(map(len, letters), initial=0))
    text = "".join(letters)
    position = 0
    for block in blocks if source else []:
        opening = _NOT_LETTERS.sub("", _END_OF_WORDS.split(block.text[:_OPENING])[0])
        found = text.find(opening, position, position + _SEARCHED)
        if found >= 0 and len(opening) > 3:
            position = found
        block.place = source[min(bisect_right(starts, position), len(source)) - 1].place
    return blocks


def _without_citations(text: str) -> str:
    return text.replace(f" {CITATION}", "").replace(CITATION, "").strip()


class _Converted(Flow):
    """One converted document."""

    SILENT = ("script", "style", "colgroup")
    PARAGRAPHS = ("p", "div", "section", "blockquote", "dd", *_LEVELS)
    WRAPS = {"em": "*", "i": "*", "strong": "**", "b": "**", "dfn": "**"}

    def __init__(self, reading: Reading, place: str) -> None:
        super().__init__(reading)
        self.place = place

    def special(self, element: Element) -> str | None:
        classes = set(element.classes)
        if classes & _UNSEEN_CLASSES:
            if "citation" in classes:
                return CITATION
            return ""
        if "math" in classes and element.tag == "span":
            return _formula(element)
        if element.tag in ("figure", "img", "embed") or classes & _FIGURE_CLASSES:
            return self._figure(element)
        writers = {
            "a": self._link,
            "code": self._code,
            "pre": lambda pre: code_block(pre.raw_text()),
            "br": lambda _: "\n",
            "dt": lambda term: paragraph(wrapped(self.line(term).strip("*"), "**")),
            "ol": self._list,
            "ul": self._list,
            "table": self._table,
            "div": self._box_text,
        }
        if element.tag in writers:
            return writers[element.tag](element)
        return None

    def pieces(self, parent: Element) -> list[Block]:
        """Headings, paragraphs and boxes. A run-in label is not yet joined to the prose after it."""
        pieces: list[Block] = []
        loose: list[Element | str] = []
        for child in parent.children:
            if isinstance(child, str) or child.tag not in _BLOCK_TAGS:
                loose.append(child)
                continue
            pieces += self._paragraph(joined(map(self.text, loose)))
            loose = []
            pieces += self._pieces_of(child)
        return pieces + self._paragraph(joined(map(self.text, loose)))

    def _paragraph(self, text: str) -> list[Block]:
        text = _without_citations(text)
        if not text:
            return []
        return [paragraph_block(text, self.place, self.reading.vocabulary)]

    def _pieces_of(self, element: Element) -> list[Block]:
        if element.tag in _LEVELS:
            title = self.line(element).strip("*")
            return [heading_block(title, self.place, _LEVELS[element.tag], element.get("id"), self.reading.vocabulary)]
        if element.tag == "hr":
            return [Block(RULE, self.place, "")]
        if element.tag in ("ol", "ul"):
            return self._items(element)
        if element.tag in _BOXES and not set(element.classes) & (_UNSEEN_CLASSES | _FIGURE_CLASSES):
            return self._box(element)
        return self._paragraph(self.text(element))

    def _items(self, element: Element) -> list[Block]:
        """Each item is a piece, since it may be an exercise."""
        style = _list_style(element)
        items = enumerate(element.elements("li"), span(element.get("start")))
        return [Block(PROSE, self.place, self.list_text([item], style, number).strip()) for number, item in items]

    def _box(self, box: Element) -> list[Block]:
        style = box.get(_STYLE)
        if _GENERATED_STYLE.fullmatch(style) or (style.lower() in _CAPTION_STYLES and box.words().startswith("Fig")):
            return []
        if "glossary" in box.classes:
            return self._glossary(box)
        kind, name, body = self._identify(box)
        if kind in (None, PROSE, EXERCISES):
            return self._plain_box(box, kind, name, body)
        # Its first words may repeat its kind, and give its number and name.
        text = _without_citations(self.content(body))
        labelled = paragraph_block(text, self.place, self.reading.vocabulary)
        if labelled.kind == kind:
            statement = replace(labelled, name=labelled.name or name, label=box.get("id"), open=bool(style))
        else:
            statement = Block(kind or "", self.place, text, name, box.get("id"), open=bool(style))
        inner = [block for child in body.elements("div") if kind != SKIP for block in self._box(child)]
        return [statement, *nested_statements([block for block in inner if block.kind != kind and not block.open])]

    def _plain_box(self, box: Element, kind: str | None, name: str, body: Element) -> list[Block]:
        if set(box.classes) & _ASIDE_CLASSES and name:
            return [Block(SECTION, self.place, _without_citations(self.content(body)), name, box.get("id"))]
        pieces = self.pieces(body)
        if not pieces:
            return []
        if pieces[0].level:
            pieces[0].label = pieces[0].label or box.get("id")
        if kind == EXERCISES and not pieces[0].level:
            pieces.insert(0, Block(EXERCISES, self.place, ""))
        if name and pieces[0].kind == PROSE:
            pieces[0].name = name
        if name or kind == EXERCISES or box.tag == "blockquote":
            return gather_enclosed(pieces, self.reading.vocabulary)
        return pieces

    def _glossary(self, box: Element) -> list[Block]:
        pairs = zip(box.descendants("dt"), box.descendants("dd"), strict=False)
        entries = [(self.line(term).strip("*"), self.content(meaning).strip()) for term, meaning in pairs]
        return [Block(DEFINITION, self.place, f"**{term}**: {meaning}", term) for term, meaning in entries]

    def _identify(self, box: Element) -> tuple[str | None, str, Element]:
        """A box's kind and name, and the box without its title."""
        vocabulary = self.reading.vocabulary
        # "proof" is also the family of all statements, in Sphinx's "proof theorem".
        known = sorted(filter(vocabulary.kind_of, [box.get(_STYLE), *box.classes]), key=lambda name: name == PROOF)
        kind = vocabulary.kind_of(known[0]) if known else None
        parts = [child for child in box.children if isinstance(child, Element) or child.strip()]
        first = next(iter(parts), "")
        if kind == EXAMPLE and all(map(_is_listing, parts)):  # as Texinfo marks any code that it displays
            return None, "", box
        if isinstance(first, str):
            return kind, "", box
        is_own_heading = first.tag in _LEVELS and kind not in (None, EXERCISES)
        if not is_own_heading and (first.tag in _LEVELS or not set(first.classes) & _TITLE_CLASSES):
            return kind, "", box
        kind, name = vocabulary.identify("".join(known[:1]), self.line(first).strip("*"), [])
        return kind, name, replace(box, children=[child for child in box.children if child is not first])

    def _box_text(self, box: Element) -> str | None:
        """A box inside a statement."""
        kind, _, body = self._identify(box)
        if kind in (PROOF, SKIP):
            return ""
        if kind and kind not in (PROSE, *STATEMENTS):
            return paragraph(f"**{kind.capitalize()}.** {self.content(body).strip()}")
        return None

    def _figure(self, element: Element) -> str:
        table = element.first("table")
        if table:
            return self._table(replace(table, attributes=element.attributes))
        if element.tag == "img" and "math" in element.classes and element.get("alt"):
            return inline_formula(element.get("alt"))
        self.picture(element)
        if element.tag == "img":
            return PICTURE
        return paragraph(PICTURE)

    def _link(self, link: Element) -> str | None:
        _, _, anchor = link.get("href").partition("#")
        if anchor and _ONLY_NUMBER.fullmatch(link.words()):
            return reference(anchor)
        noun = _NUMBERED_NOUN.fullmatch(link.words())
        if anchor and noun:
            return noun["noun"] + reference(anchor)
        return None

    def _code(self, code: Element) -> str:
        role = code.get("role") or code.get("data-role")
        if not role:
            return wrapped(code.raw_text(), "`")
        return role_text(role, code.words())

    def _list(self, element: Element) -> str:
        return self.list_text(element.elements("li"), _list_style(element), span(element.get("start")))

    def _table(self, table: Element) -> str:
        rows = [
            [Cell(self.line(cell), span(cell.get("rowspan")), span(cell.get("colspan"))) for cell in row.elements()]
            for row in table.descendants("tr")
        ]
        caption = self.line(table.child("caption"))
        if len(rows) < 2 or table.first("img", "pre"):  # it lays out a note or a listing
            cells = [paragraph(self.content(cell)) for cell in table.descendants("td", "th")]
            return joined([paragraph(caption), *cells])
        return self.table_text(table, caption, rows)


def _is_listing(part: Element | str) -> bool:
    return isinstance(part, Element) and (part.tag == "pre" or "sourceCode" in part.classes)


def _list_style(element: Element) -> str:
    if element.tag == "ul":
        return ""
    if element.get("type") in tuple("aAiI"):
        return element.get("type")
    return "1"


def _formula(element: Element) -> str:
    written = element.raw_text().strip()
    formula = _FORMULA.fullmatch(written)
    latex = _LABEL_IN_FORMULA.sub("", formula["latex"] if formula else written)
    if "display" in element.classes:
        return display_formula(latex)
    return inline_formula(latex)
