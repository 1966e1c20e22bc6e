"""Keeps `textbook/` up to date without undoing what a person has changed there."""

import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from builders.errors import InputError
from builders.run.run import Run
from builders.text import read_text
from builders.textbook.account import some
from builders.textbook.edits import StoredRow, wording
from builders.textbook.kinds import CONCEPT
from builders.textbook.tables import passages_in
from builders.textbook.types import EXAMPLE, EXERCISE, Passage

FILES = {CONCEPT: "concepts.jsonl", EXAMPLE: "examples.jsonl", EXERCISE: "exercises.jsonl"}


def group_of(passage: Passage) -> str:
    if passage.is_concept:
        return CONCEPT
    return passage.kind


def stored_rows(folder: Path, group: str) -> list[StoredRow]:
    path = folder / FILES[group]
    if not path.exists() or not read_text(path).strip():
        return []
    return [StoredRow.of(passage, record) for passage, record in passages_in(str(path), kind=group)]


class Store:
    """The three files of one `--out`."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.folder = run.out / "textbook"
        self.rows = {group: stored_rows(self.folder, group) for group in FILES}
        self.by_id = {row.passage.id: row for rows in self.rows.values() for row in rows}
        self.kept_bare: set[str] = set()
        self.notes: list[str] = []
        for group, rows in self.rows.items():
            if rows and self._ids_written(group) is None and not any(row.as_read for row in rows):
                path = self.folder / FILES[group]
                raise InputError(f"{path} was not written by a build, which would overwrite it. Choose another --out.")

    def as_first_stored(self, passages: list[Passage], bare_texts: dict[str, str]) -> list[Passage]:
        """Keep the wording and translation that release 0.1.0 stored, since its replies were bought with them."""
        result = []
        for passage in passages:
            row = self.by_id.get(passage.id)
            bare_text = bare_texts.get(passage.id, passage.text)
            if row and row.stands_for(passage.title, bare_text):
                self.kept_bare.add(passage.id)
                passage = _worded_as(passage, row, bare_text)
            result.append(passage)
        return result

    def as_corrected(self, passages: list[Passage]) -> list[Passage]:
        """With the edits so far, for an account that comes before anything is written."""
        stored = self.by_id
        return [stored[it.id].updated(it, is_kept_bare=False).passage if it.id in stored else it for it in passages]

    def merge(self, passages: list[Passage]) -> list[Passage]:
        """Write the passages as read, except for what a person edited, added, moved or deleted. Return the result."""
        result = []
        for group, name in FILES.items():
            fresh = {passage.id: passage for passage in passages if group_of(passage) == group}
            rows = self._merged(group, fresh)
            text = "".join(json.dumps(row.line(), ensure_ascii=False) + "\n" for row in rows)
            self.run.write_text(self.folder / name, text.replace("\u2028", "\\u2028"))
            self.run.journal.note(f"ids in {name}", list(fresh))
            result += [row.passage for row in rows]
        return result

    def _ids_written(self, group: str) -> list[str] | None:
        return self.run.journal.recall(f"ids in {FILES[group]}")

    def _merged(self, group: str, fresh: dict[str, Passage]) -> list[StoredRow]:
        rows = self.rows[group]
        written = self._ids_written(group) if (self.folder / FILES[group]).exists() else []
        known = set(written if written is not None else [row.passage.id for row in rows])
        stored = {row.passage.id: row for row in rows}
        strays = [it for it in rows if it.passage.id not in fresh and (it.is_edited() or it.passage.id not in known)]
        merged = {row.passage.id: replace(row, passage=row.current()) for row in strays}
        for key, passage in fresh.items():
            if key in stored:
                merged[key] = stored[key].updated(passage, is_kept_bare=key in self.kept_bare)
            elif key not in known:  # else a person deleted it
                merged[key] = StoredRow.new(passage)
        self._note_changes(rows, fresh, merged, known)
        order = _order(list(stored), [key for key in fresh if key in merged], written or [])
        return [merged[key] for key in order if key in merged]

    def _note_changes(
        self, rows: list[StoredRow], fresh: dict[str, Passage], merged: dict[str, StoredRow], known: set[str]
    ) -> None:
        titles = defaultdict(list)
        for row in rows:
            key = row.passage.id
            if key not in merged:
                if row.passage.is_concept:
                    titles["No longer read from the source, so their questions are dropped"].append(row.passage.title)
            elif key not in fresh:
                if key in known:
                    titles["Edited by hand, no longer in the source, and kept"].append(row.passage.title)
            elif row.is_reworded and row.as_read not in (None, wording(fresh[key])) and key not in self.kept_bare:
                titles["Changed in the source, but kept as edited by hand"].append(row.passage.title)
        self.notes += [f"{what}: {some(named)}" for what, named in titles.items()]


def _worded_as(passage: Passage, row: StoredRow, bare_text: str) -> Passage:
    old = row.passage
    if (old.flag or "").startswith("not translated") or (row.is_reworded and not old.original_text):
        return replace(passage, text=bare_text)
    return replace(
        passage, title=old.title, text=old.text, original_title=old.original_title, original_text=old.original_text
    )


def _order(stored: list[str], fresh: list[str], written: list[str]) -> list[str]:
    """The source's order, unless a person has sorted the rows. Any other row stays after the one that it followed."""
    common = set(stored) & set(written)
    is_sorted_by_hand = [key for key in stored if key in common] != [key for key in written if key in common]
    leading, other = (stored, fresh) if is_sorted_by_hand else (fresh, stored)
    placed = set(leading)
    following: dict[str | None, list[str]] = defaultdict(list)
    previous = None
    for key in other:
        if key in placed:
            previous = key
        else:
            following[previous].append(key)
    return following[None] + [key for lead in leading for key in [lead, *following[lead]]]
