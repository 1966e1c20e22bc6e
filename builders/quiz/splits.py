"""Divides the kept questions into train and validation, and reorders their options."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from builders.quiz.balance import balanced_orders
from builders.quiz.order import reorder
from builders.quiz.rows import Quiz
from builders.quiz.types import LETTERS
from builders.run.rows import column_of, dataset_of, rows_of
from builders.text import digest

if TYPE_CHECKING:
    from datasets import Dataset

Q = TypeVar("Q", bound=Quiz)
VALIDATION_SHARE = 0.1


def split_by_concept(quizzes: "Dataset", seed: int) -> dict[str, "Dataset"]:
    """Questions on one concept resemble each other, so a concept is wholly on one side."""
    concept_ids = column_of(quizzes, "concept_id")
    concepts = sorted(set(concept_ids), key=lambda concept: digest(str(seed), concept))
    fewest = 1 if len(concepts) > 1 else 0
    held_out = set(concepts[: max(fewest, round(len(concepts) * VALIDATION_SHARE))])
    return {
        "train": quizzes.select([at for at, concept in enumerate(concept_ids) if concept not in held_out]),
        "validation": quizzes.select([at for at, concept in enumerate(concept_ids) if concept in held_out]),
    }


def balance_keys(splits: dict[str, "Dataset"], record: type[Quiz], seed: int) -> dict[str, "Dataset"]:
    """Reorder each split's options, so that no letter is a better guess than another."""
    return {name: dataset_of(balanced(list(rows_of(split, record)), seed), record) for name, split in splits.items()}


def balanced(quizzes: list[Q], seed: int) -> Iterator[Q]:
    orders = balanced_orders(quizzes, [quiz.id for quiz in quizzes], seed)
    for quiz, order in zip(quizzes, orders, strict=True):
        moved = {LETTERS[old]: LETTERS[new] for new, old in enumerate(order)}
        votes = quiz.solver_votes and [moved.get(vote, vote) for vote in quiz.solver_votes]
        judged_order = quiz.judge_quality and "".join(moved)
        shown = reorder(quiz, order)
        yield replace(
            quiz,
            options=shown.options,
            answer=shown.answer,
            explanation=shown.explanation,
            solver_votes=votes,
            judged_order=judged_order,
        )
