"""Gives the probability that a reply is not a refusal, from a classifier or from a chat model."""

import json
import re
from contextlib import suppress

from builders.errors import InputError, Rejected
from builders.models.reasoning import whole
from builders.models.stage import Stage
from builders.models.types import TOO_LONG
from builders.run.build import Build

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


class RefusalCheck:
    def __init__(self, build: Build, stage: Stage) -> None:
        self.stage = stage
        self.prompt = None if stage.spec.backend == "classifier" else build.prompt("refusal", "user", "reply")

    async def score(self, user: str, reply: str) -> float:
        """Raises `Rejected` if the reply cannot be checked."""
        if not self.prompt:
            scored = await self.stage.ask([{"role": "user", "content": user}, {"role": "assistant", "content": reply}])
            if scored.finish == TOO_LONG:
                raise Rejected("unchecked", "the reply alone is longer than the classifier can read")
            return non_refusal(json.loads(scored.content))
        messages = self.prompt.messages(user=user[-USER_CHARS:], reply=reply)
        for draw in range(DRAWS):
            with suppress(Rejected):
                answer = whole(await self.stage.ask(messages, draw, shape="ANSWERED|REFUSED"))[1]
                words = set(re.findall("ANSWERED|REFUSED", answer.upper() if len(answer) < 40 else answer))
                if len(words) == 1 and not re.search("not (answered|refused)", answer, re.I):
                    return float(words == {"ANSWERED"})
        raise Rejected("unchecked", "the refusal model gave no readable verdict")
