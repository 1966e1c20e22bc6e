"""Renders `report.html`: one offline page of charts and a searchable sample of rows."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from builders.release.manifest import Manifest
from builders.release.review import Review
from builders.release.withheld import texts_in

if TYPE_CHECKING:
    from jinja2 import Template

MOST_ROWS = 1500
MOST_CHARS = 8_000_000  # of one sample, with each repeated text counted once


@dataclass(frozen=True, slots=True)
class Shown:
    """A row on the page."""

    position: int
    row: dict[str, Any]
    withheld: str | None = None  # why its text is not published


class Sample:
    """Evenly spaced rows of a stream of unknown length."""

    def __init__(self) -> None:
        self.rows: list[Shown] = []
        self.seen = 0
        self.step = 1

    def add(self, shown: Shown) -> None:
        if self.seen % self.step == 0:
            self.rows.append(shown)
            if len(self.rows) > MOST_ROWS:
                self._halve()
        self.seen += 1

    def fit(self) -> None:
        while len(self.rows) > 1 and sum(map(len, set(texts_in([it.row for it in self.rows])))) > MOST_CHARS:
            self._halve()

    def _halve(self) -> None:
        self.rows = self.rows[::2]
        self.step *= 2


class Shared:
    """What rows repeat is stored in the page once. A row holds its number, and the page's script fills it in."""

    def __init__(self) -> None:
        self._values: dict[Any, int] = {}
        self._messages: dict[tuple[int | None, str, int], int] = {}

    def value(self, value: str | list[str]) -> int:
        key = tuple(value) if isinstance(value, list) else value
        return self._values.setdefault(key, len(self._values))

    def fields(self, values: dict[str, Any]) -> str:
        return json.dumps({name: self.value(value) for name, value in values.items()})

    def history(self, messages: list[dict[str, str]]) -> int | None:
        """Each message points to the one before it, so a conversation's rows share all that they have in common."""
        last = None
        for message in messages:
            link = (last, message["role"], self.value(message["content"]))
            last = self._messages.setdefault(link, len(self._messages))
        return last

    def as_json(self) -> str:
        """Safe inside a script element."""
        contents = {"values": list(self._values), "messages": list(self._messages)}
        return json.dumps(contents, ensure_ascii=False).replace("<", "\\u003c")


class Report:
    """Sees every row, and renders two pages: one for the builder's own eyes, and one to be pushed."""

    def __init__(self, template: Template, review: Review, on_page: Callable[[dict[str, Any]], Any]) -> None:
        self.template = template
        self.review = review
        self.on_page = on_page
        self.kept = Sample()
        self.rejected = Sample()
        self.reviewed = Sample()  # apart, so that a person finds their own changes in a large build
        self.count = 0

    def add(self, row: dict[str, Any], withheld: str | None = None) -> None:
        shown = Shown(self.count, row, withheld)
        self.count += 1
        if row["id"] in self.review.edits or row["id"] in self.review.drops.ids:
            self.reviewed.add(shown)
        elif row.get("reason"):
            self.rejected.add(shown)
        else:
            self.kept.add(shown)

    def local_page(self, manifest: Manifest, facts: dict[str, Any]) -> str:
        review = {
            "marks": {"drop": self.review.marks.drop, "keep": self.review.marks.keep},
            "listed": sorted(self.review.listed),
            "group": self.review.drops.group,
        }
        return self._render(manifest, self._sample(), local=facts | {"review": review})

    def pushed_page(self, manifest: Manifest) -> str:
        return self._render(manifest, [shown for shown in self._sample() if not shown.withheld], local={})

    def _sample(self) -> list[Shown]:
        """The kept rows first."""
        rows = []
        for sample in (self.kept, self.rejected, self.reviewed):
            sample.fit()
            rows += sample.rows
        return sorted(rows, key=lambda shown: (bool(shown.row.get("reason")), shown.position))

    def _render(self, manifest: Manifest, sample: list[Shown], local: dict[str, Any]) -> str:
        edits = self.review.edits
        rows = [(self.on_page(it.row), it.withheld, edits.get(it.row["id"], [])) for it in sample]
        return self.template.render(manifest, rows=rows, shared=Shared(), local=local)
