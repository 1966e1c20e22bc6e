"""Carries the other columns of `--quizzes` through a build, as JSON text in one field, and unpacks them at the end."""

from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import msgspec

from builders.quiz.layouts import KEY_COLUMNS
from builders.release.contents import Rows
from builders.run.records import Record
from builders.run.rows import dicts_of

if TYPE_CHECKING:
    from datasets import Dataset

FIELD = "source_columns"
PREFIX = "source_"
ROWS_AT_ONCE = 1000
ENCODER = msgspec.json.Encoder(enc_hook=str)


def packed(record: Record, read: Collection[str]) -> str | None:
    """The record's columns that were not `read`, under their names as written."""
    if not isinstance(record.value, dict):
        return None
    others = {}
    for written, value in record.value.items():
        name = str(written).strip()
        if name and value not in (None, "") and name.lower() not in read:
            others[name] = value
    return ENCODER.encode(others).decode() if others else None


def with_source_columns(
    splits: Mapping[str, "Dataset"], rejected: "Dataset"
) -> tuple[Mapping[str, "Dataset | Rows"], "Dataset | Rows"]:
    """The splits and the rejected rows, with the source's columns after ours."""
    if FIELD not in rejected.column_names:
        return splits, rejected
    features = _features([*splits.values(), rejected])
    return {name: _unpacked(split, features) for name, split in splits.items()}, _unpacked(rejected, features)


def _features(datasets: list["Dataset"]) -> dict[str, Any]:
    """Each column's type over all the rows. One whose values have no type in common gets None."""
    import pyarrow as pa
    from datasets import Features

    types: dict[str, Any] = {}
    for dataset in datasets:
        for batch in dataset.select_columns(FIELD).iter(ROWS_AT_ONCE):
            rows = [msgspec.json.decode(text) for text in batch[FIELD] if text]
            for name in dict.fromkeys(name for row in rows for name in row):
                types[name] = _widened(types.get(name, pa.null()), [row.get(name) for row in rows])
    known = Features.from_arrow_schema(pa.schema({name: kind for name, kind in types.items() if kind is not None}))
    return {name: known.get(name) for name in types}


def _widened(kind: Any, values: list[Any]) -> Any:
    import pyarrow as pa

    if kind is None:
        return None
    try:
        schemas = [pa.schema({"it": kind}), pa.schema({"it": pa.array(values).type})]
        widened = pa.unify_schemas(schemas, promote_options="permissive").field("it").type
    except (pa.ArrowException, OverflowError):
        return None
    return None if "struct<>" in str(widened) else widened  # Parquet has no empty struct


def _unpacked(dataset: "Dataset", others: dict[str, Any]) -> Rows:
    from datasets import Value

    features = {name: kind for name, kind in dataset.features.items() if name != FIELD}
    names = {}
    for written, kind in others.items():
        name = written
        # A second copy of the key would be wrong once the options have moved.
        while name in features or name.lower() in KEY_COLUMNS or (name != written and name in others):
            name = PREFIX + name
        names[written] = name
        features[name] = Value("string") if kind is None else kind

    def rows() -> Iterator[dict[str, Any]]:
        for row in dicts_of(dataset):
            values = msgspec.json.decode(row.pop(FIELD) or "{}")
            for written, name in names.items():
                value = values.get(written)
                row[name] = _as_text(value) if others[written] is None else value
            yield row

    return Rows(features, rows())


def _as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return ENCODER.encode(value).decode()
