"""A page's text layer as lines of characters, each with its size, style and position."""

import ctypes
import re
from collections import Counter
from contextlib import closing
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

SOFT_HYPHEN = "\x02"  # PDFium's mark for a hyphen that breaks a word
_MATHS_FONT = re.compile(r"(?i)CM(?:MI|SY|EX|BSY)|MS[AB]M|EU[FSE][MBX]|RSFS|math|MT(?:MI|SY|EX)|[TP]X(?:MI|SY|EX)")
_SYMBOL_FONT = re.compile(r"(?i)CM(?:SY|EX|BSY)|MSAM|MT(?:SY|EX)|[TP]X(?:SY|EX)")  # its "6" and "t" are other signs
_BOLD_FONT = re.compile(r"(?i)bold|black|heavy|CMBX|SFBX|-Medi\b")
_CODE_FONT = re.compile(r"(?i)mono|courier|consol|CMTT|SFTT|typewriter")
_SCRIPT_SIZE = 0.85  # of the line's own
_INVISIBLE = 3  # the way of drawing text in a scan's hidden layer
_SCAN_SHARE = 0.8  # of the page, covered by one image


class Font(NamedTuple):
    """What a font's name says."""

    is_maths: bool = False
    is_symbol: bool = False
    is_bold: bool = False
    is_code: bool = False


class Glyph(NamedTuple):
    """One printed character. Lengths are in points."""

    text: str
    font: Font
    size: float
    left: float
    right: float
    baseline: float
    after_space: bool


@dataclass
class Row:
    """One printed line."""

    glyphs: list[Glyph]
    size: float = 0  # that of most of its characters
    baseline: float = 0

    def settle(self) -> None:
        self.size = Counter(glyph.size for glyph in self.glyphs).most_common(1)[0][0]
        self.baseline = next(glyph.baseline for glyph in self.glyphs if glyph.size == self.size)

    @property
    def text(self) -> str:
        return "".join(f" {it.text}" if it.after_space else it.text for it in self.glyphs).strip()

    def is_script(self, glyph: Glyph) -> bool:
        return glyph.size < _SCRIPT_SIZE * self.size and abs(glyph.baseline - self.baseline) > 0.1 * self.size

    def is_raised(self, glyph: Glyph) -> bool:
        return self.is_script(glyph) and glyph.baseline > self.baseline


@dataclass
class Layer:
    """The text of one page."""

    rows: list[Row] = field(default_factory=list)
    is_scan: bool = False  # its text, if any, is some other program's reading of a picture
    has_drawings: bool = False

    @property
    def letters(self) -> int:
        return sum(glyph.text.isalpha() for row in self.rows for glyph in row.glyphs)


def read_layer(page: Any) -> Layer:
    """`page` is one of pypdfium2's."""
    import pypdfium2

    layer = Layer()
    width, height = page.get_size()
    for item in page.get_objects(max_depth=2):
        if item.type == pypdfium2.raw.FPDF_PAGEOBJ_TEXT:
            layer.is_scan = layer.is_scan or pypdfium2.raw.FPDFTextObj_GetTextRenderMode(item) == _INVISIBLE
            continue
        layer.has_drawings = True
        if item.type == pypdfium2.raw.FPDF_PAGEOBJ_IMAGE:
            left, bottom, right, top = item.get_bounds()
            layer.is_scan = layer.is_scan or (right - left) * (top - bottom) > _SCAN_SHARE * width * height
    with closing(page.get_textpage()) as text:
        layer.rows = _rows(_glyphs(text.raw, text.count_chars()))
    return layer


@lru_cache(maxsize=20_000)
def _shared(length: float) -> float:
    """One object for each value, since a long book has millions of characters."""
    return length


def _font(name: str) -> Font:
    patterns = (_MATHS_FONT, _SYMBOL_FONT, _BOLD_FONT, _CODE_FONT)
    return Font(*(bool(pattern.search(name)) for pattern in patterns))


def _glyphs(text: Any, count: int) -> list[Glyph]:
    from pypdfium2 import raw

    fonts: dict[bytes, Font] = {}
    name = ctypes.create_string_buffer(200)
    box = raw.FS_RECTF()
    matrix = raw.FS_MATRIX()
    x = ctypes.c_double()
    y = ctypes.c_double()
    glyphs = []
    after_space = False
    for index in range(count):
        code = raw.FPDFText_GetUnicode(text, index)
        character = "\ufffd" if code > 0x10FFFF or 0xD800 <= code < 0xE000 else chr(code)
        if character.isspace():
            after_space = character not in "\r\n" or after_space
            continue
        raw.FPDFText_GetFontInfo(text, index, name, len(name), None)
        if name.value not in fonts:
            fonts[name.value] = _font(name.value.decode(errors="replace"))
        raw.FPDFText_GetLooseCharBox(text, index, box)
        raw.FPDFText_GetCharOrigin(text, index, x, y)
        raw.FPDFText_GetMatrix(text, index, matrix)
        size = raw.FPDFText_GetFontSize(text, index) * (abs(matrix.d) or abs(matrix.c))
        size, left, right, baseline = [_shared(round(it, 1)) for it in (size, x.value, box.right, y.value)]
        glyphs.append(Glyph(character, fonts[name.value], size, left, right, baseline, after_space))
        after_space = False
    return glyphs


def _rows(glyphs: list[Glyph]) -> list[Row]:
    """PDFium breaks a line at every superscript, so lines are found from the positions."""
    rows: list[Row] = []
    largest: Glyph | None = None  # of the row that is being filled
    for glyph in glyphs:
        if not largest or abs(glyph.baseline - largest.baseline) > 0.7 * max(largest.size, glyph.size):
            rows.append(Row([]))
            largest = glyph
        elif glyph.size > largest.size:
            largest = glyph
        rows[-1].glyphs.append(glyph)
    for row in rows:
        row.settle()
    return rows
