"""Datasets in unnamed, memory-mapped files. Pages that have been read are handed back, so memory stays flat."""

import mmap
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING
from uuid import uuid4
from weakref import WeakSet

if TYPE_CHECKING:
    import pyarrow as pa
    from datasets import Dataset

ROWS_AT_ONCE = 256
SCATTERED_ROWS_AT_ONCE = 16  # reading one row can map megabytes around it
mappings: WeakSet[mmap.mmap] = WeakSet()


def store(tables: Iterable[pa.Table], schema: pa.Schema, folder: Path | None) -> Dataset:
    import pyarrow as pa

    with tempfile.TemporaryFile(dir=folder) as file:
        with pa.ipc.new_stream(file, schema) as writer:
            for table in tables:
                writer.write_table(table)
        file.flush()
        return mapped(file)


def mapped(file: IO[bytes]) -> Dataset:
    """The dataset in an Arrow stream. It outlives the file's name."""
    import pyarrow as pa
    from datasets import Dataset
    from datasets.table import InMemoryTable

    mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    mappings.add(mapping)
    reader = pa.ipc.open_stream(pa.py_buffer(mapping))
    batches = []
    for batch in reader:
        batches.append(batch)
        mapping.madvise(mmap.MADV_DONTNEED)
    return Dataset(InMemoryTable(pa.Table.from_batches(batches, reader.schema)), fingerprint=uuid4().hex)


def release_pages() -> None:
    for mapping in list(mappings):
        mapping.madvise(mmap.MADV_DONTNEED)


def tables_of(dataset: Dataset, rows_at_once: int = ROWS_AT_ONCE) -> Iterator[pa.Table]:
    """The rows in order, a few at a time."""
    for table in dataset.with_format("arrow").iter(rows_at_once):
        yield table.combine_chunks()
        release_pages()


def compacted(dataset: Dataset, folder: Path | None) -> Dataset:
    """A sorted or filtered dataset, stored in its new order. `map` would otherwise gather all its rows at once."""
    return store(tables_of(dataset, SCATTERED_ROWS_AT_ONCE), dataset.features.arrow_schema, folder)
