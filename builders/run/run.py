"""What a recipe is given: its models and prompts, a map over datasets, and a way to publish."""

import asyncio
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from builders.models.journal import Journal
from builders.models.model import Model
from builders.models.pool import Pool
from builders.models.settings import Role
from builders.release.contents import Card, Export, Rows
from builders.release.review import Review
from builders.run.carrier import Carrier, Census
from builders.run.driver import Driver
from builders.run.forecast import Forecast
from builders.run.incomplete import incomplete
from builders.run.progress import Progress
from builders.run.publish import Publisher
from builders.run.rows import Row, dataset_of
from builders.run.settings import Settings
from builders.run.steps import Step, Unfinished
from builders.run.typed_source import read_typed
from builders.templates import Prompt
from builders.text import say

if TYPE_CHECKING:
    from datasets import Dataset

GPU_CHECK_SECONDS = 0.1


class Run:
    """One run of a recipe. It counts, reports failures and makes dry runs, so that the recipe need not."""

    def __init__(self, settings: Settings, journal: Journal, scratch: Path | None) -> None:
        self.settings = settings
        self.out = Path(settings.out)
        self.journal = journal
        self.scratch = scratch  # for unnamed files too large for the system's temporary folder
        self.review = Review(self.out, settings.drop, settings.GROUP)
        self.drops = self.review.drops
        self.pool = Pool(settings, journal)
        self.publisher = Publisher(settings, self.pool, self.review)
        self.forecast = Forecast(self.pool)
        self.driver = Driver(self.pool, scratch)
        self.carrier = Carrier(settings, self.drops, self.forecast, self.driver.stop)
        self.prompts: dict[str, Prompt] = {}
        self.notes: list[str] = []
        self.local_facts: dict[str, Any] = {}  # for the report in --out, and never pushed
        self.has_published = False

    def uses(self, role: Role) -> bool:
        """Whether the user has left the role in."""
        return self.settings.models_for(role)[0] not in (None, "none")

    def model(self, role: Role) -> Model:
        """Declare every model before the first map, so that all are checked before any is paid."""
        return self.pool.model(role)

    def prompt(self, name: str, *variables: str) -> Prompt:
        self.prompts[name] = Prompt(name, self.settings.prompt_folders(), variables)
        return self.prompts[name]

    def note(self, message: str) -> None:
        """Tell the user, now and in the card."""
        self.notes.append(message)
        say(message)

    def write_text(self, path: Path, text: str) -> None:
        """Replace a file in `--out` in one move. A dry run writes nothing."""
        if self.settings.dry_run:
            return
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(f".{path.name}.new")
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)

    def read(self, record: type[Row]) -> Dataset:
        """The first `--limit` rows of `--source`, whose columns are named like the record's fields."""
        return dataset_of(read_typed(self.settings.source, record, self.settings.limit), record, self.scratch)

    def map(
        self, rows: Dataset, *steps: Step, into: type[Row], reads: type[Row] | None = None, label: str = "rows"
    ) -> Dataset:
        """Carry each row, read as a `reads` record, through the steps. Raises unless all came to a verdict.

        The result has the columns of `into`, and holds the kept and the rejected rows in the order of `rows`.
        """
        self.publisher.check_destination()
        self.forecast.maps += 1
        self.forecast.items = max(self.forecast.items, len(rows))
        census = Census(len(rows), len(steps))
        progress = Progress(label, len(rows), census.tally, self.pool)
        mapped = self.driver.map(
            rows,
            lambda row: self.carrier.carry(row, steps, census),
            reads=reads or into,
            into=into,
            progress=progress,
            beside=lambda: self._free_gpus(steps, census),
        )
        if self.driver.fatal or self.carrier.failures:
            raise incomplete(self.driver.fatal, self.carrier.failures, census.tally, set(self.review.listed), self.out)
        return mapped

    async def carry(self, row: Row, steps: Sequence[Step]) -> list[Row]:
        """For a step that is made of steps. It must pass on any `Unfinished` rows that it gets."""
        return await self.carrier.carry(row, steps)

    def expect(self, rows: float, *steps: Step) -> None:
        """Count the calls for rows that a dry run cannot have yet, such as concepts on pages that it did not read."""
        self.driver.call(lambda: self.carry(Unfinished("", rows), steps))

    async def _free_gpus(self, steps: Sequence[Step], census: Census) -> None:
        while True:
            await asyncio.sleep(GPU_CHECK_SECONDS)
            remaining = steps[census.first_busy_step() :]
            await asyncio.shield(self.pool.free_gpus([call.model for step in remaining for call in step.calls()]))

    def publish(
        self,
        splits: Mapping[str, Dataset | Rows],
        rejected: Dataset | Rows,
        exports: Sequence[Export] = (),
        card: Card | None = None,
    ) -> None:
        """Write the dataset into `--out` all at once, and push it if that was asked for. A dry run does neither."""
        if self.settings.dry_run:
            return
        self.driver.call(self.pool.close)  # the GPUs are free from here on
        self._say_what_was_retried()
        facts = {"prompts": {name: prompt.source for name, prompt in self.prompts.items()}, "notes": self.notes}
        self.publisher.publish(splits, rejected, exports, card or Card(), facts=facts, local_facts=self.local_facts)
        self.has_published = True

    def _say_what_was_retried(self) -> None:
        for reason in self.settings.retry:
            if self.carrier.retried[reason]:
                say(f"--retry {reason}: {self.carrier.retried[reason]:,} rows were drawn anew.")
            else:
                say(f"--retry {reason}: no row had been rejected for that on a model's reply, so none was drawn anew.")

    def close(self) -> None:
        self.driver.close()
