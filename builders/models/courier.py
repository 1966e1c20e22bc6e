"""Gets one request answered through faults, and decides whose fault each is: the request's or the server's.

A server is well if it gives a good reply to something sent after the fault. Other traffic usually shows that. Where it
does not, and a row's fate hangs on it, a request that was answered well before is sent again as a control.
"""

import asyncio
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from time import monotonic
from uuid import uuid4

from builders.errors import BuildError, Failed
from builders.models.draw import Draw
from builders.models.lane import Lane
from builders.models.router import Router
from builders.models.types import Backend, Request, Stopping, TransientError, UnknownModel
from builders.text import say

MOST_FAULTS = 8
FAULTS_BEFORE_A_CONTROL = 3
MOST_RATE_LIMITS = 30
MOST_ITEMS_REFUSED_IN_A_ROW = 20
MOST_REPLICAS_ASKED = 3  # for one garbled draw
LONGEST_PAUSE = 30.0
OUTAGE_NOTICE_SECONDS = 1.0

Exchange = Callable[[Lane, Request, int], Awaitable[Draw]]  # sends, pays and journals; garbage is journalled as void


@dataclass(slots=True)
class Case:
    """What one request has met so far."""

    faults: int = 0
    rate_limits: int = 0
    fault_at: float = 0.0
    is_suspect: bool = False  # it failed again after others had succeeded, so its faults say nothing of the server
    had_second_chance: bool = False
    lanes: set[Lane] = field(default_factory=set)  # those that failed it
    garbled_by: list[Lane] = field(default_factory=list)
    refused_by: list[Lane] = field(default_factory=list)


class Control:
    """The cheapest request known to get a good reply."""

    def __init__(self) -> None:
        self.request: Request | None = None
        self.tokens = 0

    def consider(self, request: Request, draw: Draw) -> None:
        tokens = draw.reply.prompt_tokens + draw.reply.completion_tokens
        if not draw.rejection and not request.is_lenient and (not self.request or tokens < self.tokens):
            self.request = request
            self.tokens = tokens


