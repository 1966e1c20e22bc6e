"""Reads records from JSON, JSONL, CSV, TSV and Parquet files, folders of them, and Hub datasets."""

import csv
import io
import json
import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from natsort import natsorted, ns

from builders.errors import InputError
from builders.models import journal
from builders.release.manifest import FILE_NAME, read_manifest
from builders.run.hub import HubSource
from builders.text import decode_json, read_text, reading

SUFFIXES = (".jsonl", ".ndjson", ".json", ".parquet", ".csv", ".tsv")
MOST_ROW_CHARS, MOST_FILE_BYTES, MOST_DEPTH = 16_000_000, 2_000_000_000, 100
HEADER_WITHIN = 20  # lines


@dataclass(slots=True)
class Record:
    file: str  # as the user would find it
    unit: str
    number: int  # from 1
    fields: dict[str, Any]  # names in lower case; an empty dict for a value that is not an object
    value: Any

    @property
    def place(self) -> str:
        return f"{self.file}, {self.unit} {self.number}"

    def first(self, *names: str) -> Any:
        return next((self.fields[name] for name in names if self.fields.get(name) is not None), None)


def lower_keys(value: object) -> dict[str, Any]:
    return {str(name).strip().lower(): item for name, item in value.items()} if isinstance(value, dict) else {}


def files_in(folder: Path) -> list[Path]:
    """In natural order, without hidden files or the output of a build."""
    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if is_source_folder(Path(parent, name))]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return natsorted(found, key=str, alg=ns.PATH | ns.IGNORECASE)


def is_source_folder(folder: Path) -> bool:
    return not folder.name.startswith(".") and not (folder / journal.FILE_NAME).exists()


def tables_in(folder: Path) -> list[Path]:
    if manifest := read_manifest(folder / FILE_NAME):  # a build's other files hold the same rows in other forms
        return [folder / name for split in manifest["configs"]["default"]["splits"].values() for name in split["files"]]
    return [path for path in files_in(folder) if path.suffix.lower() in SUFFIXES]


def read_records(
    source: str, headers: Collection[str], split: str | None = "train", lenient: bool = False
) -> Iterator[Record]:
    """`headers` are column names, one of which marks the header line of a CSV file.

    Of a Hub dataset that has it, `split` is read unless the source names another; else every split is.
    If `lenient`, a line that is not JSON gives a record whose value is the `InputError`.
    """
    path, empty = Path(source).expanduser(), True
    parts: list[tuple[str, Iterator[tuple[str, int, Any]]]]
    if hub := HubSource.parse(source):
        parts = [(source, (("row", number, row) for number, row in enumerate(hub.rows(split), 1)))]
    else:
        parts = [(str(file), read_file(file, headers)) for file in (tables_in(path) if path.is_dir() else [path])]
    for name, values in parts:
        for unit, number, value in values:
            if isinstance(value, InputError) and not lenient:
                raise value
            empty = False
            yield Record(name, unit, number, lower_keys(value), value)
    if empty:
        raise InputError(
            f"{source} is empty: it has no rows{' in ' + ', '.join(SUFFIXES) + ' files' if path.is_dir() else ''}."
        )


def read_file(path: Path, headers: Collection[str]) -> Iterator[tuple[str, int, Any]]:
    suffix = path.suffix.lower()
    with reading(path):
        size = path.stat().st_size
        if suffix not in SUFFIXES:
            raise InputError(f"{path}: not a table that can be read. Save it as one of {', '.join(SUFFIXES)}.")
        if suffix in (".json", ".csv", ".tsv") and size > MOST_FILE_BYTES:
            raise InputError(f"{path} is over the limit of 2 GB for {suffix} files. Save it as JSONL or Parquet.")
        if suffix == ".parquet":
            yield from read_parquet(path)
        elif suffix in (".csv", ".tsv"):
            yield from read_table(path, headers)
        else:
            yield from read_json(path, headers) if suffix == ".json" or is_one_value(path) else read_lines(path)


