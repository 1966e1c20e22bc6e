"""Finds how many requests a server runs at once, from how long its replies take."""

from statistics import fmean

LEAST, MOST = 8, 2048
HEADROOM = 1.5  # a short queue at the server refills a slot without a round trip


class Capacity:
    """A reply takes `wait + pace * tokens`. A fuller batch slows the pace, but only a queue adds to the wait."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.best_pace = float("inf")
        self.replies: list[tuple[int, float, int]] = []
        self.rate_limits = 0

    def saw_reply(self, tokens: int, seconds: float, in_flight: int) -> None:
        """`in_flight` is how many requests the server had when this one was sent."""
        tokens = max(tokens, 1)
        self.best_pace = min(self.best_pace, seconds / tokens)
        self.replies.append((tokens, seconds, in_flight))
        if len(self.replies) >= max(24, self.limit // 4):
            self._adjust()

    def saw_rate_limit(self) -> None:
        self.rate_limits += 1
        if self.rate_limits > max(8, self.limit // 4):
            self.limit, self.rate_limits = max(1, self.limit // 2), 0

    def _adjust(self) -> None:
        tokens, seconds, in_flight = zip(*sorted(self.replies), strict=True)
        half, pace = len(tokens) // 2, self.best_pace
        spread = fmean(tokens[half:]) - fmean(tokens[:half])
        if spread > 0.15 * fmean(tokens):
            pace = max(pace, (fmean(seconds[half:]) - fmean(seconds[:half])) / spread)
        running_share = min(1.0, pace * sum(tokens) / max(sum(seconds), 1e-9))
        if running_share < 0.8:
            wanted = HEADROOM * running_share * fmean(in_flight) + LEAST
            self.limit = min(MOST, round((self.limit + wanted) / 2))
        elif max(in_flight) >= self.limit / 2 and not self.rate_limits:
            self.limit = min(MOST, round(self.limit * HEADROOM))
        self.replies, self.rate_limits = [], 0
