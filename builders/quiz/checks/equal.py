"""Checks that no two options are one value written in two ways, unless the way of writing may be the point."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import combinations
from math import gcd

from builders.errors import Rejected
from builders.quiz.latex import has_code, maths_spans, plain, prose_of, symbols
from builders.quiz.maths import Value, equal, expression
from builders.quiz.types import Question

ASKS_FOR_A_VALUE = re.compile(
    r"\b(?:what (?:is|are|was|will|would)|how (?:many|much|far|long)|find|compute|calculate|evaluate|solve|determine)\b"
)
DECLARED_SCALAR = re.compile(r"\$(\\?\w+)\$ (?:is|be) an? (?:scalar|real number|integer|constant)\b")

NUMERAL = r"-?\d[\d,]*(?:\.\d+)?(?:/\d+)?%?"  # "1,000", "0.5", "1/2", "50%"
# Matched against the option's prose. "1-2" may be a range and "no" is no product, so formulas must be marked as maths.
QUANTITY = re.compile(rf"(?P<value>\${{3,}}|(?:[a-z] ?= ?)?{NUMERAL})(?P<unit>(?: [a-z]{{2,}})*)\.?")
NUMERAL_IN_PROSE = re.compile(NUMERAL)
NOT_ONLY_A_VALUE = re.compile(r"\\times(?!\s*10\s*\^)|vmatrix|\.\d*0(?!\d)")  # a size, a determinant, "3.10"
FRACTION = re.compile(r"(\d{1,9})(?:/|\}\{)(\d{1,9})")  # "6/8", "\frac{6}{8}"
ARITHMETIC = re.compile(r"[\d})]\s*(?:[-+*]|\\(?:cdot|times|div))")  # "1 + 1"


@dataclass(frozen=True)
class _Quantity:
    """An option such as "x = 1.5 metres"."""

    letter: str
    formula: str
    frame: tuple[object, ...]  # what stands around the formula

    @property
    def parts(self) -> Counter[str]:
        return Counter(symbol for symbol in symbols(self.formula) if symbol != r"\cdot")


def equal_options(question: Question) -> Rejected | None:
    quantities = [it for it in map(_quantity, question.letters, question.options, strict=True) if it]
    if len(quantities) < 2:
        return None
    if has_code(question.question):  # a program that prints 0.5 does not print 1/2
        return None
    asks_for_a_value = ASKS_FOR_A_VALUE.search(prose_of(question.question).lower())
    if not asks_for_a_value and not any(a.parts == b.parts for a, b in combinations(quantities, 2)):
        return None
    scalars = frozenset(DECLARED_SCALAR.findall(question.question))
    pairs = _equal_pairs(quantities, scalars)
    paired = [quantity.letter for first, second, _ in pairs for quantity in (first, second)]
    if len(set(paired)) < len(paired):  # three spellings of one value are there on purpose
        return None
    for first, second, value in pairs:
        if (asks_for_a_value or first.parts == second.parts) and not _is_given(value, question.question, scalars):
            return Rejected("equal_options", f"options {first.letter} and {second.letter} are mathematically equal")
    return None


def _quantity(letter: str, option: str) -> _Quantity | None:
    found = QUANTITY.fullmatch(prose_of(option))
    if not found:
        return None
    name, _, formula = plain(option[: found.end("value")]).rpartition("=")
    if NOT_ONLY_A_VALUE.search(formula):
        return None
    if any(gcd(int(above), int(below)) > 1 for above, below in FRACTION.findall(formula)):  # 6/8 is not always 3/4
        return None
    return _Quantity(letter, formula, frame=(name.replace(" ", ""), found["unit"], r"\begin" in formula))


def _equal_pairs(quantities: list[_Quantity], scalars: frozenset[str]) -> list[tuple[_Quantity, _Quantity, Value]]:
    values = {it.letter: expression(it.formula, scalars) for it in quantities}
    readable = [it for it in quantities if values[it.letter] is not None]
    return [
        (first, second, values[first.letter])
        for first, second in combinations(readable, 2)
        if first.frame == second.frame and equal(values[first.letter], values[second.letter])
    ]


def _is_given(value: Value, stem: str, scalars: frozenset[str]) -> bool:
    """Whether the stem has the value already, and so asks for it in another form. A sum to work out does not count."""
    formulas = [stem[start:end] for start, end in maths_spans(stem)] + NUMERAL_IN_PROSE.findall(prose_of(stem))
    for formula in formulas:
        given = expression(formula, scalars)
        if given is not None and equal(given, value) and (given.free_symbols or not ARITHMETIC.search(formula)):
            return True
    return False
