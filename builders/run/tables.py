"""One reader for each kind of table file, behind one suffix table. JSON and CSV files may be compressed.

`datasets` reads Parquet and Arrow. JSON and CSV are read here, because its readers name no line, and take neither a
title above the header nor rows of differing shapes.
"""

import csv
import glob
import io
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from types import MappingProxyType
from typing import IO, Any, NamedTuple

from builders.errors import InputError
from builders.text import decode_json, reading

ClassNames = Mapping[str, Sequence[str]]  # for each `ClassLabel` column, by its name in lower case
NO_CLASSES: ClassNames = MappingProxyType({})
NameColumns = Callable[[list[str]], list[str] | None]  # from a first row's cells; None if it may be a header
SPREADSHEETS = (".csv", ".tsv")
COMPRESSED = (".gz", ".bz2", ".zst", ".lz4")
MOST_ROW_CHARS = 16_000_000
MOST_FILE_CHARS = 2_000_000_000
MOST_DEPTH = 100
HEADER_WITHIN = 20  # lines
FIRST_ROW_WITHIN = 200  # lines
HEADER_CHARS = 10_000
SEPARATORS = "|;\t,"  # the likeliest last


class Entry(NamedTuple):
    """What stood at one place of a table."""

    unit: str  # such as "line"
    number: int
    value: Any  # or an `InputError`
    class_names: ClassNames = NO_CLASSES


@dataclass(frozen=True)
class Columns:
    """How a reader knows the columns of a table."""

    headers: Collection[str]  # names, one of which marks the header
    name_columns: NameColumns | None = None


def lower_keys(value: object) -> dict[str, Any]:
    return {str(name).strip().lower(): item for name, item in value.items()} if isinstance(value, dict) else {}


def class_names_in(features: Mapping[str, Any] | None) -> ClassNames:
    """What the numbers in a dataset's columns stand for. A stream may have no features."""
    from datasets import ClassLabel

    return {name: kind.names for name, kind in lower_keys(features).items() if isinstance(kind, ClassLabel)}


def suffix_of(path: Path) -> str:
    """`.jsonl` for `a.JSONL.gz`."""
    if path.suffix.lower() in COMPRESSED:
        path = path.with_suffix("")
    return path.suffix.lower()


def read_file(path: Path, columns: Columns) -> Iterator[Entry]:
    with reading(path):
        path.stat()
        if suffix_of(path) not in READERS:
            raise InputError(f"{path}: not a table that can be read. Save it as one of {', '.join(READERS)}.")
        yield from READERS[suffix_of(path)](path, columns)


def open_text(path: Path) -> IO[str]:
    import pyarrow as pa

    return io.TextIOWrapper(pa.input_stream(path.absolute(), compression="detect"), encoding="utf-8-sig")


def whole_text(path: Path) -> str:
    too_large = InputError(f"{path} is over the limit of 2 GB for a file that is read whole. Save it as JSONL.")
    if path.stat().st_size > MOST_FILE_CHARS:
        raise too_large
    text = io.StringIO()
    with open_text(path) as file:
        for piece in iter(lambda: file.read(MOST_ROW_CHARS), ""):
            text.write(piece)
            if text.tell() > MOST_FILE_CHARS:
                raise too_large
    return text.getvalue()


def decode(text: str, path: Path, line: int) -> Any:
    too_deep = f"{path}, line {line}: nested deeper than the limit of {MOST_DEPTH} levels."
    try:
        value = decode_json(text)
    except json.JSONDecodeError as error:
        place = f"{path}, line {line + error.lineno - 1}, column {error.colno}"
        raise InputError(f"{place}: not valid JSON ({error.msg}).") from error
    except ValueError as error:
        raise InputError(f"{path}, line {line}: {error}") from None
    except RecursionError:
        raise InputError(too_deep) from None
    if text.count("{") + text.count("[") >= MOST_DEPTH and is_too_deep(value):
        raise InputError(too_deep)
    return value


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MOST_DEPTH):
        boxes = [box.values() if isinstance(box, dict) else box for box in level if isinstance(box, dict | list)]
        level = [item for box in boxes for item in box if isinstance(item, dict | list)]
        if not level:
            return False
    return True


def read_jsonl(path: Path, columns: Columns) -> Iterator[Entry]:
    with open_text(path) as file:
        is_one_document = file.readline(10).strip() in ("[", "{")
    return read_json(path, columns) if is_one_document else read_lines(path)


def lines_of(file: IO[str], path: Path) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MOST_ROW_CHARS + 1), ""), 1):
        if len(line) > MOST_ROW_CHARS:
            raise InputError(f"{path}, line {number}: longer than the limit of {MOST_ROW_CHARS:,} characters.")
        yield line


def read_lines(path: Path) -> Iterator[Entry]:
    with open_text(path) as file:
        for number, line in enumerate(lines_of(file, path), 1):
            text = line.strip().lstrip("\ufeff")  # joined files keep each part's byte-order mark
            if not text:
                continue
            try:
                yield Entry("line", number, decode(text, path, number))
            except InputError as error:
                yield Entry("line", number, error)


