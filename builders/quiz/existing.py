"""Reads quizzes that exist already, and evaluation sets that questions must not overlap."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from builders.errors import InputError, Rejected
from builders.quiz.escapes import repair
from builders.quiz.layouts import STEM_COLUMNS, Given, accepted_columns, name_columns, parts_of
from builders.quiz.parse import make_question
from builders.quiz.rows import NO_QUESTION, GivenQuiz, quiz_id
from builders.quiz.source_columns import unread_columns
from builders.quiz.types import LETTERS, Question
from builders.release.redact import public_value
from builders.run.records import Record, Source, read_records
from builders.run.rows import dataset_of, rows_of
from builders.run.tables import SPREADSHEETS, suffix_of
from builders.text import digest, read_text

if TYPE_CHECKING:
    from datasets import Dataset

CONCEPT_COLUMNS = frozenset(
    {"concept_id", "concept_title", "concept_text", "related_concept", "book", "section", "tags"}
)
AS_TEXT = 0  # the first of the readings
LOOK_AHEAD = 1000  # records past `--limit` that help to tell how a file writes its keys
WHOLE_NUMBER = re.compile(r"([0-9]{1,9})(?:\.0)?")  # pandas writes 1.0 in a column that has a gap
repair_concept = lru_cache(256)(repair)  # the questions on one concept stand together


@dataclass(frozen=True, kw_only=True)
class Unsettled(GivenQuiz):
    """A question whose key may be a number, or a letter that is also an option's text. Only its file can tell."""

    file: str
    is_quoted: bool  # the number is text in a format that also has numbers
    # The letter that the number names as an option's text, as a position from 0 and as one from 1; or "".
    readings: tuple[str, ...]
    # The same for the key as a letter and as a text. Both name an option in "C" among "C", "Go" and "Java".
    as_letter: str
    as_text: str


def read_quizzes(source: Source, limit: int | None) -> Dataset:
    """A `GivenQuiz` for each record, already rejected if the record is not a question."""
    fits: dict[tuple[str, bool], Counter[int]] = defaultdict(Counter)  # how many rows each reading fits
    lead_of_texts = Counter[str]()  # by file: how many more keys are an option's text than a letter
    two_ways: set[str] = set()  # the files with a key that is both

    def counted(rows: Iterable[Unsettled]) -> Iterator[Unsettled]:
        for row in rows:
            fits[row.file, row.is_quoted].update(reading for reading, letter in enumerate(row.readings) if letter)
            lead_of_texts[row.file] += bool(row.as_text) - bool(row.as_letter)
            if row.as_text and row.as_letter:
                two_ways.add(row.file)
            yield row

    records = read_records(source, STEM_COLUMNS, lenient=True, name_columns=name_columns)
    opening = next(records)
    rows = dataset_of(counted(map(row_of, islice(chain([opening], records), limit))), Unsettled)
    if all(row.reason for row in rows_of(rows, GivenQuiz)):
        first = next(rows_of(rows, GivenQuiz))
        message = f"{public_value(source)} holds no quiz. Line {first.source_line}: {first.detail}."
        if opening.fields:
            message += f"\nIts columns are: {', '.join(opening.fields)}.\n{accepted_columns()}"
        raise InputError(message)
    if not any(fits.values()) and not two_ways:
        return rows.remove_columns(["file", "is_quoted", "readings", "as_letter", "as_text"])
    list(counted(map(row_of, islice(records, LOOK_AHEAD))))
    overall = sum(fits.values(), Counter[int]())
    best = {(file, is_quoted): best_readings(own, overall, is_quoted) for (file, is_quoted), own in fits.items()}
    keyed = (settled(row, best[row.file, row.is_quoted], lead_of_texts[row.file]) for row in rows_of(rows, Unsettled))
    return dataset_of(keyed, GivenQuiz)


def best_readings(own: Counter[int], overall: Counter[int], is_quoted: bool) -> list[int]:
    """Those that fit most rows of a file. In a tie, a quoted number is a text; or else the other files decide."""
    scores = {reading: (count, is_quoted and reading == AS_TEXT, overall[reading]) for reading, count in own.items()}
    return [reading for reading, score in scores.items() if score == max(scores.values())]


def settled(row: Unsettled, best: list[int], lead_of_texts: int) -> Unsettled:
    if row.as_text and row.as_letter and lead_of_texts:
        return replace(row, answer=row.as_text if lead_of_texts > 0 else row.as_letter)
    if not any(row.readings):
        return row
    letters = {row.readings[reading] for reading in best} - {""}
    if len(letters) == 1:
        return replace(row, answer=letters.pop())
    return replace(row, answer=f"{row.answer}, which may be a position or a value,")


