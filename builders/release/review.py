"""What a person decided about the rows: `review.json`, as the report saves it, and the list of ids to drop."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import msgspec

from builders.errors import InputError
from builders.release.drops import DROPPED, Drops, read_ids
from builders.text import read_text, say, well_formed

FILE_NAME = "review.json"
EDITS_COLUMN = "human_edits"
RESTORED = "restored"
COPY = "repeats the text of a row that was dropped or corrected"


class Marks(msgspec.Struct, forbid_unknown_fields=True):
    """The contents of `review.json`."""

    drop: list[str] = []  # ids of rows, or of groups
    keep: dict[str, dict[str, Any]] = {}  # by row id, the fields as the person left them


def read_marks(path: Path) -> Marks:
    numbered = sorted(path.parent.glob("review*[0-9]*.json"))  # a browser saves the second as "review (1).json"
    if numbered:
        raise InputError(f"{numbered[-1]} would not be read. Rename the newest review to {FILE_NAME}; remove the rest.")
    if not path.exists():
        return Marks()
    try:
        return msgspec.json.decode(well_formed(read_text(path)), type=Marks)
    except msgspec.MsgspecError as error:
        raise InputError(f"{path} is not a review as the report saves it: {error}") from None


class Review:
    """The marks, and what came of them in this build. A recipe applies those that keep a row."""

    def __init__(self, out: Path, drop_file: str | None, group: str) -> None:
        self.path = out / FILE_NAME
        self.marks = read_marks(self.path)
        self.listed = read_ids(drop_file, out)
        self.drops = Drops(self.listed | set(self.marks.drop), group)
        self.withheld: dict[str, str] = {}  # by the id of a row or group that is not listed: why it shows no text
        self.edits: dict[str, list[str]] = {}  # by row id: RESTORED, and the fields that differ
        self.refused: dict[str, str] = {}  # by row id: why its mark was not applied
        self.edited_rows = 0
        self.edit_counts = Counter[str]()
        self.is_applied = False  # by the recipe, which has then found the copies too

    def fields_for[T](self, row_id: str, kind: type[T]) -> T | None:
        """How the person wants the row to read. None if they did not ask to keep it."""
        if row_id not in self.marks.keep:
            return None
        try:
            return msgspec.convert(self.marks.keep[row_id], kind)
        except msgspec.ValidationError as error:
            raise InputError(f"{self.path}, row {row_id}: {error}") from None

    def note_edits(self, row_id: str, *, was_rejected: bool, fields: list[str]) -> None:
        self.edits[row_id] = [RESTORED, *fields] if was_rejected else fields

    def refuse(self, row_id: str, cause: str) -> None:
        self.refused[row_id] = cause

    def withhold_copy(self, row_or_group_id: str) -> None:
        self.withheld[row_or_group_id] = COPY

    def why_withheld(self, row: Mapping[str, Any]) -> str | None:
        """The `detail` of a row whose text must not be published."""
        if self.drops.lists(row):
            return DROPPED.detail
        if not self.withheld:
            return None
        return self.withheld.get(row["id"]) or self.withheld.get(row.get(self.drops.group, ""))

    def edits_of(self, row_id: str) -> list[str]:
        """Asked once for each row that is published."""
        edits = self.edits.get(row_id, [])
        if edits:
            self.edited_rows += 1
            self.edit_counts.update(edits)
        return edits

    def say_outcome(self) -> None:
        copies = [name for name, why in self.withheld.items() if why == COPY]
        if copies:
            say(f"{len(copies):,} more ids are withheld for repeating dropped or corrected text, such as {copies[0]}.")
        if self.edited_rows:
            say(f"{self.path}: a person restored or corrected {self.edited_rows:,} rows.")
        unmatched = self.drops.unmatched()
        if unmatched:
            say(f"{len(unmatched)} ids to drop match no row, such as {min(unmatched)}.")
        for row_id, cause in self.refused.items():
            say(f"{self.path}: row {row_id} was not changed, as {cause}.")
        unused = set(self.marks.keep) - set(self.edits) - set(self.refused) - self.drops.ids
        if unused:
            say(f"{self.path}: {len(unused)} marks to keep a row were not applied, such as that of {min(unused)}.")
