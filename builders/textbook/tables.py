"""Reads concepts from a table: JSONL, JSON, CSV, TSV, Parquet or a dataset."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from builders.errors import InputError
from builders.run.records import Record, Source, read_records
from builders.text import digest
from builders.textbook.kinds import CONCEPT
from builders.textbook.types import Passage

TITLES = ("title", "concept_title")
TEXTS = ("text", "concept_text")
MOST_CHARS = 200_000
_OPTIONAL_COLUMNS = ("concept_id", "original_title", "original_text", "book", "section")


def passages_in(
    source: Source, title_column: str | None = None, text_column: str | None = None, kind: str = CONCEPT
) -> Iterator[tuple[Passage, Record]]:
    """`kind` is that of a row that states none. A `flag` column is the caller's to read."""
    titles = (title_column.strip().lower(),) if title_column else TITLES
    texts = (text_column.strip().lower(),) if text_column else TEXTS
    copies: Counter[str] = Counter()
    places: dict[str, str] = {}  # by id
    for record in read_records(source, texts + titles):
        if record.fields and not any(str(value or "").strip() for value in record.fields.values()):
            continue
        title = _cell(record, titles, "title")
        text = _cell(record, texts, "text")
        given = {name: str(value) for name, value in record.fields.items() if value not in (None, "")}
        passage_id = given.get("id")
        if passage_id and places.setdefault(passage_id, record.place) != record.place:
            raise InputError(f"{record.place}: the id {passage_id} is also that of {places[passage_id]}.")
        if not passage_id:
            content = digest(title, text)
            copies[content] += 1
            passage_id = content if copies[content] == 1 else f"{content}-{copies[content]}"
        passage = Passage(
            id=passage_id,
            title=title,
            text=text,
            kind=given.get("kind", kind).lower(),
            source=given.get("source", f"{Path(record.file).name}:{record.number}"),
            **{name: given.get(name) for name in _OPTIONAL_COLUMNS},
        )
        yield passage, record


def _cell(record: Record, names: tuple[str, ...], role: str) -> str:
    if not any(name in record.fields for name in names):
        found = ", ".join(record.fields) or "none"
        raise InputError(f"{record.place}: no column {names[0]} (it has: {found}). Name one with --{role}-column.")
    value = record.first(*names)
    if not isinstance(value, str | int | float) or not str(value).strip():
        fault = "not text" if value and not isinstance(value, str) else "empty"
        raise InputError(f"{record.place}: the {role} is {fault}. Fill it in or delete the row.")
    if len(str(value)) > MOST_CHARS:
        raise InputError(f"{record.place}: the {role} is longer than the limit of {MOST_CHARS:,} characters.")
    return str(value).replace("\r\n", "\n").strip()
