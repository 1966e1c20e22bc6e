"""Carries one row through a list of steps. Failures, dropped rows, retries and dry runs are handled here alone."""

import asyncio
from collections import Counter
from collections.abc import Callable, Sequence

from builders.errors import Failed, Rejected
from builders.models.scope import SCOPE, NotInJournal, Scope
from builders.models.types import Stopping
from builders.release.drops import DROPPED, Drops
from builders.run.forecast import Forecast
from builders.run.progress import Tally
from builders.run.rows import Row
from builders.run.settings import Settings
from builders.run.steps import Step, Unfinished


class Census:
    """Where the rows of one map are."""

    def __init__(self, rows: int, steps: int) -> None:
        self.at = [rows] + [0] * steps  # before each step, and past the last
        self.tally = Tally(entered=rows)

    def moved(self, position: int, rows: Sequence[Row]) -> None:
        self.at[position] -= 1
        self.at[position + 1] += len(rows)
        self.tally.entered += len(rows) - 1
        if position + 2 == len(self.at):
            for row in rows:
                if not isinstance(row, Unfinished):
                    self.tally.add(row.reason)

    def first_busy_step(self) -> int:
        return next((position for position, rows in enumerate(self.at) if rows), len(self.at))


class Carrier:
    """No row waits for another: each goes on to the next step as soon as it is through one."""

    def __init__(self, settings: Settings, drops: Drops, forecast: Forecast, stop: Callable[[Exception], None]):
        """`stop` is told of an error that ends the whole build."""
        self.settings = settings
        self.drops = drops
        self.forecast = forecast
        self.stop = stop
        self.failures: dict[str, str] = {}  # causes, by row id
        self.retried = Counter[str]()  # by reason

    async def carry(self, row: Row, steps: Sequence[Step], census: Census | None = None, start: int = 0) -> list[Row]:
        for position in range(start, len(steps)):
            rows = [row] if row.reason else await self._apply(steps[position], row)
            if census:
                census.moved(position, rows)
            if len(rows) != 1:
                break
            row = rows[0]
        else:
            return [row]
        if position + 1 == len(steps):
            return list(rows)
        carried = await asyncio.gather(*(self.carry(it, steps, census, position + 1) for it in rows))
        return [it for part in carried for it in part]

    async def _apply(self, step: Step, row: Row) -> Sequence[Row]:
        if isinstance(row, Unfinished):
            self.forecast.add(step.calls(), row.count)
            return [Unfinished(row.id, row.count * step.rows_out)]
        is_dropped = self.drops.lists(vars(row))
        try:
            return await self._attempt(step, row, journal_only=is_dropped or self.settings.dry_run)
        except NotInJournal as missing:
            if is_dropped:
                return [step.rejected(row, DROPPED)]
            self.forecast.add_from(step.calls(), missing)
            return [Unfinished(row.id, step.rows_out)]
        except Stopping:
            pass
        except Failed as failure:
            self.failures[row.id] = str(failure)
        except Exception as error:
            self.stop(error)
        return [Unfinished(row.id, count=0)]

    async def _attempt(self, step: Step, row: Row, *, journal_only: bool) -> Sequence[Row]:
        scope = Scope(journal_only)
        rows = await call(step, row, scope)
        if not self.settings.retry or not scope.used_journal or self.drops.lists(vars(row)):
            return rows
        reasons = [it.reason for it in rows if it.reason and it.reason in self.settings.retry]
        if not reasons:
            return rows
        self.retried.update(reasons)
        scope.forget_usage()
        return await call(step, row, Scope(journal_only, draw_anew=True))


async def call(step: Step, row: Row, scope: Scope) -> Sequence[Row]:
    token = SCOPE.set(scope)
    try:
        return await step(row)
    except Rejected as verdict:
        return [step.rejected(row, verdict)]
    finally:
        SCOPE.reset(token)
