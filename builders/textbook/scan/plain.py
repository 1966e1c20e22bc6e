"""Writes a page of plain prose as Markdown from its text layer, and tells which pages are not plain."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from itertools import groupby, pairwise

from builders.text import fenced
from builders.textbook.blocks import ends_sentence
from builders.textbook.labels import Vocabulary
from builders.textbook.marks import without_marks
from builders.textbook.markup.pages import mend
from builders.textbook.scan.layer import SOFT_HYPHEN, Glyph, Layer, Row

_DIGITS = re.compile(r"\d+")
_PAGE_NUMBER = re.compile(r"(?i)(?:page )?[-—· ]*(?:\d{1,4}|[ivxl]{1,6})[-—· ]*(?:of \d+)?")
_NUMBER_AT_EDGE = re.compile(r"\d{1,4} .*|.* \d{1,4}")  # "48 CHAPTER 4 CYCLIC GROUPS"
_CAPTION = re.compile(r"(?:Figure|Fig\.|FIGURE|图) ?[A-Z]?\d[\d.-]*(?:[:.]| +[A-Z一-鿿])")
_BULLET = re.compile(r"^[•◦▪‣∙·\uf0b7] ?")
_ITEM = re.compile(r"[•◦▪‣∙·\uf0b7]|[-–] |\(?(?:\d{1,3}|[a-h])[.)] ")
_NUMBERED_TITLE = re.compile(r"\d+(?:\.\d+)*\.? +[A-Z]")
_LEADER = re.compile(r"(?:\. ?){6}")  # of a table of contents
_WORD = re.compile(r"[^\W\d_]{3}")
_BEFORE_FOOTNOTE = re.compile(r"(?:^|[^\W\d_]{3}\)?|[.,;:!?”’\"。，])$")
_VOCABULARY = Vocabulary()
_ORDINALS = ("st", "nd", "rd", "th")
_LIGATURES = {ord(ligature): unicodedata.normalize("NFKC", ligature) for ligature in "ﬀﬁﬂﬃﬄ"}
_EVERYDAY_SIGNS = "+=<>|~±×÷−•∙·□■∎"
_HEADING_SIZE = 1.12  # of the body's
_SMALL_PRINT = 0.93
_HEAD_GAP = 1.6  # ems between a running head and the text
_COLUMN_GAP = 1.8  # ems
_WORDS_OF_PROSE = 3  # a line with an equals sign and fewer words is a displayed formula
_FEWEST_TABLE_ROWS = 2
_FEWEST_LETTERS = 20  # on a page with pictures; fewer, and its text may be in them


@dataclass
class Style:
    """What is the same on all pages of a book."""

    body_size: float
    heading_sizes: list[float]  # largest first
    running_heads: set[str]  # with their digits removed

    @staticmethod
    def of(layers: list[Layer]) -> Style:
        sizes: Counter[float] = Counter()
        edges: Counter[str] = Counter()
        for layer in layers:
            for row in layer.rows:
                sizes[row.size] += len(row.glyphs)
            edges.update({_DIGITS.sub("", row.text) for row in _edge_rows(layer)})
        body = sizes.most_common(1)[0][0] if sizes else 0
        headings = sorted((size for size in sizes if size > _HEADING_SIZE * body), reverse=True)
        return Style(body, headings, {text for text, count in edges.items() if count > 1})

    def body_rows(self, layer: Layer) -> list[Row]:
        """Without running heads and page numbers."""
        margins = [row for row in _edge_rows(layer) if self._is_margin(row, layer)]
        return [row for row in layer.rows if not any(row is margin for margin in margins)]

    def _is_margin(self, row: Row, layer: Layer) -> bool:
        if row.size in self.heading_sizes:
            return False
        text = row.text
        if _PAGE_NUMBER.fullmatch(text) or (_NUMBER_AT_EDGE.fullmatch(text) and _gaps(row)):
            return True
        is_apart = all(abs(it.baseline - row.baseline) > _HEAD_GAP * row.size for it in layer.rows if it is not row)
        is_repeated = _DIGITS.sub("", text) in self.running_heads
        return is_repeated and is_apart and not ends_sentence(text) and not _is_bold(row)


def _edge_rows(layer: Layer) -> list[Row]:
    rows = sorted(layer.rows, key=lambda row: row.baseline)
    return rows[:1] + rows[-1:]


def _gaps(row: Row) -> int:
    """How often the line jumps to another column."""
    return sum(after.left - before.right > _COLUMN_GAP * row.size for before, after in pairwise(row.glyphs))


def is_plain(layer: Layer, style: Style) -> bool:
    """Whether the layer holds all that the page says: no formula, table or picture of text."""
    if layer.is_scan or (layer.has_drawings and layer.letters < _FEWEST_LETTERS):
        return False
    rows = style.body_rows(layer)
    if 3 * len([row for row in rows if _LEADER.search(row.text)]) > len(rows):  # a table of contents, left out anyway
        return True
    spread = [row for row in rows if _gaps(row) and not _ITEM.match(row.text) and not _is_code(row)]
    if len([row for row in spread if row.size not in style.heading_sizes]) >= _FEWEST_TABLE_ROWS:
        return False
    notes = footnote_marks(rows, style)
    return not any(_has_maths(row, notes) for row in rows)


def footnote_marks(rows: list[Row], style: Style) -> set[str]:
    """The numbers of the page's footnotes."""
    small = [row for row in rows if row.size < _SMALL_PRINT * style.body_size and _WORD.search(row.text)]
    return {mark[0] for mark in (_DIGITS.match(row.text) for row in small) if mark}


def scripts_of(row: Row) -> list[list[Glyph]]:
    return [list(run) for is_script, run in groupby(row.glyphs, key=row.is_script) if is_script]


