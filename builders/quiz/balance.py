"""Chooses where each key stands, so that its letter says nothing. It knows nothing of the questions' texts."""

import random
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from builders.text import digest

# How far a letter may run ahead of its share, or fall behind, before a row is given another than it drew.
SLACK_SHARE = 0.012
LEAST_SLACK = 1.0
TOLERANCE = 0.018


class Hand(NamedTuple):
    """What the dealer needs to know of a row."""

    id: str
    options: int
    key: int  # its place as written
    can_move: bool = True
    earlier_place: int | None = None  # of the key, in an earlier build


class Tally:
    """By how many rows each place holds the key more often than chance would have it."""

    def __init__(self) -> None:
        self.rows = 0
        self.excess: dict[int, float] = defaultdict(float)

    def add(self, place: int, options: int) -> None:
        self.rows += 1
        self.excess[place] += 1
        for other in range(options):
            self.excess[other] -= 1 / options

    def corrected(self, drawn: int, options: int) -> int:
        """The drawn place, or the one furthest behind if the balance needs that."""
        slack = max(LEAST_SLACK, SLACK_SHARE * self.rows)
        from_drawn = [*range(drawn, options), *range(drawn)]  # so that ties favour no letter
        behind = min(from_drawn, key=self.excess.__getitem__)
        if self.excess[drawn] >= slack or self.excess[behind] <= -slack:
            return behind
        return drawn

    def is_balanced(self) -> bool:
        allowed = max(LEAST_SLACK + 1, TOLERANCE * self.rows)
        return all(abs(excess) <= allowed for excess in self.excess.values())


def deal(hands: Sequence[Hand], seed: int) -> dict[str, int]:
    """The key's place for each row of one split, by id.

    Most rows get the place that their id draws, and no row's depends on the rows after it. So a longer book keeps
    its letters even in a new folder.
    """
    places, tally = _deal_in_order(sorted(hands, key=lambda hand: hand.earlier_place is None), seed)
    if not tally.is_balanced():  # rows that cannot move came too late to be made up for
        places, tally = _deal_in_order(sorted(hands, key=lambda hand: _settled_place(hand) is None), seed)
    return places


def _deal_in_order(hands: Sequence[Hand], seed: int) -> tuple[dict[str, int], Tally]:
    places = {}
    tally = Tally()
    for hand in hands:
        place = _settled_place(hand)
        if place is None:
            drawn = int(digest(str(seed), "key", hand.id), 16) % hand.options
            place = tally.corrected(drawn, hand.options)
        tally.add(place, hand.options)
        places[hand.id] = place
    return places, tally


def _settled_place(hand: Hand) -> int | None:
    return hand.earlier_place if hand.can_move else hand.key


def order_with_key_at(place: int, hand: Hand, seed: int) -> list[int]:
    """New place i holds written option `order[i]`. Published datasets depend on every step of this."""
    if not hand.can_move:
        return list(range(hand.options))
    order = [written for written in range(hand.options) if written != hand.key]
    random.Random(digest(str(seed), hand.id)).shuffle(order)
    order.insert(place, hand.key)
    return order
