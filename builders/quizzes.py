"""Turns a textbook into checked multiple-choice quizzes for reinforcement learning."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

if not __package__:  # run as a file: import from the checkout, not from inside the package
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from builders import Card, Checks, Run, Step, rejected, run_command, run_recipe
from builders.quiz.checks import CHECKS
from builders.quiz.evidence import QuizFigures
from builders.quiz.exports.chosen import Exports
from builders.quiz.judge import Judge
from builders.quiz.origin import Generated, Given
from builders.quiz.page import on_page
from builders.quiz.placement import Placement
from builders.quiz.plants import plant_wrong_keys
from builders.quiz.policy import Policy
from builders.quiz.probes import WithProbes
from builders.quiz.review import apply_review
from builders.quiz.screen import Decontaminate
from builders.quiz.settings import JUDGE, POLICY, SOLVER, QuizSettings
from builders.quiz.solver import SolveBlind
from builders.quiz.source_columns import with_source_columns
from builders.textbook.load import read_textbook

if TYPE_CHECKING:
    from datasets import DatasetDict

TASKS = ("multiple-choice", "question-answering")


def recipe(run: Run, settings: QuizSettings) -> None:
    if settings.until:
        read_textbook(run, settings)
        return
    exports = Exports(run, settings)
    solver = SolveBlind(run) if run.uses(SOLVER) else None
    judge = Judge(run) if run.uses(JUDGE) else None
    policy = Policy(run, settings, exports) if run.uses(POLICY) else None
    origin = Given(run, settings) if settings.reviews_given else Generated(run, settings)

    exercises = [] if settings.keep_exercises else origin.book.exercises
    decontaminate = Decontaminate(exercises, settings.exclude)
    screen: list[Step] = [Checks(CHECKS), decontaminate]  # cheapest first
    if solver:
        screen.append(WithProbes(run, settings, solver, origin.expected_rows))
    quizzes = origin.reviewed(screen, judge)
    plants = plant_wrong_keys(run, judge, quizzes, settings.plants) if judge else None
    if policy:
        quizzes = policy.measured(quizzes, origin.expected_rows)
    quizzes = apply_review(run, quizzes, decontaminate.excluded)

    splits = Placement(run).split(quizzes)
    concepts = [concept for concept in origin.concepts if concept.id not in run.drops.ids]  # the card names them
    figures = QuizFigures(concepts, settings.questions[0], plants, policy, exports.sizes)
    card = Card(TASKS, ["en"], origin.sources, figures=figures, on_page=on_page)
    run.publish(*with_source_columns(splits, rejected(quizzes)), exports.chosen, card)


def build(**settings: Any) -> DatasetDict | None:
    """Takes the flags as keywords. Returns `train`, `validation` and `rejected`, or None if asked to write nothing."""
    return run_recipe(recipe, QuizSettings, **settings)


def main() -> int:
    return run_command(recipe, QuizSettings, __doc__)


if __name__ == "__main__":
    sys.exit(main())
