"""A question as the report shows it: typeset, and with every letter meaning the option that now has it."""

from typing import Any

from builders.quiz.latex import maths_spans
from builders.quiz.order import can_reorder, reorder
from builders.quiz.review import FIELDS
from builders.quiz.types import LETTERS, Question
from builders.release.typeset import typeset

DISPUTING_THE_KEY = {
    "false_arithmetic",
    "explanation_disagrees",
    "solver_disagrees",
    "judge_other_answer",
    "judge_critical",
}


def as_html(text: str | None) -> Any:
    return typeset(text, maths_spans(text or ""))


def on_page(row: dict[str, Any]) -> dict[str, Any]:
    remarks = [f"{it['severity']}, {it['type']}: {it['description']}" for it in row["judge_issues"] or []]
    if row["judge_suggestions"]:
        remarks.append(f"Suggestion: {row['judge_suggestions']}")
    relettered = [in_todays_letters(remark, row) for remark in remarks]
    judged_order = row["judged_order"] or ""
    texts = ("concept_title", "concept_text", "question", "explanation", "detail")
    return row | {
        "html": {name: as_html(row[name]) for name in texts},
        "choices": [choice(row, letter, text) for letter, text in zip(LETTERS, row["options"], strict=False)],
        "remarks": [as_html(today or remark) for today, remark in zip(relettered, remarks, strict=True)],
        "judges_letters": sorted(zip(judged_order, LETTERS, strict=False)) if None in relettered else [],
        "editable": {name: row[name] for name in FIELDS} if len(row["options"]) > 1 else None,
    }


def choice(row: dict[str, Any], letter: str, text: str) -> dict[str, Any]:
    return {
        "letter": letter,
        "html": as_html(text),
        "standing": standing_of_key(row) if letter == row["answer"] else None,
        "is_judges": letter == judges_answer(row),
        "votes": (row["solver_votes"] or []).count(letter),
    }


def standing_of_key(row: dict[str, Any]) -> str:
    if not row["reason"]:
        return "key"
    return "disputed" if row["reason"] in DISPUTING_THE_KEY else "unchecked"


def judges_answer(row: dict[str, Any]) -> str | None:
    moved = dict(zip(row["judged_order"] or "", LETTERS, strict=False))
    return moved.get(row["judge_answer"], row["judge_answer"])


def in_todays_letters(remark: str, row: dict[str, Any]) -> str | None:
    """None if the remark may name an option in a way that cannot be followed."""
    order = [LETTERS.index(letter) for letter in row["judged_order"] or ""]
    if order == sorted(order):
        return remark
    as_judged = tuple(row["options"][order.index(place)] for place in range(len(order)))
    question = Question(row["question"], as_judged, LETTERS[0], remark)
    return reorder(question, order).explanation if can_reorder(question) else None
