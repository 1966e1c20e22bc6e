"""Carries a source's other columns through a build as JSON text in one field, and gives each one type at the end."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import msgspec

from builders.run import disk

if TYPE_CHECKING:
    from datasets import Dataset

PREFIX = "source_"
LONGEST_TYPE = 2000  # characters; objects whose keys differ from row to row would make a field of every key
ENCODER = msgspec.json.Encoder(enc_hook=str)


def packed(columns: Mapping[str, Any]) -> str | None:
    filled = {name: value for name, value in columns.items() if value is not None}
    return as_text(filled) if filled else None


class OtherColumns:
    """The columns that are packed in one field of some datasets. One with no common type becomes JSON text."""

    def __init__(self, datasets: list[Dataset], field: str, is_taken: Callable[[str], bool]) -> None:
        import pyarrow as pa
        from datasets import Features, Value

        self.types = types_in(datasets, field)
        self.names: dict[str, str] = {}  # by the name as written
        schema = pa.schema({written: kind for written, kind in self.types.items() if kind is not None})
        typed = Features.from_arrow_schema(schema)
        self.features: dict[str, Any] = {}
        for written in self.types:
            name = written
            while is_taken(name) or name in self.features or (name != written and name in self.types):
                name = PREFIX + name
            self.names[written] = name
            self.features[name] = typed.get(written, Value("string"))

    def cells(self, packed_columns: str | None) -> dict[str, Any]:
        values = msgspec.json.decode(packed_columns or "{}")
        cells = {}
        for written, name in self.names.items():
            value = values.get(written)
            cells[name] = as_text(value) if self.types[written] is None else value
        return cells


def types_in(datasets: list[Dataset], field: str) -> dict[str, Any]:
    """Each column's Arrow type over all the rows, or None."""
    import pyarrow as pa

    types: dict[str, Any] = {}
    for dataset in datasets * 2:  # early values must fit the final type too: a long integer is no float
        for table in disk.tables_of(dataset.select_columns(field)):
            rows = [msgspec.json.decode(text) for text in table[field].to_pylist() if text]
            for name in dict.fromkeys(name for row in rows for name in row):
                types[name] = widened(types.get(name, pa.null()), [row.get(name) for row in rows])
    return types


def widened(kind: Any, values: list[Any]) -> Any:
    import pyarrow as pa

    if kind is None:
        return None
    try:
        schemas = [pa.schema({"it": kind})]
        for sort in dict.fromkeys(map(type, values)):  # apart, or Arrow would take true for 1.0
            schemas.append(pa.schema({"it": pa.array([it for it in values if type(it) is sort]).type}))
        common = pa.unify_schemas(schemas, promote_options="permissive").field("it").type
        pa.array(values, common)
    except pa.ArrowException, OverflowError:
        return None
    spelled = str(common)
    if "struct<>" in spelled or len(spelled) > LONGEST_TYPE:  # Parquet has no empty struct
        return None
    return common


def as_text(value: Any) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return ENCODER.encode(value).decode()
