"""Turns a textbook into checked multiple-choice quizzes for reinforcement learning."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

if not __package__:  # run as a file: import from the checkout, not from inside the package
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from builders import Card, Checks, Run, Step, kept, rejected, run_command, run_recipe
from builders.quiz.checks import CHECKS
from builders.quiz.cover import Cover
from builders.quiz.evidence import QuizFigures
from builders.quiz.existing import read_quizzes
from builders.quiz.exports import chosen_exports
from builders.quiz.generate import Topic, WriteQuestions
from builders.quiz.judge import Judge
from builders.quiz.plants import plant_wrong_keys
from builders.quiz.rows import GivenQuiz, Quiz
from builders.quiz.screen import Decontaminate, mark_duplicates, mark_surplus
from builders.quiz.settings import JUDGE, SOLVER, QuizSettings
from builders.quiz.solver import SolveBlind
from builders.quiz.source_columns import with_source_columns
from builders.quiz.splits import balance_keys, split_by_concept
from builders.run.rows import dataset_of
from builders.textbook.load import Textbook, read_textbook
from builders.textbook.types import Passage

if TYPE_CHECKING:
    from datasets import DatasetDict

TASKS = ("multiple-choice", "question-answering")


def recipe(run: Run, settings: QuizSettings) -> None:
    if settings.until:
        read_textbook(run, settings)
        return
    solve = [SolveBlind(run)] if run.uses(SOLVER) else []
    judge = [Judge(run)] if run.uses(JUDGE) else []
    write = None if settings.reviews_given else WriteQuestions(run, settings)
    exports = chosen_exports(run, settings)

    book = read_textbook(run, settings) if write or settings.source else Textbook()
    exercises = [] if settings.keep_exercises else book.exercises
    screen: list[Step] = [Checks(CHECKS), Decontaminate(exercises, settings.exclude), *solve]  # cheapest first
    record: type[Quiz]
    if write:
        record, concepts, sources = Quiz, book.concepts, book.sources
        steps = [Cover(run, write, screen), *judge]  # one map, so the stages overlap
        quizzes = run.map(dataset_of(concepts, Passage), *steps, reads=Topic, into=Quiz, label="concepts")
        run.expect(book.unread_concepts, *steps)
    else:
        record, concepts, sources = GivenQuiz, [], [settings.quizzes]
        given = read_quizzes(settings.quizzes, settings.limit)
        quizzes = run.map(given, *screen, *judge, into=GivenQuiz, label="questions")

    quizzes = mark_duplicates(quizzes, record)
    if write:
        quizzes = mark_surplus(quizzes, most=settings.questions[1])
    plants = plant_wrong_keys(run, judge[0], quizzes, settings.plants) if judge else None
    splits = balance_keys(split_by_concept(kept(quizzes), settings.seed), record, settings.seed)
    card = Card(TASKS, ["en"], sources, figures=QuizFigures(concepts, settings.questions[0], plants))
    run.publish(*with_source_columns(splits, rejected(quizzes)), exports, card)


def build(**settings: Any) -> "DatasetDict | None":
    """Takes the flags as keywords. Returns `train`, `validation` and `rejected`, or None if asked to write nothing."""
    return run_recipe(recipe, QuizSettings, **settings)


def main() -> int:
    return run_command(recipe, QuizSettings, __doc__)


if __name__ == "__main__":
    sys.exit(main())
