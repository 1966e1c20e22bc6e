r"""The reward for questions without options: 1 if the last \boxed{} holds the key's value, otherwise 0.

It needs only the standard library. For verl, give its path as `reward.custom_reward_function.path`; for TRL, use
`value_reward`. Values are compared to 30 digits, and expressions at three fixed points.
"""

import decimal
import math
import random
import re
from decimal import Decimal
from typing import Any, NamedTuple

BOX = "\\boxed"
LONGEST = 200
POINTS = 3
LARGEST_FACTORIAL = 500
ARITHMETIC = decimal.Context(prec=120, Emax=9999, Emin=-9999)
ARITHMETIC.traps[decimal.Underflow] = True
TOLERANCE = Decimal("1e-30")
CONSTANTS = {"\\pi": Decimal("3.14159265358979323846264338327950288419716939937510"), "e": ARITHMETIC.exp(Decimal(1))}
GREEK = r"\\(?:alpha|beta|gamma|delta|theta|lambda|mu|rho|sigma|omega)"
CLOSING = {"(": ")", "{": "}"}
SPELLINGS = {
    "−": "-",
    "–": "-",
    "×": "*",
    "·": "*",
    "÷": "/",
    "**": "^",
    "²": "^2",
    "³": "^3",
    "π": "\\pi ",
    "√": "\\sqrt ",
    "\\times": "*",
    "\\cdot": "*",
    "\\div": "/",
    "\\dfrac": "\\frac",
    "\\tfrac": "\\frac",
    "\\dbinom": "\\binom",
    "\\%": "%",
    "{,}": ",",
}

STYLED = re.compile(r"\\(?:text(?:bf|rm)?|math(?:bf|rm)|boldsymbol)\s*\{([^{}]*)\}")  # "\textbf{5}"
UNIT = re.compile(r"(?<=[\d}])\s*\\text\s*\{\s*([A-Za-z]+)\s*\}$")  # "5 \text{ packets}"
DEGREES = re.compile(r"(?<=\d)\s*(?:°|\^\s*\\circ|\^\{\s*\\circ\s*\}|\\degree)$")  # "45^\circ"
SCALES = {"k", "m", "b", "dozen", "hundred", "thousand", "million", "billion", "trillion", "percent", "squared"}
DECORATION = re.compile(r"\\(?:left|right|displaystyle|quad)\b|\\[ ,;:()$]|[$€£~]")
NAMED = re.compile(r"(\\?[A-Za-z]+(?:_\w|_\{\w+\})?(?:\^?\*|\^\{\*\})?)\s*=(.*)")  # "x = 2", "MC = 2", "Q_d^* = 2"
GROUPED = re.compile(r"(?<![\d.,])[1-9]\d{0,2}(?:,\d{3})+(?![\d,])")  # "1,200"
THIN_SPACE = re.compile(r"(?<=\d)\\,(?=\d{3}(?!\d))")  # "1\,200"
SCIENTIFIC = re.compile(r"(-?\d+(?:\.\d+)?)[eE]([-+]?\d+)")  # "1.5e3"
MIXED = re.compile(r"(-?)(\d+)(?: ?(\\frac\{\d+\}\{\d+\})| (\d+/\d+))")  # "2\frac{1}{2}", "2 1/2"
BARE_FRACTION = re.compile(r"\\frac ?(\d) ?(\d)")  # "\frac12"
BARE_FUNCTION = re.compile(r"(?<![\\A-Za-z])(sqrt|ln|exp|pi)(?![A-Za-z])")  # "sqrt(2)"
WORD = re.compile(r"(?<![\\A-Za-z])(?:[A-Za-z]{4,}|or|and|to)(?![A-Za-z])")
TOKEN = re.compile(r"\d+(?:\.\d+)?|\.\d+|(?:\\[A-Za-z]+|[A-Za-z])(?:_\w|_\{\w+\})?|\S")
NUMBER = re.compile(r"[0-9]*\.?[0-9]+")
PLAIN_NUMBER = re.compile(r"-?(?:[\d.]+(?:/\d+)?|\\frac\{-?\d+\}\{\d+\}) ?%?")  # "-3", "1/2"
WORK_LEFT = re.compile(r"[\d)}] *(?:[-+]|\*(?! *10\^))")  # "2 + 3", but not "2 * 10^3"
VARIABLE = re.compile(rf"(?:[A-Za-z]|{GREEK})(?:_.+)?")  # "x", "\mu_1"
LAYOUT = re.compile(r"\\(?:q?quad|text|\W)")  # "\quad", "\)"
# "\boxed{1}, \boxed{2}", "x = \boxed{1} or x = \boxed{2}"; but not "and so", or "and y =", which lead to a result.
BETWEEN_BOXES = re.compile(r"[ ,;$/]*|\W*(?:or\b(?:\W+\w+)?|and(?: maybe|/or)?)\W*")
# A bare number that ends the sentence: " or 6.", " (or maybe 6)"; but not "or 2 hours", "or 33%" or "or 1/3".
NUMBER_AFTER_BOX = re.compile(r"[ ,$*(}{]*or\b(?: [a-z]+)?[ $*}]*(-?\d+(?:\.\d+)?)[ $*)]*(?:\.?\n|\.?\Z|\. )")


