"""One replica as the router sees it: its queue, its requests in flight and its health."""

import asyncio
import math
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field
from time import monotonic

from builders.models.capacity import Capacity
from builders.models.types import Pulse, Replica

FAILURES_BEFORE_REST = 5
SHORTEST_REST = 0.05
LONGEST_REST = 10


@dataclass(eq=False, slots=True)
class Waiter:
    """A request that waits for a slot."""

    prefix: object
    granted: asyncio.Future[Lane]
    avoid: Collection[Lane]  # those that failed it


@dataclass(eq=False, slots=True)
class Flight:
    """A request that its server has."""

    sent: float
    queued_until: float  # the last reply to an earlier request: until then this one may have been queueing
    tokens: int  # the most that its reply may have
    leeway: int  # a request that timed out may only have been slow, so each try gets longer
    pulse: Pulse
    deadline: asyncio.Timeout


@dataclass(eq=False)
class Lane:
    """After a run of faults a lane is ailing: it gets one request at a time, with rests between."""

    replica: Replica
    capacity: Capacity
    busy: int = 0
    queue: deque[Waiter] = field(default_factory=deque)
    flights: set[Flight] = field(default_factory=set)
    earliest_answered: float = math.inf  # when the oldest request answered since the last tick was sent
    proven_at: float = 0.0  # when the newest request that got a good reply was sent
    failures: int = 0  # in a row
    unfinished: int = 0  # replies in a row
    fell_ill: float = 0.0
    resting_until: float = 0.0
    gone: bool = False

    @property
    def ailing(self) -> bool:
        return self.failures >= FAILURES_BEFORE_REST

    def is_awake(self, now: float) -> bool:
        return max(self.resting_until, self.replica.paused_until) <= now

    def flights_from_before_illness(self) -> int:
        return sum(flight.sent < self.fell_ill for flight in self.flights)

    def saw_good_reply(self, sent: float) -> None:
        self.failures = 0
        self.resting_until = 0.0
        self.proven_at = max(self.proven_at, sent)

    def saw_fault(self, patience: float) -> None:
        now = monotonic()
        self.failures += 1
        if self.failures == FAILURES_BEFORE_REST:
            self.fell_ill = now
        if self.ailing:
            rest = max(SHORTEST_REST, (now - self.fell_ill) / 4)
            self.resting_until = now + min(rest, LONGEST_REST, patience / 4)
