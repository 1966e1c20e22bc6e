"""A question as a row of the dataset."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, TypedDict

from builders.quiz.types import Question
from builders.run.rows import Int32, Row
from builders.text import digest

if TYPE_CHECKING:
    from datasets import Dataset

NO_QUESTION = Question("", (), "", "")


class JudgeIssue(TypedDict):
    """One fault that the judge found."""

    type: str
    severity: str
    description: str


@dataclass(frozen=True, kw_only=True)
class OnConcept(Row):
    """A row that belongs to a concept."""

    concept_id: str
    concept_title: str
    concept_text: str
    book: str | None = None
    section: str | None = None


@dataclass(frozen=True, kw_only=True)
class Quiz(Question, OnConcept):
    """A question, with what the models said of it."""

    judge_quality: str | None = None
    judge_confidence: Int32 | None = None
    judge_issues: list[JudgeIssue] | None = None
    judge_answer: str | None = None
    judge_suggestions: str | None = None
    judged_order: str | None = None  # the letters that the options had when the judge saw them
    solver_votes: list[str] | None = None
    solver_agreement: float | None = None
    guessed_from_options: bool | None = None  # of a sample: whether the solver found the key without the stem
    open_answer: str | None = None  # the key's text, if the solver found it without the options
    pass_rate: float | None = None  # the share of the policy's rollouts that earned the reward


@dataclass(frozen=True, kw_only=True)
class GivenQuiz(Quiz):
    """A question from `--quizzes`."""

    source_line: Int32
    source_columns: str | None = None  # as JSON, until they are published


def record_of(quizzes: Dataset) -> type[Quiz]:
    return GivenQuiz if "source_line" in quizzes.column_names else Quiz


def quiz_id(concept_id: str, question: Question) -> str:
    return digest(concept_id, question.question, *sorted(question.options))