class Value(NamedTuple):
    """What a text is worth at each of the points."""

    at_points: list[Decimal]
    name: str | None  # the x of "x = 2"
    text: str  # plainly spelled, without the name

    @property
    def is_percentage(self) -> bool:
        return self.text.endswith("%")


class Evaluation:
    """Works out one expression at one point. Raises `ValueError` or `ArithmeticError` for what it does not know."""

    def __init__(self, text: str, point: int) -> None:
        self.tokens = ["", *reversed(TOKEN.findall(text))]  # the next one is last
        self.point = point

    def whole(self) -> Decimal:
        value = self._sum()
        self._expect("")
        return value

    def _takes(self, token: str) -> bool:
        if self.tokens[-1] != token:
            return False
        self.tokens.pop()
        return True

    def _expect(self, token: str) -> None:
        if not self._takes(token):
            raise ValueError(f"expected {token!r}")

    def _sum(self) -> Decimal:
        value = self._product()
        while self.tokens[-1] in ("+", "-"):
            value += self._product()  # the sign is the term's own
        return value

    def _product(self) -> Decimal:
        value = self._signed()
        while self.tokens[-1] not in ("", "+", "-", ")", "}", "]"):
            if self._takes("*"):
                value *= self._signed()
            elif self._takes("/"):
                value /= self._signed()
            elif NUMBER.fullmatch(self.tokens[-1]):
                raise ValueError("a number follows with no operator")
            else:
                value *= self._power()
        return value

    def _signed(self) -> Decimal:
        if self._takes("-"):
            return -self._signed()
        self._takes("+")
        return self._power()

    def _power(self) -> Decimal:
        value = self._atom()
        if self._takes("!"):
            value = Decimal(math.factorial(whole_number(value)))
        if self._takes("^"):
            return value ** self._signed()
        return value

    def _atom(self) -> Decimal:
        token = self.tokens.pop()
        if token in CLOSING:
            value = self._sum()
            self._expect(CLOSING[token])
            return value
        if NUMBER.fullmatch(token):
            return Decimal(token)
        if token in CONSTANTS:
            return CONSTANTS[token]
        if VARIABLE.fullmatch(token):
            name = token.replace("{", "").replace("}", "")
            return Decimal(random.Random(f"{name} {self.point}").uniform(2, 9))
        return self._function(token)

    def _function(self, name: str) -> Decimal:
        if name == "\\frac":
            return self._atom() / self._atom()
        if name == "\\binom":
            return Decimal(math.comb(whole_number(self._atom()), whole_number(self._atom())))
        if name == "\\ln":
            return self._atom().ln()
        if name == "\\exp":
            return self._atom().exp()
        if name != "\\sqrt":
            raise ValueError(f"{name!r} is not known")
        if not self._takes("["):
            return self._atom().sqrt()
        degree = self._sum()
        self._expect("]")
        return self._atom() ** (1 / degree)


def whole_number(value: Decimal) -> int:
    if not 0 <= value <= LARGEST_FACTORIAL or value != int(value):
        raise ValueError(f"{value} has no factorial here")
    return int(value)


def plainly_spelled(text: str) -> str:
    text = THIN_SPACE.sub(",", text)
    text = DECORATION.sub(" ", text.replace("\\!", "")).strip().removesuffix(".")
    text = DEGREES.sub("", text)
    unit = UNIT.search(text)
    if unit and unit[1].lower() not in SCALES:
        text = text[: unit.start()]
    text = STYLED.sub(r"\1", text)
    for spelling, plain in SPELLINGS.items():
        text = text.replace(spelling, plain)
    text = GROUPED.sub(lambda number: number[0].replace(",", ""), text)
    text = BARE_FRACTION.sub(r"\\frac{\1}{\2}", text)
    return BARE_FUNCTION.sub(r"\\\1", text).strip()