def row_of(record: Record) -> Unsettled:
    given = parts_of(record)
    title = repair_concept(str(record.first("concept_title") or ""))
    text = repair_concept(str(record.first("concept_text", "related_concept") or ""))
    # Titles repeat, so the text names a concept. A question that has none is a group of its own.
    concept_id = str(record.first("concept_id") or digest(text or title or str(given.stem)))
    verdict = None
    try:
        question = question_of(record, given)
    except ValueError as error:
        question = NO_QUESTION
        verdict = Rejected("malformed", str(error))
    readings = readings_of(given, question)
    if any(readings):
        question = replace(question, answer=str(given.answer))
    as_letter, as_text = letter_and_text_of(given, question)
    row = Unsettled(
        id=quiz_id(concept_id, question),
        concept_id=concept_id,
        concept_title=title,
        concept_text=text,
        book=text_or_none(record.first("book")),
        section=text_or_none(record.first("section")),
        source_line=record.number,
        source_columns=unread_columns(record, read=given.columns | CONCEPT_COLUMNS),
        file=record.file,
        is_quoted=isinstance(given.answer, str) and not is_spreadsheet(record.file),
        readings=readings,
        as_letter=as_letter,
        as_text=as_text,
        **vars(question),
    )
    return row.rejected(verdict) if verdict else row


@lru_cache(1)
def is_spreadsheet(file: str) -> bool:
    return suffix_of(Path(file)) in SPREADSHEETS


def text_or_none(value: object) -> str | None:
    return None if value is None else str(value)


def question_of(record: Record, given: Given) -> Question:
    """Raises ValueError if the record is not a question."""
    if isinstance(record.value, InputError):
        raise ValueError(str(record.value).rpartition(f"line {record.number}")[2].strip(",:. "))
    parts = {"question": given.stem, "options": given.options, "answer": given.answer}
    missing = [name for name, value in parts.items() if value is None]
    if missing:
        raise ValueError(f"it has no {' and no '.join(missing)}")
    stem = given.stem
    if isinstance(stem, str) and given.context:
        stem = f"{given.context}\n\n{stem}"
    answer = given.own_key or given.answer
    question = make_question(stem, given.options, answer, given.explanation or "", record.first("tags"))
    if given.has_own_letters and not given.own_key and answer in question.letters:
        return replace(question, answer=f"{answer}, which is none of the row's labels,")
    return question


def readings_of(given: Given, question: Question) -> tuple[str, ...]:
    """Empty if the key is not a whole number, or the row itself says what it means."""
    written = WHOLE_NUMBER.fullmatch(str(given.answer).strip())
    if given.own_key or not written:
        return ()
    by_text = question.answer if question.answer in question.letters else ""
    letters = dict(enumerate(LETTERS[: len(question.options)]))
    return by_text, letters.get(int(written[1]), ""), letters.get(int(written[1]) - 1, "")


def letter_and_text_of(given: Given, question: Question) -> tuple[str, str]:
    """The option that the key names as a letter, and the one that it names as a text. A row's labels leave no doubt."""
    key = str(given.answer).strip()
    if given.own_key:
        return given.own_key, ""
    if given.has_own_letters and len(key) == 1:
        return "", ""
    as_letter = key.upper() if key.upper() in question.letters else ""
    by_text = dict(zip(question.options, LETTERS, strict=False))
    return as_letter, by_text.get(key, "")


def text_in(value: Any) -> str:
    """A question's text, also where it is a chat."""
    if isinstance(value, dict):
        return text_in(value.get("content"))
    if isinstance(value, list):
        return "\n".join(text_in(item) for item in value if not isinstance(item, dict) or item.get("role") == "user")
    return str(value or "")


def evaluation_texts(source: Source) -> Iterator[tuple[str, str]]:
    """Each item's label and text. A text file has one item a line."""
    name = public_value(source)
    if isinstance(source, str) and source.lower().endswith(".txt"):
        lines = enumerate(read_text(Path(source)).split("\n"), 1)
        yield from ((f"{name}, line {number}", line) for number, line in lines if line.strip())
        return
    for record in read_records(source, STEM_COLUMNS, split=None, name_columns=name_columns):
        given = parts_of(record)
        value = record.value if isinstance(record.value, str) else given.stem
        if value is None:
            raise InputError(f"{record.place}: --exclude needs one of the columns {', '.join(STEM_COLUMNS)}.")
        label = f"{name}, {record.unit} {record.number}"
        stem = repair(text_in(value))
        yield label, stem
        with suppress(ValueError):  # an item need not have options
            yield label, "\n".join([stem, *make_question(stem, given.options, "", "", ()).options])
