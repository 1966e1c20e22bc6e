"""Keeps the text of some rows out of all that is published."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

from builders.release.review import Review

QUOTE_CHARS = 16  # less is no sign of a copy
Dicts = Iterable[dict[str, Any]]


def without_text(row: Mapping[str, Any], group: str) -> dict[str, Any]:
    """What is published of a withheld row: its ids, its verdict and its numbers."""
    shown = dict.fromkeys(row)
    for name, value in row.items():
        if name in ("id", group, "reason", "detail") or isinstance(value, int | float):
            shown[name] = value
    return shown


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from texts_in(item)
    elif isinstance(value, str) and len(value) >= QUOTE_CHARS:
        yield value


class Quotes:
    """Recognises the texts of some rows inside other text, by how they begin."""

    def __init__(self) -> None:
        self.texts: dict[str, set[str]] = {}  # by their first characters

    def add(self, row: Mapping[str, Any]) -> None:
        for text in texts_in([row[name] for name in row if name not in ("id", "reason", "detail")]):
            self.texts.setdefault(text[:QUOTE_CHARS], set()).add(text[: 4 * QUOTE_CHARS])

    def allow(self, row: dict[str, Any]) -> None:
        """A text that a kept row has too, such as a topic, is published anyway."""
        for text in texts_in(row):
            self.texts.get(text[:QUOTE_CHARS], set()).discard(text[: 4 * QUOTE_CHARS])

    def are_in(self, text: str) -> bool:
        for start in range(len(text) - QUOTE_CHARS + 1):
            for known in self.texts.get(text[start : start + QUOTE_CHARS], ()):
                if known.startswith(text[start : start + len(known)]):
                    return True
        return False


def withhold_quoting_rows(review: Review, kept: Callable[[], Dicts], rejected: Callable[[], Dicts]) -> None:
    """For a recipe that has no notion of a copy: finds the rejected rows that quote a dropped one."""
    quotes = Quotes()
    for rows in (kept(), rejected()):
        for row in filter(review.drops.lists, rows):
            quotes.add(row)
    for row in kept():
        if not review.drops.lists(row):
            quotes.allow(row)
    for row in rejected():
        if not review.drops.lists(row) and any(map(quotes.are_in, texts_in(row))):
            review.withhold_copy(row["id"])
