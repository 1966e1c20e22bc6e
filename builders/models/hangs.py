"""Tells a request that hangs from one that is slow."""

from builders.models.lane import Flight

SHORTEST_SILENCE = 30.0  # unless --patience is less
SILENCE_IN_A_STREAM = 2  # times the shortest
SILENCE_BEFORE_ANY_REPLY = 60  # times the shortest: the server may still be warming up


class Hangs:
    """Learns a model's pace from its replies."""

    def __init__(self, patience: float, is_slow_to_answer: bool) -> None:
        self.patience = patience
        self.shortest = min(patience, SHORTEST_SILENCE)
        self.shortest_before_text = 1.5 * patience if is_slow_to_answer else self.shortest
        self.seconds = 0.0
        self.tokens = 0
        self.longest_wait_for_text: float | None = None  # known once a reply has come in pieces

    def saw_reply(self, flight: Flight, tokens: int, seconds: float) -> None:
        self.seconds += seconds
        self.tokens += tokens
        if flight.pulse.last_heard > flight.pulse.first_heard:
            wait = flight.pulse.first_heard - flight.sent
            self.longest_wait_for_text = max(self.longest_wait_for_text or 0, wait)

    def is_hung(self, flight: Flight, now: float) -> bool:
        if flight.pulse.last_heard:
            return now - flight.pulse.last_heard > SILENCE_IN_A_STREAM * self.shortest * flight.leeway
        return now - flight.queued_until > max(self.shortest_before_text, self._wait_for_text(flight))

    def _wait_for_text(self, flight: Flight) -> float:
        if not self.tokens:
            return SILENCE_BEFORE_ANY_REPLY * self.shortest
        longest_reply = 2 * flight.leeway * flight.tokens * self.seconds / self.tokens
        if self.longest_wait_for_text is None:
            return longest_reply
        # A model that hides its reasoning is silent while it thinks.
        return min(longest_reply, flight.leeway * max(self.patience, 4 * self.longest_wait_for_text))
