"""What a recipe is made of: steps, which turn a row into rows, and checks, which need no model."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from builders.errors import Rejected
from builders.models.model import Model
from builders.run.rows import Row

Check = Callable[[Any], Rejected | None]


@dataclass(frozen=True)
class Calls:
    """The requests that a step expects to make of one model, for one row."""

    model: Model
    count: float = 1
    prompt_tokens: int = 500  # of each; a dry run uses the real prompt where it gets that far


class Step(ABC):
    """Turns one row into any number of rows. To reject the row, it raises `Rejected` or returns it rejected."""

    rows_out: float = 1  # for each row in, as a dry run should expect

    @abstractmethod
    async def __call__(self, row: Any) -> Sequence[Row]: ...

    def calls(self) -> Sequence[Calls]:
        """In the order in which they are made."""
        return []

    def rejected(self, row: Any, verdict: Rejected) -> Row:
        """What stands for a row that was rejected here. A step that gives another kind of record overrides this."""
        return row.rejected(verdict)


class Checks(Step):
    """Rejects a row for the first fault that a list of checks finds."""

    def __init__(self, checks: Sequence[Check]) -> None:
        self.checks = checks

    async def __call__(self, row: Row) -> list[Row]:
        for check in self.checks:
            verdict = check(row)
            if verdict:
                return [row.rejected(verdict)]
        return [row]


@dataclass(frozen=True)
class Unfinished(Row):
    """Stands in for rows that have no verdict: those that failed, or that a dry run can only expect."""

    count: float = 1
