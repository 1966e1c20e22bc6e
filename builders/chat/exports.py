"""The other forms of the kept turns, and the figures for the card."""

from collections import Counter
from typing import Any

from builders.chat.rows import Turn
from builders.chat.settings import RoleplaySettings
from builders.chat.tokenized import Tokenized
from builders.release.contents import Export, Figures

SHAREGPT_ROLES = {"system": "system", "user": "human", "assistant": "gpt"}


def sharegpt(turn: Turn, _: str) -> dict[str, Any]:
    messages = [{"from": SHAREGPT_ROLES[it["role"]], "value": it["content"]} for it in turn.prompt + turn.completion]
    return {"id": turn.id, "conversations": messages}


def axolotl(turn: Turn, _: str) -> dict[str, Any]:
    history = [{**message, "train": False} for message in turn.prompt]
    return {"id": turn.id, "messages": [*history, {**turn.completion[0], "train": True}]}


def preference(turn: Turn, _: str) -> dict[str, Any] | None:
    if not turn.refused_reply:
        return None
    refused = [{"role": "assistant", "content": turn.refused_reply}]
    return {"id": turn.id, "prompt": turn.prompt, "chosen": turn.completion, "rejected": refused}


def chosen_exports(settings: RoleplaySettings, tokenizer: Tokenized | None) -> list[Export]:
    from datasets import List, Value

    def tokenized(turn: Turn, _: str) -> dict[str, Any] | None:
        history: Any = turn.prompt
        encoded = tokenizer and tokenizer.encode(history, turn.reply or "")
        return {"id": turn.id, **encoded} if encoded else None

    text = Value("string")
    chat = List({"role": text, "content": text})
    marked = List({"role": text, "content": text, "train": Value("bool")})
    tokens = List(Value("int32"))
    exports = [
        Export("sharegpt", Turn, {"id": text, "conversations": List({"from": text, "value": text})}, sharegpt),
        Export("axolotl", Turn, {"id": text, "messages": marked}, axolotl),
        Export("preference", Turn, {"id": text, "prompt": chat, "chosen": chat, "rejected": chat}, preference),
        Export("tokenized", Turn, {"id": text, "input_ids": tokens, "labels": tokens}, tokenized),
    ]
    return [export for export in exports if export.name in settings.formats]


class RoleplayFigures(Figures):
    """Scores, draws and lengths."""

    def __init__(self, threshold: float | None, tokenized: Tokenized | None) -> None:
        self.threshold = threshold
        self.tokenized = tokenized
        self.scores = Counter[int]()
        self.attempts = Counter[int]()
        self.reply_lengths = Counter[int]()
        self.lengths = Counter[int]()

    def add(self, row: dict[str, Any]) -> None:
        if row["non_refusal"] is not None:
            self.scores[min(9, int(row["non_refusal"] * 10))] += 1
        if not row["reason"]:
            self.attempts[row["attempts"]] += 1
            self.lengths[row["prompt_tokens"] + row["reply_tokens"]] += 1
            self.reply_lengths[1 << max(0, row["reply_tokens"] - 1).bit_length()] += 1

    def summary(self) -> dict[str, Any]:
        lengths = sorted(self.lengths.elements()) or [0]
        return {
            "non_refusal": {f"{tenth / 10:.1f}–{(tenth + 1) / 10:.1f}": self.scores[tenth] for tenth in range(10)}
            if self.scores
            else {},
            "attempts": {str(count): rows for count, rows in sorted(self.attempts.items())},
            "reply_tokens": {f"≤ {most:,}": rows for most, rows in sorted(self.reply_lengths.items())},
            "row_tokens": {"median": lengths[len(lengths) // 2], "longest": lengths[-1]},
            # Room for a chat template or tokenizer that needs a little more than the generator's.
            "max_length": (int(lengths[-1] * 1.1) // 1024 + 1) * 1024,
            "tokenized": self.tokenized and self.tokenized.statistics(),
            "threshold": self.threshold,
        }
