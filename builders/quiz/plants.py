"""Shows the judge kept questions under a wrong key, to see whether it notices. These copies go nowhere else."""

from dataclasses import replace
from typing import TYPE_CHECKING

from builders.quiz.judge import Judge
from builders.quiz.rows import Quiz
from builders.quiz.types import LETTERS
from builders.run.rows import dataset_of, rows_of
from builders.run.run import Run

if TYPE_CHECKING:
    from datasets import Dataset

CAUGHT = ("judge_other_answer", "judge_critical", "judge_low_quality")


def plant_wrong_keys(run: Run, judge: Judge, quizzes: "Dataset", count: int) -> dict[str, int]:
    chosen = list(rows_of(quizzes.select(positions(quizzes, count)), Quiz))
    tried = run.map(dataset_of(map(with_wrong_key, chosen), Quiz), judge, into=Quiz, label="wrong keys")
    if not len(quizzes):  # a dry run has no questions to choose from yet
        run.expect(count, judge)
    keys = {quiz.id: quiz.answer for quiz in chosen}
    judged = [quiz for quiz in rows_of(tried, Quiz) if quiz.reason != "dropped"]
    return {
        "planted": len(judged),
        "caught": sum(quiz.reason in CAUGHT for quiz in judged),
        "corrected": sum(quiz.judge_answer == keys[quiz.id] for quiz in judged),
    }


def positions(quizzes: "Dataset", count: int) -> list[int]:
    """The first kept question of evenly spaced concepts, so that editing one concept changes no other's plant."""
    first_kept: dict[str, int | None] = {}
    for position, (concept, reason) in enumerate(zip(quizzes["concept_id"][:], quizzes["reason"][:], strict=True)):
        if first_kept.get(concept) is None:
            first_kept[concept] = None if reason else position
    spacing = max(1, len(first_kept) // max(count, 1))
    return [position for position in list(first_kept.values())[::spacing][:count] if position is not None]


def with_wrong_key(quiz: Quiz) -> Quiz:
    options = len(quiz.options)
    wrong = (quiz.key + 1 + len(quiz.question) % (options - 1)) % options
    return replace(quiz, answer=LETTERS[wrong])
