"""Chooses each concept's split. Questions on one concept resemble each other, so a concept is wholly on one side."""

from collections.abc import Collection, Mapping

from builders.text import digest

TRAIN = "train"
VALIDATION = "validation"
VALIDATION_SHARE = 0.1
DIGESTS = 16**16


def choose_sides(concepts: Collection[str], earlier: Mapping[str, str], seed: int) -> dict[str, str]:
    """A concept stays on its `earlier` side. A new one goes by its id alone, unless a split would be empty."""
    sides = {concept: earlier[concept] for concept in concepts if concept in earlier}
    draws = {concept: lot(str(seed), concept) for concept in concepts if concept not in earlier}
    if not draws:
        return sides
    for concept, draw in draws.items():
        sides[concept] = VALIDATION if draw < VALIDATION_SHARE else TRAIN
    if TRAIN not in sides.values():
        sides[max(draws, key=draws.__getitem__)] = TRAIN
    elif VALIDATION not in sides.values() and len(sides) > 1:
        sides[min(draws, key=draws.__getitem__)] = VALIDATION
    return sides


def lot(*names: str) -> float:
    """A number from 0 to 1 that the names alone decide."""
    return int(digest(*names), 16) / DIGESTS
