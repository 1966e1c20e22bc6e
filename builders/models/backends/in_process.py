"""What the back ends that run torch in this process share: a thread that works off a queue in batches."""

import asyncio
import queue
import threading
from abc import abstractmethod
from collections.abc import Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.util import find_spec

from builders.errors import BuildError, InputError
from builders.models.settings import ModelSettings, Spec
from builders.models.types import Backend, Replica, Reply, Request
from builders.models.weights import find_revision


@dataclass(eq=False)
class Job:
    request: Request
    answer: Future[Reply] = field(default_factory=Future)

    def finish(self, outcome: Reply | Exception) -> None:
        with suppress(InvalidStateError):  # the build has stopped waiting
            self.answer.set_exception(outcome) if isinstance(outcome, Exception) else self.answer.set_result(outcome)


class InProcess(Backend, Replica):
    served = False
    needs: tuple[str, ...] = ("torch",)
    gather_seconds = 0.0

    def __init__(self, spec: Spec, settings: ModelSettings) -> None:
        self.spec, self.trust, self.revision = spec, settings.trust_remote_code, ""
        self.jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self.thread = threading.Thread(target=self._work, daemon=True)
        self.closing = threading.Event()

    @abstractmethod
    def load(self) -> None: ...

    @abstractmethod
    def run(self, jobs: list[Job]) -> list[Job]:
        """Finish some of the jobs, and return the others."""

    def check_setup(self) -> None:
        if not all(map(find_spec, self.needs)):
            raise InputError(f'{self.spec.public} needs {" and ".join(self.needs)}. Run: pip install ".[local]"')

    async def check_model(self) -> None:
        self.revision = await asyncio.to_thread(find_revision, self.spec)

    async def start(self) -> Sequence[Replica]:
        from transformers.utils import logging

        logging.disable_progress_bar()
        try:
            await asyncio.to_thread(self.load)
        except (OSError, ValueError) as error:
            raise InputError(f"{self.spec.public} cannot be loaded: {error}") from None
        self.thread.start()
        return [self]

    async def send(self, request: Request) -> Reply:
        self.jobs.put(job := Job(request))
        reply = await asyncio.wrap_future(job.answer)
        reply.revision = self.revision
        return reply

    def _work(self) -> None:
        import torch

        waiting: list[Job] = []
        while not self.closing.is_set():
            arrived = [] if waiting else [self.jobs.get()]
            self.closing.wait(0 if waiting else self.gather_seconds)
            arrived += [self.jobs.get() for _ in range(self.jobs.qsize())]
            waiting = [job for job in waiting + arrived if job and not job.answer.done()]
            try:
                with torch.inference_mode():
                    waiting = self.run(waiting) if waiting else []
            except Exception as error:
                for job in waiting:
                    job.finish(BuildError(f"{type(error).__name__}: {error}"))

    async def close(self) -> None:
        self.closing.set()
        self.jobs.put(None)
        if self.thread.is_alive():
            await asyncio.to_thread(self.thread.join)
