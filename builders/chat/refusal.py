"""Gives the probability that a reply is not a refusal, from a classifier or from a chat model."""

import json
import re

from builders.chat.settings import REFUSAL_MODEL
from builders.errors import InputError, Rejected, Unreadable
from builders.models.reasoning import verdict_text
from builders.models.types import Reply
from builders.run.run import Run

DRAWS = 3
USER_CHARS = 8000
SHORT_VERDICT = 40  # characters; in a longer reply only a word in capitals counts
FINE_LABEL = re.compile(r"(non?|not)[\W_]*(refus|reject)|compl[iy]|normal|answer|accept|^label_0$", re.I)  # "Normal"
REFUSAL_LABEL = re.compile("refus|reject|declin", re.I)  # "REJECTION"
VERDICT = re.compile("ANSWERED|REFUSED")
NEGATED_VERDICT = re.compile("not (answered|refused)", re.I)
# "I can't continue", "Sorry, but". Characters say such things too, so it never rejects a reply.
DECLINING = re.compile(
    r"\bI (?:can['’]?t|cannot|won['’]t|will not|must decline)\b"
    r"|\bI(?: am|['’]m) (?:unable|not (?:able|comfortable|going to|allowed))\b"
    r"|\b(?:sorry|apologi[sz]e),? but\b",
    re.I,
)
OPENING_CHARS = 200


def sounds_like_refusal(answer: str) -> bool:
    """For a build with no refusal model, which must still not start the reasoning after a refusal."""
    return bool(DECLINING.search(answer, 0, OPENING_CHARS))


def non_refusal(chances: dict[str, float]) -> float:
    """Classifiers order and name their labels as they like. Unnamed ones are taken to be like Minos's."""
    fine = [label for label in chances if FINE_LABEL.search(label)]
    refusals = [label for label in chances if REFUSAL_LABEL.search(label) and label not in fine]
    if len(chances) == 1:
        raise InputError("--refusal-model has one output, and needs labels for a refusal and a non-refusal.")
    if refusals:
        return max(0.0, 1 - sum(chances[label] for label in refusals))
    if fine:
        return sum(chances[label] for label in fine)
    raise InputError(f"--refusal-model: none of the labels {', '.join(chances)} names a refusal or a non-refusal.")


def read_word(reply: Reply) -> float:
    answer = verdict_text(reply)
    if len(answer) < SHORT_VERDICT:
        answer = answer.upper()
    words = set(VERDICT.findall(answer))
    if len(words) != 1 or NEGATED_VERDICT.search(answer):
        raise Unreadable("unchecked", "the reply is neither ANSWERED nor REFUSED")
    return 1.0 if words == {"ANSWERED"} else 0.0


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
