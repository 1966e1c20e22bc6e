"""Counts how a build's items end, and shows it: live on a terminal, as plain lines elsewhere."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from time import monotonic

from builders.models.pool import Pool
from builders.text import say

PLAIN_LINE_SECONDS = 10


@dataclass
class Tally:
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
        reasons = ", ".join(f"{reason} {count:,}" for reason, count in rejected.most_common())
        return f"kept {self.kept:,}, rejected {rejected.total():,}" + (f" ({reasons})" if reasons else "")


def spending(pool: Pool, kept: int) -> str:
    usages = [stage.usage for stage in pool.stages.values()]
    tokens = sum(usage.prompt_tokens + usage.completion_tokens for usage in usages)
    usd = sum(usage.usd or 0 for usage in usages)
    unpriced = any(usage.usd is None for usage in usages)
    cost = "cost unknown" if unpriced and not usd else f"{'at least ' * unpriced}${usd:,.4f}"
    each = (
        f" ({tokens / kept:,.0f} tokens{f' and ${usd / kept:.4f}' if usd else ''} a kept row)"
        if kept and tokens
        else ""
    )
    return f"{tokens:,} tokens, {cost}{each}"


class Progress:
    def __init__(self, label: str, total: int, tally: Tally, pool: Pool) -> None:
        self.label, self.total, self.tally, self.pool = label, total, tally, pool
        self.done, self.began, self.tokens_before = 0, monotonic(), pool.new_tokens
        self.done_before = 0

    def lines(self) -> list[str]:
        tokens = self.pool.new_tokens - self.tokens_before
        if not tokens:  # items read from the journal say nothing about the pace
            self.done_before = self.done
        elapsed, fresh = monotonic() - self.began, self.done - self.done_before
        left = timedelta(seconds=round(elapsed * (self.total - self.done) / fresh)) if fresh else "?"
        return [
            f"{self.label} {self.done:,}/{self.total:,}, {tokens / max(elapsed, 1e-3):,.0f} tokens/s, {left} left",
            *([str(self.tally)] if self.tally.entered else []),
            spending(self.pool, self.tally.kept),
        ]

    @contextmanager
    def shown(self) -> Iterator[Callable[[], None]]:
        """Yields the function that brings the display up to date."""
        if sys.stderr.isatty():
            from rich.console import Console, Group
            from rich.live import Live
            from rich.progress_bar import ProgressBar
            from rich.text import Text

            with Live(console=Console(stderr=True), auto_refresh=False, transient=True) as live:
                yield lambda: live.update(
                    Group(ProgressBar(self.total, self.done, width=60), Text("\n" + "\n".join(self.lines()))),
                    refresh=True,
                )
            return
        last = monotonic()

        def print_line() -> None:
            nonlocal last
            lines = self.lines()
            if monotonic() - last >= PLAIN_LINE_SECONDS:
                last = monotonic()
                say("; ".join(lines))

        yield print_line
