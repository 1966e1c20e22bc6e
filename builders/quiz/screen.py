"""The verdicts on a question that rest on other texts: an evaluation set, and the other questions."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

from builders.errors import Rejected
from builders.quiz.checks import duplicate_keys
from builders.quiz.existing import evaluation_texts
from builders.quiz.overlap import Overlap
from builders.quiz.rows import Quiz
from builders.run.rows import dataset_of, rows_of
from builders.run.steps import Step
from builders.text import digest
from builders.textbook.types import Passage

if TYPE_CHECKING:
    from datasets import Dataset


class Decontaminate(Step):
    """Rejects a question that overlaps the book's exercises or an evaluation set."""

    def __init__(self, exercises: Sequence[Passage], excluded: Sequence[Any]) -> None:
        labelled = [(f"the exercise at {exercise.source}", exercise.text) for exercise in exercises]
        self.exercises = Overlap(labelled)
        self.excluded = Overlap(chain(*map(evaluation_texts, excluded))) if excluded else None

    async def __call__(self, quiz: Quiz) -> list[Quiz]:
        item = (self.excluded and self.excluded.find(quiz)) or self.exercises.find(quiz)
        if item:
            raise Rejected("contaminated", f"overlaps {item}")
        return [quiz]


def mark_duplicates(quizzes: Dataset, record: type[Quiz]) -> Dataset:
    """Of the copies that passed review, the first stays. Every row gets an id of its own."""
    return dataset_of(without_duplicates(rows_of(quizzes, record)), record)


def mark_surplus(quizzes: Dataset, most: int) -> Dataset:
    """A concept's two rounds may together keep too many questions. The first ones stay."""
    return dataset_of(without_surplus(rows_of(quizzes, Quiz), most), Quiz)


def without_surplus(quizzes: Iterator[Quiz], most: int) -> Iterator[Quiz]:
    kept = Counter[str]()
    for quiz in quizzes:
        if quiz.reason:
            yield quiz
        elif kept[quiz.concept_id] == most:
            yield quiz.rejected(Rejected("surplus", f"the concept has its {most} questions already"))
        else:
            kept[quiz.concept_id] += 1
            yield quiz


def without_duplicates(quizzes: Iterator[Quiz]) -> Iterator[Quiz]:
    copies = Counter[str]()
    first_ids: dict[str, str] = {}  # by duplicate key
    for quiz in quizzes:
        copies[quiz.id] += 1
        if copies[quiz.id] > 1:
            quiz = replace(quiz, id=f"{quiz.id}-{copies[quiz.id]}")
        keys = [] if quiz.reason else [digest(key) for key in duplicate_keys(quiz)]
        first = next((first_ids[key] for key in keys if key in first_ids), None)
        if first:
            yield quiz.rejected(Rejected("duplicate", f"asks the same as {first}"))
        else:
            first_ids.update(dict.fromkeys(keys, quiz.id))
            yield quiz
