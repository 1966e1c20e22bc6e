"""A question as a row of the dataset, and the split of rows into train and validation."""

from dataclasses import asdict
from typing import Any

from builders.quiz.balance import balanced_orders, reorder
from builders.quiz.types import LETTERS, Question
from builders.text import digest

Row = dict[str, Any]
VALIDATION_SHARE = 0.1
NO_QUESTION = Question("", (), "", "")


def columns(*, rejected: bool, source_line: bool) -> dict[str, Any]:
    from datasets import List, Value

    text, number = Value("string"), Value("int32")
    return {
        **dict.fromkeys(("id", "concept_id", "concept_title", "concept_text", "question"), text),
        "options": List(text),
        "answer": text,
        "explanation": text,
        "tags": List(text),
        "judge_quality": text,
        "judge_confidence": number,
        "judge_issues": List(dict.fromkeys(("type", "severity", "description"), text)),
        "judge_answer": text,
        "judge_suggestions": text,
        "judged_order": text,
        "solver_votes": List(text),
        "solver_agreement": Value("float64"),
        **({"source_line": number} if source_line else {}),
        **({"reason": text, "detail": text} if rejected else {}),
    }


def new_row(concept_id: str, title: str, text: str, question: Question = NO_QUESTION) -> Row:
    row_id = digest(concept_id, question.question, *sorted(question.options))
    return {"id": row_id, "concept_id": concept_id, "concept_title": title, "concept_text": text} | asdict(question)


def question_of(row: Row) -> Question:
    return Question(row["question"], tuple(row["options"]), row["answer"], row["explanation"], tuple(row["tags"]))


def split_by_concept(rows: list[Row], seed: int) -> dict[str, list[Row]]:
    """Questions on one concept resemble each other, so a concept is wholly on one side."""
    concepts = sorted({row["concept_id"] for row in rows}, key=lambda concept: digest(str(seed), concept))
    held_out = set(concepts[: max(len(concepts) > 1, round(len(concepts) * VALIDATION_SHARE))])
    return {
        "train": [row for row in rows if row["concept_id"] not in held_out],
        "validation": [row for row in rows if row["concept_id"] in held_out],
    }


def balanced(rows: list[Row], seed: int) -> list[Row]:
    """One split's rows, with their options reordered so that no letter is a better guess than another."""
    questions, result = [question_of(row) for row in rows], []
    orders = balanced_orders(questions, [row["id"] for row in rows], seed)
    for row, question, order in zip(rows, questions, orders, strict=True):
        moved = {LETTERS[old]: LETTERS[new] for new, old in enumerate(order)}
        votes = row["solver_votes"] and [moved.get(vote, vote) for vote in row["solver_votes"]]
        judged_order = row["judge_quality"] and "".join(moved)  # the judge's remarks use the old letters
        result.append(row | asdict(reorder(question, order)) | {"solver_votes": votes, "judged_order": judged_order})
    return result
