"""The interface that steps use: ask, and get the journal's reply or the model's."""

import asyncio
import hashlib
import re
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

import msgspec

from builders.errors import Rejected
from builders.models.draw import Draw
from builders.models.engine import Engine
from builders.models.first_replies import FirstReplies
from builders.models.reasoning import finished_text, reached_limit
from builders.models.scope import SCOPE, NotInJournal, Scope
from builders.models.session import Session
from builders.models.settings import Role
from builders.models.sizes import likely_tokens
from builders.models.types import TOO_LONG, UNANSWERABLE, Message, Reply, Request, Shape, UnknownModel, Watch
from builders.models.usage import Usage

OWN_CONSTRAINTS = {"response_format", "structured_outputs", "grammar"}  # a user's own takes the place of our shape
NO_HIDDEN_REASONING = re.compile(r"(chat)?gpt-[34]")  # "gpt-4o"
RECENT_REPLIES = 64
ENOUGH_REPLIES = 8  # to know how long a model's are
encode_sorted = msgspec.json.Encoder(order="sorted").encode


class Model:
    """The model that plays one role, with any that stand in for it."""

    def __init__(self, role: Role, engines: list[Engine], session: Session) -> None:
        self.role = role
        self.name = role.name
        self.engines = engines
        self.spec = engines[0].spec
        self.session = session
        own = session.settings.sampling.get(role.name, {})
        self.sampling = role.sampling | {"max_tokens": role.max_tokens} | own
        self.first_limit = None if "max_tokens" in own else role.first_limit
        self.sends_shapes = not OWN_CONSTRAINTS & own.keys()
        self.usage = Usage()
        self.recent_tokens: deque[int] = deque(maxlen=RECENT_REPLIES)
        self.first_replies = FirstReplies(role, session.journal)
        self.sample_reply = ""  # the last that was rejected

    async def ask[T](
        self,
        messages: list[Message],
        *,
        parse: Callable[[Reply], T] = finished_text,  # type: ignore[assignment]
        draws: int = 3,
        first_draw: int = 0,
        accept: Callable[[T], Awaitable[None]] | None = None,
        shape: Shape = None,
        earlier_shapes: Sequence[Shape] = (),
        prefix: str | None = None,
        opening: Callable[[Rejected], str | None] | None = None,
        watch: Watch | None = None,
        lenient: bool = False,
    ) -> T:
        """What `parse` makes of the first draw that neither it nor `accept` rejects. Else raises `NoGoodDraw`.

        Draws are numbered from `first_draw`, and the same number always gives the same reply.
        `parse` must have no side effects; it raises `Unreadable` for a reply that is not of the kind asked for.
        `shape` constrains the reply where the server allows; replies bought under `earlier_shapes` still count.
        Requests that open with the same long text should share a `prefix` name.
        `opening` gives the words with which to start the reasoning, after a rejection. `watch` stops a stream early.
        A `lenient` parser takes any words at all, so its replies are no evidence that the server is well.
        """
        sent_shape = shape if self.sends_shapes else None
        last = first_draw + draws - 1
        draw = rejection = None
        for number in range(first_draw, last + 1):
            request = Request("", messages, self.sampling, sent_shape, parse, prefix, number, number == last)
            request.watch = watch
            request.is_lenient = lenient
            if draw and rejection:
                request.follows_garbage = draw.is_garbage
                request.avoid = draw.lane if draw.is_unfinished else None
                request.opening = opening(rejection) if opening else None
            draw = await self._draw(request, self._keys(messages, [shape, *earlier_shapes], number))
            rejection = draw.rejection or await self._objection(accept, draw.value)
            if not rejection:
                return draw.value
            self.sample_reply = draw.reply.content or draw.reply.reasoning
            if rejection.reason in UNANSWERABLE:
                break
        assert draw and rejection
        raise NoGoodDraw(rejection, draw.reply)

    def has_reply(self, messages: list[Message], *, draw: int, shapes: Sequence[Shape] = (None,)) -> bool:
        """Whether that draw is in the journal."""
        replies = (self.session.journal.get(key) for _, key in self._keys(messages, shapes, draw))
        return any(reply and not reply.void for reply in replies)

    @property
    def usual_tokens(self) -> int:
        """Of a reply. Those seen so far say more than the role does."""
        if self.usage.requests:
            return self.usage.completion_tokens // self.usage.requests
        return min(self.role.usual_tokens, self.sampling["max_tokens"])

    def token_limit(self, engine: Engine) -> int:
        """How many tokens to ask for at first. A reply that needs more is asked for again."""
        full = self.sampling["max_tokens"]
        if not self.first_limit or not engine.is_metered:
            return full
        if len(self.recent_tokens) < ENOUGH_REPLIES and not NO_HIDDEN_REASONING.match(engine.spec.model):
            return full
        return min(full, max(self.first_limit, max(self.recent_tokens, default=0) * 3 // 2))

    def retire(self, engine: Engine, error: UnknownModel) -> None:
        """Move on to the role's next model. One that the user named has none."""
        if len(self.engines) == 1:
            raise error
        if engine is self.engines[-1]:
            names = ", ".join(other.spec.model for other in self.engines)
            raise UnknownModel(f"This account has none of {names}. Name a model with --{self.role.flag}.")
        engine.retire(error)

    def _keys(self, messages: list[Message], shapes: Sequence[Shape], draw: int) -> list[tuple[Engine, str]]:
        """Where the journal may have this draw. Stored journals depend on every byte of this."""
        keys = []
        for shape in shapes:
            asked = hashlib.sha256(encode_sorted([messages, self.sampling, shape, self.session.settings.seed, draw]))
            for engine in self.engines:
                keys.append((engine, hashlib.sha256(asked.digest() + engine.identity.encode()).hexdigest()[:32]))
        return keys

    async def _objection(self, accept: Callable[[Any], Awaitable[None]] | None, value: Any) -> Rejected | None:
        try:
            if accept:
                await accept(value)
        except Rejected as rejection:
            return rejection
        return None

    async def _draw(self, request: Request, keys: list[tuple[Engine, str]]) -> Draw:
        """One draw, bought once however many rows ask for it at the same time."""
        scope = SCOPE.get(None) or Scope()
        pending = self.session.pending
        name = keys[0][1]
        while name in pending:
            pending[name].append(asyncio.get_running_loop().create_future())
            await pending[name][-1]
        pending[name] = []
        try:
            engine, draw = await self._recall(request, keys, scope) or await self._fetch(request, keys, scope)
        finally:
            for twin in pending.pop(name):
                if not twin.done():
                    twin.set_result(None)
        self.usage.add(engine.public_name, draw.reply)
        scope.used.append((self.usage, engine.public_name, draw.reply))
        self.recent_tokens.append(draw.reply.completion_tokens)
        return draw

    async def _recall(
        self, request: Request, keys: list[tuple[Engine, str]], scope: Scope
    ) -> tuple[Engine, Draw] | None:
        for engine, key in keys:
            reply = self.session.journal.get(key)
            if not reply or reply.void:
                continue
            if scope.draw_anew and key not in self.session.redrawn:
                request.retries = reply.retries + 1
                return None
            # A prompt that was too long gets another try once the model has more room.
            if reply.finish == TOO_LONG and await engine.backend.context() not in (None, reply.context):
                continue
            await engine.check_before_reuse()
            engine.mark_cut_prompt(request, reply)
            request.key = key
            draw = Draw.of(reply, request)
            engine.control.consider(request, draw)
            if not request.is_lenient:
                self.first_replies.saw_recalled(draw)
            scope.used_journal = True
            return engine, draw
        return None

    async def _fetch(self, request: Request, keys: list[tuple[Engine, str]], scope: Scope) -> tuple[Engine, Draw]:
        if scope.journal_only:
            raise NotInJournal(self.name, likely_tokens(request.messages))
        request.likely_tokens = self.usual_tokens
        for engine, key in keys[: len(self.engines)]:
            request.key = key
            try:
                draw = await self._fetch_whole(engine, request)
                if not request.is_lenient and not self.first_replies.is_proven:
                    draw = await self._weigh_early(engine, request, draw)
            except UnknownModel as error:
                self.retire(engine, error)
                collected = await self._recall(request, keys, scope)  # from a batch that it had left open
                if collected:
                    return collected
                continue
            if scope.draw_anew:
                self.session.redrawn.add(key)
            return engine, draw
        raise AssertionError("retiring the last model raises")

    async def _weigh_early(self, engine: Engine, request: Request, draw: Draw) -> Draw:
        """A server may start out broken. Garbage that would cost a row is asked for again if it then answers well."""
        is_unexplained = draw.is_garbage and engine.backend.served and not engine.control.request
        await self.first_replies.saw_new(draw, engine)
        if not is_unexplained or not request.is_last_draw:
            return draw
        await self.session.wait_for_others(until=lambda: self.first_replies.is_proven)
        if not self.first_replies.is_proven:
            return draw
        self.session.journal.set_void(draw.reply, True)
        return await self._fetch_whole(engine, request)

    async def _fetch_whole(self, engine: Engine, request: Request) -> Draw:
        if engine.gone:
            raise engine.gone.with_traceback(None)
        earlier = self.session.journal.get(request.key) if self.first_limit else None
        if not (earlier and earlier.void and reached_limit(earlier)):
            request.limit = lambda: self.token_limit(engine)
        draw = await engine.fetch(request)
        while draw.reply.void:
            request.limit = None
            self.recent_tokens.append(2 * draw.reply.completion_tokens)
            draw = await engine.fetch(request)
        return draw


class NoGoodDraw(Rejected):
    """Every draw was rejected. This is the last one's verdict, with its reply."""

    def __init__(self, rejection: Rejected, reply: Reply) -> None:
        super().__init__(rejection.reason, rejection.detail)
        self.reply = reply
