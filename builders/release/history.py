"""Which rows the versions on the Hub hold, for saying what a push changes and what it cannot take back."""

import hashlib
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from builders.release.manifest import Manifest
from builders.release.repository import Repository
from builders.release.withheld import without_text

ROWS_AT_ONCE = 256
DIGEST_BYTES = 8


class Entry(NamedTuple):
    """A row whose text a file holds."""

    id: str
    group: str | None
    digest: bytes


@dataclass(frozen=True)
class Version:
    """A release, on the Hub at `commit` or in `--out`."""

    manifest: Manifest
    commit: str | None = None


class History:
    """Each Parquet file is read once, here or from the Hub. Its entries are kept in `folder`, under its digest."""

    def __init__(self, repository: Repository, out: Path, folder: Path, group: str) -> None:
        self.repository = repository
        self.out = out
        self.folder = folder
        self.group = group

    def row_changes(self, old: Version, new: Version) -> str:
        before = {entry.id: (split, entry.digest) for split, entry in self._entries(old, "default")}
        added = 0
        changed = 0
        for split, entry in self._entries(new, "default"):
            was = before.pop(entry.id, None)
            if not was:
                added += 1
            elif was != (split, entry.digest):
                changed += 1
        return f"Kept rows: {added:,} added, {len(before):,} removed, {changed:,} changed."

    def count_held(self, version: Version, ids: set[str]) -> int:
        """How many of the version's rows have text, and one of these ids of rows or groups."""
        entries = (entry for config in ("default", "rejected") for _, entry in self._entries(version, config))
        return sum(1 for entry in entries if entry.id in ids or entry.group in ids)

    def _entries(self, version: Version, config: str) -> Iterator[tuple[str, Entry]]:
        splits = version.manifest["configs"].get(config, {}).get("splits", {})
        for split, part in splits.items():
            for name in part["files"]:
                for entry in self._of_file(name, version):
                    yield split, entry

    def _of_file(self, name: str, version: Version) -> list[Entry]:
        stored = self.folder / Path(version.manifest["files"][name]["sha256"]).name
        if stored.exists():
            return msgspec.msgpack.decode(stored.read_bytes(), type=list[Entry])
        self.folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            path: Path | None = self.out / name
            if version.commit and not (self.out / name).exists():
                path = self.repository.download(name, version.commit, scratch)
            if not path:  # someone deleted it
                return []
            entries = list(self._read(path))
            draft = Path(scratch, stored.name)
            draft.write_bytes(msgspec.msgpack.encode(entries))
            draft.replace(stored)
        return entries

    def _read(self, path: Path) -> Iterator[Entry]:
        import pyarrow.parquet as pq

        with pq.ParquetFile(path) as file:
            for batch in file.iter_batches(ROWS_AT_ONCE):
                for row in batch.to_pylist():
                    if not row.get("reason") or row != without_text(row, self.group):
                        yield Entry(row["id"], str(row.get(self.group)), row_digest(row))


def row_digest(row: dict[str, Any]) -> bytes:
    """A new column changes only the rows that have a value in it."""
    cells = {name: row[name] for name in sorted(row) if row[name] not in (None, [])}
    return hashlib.sha256(msgspec.msgpack.encode(cells)).digest()[:DIGEST_BYTES]
