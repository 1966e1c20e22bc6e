"""Checks a transcription against the page's text layer, for lost signs, changed numbers and invented or lost lines."""

import re
import unicodedata
from collections import Counter
from difflib import SequenceMatcher
from typing import NamedTuple

from builders.textbook.scan.layer import SOFT_HYPHEN, Layer, Row
from builders.textbook.scan.plain import Style, footnote_marks, is_footnote_mark, scripts_of

POWER = "^"
FEWEST_WORDS = 6  # in a line that counts as invented or lost
_SIGNS = "-+=<>≤≥≠±"
_RELATIONS = "=<>≤≥"
_TOKEN = re.compile(rf"[一-鿿]|[^\W\d_一-鿿]+|\d|[{_SIGNS}^]")
_NUMBER = re.compile(r"\d+(?:\.\d+)?")
_DASHES = str.maketrans({"−": "-", "–": "-", "‐": "-", "⩽": "≤", "⩾": "≥", "≦": "≤", "≧": "≥"})
_NOT_A_MINUS = re.compile(  # a rule, a bullet, a dash, or a hyphen after or before a word
    r"(?m)-{2,}|^[ >]*[-+] |(?<=[^\W\d_]{3}) ?-(?![\d.])|-(?= ?[^\W\d_]{4})|^ *>"
)
_UNPRINTED = re.compile(  # layout, and what a page does not show
    r"\\(?:begin|end)\{[^{}]*\}(?:\{[lcr| ]*\})?|\\\\\[[^\]]*\]|\\(?:[hv]space|label|cline|tag)\{[^{}]*\}"
    r"|\\multi(?:column|row)\{\d+\}|!\[[^\]]*\]\([^()]*\)|</?(?!sup)[a-z]+(?: [a-z]+=[^<>]*)?/?>|</sup>|<!--.*?-->"
    r"|\[\^\w+\]"
)
_COMMAND = re.compile(r"\\([a-zA-Z]+)")
_RAISED = re.compile(r"<sup>|[⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺ⁿ]+")
_UNCOMPARED = re.compile(  # an equation's number, and arrows that TeX builds from signs
    r"(?<![\w)])\(\d{1,3}(?:\.\d+)*[a-z]?\)|= ?⇒|⇐ ?=|-+ ?→|← ?-+|∼ ?="
)
_NEGATED = re.compile("\u0338 ?=|= ?\u0338")
_SIGN_COMMANDS = {"le": "≤", "leq": "≤", "leqslant": "≤", "ge": "≥", "geq": "≥", "geqslant": "≥", "lt": "<", "gt": ">"}
_SIGN_COMMANDS |= {"ne": "=", "neq": "=", "pm": "±", "coloneqq": "="}
_SIGN_COMMANDS |= dict.fromkeys(("frac", "tfrac", "binom", "sqrt", "overset", "stackrel", "xrightarrow"), POWER)
_POWER_TEXT = re.compile(r"(?!(?:st|nd|rd|th)$)[-−a-zA-Z\d]")  # not a prime, a star or an ordinal's ending
_CAPTION = re.compile(r"(?:Figure|Fig\.|图) ?[A-Z]?\d")
_SHOWN = 4  # tokens on each side of a fault


class Fault(NamedTuple):
    """A difference, in one paragraph of the transcription."""

    paragraph: int
    detail: str


class _Token(NamedTuple):
    """A word, a letter, a digit or a sign, and the index of the row or paragraph that holds it."""

    text: str
    line: int


def faults_in(transcription: str, layer: Layer, style: Style) -> list[Fault]:
    if layer.is_scan or not layer.rows:
        return []
    notes = footnote_marks(layer.rows, style)
    row_texts = [_row_text(row, notes) for row in layer.rows]
    paragraphs = [_printed(paragraph) for paragraph in transcription.split("\n\n")]
    printed = _tokens(row_texts)
    written = _tokens(paragraphs)
    if not written or _is_garbled(layer):
        return []
    optional = _optional_rows(layer, style)
    comparison = _Comparison(printed, written, optional)
    for digit in "".join(notes):  # footnotes may be marked in any way, or not at all
        comparison.lost[digit] = max(0, comparison.lost[digit] - 1)
        comparison.added[digit] = max(0, comparison.added[digit] - 1)
    return sorted({*comparison.faults(), *_changed_numbers(paragraphs, row_texts)})


def _is_garbled(layer: Layer) -> bool:
    """A font without a table of its characters gives a layer that says nothing."""
    glyphs = [glyph.text for row in layer.rows for glyph in row.glyphs]
    unmapped = [text for text in glyphs if text == "\ufffd" or unicodedata.category(text) in ("Co", "Cc")]
    return 10 * len(unmapped) > len(glyphs)


def _optional_rows(layer: Layer, style: Style) -> set[int]:
    """Those that a transcription may leave out whole: running heads, small print, and the words in figures."""
    body = {id(row) for row in style.body_rows(layer)}
    optional = set()
    for index, row in enumerate(layer.rows):
        is_label = len(row.text.split()) < FEWEST_WORDS * 2 and not any(sign in row.text for sign in _RELATIONS)
        is_small = row.size < style.body_size
        if id(row) not in body or is_small or _CAPTION.match(row.text) or (is_label and layer.has_drawings):
            optional.add(index)
    return optional


