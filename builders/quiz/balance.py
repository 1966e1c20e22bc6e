"""Reorders options so that the key's letter says nothing."""

import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from builders.quiz.references import COMBINATION, NONE_ABOVE, ORDINALS, Reference, references
from builders.quiz.types import LETTERS, Question
from builders.text import digest


def reorder(question: Question, order: Sequence[int]) -> Question:
    """New position i holds old option `order[i]`. The key follows, as do the letters and positions in the texts."""
    if sorted(order) != list(range(len(question.options))):
        raise ValueError(f"{order} is not an order of {len(question.options)} options")
    texts = zip((*question.options, question.explanation), references(question), strict=True)
    *options, explanation = (_renamed(text, found, order) for text, found in texts)
    options = [NONE_ABOVE.sub("other options", options[old]) for old in order]
    if any(map(NONE_ABOVE.search, question.options)):
        explanation = NONE_ABOVE.sub("other options", explanation)
    return replace(question, options=tuple(options), answer=LETTERS[order.index(question.key)], explanation=explanation)


def _renamed(text: str, found: list[Reference], order: Sequence[int]) -> str:
    places = [order.index(reference.option) for reference in found]
    if COMBINATION.fullmatch(text) and "but not" not in text:
        places.sort()  # "Both C and A" would show that the options had moved
    pieces, position = [], 0
    for reference, place in zip(found, places, strict=True):
        old = text[reference.start : reference.end]
        new = str(place + 1) if old.isdigit() else LETTERS[place].lower() if len(old) == 1 else ORDINALS[place]
        pieces += [text[position : reference.start], new.capitalize() if old[0].isupper() else new]
        position = reference.end
    return "".join(pieces) + text[position:]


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
