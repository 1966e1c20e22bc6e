"""All the models of one build. Stages that name the same model share one engine."""

import asyncio
import resource
from collections.abc import Sequence
from contextlib import suppress
from itertools import dropwhile, pairwise
from time import monotonic
from typing import Any

from builders.errors import InputError
from builders.models.cost import Budget
from builders.models.engine import Engine
from builders.models.journal import Journal
from builders.models.settings import ModelSettings, Spec
from builders.models.stage import Stage
from builders.models.types import UnknownModel

BACKLOG = 512  # requests kept waiting, so that a freed slot is never idle and memory stays flat
RESERVED_FILES, DRAIN_SECONDS = 40, 10


class Pool:
    def __init__(self, settings: ModelSettings, journal: Journal) -> None:
        self.settings, self.journal = settings, journal
        self.budget = None if settings.budget is None else Budget(settings.budget, journal)
        self.engines: dict[Spec, Engine] = {}
        self.stages: dict[str, Stage] = {}
        self.pending: dict[str, asyncio.Event] = {}  # by journal key
        self.in_flight = self.new_tokens = 0
        self.stopping = False  # nothing more is sent

    def stage(self, name: str, models: Sequence[str], usual_tokens: int, **sampling: Any) -> Stage:
        """Declare a stage: its model, then any that stand in if the account lacks it.

        Nothing is checked or loaded until a reply is missing from the journal.
        """
        chain = []
        for text in models:
            spec = Spec.parse(text, name.replace("_", "-"))
            if spec.backend == "classifier" and name != "refusal_model":
                raise InputError(f"--{name}: a classifier cannot write text.")
            if spec not in self.engines:
                self.engines[spec] = Engine(spec, self)
            self.engines[spec].stages.append(name)
            chain.append(self.engines[spec])
        for engine, successor in pairwise(chain):
            engine.successor = successor
        sampling |= self.settings.sampling.get(name, {})
        self.stages[name] = Stage(name, self, chain, sampling, usual_tokens)
        return self.stages[name]

    async def check_from(self, first: Engine) -> None:
        """Before a model loads, check it and those of the later stages. Earlier ones may have nothing left to do."""
        in_order = [self.stages[name] for name in self.settings.STAGES if name in self.stages]
        ahead, missing = list(dropwhile(lambda stage: first not in stage.engines, in_order)), []
        for stage in ahead:
            try:
                stage.engines[0].check_setup()
            except InputError as error:
                missing.append(str(error))
        if missing:
            raise InputError("\n\n".join(dict.fromkeys(missing)))
        for stage in ahead:
            for engine in stage.engines:
                try:
                    await engine.check()
                    break
                except UnknownModel as error:
                    stage.retire(engine, error)

    @property
    def most_sockets(self) -> int:
        """How many connections one model may hold under the open-file limit, raised as far as it goes."""
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 65_536)), hard))
        models = len({stage.engines[0] for stage in self.stages.values()})
        return max(1, (resource.getrlimit(resource.RLIMIT_NOFILE)[0] - RESERVED_FILES) // models)

    async def wait_for_room(self) -> None:
        await asyncio.sleep(0)
        while len(self.pending) - self.in_flight > BACKLOG:
            await asyncio.sleep(0.02)

    async def drain(self) -> None:
        """Give replies that are already being paid for a moment to reach the journal."""
        deadline = monotonic() + min(self.settings.patience, DRAIN_SECONDS)
        while self.in_flight and monotonic() < deadline:
            await asyncio.sleep(0.01)

    async def close(self) -> None:
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await asyncio.gather(*(engine.close() for engine in self.engines.values()))
