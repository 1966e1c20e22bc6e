"""One model of a build: started on first need, retried on passing faults, paid for and journalled."""

import asyncio
import random
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import cached_property
from typing import TYPE_CHECKING
from uuid import uuid4

from msgspec.structs import replace

from builders.errors import BuildError, Failed, InputError
from builders.models.cost import Price, find_price, prompt_size
from builders.models.router import Router
from builders.models.settings import Spec
from builders.models.types import TOO_LONG, Backend, Passing, Reply, Request, UnknownModel
from builders.models.weights import identity
from builders.text import say

if TYPE_CHECKING:
    from builders.models.pool import Pool

MOST_FAULTS, MOST_RATE_LIMITS, MOST_FIRST_FAILURES = 8, 30, 20


class Engine:
    def __init__(self, spec: Spec, pool: "Pool") -> None:
        self.spec, self.pool, self.settings = spec, pool, pool.settings
        self.identity, self.public_name = identity(spec, self.settings.engine), spec.public
        self.batched = self.settings.batch and spec.backend == "openai" and not spec.urls
        self.stages: list[str] = []
        self.successor: Engine | None = None  # stands in if the account no longer has this model
        self.gone: UnknownModel | None = None
        self.router: Router | None = None
        self.checking: asyncio.Future[None] | None = None
        self.starting: asyncio.Future[Router] | None = None
        self.answered, self.first_failures = False, 0

    @cached_property
    def price(self) -> Price | None:
        override = next((self.settings.price[stage] for stage in self.stages if stage in self.settings.price), None)
        full = find_price(self.spec, override)
        return (lambda reply: full(reply) / 2) if full and self.batched else full

    @cached_property
    def backend(self) -> Backend:
        """Imported late: each back end brings libraries that the others never need."""
        if self.spec.backend == "vllm":
            from builders.models.vllm import Vllm

            return Vllm(self.spec, self.settings, sum(spec.backend == "vllm" for spec in self.pool.engines))
        if self.spec.backend == "transformers":
            from builders.models.transformers import Generator

            return Generator(self.spec, self.settings)
        if self.spec.backend == "classifier":
            from builders.models.classifier import Classifier

            return Classifier(self.spec, self.settings)
        from builders.models.batch import Batches, has_open_batches
        from builders.models.openai import OpenAI

        if self.batched:
            return Batches(self.spec, self.pool.journal, self.record, replaceable=self.successor is not None)
        if has_open_batches(self.pool.journal, self.spec):
            raise InputError(f"Batches for {self.public_name} are still open. Run with --batch to collect them.")
        key_env = next((self.settings.key_env[stage] for stage in self.stages if stage in self.settings.key_env), None)
        return OpenAI(self.spec, key_env, replaceable=self.successor is not None)

    def check_setup(self) -> None:
        self.backend.check_setup()
        if self.pool.budget and self.price:
            self.pool.budget.spent += self.pool.journal.price_unpriced(self.identity, self.price)
        elif self.pool.budget:
            raise InputError(
                f"--budget needs a price for {self.public_name}. Give --price {self.stages[0]}=IN,OUT "
                "in dollars for a million tokens (0,0 for your own server)."
            )

    async def check(self) -> None:
        async def run() -> None:
            self.check_setup()
            await self.backend.check_model()

        self.checking = self.checking or asyncio.ensure_future(run())
        await asyncio.shield(self.checking)

    async def _start(self) -> Router:
        await self.pool.check_from(self)
        await self.check()
        replicas = await self.backend.start()
        wanted = None if self.batched else self.settings.concurrency
        most = self.pool.most_sockets if self.backend.served else self.backend.slots
        return Router(replicas, self.backend, min(wanted or most, most), bool(wanted), self.settings.patience)

    async def fetch(self, request: Request, prefix: str | None) -> Reply:
        if not self.router:
            self.starting = self.starting or asyncio.ensure_future(self._start())
            self.router = await asyncio.shield(self.starting)
        faults = rate_limits = 0
        while True:
            try:
                return await self._try(self.router, request, prefix, faults)
            except Passing as fault:
                rate_limits, faults = rate_limits + fault.rate_limit, faults + (not fault.rate_limit)
                if faults >= MOST_FAULTS or rate_limits >= MOST_RATE_LIMITS:
                    raise self._give_up(f"{fault}, after {faults + rate_limits} tries") from None
                backoff = self.settings.patience * min(1, 2 ** (faults + rate_limits - 8))
                await asyncio.sleep(fault.wait + backoff * random.uniform(0.5, 1))
            except Failed as failure:
                raise self._give_up(str(failure)) from None
            except BuildError as error:
                raise type(error)(f"{self.public_name}: {error}") from None

    async def _try(self, router: Router, request: Request, prefix: str | None, faults: int) -> Reply:
        async with router.slot(prefix, retry=faults > 0) as lane, self._reservation(request):
            if self.gone or self.pool.stopping:
                raise self.gone or Failed("the build is stopping")
            self.pool.in_flight += 1
            try:
                reply = await router.send(lane, request, faults)
            finally:
                self.pool.in_flight -= 1
            if reply.finish == TOO_LONG:
                reply.context = await self.backend.context() or ""
            elif not reply.prompt_tokens:  # the server reports no usage
                reply.prompt_tokens = prompt_size(request.messages)[0]
                reply.completion_tokens = len(reply.content + reply.reasoning) // 4
            if not reply.key:  # a batch records its replies as it collects them
                self.record(request.key, reply)
            return reply

    def _reservation(self, request: Request) -> AbstractAsyncContextManager[None]:
        if self.pool.budget and self.price:
            prompt, most = prompt_size(request.messages)[1], request.sampling["max_tokens"]
            plain = Reply(prompt_tokens=prompt, completion_tokens=most)
            worst = max(self.price(plain), self.price(replace(plain, cache_write_tokens=prompt)))
            if worst:
                return self.pool.budget.reserve(request.key if self.batched else uuid4().hex, worst)
        return nullcontext()

    def record(self, key: str, reply: Reply) -> None:
        if self.price:
            reply.usd = self.price(reply)
        self.pool.journal.put(key, self.identity, reply)
        if self.pool.budget:
            self.pool.budget.pay(key, reply.usd or 0)
        self.pool.new_tokens += reply.completion_tokens
        reply.key, self.answered = key, True

    def retire(self, error: UnknownModel) -> None:
        if not self.gone and self.successor:
            say(f"{self.public_name} is not available to this account; using {self.successor.public_name} instead.")
        self.gone = self.gone or error

    def _give_up(self, cause: str) -> Exception:
        self.first_failures += not self.answered
        hopeless = not self.answered and self.first_failures >= MOST_FIRST_FAILURES
        return (BuildError if hopeless else Failed)(f"{self.public_name}: {cause}")

    async def close(self) -> None:
        if self.router:
            self.router.close()
        if backend := vars(self).pop("backend", None):
            await backend.close()
