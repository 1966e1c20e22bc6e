"""Tells a text's code and maths from its prose, and spells LaTeX one way for comparing."""

import re
import string
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

CODE = re.compile(r"```.*?```|~~~[^~\n]*+\n.*?~~~|`[^`\n]+`", re.S)  # a fenced block, or `x = 1`
# An escaped character is matched too, so that `\$` opens nothing and `\\[2pt]` is not a bracket.
DELIMITER = re.compile(r"\\.|\$\$?", re.S)
CLOSERS = {"$": "$", "$$": "$$", r"\(": r"\)", r"\[": r"\]"}
AMOUNT = re.compile(r"\$\.?\d(?![\d.]*+[a-z]?[\^_\\])")  # "$5" and "$.60", but not "$2x^2"
CURRENCY_SIGN = re.compile(r"(?<=\d)\$(?![^ .,])|(?<=\()\$\)")  # "5$", "cost ($)"

COMMAND = re.compile(r"\\[a-zA-Z]+|\\.|\$")  # "\frac", "\,"
LAYOUT = r"\left \right \big \Big \bigl \bigr \Bigl \Bigr \displaystyle \limits \quad \qquad \, \; \: \! \( \) \[ \] $"
SYNONYMS = {
    r"\frac": r"\dfrac \tfrac",
    r"\le": r"\leq \leqslant",
    r"\ge": r"\geq \geqslant",
    r"\ne": r"\neq",
    r"\dots": r"\ldots \cdots",
    r"\to": r"\rightarrow",
    r"\emptyset": r"\varnothing",
    r"\text": r"\operatorname \textrm",
    "|": r"\lvert \rvert \vert",
    " ": LAYOUT,
}
SPELLINGS = {other: usual for usual, others in SYNONYMS.items() for other in others.split()} | {"\\ ": " "}
SIGNS = str.maketrans(
    {"−": "-", "–": "-", "×": r"\times ", "·": r"\cdot ", "⋅": r"\cdot ", "÷": r"\div ", "≤": r"\le ", "≥": r"\ge "}
    | {"≠": r"\ne ", "π": r"\pi ", "√": r"\sqrt ", "²": "^2", "³": "^3", "’": "'"}
)
BRACED_SCRIPT = re.compile(r"([_^])\{(\w)\}")  # "x_{1}"
SYMBOL = re.compile(r"\\[a-zA-Z]+|(?<![_^])\d+|\S")  # "\frac", "12", "x"; in "a^12" only the 1 is raised
# "The" and "In", but not the product Ax or the genotype Aabb.
CAPITALISED = re.compile(
    r"""([A-Z])(?<![\\\w].)(?!(?i:\1))
    (?:[a-z]{2,}+|(?<=I)[fnst]|(?<=A)[nst]|(?<=O)[fn]|(?<=[NT])o|(?<=B)y|(?<=N)OT)\b(?![(_^])""",
    re.X,
)
GAP_IN_NUMBERS = re.compile(r"([0-9])\s+(?=[0-9])")  # "1 2" is not "12"
PUNCTUATION_TO_SPACES = str.maketrans(dict.fromkeys(string.punctuation, " "))
MORE_COMMANDS = """begin end text textbf textit textrm operatorname boldsymbol binom dfrac tfrac bmod pmod mod det dim
    ker deg gcd lim log ln exp max min rank tr boxed big bigl bigr Big Bigl Bigr bigg bm bar not neg ne neq le ge to
    top tag tilde norm null nullity nolimits nonumber notag newline newcommand nmid nleq ngeq nsubseteq rvert rVert
    lvert lVert rm bf forall hline substack displaystyle limits implies iff therefore because triangle"""
RECENT_TEXTS = 64  # each check asks about the same few


class Span(NamedTuple):
    """A part of a text, as the bounds of a slice."""

    start: int
    end: int


@cache
def commands() -> frozenset[str]:
    """The names of LaTeX's commands. Accents such as `\\b` are left out: in `a\\\\b`, the b is a matrix entry."""
    from pylatexenc import latex2text, latexwalker

    contexts = latex2text.get_default_latex_context_db(), latexwalker.get_default_latex_context_db()
    names = {spec.macroname for context in contexts for spec in context.iter_macro_specs()}
    return frozenset(name for name in names.union(MORE_COMMANDS.split()) if len(name) > 1)


