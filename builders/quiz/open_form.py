"""Which questions are worth showing to the solver without their options. The solver has the last word."""

import re

from builders.quiz.open_reward import agree, read_value
from builders.quiz.types import Question

LONGEST_KEY = 60
# "Which number is prime?" has many right answers once its options are gone.
PICKS_AMONG_OPTIONS = re.compile(r"\bWhich\b|\bwhich\b[^.?]{0,200}\?|\b(?:[Ww]hat|one) of (?:the following|these)\b")
LOOKS_LIKE_A_VALUE = re.compile(r".*(?:[\d^/]|\\(?:frac|sqrt|pi)|π).*|\$[^$]+\$|[a-z]", re.S)  # "2n", "$x$"; not "No"
MORE_THAN_A_VALUE = re.compile(
    r"""^[^A-Za-z\\]*\d\ ?[-–+*÷]\ ?\$?\d[^A-Za-z\\]*$  # a range, or a sum that is meant as written: "10-20", "5+5"
    | \d/\d+/\d                                  # a date
    | ^\$?0\d                                    # a string of digits: "0101"
    | \\(?:text|mathrm|mbox)                     # a unit, or words
    | °|\\circ|\\degree                          # an angle, which may also be given in radians
    | ^(?:[^$]*\d|\$[^$]*\$)\s+[A-Za-z]          # "5 m", "$5$ m"
    | (?:×|\\times)(?!\ ?10\^)                   # a size, whose order matters: "m × n"
    | =.*[A-Za-z]                                # a relation: "n = m"
    | [A-Zfgh](?:_\w|_\{\w+\})?\(                # a function's value: "f(2)"
    """,
    re.X,
)
COMMAND = re.compile(r"\\[A-Za-z]+")
LETTER = re.compile(r"[A-Za-z]")
LONE_LETTER = re.compile(r"(?<![A-Za-z\\'’])[A-Za-z](?![A-Za-z])")  # the n of "2n + 1"
MATHS = re.compile(r"\$[^$]+\$|\\\(.+?\\\)")
FORMULA_IN_PROSE = re.compile(r"√?\d+(?:\.\d+)?(?: ?[/÷^] ?-?\d+(?:\.\d+)?)*[!%²³]?")  # "2^10", "6 / 8", "5!"
BARE = re.compile(r"-?[\d.]+|\\?[A-Za-z]+")  # "2.5", "n"


def has_open_form(question: Question) -> bool:
    key = question.options[question.key].strip()
    if len(key) > LONGEST_KEY or not LOOKS_LIKE_A_VALUE.fullmatch(key) or MORE_THAN_A_VALUE.search(key):
        return False
    if not read_value(key) or PICKS_AMONG_OPTIONS.search(question.question):
        return False
    variables = set(LETTER.findall(COMMAND.sub("", key))) - {"e", "i"}
    if variables and not _suits_variables(variables, question.question):
        return False
    if _holds_the_key(question.question, key):
        return False
    # Options that differ only in form, as when a fraction is to be reduced, ask for what the reward cannot see.
    return len([option for option in question.options if agree(option, key)]) == 1


def _suits_variables(variables: set[str], stem: str) -> bool:
    if not variables <= set(LONE_LETTER.findall(stem)):  # a letter that the stem does not bring in may be a unit
        return False
    return len([letter for letter in variables if letter.isupper()]) <= 1  # matrices do not commute


def _holds_the_key(stem: str, key: str) -> bool:
    """Where a value is to be worked out, expanded or converted, a copy of it would earn the reward."""
    formulas = [*MATHS.findall(stem), *FORMULA_IN_PROSE.findall(stem)]
    equal = [formula for formula in formulas if agree(formula, key)]
    # The 2 of "2 of 4 are sold; how many are left?" is the key by chance.
    return any(not (_is_bare(formula) and _is_bare(key)) for formula in equal)


def _is_bare(text: str) -> bool:
    value = read_value(text)
    return bool(value and BARE.fullmatch(value.text))
