"""Chooses orders for the options, so that the key's letter says nothing."""

import random
from collections import defaultdict
from collections.abc import Sequence

from builders.quiz.order import can_reorder
from builders.quiz.types import Question
from builders.text import digest


def balanced_orders(questions: Sequence[Question], ids: Sequence[str], seed: int) -> list[list[int]]:
    """An order for each question of one split, such that every letter is the key equally often, to within one.

    A question that cannot be reordered keeps its order, and is not counted.
    """
    draws = [digest(str(seed), row_id) for row_id, _ in zip(ids, questions, strict=True)]
    first = random.Random(digest(*sorted(draws))).randrange(2520)  # so that the odd rows favour no letter
    dealt: dict[int, int] = defaultdict(lambda: first)
    orders: list[list[int]] = [[] for _ in questions]
    for row in sorted(range(len(questions)), key=draws.__getitem__):
        size, key = len(questions[row].options), questions[row].key
        if not can_reorder(questions[row]):
            orders[row] = list(range(size))
            continue
        orders[row] = [old for old in range(size) if old != key]
        random.Random(draws[row]).shuffle(orders[row])
        orders[row].insert(dealt[size] % size, key)
        dealt[size] += 1
    return orders
