"""Reads school algebra in LaTeX as SymPy values, with bounded work. It knows nothing about questions.

SymPy's own parsers evaluate their input as Python or take unbounded time, so the tokens are read here and only
the arithmetic is SymPy's. Anything ambiguous, unknown or huge has no value, and so proves nothing.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from builders.quiz.latex import plain

Value = Any  # a SymPy number, matrix or expression

TOKEN = re.compile(r"\\(?:begin|end)\{\w+\}|\\[a-zA-Z]+|\\.|\d+(?:\.\d+)?|\.\d+|\S", re.A)
NUMBER = re.compile(r"(?:0|[1-9]\d*)(?:\.\d+)?|\.\d+", re.A)  # 010 is a bit string, not ten
LETTER = re.compile(r"[a-zA-Z]|\\(?:alpha|beta|gamma|delta|theta|lambda|mu|rho|sigma|tau|(?:var)?phi|psi|omega)")
UNBRACED_FRACTION = re.compile(r"\\frac(\d)(\d)")  # \frac12
THOUSANDS_MARK = re.compile(r"(?<=\d)(?:,|\{,\})(?=\d{3}\b)")  # the comma of 1,000
BRACKETS = {"(": ")", "{": "}", "[": "]"}
MATRICES = (r"\begin{pmatrix}", r"\begin{bmatrix}", r"\begin{vmatrix}")
STARTS_A_FACTOR = ("(", "[", r"\frac", r"\sqrt", r"\pi", *MATRICES)
SIGNS = {*"+-*/^!_,&%)}]{", "\\\\", r"\%", r"\div", r"\cdot", r"\times", r"\binom", *STARTS_A_FACTOR}

MOST_TOKENS = 200
LONGEST_TOKEN = 40
MOST_BITS = 2000
MOST_TERMS = 24
MOST_ENTRIES = 25
DIGITS = 100  # of roots and π; numbers that these digits could not tell apart from their neighbours are refused


def number(text: str) -> Value | None:
    """A number or a matrix of numbers."""
    tokens = _tokens(text)
    if any(map(LETTER.fullmatch, tokens)):
        return None
    return _read(tokens, frozenset())


def expression(text: str, scalars: frozenset[str] = frozenset()) -> Value | None:
    """As `number`, but letters are allowed. They may be matrices or maps, so only the `scalars` commute."""
    return _read(_tokens(text), scalars)


def equal(left: Value, right: Value) -> bool:
    if left.is_Matrix or right.is_Matrix:
        return comparable(left, right) and all(map(equal, left.flat(), right.flat(), strict=True))
    if left.is_Number and right.is_Number and (left.is_Float or right.is_Float):
        return bool(abs(left - right) < 1e-70)
    return bool(left == right)


def comparable(left: Value, right: Value) -> bool:
    if left.is_Matrix and right.is_Matrix:
        return bool(left.shape == right.shape)
    return not left.is_Matrix and not right.is_Matrix


def spelled(value: Value) -> str:
    """In LaTeX. Roots and π become six digits."""
    import sympy

    if value.has(sympy.Float):
        value = value.evalf(6)
    return str(sympy.latex(value, mat_str="pmatrix", mat_delim=""))


def _tokens(text: str) -> tuple[str, ...]:
    text = UNBRACED_FRACTION.sub(r"\\frac{\1}{\2}", plain(text))
    if "(" not in text:  # (1,200) is a pair
        text = THOUSANDS_MARK.sub("", text)
    return tuple(TOKEN.findall(text))


def _is_known(token: str) -> bool:
    if token in SIGNS or token.startswith(r"\end"):
        return True
    return len(token) <= LONGEST_TOKEN and bool(NUMBER.fullmatch(token) or LETTER.fullmatch(token))


@lru_cache(4096)  # the same small values come up again and again
def _read(tokens: tuple[str, ...], scalars: frozenset[str]) -> Value | None:
    if not 0 < len(tokens) <= MOST_TOKENS or not all(map(_is_known, tokens)):
        return None
    reader = _Reader(tokens, scalars)
    try:
        result = reader.sum()
        _require(not reader.next)
    except ValueError, TypeError, ArithmeticError, RecursionError:  # SymPy's errors of shape are among these
        return None
    return result


def _require(condition: object) -> None:
    if not condition:
        raise ValueError("not plain algebra")


def _bounded(result: Value) -> Value:
    if result.is_Matrix:
        _require(all(_bounded(entry).is_Number for entry in result.values()))
    elif result.is_Rational:
        _require(result.p.bit_length() + result.q.bit_length() <= MOST_BITS)
    elif result.is_Float:
        _require(result.is_zero or 1e-25 < abs(result) < 1e25)
    else:
        _require(result.free_symbols)
        result = result.expand()
        _require(len(result.args) <= MOST_TERMS)
        _require(sum(len(term.args) for term in result.args) <= 4 * MOST_TERMS)
    return result


def _raised(base: Value, exponent: Value) -> Value:
    _require(exponent.is_Number and abs(exponent) <= MOST_BITS)
    if not base.is_Number:
        _require(exponent.is_Integer and abs(exponent) <= 3)
    if base.is_Matrix:
        _require(all(entry.is_Rational and abs(entry.p * entry.q) < 10**9 for entry in base))
    elif base.is_Rational:
        _require(base != 0 or exponent > 0)
        _require(abs(exponent) * (base.p * base.q).bit_length() <= 2 * MOST_BITS)
    elif not base.is_Number:
        _require(len(base.args) <= 3 and all(len(term.args) <= 3 for term in base.args))
    if exponent.is_Integer:
        return _bounded(base**exponent)
    _require(base > 0)
    return _bounded(base.evalf(DIGITS) ** exponent.evalf(DIGITS))


class _Reader:
    """Recursive descent, from sums down to atoms."""

    def __init__(self, tokens: tuple[str, ...], scalars: frozenset[str]) -> None:
        import sympy

        self.sympy = sympy
        self.tokens = [*tokens, ""]
        self.scalars = scalars
        self.at = 0

    @property
    def next(self) -> str:
        return self.tokens[self.at]

    def take(self) -> str:
        token = self.next
        _require(token)
        self.at += 1
        return token

    def skip(self, *wanted: str) -> bool:
        found = self.next in wanted
        if found:
            self.at += 1
        return found

    def separated(self, read: Callable[[], Any], separator: str) -> list[Any]:
        items = [read()]
        while self.skip(separator) and not self.next.startswith(r"\end"):
            items.append(read())
        return items

    def sum(self) -> Value:
        total = self.product()
        while self.next in ("+", "-"):
            total = _bounded(total + self.product())
        return total

    def product(self) -> Value:
        total = self.signed()
        divided = False
        while True:
            if self.skip("/", r"\div"):
                total *= self.inverse(self.signed())
                divided = True
            elif self.skip("*", r"\cdot", r"\times"):
                factor = self.signed()
                _require(self.is_scalar(total) or self.is_scalar(factor))  # else it may be a dot or a cross product
                total *= factor
                divided = False
            elif self.next in STARTS_A_FACTOR or LETTER.fullmatch(self.next):
                is_mixed_number = self.next == r"\frac" and self.tokens[self.at - 1].isdigit()
                _require(not divided and not is_mixed_number)  # 1/2x and 2½ are read in two ways
                total *= self.power()
            else:
                return total
            total = _bounded(total)

    def is_scalar(self, factor: Value) -> bool:
        return not factor.is_Matrix and bool(factor.is_commutative)

    def inverse(self, divisor: Value) -> Value:
        return _raised(divisor, self.sympy.S.NegativeOne)

    def signed(self) -> Value:
        if self.skip("-"):
            return -self.signed()
        if self.skip("+"):
            return self.signed()
        return self.power()

    def power(self) -> Value:
        base = self.atom()
        if self.skip("%", r"\%"):
            return base / 100
        if self.skip("!"):
            _require(base.is_Integer and 0 <= base <= 100 and self.next != "!")
            base = self.sympy.factorial(base)
        if self.skip("^"):
            _require(not (self.next.isdigit() and len(self.next) > 1))  # LaTeX raises only the first digit
            return _raised(base, self.atom())
        return base

    def atom(self) -> Value:
        token = self.take()
        if NUMBER.fullmatch(token):
            decimals = token.partition(".")[2]
            return self.sympy.Rational(int(token.replace(".", "")), 10 ** len(decimals))
        if token in BRACKETS:
            return self.bracketed(token)
        if token in MATRICES:
            return self.environment(token)
        if LETTER.fullmatch(token):
            return self.letter(token)
        return self.command(token)

    def bracketed(self, opener: str) -> Value:
        items = self.separated(self.sum, ",")
        _require(self.skip(BRACKETS[opener]))
        if len(items) > 1:
            _require(opener == "(")
            return self.matrix([items])
        _require(opener != "[" or self.tokens[self.at - 3] != "[")  # [3] may be a class or a floor
        return items[0]

    def environment(self, begin: str) -> Value:
        matrix = self.matrix(self.separated(lambda: self.separated(self.sum, "&"), "\\\\"))
        _require(self.skip(begin.replace("begin", "end")))
        if "vmatrix" in begin:
            return _bounded(matrix.det())
        return matrix

    def command(self, name: str) -> Value:
        if name == r"\frac":
            _require(self.tokens[self.at : self.at + 2] != ["{", "d"])  # a derivative
            return _bounded(self.argument() * self.inverse(self.argument()))
        if name == r"\sqrt":
            return _raised(self.argument(), self.sympy.S.Half)
        if name == r"\binom":
            total = self.argument()
            chosen = self.argument()
            _require(total.is_Integer and chosen.is_Integer and 0 <= chosen <= total <= 1000)
            return self.sympy.binomial(total, chosen)
        _require(name == r"\pi")
        return self.sympy.pi.evalf(DIGITS)

    def argument(self) -> Value:
        _require(self.next == "{" or len(self.next) == 1)
        return self.atom()

    def matrix(self, rows: list[list[Value]]) -> Value:
        entries = [entry for row in rows for entry in row]
        _require(len(entries) <= MOST_ENTRIES and all(entry.is_Number for entry in entries))
        return self.sympy.ImmutableMatrix(rows)

    def letter(self, name: str) -> Value:
        if self.skip("_"):
            name += "_" + self.subscript()
        if self.next == "(":  # x(x + 1) is a product, but f(x + 1) is not
            _require(name in self.scalars or name in self.tokens[self.at : self.tokens.index(")", self.at)])
        return self.sympy.Symbol(name, commutative=name in self.scalars)

    def subscript(self) -> str:
        if not self.skip("{"):
            return self.take()
        name = ""
        while not self.skip("}"):
            name += self.take()
        return name
