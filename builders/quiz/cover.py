"""Gives a concept that is left short one more round of questions, without waiting for any verdict of the judge."""

from collections.abc import Sequence
from dataclasses import replace

from builders.quiz.checks import duplicate_keys
from builders.quiz.generate import Topic, WriteQuestions
from builders.quiz.rows import Quiz
from builders.quiz.settings import JUDGE
from builders.run.changes import UNNOTED_RELEASE, first_release
from builders.run.rows import Row
from builders.run.run import Run
from builders.run.steps import Calls, Step

ONE_LOST_IN = 5  # of the questions that reach the judge, at worst


class Cover(Step):
    """Writes and screens a concept's questions. The GPUs' work is done once every concept is through here."""

    def __init__(self, run: Run, write: WriteQuestions, screening: Sequence[Step]) -> None:
        self.run = run
        self.write = write
        self.screening = screening
        self.rows_out = self.write.rows_out
        self.fewest = write.fewest
        # A build that was begun without a margin would buy rounds that it was complete without.
        has_margin = run.uses(JUDGE) and first_release(run.journal) != UNNOTED_RELEASE
        self.margin = self.fewest // ONE_LOST_IN if has_margin else 0

    def calls(self) -> list[Calls]:
        screening = [call for step in self.screening for call in step.calls()]
        return [*self.write.calls(), *(replace(call, count=call.count * self.rows_out) for call in screening)]

    async def __call__(self, topic: Topic) -> list[Row]:
        steps = [self.write, *self.screening]
        rows = await self.run.carry(topic, steps)
        quizzes = [row for row in rows if isinstance(row, Quiz) and row.question and row.reason != "malformed"]
        is_finished = all(isinstance(row, Quiz) for row in rows)
        if not is_finished or not quizzes:  # without a question, the concept has had its draws
            return rows
        again = replace(topic, earlier=tuple(quiz.question for quiz in quizzes))
        if self._is_short(quizzes) or self.write.is_journalled(again):
            rows += await self.run.carry(again, steps)
        return rows

    def _is_short(self, quizzes: list[Quiz]) -> bool:
        """A concept that has lost questions already is likely to lose more to the judge."""
        passed = {duplicate_keys(quiz)[0] for quiz in quizzes if not quiz.reason or quiz.reason == "dropped"}
        has_lost_some = len(passed) < len(quizzes)
        return len(passed) < self.fewest + (self.margin if has_lost_some else 0)
