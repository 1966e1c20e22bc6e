"""Draws a turn's new reply until one is whole and not a refusal. The prompt is the same every time."""

import asyncio
from collections import Counter
from typing import Any

from builders.chat.refusal import RefusalCheck
from builders.chat.types import Plan, Turn
from builders.errors import Failed, InputError, Rejected
from builders.models.reasoning import loops, split, whole
from builders.models.stage import Stage
from builders.models.types import UNANSWERABLE, Reply
from builders.run.build import Build

FIRST_TURNS, TURNS_OF_ONE_CHAT, ENOUGH_TO_TELL, USUAL_CHECK_TOKENS = 12, 4, 4, 500
NO_REASONING = "If the model does not reason, add --no-reasoning."


def outcome_columns() -> dict[str, Any]:
    """An outcome names its replies by journal key, so that results take no memory while they wait to be written."""
    from datasets import Value

    numbers = dict.fromkeys(("conversation", "attempts"), Value("int32")) | {"non_refusal": Value("float64")}
    return numbers | dict.fromkeys(("reason", "detail", "reply", "refused_reply"), Value("string"))


class ReasoningWatch:
    """Stops the build if the model never reasons.

    It goes by the first turns sent, not the first replies back: those are the short ones that skipped thinking.
    """

    def __init__(self, turn_counts: list[int], build: Build, stage: Stage) -> None:
        # A model may skip thinking all through one chat, so several are asked.
        self.to_start = self.to_end = min(FIRST_TURNS, sum(min(count, TURNS_OF_ONE_CHAT) for count in turn_counts))
        self.enlisted, self.without, self.settled = Counter[str](), 0, asyncio.Event()
        self.journal, self.note = build.pool.journal, f"reasons {stage.engines[0].identity}"
        if self.journal.recall(self.note):
            self.settled.set()

    def enlist(self, chat: str) -> bool:
        if wanted := self.to_start > 0 and self.enlisted[chat] < TURNS_OF_ONE_CHAT:
            self.to_start -= 1
            self.enlisted[chat] += 1
        return wanted

    def saw_reasoning(self) -> None:
        if not self.settled.is_set():
            self.journal.note(self.note, True)
            self.settled.set()

    def report(self, without_reasoning: bool) -> None:
        self.to_end, self.without = self.to_end - 1, self.without + without_reasoning
        if not self.to_end:
            if not self.settled.is_set() and self.without >= ENOUGH_TO_TELL:
                raise InputError(f"None of the first {self.without} replies has any reasoning. {NO_REASONING}")
            self.settled.set()


class Regenerator:
    def __init__(
        self,
        build: Build,
        stage: Stage,
        check: RefusalCheck | None,
        threshold: float,
        attempts: int,
        watch: ReasoningWatch | None,
    ) -> None:
        """With no `watch`, replies need no reasoning."""
        self.build, self.stage, self.check = build, stage, check
        self.threshold, self.attempts, self.watch = threshold, attempts, watch

    async def turn(self, index: int, plan: Plan, turn: Turn) -> dict[str, Any]:
        try:
            return await self._draws(index, plan, turn)
        except Failed as failure:
            return {"conversation": index, "attempts": 0} | self.build.give_up_on(turn.id, failure)

    async def _draws(self, index: int, plan: Plan, turn: Turn) -> dict[str, Any]:
        outcome: dict[str, Any] = {"conversation": index, "attempts": 0, "reason": turn.reason, "detail": turn.detail}
        history = plan.messages[: turn.position]
        for attempt in range(0 if turn.reason else self.attempts):
            reply = await self._draw(history, attempt, prefix=str(index))
            outcome |= {"attempts": attempt + 1, "reply": reply.key, "non_refusal": None}
            try:
                answer = await self._answer(reply)
                if self.check:
                    user = next(message["content"] for message in reversed(history) if message["role"] == "user")
                    outcome["non_refusal"] = score = await self.check.score(user, answer)
                    if score < self.threshold:
                        # The plainest refusal makes the best contrast.
                        if score < outcome.get("refused_score", 0.5):
                            outcome |= {"refused_reply": reply.key, "refused_score": score}
                        raise Rejected("refusal", f"the probability of non-refusal is {score:.3f}")
                return outcome | {"reason": None, "detail": None}
            except Rejected as fault:
                outcome |= {"reason": fault.reason, "detail": fault.detail}
                self.build.sample_reply = reply.content
                if fault.reason in UNANSWERABLE:
                    break
        return outcome

    async def _draw(self, history: list[dict[str, str]], attempt: int, prefix: str) -> Reply:
        watched, without_reasoning = self.watch and not attempt and self.watch.enlist(prefix), False
        try:
            reply = await self.stage.ask(history, attempt, prefix=prefix)
            reasons = bool(reply.reasoning.strip()) or bool(split(reply)[0])
            if self.watch and reasons:
                self.watch.saw_reasoning()
            without_reasoning = not reasons and reply.finish == "stop"
            return reply
        except Failed:
            if self.check:
                self.check.stage.forecast(1, USUAL_CHECK_TOKENS)
            raise
        finally:
            if self.watch and watched:
                self.watch.report(without_reasoning)

    async def _answer(self, reply: Reply) -> str:
        reasoning, answer = whole(reply)
        if loops(answer) or loops(reasoning):
            raise Rejected("looping", "the reply repeats itself")
        if self.watch and not reasoning:
            await self.watch.settled.wait()  # pay for no redraw until it is known to be worth it
            raise Rejected("no_reasoning", f"the reply has no reasoning. {NO_REASONING}")
        return answer
