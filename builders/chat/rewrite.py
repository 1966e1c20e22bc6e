"""Draws a turn's new reply until one passes, or until enough have passed to choose the best."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from builders.chat.checks import CHECKS, EARLY_CHECKS, Check, first_fault
from builders.chat.checks.own import Ban, TalksAboutGuide
from builders.chat.history import with_guide
from builders.chat.refusal import RefusalCheck, sounds_like_refusal
from builders.chat.replies import OPENING, Candidate, ReplyReader
from builders.chat.roles import alternating
from builders.chat.rows import OpenTurn, inline
from builders.chat.scorer import Scorer
from builders.chat.settings import GENERATOR, REFUSAL_MODEL, SCORER, RoleplaySettings
from builders.chat.thinking import NO_REASONING, ReasoningTrial
from builders.chat.types import Message
from builders.errors import Rejected
from builders.models.model import NoGoodDraw
from builders.models.reasoning import split
from builders.models.types import BAD_ROLES, Reply
from builders.run.changes import UNNOTED_RELEASE, first_release
from builders.run.run import Run
from builders.run.steps import Calls, Step

PLAIN_REFUSAL = 0.5  # a draw must score below this, and below the threshold, to stand in a preference pair
TRIAL_DRAWS = 2  # of a turn in the trial: one as it comes, and one with the reasoning started


class Rewrite(Step):
    """Gives a turn its new reply, or rejects it with the last draw's fault."""

    def __init__(self, run: Run, settings: RoleplaySettings, checks: Sequence[Check], turn_counts: list[int]) -> None:
        self.settings = settings
        self.model = run.model(GENERATOR)
        self.refusals = RefusalCheck(run) if run.uses(REFUSAL_MODEL) else None
        self.scorer = Scorer(run) if run.uses(SCORER) else None
        self.trial = None if settings.no_reasoning else ReasoningTrial(turn_counts, run.journal, self.model)
        self.draws = settings.attempts + settings.best_of - 1
        self.guide = settings.guide_text()  # sent bare: a teacher told not to discuss it thinks aloud about that
        own: list[Check] = []
        if self.guide:
            own.append(TalksAboutGuide(self.guide))
        if settings.ban:
            own.append(Ban(Path(settings.ban).expanduser()))
        self.checks = [*CHECKS, *own, *checks]
        self.early_checks = [*EARLY_CHECKS, *own]
        # That release did not ask whether a draw without reasoning was a refusal, and an upgrade should cost nothing.
        wants_verdicts = "preference" in settings.formats or settings.retry
        self.spares_verdicts = first_release(run.journal) == UNNOTED_RELEASE and not wants_verdicts

    def calls(self) -> list[Calls]:
        models = [self.model, *(helper.model for helper in (self.refusals, self.scorer) if helper)]
        return [Calls(model, count=self.settings.best_of) for model in models]

    async def __call__(self, turn: OpenTurn) -> list[OpenTurn]:
        draws = Draws(self, turn)
        try:
            return [await draws.outcome()]
        finally:
            draws.leave_trial(without_reasoning=False)


