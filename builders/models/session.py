"""What all the models of one run share."""

import asyncio
from dataclasses import dataclass, field

from builders.models.budget import Budget
from builders.models.journal import Journal
from builders.models.settings import ModelSettings, Spec


@dataclass
class Session:
    """The run's settings, journal and budget, and the state of its traffic."""

    settings: ModelSettings
    journal: Journal
    budget: Budget | None
    specs: list[Spec] = field(default_factory=list)  # of every declared model
    with_own_turn: set[Spec] = field(default_factory=set)  # the models that play only such roles
    pending: dict[str, list[asyncio.Future[None]]] = field(default_factory=dict)  # by key: who waits for that reply
    redrawn: set[str] = field(default_factory=set)  # the keys that --retry has drawn anew in this run
    new_tokens: int = 0
    stopping: bool = False  # nothing more is sent

    def sharing_gpus_with(self, spec: Spec) -> list[Spec]:
        """The model itself among them."""
        if spec in self.with_own_turn:
            return [spec]
        return [other for other in self.specs if other not in self.with_own_turn]
