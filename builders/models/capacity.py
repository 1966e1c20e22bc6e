"""Finds how many requests a server runs at once, from how long its replies take."""

from statistics import fmean
from typing import NamedTuple

LEAST = 8
MOST = 2048
HEADROOM = 1.5  # a short queue at the server refills a slot without a round trip
FEWEST_TIMINGS = 24
TELLING_SPREAD = 0.15  # of reply lengths; below it the pace cannot be told from the wait
LITTLE_QUEUEING = 0.8  # share of a reply's time that is spent decoding


class Timing(NamedTuple):
    """One reply, and how many requests its server had when it was sent."""

    tokens: int
    seconds: float
    in_flight: int


class Capacity:
    """A reply takes `wait + pace * tokens`. A fuller batch slows the pace, but only a queue adds to the wait."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.best_pace = float("inf")
        self.timings: list[Timing] = []
        self.rate_limits = 0

    def saw_reply(self, tokens: int, seconds: float, in_flight: int) -> None:
        tokens = max(tokens, 1)
        self.best_pace = min(self.best_pace, seconds / tokens)
        self.timings.append(Timing(tokens, seconds, in_flight))
        if len(self.timings) >= max(FEWEST_TIMINGS, self.limit // 4):
            self._adjust()

    def saw_rate_limit(self) -> None:
        self.rate_limits += 1
        if self.rate_limits > max(LEAST, self.limit // 4):
            self.limit = max(1, self.limit // 2)
            self.rate_limits = 0

    def _adjust(self) -> None:
        tokens, seconds, in_flight = zip(*sorted(self.timings), strict=True)
        half = len(tokens) // 2
        pace = self.best_pace
        spread = fmean(tokens[half:]) - fmean(tokens[:half])
        if spread > TELLING_SPREAD * fmean(tokens):
            pace = max(pace, (fmean(seconds[half:]) - fmean(seconds[:half])) / spread)
        running_share = min(1.0, pace * sum(tokens) / max(sum(seconds), 1e-9))
        if running_share < LITTLE_QUEUEING:
            wanted = HEADROOM * running_share * fmean(in_flight) + LEAST
            self.limit = min(MOST, round((self.limit + wanted) / 2))
        elif max(in_flight) >= self.limit / 2 and not self.rate_limits:
            self.limit = min(MOST, round(self.limit * HEADROOM))
        self.timings = []
        self.rate_limits = 0