class Courier:
    """Tries again, goes elsewhere, waits out outages, and gives up only on what is a request's own fault."""

    def __init__(self, name: str, backend: Backend, router: Router, exchange: Exchange, control: Control) -> None:
        self.name = name
        self.backend = backend
        self.router = router
        self.exchange = exchange
        self.control = control
        self.patience = router.hangs.patience
        self.controls: dict[Lane, asyncio.Task[bool]] = {}
        self.has_answered = False
        self.answered_at = monotonic()
        self.not_found = 0
        self.refused_items: set[str] = set()  # since the last good reply
        self.is_rate_limited = False
        self.outage_announced = False

    async def deliver(self, request: Request) -> Draw:
        """Garbage is returned only if it is the model's own answer to this request."""
        case = Case(is_suspect=request.follows_garbage)
        case.lanes.update(lane for lane in self.router.lanes if lane is request.avoid)
        while True:
            lane = await self.router.take_slot(request.prefix, avoid=case.lanes)
            try:
                draw = await self._send_in_slot(lane, request, case)
            except TransientError as fault:
                await self._recover(lane, case, fault)
            except Stopping:
                raise
            except Failed as refusal:
                if not self._another_may_take_it(lane, case):
                    await self._weigh_refusal(lane, request, refusal)
                    raise
            else:
                if await self._stands(lane, request, case, draw):
                    return draw

    async def _stands(self, lane: Lane, request: Request, case: Case, draw: Draw) -> bool:
        if draw.is_refusal:
            return not self._another_may_take_it(lane, case)
        if draw.is_garbage:
            return await self._garbage_stands(lane, request, case, draw)
        for other in case.refused_by:
            other.saw_fault(self.patience)
        return True

    def _another_may_take_it(self, lane: Lane, case: Case) -> bool:
        """One replica may have a shorter context, or be set up wrongly. A refusal costs nothing."""
        if lane not in case.refused_by:
            case.refused_by.append(lane)
        case.lanes = set(case.refused_by)
        has_untried = any(other not in case.lanes and not other.ailing for other in self.router.lanes)
        return has_untried and len(case.lanes) < MOST_REPLICAS_ASKED

    async def _send_in_slot(self, lane: Lane, request: Request, case: Case) -> Draw:
        try:
            return await self._send(lane, request, case.faults)
        finally:
            self.router.free_slot(lane)

    async def _send(self, lane: Lane, request: Request, faults: int) -> Draw:
        sent = monotonic()
        try:
            draw = await self.exchange(lane, request, faults)
        except UnknownModel as error:
            if await self._is_gone(lane):
                raise
            raise TransientError(str(error)) from None
        if not draw.is_in_doubt and not request.is_lenient:
            lane.saw_good_reply(sent)
            self.control.consider(request, draw)
            self.has_answered = True
            self.answered_at = monotonic()
            self.refused_items.clear()
            self.outage_announced = False
        return draw

    async def _is_gone(self, lane: Lane) -> bool:
        """Gateways answer 404 by mistake, and for one stopped replica, so one such answer is not believed."""
        self.not_found += 1
        if len(self.router.lanes) > 1:
            return False
        if self.has_answered:
            return lane.ailing and await self.backend.is_withdrawn()
        return self.not_found > 1 and not lane.flights

    async def _recover(self, lane: Lane, case: Case, fault: TransientError) -> None:
        """Wait until another try is due. Raises if there is to be none."""
        if fault.rate_limit:
            await self._weigh_rate_limit(lane, case, fault)
        else:
            await self._weigh_fault(lane, case, fault)
        pause = min(self.patience, LONGEST_PAUSE) * 2 ** min(0, case.faults + case.rate_limits - MOST_FAULTS)
        await asyncio.sleep(fault.wait + pause * random.uniform(0.5, 1))

    async def _weigh_rate_limit(self, lane: Lane, case: Case, fault: TransientError) -> None:
        self.is_rate_limited = True
        lane.capacity.saw_rate_limit()
        case.rate_limits += 1
        if case.rate_limits >= MOST_RATE_LIMITS and monotonic() - self.answered_at > self.patience:
            if await self._is_well(lane, monotonic()):
                raise Failed(f"{fault}, after {case.rate_limits} tries")
            raise BuildError(f"only rate limits have come for {self.patience:.0f} s ({fault})")

    async def _weigh_fault(self, lane: Lane, case: Case, fault: TransientError) -> None:
        if case.faults and any(other.proven_at > case.fault_at for other in self.router.lanes):
            case.is_suspect = True
        case.faults += 1
        lane.gone = fault.gone
        await self._blame(lane, case, str(fault))
        is_spent = case.faults >= MOST_FAULTS
        is_unclear = case.faults >= FAULTS_BEFORE_A_CONTROL and lane.ailing and not case.is_suspect
        if not is_spent and not is_unclear:
            return
        if not await self._is_well(lane, case.fault_at):
            if not self.router.served:
                raise BuildError(f"no request has been answered in {case.faults} tries ({fault})")
            case.faults = FAULTS_BEFORE_A_CONTROL
            case.is_suspect = False
        elif is_spent and (case.is_suspect or not self.router.served):
            raise Failed(f"{fault}, after {case.faults} tries")

    async def _weigh_refusal(self, lane: Lane, request: Request, refusal: Failed) -> None:
        """Stop the build if the server refuses everything."""
        self.refused_items.add(request.prefix or request.key)
        if len(self.refused_items) >= MOST_ITEMS_REFUSED_IN_A_ROW and not await self._is_well(lane, monotonic()):
            raise BuildError(f"every request is refused ({refusal})")

    async def _garbage_stands(self, lane: Lane, request: Request, case: Case, draw: Draw) -> bool:
        if not self.router.served:
            return True
        # A redraw's faults are not counted against the lane, so they hide an outage that began with the build.
        is_all_garbage = request.is_last_draw and request.follows_garbage and not self.control.request
        in_a_run = lane.ailing or is_all_garbage
        await self._blame(lane, case, f"its replies are empty or unreadable, as in {draw.reply.content[:200]!r}")
        case.garbled_by.append(lane)
        case.lanes = set(case.garbled_by)
        if len(case.garbled_by) < min(MOST_REPLICAS_ASKED, len(self.router.lanes)):
            return False
        await self._wait_for_news(lane, case.fault_at)
        if not self.control.request:  # nothing was ever readable, which is for the stage to judge
            return True
        in_a_run = in_a_run or lane.fell_ill >= case.fault_at
        if (in_a_run or request.is_last_draw) and not await self._is_well(lane, case.fault_at):
            case.is_suspect = False
            return False
        if in_a_run and not case.had_second_chance:  # the outage may have ended just now
            case.had_second_chance = True
            case.is_suspect = True
            return False
        return True

    async def _blame(self, lane: Lane, case: Case, cause: str) -> None:
        """Count a fault against the lane. Raises once every lane has been failing for too long."""
        case.fault_at = monotonic()
        case.lanes.add(lane)
        if all(other.gone for other in self.router.lanes):
            raise BuildError(cause)
        if case.is_suspect or not self.router.served:
            return
        lane.saw_fault(self.patience)
        if not all(other.ailing for other in self.router.lanes):
            return
        seconds = monotonic() - max(other.fell_ill for other in self.router.lanes)
        if seconds > self.patience:
            if await self._is_well(lane, case.fault_at):  # every probe may have been a row that always fails
                return
            raise BuildError(f"no server has answered well for {self.patience:.0f} s ({cause})")
        if seconds > OUTAGE_NOTICE_SECONDS and not self.outage_announced:
            self.outage_announced = True
            say(f"{self.name} is failing ({cause}). Waiting up to {self.patience:.0f} s for it; see --patience.")

    async def _is_well(self, lane: Lane, since: float) -> bool:
        if not self.router.served:
            await asyncio.sleep(0)  # the rest of a batch has come too, and is read first
            return self.has_answered or bool(self.control.request)
        await self._wait_for_news(lane, since)
        while lane.proven_at <= since:  # a control that is out already may be older than the fault
            if not self.control.request:
                return False
            if lane not in self.controls or self.controls[lane].done():
                self.controls[lane] = asyncio.create_task(self._send_control(lane, self.control.request))
            if not await asyncio.shield(self.controls[lane]):
                return False
        return True

    async def _wait_for_news(self, lane: Lane, since: float) -> None:
        """Wait for as long as other requests may yet show the lane to be well."""
        while lane.proven_at <= since and self._has_news_coming(lane, since):
            await asyncio.sleep(0.02)

    def _has_news_coming(self, lane: Lane, since: float) -> bool:
        if not self.control.request and any(flight.sent < max(since, lane.fell_ill) for flight in lane.flights):
            return True  # faults come quickly, so the first good reply may be long after them
        if lane.ailing or len(self.refused_items) >= MOST_ITEMS_REFUSED_IN_A_ROW:
            return False
        is_sending = lane.busy > len(lane.flights) or any(flight.sent > since for flight in lane.flights)
        return is_sending or bool(lane.queue) or bool(self.router.unplaced)

    async def _send_control(self, lane: Lane, known: Request) -> bool:
        request = replace(known, key=f"{known.key[:8]} control {uuid4().hex}", limit=None)
        try:
            draw = await self._send(lane, request, faults=0)
        except Stopping:
            raise
        except TransientError, Failed:
            return False
        return not draw.is_in_doubt
