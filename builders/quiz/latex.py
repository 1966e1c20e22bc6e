"""Finds the maths in a text, and spells LaTeX one way so that texts can be compared."""

import re
import unicodedata
from functools import cache

# An escaped character is matched too, so that `\$` opens nothing and `\\[2pt]` is not a bracket.
DELIMITER = re.compile(r"\\.|\$\$?", re.S)
CLOSERS = {"$": "$", "$$": "$$", r"\(": r"\)", r"\[": r"\]"}
PRICE = re.compile(r"\$\d[\d,.]*+[kKMB]?(?:[-–/]?\s*\$\d|/[a-z]{2}|[)?!;:]?\s*$|[)?!;:]?\s+\(?[A-Za-z]{2}|\s+a\s)")
LAYOUT = re.compile(
    r"\\\\|\\(?:left|right|[bB]igg?[lr]?|displaystyle|limits|q?quad)(?![a-zA-Z])|\\[,;:! ()\[\]]|[$~]|\\[a-zA-Z]+"
)
SYNONYMS = dict(
    pair.split("=")
    for pair in r"""\dfrac=\frac \tfrac=\frac \leq=\le \leqslant=\le \geq=\ge \geqslant=\ge \neq=\ne \ldots=\dots
    \cdots=\dots \rightarrow=\to \lvert=| \rvert=| \vert=| \varnothing=\emptyset \mathrm=\text \operatorname=\text
    \textrm=\text \\=\\""".split()
)
SIGNS = str.maketrans(
    {"−": "-", "–": "-", "×": r"\times ", "·": r"\cdot ", "⋅": r"\cdot ", "÷": r"\div ", "≤": r"\le ", "≥": r"\ge "}
    | {"≠": r"\ne ", "π": r"\pi ", "√": r"\sqrt ", "²": "^2", "³": "^3", "’": "'"}
)
MORE_COMMANDS = """begin end text textbf textit textrm operatorname boldsymbol binom dfrac tfrac bmod pmod mod det dim
    ker deg gcd lim log ln exp max min rank tr boxed big bigl bigr Big Bigl Bigr bigg bm bar not neg ne neq le ge to
    top tag tilde norm null nullity nolimits nonumber notag newline newcommand nmid nleq ngeq nsubseteq rvert rVert
    lvert lVert rm bf forall hline substack displaystyle limits implies iff therefore because triangle"""


@cache
def commands() -> frozenset[str]:
    """The names of LaTeX's commands. Accents such as `\\b` are left out: in `a\\\\b`, the b is a matrix entry."""
    from pylatexenc import latex2text, latexwalker

    contexts = latex2text.get_default_latex_context_db(), latexwalker.get_default_latex_context_db()
    names = {spec.macroname for context in contexts for spec in context.iter_macro_specs()}
    return frozenset(name for name in names.union(MORE_COMMANDS.split()) if len(name) > 1)


def maths_spans(text: str) -> tuple[list[tuple[int, int]], bool]:
    """Where each piece of maths starts and ends, delimiters included, and whether all the delimiters pair up."""
    spans, paired, start, closer, position = [], True, 0, "", 0
    while mark := DELIMITER.search(text, position):
        position = mark.end()
        if closer and mark[0].startswith(closer):
            position = mark.start() + len(closer)
            spans.append((start, position))
            closer = ""
        elif not closer and mark[0] in CLOSERS and not _is_price(text, mark.start()):
            start, closer = mark.start(), CLOSERS[mark[0]]
        elif not closer and mark[0] in (r"\)", r"\]"):
            paired = False
    return spans, paired and not closer


def _is_price(text: str, at: int) -> bool:
    if not text[at + 1 : at + 2].isdigit():
        return text[at - 1 : at + 2] == "($)" or (text[at - 1 : at].isdigit() and text[at + 1 : at + 2] in " .,")
    following = text.find("$", at + 1)
    if following < 0 or text[following + 1 : following + 2].isdigit():
        return True
    return text[following - 1] in " (" and bool(PRICE.match(text, at))


def without_maths(text: str) -> str:
    """The text at the same length, with a `$` for each character of maths."""
    characters = list(text)
    for start, end in maths_spans(text)[0]:
        characters[start:end] = "$" * (end - start)
    return "".join(characters)


def plain(text: str) -> str:
    """The text without delimiters and spacing commands, and with one name for each sign."""
    text = unicodedata.normalize("NFC", text).translate(SIGNS)
    return LAYOUT.sub(lambda m: SYNONYMS.get(m[0], m[0] if m[0][1:] and _has_meaning(m[0]) else " "), text)


def _has_meaning(command: str) -> bool:
    return not re.fullmatch(r"\\(?:left|right|[bB]igg?[lr]?|displaystyle|limits|q?quad|\W)", command)


def canonical(text: str) -> str:
    """A spelling shared by texts that differ only in layout, or in the case of their prose."""
    prose = without_maths(text)
    words = {word.start() for word in re.finditer(r"(?<![\\\w])[A-Z][a-z]+\b(?![(_^])", prose)}
    text = "".join(character.lower() if at in words else character for at, character in enumerate(text))
    text = re.sub(r"(?<=[_^])\{(\w)\}", r"\1 ", plain(text))
    return " ".join(re.findall(r"\\[a-zA-Z]+|(?<![_^])\d+|\S", text)).rstrip(" .?:")
