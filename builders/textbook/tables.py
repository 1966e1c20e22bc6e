"""Reads concepts from a table: JSONL, JSON, CSV, TSV, Parquet or a Hub dataset."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from builders.errors import InputError
from builders.run.records import Record, Source, read_records
from builders.text import digest
from builders.textbook.types import Passage

TITLES, TEXTS = ("title", "concept_title"), ("text", "concept_text")
MOST_CHARS = 200_000


def passages_in(
    source: Source, title_column: str | None = None, text_column: str | None = None
) -> Iterator[tuple[Passage, Record]]:
    titles = (title_column.strip().lower(),) if title_column else TITLES
    texts = (text_column.strip().lower(),) if text_column else TEXTS
    copies, places = Counter[str](), dict[str, str]()
    for record in read_records(source, texts + titles):
        if record.fields and not any(str(value or "").strip() for value in record.fields.values()):
            continue
        title, text = cell(record, titles, "title"), cell(record, texts, "text")
        extra = {name: str(value) for name, value in record.fields.items() if value not in (None, "")}
        if (passage_id := extra.get("id")) and places.setdefault(passage_id, record.place) != record.place:
            raise InputError(f"{record.place}: the id {passage_id} is also that of {places[passage_id]}.")
        if not passage_id:
            copies[content := digest(title, text)] += 1
            passage_id = content if copies[content] == 1 else f"{content}-{copies[content]}"
        kind, origin = (
            extra.get("kind", "concept").lower(),
            extra.get("source", f"{Path(record.file).name}:{record.number}"),
        )
        others = {name: extra.get(name) for name in ("concept_id", "original_title", "original_text")}
        # A flag holds until someone edits the row.
        flag = extra.get("flag") if extra.get("as_read") == digest(title, text) else None
        yield Passage(passage_id, title, text, kind, origin, flag=flag, **others), record


def cell(record: Record, names: tuple[str, ...], role: str) -> str:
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
