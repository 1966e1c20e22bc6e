"""Streams one split into Parquet files that are named for their contents."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

ROWS_AT_ONCE, GROUP_BYTES, SHARD_BYTES = 64, 32 << 20, 1 << 30


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


class Shards:
    """New rows get new file names, so a reader sees the old files or the new ones and never a mixture."""

    def __init__(self, stem: Path, features: Any) -> None:
        self.stem, self.schema = stem, features.arrow_schema
        self.rows: list[Mapping[str, Any]] = []
        self.batches: list[Any] = []
        self.writer: Any = None
        self.paths: list[Path] = []
        self.count = self.bytes = self.group_bytes = self.shard_bytes = 0
        stem.parent.mkdir(parents=True, exist_ok=True)

    def add(self, row: Mapping[str, Any]) -> None:
        self.rows.append(row)
        self.count += 1
        if len(self.rows) >= ROWS_AT_ONCE:
            self._flush()

    def close(self) -> None:
        self._flush(last=True)

    def _flush(self, last: bool = False) -> None:
        import pyarrow as pa
        import pyarrow.parquet as pq

        if self.rows:
            self.batches.append(pa.RecordBatch.from_pylist(self.rows, schema=self.schema))
            self.rows, self.group_bytes = [], self.group_bytes + self.batches[-1].nbytes
        if self.batches and (last or self.group_bytes >= GROUP_BYTES):
            # A roomy dictionary stores the history that a conversation's rows repeat only once.
            self.writer = self.writer or pq.ParquetWriter(
                self.stem, self.schema, dictionary_pagesize_limit=GROUP_BYTES, write_statistics=False
            )
            self.writer.write_table(pa.Table.from_batches(self.batches))
            self.bytes, self.shard_bytes = self.bytes + self.group_bytes, self.shard_bytes + self.group_bytes
            self.batches, self.group_bytes = [], 0
        if self.writer and (last or self.shard_bytes >= SHARD_BYTES):
            self.writer.close()
            name = f"{self.stem.name}-{len(self.paths):05}-{file_digest(self.stem)[:12]}.parquet"
            self.paths.append(self.stem.rename(self.stem.with_name(name)))
            self.writer, self.shard_bytes = None, 0