def read_json(path: Path, columns: Columns) -> Iterator[Entry]:
    text = whole_text(path)
    try:
        value = decode(text, path, 1) if text.strip() else []
    except InputError as error:
        if isinstance(error.__cause__, json.JSONDecodeError) and error.__cause__.msg == "Extra data":
            return read_lines(path)  # JSONL is often saved as .json
        raise
    return (Entry("item", number, item) for number, item in enumerate(items_of(value, columns.headers), 1))


def items_of(document: Any, headers: Collection[str]) -> list[Any]:
    if isinstance(document, list):
        return document
    fields = lower_keys(document)
    columns = list(fields.values())
    if columns and all(isinstance(column, dict) for column in columns):  # by column, as pandas saves it
        return [{name: fields[name].get(row) for name in fields} for row in columns[0]]
    lists = [column for column in columns if isinstance(column, list)]
    if len(lists) == 1 and not fields.keys() & set(headers):  # {"version": 1, "data": [...]}
        return lists[0]
    return [document]


def read_columnar(path: Path, _: Columns) -> Iterator[Entry]:
    import pyarrow as pa
    from datasets import load_dataset

    kind = suffix_of(path).removeprefix(".")
    try:
        rows = load_dataset(kind, data_files=glob.escape(str(path.absolute())), split="train", streaming=True)
        class_names = class_names_in(rows.features)
        tables = rows.with_format("arrow").iter(batch_size=256)  # as Arrow, so that no picture is decoded
        for number, row in enumerate((row for table in tables for row in table.to_pylist()), 1):
            yield Entry("row", number, row, class_names)
    except (pa.ArrowException, ValueError) as error:
        raise InputError(f"{path}: not a readable {kind.capitalize()} file ({error}).") from None


def find_header(lines: list[str], headers: Collection[str]) -> tuple[int, str] | None:
    """The line with the most known column names, and its separator."""
    best = None
    best_score = (0, False)
    for start, line in enumerate(lines[:HEADER_WITHIN]):
        for separator in reversed(SEPARATORS):
            cells = next(csv.reader([line[:HEADER_CHARS]], delimiter=separator, skipinitialspace=True), [])
            known = sum(cell.strip().lower() in headers for cell in cells)
            score = (known, len(cells) > 1)
            if known and score > best_score:
                best = (start, separator)
                best_score = score
    return best


def find_unnamed(lines: list[str], name_columns: NameColumns | None) -> tuple[list[str], str] | None:
    """The column names and the separator of a file whose first row is no header."""
    if not name_columns:
        return None
    for separator in reversed(SEPARATORS):
        rows = (cells for cells in csv.reader(lines, delimiter=separator) if any(map(str.strip, cells)))
        names = name_columns(next(rows, []))
        if names:
            return names, separator
    return None


def read_csv(path: Path, columns: Columns) -> Iterator[Entry]:
    csv.field_size_limit(MOST_ROW_CHARS)
    with open_text(path) as file:
        lines = lines_of(file, path)
        opening = list(islice(lines, FIRST_ROW_WITHIN))
        if not opening:
            return
        unnamed = find_unnamed(opening, columns.name_columns)
        if unnamed:
            names, separator = unnamed
            rows = csv_rows(path, chain(opening, lines), start=0, separator=separator)
        else:
            start, separator = header_of(path, opening, columns.headers)
            rows = csv_rows(path, chain(opening[start:], lines), start, separator)
            names = names_in(next(rows)[1], columns.headers, place=f"{path}, line {start + 1}")
        for number, cells in rows:
            if any(cell.strip() for cell in cells[len(names) :]):
                cause = f"{len(cells)} cells under {len(names)} headers; quote text that holds {separator!r}"
                raise InputError(f"{path}, line {number}: {cause}.")
            repeats_header = all(cell.strip().lower() == name.lower() for cell, name in zip(cells, names, strict=False))
            if any(cell.strip() for cell in cells) and not repeats_header:
                yield Entry("line", number, dict(zip(names, cells, strict=False)))


def header_of(path: Path, lines: list[str], headers: Collection[str]) -> tuple[int, str]:
    header = find_header(lines, headers)
    if not header:
        first = " ".join(lines[0].split())[:200]
        raise InputError(f"{path}: no header line has a column called {' or '.join(headers)}. Line 1 is: {first}")
    return header


def names_in(header: list[str], headers: Collection[str], place: str) -> list[str]:
    names = [name.strip() for name in header]
    lower_case = [name.lower() for name in names]
    for name in headers:
        if lower_case.count(name) > 1:
            raise InputError(f"{place}: two columns are called {name}.")
    return names


def csv_rows(path: Path, lines: Iterable[str], start: int, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The cells of each row, with the line on which it begins. `start` lines came before these."""
    reader = csv.reader(lines, delimiter=separator, strict=True, skipinitialspace=separator != "\t")
    number = start + 1
    try:
        for cells in reader:
            yield number, cells
            number = start + reader.line_num + 1
    except csv.Error as error:
        message = f"{path}, line {number}: {error}."
        if '"' in str(error):
            message += " A cell that holds a quotation mark must be quoted, with that mark doubled."
        raise InputError(message) from None


READERS: dict[str, Callable[[Path, Columns], Iterator[Entry]]] = {
    ".jsonl": read_jsonl,
    ".ndjson": read_jsonl,
    ".json": read_json,
    ".parquet": read_columnar,
    ".arrow": read_columnar,
    ".csv": read_csv,
    ".tsv": read_csv,
}
