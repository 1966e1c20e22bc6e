"""Figures for the card: whether the keys can be guessed, and which concepts were left short."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from builders.quiz.types import LETTERS
from builders.release.contents import Figures
from builders.text import say
from builders.textbook.types import Passage

PROMPT_STEP = 512
BYTES_A_TOKEN_OF_MATHS = 2


class QuizFigures(Figures):
    """Of the kept questions."""

    def __init__(self, concepts: Sequence[Passage], fewest: int, plants: dict[str, int] | None) -> None:
        self.concepts = concepts
        self.fewest = fewest
        self.plants = plants
        self.by_concept = Counter[str]()
        self.keys = Counter[str]()
        self.chance = 0.0
        self.longest_option = 0.0
        self.solved = 0
        self.unanimous = 0
        self.most_bytes = 0

    def add(self, row: dict[str, Any]) -> None:
        if row["reason"]:
            return
        self.by_concept[row["concept_id"]] += 1
        self.keys[row["answer"]] += 1
        lengths = [len(option) for option in row["options"]]
        self.chance += 1 / len(lengths)
        if lengths[LETTERS.index(row["answer"])] == max(lengths):
            self.longest_option += 1 / lengths.count(max(lengths))
        if row["solver_votes"]:
            self.solved += 1
        if row["solver_agreement"] == 1:
            self.unanimous += 1
        self.most_bytes = max(self.most_bytes, len("".join([row["question"], *row["options"]]).encode()))

    def summary(self) -> dict[str, Any]:
        kept = self.keys.total()
        short = [{"id": it.id, "title": it.title} for it in self.concepts if self.by_concept[it.id] < self.fewest]
        if short:
            say(f"Concepts left short of questions: {len(short)}. The card lists them.")
        return {
            "concepts": len(self.by_concept),
            # verl raises on a longer prompt.
            "max_prompt_length": (self.most_bytes // BYTES_A_TOKEN_OF_MATHS // PROMPT_STEP + 2) * PROMPT_STEP,
            "keys": dict(sorted(self.keys.items())),
            "chance": round(self.chance / kept, 4),
            "commonest_letter": round(max(self.keys.values()) / kept, 4),
            "longest_option": round(self.longest_option / kept, 4),
            "solver_unanimous": round(self.unanimous / self.solved, 4) if self.solved else None,
            "concepts_read": len(self.concepts),
            "fewest": self.fewest,
            "short_concepts": short,
            "plants": self.plants,
        }
