"""Opens a build's folder and journal, and runs a recipe in them."""

import io
import os
import shutil
import sqlite3
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, redirect_stderr
from pathlib import Path
from typing import TYPE_CHECKING, Any

from msgspec.structs import replace

from builders.errors import BuildError
from builders.models.journal import FILE_NAME, Journal
from builders.release.folder import check_folder, load
from builders.run import changes
from builders.run.incomplete import RESUME
from builders.run.run import Run
from builders.run.settings import Settings
from builders.text import say

if TYPE_CHECKING:
    from datasets import DatasetDict

SCRATCH = ".scratch"
SECONDS_TO_THINK = 10


def run_recipe[S: Settings](recipe: Callable[[Run, S], None], kind: type[S], **given: Any) -> DatasetDict | None:
    """Takes the flags as keywords. Returns the splits and `rejected`, or None if nothing was to be written."""
    settings = kind.resolve(given)
    if not execute(recipe, settings):
        return None
    with quiet_libraries():
        return load(Path(settings.out))


def execute[S: Settings](recipe: Callable[[Run, S], None], settings: S) -> bool:
    """Whether the recipe published a dataset."""
    with opened(settings) as (journal, scratch):
        if not settings.dry_run:
            warn_of_waste(recipe, settings, journal, scratch)
            changes.note_asking(settings, journal)
        with closing(Run(settings, journal, scratch)) as run:
            recipe(run, settings)
            if settings.dry_run:
                print(
                    "\n".join(
                        [f"Dry run of {run.forecast.items:,} items.", run.forecast.table(), *run.forecast.plans()]
                    )
                )
            if run.has_published:
                journal.note(changes.REPLIES_USED, replies_used(run))
            return run.has_published


def replies_used(run: Run) -> int:
    return sum(model.usage.requests for model in run.pool.models.values())


def warn_of_waste[S: Settings](
    recipe: Callable[[Run, S], None], settings: S, journal: Journal, scratch: Path | None
) -> None:
    """If something has changed, find by a dry run whether most of the journal's replies are still of use."""
    changed = changes.what_changed(settings, journal)
    if not changed:
        return
    trial = replace(settings, dry_run=True)
    journal.keeps_notes = False
    try:
        with closing(Run(trial, journal, scratch)) as run, redirect_stderr(io.StringIO()):
            recipe(run, trial)
    except Exception:  # the real run meets the same error, and shows what led to it
        return
    finally:
        journal.keeps_notes = True
    before = journal.recall(changes.REPLIES_USED) or journal.count()
    unused = before - replies_used(run)
    if unused <= before / 2 or not run.forecast.requests:
        return
    say(f"Changed since the last run: {', '.join(changed)}. That leaves {unused:,} of {before:,} replies unused.")
    say(run.forecast.table())
    if sys.stderr.isatty():
        say(f"Going on in {SECONDS_TO_THINK} s. Interrupt now to spend nothing.")
        time.sleep(SECONDS_TO_THINK)


@contextmanager
def opened(settings: Settings) -> Iterator[tuple[Journal, Path | None]]:
    """The journal, and a folder for temporary files. A dry run creates nothing."""
    out = Path(settings.out)
    try:
        check_folder(out, settings.NAME)
        with quiet_libraries(), ExitStack() as stack:
            if not settings.dry_run:
                out.mkdir(parents=True, exist_ok=True)
            has_journal = not settings.dry_run or (out / FILE_NAME).exists()
            journal = stack.enter_context(closing(Journal(out / FILE_NAME if has_journal else None)))
            journal.keeps_notes = not settings.dry_run
            if settings.dry_run:
                yield journal, None
                return
            (out / SCRATCH).mkdir(exist_ok=True)
            stack.callback(shutil.rmtree, out / SCRATCH, ignore_errors=True)
            yield journal, out / SCRATCH
    except (OSError, sqlite3.DatabaseError) as error:
        raise BuildError(f"{out}: {error}. {RESUME}") from error


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """No telemetry, whether or not the libraries were imported before us, and no progress bars but ours."""
    os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", HF_UPDATE_DOWNLOAD_COUNTS="0")
    import datasets
    import huggingface_hub.constants

    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True
    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False
    with ExitStack() as restore:
        if not datasets.are_progress_bars_disabled():
            datasets.disable_progress_bars()
            restore.callback(datasets.enable_progress_bars)
        yield
