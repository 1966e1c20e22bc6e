"""One model's weights, wherever they run: started on first need, paid for and journalled."""

import asyncio
import dataclasses
import resource
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager, nullcontext, suppress
from functools import cached_property
from uuid import uuid4

from msgspec.structs import replace

from builders.errors import BuildError, Failed, InputError
from builders.models import sizes
from builders.models.backends import make_backend
from builders.models.courier import Control, Courier
from builders.models.draw import Draw
from builders.models.lane import Flight, Lane
from builders.models.price import Price, find_price
from builders.models.reasoning import ending_fault, reached_limit
from builders.models.router import Router
from builders.models.served_weights import are_noted, check_served_weights
from builders.models.session import Session
from builders.models.settings import Spec
from builders.models.types import BYTES_A_TOKEN, TOO_LONG, Backend, Reply, Request, Stopping, UnknownModel
from builders.models.weights import identity
from builders.text import say

RESERVED_FILES = 40
MOST_OPEN_FILES = 65_536
MOST_UNFINISHED_IN_A_ROW = 6
DISCOUNT = 0.5  # for the Batch API and the flex tier


class Engine:
    """Stages that name the same model share its engine."""

    def __init__(self, spec: Spec, session: Session, preflight: Callable[[Engine], Awaitable[None]]) -> None:
        """`preflight` checks this engine, and those that the build will need after it."""
        self.spec = spec
        self.session = session
        self.settings = session.settings
        self.preflight = preflight
        self.identity = identity(spec, self.settings.engine)
        self.public_name = spec.public
        self.is_batched = self.settings.batch and spec.backend == "openai" and not spec.urls
        self.stages: list[str] = []
        self.successor: Engine | None = None  # stands in if the account no longer has this model
        self.gone: UnknownModel | None = None
        self.control = Control()
        self.courier: Courier | None = None
        self.checking: asyncio.Future[None] | None = None
        self.checking_weights: asyncio.Future[None] | None = None
        self.starting: asyncio.Future[Courier] | None = None
        self.weights_may_have_changed = bool(spec.urls) or (
            spec.backend == "openai" and are_noted(self.identity, session)
        )
        self.waiting = 0  # requests that are not with a server
        self.overrun = 0  # the most tokens by which a reply has passed its limit: some servers don't count reasoning
        self.has_cut_a_prompt = False

    @cached_property
    def price(self) -> Price | None:
        given = next((self.settings.price[stage] for stage in self.stages if stage in self.settings.price), None)
        standard = find_price(self.spec, given)
        if not standard:
            return None
        return lambda reply: standard(reply) * (DISCOUNT if self.is_batched or reply.tier == "flex" else 1)

    @cached_property
    def backend(self) -> Backend:
        key_env = next((self.settings.key_env[stage] for stage in self.stages if stage in self.settings.key_env), None)
        return make_backend(self.spec, self.session, key_env, self.record, is_replaceable=bool(self.successor))

    @property
    def is_metered(self) -> bool:
        """Whether a rate limit or a budget counts the tokens that a request may use."""
        if self.spec.backend != "openai":
            return False
        is_rate_limited = self.courier is not None and self.courier.is_rate_limited
        return not self.spec.urls or is_rate_limited or bool(self.session.budget and self.worst_cost(0, 1))

    def check_setup(self) -> None:
        self.backend.check_setup()
        if not self.session.budget:
            return
        if not self.price:
            raise InputError(
                f"--budget needs a price for {self.public_name}. Give --price {self.stages[0]}=IN,OUT "
                "in dollars for a million tokens (0,0 for your own server)."
            )
        self.session.budget.spent += self.session.journal.price_unpriced(self.identity, self.price)

    async def check(self) -> None:
        self.checking = self.checking or asyncio.ensure_future(self._check())
        await asyncio.shield(self.checking)

    async def _check(self) -> None:
        self.check_setup()
        await self.backend.check_model()
        await check_served_weights(self.spec, self.identity, self.backend, self.session)

    async def check_before_reuse(self) -> None:
        """Before a journalled reply is used, make sure that its server still has the same weights."""
        if self.weights_may_have_changed and not self.checking_weights:
            checking = check_served_weights(self.spec, self.identity, self.backend, self.session)
            self.checking_weights = asyncio.ensure_future(checking)
        if self.checking_weights:
            await asyncio.shield(self.checking_weights)

    async def fetch(self, request: Request) -> Draw:
        self.waiting += 1
        try:
            courier = self.courier or await self._started()
            try:
                draw = await courier.deliver(request)
            except (Failed, BuildError) as error:
                raise type(error)(f"{self.public_name}: {error}") from None
        finally:
            self.waiting -= 1
        if draw.is_in_doubt:
            self.session.journal.set_void(draw.reply, False)
        return draw

    async def _started(self) -> Courier:
        self.starting = self.starting or asyncio.ensure_future(self._start())
        return await asyncio.shield(self.starting)

    async def _start(self) -> Courier:
        await self.preflight(self)
        await self.check()
        replicas = await self.backend.start()
        wanted = None if self.is_batched else self.settings.concurrency
        most = most_sockets() // len(self.session.specs) if self.backend.served else self.backend.slots
        most = max(1, min(wanted or most, most))
        router = Router(replicas, self.backend, most=most, fixed=bool(wanted), patience=self.settings.patience)
        self.courier = Courier(self.public_name, self.backend, router, self._exchange, self.control)
        return self.courier

    async def _exchange(self, lane: Lane, request: Request, faults: int) -> Draw:
        assert self.courier
        request = as_sent(request)
        async with self._reservation(request):
            if self.gone:
                raise self.gone.with_traceback(None)
            if self.session.stopping:
                raise Stopping("the build is stopping")
            self.waiting -= 1
            try:
                reply = await self.courier.router.send(lane, request, faults)
            finally:
                self.waiting += 1
            await self._complete(request, reply)
        if reply.void:
            return Draw(reply, rejection=ending_fault(reply))
        draw = Draw.of(reply, request)
        draw.lane = lane
        lane.unfinished = lane.unfinished + 1 if draw.is_unfinished else 0
        if lane.unfinished > MOST_UNFINISHED_IN_A_ROW and self.control.request:  # it used to finish its replies
            draw.is_garbage = True
        if draw.is_in_doubt:
            self.session.journal.set_void(reply, True)
        return draw

    async def _complete(self, request: Request, reply: Reply) -> None:
        """Add what only we know, and journal the reply."""
        if (
            not reply.prompt_tokens
            and reply.finish != TOO_LONG
            and (reply.content or reply.reasoning or reply.estimated)
        ):
            reply.estimated = True
            reply.prompt_tokens = sizes.likely_tokens(request.messages)
            reply.completion_tokens = reply.completion_tokens or len(reply.content + reply.reasoning) // BYTES_A_TOKEN
        self.mark_cut_prompt(request, reply)
        if reply.finish == TOO_LONG:
            reply.context = await self.backend.context() or ""
        reply.void = reply.void or self._was_cut_short(request, reply)
        reply.retries = request.retries
        self.overrun = max(self.overrun, reply.completion_tokens - request.sampling["max_tokens"])
        if reply.key:  # a batch pays for its replies as it collects them
            self.session.journal.put(reply.key, self.identity, reply)
        else:
            self.record(request.key, reply)

    def _was_cut_short(self, request: Request, reply: Reply) -> bool:
        """Whether a limit that we had lowered ended the reply, rather than the model's context."""
        used_it_up = reply.estimated or reply.completion_tokens > request.sampling["max_tokens"] / 2
        return request.is_short and reached_limit(reply) and used_it_up

    def mark_cut_prompt(self, request: Request, reply: Reply) -> None:
        if self.spec.backend != "openai" or not sizes.prompt_was_cut(request.messages, reply):
            return
        reply.finish = TOO_LONG
        if not self.has_cut_a_prompt:
            self.has_cut_a_prompt = True
            say(
                f"{self.public_name} read only {reply.prompt_tokens:,} tokens of a longer prompt. Such rows are "
                "rejected as too_long. Give the server a longer context, and then add --retry too_long."
            )

    def worst_cost(self, prompt_tokens: int, reply_tokens: int) -> float:
        if not self.price:
            return 0
        plain = Reply(prompt_tokens=prompt_tokens, completion_tokens=reply_tokens + 2 * self.overrun)
        return max(self.price(plain), self.price(replace(plain, cache_write_tokens=prompt_tokens)))

    def _reservation(self, request: Request) -> AbstractAsyncContextManager[None]:
        if not self.session.budget:
            return nullcontext()
        limit = request.sampling["max_tokens"]
        worst = self.worst_cost(sizes.most_tokens(request.messages), limit)
        if not worst:
            return nullcontext()
        if self.is_batched:  # it runs on without us
            return self.session.budget.reserve(request.key, worst=worst, if_unanswered=worst)
        likely = self.worst_cost(sizes.likely_tokens(request.messages), min(limit, 2 * request.likely_tokens))
        return self.session.budget.reserve(uuid4().hex, worst=worst, if_unanswered=likely)

    def record(self, key: str, reply: Reply) -> None:
        """Pay for a reply and journal it. One that it replaces stays paid for."""
        if self.price:
            usd = self.price(reply)
            replaced = self.session.journal.get(key)
            reply.usd = usd + (replaced.usd or 0) if replaced else usd
            if self.session.budget:
                self.session.budget.spent += usd
        self.session.journal.put(key, self.identity, reply)
        self.session.new_tokens += reply.completion_tokens
        reply.key = key

    def flights(self) -> list[Flight]:
        """The requests that servers are working on."""
        courier = self.courier
        return courier.router.flights() if courier and courier.router.served else []

    async def hear_out(self, until: Callable[[], bool]) -> None:
        """Send nothing new for so long, or until the replies that are out have come."""
        if self.is_batched:  # the rest of this batch has come too; to wait for more would be to buy the whole stage
            await asyncio.sleep(0)
        elif self.courier:
            router = self.courier.router
            await router.hold_back(until=lambda: until() or not router.flights())

    def retire(self, error: UnknownModel) -> None:
        if not self.gone and self.successor:
            say(f"{self.public_name} is not available to this account; using {self.successor.public_name} instead.")
        self.gone = self.gone or error

    async def close(self) -> None:
        """Stop the model. A later request would start it again."""
        if self.courier:
            self.courier.router.close()
        self.courier = self.starting = self.checking = None
        backend = vars(self).pop("backend", None)
        if backend:
            await backend.close()


def as_sent(request: Request) -> Request:
    """The limit is chosen only now, when more of the model's replies have been seen."""
    limit = request.limit() if request.limit else request.sampling["max_tokens"]
    if limit == request.sampling["max_tokens"]:
        return request
    return dataclasses.replace(request, sampling=request.sampling | {"max_tokens": limit}, is_short=True)


def most_sockets() -> int:
    """How many connections the open-file limit allows, raised as far as it goes."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, MOST_OPEN_FILES)), hard))
    return resource.getrlimit(resource.RLIMIT_NOFILE)[0] - RESERVED_FILES
