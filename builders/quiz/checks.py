"""The checks on a question that need no model. Each rejects only when it is sure."""

from builders.errors import Rejected
from builders.quiz.latex import canonical
from builders.quiz.types import LETTERS, Question


def check(question: Question) -> None:
    if question.answer not in list(LETTERS[: len(question.options)]):
        raise Rejected("bad_key", f"the key {question.answer!r} is not exactly one option")


def stem_key(question: Question) -> str:
    return canonical(question.question)
