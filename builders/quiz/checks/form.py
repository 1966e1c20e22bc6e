"""Checks that a question has the parts of a multiple-choice question."""

import re

from builders.errors import Rejected
from builders.quiz.latex import maths_spans, symbols
from builders.quiz.references import in_option
from builders.quiz.types import LETTERS, Question

ALL_OF_THEM = re.compile(
    r"""\W*all\ (?:of\ )?the\ above(?![\w-])
    | \W*all\ (?:three\ |four\ )?(?:of\ )?(?:the\ )?
        (?:above|these|them|other|previous|preceding|listed|given|options)
        (?:\ options|\ choices|\ answers|\ statements)?(?:\ above)?(?:\ are\ (?:correct|true|valid))?\W*$""",
    re.I | re.X,
)
ALL_CORRECT = re.compile(r"all (?:(?:three|four|the|answers|choices|statements) ){0,2}are (?:correct|true)\W*$", re.I)
SECOND_STATEMENT = re.compile(r"\bII\b|\(ii\)|\b2[.):] |(?i:statement 2|\bstatements\b.*[:\n])")  # of the stem's own
NOT_ALL = re.compile(r"\b(?:none|neither|or|false|incorrect)\b", re.I)


def malformed(question: Question) -> Rejected | None:
    if not 2 <= len(question.options) <= len(LETTERS):
        return Rejected("malformed", f"{len(question.options)} options, where 2 to {len(LETTERS)} are needed")
    if not all(text.strip() for text in (question.question, *question.options)):
        return Rejected("malformed", "the question or an option is empty")
    return None


def identical_options(question: Question) -> Rejected | None:
    seen: dict[str, str] = {}
    for letter, option in zip(question.letters, question.options, strict=True):
        first = seen.setdefault(_with_maths_respelled(option), letter)
        if first != letter:
            return Rejected("identical_options", f"options {first} and {letter} are the same")
    return None


def _with_maths_respelled(text: str) -> str:
    """Outside maths, a capital, a space or a full stop may be the very thing that is asked about."""
    for start, end in reversed(maths_spans(text)):
        text = f"{text[:start]}${' '.join(symbols(text[start:end]))}${text[end:]}"
    return text


def bad_key(question: Question) -> Rejected | None:
    if question.answer not in question.letters:
        return Rejected("bad_key", f"the key {question.answer!r} is not exactly one option")
    return None


def giveaway(question: Question) -> Rejected | None:
    others = len(question.options) - 1
    for own, option in enumerate(question.options):
        if ALL_OF_THEM.match(option) or (ALL_CORRECT.match(option) and not SECOND_STATEMENT.search(question.question)):
            return Rejected("giveaway", f"an option such as {option!r} is nearly always the key")
        if others > 2 and len(in_option(question, own)) == others and not NOT_ALL.search(option):
            return Rejected("giveaway", f'{option!r} amounts to "all of the above"')
    return None
