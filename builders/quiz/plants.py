"""Shows the judge kept questions under a wrong key, to see whether it notices. These copies go nowhere else."""

from dataclasses import replace
from typing import TYPE_CHECKING, TypedDict

from builders.quiz.judge import Judge
from builders.quiz.rows import Quiz
from builders.quiz.types import LETTERS
from builders.run.rows import column_of, dataset_of, rows_of
from builders.run.run import Run

if TYPE_CHECKING:
    from datasets import Dataset

CAUGHT = ("judge_other_answer", "judge_critical", "judge_low_quality")


class Plants(TypedDict):
    """How the judge did."""

    planted: int
    caught: int
    corrected: int  # it named the right key


def plant_wrong_keys(run: Run, judge: Judge, quizzes: Dataset, count: int) -> Plants:
    chosen = list(rows_of(quizzes.select(positions(quizzes, count)), Quiz))
    tried = run.map(dataset_of(map(with_wrong_key, chosen), Quiz), judge, into=Quiz, label="wrong keys")
    if not len(quizzes):  # a dry run has no questions to choose from yet
        run.expect(count, judge)
    keys = {quiz.id: quiz.answer for quiz in chosen}
    judged = [quiz for quiz in rows_of(tried, Quiz) if quiz.reason != "dropped"]
    caught = [quiz for quiz in judged if quiz.reason in CAUGHT]
    corrected = [quiz for quiz in judged if quiz.judge_answer == keys[quiz.id]]
    return Plants(planted=len(judged), caught=len(caught), corrected=len(corrected))


def warning_about(plants: Plants | None) -> str | None:
    """None unless the judge missed most of the wrong keys."""
    if not plants or plants["caught"] >= plants["planted"] / 2:
        return None
    return (
        f"The judge caught only {plants['caught']} of {plants['planted']} wrong keys that were planted to test it, "
        "so its approval says little about these rows. Use a stronger judge before training on them."
    )


def positions(quizzes: Dataset, count: int) -> list[int]:
    """The first kept question of evenly spaced concepts, so that editing one concept changes no other's plant."""
    first_kept: dict[str, int | None] = {}
    rows = zip(column_of(quizzes, "concept_id"), column_of(quizzes, "reason"), strict=True)
    for position, (concept, reason) in enumerate(rows):
        if first_kept.get(concept) is None:
            first_kept[concept] = None if reason else position
    spacing = max(1, len(first_kept) // max(count, 1))
    spaced = list(first_kept.values())[::spacing]
    return [position for position in spaced[:count] if position is not None]


def with_wrong_key(quiz: Quiz) -> Quiz:
    options = len(quiz.options)
    wrong = (quiz.key + 1 + len(quiz.question) % (options - 1)) % options
    return replace(quiz, answer=LETTERS[wrong])
