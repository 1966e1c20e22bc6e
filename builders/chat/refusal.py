"""Gives the probability that a reply is not a refusal, from a classifier or from a chat model."""

import json
import re

from builders.chat.settings import REFUSAL_MODEL
from builders.errors import InputError, Rejected, Unreadable
from builders.models.reasoning import verdict_text
from builders.models.types import Reply
from builders.run.run import Run

DRAWS, USER_CHARS = 3, 8000
FINE = re.compile(r"(non?|not)[\W_]*(refus|reject)|compl[iy]|normal|answer|accept|^label_0$", re.I)
REFUSAL = re.compile("refus|reject|declin", re.I)


def non_refusal(chances: dict[str, float]) -> float:
    """Classifiers order and name their labels as they like. Unnamed ones are taken to be like Minos's."""
    if refusals := [chance for label, chance in chances.items() if REFUSAL.search(label) and not FINE.search(label)]:
        return max(0.0, 1 - sum(refusals))
    if len(chances) > 1 and (fine := [chance for label, chance in chances.items() if FINE.search(label)]):
        return sum(fine)
    raise InputError(f"--refusal-model: none of the labels {', '.join(chances)} names a refusal or a non-refusal.")


def read_word(reply: Reply) -> float:
    answer = verdict_text(reply)
    words = set(re.findall("ANSWERED|REFUSED", answer.upper() if len(answer) < 40 else answer))
    if len(words) != 1 or re.search("not (answered|refused)", answer, re.I):
        raise Unreadable("unchecked", "the reply is neither ANSWERED nor REFUSED")
    return float(words == {"ANSWERED"})


class RefusalCheck:
    """Asks the refusal model."""

    def __init__(self, run: Run) -> None:
        self.model = run.model(REFUSAL_MODEL)
        self.prompt = None if self.model.spec.backend == "classifier" else run.prompt("refusal", "user", "reply")

    async def score(self, user: str, reply: str) -> float:
        """Raises `Rejected` if the reply cannot be checked."""
        if not self.prompt:
            exchange = [{"role": "user", "content": user}, {"role": "assistant", "content": reply}]
            try:
                return non_refusal(json.loads(await self.model.ask(exchange, draws=1)))
            except Rejected:
                raise Rejected("unchecked", "the reply alone is longer than the classifier can read") from None
        messages = self.prompt.messages(user=user[-USER_CHARS:], reply=reply)
        try:
            return await self.model.ask(messages, parse=read_word, draws=DRAWS, shape="ANSWERED|REFUSED")
        except Rejected:
            raise Rejected("unchecked", "the refusal model gave no readable verdict") from None
