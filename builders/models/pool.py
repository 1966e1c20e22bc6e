"""All the models of one run."""

import asyncio
from collections.abc import Collection
from itertools import dropwhile, pairwise
from time import monotonic

from builders.errors import InputError
from builders.models.budget import Budget
from builders.models.engine import Engine
from builders.models.journal import Journal
from builders.models.lane import Flight
from builders.models.model import Model
from builders.models.session import Session
from builders.models.settings import ModelSettings, Role, Spec
from builders.models.types import BYTES_A_TOKEN, UnknownModel
from builders.text import say

BACKLOG = 512  # requests kept waiting, so that a freed slot is never idle and memory stays flat
BACKLOG_BEHIND_GPUS = 100_000  # for an API, while our own GPUs would otherwise wait for it


class Pool:
    """Nothing is checked or loaded until a reply is missing from the journal."""

    def __init__(self, settings: ModelSettings, journal: Journal) -> None:
        budget = None if settings.budget is None else Budget(settings.budget, journal, settings.patience)
        self.session = Session(settings, journal, budget)
        self.settings = settings
        self.engines: dict[Spec, Engine] = {}
        self.models: dict[str, Model] = {}

    def model(self, role: Role) -> Model:
        if role.name not in self.models:
            engines = [self._engine(role, name) for name in self.settings.models_for(role)]
            for engine, successor in pairwise(engines):
                engine.successor = successor
            if engines[0].spec not in self.session.specs:
                self.session.specs.append(engines[0].spec)
            self.models[role.name] = Model(role, engines, self.session)
            sharing = {model.spec for model in self.models.values() if not model.role.has_own_turn}
            self.session.with_own_turn = set(self.session.specs) - sharing
        return self.models[role.name]

    def _engine(self, role: Role, name: str) -> Engine:
        if name == "none":
            raise InputError(f"This build needs a model: give --{role.flag} MODEL.")
        spec = Spec.parse(name, role.flag)
        if spec.backend == "classifier" and not role.takes_classifier:
            raise InputError(f"--{role.flag}: a classifier cannot write text.")
        if spec not in self.engines:
            self.engines[spec] = Engine(spec, self.session, self._prepare_for)
        self.engines[spec].stages.append(role.name)
        return self.engines[spec]

    def in_order(self) -> list[Model]:
        """The declared models, as an item meets them."""
        return [self.models[role.name] for role in self.settings.ROLES if role.name in self.models]

    async def _prepare_for(self, starting: Engine) -> None:
        if starting.spec in self.session.with_own_turn and starting.spec.backend != "openai":
            await asyncio.gather(*(engine.close() for engine in self.on_our_gpus() if engine is not starting))
        await self._check_from(starting)

    async def _check_from(self, first: Engine) -> None:
        """Before a model loads, check it and those of the later stages. Earlier ones may have nothing left to do."""
        ahead = list(dropwhile(lambda model: first not in model.engines, self.in_order()))
        missing = []
        for model in ahead:
            try:
                model.engines[0].check_setup()
            except InputError as error:
                missing.append(str(error))
        if missing:
            raise InputError("\n\n".join(dict.fromkeys(missing)))
        for model in ahead:
            for engine in model.engines:
                try:
                    await engine.check()
                    break
                except UnknownModel as error:
                    model.retire(engine, error)

    def on_our_gpus(self) -> list[Engine]:
        return [engine for engine in self.engines.values() if engine.spec.backend == "vllm" and engine.starting]

    async def wait_for_room(self) -> None:
        await asyncio.sleep(0)
        while self._is_backed_up() and not self.session.stopping:
            await asyncio.sleep(0.02)

    def _is_backed_up(self) -> bool:
        for engine in self.engines.values():
            if engine.waiting > BACKLOG_BEHIND_GPUS:
                return True
            if engine.waiting > BACKLOG and not (engine.spec.backend == "openai" and self.on_our_gpus()):
                return True
        return any(engine.checking_weights and not engine.checking_weights.done() for engine in self.engines.values())

    async def free_gpus(self, still_needed: Collection[Model]) -> None:
        """Stop vLLM if only other models have work left."""
        running = self.on_our_gpus()
        needed = [engine for model in still_needed for engine in model.engines]
        if running and needed and not any(engine.spec.backend == "vllm" for engine in needed):
            await asyncio.gather(*(engine.close() for engine in running))
            say(f"vLLM has stopped, and its GPUs are free. {self._what_still_needs_gpus()}")

    def _what_still_needs_gpus(self) -> str:
        for model in self.models.values():
            if model.role.has_own_turn and model.spec.backend == "vllm":
                return f"The {model.name} will need them again."
        return "You can stop now: with this --out, the same command finishes the build on a machine without them."

    def flights(self) -> list[Flight]:
        return [flight for engine in list(self.engines.values()) for flight in engine.flights()]

    @property
    def new_tokens(self) -> int:
        """Written in this run, those of replies still being streamed included."""
        return self.session.new_tokens + sum(flight.pulse.characters for flight in self.flights()) // BYTES_A_TOKEN

    async def drain(self, *, silence: float) -> None:
        """Send nothing more, and let replies that are being paid for reach the journal, unless they are silent."""
        self.session.stopping = True
        began = monotonic()
        while any(monotonic() - max(began, flight.pulse.last_heard) < silence for flight in self.flights()):
            await asyncio.sleep(0.01)

    async def close(self) -> None:
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await asyncio.gather(*(engine.close() for engine in self.engines.values()))
