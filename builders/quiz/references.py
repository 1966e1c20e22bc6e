"""Finds the letters that explicitly name an option, as in "Option B" and "Both A and B"."""

import re
from dataclasses import dataclass

from builders.quiz.latex import without_code
from builders.quiz.types import LETTERS, Question

CAPITAL = re.compile(r"[A-J](?![A-Za-z0-9])(?<![A-Za-z0-9°\\].)")  # a letter on its own
# "A firm", but not "A is", "A and B", "A gives" or "A rightly says".
ARTICLE = re.compile(
    r"""(?:^|(?<=[.:;!?]\s)|(?<=[.:;!?]\s\s))[*"(]{0,2}(?P<letter>A)\s
    (?!(?:is|are|was|has|does|can|cannot|would|and|or|nor|but|as|because|since|which|also|\w+ly|\w+[^\Wsuai]s)\b)
    [\w$*"(`\\]""",
    re.M | re.X,
)

BARE = r"(?<![\w\\'’°^_-])[A-J](?![\w^_]|['’](?!s)|[-–.]\w)"
LETTER = re.compile(rf"{BARE}|(?<=\()[a-j](?=\))")
# B, (B), **B**, (b), $B$, \text{B}
LABEL = rf"(?:\$?\\(?:text|textbf|boxed)\{{\(?[A-J]\)?\}}\$?|\$[A-J]\$|[*(\"]{{0,3}}{BARE}[*)\"]{{0,3}}|\([a-j]\))"
LABELS = rf"{LABEL}(?:(?:,? (?:and|or|nor|&) |, ?|/){LABEL}){{0,9}}"  # "B, C and D"
CLAUSE_END = r"(?= ?(?:[.,;:)\n]|$)| (?:because|since|as|is|are)\b)"
CLAUSE_START = r"(?:^|(?<=[.,;:] )|(?<=\b[Ss]o )|(?<=\bbut )|(?<=\bwhile ))"
VERDICT = r" (?:is|are) (?:(?:also|both|all|not|the) ){0,2}(?:correct|incorrect|wrong)\b"

AFTER_OPTION = re.compile(rf"\b(?i:options?) (?P<labels>{LABELS})")  # "options B and C"
# These could also speak of a matrix B or a firm B.
IN_CONTEXT = (
    re.compile(rf"\b(?i:choices?|answers?|both|neither) (?P<labels>{LABELS})"),
    re.compile(rf"\b(?i:answer|option|choice)(?: is|\*{{0,2}} ?:)[:* ]{{0,4}}(?P<labels>{LABELS}){CLAUSE_END}"),
    re.compile(r"\\boxed\{(?:\\text(?:bf)?\{)?(?P<labels>\(?[A-J]\)?)\}"),
    re.compile(rf"{CLAUSE_START}(?P<labels>{LABELS}){VERDICT}", re.M),
)
CLUES = ("option", "choice", "answer", "both", "neither", "boxed", "correct", "wrong")  # each match has one
COMBINATION = re.compile(  # the option "Both A and B"
    rf"(?:(?i:both|neither|either|only|all of|none of|options?|choices?) ){{0,2}}{LABELS}"
    r"(?: only| above| (?:is|are) (?:both |all )?(?:correct|true|false|incorrect))?\.?"
)


@dataclass(frozen=True)
class Reference:
    """A letter that stands for an option."""

    at: int
    option: int
    sure: bool = True  # False if the question also uses the letter as a name


def capitals(text: str) -> list[re.Match[str]]:
    """The letters A to J that stand on their own, other than the article."""
    found = list(CAPITAL.finditer(text))
    if not found:
        return []
    articles = {article.start("letter") for article in ARTICLE.finditer(text)}
    return [letter for letter in found if letter.start() not in articles]


def names_in(*texts: str) -> set[str]:
    """The letters that these texts use for things, such as a matrix A."""
    return {letter[0] for text in texts for letter in capitals(text)}


def in_option(question: Question, own: int) -> list[Reference]:
    """The other options that an option such as "Both A and B" combines."""
    text = question.options[own]
    if "$" in text or not COMBINATION.fullmatch(text):
        return []
    found = [Reference(letter.start(), LETTERS.index(letter[0].upper())) for letter in LETTER.finditer(text)]
    if len(found) < 2 or any(it.option == own or it.option >= len(question.options) for it in found):
        return []
    named = [question.options[it.option] for it in found]
    if any(map(COMBINATION.fullmatch, named)):  # "Only A" and "Only B" speak of something in the stem
        return []
    if names_in(question.question, *named) & {LETTERS[it.option] for it in found}:
        return []
    return found


def in_explanation(question: Question) -> list[Reference]:
    text = without_code(question.explanation)
    lower_case = text.lower()
    if not any(word in lower_case for word in CLUES) or not LETTER.search(text):
        return []
    own_texts = [option for at, option in enumerate(question.options) if not in_option(question, at)]
    names = names_in(question.question, *own_texts)
    found: dict[int, Reference] = {}
    for pattern in (AFTER_OPTION, *IN_CONTEXT):
        for match in pattern.finditer(text):
            for place, letter in enumerate(LETTER.finditer(text, *match.span("labels"))):
                # In "for option C, A is singular", only the C is certain.
                is_announced = pattern is AFTER_OPTION and (place == 0 or match[0].lower().startswith("options"))
                sure = is_announced or letter[0] not in names
                found.setdefault(letter.start(), Reference(letter.start(), LETTERS.index(letter[0].upper()), sure))
    return [found[at] for at in sorted(found) if found[at].option < len(question.options)]
