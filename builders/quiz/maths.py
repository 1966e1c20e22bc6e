"""Reads school algebra in LaTeX as SymPy values, with bounded work. It knows nothing about questions.

SymPy's own parsers evaluate their input as Python or take unbounded time, so the tokens are read here and only
the arithmetic is SymPy's. Anything ambiguous, unknown or huge has no value, and so proves nothing.
"""

import re
from collections.abc import Callable
from typing import Any, Literal

from builders.quiz.latex import plain
from builders.text import digest

Letters = Literal["refused", "commuting", "ordered"]

TOKEN = re.compile(r"\\(?:begin|end)\{\w+\}|\\[a-zA-Z]+|\\.|\d+(?:\.\d+)?|\.\d+|\S", re.A)
NUMBER = re.compile(r"(?:0|[1-9]\d*)?(?:\.\d+)?", re.A)  # 010 is a bit string, not ten
LETTER = re.compile(r"[a-zA-Z]|\\(?:alpha|beta|gamma|delta|theta|lambda|mu|rho|sigma|tau|(?:var)?phi|psi|omega)")
BRACKETS = {"(": ")", "{": "}", "[": "]"}
MOST_TOKENS, MOST_BITS, MOST_TERMS, MOST_ENTRIES = 200, 2000, 24, 25
DIGITS = 100  # of roots and π; numbers that these digits could not tell apart from their neighbours are refused


def value(text: str, letters: Letters = "refused") -> Any:
    """A number, a matrix, an expression in `ordered` letters, or None.

    Each `commuting` letter stands for one arbitrary fraction, so that no polynomial is ever expanded.
    """
    tokens = TOKEN.findall(re.sub(r"\\frac(\d)(\d)", r"\\frac{\1}{\2}", plain(text)))
    if not 0 < len(tokens) <= MOST_TOKENS or max(map(len, tokens)) > 40:
        return None
    try:
        reader = _Reader(tokens, letters)
        result = reader.sum()
    except (ValueError, TypeError, ArithmeticError, RecursionError):  # SymPy's errors of shape are among these
        return None
    return None if reader.next else result


def equal(left: Any, right: Any) -> bool:
    if left.is_Matrix or right.is_Matrix:
        return comparable(left, right) and all(map(equal, left.flat(), right.flat()))
    if left.is_Number and right.is_Number and (left.is_Float or right.is_Float):
        return bool(abs(left - right) < 1e-70)
    return bool(left == right)


def comparable(left: Any, right: Any) -> bool:
    return (left.is_Matrix and left.shape) == (right.is_Matrix and right.shape)


def _require(condition: object) -> None:
    if not condition:
        raise ValueError("not plain algebra")


def _bounded(result: Any) -> Any:
    if result.is_Matrix:
        _require(all(_bounded(entry).is_Number for entry in result.values()))
    elif result.is_Rational:
        _require(result.p.bit_length() + result.q.bit_length() <= MOST_BITS)
    elif result.is_Float:
        _require(result.is_zero or 1e-25 < abs(result) < 1e25)
    else:
        _require(not result.is_commutative)
        result = result.expand()
        _require(len(result.args) <= MOST_TERMS and sum(len(term.args) for term in result.args) <= 4 * MOST_TERMS)
    return result


