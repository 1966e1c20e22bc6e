"""Finds the item of an evaluation set that a question overlaps."""

from collections.abc import Iterable

from builders.quiz.latex import canonical
from builders.quiz.types import Question


class Overlap:
    def __init__(self, items: Iterable[tuple[str, str]]) -> None:
        self._labels = {canonical(text): label for label, text in items}

    def find(self, question: Question) -> str | None:
        return self._labels.get(canonical(question.question))