def has_code(text: str) -> bool:
    return without_code(text) != text


def without_code(text: str) -> str:
    """The text at the same length, with a backtick for each character of code."""
    if "`" not in text and "~~~" not in text:
        return text
    return _masked(text, (Span(*code.span()) for code in CODE.finditer(text)), "`")


def prose_of(text: str) -> str:
    """The text at the same length, with a backtick for each character of code and a `$` for each of maths."""
    if "$" in text or "\\" in text:
        return _without_maths(text)
    return without_code(text)


@lru_cache(RECENT_TEXTS)
def _without_maths(text: str) -> str:
    return _masked(without_code(text), maths_spans(text), "$")


def _masked(text: str, spans: Iterable[Span], mask: str) -> str:
    pieces = []
    position = 0
    for start, end in spans:
        pieces += [text[position:start], mask * (end - start)]
        position = end
    return "".join(pieces) + text[position:]


def maths_spans(text: str) -> tuple[Span, ...]:
    """Each piece of maths, with its delimiters."""
    if "$" not in text and "\\" not in text:
        return ()
    return _pair_delimiters(text)[0]


def has_lone_delimiter(text: str) -> bool:
    return _pair_delimiters(text)[1]


@lru_cache(RECENT_TEXTS)
def _pair_delimiters(text: str) -> tuple[tuple[Span, ...], bool]:
    text = without_code(text)
    spans = []
    stray_closer = False
    closer = ""
    start = position = 0
    while mark := DELIMITER.search(text, position):
        position = mark.end()
        if closer:
            if mark[0].startswith(closer):
                position = mark.start() + len(closer)
                spans.append(Span(start, position))
                closer = ""
        elif mark[0] in CLOSERS and not _is_money(text, mark.start()):
            start = mark.start()
            closer = CLOSERS[mark[0]]
        elif mark[0] in (r"\)", r"\]"):
            stray_closer = True
    return tuple(spans), stray_closer or bool(closer)


def _is_money(text: str, at: int) -> bool:
    """A dollar sign before a number is money, unless the next one can close it."""
    if not AMOUNT.match(text, at):
        return bool(CURRENCY_SIGN.match(text, at))
    following = text.find("$", at + 1)
    if following < 0:
        return True
    if text[following - 1] != "\\" and "\\" in text[at:following]:
        return False
    return text[following - 1] in " (" or bool(AMOUNT.match(text, following))


def plain(text: str) -> str:
    """The text without delimiters and spacing commands, and with one name for each sign."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(SIGNS)
    if "\\" not in text:
        return text.replace("$", " ")
    return COMMAND.sub(lambda command: SPELLINGS.get(command[0], command[0]), text)


def symbols(text: str) -> list[str]:
    """The commands, numbers and other characters of a formula, however it is spaced or spelled."""
    return SYMBOL.findall(_unbraced(plain(text)))


def _unbraced(text: str) -> str:
    return BRACED_SCRIPT.sub(r"\1\2 ", text) if "{" in text else text


@lru_cache(RECENT_TEXTS)
def canonical(text: str) -> str:
    """A spelling shared by texts that differ only in layout, or in the case of their prose. Code counts as it is."""
    prose = prose_of(text)

    def lowered(word: re.Match[str]) -> str:
        if prose[word.start()] in "$`":
            return word[0]
        return word[0].lower()

    spelling = GAP_IN_NUMBERS.sub(r"\1;", _unbraced(plain(CAPITALISED.sub(lowered, text))))
    spelling = "".join(spelling.split()).rstrip(".?:")
    if "`" in text or "~~~" in text:
        return "\n".join([spelling, *CODE.findall(text)])
    return spelling


def words_of(text: str) -> set[str]:
    """In lower case. Looking for a word here first is many times quicker than a search with a pattern."""
    return set(text.lower().translate(PUNCTUATION_TO_SPACES).split())
