"""Runs an async function over items with `Dataset.map`, on one event loop that lasts for the whole build."""

import asyncio
import math
import threading
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from typing import TYPE_CHECKING, Any, TypeVar

from builders.errors import Failed
from builders.models.pool import Pool
from builders.run.progress import Progress

if TYPE_CHECKING:
    from datasets import Dataset

Row = dict[str, Any]
Work = Callable[[int], Awaitable[list[Row]]]
T = TypeVar("T")
MOST_CALLS = 128


class Driver:
    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self.loop = asyncio.new_event_loop()
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        self.thread.start()
        self.running: set[asyncio.Task[list[Row]]] = set()
        self.fatal: BaseException | None = None  # what stopped the whole build
        self.failure: str | None = None  # why the first failed item failed

    def call(self, coroutine: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result()

    def map(self, order: Sequence[int], work: Work, columns: dict[str, Any], progress: Progress) -> "Dataset":
        """The rows that `work` gives for each item number, in `order`. An item that fails gives none."""
        from datasets import Dataset, Features, config

        features, gate = Features(columns), asyncio.Lock()

        async def carry(items: list[int]) -> dict[str, list[Any]]:
            tasks = []
            async with gate:  # items start in order, and only as the models have room
                for item in items:
                    if not self.fatal:
                        await self.pool.wait_for_room()
                        tasks.append(task := asyncio.create_task(self._attempt(work, item, progress)))
                        self.running.add(task)
                        task.add_done_callback(self.running.discard)
            results = await asyncio.gather(*tasks, return_exceptions=True)
            rows = [row for result in results if isinstance(result, list) for row in result]
            return {name: [row.get(name) for row in rows] for name in features}

        async def mapped(batch: dict[str, list[int]]) -> dict[str, list[Any]]:
            return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(carry(batch["item"]), self.loop))

        if not order:
            return Dataset.from_dict({name: [] for name in features}, features)
        # `map` pays for each call, and spins once it has its limit of them pending, so a call takes several items.
        # All calls are open at once, which is why none waits for another's slowest item.
        calls = min(MOST_CALLS, config.MAX_NUM_RUNNING_ASYNC_MAP_FUNCTIONS_IN_PARALLEL - 1)
        size = math.ceil(len(order) / max(1, calls))
        items = Dataset.from_dict({"item": order})
        # `map` cannot start inside a running event loop, as in a notebook, so it gets a thread.
        with ThreadPoolExecutor(1) as thread, progress.shown() as refresh:
            mapping = thread.submit(
                items.map,
                mapped,
                batched=True,
                batch_size=size,
                remove_columns=["item"],
                features=features,
                new_fingerprint="journalled",
            )
            try:
                while not wait([mapping], timeout=0.25).done:
                    refresh()
            except BaseException as interrupt:
                self.loop.call_soon_threadsafe(self.halt, interrupt)
                raise
        return mapping.result()

    async def _attempt(self, work: Work, item: int, progress: Progress) -> list[Row]:
        try:
            return [] if self.fatal else await work(item)
        except Exception as error:
            self.absorb(error)
            return []
        finally:
            progress.done += 1

    def absorb(self, error: BaseException) -> None:
        if isinstance(error, Failed):
            self.failure = self.failure or str(error)
        elif not self.fatal:
            self.fatal, self.pool.stopping = error, True
            self.draining = self.loop.create_task(self.pool.drain())
            self.draining.add_done_callback(lambda _: self.halt(error))

    def halt(self, error: BaseException) -> None:
        self.fatal = self.fatal or error
        for task in self.running:
            task.cancel()

    def close(self) -> None:
        self.call(self.pool.close())
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()