class _Reader:
    """Recursive descent, from sums down to atoms."""

    def __init__(self, tokens: list[str], letters: Letters) -> None:
        import sympy

        self.sympy, self.tokens, self.letters = sympy, [*tokens, ""], letters
        self.at = self.letters_read = 0

    @property
    def next(self) -> str:
        return self.tokens[self.at]

    def take(self, *wanted: str) -> str:
        token = self.next if not wanted or self.next in wanted else ""
        self.at += bool(token)
        return token

    def separated(self, read: Callable[[], Any], separator: str) -> list[Any]:
        items = [read()]
        while self.take(separator) and not self.next.startswith(r"\end"):
            items.append(read())
        return items

    def sum(self) -> Any:
        total = self.product()
        while self.next in ("+", "-"):
            total = _bounded(total + self.product())
        return total

    def product(self) -> Any:
        total, divided = self.signed(), False
        while True:
            if self.take("/", r"\div"):
                total, divided = total * self.raised(self.signed(), self.sympy.S.NegativeOne), True
            elif self.take("*", r"\cdot", r"\times"):
                factor, divided = self.signed(), False
                _require(total.is_Number or factor.is_Number)  # else it may be a dot or a cross product
                total *= factor
            elif self.next in ("(", "[", r"\frac", r"\sqrt", r"\pi") or self._starts_a_name():
                mixed_number = self.next == r"\frac" and self.tokens[self.at - 1].isdigit()
                _require(not divided and not mixed_number)  # 1/2x and 2½ are read in two ways
                total *= self.power()
            else:
                return total
            total = _bounded(total)

    def _starts_a_name(self) -> bool:
        return bool(LETTER.fullmatch(self.next)) or self.next.startswith(r"\begin")

    def signed(self) -> Any:
        sign = self.take("+", "-")
        return self.power() if not sign else self.signed() * (-1 if sign == "-" else 1)

    def power(self) -> Any:
        before = self.letters_read
        base = self.atom()
        constant = self.letters_read == before
        if self.take("!"):
            _require(base.is_Integer and 0 <= base <= 100 and self.next != "!")
            base = self.sympy.factorial(base)
        if self.take("^"):
            _require(not (self.next.isdigit() and len(self.next) > 1))  # LaTeX raises only the first digit
            exponent = self.atom()
            _require(constant or exponent.is_Integer)  # the root of x² depends on the sign of x
            return self.raised(base, exponent)
        return base

    def raised(self, base: Any, exponent: Any) -> Any:
        _require(exponent.is_Number and abs(exponent) <= MOST_BITS)
        if not base.is_Number:
            _require(exponent.is_Integer and abs(exponent) <= 3 and len(str(base)) < (200 if base.is_Matrix else 20))
            _require(not base.is_Matrix or all(entry.is_Rational for entry in base))
        elif base.is_Rational:
            _require((base or exponent > 0) and abs(exponent) * (base.p * base.q).bit_length() <= 2 * MOST_BITS)
        if exponent.is_Integer:
            return _bounded(base**exponent)
        _require(base > 0)
        return _bounded(base.evalf(DIGITS) ** exponent.evalf(DIGITS))

    def atom(self) -> Any:
        token = self.take()
        if token and NUMBER.fullmatch(token):
            return self.sympy.Rational(int(token.replace(".", "")), 10 ** len(token.partition(".")[2]))
        if token in BRACKETS:
            items = self.separated(self.sum, ",")
            _require(self.take(BRACKETS[token]) and (len(items) == 1 or token == "("))
            _require(token != "[" or self.tokens[self.at - 3] != "[")  # [3] may be a class or a floor
            return items[0] if len(items) == 1 else self.matrix([items])
        if token == r"\frac":
            _require(self.tokens[self.at : self.at + 2] != ["{", "d"])  # a derivative
            return _bounded(self.argument() * self.raised(self.argument(), self.sympy.S.NegativeOne))
        if token == r"\sqrt":
            before, radicand = self.letters_read, self.argument()
            _require(self.letters_read == before)
            return self.raised(radicand, self.sympy.S.Half)
        if token == r"\binom":
            total, chosen = self.argument(), self.argument()
            _require(total.is_Integer and chosen.is_Integer and 0 <= chosen <= total <= 1000)
            return self.sympy.binomial(total, chosen)
        if token == r"\pi":
            return self.sympy.pi.evalf(DIGITS)
        if token in (r"\begin{pmatrix}", r"\begin{bmatrix}", r"\begin{vmatrix}"):
            matrix = self.matrix(self.separated(lambda: self.separated(self.sum, "&"), "\\\\"))
            _require(self.take(token.replace("begin", "end")))
            return _bounded(matrix.det()) if "vmatrix" in token else matrix
        _require(self.letters != "refused" and LETTER.fullmatch(token))
        return self.letter(token)

    def argument(self) -> Any:
        _require(self.next == "{" or len(self.next) == 1)
        return self.atom()

    def matrix(self, rows: list[list[Any]]) -> Any:
        entries = [entry for row in rows for entry in row]
        _require(len(entries) <= MOST_ENTRIES and all(entry.is_Number for entry in entries))
        return self.sympy.ImmutableMatrix(rows)

    def letter(self, name: str) -> Any:
        self.letters_read += 1
        if self.take("_"):
            end = self.tokens.index("}", self.at) + 1 if self.next == "{" else self.at + 1
            _require(self.next)
            name, self.at = name + "_" + "".join(self.tokens[self.at : end]).strip("{}"), end
        if self.next == "(":  # x(x + 1) is a product, but f(x + 1) is not
            _require(name in ("a", "b", "k") or name in self.tokens[self.at : self.tokens.index(")", self.at)])
        if self.letters == "ordered":
            return self.sympy.Symbol(name, commutative=False)
        return self.sympy.Rational(int(digest(name)[:7], 16), 100_000_007)