class Draws:
    """Makes and judges the draws of one turn."""

    def __init__(self, step: Rewrite, turn: OpenTurn) -> None:
        self.step = step
        self.turn = turn
        self.messages = with_guide(turn.blank.prompt, step.guide)
        self.is_on_trial = bool(step.trial and step.trial.enlist(turn.chat))
        self.passed: list[Candidate] = []
        self.non_refusal: dict[int, float] = {}  # by draw
        self.refusals: list[Candidate] = []
        self.skipped_thinking = False
        self.may_have_refused = False

    async def outcome(self) -> OpenTurn:
        last, fault = await self._ask(self.messages)
        if fault and fault.reason == BAD_ROLES and alternating(self.messages) != self.messages:
            self.messages = alternating(self.messages)
            last, fault = await self._ask(self.messages)
        if fault and not self.passed:
            reasoning, answer = split(last)
            return self._row(last, reasoning, answer, attempts=last.draw + 1).rejected(fault)
        best = self.passed[0]
        worse = self._plainest_refusal()
        if self.step.scorer:
            best, worst = await self.step.scorer.best_and_worst(self.passed)
            worse = worse or worst
        row = self._row(best.reply, best.draft.reasoning, best.draft.answer, attempts=last.draw + 1)
        if worse or self.step.scorer:
            return replace(row, score=best.score, worse_reply=worse.text if worse else None)
        return row

    def leave_trial(self, without_reasoning: bool) -> None:
        if self.is_on_trial and self.step.trial:
            self.is_on_trial = False
            self.step.trial.report(without_reasoning)

    async def _ask(self, messages: list[Message]) -> tuple[Reply, Rejected | None]:
        """The last draw, and why it did not end the search."""
        reader = ReplyReader(self.turn.blank, self.step.early_checks, needs_reasoning=bool(self.step.trial))
        try:
            candidate = await self.step.model.ask(
                messages,
                parse=reader.read,
                accept=self._accept,
                draws=self.step.draws,
                prefix=str(self.turn.chat),
                opening=self._opening,
                watch=reader.is_hopeless,
            )
        except NoGoodDraw as last:
            return last.reply, Rejected(last.reason, last.detail)
        return candidate.reply, None

    def _opening(self, _: Rejected) -> str | None:
        """Words put in a model's mouth can carry it past a refusal, so a turn that has met one gets none."""
        if self.skipped_thinking and not self.may_have_refused:
            return OPENING
        return None

    async def _accept(self, candidate: Candidate) -> None:
        if self.step.trial:
            await self._require_reasoning(candidate, self.step.trial)
        fault = first_fault(self.step.checks, candidate.draft)
        if not fault or fault.reason == "out_of_character":  # as a refusal is too, and then that is its name
            await self._require_no_refusal(candidate)
        if fault:
            raise fault
        self.passed.append(candidate)
        if len(self.passed) < self.step.settings.best_of:
            raise Rejected("more_wanted", "the draw passed, and is to be compared with others")

    async def _require_reasoning(self, candidate: Candidate, trial: ReasoningTrial) -> None:
        if candidate.draft.reasoning:
            trial.saw_reasoning()
            self.leave_trial(without_reasoning=False)
            return
        draw = candidate.reply.draw
        is_last = draw + 1 == self.step.draws
        if is_last or draw + 1 >= TRIAL_DRAWS:
            self.leave_trial(without_reasoning=True)
        if not self.is_on_trial:
            await trial.settled.wait()  # pay for no redraw until it is known to be worth it
        self.skipped_thinking = True
        if self.step.spares_verdicts and (is_last or self.step.model.has_reply(self.messages, draw=draw + 1)):
            self.may_have_refused = True
        else:
            await self._require_no_refusal(candidate)
        raise Rejected("no_reasoning", f"the reply has no reasoning. {NO_REASONING}")

    async def _require_no_refusal(self, candidate: Candidate) -> None:
        draft = candidate.draft
        if not self.step.refusals:
            if self.skipped_thinking and sounds_like_refusal(draft.answer):
                self.may_have_refused = True
            return
        try:
            chance = await self.step.refusals.score(draft.last_user_turn(), draft.answer)
        except Rejected:
            self.may_have_refused = True
            raise
        self.non_refusal[candidate.reply.draw] = chance
        if chance < self.step.settings.threshold:
            self.may_have_refused = True
            if chance < PLAIN_REFUSAL:
                self.refusals.append(candidate)
            raise Rejected("refusal", f"the probability of non-refusal is {chance:.3f}")

    def _plainest_refusal(self) -> Candidate | None:
        """It makes the best contrast."""
        return min(self.refusals, key=lambda candidate: self.non_refusal[candidate.reply.draw], default=None)

    def _row(self, reply: Reply, reasoning: str, answer: str, attempts: int) -> OpenTurn:
        text = inline(reasoning, answer)
        return replace(
            self.turn,
            reply=text,
            answer_start=len(text) - len(answer),
            non_refusal=self.non_refusal.get(reply.draw),
            attempts=attempts,
            prompt_tokens=reply.prompt_tokens,
            reply_tokens=reply.completion_tokens,
        )
