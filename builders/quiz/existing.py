"""Reads quizzes that exist already, and evaluation sets that questions must not overlap."""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from builders.errors import InputError
from builders.quiz.escapes import repair
from builders.quiz.parse import make_question
from builders.quiz.rows import Row, new_row
from builders.run.records import Record, read_records
from builders.run.settings import public
from builders.text import digest, read_text

STEM_COLUMNS = ("original_question", "question", "problem", "stem", "prompt", "query", "input", "text")


def read_quizzes(source: str, limit: int | None) -> list[Row]:
    """One row for each record, already rejected if the record is not a question."""
    rows = [row_of(record) for record in islice(read_records(source, STEM_COLUMNS), limit)]
    if all(row.get("reason") for row in rows):
        raise InputError(f"{source} holds no quiz. Line {rows[0]['source_line']}: {rows[0]['detail']}.")
    return rows


def row_of(record: Record) -> Row:
    title = repair(str(record.first("concept_title") or ""))
    text = repair(str(record.first("concept_text", "related_concept") or ""))
    stem, answer = record.first(*STEM_COLUMNS), record.first("answer", "correct_answer")
    options = record.first("options", "choices") or {key: record.fields[key] for key in "abcde" if record.first(key)}
    # Titles repeat, so the text names a concept. A question that has none is a group of its own.
    concept_id = str(record.first("concept_id") or digest(text or title or str(stem)))
    try:
        if missing := [
            name
            for name, value in (("question", stem), ("options", options or None), ("answer", answer))
            if value is None
        ]:
            raise ValueError(f"it has no {' and no '.join(missing)}")
        question = make_question(stem, options, answer, record.first("explanation") or "", record.first("tags") or ())
        row = new_row(concept_id, title, text, question)
    except ValueError as error:
        row = new_row(concept_id, title, text) | {"reason": "malformed", "detail": str(error)}
    return row | {"source_line": record.number}


def text_in(value: Any) -> str:
    """A question's text, also where it is a chat."""
    if isinstance(value, list):
        return "\n".join(text_in(item) for item in value if not isinstance(item, dict) or item.get("role") == "user")
    return text_in(value.get("content")) if isinstance(value, dict) else str(value or "")


def evaluation_texts(source: str) -> Iterator[tuple[str, str]]:
    """Each item's label and text. A text file has one item a line."""
    name = public(source)
    if source.lower().endswith(".txt"):
        lines = enumerate(read_text(Path(source)).split("\n"), 1)
        yield from ((f"{name}, line {number}", line) for number, line in lines if line.strip())
        return
    for record in read_records(source, STEM_COLUMNS, split=None):
        value = record.value if isinstance(record.value, str) else record.first(*STEM_COLUMNS)
        if value is None:
            raise InputError(f"{record.place}: --exclude needs one of the columns {', '.join(STEM_COLUMNS)}.")
        yield f"{name}, {record.unit} {record.number}", repair(text_in(value))
