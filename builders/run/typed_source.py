"""Reads any source as a recipe's own typed records."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import MISSING, fields
from itertools import chain, islice

import msgspec

from builders.errors import InputError
from builders.run.records import Source, read_records
from builders.run.rows import VERDICT_COLUMNS, Row
from builders.text import digest


def read_typed[R: Row](sources: Sequence[Source], record: type[R], limit: int | None) -> Iterator[R]:
    """A row without an `id` gets a digest of its content. Other columns of the source are not read."""
    if not sources:
        raise InputError("Give --source: a file, a folder or a dataset on the Hub.")
    own = [field for field in fields(record) if field.name not in ("id", *VERDICT_COLUMNS)]
    required = [field.name for field in own if field.default is MISSING and field.default_factory is MISSING]
    copies = Counter[str]()
    for found in islice(chain.from_iterable(read_records(source, required) for source in sources), limit):
        values = {field.name: found.first(field.name.lower()) for field in own}
        values = {name: value for name, value in values.items() if value is not None}
        given_id = found.first("id")
        row_id = digest(repr(values)) if given_id in (None, "") else str(given_id)
        copies[row_id] += 1
        if copies[row_id] > 1:
            row_id += f"-{copies[row_id]}"
        try:
            yield msgspec.convert(values | {"id": row_id}, record, strict=False)
        except msgspec.ValidationError as error:
            raise InputError(f"{found.place}: {error}. Its columns are: {', '.join(found.fields) or 'none'}.") from None