def as_expression(text: str) -> str:
    """Spell out the two forms of a number that would otherwise be read as products."""
    mixed = MIXED.fullmatch(text)
    if mixed:
        return mixed.expand(r"\1(\2+\3\4)")
    scientific = SCIENTIFIC.fullmatch(text)
    if scientific:
        return scientific.expand(r"\1*10^{\2}")
    return text


def read_value(text: str) -> Value | None:
    """None for anything but one number or expression."""
    if len(text) > LONGEST:
        return None
    text = plainly_spelled(text)
    name = None
    named = NAMED.fullmatch(text)
    if named:
        name = named[1].replace("{", "").replace("}", "")
        text = named[2]
    if WORD.search(text):
        return None
    expression = as_expression(text.removesuffix("%").strip())
    try:
        with decimal.localcontext(ARITHMETIC):
            at_points = [Evaluation(expression, point).whole() for point in range(POINTS)]
    except (ValueError, ArithmeticError, RecursionError):
        return None
    if not all(value.is_finite() for value in at_points):
        return None
    return Value(at_points, name, text.strip())


def readings(value: Value, other: Value) -> list[list[Decimal]]:
    """Beside a plain number, 25% may stand for 0.25 or for 25."""
    if value.is_percentage and not other.is_percentage:
        return [value.at_points, [number / 100 for number in value.at_points]]
    return [value.at_points]


def is_close(one: Decimal, other: Decimal) -> bool:
    if one == one.to_integral_value() and other == other.to_integral_value():
        return one == other
    return abs(one - other) <= TOLERANCE * max(abs(one), abs(other))


def agree(answer: str, key: str) -> bool:
    given = read_value(answer)
    wanted = read_value(key)
    if not given or not wanted:
        return False
    if given.name and wanted.name and given.name != wanted.name:
        return False
    if PLAIN_NUMBER.fullmatch(wanted.text) and WORK_LEFT.search(given.text):  # it may be the question, copied
        return False
    with decimal.localcontext(ARITHMETIC) as context:
        context.clear_traps()
        pairs = [(one, other) for one in readings(given, wanted) for other in readings(wanted, given)]
        return any(all(map(is_close, one, other)) for one, other in pairs)


def split_box(text: str) -> tuple[str, str]:
    """Of a text that follows the command, what the braces hold and what comes after. Empty if they never close."""
    text = text.lstrip()
    depth = 0
    for at, character in enumerate(text):
        if character == "{":
            depth += 1
        elif character == "}":
            depth -= 1
        if depth <= 0:
            return text[1:at], text[at + 1 :]
    return "", ""


def rounds_to(answer: str, number: str) -> bool:
    """Whether the number may be the answer again, to fewer digits."""
    value = read_value(answer)
    rounded = read_value(number)
    if not value or not rounded:
        return False
    last_digit = Decimal(1).scaleb(-len(number.partition(".")[2]))
    return any(abs(reading[0] - rounded.at_points[0]) < last_digit for reading in readings(value, rounded))


def final_answers(text: str) -> list[str]:
    """What the last box holds, and any box or other number that stands beside it."""
    boxes = [split_box(piece) for piece in text.rsplit(BOX, 2)[1:]]
    after = boxes[-1][1][:LONGEST] if boxes else ""
    other = NUMBER_AFTER_BOX.match(LAYOUT.sub(" ", after.replace("\\%", "%")))
    if other and not rounds_to(boxes[-1][0], other[1]):
        return [boxes[-1][0], other[1]]
    if len(boxes) == 2 and not BETWEEN_BOXES.fullmatch(LAYOUT.sub(" ", boxes[0][1])):
        del boxes[0]
    return [content for content, _ in boxes]


def compute_score(data_source: str, solution_str: str, ground_truth: str, extra_info: Any = None, **_: Any) -> float:
    answers = final_answers(solution_str)
    return float(bool(answers) and all(agree(answer, ground_truth) for answer in answers))


def value_reward(completions: list[Any], answer: list[str], **_: Any) -> list[float]:
    """For TRL's `GRPOTrainer`, which passes each column of the dataset by its name."""
    texts = [it if isinstance(it, str) else it[-1].get("content") or "" for it in completions]
    return [compute_score("", text, key) for text, key in zip(texts, answer, strict=True)]
