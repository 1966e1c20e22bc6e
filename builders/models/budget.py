"""The cap on what a build may spend."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from builders.errors import BuildError, Failed
from builders.models.journal import Journal
from builders.models.types import TransientError


class Budget:
    """A request is sent only if its worst case fits beside all that is spent or in flight."""

    def __init__(self, cap: float, journal: Journal, patience: float) -> None:
        self.cap = cap
        self.journal = journal
        self.patience = patience
        self.spent = journal.spent()
        self.holds = journal.holds()  # for requests that got no answer
        self.held = sum(self.holds.values())
        self.in_flight = 0
        self.reserved = 0.0
        self.collections: set[asyncio.Task[None]] = set()  # of batches that an earlier run left open
        self.turn = asyncio.Lock()
        self.settled = asyncio.Event()

    @asynccontextmanager
    async def reserve(self, name: str, *, worst: float, if_unanswered: float) -> AsyncIterator[None]:
        """A `name` that an earlier run left held is the same request, in a batch that is still open."""
        if name in self.holds:
            self.held -= self.holds.pop(name)
        else:
            await self._wait_for(worst)
        self.in_flight += 1
        self.reserved += worst
        maybe_billed = True
        try:
            self.journal.hold(name, if_unanswered)
            yield
            maybe_billed = False
        except TransientError as fault:
            maybe_billed = fault.maybe_billed
            raise
        except Failed, BuildError:
            maybe_billed = False
            raise
        finally:
            self.in_flight -= 1
            self.reserved -= worst
            self.settled.set()
            if maybe_billed:
                self.holds[name] = if_unanswered
                self.held += if_unanswered
            else:
                self.journal.release(name)

    def release(self, name: str) -> None:
        """End the hold on a request of a batch that has ended, if this run never asked for it."""
        if name in self.holds:
            self.held -= self.holds.pop(name)
            self.journal.release(name)

    async def _wait_for(self, usd: float) -> None:
        async with self.turn:
            while not self._fits(usd):
                if self.in_flight:
                    self.settled.clear()
                    await self.settled.wait()
                elif self.collections:  # a batch is held at its worst case, and will have cost less
                    await asyncio.wait(self.collections, timeout=self.patience)
                    self.collections = set()
                else:
                    raise BuildError(self._exhausted(usd))

    def _fits(self, usd: float) -> bool:
        return self.spent + self.held + self.reserved + usd <= self.cap

    def _exhausted(self, usd: float) -> str:
        held = f", ${self.held:.4f} may have been billed for unanswered requests" if self.holds else ""
        return (
            f"the budget of ${self.cap:g} is reached: ${self.spent:.4f} is spent{held}, "
            f"and the next request could cost ${usd:.4f}. Raise --budget to go on"
        )
