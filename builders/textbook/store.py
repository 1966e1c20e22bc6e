"""Keeps `textbook/` up to date without undoing what a person has changed there."""

import json
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path

from builders.errors import InputError
from builders.run.run import Run
from builders.text import digest, read_text
from builders.textbook.tables import passages_in
from builders.textbook.types import EXAMPLE, EXERCISE, Passage

FILES = {"concept": "concepts.jsonl", EXAMPLE: "examples.jsonl", EXERCISE: "exercises.jsonl"}


def stored(path: Path) -> list[tuple[Passage, str | None]]:
    """Each row, with the digest that it had when we wrote it."""
    if not path.exists() or not read_text(path).strip():
        return []
    return [(passage, record.first("as_read")) for passage, record in passages_in(str(path))]


def merge(run: Run, passages: list[Passage]) -> list[Passage]:
    """Write the passages as read, except for rows that a person edited, added or deleted; return the result."""
    result = []
    for group, name in FILES.items():
        path, note = run.out / "textbook" / name, f"ids in {name}"
        fresh = {it.id: it for it in passages if group == ("concept" if it.is_concept else it.kind)}
        rows, before = stored(path), None
        if rows and run.journal.recall(note) is None and not any(as_read for _, as_read in rows):
            raise InputError(f"{path} was not written by a build, which would overwrite it. Choose another --out.")
        written = set(run.journal.recall(note) or ()) if path.exists() else set()
        deleted = written - {passage.id for passage, _ in rows}
        edited, following = dict[str, tuple[Passage, str | None]](), defaultdict(list)
        for passage, as_read in rows:
            by_hand = as_read != digest(passage.title, passage.text)
            if passage.id in fresh:
                before = passage.id
                edited |= {passage.id: (passage, as_read)} if by_hand else {}
            elif by_hand:
                following[before].append((passage, as_read))
        merged = list(following[None])
        for passage in fresh.values():
            if passage.id not in deleted:
                merged.append(edited.get(passage.id, (passage, digest(passage.title, passage.text))))
            merged += following[passage.id]
        if strays := [passage for rows in following.values() for passage, as_read in rows if as_read]:
            run.note(f"Edited by hand, no longer in the source, and kept: {', '.join(it.title for it in strays)}")
        now_read = {it.id: digest(it.title, it.text) for it in fresh.values()}
        if stale := [it.title for it, as_read in edited.values() if as_read not in (None, now_read[it.id])]:
            run.note(f"Changed in the source, but kept as edited by hand: {', '.join(stale)}")
        lines = (asdict(passage) | {"as_read": as_read} for passage, as_read in merged)
        present = ({key: value for key, value in line.items() if value is not None} for line in lines)
        text = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in present)
        run.write_text(path, text.replace("\u2028", "\\u2028"))
        run.journal.note(note, list(fresh))
        result += [passage for passage, _ in merged]
    return result
