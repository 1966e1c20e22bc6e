"""Draws a turn's new reply until one is whole and not a refusal. The prompt is the same every time."""

import asyncio
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

from builders.chat.refusal import RefusalCheck
from builders.chat.rows import Turn
from builders.chat.settings import GENERATOR, REFUSAL_MODEL, RoleplaySettings
from builders.errors import InputError, Rejected
from builders.models.model import Model, NoGoodDraw
from builders.models.reasoning import CLOSE, OPEN, finished_parts, loops, split
from builders.models.types import Reply
from builders.run.run import Run
from builders.run.steps import Calls, Step

FIRST_TURNS, TURNS_OF_ONE_CHAT, ENOUGH_TO_TELL = 12, 4, 4
NO_REASONING = "If the model does not reason, add --no-reasoning."


class ReasoningWatch:
    """Stops the build if the model never reasons.

    It goes by the first turns sent, not the first replies back: those are the short ones that skipped thinking.
    """

    def __init__(self, turn_counts: list[int], run: Run, model: Model) -> None:
        # A model may skip thinking all through one chat, so several are asked.
        self.to_start = self.to_end = min(FIRST_TURNS, sum(min(count, TURNS_OF_ONE_CHAT) for count in turn_counts))
        self.enlisted, self.without, self.settled = Counter[str](), 0, asyncio.Event()
        self.journal, self.note = run.journal, f"reasons {model.engines[0].identity}"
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


@dataclass(slots=True)
class Draft:
    """A whole reply."""

    reply: Reply
    reasoning: str
    answer: str


def read_draft(reply: Reply) -> Draft:
    reasoning, answer = finished_parts(reply)
    if loops(answer) or loops(reasoning):
        raise Rejected("looping", "the reply repeats itself")
    return Draft(reply, reasoning, answer)


def inline(reasoning: str, answer: str) -> str:
    return f"{OPEN}\n{reasoning}\n{CLOSE}\n\n{answer}" if reasoning else answer


class Review:
    """Judges the draws of one turn, and remembers what it found."""

    def __init__(self, step: "Rewrite", turn: Turn) -> None:
        self.step = step
        self.turn = turn
        self.is_watched = bool(step.watch and step.watch.enlist(str(turn.chat)))
        self.scores: dict[int, float] = {}  # by draw
        self.refused: tuple[float, str | None] = (0.5, None)  # the plainest refusal makes the best contrast

    def report(self, without_reasoning: bool) -> None:
        if self.is_watched and self.step.watch:
            self.is_watched = False
            self.step.watch.report(without_reasoning)

    async def accept(self, draft: Draft) -> None:
        watch = self.step.watch
        if watch and draft.reasoning:
            watch.saw_reasoning()
        self.report(without_reasoning=not draft.reasoning)
        if watch and not draft.reasoning:
            await watch.settled.wait()  # pay for no redraw until it is known to be worth it
            raise Rejected("no_reasoning", f"the reply has no reasoning. {NO_REASONING}")
        if not self.step.check:
            return
        user = next(message["content"] for message in reversed(self.turn.prompt) if message["role"] == "user")
        score = self.scores[draft.reply.draw] = await self.step.check.score(user, draft.answer)
        if score < self.step.settings.threshold:
            if score < self.refused[0]:
                self.refused = (score, inline(draft.reasoning, draft.answer))
            raise Rejected("refusal", f"the probability of non-refusal is {score:.3f}")

    def outcome(self, reply: Reply, text: str) -> Turn:
        return replace(
            self.turn,
            reply=text,
            refused_reply=self.refused[1],
            non_refusal=self.scores.get(reply.draw),
            attempts=reply.draw + 1,
            prompt_tokens=reply.prompt_tokens,
            reply_tokens=reply.completion_tokens,
        )


class Rewrite(Step):
    """Gives a turn its new reply, or rejects it with the last draw's fault."""

    def __init__(self, run: Run, settings: RoleplaySettings, turn_counts: list[int]) -> None:
        self.settings = settings
        self.model = run.model(GENERATOR)
        self.check = RefusalCheck(run) if run.uses(REFUSAL_MODEL) else None
        self.watch = None if settings.no_reasoning else ReasoningWatch(turn_counts, run, self.model)

    def calls(self) -> list[Calls]:
        return [Calls(self.model), *([Calls(self.check.model)] if self.check else [])]

    async def __call__(self, turn: Turn) -> list[Turn]:
        review = Review(self, turn)
        history: Any = turn.prompt
        try:
            draft = await self.model.ask(
                history, parse=read_draft, accept=review.accept, draws=self.settings.attempts, prefix=str(turn.chat)
            )
        except NoGoodDraw as last:
            return [review.outcome(last.reply, inline(*split(last.reply))).rejected(last)]
        finally:
            review.report(without_reasoning=False)
        return [review.outcome(draft.reply, inline(draft.reasoning, draft.answer))]
