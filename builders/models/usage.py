"""Adds up the replies that a build rests on, whichever run paid for them."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from builders.models.types import UNANSWERABLE, Reply


@dataclass
class Usage:
    """One stage's totals."""

    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    estimated: int = 0  # replies whose token counts are ours
    unpriced: int = 0
    nano_usd: int = 0  # whole numbers add up the same in any order
    models: Counter[tuple[str, str]] = field(default_factory=Counter)  # by name and revision
    refused_settings: set[str] = field(default_factory=set)
    defaults: dict[str, Any] = field(default_factory=dict)

    @property
    def usd(self) -> float | None:
        return None if self.unpriced else self.nano_usd / 1e9

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.completion_tokens

    def add(self, model: str, reply: Reply, times: int = 1) -> None:
        self.requests += times
        self.prompt_tokens += times * reply.prompt_tokens
        self.completion_tokens += times * reply.completion_tokens
        if reply.estimated:
            self.estimated += times
        if reply.usd is None:
            self.unpriced += times
        else:
            self.nano_usd += times * round(reply.usd * 1e9)
        if reply.finish not in UNANSWERABLE:
            self.models[model, reply.revision] += times
        self.refused_settings.update(reply.refused_settings)
        self.defaults.update(reply.defaults)
