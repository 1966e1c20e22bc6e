"""Finds the maths in a text, tells whether it is broken, and spells LaTeX one way for comparing."""

import re
import unicodedata
from functools import cache, lru_cache

# An escaped character is matched too, so that `\$` opens nothing and `\\[2pt]` is not a bracket.
DELIMITER = re.compile(r"\\.|\$\$?", re.S)
CLOSERS = {"$": "$", "$$": "$$", r"\(": r"\)", r"\[": r"\]"}
PRICE = re.compile(r"\$\d[\d,.]*+[kKMB]?(?:[-–/]?\s*\$\d|/[a-z]{2}|[)?!;:]?\s*$|[)?!;:]?\s+\(?[A-Za-z]{2}|\s+a\s)")
COMMAND = re.compile(r"\\[a-zA-Z]+|\\.|[$~]")
LAYOUT = (
    r"\left \right \big \Big \bigl \bigr \Bigl \Bigr \displaystyle \limits \quad \qquad \, \; \: \! \( \) \[ \] $ ~"
)
SYNONYMS = r"""\dfrac=\frac \tfrac=\frac \leq=\le \leqslant=\le \geq=\ge \geqslant=\ge \neq=\ne \ldots=\dots
    \cdots=\dots \rightarrow=\to \lvert=| \rvert=| \vert=| \varnothing=\emptyset \operatorname=\text \textrm=\text"""
SPELLINGS = dict.fromkeys([*LAYOUT.split(), "\\ "], " ") | dict(pair.split("=") for pair in SYNONYMS.split())
SIGNS = str.maketrans(
    {"−": "-", "–": "-", "×": r"\times ", "·": r"\cdot ", "⋅": r"\cdot ", "÷": r"\div ", "≤": r"\le ", "≥": r"\ge "}
    | {"≠": r"\ne ", "π": r"\pi ", "√": r"\sqrt ", "²": "^2", "³": "^3", "’": "'"}
)
GROUPING = re.compile(r"\\(?:begin|end)\{[\w*]++\}|\\[a-zA-Z]+|\\.|[{}]")
INCOMPLETE = re.compile(
    r"(?:(?<![\\_])[_^]|\\sqrt|\\[dt]?frac(?:\{[^{}]*+\})?)\s*+(?:[$}=]|\\[)\]])|(?<![\\a-zA-Z])(?:rac|egin)\{"
)
# Words only: Ax is a product and Aabb a genotype.
CAPITALISED = re.compile(r"(?<![\\\w])(?!(?i:(.)\1))(?:[A-Z][a-z]{2,}+|I[fnst]|A[nst]|O[fn]|No|To|By|NOT)\b(?![(_^])")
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


@lru_cache(64)  # each check asks about the same few texts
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
        return not re.match(r"\$[\d.]+(?:[a-jn-z](?![a-z])|\s?[\\^_])", text[at : at + 20])
    return text[following - 1] in " (" and bool(PRICE.match(text, at))


@lru_cache(64)
def without_maths(text: str) -> str:
    """The text at the same length, with a `$` for each character of maths."""
    pieces, position = [], 0
    for start, end in maths_spans(text)[0]:
        pieces += [text[position:start], "$" * (end - start)]
        position = end
    return "".join(pieces) + text[position:]


def plain(text: str) -> str:
    """The text without delimiters and spacing commands, and with one name for each sign."""
    text = text if text.isascii() else unicodedata.normalize("NFC", text).translate(SIGNS)
    return COMMAND.sub(lambda command: SPELLINGS.get(command[0], command[0]), text)


@lru_cache(64)
def canonical(text: str) -> str:
    """A spelling shared by texts that differ only in layout, or in the case of their prose."""
    prose = without_maths(text)
    text = CAPITALISED.sub(lambda word: word[0] if prose[word.start()] == "$" else word[0].lower(), text)
    text = re.sub(r"(?<=[_^])\{(\w)\}", r"\1 ", plain(text))
    return " ".join(re.findall(r"\\[a-zA-Z]+|(?<![_^])\d+|\S", text)).rstrip(" .?:")


def latex_fault(text: str) -> str | None:
    """What would stop the text from rendering, if anything."""
    text = re.sub(r"```.*?```|`[^`\n]+`", " ", text, flags=re.S)
    spans, paired = maths_spans(text)
    if not paired:
        return "maths is opened or closed without its partner"
    if re.search("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffd]", text):
        return "a control character or a lost one"
    for start, end in spans:
        maths, opened = text[start:end], []
        for mark in GROUPING.findall(maths):
            if mark in ("{", r"\left") or mark.startswith(r"\begin"):
                opened.append({"{": "}", r"\left": r"\right"}.get(mark, mark.replace("begin", "end", 1)))
            elif (mark in ("}", r"\right") or mark.startswith(r"\end")) and (not opened or opened.pop() != mark):
                return f"an unmatched {mark} in {maths}"
        if opened:
            return f"a missing {opened[-1]} in {maths}"
        if INCOMPLETE.search(maths):
            return f"an incomplete command in {maths}"
    if sorted(re.findall(r"\\begin\{(\w+)", text)) != sorted(re.findall(r"\\end\{(\w+)", text)):
        return r"\begin and \end do not match"
    prose = without_maths(text)
    if re.search(r"\\[a-zA-Z]+\{", prose) and prose.count("{") != prose.count("}"):
        return "the braces do not match"
    return None
