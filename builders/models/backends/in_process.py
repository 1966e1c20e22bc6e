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
from builders.models.backends.checkpoint import TRANSFORMERS_WEIGHTS, check_disk, find_checkpoint
from builders.models.backends.download import Download
from builders.models.settings import ModelSettings, Spec
from builders.models.types import Backend, Replica, Reply, Request


@dataclass(eq=False)
class Job:
    """A request on its way from the event loop to the model's thread."""

    request: Request
    answer: Future[Reply] = field(default_factory=Future)

    def finish(self, outcome: Reply | Exception) -> None:
        with suppress(InvalidStateError):  # the build has stopped waiting
            if isinstance(outcome, Exception):
                self.answer.set_exception(outcome)
            else:
                self.answer.set_result(outcome)


class InProcess(Backend, Replica):
    """A model in this process, which is its own only replica."""

    served = False
    needs: tuple[str, ...] = ("torch",)
    gather_seconds = 0.0  # how long a first job waits for others to join its batch

    def __init__(self, spec: Spec, settings: ModelSettings) -> None:
        self.spec = spec
        self.trust = settings.trust_remote_code
        self.jobs: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self.thread = threading.Thread(target=self._work, daemon=True)
        self.closing = threading.Event()

    @abstractmethod
    def load(self) -> None: ...

    @abstractmethod
    def run(self, jobs: list[Job]) -> None:
        """Finish some of the jobs. The others come again."""

    def check_setup(self) -> None:
        if not all(map(find_spec, self.needs)):
            raise InputError(f'{self.spec.public} needs {" and ".join(self.needs)}. Run: pip install ".[local]"')

    async def check_model(self) -> None:
        self.checkpoint = await asyncio.to_thread(find_checkpoint, self.spec, TRANSFORMERS_WEIGHTS)
        check_disk([self.checkpoint])

    async def start(self) -> Sequence[Replica]:
        import torch
        from transformers.utils import logging

        await Download(self.checkpoint).run()
        logging.disable_progress_bar()
        try:
            await asyncio.to_thread(self.load)
        except (OSError, ValueError) as error:
            raise InputError(f"{self.spec.public} cannot be loaded: {error}") from None
        except torch.OutOfMemoryError:  # there was room a moment ago
            raise BuildError(f"The GPU's memory ran out while {self.spec.public} was being loaded.") from None
        self.thread.start()
        return [self]

    async def send(self, request: Request) -> Reply:
        job = Job(request)
        self.jobs.put(job)
        reply = await asyncio.wrap_future(job.answer)
        reply.revision = self.checkpoint.commit
        return reply

    def _work(self) -> None:
        import torch

        # cuDNN's attention is compiled anew for each length, and no two of our steps have the same.
        torch.backends.cuda.enable_cudnn_sdp(False)
        waiting: list[Job] = []
        while not self.closing.is_set():
            waiting += self._arrivals(wait=not waiting)
            waiting = [job for job in waiting if not job.answer.done()]
            if not waiting:
                continue
            try:
                with torch.inference_mode():
                    self.run(waiting)
            except Exception as error:
                for job in waiting:
                    job.finish(BuildError(f"{type(error).__name__}: {error}"))

    def _arrivals(self, wait: bool) -> list[Job]:
        arrived = []
        if wait:
            arrived.append(self.jobs.get())
            self.closing.wait(self.gather_seconds)
        arrived += [self.jobs.get() for _ in range(self.jobs.qsize())]
        return [job for job in arrived if job]  # None only wakes the thread

    async def close(self) -> None:
        self.closing.set()
        self.jobs.put(None)
        if self.thread.is_alive():
            await asyncio.to_thread(self.thread.join)