def is_footnote_mark(script: list[Glyph], row: Row, notes: set[str]) -> bool:
    """It follows a word or a stop, as the powers of "x²" and "10³" do not."""
    if not row.is_raised(script[0]) or "".join(glyph.text for glyph in script) not in notes:
        return False
    before = Row(row.glyphs[: row.glyphs.index(script[0])]).text
    return bool(_BEFORE_FOOTNOTE.search(before))


def _has_maths(row: Row, notes: set[str]) -> bool:
    if "=" in row.text and len(_WORD.findall(row.text)) < _WORDS_OF_PROSE and not _is_code(row):
        return True
    for glyph in row.glyphs:
        if glyph.text in _EVERYDAY_SIGNS or glyph.text == SOFT_HYPHEN or _BULLET.match(glyph.text):
            continue
        is_unmapped = glyph.text == "\ufffd" or unicodedata.category(glyph.text) in ("Co", "Cc", "Cn")
        if glyph.font.is_maths or is_unmapped or unicodedata.category(glyph.text) == "Sm":
            return True
    scripts = [script for script in scripts_of(row) if not is_footnote_mark(script, row, notes)]
    return any("".join(glyph.text for glyph in script) not in _ORDINALS for script in scripts)


def _is_code(row: Row) -> bool:
    return all(glyph.font.is_code for glyph in row.glyphs)


def to_markdown(layer: Layer, style: Style) -> str:
    rows = style.body_rows(layer)
    notes = footnote_marks(rows, style)
    is_typed = all(map(_is_code, rows))  # a whole page in a typewriter's font is no listing
    texts = []
    for paragraph in _paragraphs(rows):
        first = paragraph[0]
        is_footnote = first.size < _SMALL_PRINT * style.body_size and _DIGITS.match(first.text)
        if is_footnote or _CAPTION.match(first.text) or _LEADER.search(first.text):
            continue
        if _is_code(first) and not is_typed:
            texts.append(_listing(paragraph))
        else:
            texts.append(_paragraph_text(paragraph, style, notes))
    return without_marks("\n\n".join(texts)).translate(_LIGATURES)


def _paragraphs(rows: list[Row]) -> list[list[Row]]:
    steps = Counter(round(above.baseline - row.baseline) for above, row in pairwise(rows))
    leading = min((step for step, count in steps.items() if step > 0 and 4 * count >= steps.total()), default=0)
    right = max((row.glyphs[-1].right for row in rows), default=0)
    paragraphs: list[list[Row]] = []
    for index, row in enumerate(rows):
        if index and not _starts_paragraph(rows[index - 1], row, min(leading or 99, 2 * row.size), right):
            paragraphs[-1].append(row)
        else:
            paragraphs.append([row])
    return paragraphs


def _starts_paragraph(above: Row, row: Row, leading: float, right: float) -> bool:
    if above.text.endswith(("□", "■", "∎")) or abs(above.size - row.size) > 0.5 or _is_code(above) != _is_code(row):
        return True
    if above.baseline - row.baseline > 1.25 * max(leading, 1.2 * row.size):
        return not _is_code(row)
    if _is_bold(above) != _is_bold(row) and (_is_bold(above) or ends_sentence(above.text)):
        return True
    if _is_code(row) or not (ends_sentence(above.text) or above.text.endswith(":") or _BULLET.match(row.text)):
        return False
    is_indented = row.glyphs[0].left - above.glyphs[0].left > 0.8 * row.size
    follows_short_line = right - above.glyphs[-1].right > 8 * row.size
    is_marked = _ITEM.match(row.text) or row.glyphs[0].font.is_bold or _VOCABULARY.run_in_label(row.text)
    return is_indented or follows_short_line or bool(is_marked)


def _is_bold(row: Row) -> bool:
    return all(glyph.font.is_bold for glyph in row.glyphs)


def _listing(rows: list[Row]) -> str:
    margin = min(row.glyphs[0].left for row in rows)
    width = max(rows[0].glyphs[0].right - rows[0].glyphs[0].left, 1)
    return fenced("\n".join(" " * round((row.glyphs[0].left - margin) / width) + row.text for row in rows))


def _paragraph_text(rows: list[Row], style: Style, notes: set[str]) -> str:
    first = rows[0]
    plain = " ".join(row.text for row in rows).replace(f"{SOFT_HYPHEN} ", "")
    if first.size in style.heading_sizes:
        return f"{'#' * min(style.heading_sizes.index(first.size) + 1, 5)} {plain}"
    if len(rows) == 1 and _is_bold(first) and (_NUMBERED_TITLE.match(plain) or not ends_sentence(plain)):
        return f"{'#' * min(len(style.heading_sizes) + 1, 6)} {plain}"
    text = ""
    for row in rows:
        line = _styled(row, notes)
        text = text + line if not text or text.rstrip("*").endswith(SOFT_HYPHEN) else mend(text, line)
    text = text.replace(SOFT_HYPHEN, "").replace("****", "").replace("** **", " ")
    return _BULLET.sub("- ", text)


def _styled(row: Row, notes: set[str]) -> str:
    """The line with its bold words marked, since they are labels and terms."""
    marks = {id(glyph) for script in scripts_of(row) if is_footnote_mark(script, row, notes) for glyph in script}
    parts = []
    for is_bold, run in groupby((it for it in row.glyphs if id(it) not in marks), key=lambda it: it.font.is_bold):
        text = "".join(f" {glyph.text}" if glyph.after_space else glyph.text for glyph in run)
        parts.append(text.replace(text.strip(), f"**{text.strip()}**") if is_bold else text)
    return "".join(parts).strip()