def _row_text(row: Row, notes: set[str]) -> str:
    scripts = [script for script in scripts_of(row) if row.is_raised(script[0])]
    marks = {id(glyph) for script in scripts if is_footnote_mark(script, row, notes) for glyph in script}
    powers = {id(script[0]) for script in scripts if _POWER_TEXT.match("".join(glyph.text for glyph in script))}
    parts = []
    for glyph in row.glyphs:
        if id(glyph) in marks or (glyph.font.is_symbol and glyph.text.isascii() and glyph.text != "-"):
            parts.append(" ")
            continue
        if glyph.after_space:
            parts.append(" ")
        if id(glyph) in powers:
            parts.append(POWER)
        parts.append(f" {glyph.text} " if glyph.font.is_maths and glyph.text.isalpha() else glyph.text)
    return "".join(parts)


def _printed(markdown: str) -> str:
    """What a paragraph of the transcription would print, in the layer's terms."""
    text = _RAISED.sub(lambda raised: POWER + raised[0].removeprefix("<sup>"), _UNPRINTED.sub(" ", markdown))
    text = _COMMAND.sub(lambda command: f" {_SIGN_COMMANDS.get(command[1], '')} ", text)
    return text.replace("{,}", ",").replace("{.}", ".")


def _tokens(lines: list[str]) -> list[_Token]:
    """Words of one or two letters are spelt out, since "ab" in a formula may be written "a b"."""
    tokens = []
    carried = ""
    for index, line in enumerate(lines):
        text = carried + line.strip()
        carried = ""
        if text.endswith(SOFT_HYPHEN):
            text, _, carried = text[:-1].rpartition(" ")
        text = _NEGATED.sub("=", unicodedata.normalize("NFKC", text).translate(_DASHES)).replace("≠", "=")
        for token in _TOKEN.findall(_NOT_A_MINUS.sub(" ", _UNCOMPARED.sub(" ", text)).lower()):
            pieces = token if len(token) < 3 else [token]
            tokens += [_Token(piece, index) for piece in pieces]
    return tokens


def _changed_numbers(paragraphs: list[str], row_texts: list[str]) -> list[Fault]:
    """Digits in another order, or a decimal point that has moved."""
    page = "".join("".join(row_texts).split())
    faults = []
    for index, paragraph in enumerate(paragraphs):
        for number in _NUMBER.findall(paragraph):
            if len(number) > 1 and number not in page:
                faults.append(Fault(index, f"{number} is not on the page"))
    return faults


class _Comparison:
    """The differences between two runs of tokens. What has only moved, as in a fraction, is none."""

    def __init__(self, printed: list[_Token], written: list[_Token], optional_rows: set[int]) -> None:
        self.printed = printed
        self.written = written
        matcher = SequenceMatcher(None, [it.text for it in printed], [it.text for it in written], autojunk=False)
        self.hunks = [opcode[1:] for opcode in matcher.get_opcodes() if opcode[0] != "equal"]
        missed = Counter(token.line for start, end, _, _ in self.hunks for token in printed[start:end])
        sizes = Counter(token.line for token in printed)
        self.skipped_rows = {row for row in optional_rows if 2 * missed[row] > sizes[row]}
        self.lost = Counter(it.text for it in printed if it.line not in self.skipped_rows)
        self.lost -= Counter(token.text for token in written)
        self.added = Counter(token.text for token in written) - Counter(token.text for token in printed)

    def faults(self) -> list[Fault]:
        faults = []
        for start, end, written_start, written_end in self.hunks:
            printed = [token for token in self.printed[start:end] if token.line not in self.skipped_rows]
            lost = [token.text for token in printed if self.lost[token.text]]
            added = [it.text for it in self.written[written_start:written_end] if self.added[it.text]]
            added = [text for text in added if text != POWER]  # an accent or a limit is written so too
            at = min(written_start, len(self.written) - 1)
            if written_start == written_end:  # what is lost between two paragraphs belongs to the first
                at = max(0, written_start - 1) if self._ends_row(end) else at
            near = " ".join(token.text for token in self.printed[max(0, start - _SHOWN) : start + _SHOWN])
            for verb, texts in (("lost", lost), ("added", added)):
                if _matters(texts) or _is_other_letter(lost, added):
                    faults.append(Fault(self.written[at].line, f'{verb} "{" ".join(texts[:8])}" near "{near}"'))
        return faults

    def _ends_row(self, end: int) -> bool:
        return end == len(self.printed) or self.printed[end].line != self.printed[end - 1].line


def _is_other_letter(lost: list[str], added: list[str]) -> bool:
    return len(lost) == len(added) == 1 and all(len(text) == 1 and text.isascii() for text in lost + added)


def _matters(texts: list[str]) -> bool:
    if any(text.isdigit() or text in _SIGNS or text in (POWER, "not") for text in texts):
        return True
    return sum(len(text) > 2 or text >= "一" for text in texts) >= FEWEST_WORDS
