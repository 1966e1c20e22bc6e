"""Where a build's questions come from: the generator, or `--quizzes`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from builders.quiz.cover import Cover
from builders.quiz.existing import read_quizzes
from builders.quiz.generate import Topic, WriteQuestions
from builders.quiz.rows import GivenQuiz, Quiz
from builders.quiz.screen import mark_duplicates, mark_surplus
from builders.quiz.settings import QuizSettings
from builders.run.rows import dataset_of
from builders.run.run import Run
from builders.run.steps import Step
from builders.textbook.load import Textbook, read_textbook
from builders.textbook.types import Passage

if TYPE_CHECKING:
    from datasets import Dataset


class Generated:
    """Questions that the generator writes on a book's concepts."""

    def __init__(self, run: Run, settings: QuizSettings) -> None:
        self.run = run
        self.most = settings.questions[1]
        self.write = WriteQuestions(run, settings)
        self.book = read_textbook(run, settings)
        self.concepts = self.book.concepts
        self.sources = self.book.sources
        self.expected_rows = (len(self.concepts) + self.book.unread_concepts) * self.write.rows_out

    def reviewed(self, screen: Sequence[Step], judge: Step | None) -> Dataset:
        """Every question, kept or rejected. It is one map, so the stages overlap."""
        steps: list[Step] = [Cover(self.run, self.write, screen)]
        if judge:
            steps.append(judge)
        concepts = dataset_of(self.concepts, Passage)
        quizzes = self.run.map(concepts, *steps, reads=Topic, into=Quiz, label="concepts")
        self.run.expect(self.book.unread_concepts, *steps)
        return mark_surplus(mark_duplicates(quizzes, Quiz), most=self.most)


class Given:
    """Questions that exist already. A book beside them is read only for its exercises."""

    def __init__(self, run: Run, settings: QuizSettings) -> None:
        self.run = run
        self.quizzes = read_quizzes(settings.quizzes, settings.limit)
        self.book = read_textbook(run, settings) if settings.source else Textbook()
        self.concepts: list[Passage] = []
        self.sources = [settings.quizzes]
        self.expected_rows = len(self.quizzes)

    def reviewed(self, screen: Sequence[Step], judge: Step | None) -> Dataset:
        """Every question, kept or rejected."""
        steps = list(screen)
        if judge:
            steps.append(judge)
        quizzes = self.run.map(self.quizzes, *steps, into=GivenQuiz, label="questions")
        return mark_duplicates(quizzes, GivenQuiz)
