"""One run of a recipe: its folder, journal, models, counts and release."""

import asyncio
import os
import re
import sqlite3
from collections.abc import Awaitable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from builders.errors import BuildError, Failed, InputError
from builders.models.journal import FILE_NAME, Journal
from builders.models.pool import Pool
from builders.release.folder import DROPPED, Release, check_folder
from builders.release.manifest import describe_models
from builders.run.driver import Driver, Row, Work
from builders.run.forecast import forecast_table
from builders.run.progress import Progress, Tally, spending
from builders.run.settings import Settings
from builders.templates import Prompt
from builders.text import read_text, say

if TYPE_CHECKING:
    from datasets import Dataset

    from builders.release.push import Destination

RESUME = "Every reply so far is in the journal; the same command finishes the build."


class Build:
    def __init__(self, settings: Settings, pool: Pool, driver: Driver) -> None:
        self.settings, self.pool, self.driver, self.out = settings, pool, driver, Path(settings.out)
        self.tally, self.notes = Tally(), list[str]()
        self.prompts: list[Prompt] = []
        self.dropped = (
            read_ids(Path(settings.drop)) if settings.drop else read_ids(self.out / "drop.txt", optional=True)
        )
        self.destination: Destination | None = None
        self.sample_reply = ""

    def prompt(self, name: str, *variables: str) -> Prompt:
        self.prompts.append(Prompt(name, self.settings.prompts, variables))
        return self.prompts[-1]

    def note(self, message: str) -> None:
        """Tell the user, now and in the card."""
        self.notes.append(message)
        say(message)

    def map(self, label: str, order: Sequence[int], work: Work, **columns: Any) -> "Dataset":
        """Carry every item through `work`. Raises unless all of them came to a verdict."""
        if self.settings.push and not self.destination and not self.settings.dry_run:
            from builders.release.push import Destination

            self.destination = Destination(self.settings.repo, self.settings.tag, self.settings.public, self.out)
        rows = self.driver.map(order, work, columns, Progress(label, len(order), self.tally, self.pool))
        fatal, failure = self.driver.fatal, self.driver.failure
        if fatal and (isinstance(fatal, InputError) or not isinstance(fatal, BuildError)):
            raise fatal
        if fatal or (failure and not self.settings.dry_run):
            counts = f"{self.tally}, failed {self.tally.failed:,}" if self.tally.entered else f"{label} are missing"
            raise BuildError(f"{fatal or failure}\nThe build is incomplete: {counts}. Nothing was written. {RESUME}")
        return rows

    async def verdicts(self, pending: Iterable[Awaitable[Row]]) -> list[Row]:
        """Await rows together and count each by its `reason`. One that fails is left out and stops no other."""

        def count(task: asyncio.Future[Row]) -> None:
            if not task.cancelled():
                error = task.exception()
                self.driver.absorb(error) if error else self.tally.add(task.result().get("reason"))

        tasks = [asyncio.ensure_future(verdict) for verdict in pending]
        for task in tasks:
            task.add_done_callback(count)
        return [row for row in await asyncio.gather(*tasks, return_exceptions=True) if isinstance(row, dict)]

    def give_up_on(self, row_id: str, failure: Failed) -> Row:
        """A row that a server refuses every time would keep the build incomplete, unless the user drops it."""
        if row_id not in self.dropped:
            raise Failed(f"{failure} (row {row_id}; if it fails every time, list it in drop.txt)")
        return DROPPED

    @contextmanager
    def release(self, **facts: Any) -> Iterator[Release]:
        """Rows added inside go to disk all at once at the end, and from there to the Hub."""
        self.driver.call(self.pool.close())  # the GPUs are free from here on
        with Release(self.out, self.settings.NAME, self.dropped) as release:
            yield release
            final = Tally(self.tally.entered, release.kept, release.reasons)
            if not final.kept:
                sample = f"\nA sample reply:\n{self.sample_reply[:1500]}" if self.sample_reply else ""
                raise BuildError(f"Nothing was kept: {final}. {release.first_detail}{sample}")
            if stray := self.dropped - release.dropped:
                say(f"{len(stray)} ids to drop match no row, such as {min(stray)}.")
            release.commit(
                command=self.settings.command(),
                seed=self.settings.seed,
                license=self.settings.license,
                funnel={"entered": final.entered, "kept": final.kept, "rejected": dict(sorted(final.rejected.items()))},
                **describe_models(self.pool, final.kept),
                prompts={prompt.name: prompt.source for prompt in self.prompts},
                notes=self.notes,
                **facts,
            )
        say(f"Complete: {final}, failed {final.failed}.\n{spending(self.pool, final.kept)}")
        if self.settings.preset:
            say("Models this small show the pipeline, not the quality.")
        say(f"Wrote {self.out}; open {self.out / 'report.html'} to read the rows.")
        if self.destination:
            self.destination.push()


def read_ids(path: Path, optional: bool = False) -> set[str]:
    if optional and not path.exists():
        return set()
    return set(re.findall(r"[\w-]+", re.sub("#.*", "", read_text(path))))


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """No telemetry, whether or not the libraries were imported before us, and no progress bars but ours."""
    os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", HF_UPDATE_DOWNLOAD_COUNTS="0")
    import datasets
    import huggingface_hub.constants

    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY, datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = True, False
    with ExitStack() as restore:
        if not datasets.are_progress_bars_disabled():
            datasets.disable_progress_bars()
            restore.callback(datasets.enable_progress_bars)
        yield


@contextmanager
def start(settings: Settings) -> Iterator[Build]:
    out = Path(settings.out)
    try:
        check_folder(out, settings.NAME)
        with quiet_libraries(), ExitStack() as closing:
            if not settings.dry_run:
                out.mkdir(parents=True, exist_ok=True)
            journal = Journal(None if settings.dry_run and not (out / FILE_NAME).exists() else out / FILE_NAME)
            closing.callback(journal.close)
            pool = Pool(settings, journal)
            closing.callback((driver := Driver(pool)).close)
            yield (build := Build(settings, pool, driver))
            if settings.dry_run:
                print(forecast_table(pool, build.tally.entered))
    except (OSError, sqlite3.DatabaseError) as error:
        raise BuildError(f"{out}: {error}. {RESUME}") from error
