"""Counts how a build's items end, and shows it: live on a terminal, as plain lines elsewhere."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from time import monotonic

from builders.models.pool import Pool
from builders.text import say

PLAIN_LINE_SECONDS = 10


@dataclass
class Tally:
    """Every item that entered is kept, rejected or failed."""

    entered: int = 0
    kept: int = 0
    rejected: Counter[str] = field(default_factory=Counter)

    @property
    def failed(self) -> int:
        return self.entered - self.kept - self.rejected.total()

    def add(self, reason: str | None) -> None:
        if reason:
            self.rejected[reason] += 1
        else:
            self.kept += 1

    def __str__(self) -> str:
        rejected = Counter(dict(self.rejected))  # the build's thread goes on counting
        counts = f"kept {self.kept:,}, rejected {rejected.total():,}"
        reasons = ", ".join(f"{reason} {count:,}" for reason, count in rejected.most_common())
        return f"{counts} ({reasons})" if reasons else counts


def spending(pool: Pool, kept: int) -> str:
    usages = [model.usage for model in list(pool.models.values())]
    tokens = sum(usage.tokens for usage in usages)
    usd = sum(usage.usd or 0 for usage in usages)
    cost = f"${usd:,.4f}"
    if any(usage.usd is None for usage in usages):
        cost = f"at least {cost}" if usd else "cost unknown"
    about = "about " if any(usage.estimated for usage in usages) else ""
    total = f"{about}{tokens:,} tokens, {cost}"
    if not (kept and tokens):
        return total
    usd_each = f" and ${usd / kept:.4f}" if usd else ""
    return f"{total} ({tokens / kept:,.0f} tokens{usd_each} a kept row)"


class Progress:
    """The display of one map."""

    def __init__(self, label: str, total: int, tally: Tally, pool: Pool) -> None:
        self.label = label
        self.total = total
        self.tally = tally
        self.pool = pool
        self.done = 0
        self.done_from_journal = 0
        self.began = monotonic()
        self.tokens_before = pool.new_tokens

    def lines(self) -> list[str]:
        tokens = self.pool.new_tokens - self.tokens_before
        if not tokens:  # items read from the journal say nothing about the pace
            self.done_from_journal = self.done
        elapsed = max(monotonic() - self.began, 1e-3)
        fresh = self.done - self.done_from_journal
        left = timedelta(seconds=round(elapsed * (self.total - self.done) / fresh)) if fresh else "?"
        return [
            f"{self.label} {self.done:,}/{self.total:,}, {tokens / elapsed:,.0f} tokens/s, {left} left",
            str(self.tally),
            spending(self.pool, self.tally.kept),
        ]

    def shown(self) -> AbstractContextManager[Callable[[], None]]:
        """Yields the function that brings the display up to date."""
        return self._live() if sys.stderr.isatty() else self._plain()

    @contextmanager
    def _live(self) -> Iterator[Callable[[], None]]:
        from rich.console import Console, Group
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.text import Text

        def refresh() -> None:
            bar = ProgressBar(self.total, self.done, width=60)
            live.update(Group(bar, Text("\n" + "\n".join(self.lines()))), refresh=True)

        with Live(console=Console(stderr=True), auto_refresh=False, transient=True) as live:
            yield refresh

    @contextmanager
    def _plain(self) -> Iterator[Callable[[], None]]:
        printed_at = monotonic()

        def refresh() -> None:
            nonlocal printed_at
            lines = self.lines()
            if monotonic() - printed_at >= PLAIN_LINE_SECONDS:
                printed_at = monotonic()
                say("; ".join(lines))

        yield refresh
