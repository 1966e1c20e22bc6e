"""Reorders options so that the key's letter says nothing."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from builders.quiz.types import LETTERS, Question
from builders.text import digest


def reorder(question: Question, order: Sequence[int]) -> Question:
    """New position i holds old option `order[i]`."""
    options = tuple(question.options[old] for old in order)
    return replace(question, options=options, answer=LETTERS[order.index(question.key)])


def balanced_orders(questions: Sequence[Question], ids: Sequence[str], seed: int) -> list[list[int]]:
    """An order for each question of one split, such that every letter is the key equally often, to within one."""
    draws = [digest(str(seed), row_id) for row_id, _ in zip(ids, questions, strict=True)]
    first = random.Random(digest(*sorted(draws))).randrange(2520)  # so that the odd rows favour no letter
    dealt: dict[int, int] = defaultdict(lambda: first)
    orders: list[list[int]] = [[] for _ in questions]
    for row in sorted(range(len(questions)), key=draws.__getitem__):
        size, key = len(questions[row].options), questions[row].key
        orders[row] = [old for old in range(size) if old != key]
        random.Random(draws[row]).shuffle(orders[row])
        orders[row].insert(dealt[size] % size, key)
        dealt[size] += 1
    return orders
