"""Which questions are worth showing to the solver without their options. The solver has the last word."""

import re

from builders.quiz.open_reward import agree, read_value
from builders.quiz.types import Question

LONGEST_KEY = 60
PICKS_AMONG_OPTIONS = re.compile(  # "Which of the following is prime?" has many right answers without its options
    r"\b(?:which|what)(?: \w+)? (?:of|among) (?:the following|these|those)\b|\b(?:options?|choices)\b[^.?]*\bbelow\b",
    re.I,
)
LOOKS_LIKE_A_VALUE = re.compile(r".*(?:[\d^/]|\\(?:frac|sqrt|pi)|π).*|\$[^$]+\$|[a-z]", re.S)  # "2n", "$x$"; not "No"
ONLY_LOOKS_LIKE_ONE = re.compile(
    r"""\$?\d+\ ?[-–]\ ?\$?\d+\$?      # a range: "10-20"
    | \d+/\d+/\d+                    # a date
    | \$?0\d+\$?                     # a string of digits: "0101"
    | .*\\(?:text|mathrm|mbox).*     # with a unit or words
    | (?:[^$]*\d|\$[^$]*\$)\s+[A-Za-z].*  # "5 m", "$5$ m"
    """,
    re.X | re.S,
)
COMMAND = re.compile(r"\\[A-Za-z]+")
LETTER = re.compile(r"[A-Za-z]")
LONE_LETTER = re.compile(r"(?<![A-Za-z\\'’])[A-Za-z](?![A-Za-z])")  # the n of "2n + 1"


def has_open_form(question: Question) -> bool:
    key = question.options[question.key].strip()
    if len(key) > LONGEST_KEY or PICKS_AMONG_OPTIONS.search(question.question):
        return False
    if not LOOKS_LIKE_A_VALUE.fullmatch(key) or ONLY_LOOKS_LIKE_ONE.fullmatch(key):
        return False
    if not read_value(key) or not _letters_are_variables(key, question.question):
        return False
    # Options that differ only in form, as when a fraction is to be reduced, ask for what the reward cannot see.
    return len([option for option in question.options if agree(option, key)]) == 1


def _letters_are_variables(key: str, stem: str) -> bool:
    """A letter that the stem does not bring in may be a unit. Two capitals may be matrices, which do not commute."""
    letters = set(LETTER.findall(COMMAND.sub("", key))) - {"e", "i"}
    capitals = [letter for letter in letters if letter.isupper()]
    return len(capitals) < 2 and letters <= set(LONE_LETTER.findall(stem))
