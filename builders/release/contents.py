"""What a recipe hands over to be published."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Rows:
    """Rows that are made as they are written, being too large to store twice. They may have more keys than columns."""

    features: Mapping[str, Any]
    rows: Iterable[dict[str, Any]]


@dataclass(frozen=True)
class Export:
    """Another form of the kept rows, published as a config of its own."""

    name: str
    reads: type  # the record that `convert` takes
    features: Mapping[str, Any]
    convert: Callable[[Any, str], Mapping[str, Any] | None]  # from a row and its split; None leaves the row out
    aliases: Mapping[str, str] = field(default_factory=dict)  # by split: a second, fixed name for its one file
    write_files: Callable[[Path], None] | None = None  # into the dataset's folder, after the last row


class Figures:
    """A recipe's own statistics, for its card and report. These are none."""

    def add(self, row: dict[str, Any]) -> None:
        """Is shown every row as it is published. A rejected one has a `reason`."""

    def summary(self) -> dict[str, Any]:
        return {}


@dataclass(frozen=True)
class Card:
    """What the card says beyond what the run knows."""

    tasks: Sequence[str] = ("text-generation",)
    language: Sequence[str] = ()  # by default, that of a source on the Hub
    sources: Sequence[Any] = ()  # by default, --source
    source_counts: Mapping[str, int] = field(default_factory=dict)
    figures: Figures = field(default_factory=Figures)
    on_page: Callable[[dict[str, Any]], dict[str, Any]] = dict  # what the report's template gets for a row
