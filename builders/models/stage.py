"""The interface that recipes use: ask, and get the journal's reply or the model's."""

import asyncio
import hashlib
from collections import Counter
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import msgspec

from builders.errors import Failed
from builders.models.cost import prompt_size
from builders.models.engine import Engine
from builders.models.types import TOO_LONG, UNANSWERABLE, Message, Reply, Request, UnknownModel

if TYPE_CHECKING:
    from builders.models.pool import Pool


@dataclass
class Usage:
    """The replies that a build rests on, whichever run paid for them."""

    requests: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    nano_usd: int | None = 0  # whole numbers add up the same in any order; None when a price is unknown
    models: Counter[tuple[str, str]] = field(default_factory=Counter)  # name and revision
    refused_settings: set[str] = field(default_factory=set)

    @property
    def usd(self) -> float | None:
        return None if self.nano_usd is None else self.nano_usd / 1e9

    def add(self, model: str, reply: Reply) -> None:
        self.requests += 1
        self.prompt_tokens += reply.prompt_tokens
        self.completion_tokens += reply.completion_tokens
        self.nano_usd = None if reply.usd is None or self.nano_usd is None else self.nano_usd + round(reply.usd * 1e9)
        self.models[model, reply.revision] += reply.finish not in UNANSWERABLE
        self.refused_settings.update(reply.refused_settings)


class Stage:
    def __init__(self, name: str, pool: "Pool", engines: list[Engine], sampling: dict[str, Any], usual: int) -> None:
        self.name, self.pool, self.engines, self.sampling = name, pool, engines, sampling
        self.spec = engines[0].spec
        self.usual_tokens = min(usual, sampling["max_tokens"])
        self.usage = Usage()
        self.forecast_requests = self.forecast_prompt_tokens = 0.0

    async def ask(
        self,
        messages: list[Message],
        attempt: int = 0,
        *,
        shape: str | dict[str, Any] | None = None,
        prefix: str | None = None,
    ) -> Reply:
        """Each `attempt` is a new draw. Requests that open with the same long text should share a `prefix` name."""
        asked = msgspec.json.encode([messages, self.sampling, shape, self.pool.settings.seed, attempt], order="sorted")
        asked = hashlib.sha256(asked).digest()
        keys = {engine: hashlib.sha256(asked + engine.identity.encode()).hexdigest()[:32] for engine in self.engines}
        first_key = keys[self.engines[0]]
        while twin := self.pool.pending.get(first_key):
            await twin.wait()
        self.pool.pending[first_key] = asyncio.Event()
        try:
            engine, reply = await self._recall(keys) or await self._fetch(keys, messages, shape, prefix)
        finally:
            self.pool.pending.pop(first_key).set()
        self.usage.add(engine.public_name, reply)
        return reply

    def forecast(self, requests: float, prompt_tokens_each: int) -> None:
        """Count requests that a dry run would go on to make."""
        self.forecast_requests += requests
        self.forecast_prompt_tokens += requests * prompt_tokens_each

    def retire(self, engine: Engine, error: UnknownModel) -> None:
        """Move on to the stage's next model. One that the user named has none."""
        if len(self.engines) == 1:
            raise error
        if engine is self.engines[-1]:
            names = ", ".join(other.spec.model for other in self.engines)
            raise UnknownModel(f"This account has none of {names}. Name a model with --{self.name}.")
        engine.retire(error)

    async def _recall(self, keys: dict[Engine, str]) -> tuple[Engine, Reply] | None:
        for engine, key in keys.items():
            reply = self.pool.journal.get(key)
            # A prompt that was too long gets another try once the model has more room.
            if reply and (reply.finish != TOO_LONG or await engine.backend.context() in (None, reply.context)):
                return engine, reply
        return None

    async def _fetch(
        self, keys: dict[Engine, str], messages: list[Message], shape: str | dict[str, Any] | None, prefix: str | None
    ) -> tuple[Engine, Reply]:
        if self.pool.settings.dry_run:
            self.forecast(1, prompt_size(messages)[0])
            raise Failed("dry run")
        for engine, key in keys.items():
            try:
                if engine.gone:
                    raise engine.gone.with_traceback(None)
                return engine, await engine.fetch(Request(key, messages, self.sampling, shape), prefix)
            except UnknownModel as error:
                self.retire(engine, error)
                if collected := await self._recall(keys):  # from a batch that it had left open
                    return collected
        raise AssertionError("retiring the last model raises")
