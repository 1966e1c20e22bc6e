"""Runs an async function over a dataset's rows with `Dataset.map`, on one event loop that lasts for the whole build."""

import asyncio
import math
import tempfile
import threading
from collections.abc import Awaitable, Callable, Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from builders.interrupts import Interrupts
from builders.models.pool import Pool
from builders.run import disk
from builders.run.progress import Progress
from builders.run.rows import Row, features_of, records_in, table_of
from builders.run.steps import Unfinished
from builders.text import say

if TYPE_CHECKING:
    import pyarrow as pa
    from datasets import Dataset

Work = Callable[[Row], Awaitable[list[Row]]]
Chore = Callable[[], Coroutine[Any, Any, None]]
MOST_CHUNKS = 500
FEWEST_ROWS_IN_A_CHUNK = 16
ROWS_READ_AT_ONCE = 16
SILENCE_WHEN_STOPPING = 30.0


class Driver:
    """Many chunks are open at once, and rows start in order as the models have room."""

    def __init__(self, pool: Pool, scratch: Path | None) -> None:
        self.pool = pool
        self.scratch = scratch
        self.loop = asyncio.new_event_loop()
        self.thread = threading.Thread(target=self.loop.run_forever, daemon=True)
        with Interrupts():
            self.thread.start()
        self.gate = asyncio.Lock()
        self.running: set[asyncio.Task[list[Row]]] = set()
        self.fatal: BaseException | None = None  # what stopped the whole build
        self.draining: asyncio.Task[None] | None = None

    def call[T](self, function: Callable[[], Coroutine[Any, Any, T]]) -> T:
        """Run it on the build's loop, and wait for its result."""
        with Interrupts() as interrupts:
            calling = self._submit(function())
            if not interrupts.wait(calling):
                raise KeyboardInterrupt
            return calling.result()

    def _submit[T](self, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop)

    def map(
        self, rows: Dataset, work: Work, *, reads: type[Row], into: type[Row], progress: Progress, beside: Chore
    ) -> Dataset:
        """The rows that `work` gives, in the order of those that it was given. `beside` runs until they are done."""
        from datasets import config

        features = features_of(into)
        schema = features.arrow_schema
        if not len(rows):
            return disk.store([], schema, self.scratch)

        async def carry_chunk(chunk: pa.Table) -> pa.Table:
            return await asyncio.wrap_future(self._submit(self._carry_chunk(chunk, work, reads, schema, progress)))

        # `map` spins once it has its limit of calls pending, so there are never that many chunks.
        chunks = max(1, min(MOST_CHUNKS, config.MAX_NUM_RUNNING_ASYNC_MAP_FUNCTIONS_IN_PARALLEL - 1))
        # `map` cannot start inside a running event loop, as in a notebook, so it gets a thread.
        with (
            tempfile.TemporaryDirectory(dir=self.scratch) as folder,
            ThreadPoolExecutor(1) as thread,
            Interrupts() as interrupts,
        ):
            path = Path(folder, "rows.arrow")
            mapping = thread.submit(
                rows.with_format("arrow").map,
                carry_chunk,
                batched=True,
                batch_size=max(FEWEST_ROWS_IN_A_CHUNK, math.ceil(len(rows) / chunks)),
                remove_columns=rows.column_names,
                features=features,
                cache_file_name=str(path),
                new_fingerprint=uuid4().hex,  # the journal is the cache
            )
            chore = self._submit(beside())
            try:
                self._watch(mapping, progress, interrupts)
            except BaseException as error:
                self.loop.call_soon_threadsafe(self._halt, error)
                raise
            finally:
                chore.cancel()
            with path.open("rb") as file:
                return disk.mapped(file)

    def _watch(self, mapping: Future[Any], progress: Progress, interrupts: Interrupts) -> None:
        """The first interrupt lets the requests in flight finish, and a second ends them."""

        def meanwhile() -> None:
            refresh()
            disk.release_pages()

        with progress.shown() as refresh:
            if interrupts.wait(mapping, meanwhile):
                mapping.result()
                return
        self.loop.call_soon_threadsafe(self._stop_on_interrupt)
        interrupts.wait(mapping)
        raise KeyboardInterrupt

    def _stop_on_interrupt(self) -> None:
        self.stop(KeyboardInterrupt())
        flights = len(self.pool.flights())
        if flights:
            say(f"Stopping once the replies in flight ({flights:,}) have come. Interrupt again to stop now.")

    async def _carry_chunk(
        self, chunk: pa.Table, work: Work, reads: type[Row], schema: pa.Schema, progress: Progress
    ) -> pa.Table:
        tasks: list[asyncio.Task[list[Row]]] = []
        try:
            async with self.gate:
                for start in range(0, len(chunk), ROWS_READ_AT_ONCE):
                    if not self.fatal:
                        rows = records_in(chunk.slice(start, ROWS_READ_AT_ONCE), reads)
                        tasks += await self._start(rows, work, progress)
            results = await asyncio.gather(*tasks, return_exceptions=True)
            carried = [row for result in results if isinstance(result, list) for row in result]
            return table_of([row for row in carried if not isinstance(row, Unfinished)], schema)
        except Exception as error:
            self.stop(error)
            return schema.empty_table()

    async def _start(self, rows: list[Row], work: Work, progress: Progress) -> list[asyncio.Task[list[Row]]]:
        async def carry(row: Row) -> list[Row]:
            try:
                return await work(row)
            except Exception as error:
                self.stop(error)
                return []
            finally:
                progress.done += 1

        tasks = []
        for row in rows:
            await self.pool.wait_for_room()
            if self.fatal:
                break
            task = asyncio.create_task(carry(row))
            self.running.add(task)
            task.add_done_callback(self.running.discard)
            tasks.append(task)
        return tasks

    def stop(self, error: BaseException) -> None:
        """Send nothing more, and end the build once what is being paid for has reached the journal."""
        if self.fatal:
            return
        self.fatal = error
        self.pool.session.stopping = True
        silence = SILENCE_WHEN_STOPPING
        if isinstance(error, Exception):
            silence = min(silence, self.pool.settings.patience)
        self.draining = self.loop.create_task(self.pool.drain(silence=silence))
        self.draining.add_done_callback(lambda _: self._halt(error))

    def _halt(self, error: BaseException) -> None:
        self.fatal = self.fatal or error
        self.pool.session.stopping = True
        for task in self.running:
            task.cancel()

    def close(self) -> None:
        self.call(self.pool.close)
        self.loop.call_soon_threadsafe(self.loop.stop)
        self.thread.join()
        self.loop.close()
