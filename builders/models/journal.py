"""The SQLite file that holds every reply. It knows nothing of what a reply means."""

import sqlite3
from collections.abc import Callable
from pathlib import Path
from typing import Any

import msgspec

from builders.errors import BuildError, InputError
from builders.models.types import Reply

FILE_NAME = ".journal.sqlite"
FORMAT_VERSION = 1
SCHEMA = f"""
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, model TEXT NOT NULL, usd REAL, reply BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS holds (name TEXT PRIMARY KEY, usd REAL NOT NULL);
CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value BLOB NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Journal:
    def __init__(self, path: Path | None) -> None:
        """Open the journal, or with no path an empty one in memory. It stays locked until it is closed."""
        self.db = sqlite3.connect(path or ":memory:", isolation_level=None, check_same_thread=False, timeout=0.5)
        self.decode = msgspec.json.Decoder(Reply).decode
        try:
            # The exclusive lock keeps a second build out, and lets WAL work on network file systems.
            self.db.executescript("PRAGMA locking_mode=EXCLUSIVE; PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;")
            if self.db.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
                raise InputError(f"{path} was written by a newer release. Upgrade dataset-builders.")
            self.db.executescript(SCHEMA)
        except (sqlite3.Error, InputError) as error:
            self.db.close()
            if isinstance(error, InputError):
                raise
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise InputError(f"Another build is using {path}. Wait for it, or choose another --out.") from None
            raise BuildError(f"{path}: {error}. The file was left as it is.") from None

    def get(self, key: str) -> Reply | None:
        row = self.db.execute("SELECT reply FROM replies WHERE key = ?", (key,)).fetchone()
        return msgspec.structs.replace(self.decode(row[0]), key=key) if row else None

    def put(self, key: str, model: str, reply: Reply) -> None:
        row = (key, model, reply.usd, msgspec.json.encode(reply))
        self.db.execute("INSERT OR REPLACE INTO replies VALUES (?, ?, ?, ?)", row)

    def spent(self) -> float:
        return self.db.execute("SELECT total(usd) FROM replies").fetchone()[0]

    def price_unpriced(self, model: str, price: Callable[[Reply], float]) -> float:
        """Count replies from before the model had a price as spent, and return what they cost."""
        rows = self.db.execute("SELECT key, reply FROM replies WHERE model = ? AND usd IS NULL", (model,))
        costs = [(price(self.decode(reply)), key) for key, reply in rows]
        self.db.executemany("UPDATE replies SET usd = ? WHERE key = ?", costs)
        return sum(usd for usd, _ in costs)

    def hold(self, name: str, usd: float) -> None:
        """Record money that a request may cost, so that it still counts if no reply ever arrives."""
        self.db.execute("INSERT OR REPLACE INTO holds VALUES (?, ?)", (name, usd))

    def release(self, name: str) -> None:
        self.db.execute("DELETE FROM holds WHERE name = ?", (name,))

    def holds(self) -> dict[str, float]:
        return dict(self.db.execute("SELECT name, usd FROM holds"))

    def recall(self, name: str) -> Any:
        row = self.db.execute("SELECT value FROM notes WHERE name = ?", (name,)).fetchone()
        return msgspec.json.decode(row[0]) if row else None

    def note(self, name: str, value: object) -> None:
        self.db.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", (name, msgspec.json.encode(value)))

    def close(self) -> None:
        self.db.close()
