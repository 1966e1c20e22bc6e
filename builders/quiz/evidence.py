"""Figures for the card: whether the keys can be guessed, how hard the rows are, and which concepts were left short."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

from builders.quiz.exports.sizes import Sizes
from builders.quiz.plants import Plants, warning_about
from builders.quiz.policy import Policy
from builders.quiz.types import LETTERS
from builders.release.contents import Figures
from builders.text import say
from builders.textbook.types import Passage

Z_95 = 1.96
DIGITS = 4
BANNER = "!" * 80


class QuizFigures(Figures):
    """Of the kept questions."""

    def __init__(
        self, concepts: Sequence[Passage], fewest: int, plants: Plants | None, policy: Policy | None, sizes: Sizes
    ) -> None:
        self.concepts = concepts
        self.fewest = fewest
        self.plants = plants
        self.policy = policy
        self.sizes = sizes
        self.by_concept = Counter[str]()
        self.keys = Counter[str]()
        self.guesses = Counter[bool | None]()
        self.chance = 0.0
        self.longest_option = 0.0
        self.solved = 0
        self.unanimous = 0

    def add(self, row: dict[str, Any]) -> None:
        if row["reason"]:
            return
        self.by_concept[row["concept_id"]] += 1
        self.keys[row["answer"]] += 1
        self.guesses[row["guessed_from_options"]] += 1
        lengths = [len(option) for option in row["options"]]
        self.chance += 1 / len(lengths)
        if lengths[LETTERS.index(row["answer"])] == max(lengths):
            self.longest_option += 1 / lengths.count(max(lengths))
        if row["solver_votes"]:
            self.solved += 1
        if row["solver_agreement"] == 1:
            self.unanimous += 1

    def summary(self) -> dict[str, Any]:
        kept = self.keys.total()
        short = [{"id": it.id, "title": it.title} for it in self.concepts if self.by_concept[it.id] < self.fewest]
        if short:
            say(f"Concepts left short of questions: {len(short)}. The card lists them.")
        warning = warning_about(self.plants)
        if warning:
            say(f"{BANNER}\nWARNING: {warning}\n{BANNER}")
        return {
            "concepts": len(self.by_concept),
            "max_prompt_length": self.sizes.prompt_length,
            "max_response_length": self.sizes.response_length,
            "train_batch_size": {name: self.sizes.batch_size(name) for name in self.sizes.train_rows},
            "keys": dict(sorted(self.keys.items())),
            "chance": round(self.chance / kept, DIGITS),
            "commonest_letter": round(max(self.keys.values()) / kept, DIGITS),
            "longest_option": round(self.longest_option / kept, DIGITS),
            "options_only": score_with_margin(right=self.guesses[True], wrong=self.guesses[False]),
            "solver_unanimous": round(self.unanimous / self.solved, DIGITS) if self.solved else None,
            "concepts_read": len(self.concepts),
            "fewest": self.fewest,
            "short_concepts": short,
            "plants": self.plants,
            "judge_warning": warning,
            "policy": pass_rates(self.policy),
        }


def score_with_margin(*, right: int, wrong: int) -> dict[str, float] | None:
    """With Wilson's 95% interval, which holds for small samples and for scores near 0 or 1."""
    asked = right + wrong
    if not asked:
        return None
    centre = (right + Z_95**2 / 2) / (asked + Z_95**2)
    margin = Z_95 * math.sqrt(right * wrong / asked + Z_95**2 / 4) / (asked + Z_95**2)
    shares = {"score": right / asked, "margin": margin, "low": max(0, centre - margin), "high": centre + margin}
    return {"asked": asked, "right": right} | {name: round(share, DIGITS) for name, share in shares.items()}


def pass_rates(policy: Policy | None) -> dict[str, Any] | None:
    """Of every row that was measured, those outside the band included."""
    if not policy or not any(policy.rows_by_passes):
        return None
    measured = sum(policy.rows_by_passes)
    histogram: list[dict[str, Any]] = [
        {"label": f"{passes}/{policy.rollouts}", "pass_rate": passes / policy.rollouts, "rows": rows}
        for passes, rows in enumerate(policy.rows_by_passes)
    ]
    return {
        "rollouts": policy.rollouts,
        "band": policy.band,
        "measured": measured,
        "mean": round(sum(bar["pass_rate"] * bar["rows"] for bar in histogram) / measured, DIGITS),
        "cut_off": round(policy.cut_off / (measured * policy.rollouts), DIGITS),
        "histogram": histogram,
    }
