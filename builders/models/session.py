"""What all the models of one run share."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field

from builders.models.budget import Budget
from builders.models.journal import Journal
from builders.models.settings import ModelSettings, Spec

LOOK_SECONDS = 0.02
IDLE_LOOKS = 10  # between its steps, a row has no draw pending for a few turns of the event loop


@dataclass
class Session:
    """The run's settings, journal and budget, and the state of its traffic."""

    settings: ModelSettings
    journal: Journal
    budget: Budget | None
    specs: list[Spec] = field(default_factory=list)  # of every declared model
    with_own_turn: set[Spec] = field(default_factory=set)  # the models that play only such roles
    pending: dict[str, list[asyncio.Future[None]]] = field(default_factory=dict)  # by key: who waits for that reply
    parked: int = 0  # the pending draws that only wait for what the others will show
    redrawn: set[str] = field(default_factory=set)  # the keys that --retry has drawn anew in this run
    new_tokens: int = 0
    stopping: bool = False  # nothing more is sent

    async def wait_for_others(self, until: Callable[[], bool]) -> None:
        """Park a pending draw for so long, or until no other is under way."""
        idle_looks = 0
        self.parked += 1
        try:
            while not until() and idle_looks < IDLE_LOOKS:
                await asyncio.sleep(LOOK_SECONDS)
                idle_looks = idle_looks + 1 if len(self.pending) == self.parked else 0
        finally:
            self.parked -= 1

    def sharing_gpus_with(self, spec: Spec) -> list[Spec]:
        """The model itself among them."""
        if spec in self.with_own_turn:
            return [spec]
        return [other for other in self.specs if other not in self.with_own_turn]
