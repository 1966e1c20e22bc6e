"""Scores the draws that passed, with a chat judge or a reward classifier."""

import asyncio
import json
import re

from builders.chat.replies import Candidate
from builders.chat.roles import alternating
from builders.chat.settings import SCORER
from builders.chat.types import ASSISTANT, SYSTEM, Draft, Message
from builders.errors import InputError, Rejected, Unreadable
from builders.models.reasoning import verdict_text
from builders.models.types import Reply
from builders.run.run import Run

DRAWS = 3
RECENT_MESSAGES = 5  # odd, so that they start with the user's
MESSAGE_CHARS = 4000
SYSTEM_CHARS = 12_000
HIGHEST = 10
NUMBER = r"(\d+(?:\.\d+)?)"
RATINGS = (  # the plainest form first
    re.compile(rf"\A\W*{NUMBER}\W*\Z"),  # "7"
    re.compile(rf"{NUMBER}\W{{0,3}}(?:/|out of) ?10\b"),  # "7/10"
    re.compile(rf"\b(?:score|rating)(?: is| of)?\W{{1,6}}{NUMBER}", re.IGNORECASE),  # "Score: 7"
    re.compile(rf"^\W*{NUMBER}\W*$", re.MULTILINE),  # on a line of its own
)
GOOD_LABELS = ("label_1", "positive", "good", "chosen", "preferred")


def read_rating(reply: Reply) -> float:
    answer = verdict_text(reply)
    for pattern in RATINGS:
        found = pattern.findall(answer)
        if found and float(found[-1]) <= HIGHEST:
            return float(found[-1])
    raise Unreadable("unscored", f"the reply is not a number from 1 to {HIGHEST}")


def reward(outputs: dict[str, float]) -> float:
    """A reward model has one output. Of a classifier with two labels, the good one's probability counts."""
    if len(outputs) == 1:
        return next(iter(outputs.values()))
    good = [chance for label, chance in outputs.items() if label.lower() in GOOD_LABELS]
    if len(outputs) > 2 or not good:
        raise InputError(f"--scorer needs one output, or two of which one means good. It has: {', '.join(outputs)}.")
    return good[0]


def recent_history(draft: Draft) -> tuple[str, list[Message]]:
    """The system prompt and the last few messages, cut to a length that any judge can read."""
    messages = alternating(draft.prompt)
    system = messages.pop(0)["content"] if messages[0]["role"] == SYSTEM else ""
    recent = [message | {"content": message["content"][-MESSAGE_CHARS:]} for message in messages[-RECENT_MESSAGES:]]
    return system[:SYSTEM_CHARS], recent


class Scorer:
    """Scores each draw alone, so that a larger --best-of pays only for the new ones. It sees no reasoning."""

    def __init__(self, run: Run) -> None:
        self.model = run.model(SCORER)
        self.prompt = None
        if self.model.spec.backend != "classifier":
            self.prompt = run.prompt("score", "speaker", "system", "history", "reply")

    async def best_and_worst(self, candidates: list[Candidate]) -> tuple[Candidate, Candidate | None]:
        """Of equals the first is best. There is a worst only if it scored lower."""
        asked = (self._score(candidate.draft) for candidate in candidates)
        scores = {}
        for position, score in enumerate(await asyncio.gather(*asked, return_exceptions=True)):
            if isinstance(score, float):
                candidates[position].score = score
                scores[position] = score
            elif not isinstance(score, Rejected):
                raise score
        if not scores:
            return candidates[0], None
        best = candidates[max(scores, key=scores.__getitem__)]
        worst = candidates[min(scores, key=scores.__getitem__)]
        return best, worst if worst.score != best.score else None

    async def _score(self, draft: Draft) -> float:
        system, history = recent_history(draft)
        if self.prompt:
            messages = self.prompt.messages(speaker=draft.speaker, system=system, history=history, reply=draft.answer)
            return await self.model.ask(messages, parse=read_rating, draws=DRAWS)
        opening = [{"role": SYSTEM, "content": system}] if system else []
        chat = [*opening, *history, {"role": ASSISTANT, "content": draft.answer}]
        return float(reward(json.loads(await self.model.ask(chat, draws=1))))
