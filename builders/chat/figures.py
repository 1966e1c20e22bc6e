"""What the card and the report say about the rewritten turns."""

from collections import Counter
from typing import Any

import msgspec

from builders.chat.phrases import Replacement, overused_phrases
from builders.chat.settings import RoleplaySettings
from builders.chat.tokenized import Tokenized
from builders.release.contents import Figures

# The search for overused phrases costs more than all else that is done to a row, so it reads one row in many.
SAMPLED_SHARE = 0.02
SMALL_SAMPLE = 240
LARGE_SAMPLE = 1500
SPARE_ROOM = 1.1  # for a chat template or tokenizer that needs a little more than the generator's
LENGTH_STEP = 1024


class RoleplayFigures(Figures):
    """Scores, draws, lengths and overused phrases."""

    def __init__(self, settings: RoleplaySettings, tokenized: Tokenized | None) -> None:
        self.settings = settings
        self.guide = settings.guide_text()
        self.tokenized = tokenized
        self.scores = Counter[int]()  # by tenth
        self.attempts = Counter[int]()
        self.reply_lengths = Counter[int]()  # by the next power of two
        self.lengths = Counter[int]()
        self.sample: list[Replacement] = []
        self.replaced = 0
        self.stride = 1

    def add(self, row: dict[str, Any]) -> None:
        if row["non_refusal"] is not None:
            self.scores[min(9, int(row["non_refusal"] * 10))] += 1
        if row["reason"]:
            return
        self.attempts[row["attempts"]] += 1
        self.lengths[row["prompt_tokens"] + row["reply_tokens"]] += 1
        self.reply_lengths[2 ** max(0, row["reply_tokens"] - 1).bit_length()] += 1
        if row["original"]:
            self._sample(row)

    def _sample(self, row: dict[str, Any]) -> None:
        """Keeps rows at even steps through the dataset, however large it turns out."""
        if self.replaced % self.stride == 0:
            answer = row["reply"][row["answer_start"] :]
            self.sample.append(Replacement(row["conversation_id"], answer, row["original"]))
        self.replaced += 1
        if len(self.sample) > min(LARGE_SAMPLE, max(SMALL_SAMPLE, SAMPLED_SHARE * self.replaced)):
            self.sample = self.sample[::2]
            self.stride *= 2

    def summary(self) -> dict[str, Any]:
        lengths = sorted(self.lengths.elements()) or [0]
        scores = {f"{tenth / 10:.1f}–{(tenth + 1) / 10:.1f}": self.scores[tenth] for tenth in range(10)}
        return {
            "non_refusal": scores if self.scores else {},
            "attempts": {str(count): rows for count, rows in sorted(self.attempts.items())},
            "reply_tokens": {f"≤ {most:,}": rows for most, rows in sorted(self.reply_lengths.items())},
            "row_tokens": {"median": lengths[len(lengths) // 2], "longest": lengths[-1]},
            "max_length": (int(lengths[-1] * SPARE_ROOM) // LENGTH_STEP + 1) * LENGTH_STEP,
            "tokenized": self.tokenized and self.tokenized.statistics(),
            "threshold": None if self.settings.refusal_model == "none" else self.settings.threshold,
            "guide": self.guide,
            "best_of": self.settings.best_of,
            "overused": {"sampled": len(self.sample), "phrases": msgspec.to_builtins(overused_phrases(self.sample))},
        }
