"""Typed records as the rows of a `Dataset`. A record's annotations are the dataset's `Features`."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields, is_dataclass, replace
from functools import cache
from itertools import batched
from pathlib import Path
from types import NoneType
from typing import (
    TYPE_CHECKING,
    Annotated,
    Any,
    Literal,
    Self,
    TypedDict,
    Union,
    get_args,
    get_origin,
    get_type_hints,
)
from typing import is_typeddict as is_typed_dict

import msgspec

from builders.errors import InputError, Rejected
from builders.run import disk

if TYPE_CHECKING:
    import pyarrow as pa
    from datasets import Dataset, Features

Int32 = Annotated[int, "int32"]
VALUE_TYPES = {str: "string", int: "int64", float: "float64", bool: "bool"}
VERDICT_COLUMNS = ("reason", "detail")
ROWS_AT_ONCE = 256


class ChatMessage(TypedDict):
    """One turn of a chat, as trainers read it."""

    role: str
    content: str


@dataclass(frozen=True)
class Row:
    """The base of every record. Fields are text, numbers, booleans, `TypedDict`s, or lists or tuples of those."""

    id: str
    reason: str | None = field(default=None, kw_only=True)  # set once the row is rejected
    detail: str | None = field(default=None, kw_only=True)

    def rejected(self, verdict: Rejected) -> Self:
        return replace(self, reason=verdict.reason, detail=verdict.detail)


def kept(dataset: Dataset) -> Dataset:
    return dataset.filter(lambda reasons: [not it for it in reasons], input_columns="reason", batched=True)


def rejected(dataset: Dataset) -> Dataset:
    return dataset.filter(lambda reasons: [bool(it) for it in reasons], input_columns="reason", batched=True)


def sorted_by(dataset: Dataset, **directions: Literal["ascending", "descending"]) -> Dataset:
    """As `Dataset.sort`, but reading only these columns. Equal rows keep their order."""
    import pyarrow as pa
    import pyarrow.compute as pc

    keys = pa.table({name: column_of(dataset, name) for name in directions})
    if not len(keys):
        return dataset
    return dataset.select(pc.sort_indices(keys, sort_keys=list(directions.items())).to_pylist())


def column_of(dataset: Dataset, name: str) -> list[Any]:
    """As `dataset[name][:]`, which on a filtered dataset needs a kilobyte a row."""
    return [value for table in disk.tables_of(dataset.select_columns(name)) for value in table[name].to_pylist()]


@cache
def _features(record: type) -> Features:
    from datasets import Features

    hints = get_type_hints(record, include_extras=True)
    names = [it.name for it in fields(record)] if is_dataclass(record) else list(hints)
    names.sort(key=VERDICT_COLUMNS.__contains__)
    return Features({name: _feature(hints[name], f"{record.__name__}.{name}") for name in names})


def features_of(record: type) -> Features:
    """Of a `Row` or a `TypedDict`."""
    return _features(record).copy()


def _feature(hint: Any, place: str) -> Any:
    from datasets import List, Value

    origin = get_origin(hint)
    arguments = [argument for argument in get_args(hint) if argument not in (NoneType, ...)]
    if hint == Int32:
        return Value("int32")
    if origin is Union and len(arguments) == 1:
        return _feature(arguments[0], place)
    if origin in (list, tuple) and len(arguments) == 1:
        return List(_feature(arguments[0], place))
    if is_typed_dict(hint):
        return dict(features_of(hint))
    if hint in VALUE_TYPES:
        return Value(VALUE_TYPES[hint])
    raise TypeError(f"{place}: a column is text, a number, a boolean, a TypedDict or a list of those, not {hint}")


def table_of(rows: Sequence[Row], schema: pa.Schema) -> pa.Table:
    """Fields that the schema lacks are left out, and columns that a row lacks are null."""
    import pyarrow as pa

    return pa.table({name: [getattr(row, name, None) for row in rows] for name in schema.names}, schema=schema)


def records_in[R: Row](table: pa.Table, record: type[R]) -> list[R]:
    """Columns that the record lacks are left out."""
    names = [it.name for it in fields(record) if it.name in table.column_names]
    try:
        return msgspec.convert(table.select(names).to_pylist(), list[record])  # type: ignore[valid-type]
    except msgspec.ValidationError as error:
        raise InputError(f"The dataset's rows are not {record.__name__} records: {error}") from None


def dataset_of[R: Row](rows: Iterable[R], record: type[R], folder: Path | None = None) -> Dataset:
    """The rows, in an unnamed file in `folder` or among the system's temporary files."""
    schema = features_of(record).arrow_schema
    batches = batched(rows, ROWS_AT_ONCE, strict=False)
    return disk.store((table_of(batch, schema) for batch in batches), schema, folder)


def rows_of[R: Row](dataset: Dataset, record: type[R]) -> Iterator[R]:
    for table in disk.tables_of(dataset):
        yield from records_in(table, record)


def dicts_of(dataset: Dataset) -> Iterator[dict[str, Any]]:
    """As iterating over the dataset, but several times quicker."""
    for table in disk.tables_of(dataset):
        yield from table.to_pylist()
