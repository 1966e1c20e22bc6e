"""Checks the equalities between numbers that an explanation claims."""

import re
from collections.abc import Iterator
from itertools import pairwise

from builders.errors import Rejected
from builders.quiz.checks.sentences import asks_for_a_falsehood, is_plain, sentences
from builders.quiz.latex import canonical, has_code, maths_spans, plain, prose_of
from builders.quiz.maths import THOUSANDS_MARK, Value, comparable, equal, number, spelled
from builders.quiz.types import Question

Chain = list[str]  # the sides of a = b = c; one that may be part of something longer is left empty

# Where 1 + 1 need not be 2.
OTHER_ARITHMETIC = re.compile(
    r"\b[pb]?mod(?:ul\w+)?\b|\\equiv|≡|(?-i:\b[ZF]|[ℤ𝔽])\}?[_/₂-₉\d]|\bGF\b|\b(?:field|ring|group|clock|base)\b"
    r"|binary|octal|hexadecimal|boolean|\bxor\b|overflow|\bdefine|operation",
    re.I,
)
ALIGNMENT = re.compile(r"\\(?:begin|end)\{align(?:ed|\*)?\}|\\boxed|&(?==)|\\\\(?=\s*+&?=)")
PART = re.compile(
    r"""(?P<opens>\\begin\{\w*matrix\}|\\\{|[({\[])
    | (?P<closes>\\end\{\w*matrix\}|\\\}|[)}\]])
    | (?P<ends>[;<>]|(?<!\d),|,(?!\d)|\\(?:implies|iff|Rightarrow|q?quad|neq?|approx)(?![a-z])|\\\\)
    | (?P<equals>=)
    | \\.""",
    re.X,
)
SUM_IN_PROSE = re.compile(r"(?:[\d+*/×·÷−^=() -]|[.,](?=\d))++")  # " 3 + 2 = 5"
BEFORE_A_SUM = re.compile(r"(?:^|[\n:]|, ?|\b(?:is|are|gives|get|have|so|then|thus|hence|therefore|and)) ?$", re.I)
AFTER_A_SUM = re.compile(r"(?: ?(?<= )[a-z]{3,})* ?(?:[,;\n]|\.(?!\S)|$)")  # "." or " ways."
PERCENT_OF = re.compile(r"(?<![\d.,/])(\d[\d.]*+)\\?% ?(?:of|\\text\{ ?of ?\}) ?(\d[\d.]*+)(?= ?=)")  # "15% of 80 ="
OPERATION = re.compile(r"[\d)}]\s*+[-+−*×·÷^!(]|\\(?:cdot|times|div|sqrt|binom)|vmatrix|\}\s*+\\begin")  # not 3/4
FIRST_NUMBER = re.compile(r"[\s(]*([\d.]+(?:/\d+)?)\)?\s*(?:[-+*/]|\\(?:cdot|times|div))")  # the 5 of "5 * 2"
TRANSPOSED = re.compile(r"\^\{?(?:T|\\top|\\prime)\}?|'")
DECIMALS = re.compile(r"\.(\d+)")
UNIT_RATIOS = (60, 3600, 100, 1000, 10**6, 10**9)  # minutes, percent, thousands


def false_arithmetic(question: Question) -> Rejected | None:
    if "=" not in question.explanation or asks_for_a_falsehood(question):
        return None
    if has_code(question.question):  # in a program, 5 ^ 3 may be 6, and 255 + 1 may be 0
        return None
    for sentence, following in pairwise([*sentences(question.explanation), ""]):
        for chain in _chains(sentence):
            step = _false_step(chain)
            if not step or canonical(" = ".join(step)) in canonical(question.question):
                continue
            if OTHER_ARITHMETIC.search(" ".join([question.question, question.explanation, *question.tags])):
                return None
            if _gives_the_key(chain, question) or is_plain(f"{sentence} {following}", question):
                return Rejected("false_arithmetic", _described(*step))
    return None


def _chains(sentence: str) -> Iterator[Chain]:
    if "=" not in sentence:
        return
    sentence = PERCENT_OF.sub(r"(\1/100 * \2)", sentence)
    for start, end in maths_spans(sentence):
        if "=" in sentence[start:end]:
            yield from _chains_in_maths(sentence[start:end])
    prose = prose_of(sentence)
    if "=" in prose:
        yield from _chains_in_prose(prose)


def _chains_in_maths(maths: str) -> list[Chain]:
    maths = THOUSANDS_MARK.sub("", ALIGNMENT.sub("", maths))
    chains: list[Chain] = [[]]
    depth = position = 0
    for part in PART.finditer(maths):
        if part.lastgroup == "opens":
            depth += 1
        elif part.lastgroup == "closes":
            depth -= 1
        elif part.lastgroup and depth == 0:
            chains[-1].append(maths[position : part.start()])
            position = part.end()
            if part.lastgroup == "ends":
                chains.append([])
    chains[-1].append(maths[position:])
    return [[plain(side).strip(" .\n") for side in chain] for chain in chains if len(chain) > 1]


def _chains_in_prose(prose: str) -> Iterator[Chain]:
    for run in SUM_IN_PROSE.finditer(prose):
        if "=" not in run[0]:
            continue
        sides = [plain(side).strip() for side in run[0].split("=")]
        is_a_bullet = sides[0].startswith("- ")
        if is_a_bullet or not BEFORE_A_SUM.search(prose[: run.start()][-12:]):
            sides[0] = ""
        if not AFTER_A_SUM.match(prose, run.end()):
            sides[-1] = ""
        yield sides


def _described(left: str, right: str) -> str:
    return f"the explanation says ${left} = {right}$, but the left side is ${spelled(number(left))}$"


def _false_step(chain: Chain) -> tuple[str, str] | None:
    for left, right in pairwise(chain):
        # Without an operation, as in 0 = 1, it is an equation that has no solution rather than a sum.
        if OPERATION.search(left) and _is_false(left, right):
            return left, right
    return None


def _is_false(left: str, right: str) -> bool:
    shown = number(right)
    if shown is None:
        return False
    exact = number(left)
    if exact is None or not comparable(exact, shown) or equal(exact, shown):
        return False
    places = min(map(len, DECIMALS.findall(right)), default=0)
    if exact.is_Matrix:
        return not all(_is_rounded(*entries, places) for entries in zip(exact, shown, strict=True))
    is_converted = any(_is_near(exact * ratio, shown) or _is_near(exact, shown * ratio) for ratio in UNIT_RATIOS)
    has_rounded_parts = "." in left or r"\pi" in left
    if is_converted or _is_rounded(exact, shown, places) or (has_rounded_parts and _is_near(exact, shown)):
        return False
    return not _carries_on(exact, right)


def _is_rounded(exact: Value, shown: Value, places: int) -> bool:
    if shown.is_Rational and not shown.is_Integer and not places:  # a fraction is never a rounding
        return equal(exact, shown)
    return bool(abs(exact - shown) * 10**places < 1)


def _is_near(exact: Value, shown: Value) -> bool:
    return bool(abs(exact - shown) * 90 <= abs(exact))


def _carries_on(result: Value, right: str) -> bool:
    """People write 3 + 2 = 5 * 2 = 10 for two steps."""
    first = FIRST_NUMBER.match(right)
    start = number(first[1]) if first else None
    return start is not None and _is_near(result, start)


def _gives_the_key(chain: Chain, question: Question) -> bool:
    result = number(chain[-1])
    key = number(TRANSPOSED.sub("", question.options[question.key].rpartition("=")[2]))
    if result is None or key is None:
        return False
    return equal(result, key) or (result.is_Matrix and equal(result.T, key))