def decode(text: str, path: Path, line: int) -> Any:
    try:
        value = decode_json(text)
        level = [value]
        for _ in range(MOST_DEPTH):
            level = [
                item
                for box in level
                for item in (box.values() if isinstance(box, dict) else box if isinstance(box, list) else ())
                if isinstance(item, dict | list)
            ]
            if not level:
                return value
    except json.JSONDecodeError as error:
        place = f"{path}, line {line + error.lineno - 1}, column {error.colno}"
        raise InputError(f"{place}: not valid JSON ({error.msg}).") from error
    except ValueError as error:
        raise InputError(f"{path}, line {line}: {error}") from None
    except RecursionError:
        pass
    raise InputError(f"{path}, line {line}: nested deeper than the limit of {MOST_DEPTH} levels.")


def is_one_value(path: Path) -> bool:
    """Whether a file called JSONL opens like one indented JSON document."""
    with path.open(encoding="utf-8-sig") as file:
        return file.readline(10).strip() in ("[", "{") and path.stat().st_size <= MOST_FILE_BYTES


def read_lines(path: Path) -> Iterator[tuple[str, int, Any]]:
    with path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(iter(lambda: file.readline(MOST_ROW_CHARS + 1), ""), 1):
            if len(line) > MOST_ROW_CHARS:
                raise InputError(f"{path}, line {number}: longer than the limit of {MOST_ROW_CHARS:,} characters.")
            if line := line.strip().lstrip("\ufeff"):  # joined files keep each part's byte-order mark
                try:
                    yield "line", number, decode(line, path, number)
                except InputError as error:
                    yield "line", number, error


def read_json(path: Path, headers: Collection[str]) -> Iterator[tuple[str, int, Any]]:
    text = read_text(path)
    try:
        value = decode(text, path, 1) if text.strip() else []
    except InputError as error:
        if getattr(error.__cause__, "msg", "") != "Extra data":
            raise
        yield from read_lines(path)  # JSONL is often saved as .json
        return
    fields = lower_keys(value)
    if fields and all(isinstance(column, dict) for column in fields.values()):  # by column, as pandas saves it
        value = [{name: fields[name].get(row) for name in fields} for row in next(iter(fields.values()))]
    elif len(lists := [item for item in fields.values() if isinstance(item, list)]) == 1:
        value = value if fields.keys() & set(headers) else lists[0]  # {"version": 1, "data": [...]}
    yield from (("item", number, item) for number, item in enumerate(value if isinstance(value, list) else [value], 1))


def read_parquet(path: Path) -> Iterator[tuple[str, int, Any]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        rows = (row for batch in pq.ParquetFile(path).iter_batches(256) for row in batch.to_pylist())
        yield from (("row", number, row) for number, row in enumerate(rows, 1))
    except pa.ArrowException as error:
        raise InputError(f"{path}: not a readable Parquet file ({error}).") from None


def read_table(path: Path, headers: Collection[str]) -> Iterator[tuple[str, int, Any]]:
    lines = io.StringIO(read_text(path)).readlines()
    csv.field_size_limit(MOST_ROW_CHARS)
    candidates = [
        (sum(cell.strip().lower() in headers for cell in cells), len(cells) > 1, -start, separator)
        for start, line in enumerate(lines[:HEADER_WITHIN])
        for separator in "|;\t,"
        for cells in csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True)
    ]
    if not candidates:
        return
    known, _, start, separator = max(candidates, key=lambda candidate: (*candidate[:3], "|;\t,".index(candidate[3])))
    if not known:
        first = re.sub(r"\s+", " ", lines[0])[:200]
        raise InputError(f"{path}: no header line has a column called {' or '.join(headers)}. Line 1 is: {first}")
    reader = csv.reader(lines[-start:], delimiter=separator, strict=True, skipinitialspace=separator != "\t")
    number = 1 - start
    try:
        names = [name.strip().lower() for name in next(reader)]
        if twice := [name for name in headers if names.count(name) > 1]:
            raise csv.Error(f"two columns are called {twice[0]}")
        number = reader.line_num + 1 - start
        for cells in reader:
            if any(cell.strip() for cell in cells[len(names) :]):
                raise csv.Error(f"{len(cells)} cells under {len(names)} headers; quote text that holds {separator!r}")
            if any(cell.strip() for cell in cells) and [cell.strip().lower() for cell in cells] != names:
                yield "line", number, dict(zip(names, cells, strict=False))
            number = reader.line_num + 1 - start
    except csv.Error as error:
        hint = " A cell that holds a quotation mark must be quoted, with that mark doubled." * ('"' in str(error))
        raise InputError(f"{path}, line {number}: {error}.{hint}") from None
