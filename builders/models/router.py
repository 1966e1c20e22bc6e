"""Shares one model's requests among its replicas. It knows nothing of journals, money or protocols."""

import asyncio
import math
import random
from collections import OrderedDict, deque
from collections.abc import Callable, Collection, Sequence
from time import monotonic

from builders.models.capacity import Capacity
from builders.models.hangs import Hangs
from builders.models.lane import Flight, Lane, Waiter
from builders.models.types import BYTES_A_TOKEN, Backend, Pulse, Replica, Reply, Request, TransientError

REMEMBERED_PREFIXES = 50_000
RUNNING_DRY = 0.6  # share of its limit below which a lane takes another's work
TICK_SECONDS = 0.1


class Router:
    """Requests with one prefix go to the replica that has it cached, while that replica keeps up."""

    def __init__(self, replicas: Sequence[Replica], backend: Backend, *, most: int, fixed: bool, patience: float):
        """There are at most `most` requests in flight. Unless that is `fixed`, each lane finds its own limit."""
        self.lanes = [Lane(replica, Capacity(backend.slots)) for replica in replicas]
        self.served = backend.served
        self.most = most
        self.fixed = fixed
        self.hangs = Hangs(patience, backend.is_slow_to_answer)
        self.unplaced: OrderedDict[object, deque[Waiter]] = OrderedDict()
        self.homes: OrderedDict[object, Lane] = OrderedDict()
        self.loop = asyncio.get_running_loop()
        self.dispatch_due = False
        self.holds = 0
        self.tick_due = monotonic()
        self.ticker = self.loop.call_soon(self._tick)

    async def take_slot(self, prefix: str | None, avoid: Collection[Lane]) -> Lane:
        """Wait for room, if possible on a lane that has not already failed this request."""
        waiter = Waiter(prefix or object(), self.loop.create_future(), avoid)
        home = self.homes.get(prefix)
        if avoid:
            home = min(self.lanes, key=lambda lane: (lane.ailing, lane in avoid, lane is not home, len(lane.queue)))
        if home:
            home.queue.append(waiter)
        else:
            self.unplaced.setdefault(waiter.prefix, deque()).append(waiter)
        self._dispatch_soon()
        try:
            return await waiter.granted
        except asyncio.CancelledError:
            if not waiter.granted.cancelled():
                self.free_slot(waiter.granted.result())
            raise

    def free_slot(self, lane: Lane) -> None:
        lane.busy -= 1
        self._dispatch_soon()

    async def send(self, lane: Lane, request: Request, faults: int) -> Reply:
        sent = monotonic()
        request.pulse = Pulse()
        flight = Flight(sent, sent, request.sampling["max_tokens"], 2**faults, request.pulse, asyncio.timeout(None))
        lane.flights.add(flight)
        in_flight = len(lane.flights)
        try:
            async with flight.deadline:
                reply = await lane.replica.send(request)
        except TimeoutError:
            raise TransientError(f"the server fell silent for {monotonic() - sent:.0f} s", maybe_billed=True) from None
        finally:
            lane.flights.discard(flight)
        lane.earliest_answered = min(lane.earliest_answered, sent)
        if self.served and (reply.content or reply.reasoning):
            tokens = reply.completion_tokens or len(reply.content) // BYTES_A_TOKEN + 1
            seconds = monotonic() - sent
            self.hangs.saw_reply(flight, tokens, seconds)
            lane.capacity.saw_reply(tokens, seconds, in_flight)
        return reply

    def flights(self) -> list[Flight]:
        return [flight for lane in self.lanes for flight in tuple(lane.flights)]

    async def hold_back(self, until: Callable[[], bool]) -> None:
        """Send nothing new for so long."""
        self.holds += 1
        try:
            while not until():
                await asyncio.sleep(TICK_SECONDS)
        finally:
            self.holds -= 1

    def close(self) -> None:
        self.ticker.cancel()

    def _tick(self) -> None:
        """Time out hung requests, and wake replicas whose pause is over."""
        now = monotonic()  # read once, so that a stall in the middle of this tick shows in the next
        if self.served:
            self._excuse_own_stall(now)
            for lane in self.lanes:
                self._time_out_hung(lane, now)
        self._dispatch()
        self.tick_due = now + TICK_SECONDS
        self.ticker = self.loop.call_later(TICK_SECONDS, self._tick)

    def _excuse_own_stall(self, now: float) -> None:
        """While this process stood still, as after Ctrl-Z, it was we who did not listen."""
        if now - self.tick_due < self.hangs.shortest / 2:
            return
        for flight in self.flights():
            flight.queued_until = now
            if flight.pulse.last_heard:
                flight.pulse.last_heard = now

    def _time_out_hung(self, lane: Lane, now: float) -> None:
        for flight in lane.flights:
            if flight.sent >= lane.earliest_answered:
                flight.queued_until = now
            if self.hangs.is_hung(flight, now) and not flight.deadline.expired():
                flight.deadline.reschedule(0)
        lane.earliest_answered = math.inf

    def _dispatch_soon(self) -> None:
        # Deferred, so that the turns of a conversation are all queued before any is placed.
        if not self.dispatch_due:
            self.dispatch_due = True
            self.loop.call_soon(self._dispatch)

    def _limit(self, lane: Lane) -> int:
        if lane.ailing:  # one probe at a time, whatever is still hanging from before
            return 1 + lane.flights_from_before_illness()
        if self.fixed:
            return math.ceil(self.most / sum(not other.ailing for other in self.lanes))
        return lane.capacity.limit

    def _dispatch(self) -> None:
        self.dispatch_due = False
        now = monotonic()
        awake = [lane for lane in self.lanes if lane.is_awake(now)]
        room = self.most - sum(lane.busy for lane in self.lanes)
        while awake and room > 0 and not self.holds:
            lane = min(awake, key=lambda lane: lane.busy / self._limit(lane))
            if lane.busy >= self._limit(lane):
                return
            if not self._find_work(lane):
                awake.remove(lane)
                continue
            granted = lane.queue.popleft().granted
            if not granted.cancelled():
                granted.set_result(lane)
                lane.busy += 1
                room -= 1

    def _find_work(self, lane: Lane) -> bool:
        if lane.ailing:  # its faults may be those of one conversation, so the probe is another
            lane.queue.rotate(random.randrange(len(lane.queue) + 1))
            if self.unplaced:
                lane.queue.extendleft(self.unplaced.popitem(last=False)[1])
        return bool(lane.queue) or self._adopt(lane) or self._steal(lane)

    def _adopt(self, lane: Lane) -> bool:
        """Give the lane work that has no home: first what a failing replica holds, then the next new prefix."""
        orphaned = next((other for other in self.lanes if other.ailing and other.queue), None)
        if orphaned:
            lane.queue = orphaned.queue
            orphaned.queue = deque()
        elif self.unplaced:
            lane.queue = self.unplaced.popitem(last=False)[1]
        self._settle(lane)
        return bool(lane.queue)

    def _steal(self, lane: Lane) -> bool:
        """Moving work costs a prefill, so a lane takes another's only when it is running dry."""
        fullest = max(self.lanes, key=lambda other: len(other.queue))
        if fullest.queue and lane.failures <= fullest.failures and lane.busy <= RUNNING_DRY * self._limit(lane):
            half = [fullest.queue.pop() for _ in range(math.ceil(len(fullest.queue) / 2))]
            for waiter in reversed(half):
                taker = fullest if lane in waiter.avoid else lane
                taker.queue.append(waiter)
            self._settle(lane)
        return bool(lane.queue)

    def _settle(self, lane: Lane) -> None:
        self.homes.update((waiter.prefix, lane) for waiter in lane.queue if isinstance(waiter.prefix, str))
        while len(self.homes) > REMEMBERED_PREFIXES:
            self.homes.popitem(last=False)
