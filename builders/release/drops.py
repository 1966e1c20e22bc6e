"""The ids of rows that a person wants left out."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from builders.errors import Rejected
from builders.text import read_text

FILE_NAME = "drop.txt"
DROPPED = Rejected("dropped", "listed in the file of ids to drop")
BARE_ID = re.compile(r"[^\s,;\"'#\[\]]+")  # 3f2a9c
ID_OR_COMMENT = re.compile(rf'"([^"\n]+)"|#.*|({BARE_ID.pattern})')  # "Unit 2.1" 3f2a9c  # too easy


def read_ids(named: str | None, out: Path) -> set[str]:
    path = Path(named or out / FILE_NAME)
    if not named and not path.exists():
        return set()
    return {quoted or bare for quoted, bare in ID_OR_COMMENT.findall(read_text(path))} - {""}


class Drops:
    """A row is listed by its id, or by that of its group: its concept or its conversation."""

    def __init__(self, ids: set[str], group: str) -> None:
        self.ids = ids
        self.group = group
        self.matched: set[str] = set()

    def lists(self, row: Mapping[str, Any]) -> bool:
        if not self.ids:
            return False
        found = self.ids.intersection((row["id"], row.get(self.group)))
        self.matched |= found
        return bool(found)

    def unmatched(self) -> set[str]:
        return self.ids - self.matched


def drop_line(row_id: str, comment: str) -> str:
    written = row_id if BARE_ID.fullmatch(row_id) else f'"{row_id}"'
    return f"{written}  # {' '.join(comment.split())}\n"
