"""A question as a row of the dataset."""

from dataclasses import dataclass
from typing import TypedDict

from builders.quiz.types import Question
from builders.run.rows import Int32, Row
from builders.text import digest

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
    """A question, with what the judge and the solver said of it."""

    judge_quality: str | None = None
    judge_confidence: Int32 | None = None
    judge_issues: list[JudgeIssue] | None = None
    judge_answer: str | None = None
    judge_suggestions: str | None = None
    judged_order: str | None = None  # the letters that the options had when the judge saw them
    solver_votes: list[str] | None = None
    solver_agreement: float | None = None


@dataclass(frozen=True, kw_only=True)
class GivenQuiz(Quiz):
    """A question from `--quizzes`."""

    source_line: Int32
    source_columns: str | None = None  # as JSON, until they are published


def quiz_id(concept_id: str, question: Question) -> str:
    return digest(concept_id, question.question, *sorted(question.options))
