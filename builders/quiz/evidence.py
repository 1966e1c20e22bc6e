"""Figures that show whether the keys can be guessed, and whether the judge notices a wrong one."""

from collections import Counter
from dataclasses import replace
from typing import Any

from builders.errors import Rejected
from builders.quiz.judge import Judge
from builders.quiz.rows import Row, question_of
from builders.quiz.types import LETTERS
from builders.run.build import Build


def plant_wrong_keys(build: Build, judge: Judge, rows: list[Row], count: int) -> dict[str, int]:
    """Show the judge kept questions under a wrong key. These copies go nowhere else."""
    from datasets import Value

    # Concepts are chosen by position, so editing one changes no other's plant.
    by_concept: dict[str, list[Row]] = {}
    for row in rows:
        by_concept.setdefault(row["concept_id"], []).extend([] if row["reason"] else [row])
    groups = list(by_concept.values())
    plants = [kept[0] for kept in groups[:: max(1, len(groups) // max(count, 1))][:count] if kept]

    async def try_plant(index: int) -> list[Row]:
        question, row = question_of(plants[index]), dict(plants[index])
        wrong = (question.key + 1 + len(question.question) % (len(question.options) - 1)) % len(question.options)
        try:
            await judge.review(replace(question, answer=LETTERS[wrong]), row)
        except Rejected as verdict:
            return [
                {"caught": verdict.reason != "judge_unreadable", "corrected": row["judge_answer"] == question.answer}
            ]
        return [{"caught": False, "corrected": False}]

    tried = build.map("wrong keys", range(len(plants)), try_plant, caught=Value("bool"), corrected=Value("bool"))
    return {"planted": len(tried), "caught": sum(tried["caught"]), "corrected": sum(tried["corrected"])}


def longest_option_score(row: Row) -> float:
    lengths = [len(option) for option in row["options"]]
    return (lengths[LETTERS.index(row["answer"])] == max(lengths)) / lengths.count(max(lengths))


def prompt_bytes(row: Row) -> int:
    return len("".join([row["question"], *row["options"]]).encode())


def describe(splits: dict[str, list[Row]]) -> dict[str, Any]:
    rows = [row for split in splits.values() for row in split]
    keys, count = Counter(row["answer"] for row in rows), max(len(rows), 1)
    agreements = [row["solver_agreement"] for row in rows if row["solver_votes"]]
    return {
        "concepts": len({row["concept_id"] for row in rows}),
        # verl raises on a longer prompt. Maths takes up to a token for every two bytes.
        "max_prompt_length": (max(map(prompt_bytes, rows), default=0) // 2 // 512 + 2) * 512,
        "keys": dict(sorted(keys.items())),
        "chance": round(sum(1 / len(row["options"]) for row in rows) / count, 4),
        "commonest_letter": round(max(keys.values(), default=0) / count, 4),
        "longest_option": round(sum(map(longest_option_score, rows)) / count, 4),
        "solver_unanimous": round(agreements.count(1.0) / len(agreements), 4) if agreements else None,
    }
