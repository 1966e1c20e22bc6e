"""Reads quizzes that exist already, and evaluation sets that questions must not overlap."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

from builders.errors import InputError, Rejected
from builders.quiz.escapes import repair
from builders.quiz.parse import make_question
from builders.quiz.rows import NO_QUESTION, GivenQuiz, quiz_id
from builders.quiz.types import LETTERS
from builders.release.redact import public_value
from builders.run.records import Record, Source, read_records
from builders.text import decode_json, digest, read_text

STEM_COLUMNS = ("original_question", "question", "problem", "stem", "prompt", "query", "input", "text")
ANSWER_COLUMNS = ("answer", "correct_answer", "answerkey", "answer_key")


def read_quizzes(source: Source, limit: int | None) -> list[GivenQuiz]:
    """One row for each record, already rejected if the record is not a question."""
    records = list(islice(read_records(source, STEM_COLUMNS, lenient=True), limit))
    # A number as the key may be an option's text, or its position from 0 or from 1. The whole file decides.
    fits = Counter(reading for record in records for reading in numbered_keys(record))
    readings = [reading for reading, count in fits.items() if count == max(fits.values())]
    rows = [row_of(record, readings) for record in records]
    if all(row.reason == "malformed" for row in rows):
        raise InputError(f"{source} holds no quiz. Line {rows[0].source_line}: {rows[0].detail}.")
    return rows


def options_of(record: Record) -> Any:
    options = record.first("options", "choices")
    if isinstance(options, str):  # a list in a spreadsheet's cell
        with suppress(ValueError, RecursionError):
            options = decode_json(options)
    if isinstance(options, dict) and isinstance(options.get("text"), list):
        return options["text"]
    if isinstance(options, list):
        return [str(option) if isinstance(option, bool) else option for option in options]
    cells = {it: record.first(it, f"option_{it}", f"option {it}", f"option{it}") for it in LETTERS.lower()}
    return options or {letter: cell for letter, cell in cells.items() if cell not in (None, "")}


def numbered_keys(record: Record) -> dict[str, str]:
    """The letter that a whole-number key names, under each reading that fits."""
    answer, options = record.first(*ANSWER_COLUMNS), options_of(record)
    if not (re.fullmatch("[0-9]{1,9}", str(answer)) and isinstance(options, list | dict)):
        return {}
    letters, keys = list(LETTERS[: len(options)]), {}
    with suppress(ValueError):
        if (by_text := make_question("", options, answer, "", ()).answer) in letters:
            keys["text"] = by_text
    if keys and isinstance(answer, str) and record.file.lower().endswith(("json", "jsonl")):
        return keys  # JSON would write a position as a number
    return keys | {f"from {it}": letters[int(answer) - it] for it in (0, 1) if 0 <= int(answer) - it < len(letters)}


def row_of(record: Record, readings: list[str]) -> GivenQuiz:
    title = repair(str(record.first("concept_title") or ""))
    text = repair(str(record.first("concept_text", "related_concept") or ""))
    stem, options, answer = record.first(*STEM_COLUMNS), options_of(record), record.first(*ANSWER_COLUMNS)
    # Titles repeat, so the text names a concept. A question that has none is a group of its own.
    concept_id = str(record.first("concept_id") or digest(text or title or str(stem)))
    if isinstance(stem, str) and (context := record.first("context", "passage")):
        stem = f"{context}\n\n{stem}"
    if keys := numbered_keys(record):
        letters = {keys[reading] for reading in readings if reading in keys}
        answer = letters.pop() if len(letters) == 1 else f"{answer}, which may be a position or a value,"
    try:
        if isinstance(record.value, InputError):
            raise ValueError(str(record.value).rpartition(f"line {record.number}")[2].strip(",:. "))
        parts = {"question": stem, "options": options or None, "answer": answer}
        if missing := [name for name, value in parts.items() if value is None]:
            raise ValueError(f"it has no {' and no '.join(missing)}")
        question = make_question(stem, options, answer, record.first("explanation") or "", record.first("tags") or ())
        verdict = None
    except ValueError as error:
        question, verdict = NO_QUESTION, Rejected("malformed", str(error))
    about: dict[str, Any] = {"concept_id": concept_id, "concept_title": title, "concept_text": text}
    row = GivenQuiz(id=quiz_id(concept_id, question), source_line=record.number, **about | vars(question))
    return row.rejected(verdict) if verdict else row


def text_in(value: Any) -> str:
    """A question's text, also where it is a chat."""
    if isinstance(value, list):
        return "\n".join(text_in(item) for item in value if not isinstance(item, dict) or item.get("role") == "user")
    return text_in(value.get("content")) if isinstance(value, dict) else str(value or "")


def evaluation_texts(source: Source) -> Iterator[tuple[str, str]]:
    """Each item's label and text. A text file has one item a line."""
    name = public_value(source)
    if isinstance(source, str) and source.lower().endswith(".txt"):
        lines = enumerate(read_text(Path(source)).split("\n"), 1)
        yield from ((f"{name}, line {number}", line) for number, line in lines if line.strip())
        return
    for record in read_records(source, STEM_COLUMNS, split=None):
        value = record.value if isinstance(record.value, str) else record.first(*STEM_COLUMNS)
        if value is None:
            raise InputError(f"{record.place}: --exclude needs one of the columns {', '.join(STEM_COLUMNS)}.")
        label, stem = f"{name}, {record.unit} {record.number}", repair(text_in(value))
        yield label, stem
        with suppress(ValueError):
            if options := make_question(stem, options_of(record), "", "", ()).options:
                yield label, "\n".join([stem, *options])
