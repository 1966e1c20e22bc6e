"""Shares one model's requests among its replicas. It knows nothing of journals, money or protocols."""

import asyncio
import math
from collections import OrderedDict, deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from time import monotonic

from builders.errors import BuildError
from builders.models.capacity import Capacity
from builders.models.types import Backend, Passing, Replica, Reply, Request, UnknownModel

FAILURES_BEFORE_REST = 5
REMEMBERED_PREFIXES = 50_000


@dataclass(eq=False)
class Waiter:
    prefix: object
    granted: "asyncio.Future[Lane]"


@dataclass(eq=False)
class Flight:
    sent: float
    quiet_since: float  # the last reply to an earlier request: until then this one may have been queueing
    tokens: int
    deadline: asyncio.Timeout


@dataclass(eq=False)
class Lane:
    replica: Replica
    capacity: Capacity
    busy: int = 0
    queue: deque[Waiter] = field(default_factory=deque)
    flights: set[Flight] = field(default_factory=set)
    earliest_answered: float = math.inf
    failures: int = 0  # in a row
    ailing_since: float = 0.0
    resting_until: float = 0.0

    @property
    def ailing(self) -> bool:
        return self.failures >= FAILURES_BEFORE_REST


class Router:
    def __init__(self, replicas: Sequence[Replica], backend: Backend, most: int, fixed: bool, patience: float) -> None:
        self.lanes = [Lane(replica, Capacity(backend.slots)) for replica in replicas]
        self.served, self.most, self.fixed, self.patience = backend.served, most, fixed, patience
        self.unplaced: OrderedDict[object, deque[Waiter]] = OrderedDict()
        self.homes: OrderedDict[object, Lane] = OrderedDict()
        self.seconds, self.tokens = 0.0, 0
        self.loop = asyncio.get_running_loop()
        self.dispatch_due = False
        self.ticker = self.loop.call_soon(self._tick)

    @asynccontextmanager
    async def slot(self, prefix: str | None, retry: bool) -> AsyncIterator[Lane]:
        """Wait for room. Requests with one `prefix` go to the replica that has it cached, while it keeps up."""
        waiter = Waiter(prefix or object(), self.loop.create_future())
        home = self.homes.get(prefix)
        if retry and (not home or home.failures):
            home = min(self.lanes, key=lambda lane: (lane.failures, len(lane.queue)))
        (home.queue if home else self.unplaced.setdefault(waiter.prefix, deque())).append(waiter)
        self._dispatch_soon()
        try:
            yield await waiter.granted
        finally:
            if waiter.granted.done() and not waiter.granted.cancelled():
                waiter.granted.result().busy -= 1
                self._dispatch_soon()

    async def send(self, lane: Lane, request: Request, tries: int) -> Reply:
        sent, in_flight = monotonic(), len(lane.flights) + 1
        # A request that timed out may only have been slow, so each try gets longer.
        flight = Flight(sent, sent, request.sampling["max_tokens"] << tries, asyncio.timeout(None))
        lane.flights.add(flight)
        try:
            try:
                async with flight.deadline:
                    reply = await lane.replica.send(request)
            except TimeoutError:
                raise Passing(f"no reply in {monotonic() - sent:.0f} s", maybe_billed=True) from None
            except UnknownModel as error:  # a proxy says the same of one stopped replica
                raise (Passing(str(error)) if len(self.lanes) > 1 else error) from None
        except Passing as fault:
            self._saw_fault(lane, fault)
            raise
        finally:
            lane.flights.discard(flight)
        lane.failures, lane.resting_until = 0, 0.0
        lane.earliest_answered = min(lane.earliest_answered, sent)
        if self.served and reply.content + reply.reasoning:
            tokens, seconds = reply.completion_tokens or len(reply.content) // 4 + 1, monotonic() - sent
            self.seconds, self.tokens = self.seconds + seconds, self.tokens + tokens
            lane.capacity.saw_reply(tokens, seconds, in_flight)
        return reply

    def close(self) -> None:
        self.ticker.cancel()

    def _saw_fault(self, lane: Lane, fault: Passing) -> None:
        now = monotonic()
        if fault.rate_limit:
            lane.capacity.saw_rate_limit()
            return
        if not self.served:
            return
        if not lane.ailing:
            lane.ailing_since = now
        lane.failures += 1
        if lane.ailing:
            lane.resting_until = now + min(self.patience / 4, max(0.1, now - lane.ailing_since))
        if all(other.ailing and now - other.ailing_since > self.patience for other in self.lanes):
            raise BuildError(f"no server has answered for {self.patience:.0f} s ({fault})")

    def _tick(self) -> None:
        """Time out hung requests, and wake replicas whose pause is over."""
        now = monotonic()
        for lane in self.lanes if self.served else ():
            for flight in lane.flights:
                if flight.sent >= lane.earliest_answered:
                    flight.quiet_since = now
                longest = 2 * flight.tokens * self.seconds / self.tokens if self.tokens else 60 * self.patience
                if now - flight.quiet_since > max(self.patience, longest) and not flight.deadline.expired():
                    flight.deadline.reschedule(0)
            lane.earliest_answered = math.inf
        self._dispatch()
        self.ticker = self.loop.call_later(0.1, self._tick)

    def _dispatch_soon(self) -> None:
        # Deferred, so that the turns of a conversation are all queued before any is placed.
        if not self.dispatch_due:
            self.dispatch_due = True
            self.loop.call_soon(self._dispatch)

    def _limit(self, lane: Lane) -> int:
        if lane.ailing:  # one probe at a time, whatever is still hanging from before
            return 1 + sum(flight.sent < lane.ailing_since for flight in lane.flights)
        if self.fixed:
            return math.ceil(self.most / sum(not other.ailing for other in self.lanes))
        return lane.capacity.limit

    def _dispatch(self) -> None:
        self.dispatch_due, now = False, monotonic()
        awake = [lane for lane in self.lanes if max(lane.resting_until, lane.replica.paused_until) <= now]
        room = self.most - sum(lane.busy for lane in self.lanes)
        while awake and room > 0:
            lane = min(awake, key=lambda lane: lane.busy / self._limit(lane))
            if lane.busy >= self._limit(lane):
                return
            if not (lane.queue or self._adopt(lane) or self._steal(lane)):
                awake.remove(lane)
            elif not (granted := lane.queue.popleft().granted).cancelled():
                granted.set_result(lane)
                lane.busy += 1
                room -= 1

    def _adopt(self, lane: Lane) -> bool:
        """Give the lane work that has no home: first what a failing replica holds, then the next new prefix."""
        orphaned = next((other for other in self.lanes if other.ailing and other.queue), None)
        if orphaned:
            lane.queue, orphaned.queue = orphaned.queue, lane.queue
        elif self.unplaced:
            lane.queue = self.unplaced.popitem(last=False)[1]
        self._settle(lane)
        return bool(lane.queue)

    def _steal(self, lane: Lane) -> bool:
        """Moving work costs a prefill, so a lane takes another's only when it is running dry."""
        fullest = max(self.lanes, key=lambda other: len(other.queue))
        if fullest.queue and lane.failures <= fullest.failures and lane.busy <= 0.6 * self._limit(lane):
            lane.queue.extendleft(fullest.queue.pop() for _ in range(math.ceil(len(fullest.queue) / 2)))
            self._settle(lane)
        return bool(lane.queue)

    def _settle(self, lane: Lane) -> None:
        self.homes.update((waiter.prefix, lane) for waiter in lane.queue if isinstance(waiter.prefix, str))
        while len(self.homes) > REMEMBERED_PREFIXES:
            self.homes.popitem(last=False)
