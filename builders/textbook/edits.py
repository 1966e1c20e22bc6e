"""A row of `textbook/`, and how to tell what a person has changed in it."""

import re
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Any

from builders.run.records import Record
from builders.text import digest
from builders.textbook.concepts.polish import polished
from builders.textbook.types import Passage

# Stored rows depend on this order.
_FIELDS = ("kind", "source", "flag", "concept_id", "original_title", "original_text", "book", "section")
_OUR_COLUMNS = {*(it.name for it in fields(Passage)), "as_read", "fields_as_read", "bare"} - {"reason", "detail"}
_FIRST_RELEASE_FLAGS = ("not translated: ", "runs into a page")
_BRACKETED_REFERENCE = re.compile(r'\((the \w+ (?:"[^"]*"|in the book))\)')
_POSITION = re.compile(r"(?::\d+|, page \d+)$")  # of a source


def wording(passage: Passage) -> str:
    return digest(passage.title, passage.text)


def _field_digests(passage: Passage) -> list[str]:
    return [digest(getattr(passage, name) or "")[:6] for name in _FIELDS]


@dataclass(frozen=True)
class StoredRow:
    """A passage, with digests of how it was read. A row that a person added has none."""

    passage: Passage
    as_read: str | None = None  # of its title and text
    fields_as_read: str | None = None  # of each other field; release 0.1.0 did not write this
    bare: bool = False  # release 0.1.0 stored it without explanation or example, and it is kept so
    own_columns: dict[str, Any] = field(default_factory=dict)  # that a person added

    @staticmethod
    def new(passage: Passage) -> StoredRow:
        return StoredRow(passage, wording(passage), ".".join(_field_digests(passage)))

    @staticmethod
    def of(passage: Passage, record: Record) -> StoredRow:
        as_read = record.first("as_read")
        fields_as_read = record.first("fields_as_read")
        bare = bool(record.first("bare") or (as_read and not fields_as_read))
        own = {name: value for name, value in record.fields.items() if name not in _OUR_COLUMNS}
        flag = record.first("flag")
        return StoredRow(replace(passage, flag=str(flag) if flag else None), as_read, fields_as_read, bare, own)

    def line(self) -> dict[str, Any]:
        marks = {"as_read": self.as_read, "fields_as_read": self.fields_as_read, "bare": self.bare or None}
        ours = {name: value for name, value in (asdict(self.passage) | marks).items() if value is not None}
        return ours | self.own_columns

    @property
    def is_reworded(self) -> bool:
        return self.as_read != wording(self.passage)

    def edited_fields(self, fresh: Passage) -> list[str]:
        if self.fields_as_read:
            pairs = zip(_FIELDS, _field_digests(self.passage), str(self.fields_as_read).split("."), strict=False)
            return [name for name, now, then in pairs if now != then]
        if not self.as_read:
            return list(_FIELDS)
        return self._edited_in_first_release(fresh)

    def _edited_in_first_release(self, fresh: Passage) -> list[str]:
        """With no digests to go by, an edit is what that release would not have written."""
        old = self.passage
        flag = old.flag or fresh.flag or ""
        edited = {
            "kind": old.kind != fresh.kind and (fresh.original_text or fresh.text).startswith(_original(old)[1][:40]),
            "source": _POSITION.sub("", old.source) != _POSITION.sub("", fresh.source),
            "flag": flag.startswith(_FIRST_RELEASE_FLAGS) != bool(old.flag),
            "book": bool(old.book),
            "section": bool(old.section),
        }
        return [name for name, is_edited in edited.items() if is_edited]

    def is_edited(self) -> bool:
        return self.is_reworded or bool(self.own_columns or self.edited_fields(self.passage))

    def current(self) -> Passage:
        """A flag of ours holds until someone corrects the title or text. A person's own always holds."""
        if self.is_reworded and "flag" not in self.edited_fields(self.passage):
            return replace(self.passage, flag=None)
        return self.passage

    def stands_for(self, title: str, bare_text: str) -> bool:
        """Whether this is release 0.1.0's reading of a concept that has not changed since."""
        if not self.bare:
            return False
        is_same = list(map(_comparable, _original(self.passage))) == [_comparable(title), _comparable(bare_text)]
        return is_same or self.as_read == digest(title, bare_text)

    def updated(self, fresh: Passage, is_kept_bare: bool) -> StoredRow:
        """The passage as it is read now, with this row's edits."""
        kept = {name: getattr(self.passage, name) for name in self.edited_fields(fresh)}
        row = replace(StoredRow.new(fresh), bare=is_kept_bare, own_columns=self.own_columns)
        if self.is_reworded:
            kept = {"title": self.passage.title, "text": self.passage.text, "flag": None} | kept
            row = replace(row, as_read=self.as_read)
        return replace(row, passage=replace(fresh, **kept))


def _comparable(text: str) -> str:
    """Without what this release tidies, and with the brackets around a reference dropped, as that one did."""
    return _BRACKETED_REFERENCE.sub(r"\1", polished(text))


def _original(passage: Passage) -> tuple[str, str]:
    return passage.original_title or passage.title, passage.original_text or passage.text
