"""Streams one split into Parquet files that are named for their contents."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

ROWS_AT_ONCE = 64
GROUP_BYTES = 8 << 20  # every split of every config buffers this much
SHARD_BYTES = 1 << 30


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Shards:
    """New rows get new file names, so a reader sees the old files or the new ones and never a mixture."""

    def __init__(self, stem: Path, features: Any) -> None:
        self.stem = stem
        self.schema = features.arrow_schema
        self.paths: list[Path] = []
        self.count = 0
        self.bytes = 0
        self._rows: list[Mapping[str, Any]] = []
        self._batches: list[Any] = []
        self._writer: Any = None
        self._group_bytes = 0
        self._shard_bytes = 0
        stem.parent.mkdir(parents=True, exist_ok=True)

    def add(self, row: Mapping[str, Any]) -> None:
        self._rows.append(row)
        self.count += 1
        if len(self._rows) >= ROWS_AT_ONCE:
            self._end_batch()
        if self._group_bytes >= GROUP_BYTES:
            self._end_group()
        if self._shard_bytes >= SHARD_BYTES:
            self._end_shard()

    def close(self) -> None:
        if self._rows:
            self._end_batch()
        if self._batches:
            self._end_group()
        if self._writer:
            self._end_shard()

    def _end_batch(self) -> None:
        import pyarrow as pa

        batch = pa.RecordBatch.from_pylist(self._rows, schema=self.schema)
        self._batches.append(batch)
        self._group_bytes += batch.nbytes
        self._rows = []

    def _end_group(self) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        if not self._writer:
            # A roomy dictionary stores the history that a conversation's rows repeat only once.
            self._writer = pq.ParquetWriter(
                self.stem, self.schema, dictionary_pagesize_limit=GROUP_BYTES, write_statistics=False
            )
        self._writer.write_table(pa.Table.from_batches(self._batches))
        self.bytes += self._group_bytes
        self._shard_bytes += self._group_bytes
        self._batches = []
        self._group_bytes = 0

    def _end_shard(self) -> None:
        self._writer.close()
        name = f"{self.stem.name}-{len(self.paths):05}-{file_digest(self.stem)[:12]}.parquet"
        self.paths.append(self.stem.rename(self.stem.with_name(name)))
        self._writer = None
        self._shard_bytes = 0
