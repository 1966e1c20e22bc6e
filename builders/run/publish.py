"""Writes a run's rows into `--out` with all that the run knows of them, and pushes them if that was asked for."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from builders.errors import BuildError
from builders.models.pool import Pool
from builders.release.contents import Card, Export, Rows
from builders.release.folder import REPORT, Release
from builders.release.manifest import describe_models
from builders.release.pages import Pages
from builders.release.review import Review
from builders.release.withheld import withhold_quoting_rows
from builders.run.hub import describe_sources
from builders.run.progress import Tally, spending
from builders.run.rows import dicts_of
from builders.run.settings import Settings
from builders.text import say

if TYPE_CHECKING:
    from datasets import Dataset

    from builders.release.push import Destination

SAMPLE_CHARS = 1500


class Publisher:
    """Making one loads the templates, so that a fault in them shows before anything is paid for."""

    def __init__(self, settings: Settings, pool: Pool, review: Review) -> None:
        self.settings = settings
        self.out = Path(settings.out)
        self.pool = pool
        self.review = review
        self.pages = Pages(settings.PAGES)
        self.destination: Destination | None = None

    def check_destination(self) -> None:
        settings = self.settings
        if not settings.push or settings.dry_run or self.destination:
            return
        from builders.release.push import Destination, PushOptions

        options = PushOptions(
            out=self.out,
            repo=settings.repo,
            tag=settings.tag,
            public=settings.public,
            public_history=settings.public_history,
            license=settings.license,
            command=settings.command(),
            group=settings.GROUP,
        )
        self.destination = Destination(options, self.pages)

    def publish(
        self,
        splits: Mapping[str, Dataset | Rows],
        rejected: Dataset | Rows,
        exports: Sequence[Export],
        card: Card,
        *,
        facts: dict[str, Any],
        local_facts: dict[str, Any],
    ) -> None:
        """`facts` go into the manifest, and `local_facts` only into the report in `--out`."""
        self.check_destination()
        self._find_copies(list(splits.values()), rejected)
        with Release(self.out, self.settings.NAME, self.review, self.pages, card) as release:
            release.write({name: as_rows(split) for name, split in splits.items()}, as_rows(rejected), exports)
            tally = Tally(release.kept + release.reasons.total(), release.kept, release.reasons)
            if not tally.kept:
                raise BuildError(f"Nothing was kept: {tally}. {release.first_detail}{self._sample_reply()}")
            manifest = release.commit(self._facts(card, tally) | facts, local_facts)
        self.review.say_outcome()
        say(f"Complete: {tally}, failed 0.\n{spending(self.pool, tally.kept)}")
        if self.settings.preset:
            say("Models this small show the pipeline, not the quality.")
        say(f"Wrote {self.out}; open {self.out / REPORT} to read the rows.")
        if self.destination:
            self.destination.push(release.report.pushed_page(manifest), release.withheld_ids | self.review.drops.ids)

    def _find_copies(self, splits: list[Dataset | Rows], rejected: Dataset | Rows) -> None:
        """`Rows` can be read only once, so a recipe that gives them finds the copies itself."""
        if self.review.is_applied or not self.review.drops.ids:
            return
        if any(isinstance(rows, Rows) for rows in (*splits, rejected)):
            return

        def kept_rows() -> Iterator[dict[str, Any]]:
            for split in splits:
                yield from dicts_of(split)

        withhold_quoting_rows(self.review, kept_rows, lambda: dicts_of(rejected))

    def _facts(self, card: Card, tally: Tally) -> dict[str, Any]:
        settings = self.settings
        source = describe_sources(card.sources or settings.source) | dict(card.source_counts)
        return {
            "command": settings.command(),
            "seed": settings.seed,
            "license": settings.license,
            "funnel": {"entered": tally.entered, "kept": tally.kept, "rejected": dict(sorted(tally.rejected.items()))},
            **describe_models(self.pool, tally.kept),
            "source": source,
            "language": list(card.language) or source["language"],
            "tasks": list(card.tasks),
        }

    def _sample_reply(self) -> str:
        for model in reversed(self.pool.in_order()):
            if model.sample_reply:
                return f"\nA rejected reply of the {model.name}:\n{model.sample_reply[:SAMPLE_CHARS]}"
        return ""


def as_rows(rows: Dataset | Rows) -> Rows:
    return rows if isinstance(rows, Rows) else Rows(rows.features, dicts_of(rows))
