"""Has the model that will be trained answer each kept question, with the prompt and the reward of the exports."""

import asyncio
from collections.abc import Awaitable
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from builders.errors import Rejected, Unreadable
from builders.models.model import NoGoodDraw
from builders.models.reasoning import ending_fault, reached_limit
from builders.models.types import UNANSWERABLE, Reply
from builders.quiz.exports.chosen import Exports
from builders.quiz.placement import Placement
from builders.quiz.reward import compute_score, last_boxed
from builders.quiz.rows import Quiz, record_of
from builders.quiz.settings import POLICY, QuizSettings
from builders.run.run import Run
from builders.run.steps import Calls, Step

if TYPE_CHECKING:
    from datasets import Dataset

USUAL_PROMPT_TOKENS = 200


class Rollout(NamedTuple):
    """One answer of the policy."""

    is_right: bool
    tokens: int
    is_cut_off: bool
    has_box: bool


def whole_text(reply: Reply) -> str:
    """What a trainer would hand to the reward: the reasoning too, and as much as there is of a cut-off reply."""
    fault = ending_fault(reply)
    if fault and fault.reason in UNANSWERABLE:
        raise fault
    text = f"{reply.reasoning}\n{reply.content}".strip()
    if not text and not fault:
        raise Unreadable("empty", "the reply has no text")
    return text


class Policy(Step):
    """Gives a question its `pass_rate`, and rejects it if that is outside `--pass-rate`."""

    placement: Placement

    def __init__(self, run: Run, settings: QuizSettings, exports: Exports) -> None:
        self.run = run
        self.model = run.model(POLICY)
        self.prompts = exports.prompts
        self.sizes = exports.sizes
        self.rollouts = settings.rollouts
        self.band = settings.pass_rate
        self.rows_by_passes = [0] * (self.rollouts + 1)
        self.cut_off = 0  # rollouts
        self.unboxed = 0
        self.unanswerable: Rejected | None = None

    def calls(self) -> list[Calls]:
        return [Calls(self.model, count=self.rollouts, prompt_tokens=USUAL_PROMPT_TOKENS)]

    def measured(self, quizzes: Dataset, expected_rows: float) -> Dataset:
        if self.run.forecast.requests:  # a dry run lacks the rows that earlier stages have still to finish
            self.run.expect(max(0, expected_rows - len(quizzes)), self)
        self.placement = Placement(self.run)
        self.placement.place(quizzes)
        quizzes = self.run.map(quizzes, self, into=record_of(quizzes), label="pass rates")
        self._note_what_distorts_the_rates()
        return quizzes

    def _note_what_distorts_the_rates(self) -> None:
        if self.unanswerable:
            self.run.note(f"Some questions have no pass rate: for the policy, {self.unanswerable.detail}.")
        rollouts = sum(self.rows_by_passes) * self.rollouts
        if self.unboxed > rollouts / 2:
            self.run.note(
                f"{self.unboxed:,} of the policy's {rollouts:,} rollouts gave no boxed answer, and {self.cut_off:,} "
                "reached the token limit. So its pass rates say more about its form than about the questions."
            )

    async def __call__(self, quiz: Quiz) -> list[Quiz]:
        shown = self.placement.lettered(quiz)
        messages: list[Any] = self.prompts.multiple_choice(shown)
        try:
            rollouts = await all_of([self._rollout(shown, messages, number) for number in range(self.rollouts)])
        except Rejected as verdict:
            self.unanswerable = verdict
            return [quiz.rejected(verdict) if self.band else quiz]
        passes = self._count(rollouts)
        quiz = replace(quiz, pass_rate=passes / self.rollouts)
        reason = self._outside_band(passes / self.rollouts)
        if reason:
            return [quiz.rejected(Rejected(reason, f"the policy was right in {passes} of {self.rollouts} rollouts"))]
        return [quiz]

    async def _rollout(self, shown: Quiz, messages: list[Any], number: int) -> Rollout:
        def scored(reply: Reply) -> Rollout:
            text = whole_text(reply)
            score = compute_score("", text, shown.answer, {"options": shown.options})
            return Rollout(score == 1, reply.completion_tokens, reached_limit(reply), bool(last_boxed(text)))

        try:
            return await self.model.ask(messages, parse=scored, draws=1, first_draw=number, prefix=shown.id)
        except NoGoodDraw as verdict:
            if verdict.reason in UNANSWERABLE:
                raise
            return Rollout(is_right=False, tokens=0, is_cut_off=False, has_box=False)

    def _count(self, rollouts: list[Rollout]) -> int:
        right = [rollout.tokens for rollout in rollouts if rollout.is_right]
        self.rows_by_passes[len(right)] += 1
        self.sizes.longest_right_rollout = max([self.sizes.longest_right_rollout, *right])
        self.cut_off += len([rollout for rollout in rollouts if rollout.is_cut_off])
        self.unboxed += len([rollout for rollout in rollouts if not rollout.has_box])
        return len(right)

    def _outside_band(self, pass_rate: float) -> str | None:
        low, high = self.band or (0, 1)
        if pass_rate < low:
            return "too_hard"
        if pass_rate > high:
            return "too_easy"
        return None


async def all_of(rollouts: list[Awaitable[Rollout]]) -> list[Rollout]:
    """Waits for every one before it raises, so that each reply that is being paid for reaches the journal."""
    finished = []
    for result in await asyncio.gather(*rollouts, return_exceptions=True):
        if isinstance(result, BaseException):
            raise result
        finished.append(result)
    return finished
