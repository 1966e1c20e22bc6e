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
# The exclusive lock keeps a second build out, and lets WAL work on network file systems.
LOCKING = "PRAGMA locking_mode=EXCLUSIVE; PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;"
SCHEMA = f"""
BEGIN EXCLUSIVE;
CREATE TABLE IF NOT EXISTS replies (key TEXT PRIMARY KEY, model TEXT NOT NULL, usd REAL, reply BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS holds (name TEXT PRIMARY KEY, usd REAL NOT NULL);
CREATE TABLE IF NOT EXISTS notes (name TEXT PRIMARY KEY, value BLOB NOT NULL);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
decode_reply = msgspec.json.Decoder(Reply).decode


class Journal:
    """Replies by key, money held for requests in flight, and named notes. It stays locked until it is closed."""

    def __init__(self, path: Path | None) -> None:
        """With no path, an empty journal in memory."""
        self.keeps_notes = True  # not in a dry run
        self.db = sqlite3.connect(path or ":memory:", isolation_level=None, check_same_thread=False, timeout=0.5)
        try:
            self._prepare(path)
        except BaseException:
            self.db.close()
            raise

    def _prepare(self, path: Path | None) -> None:
        try:
            self.db.executescript(LOCKING)
            if self.db.execute("PRAGMA user_version").fetchone()[0] > FORMAT_VERSION:
                raise InputError(f"{path} was written by a newer release. Upgrade dataset-builders.")
            self.db.executescript(SCHEMA)
        except sqlite3.Error as error:
            if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
                raise InputError(f"Another build is using {path}. Wait for it, or choose another --out.") from None
            raise BuildError(f"{path}: {error}. The file was left as it is.") from None

    def get(self, key: str) -> Reply | None:
        row = self.db.execute("SELECT reply FROM replies WHERE key = ?", (key,)).fetchone()
        if not row:
            return None
        reply = decode_reply(row[0])
        reply.key = key
        return reply

    def put(self, key: str, model: str, reply: Reply) -> None:
        row = (key, model, reply.usd, msgspec.json.encode(reply))
        self.db.execute("INSERT OR REPLACE INTO replies VALUES (?, ?, ?, ?)", row)

    def set_void(self, reply: Reply, void: bool) -> None:
        reply.void = void
        self.db.execute("UPDATE replies SET reply = ? WHERE key = ?", (msgspec.json.encode(reply), reply.key))

    def count(self) -> int:
        return self.db.execute("SELECT count(*) FROM replies").fetchone()[0]

    def has_replies(self, model: str) -> bool:
        return self.db.execute("SELECT 1 FROM replies WHERE model = ?", (model,)).fetchone() is not None

    def spent(self) -> float:
        return self.db.execute("SELECT total(usd) FROM replies").fetchone()[0]

    def price_unpriced(self, model: str, price: Callable[[Reply], float]) -> float:
        """Count replies from before the model had a price as spent, and return what they cost."""
        rows = self.db.execute("SELECT key, reply FROM replies WHERE model = ? AND usd IS NULL", (model,))
        costs = [(price(decode_reply(reply)), key) for key, reply in rows]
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
        if self.keeps_notes:
            self.db.execute("INSERT OR REPLACE INTO notes VALUES (?, ?)", (name, msgspec.json.encode(value)))

    def close(self) -> None:
        self.db.close()
