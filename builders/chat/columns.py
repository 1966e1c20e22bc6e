"""Carries the source's other columns into the rows, with one type for each."""

import json
from collections import defaultdict
from collections.abc import Collection
from typing import Any

LARGEST_INTEGER = 2**63 - 1
LIST_OF_TEXT = "list of text"
NESTED = "nested"
TEXT = "string"
INTEGER = "int64"
NUMBER = "float64"
FLAG = "bool"


class OtherColumns:
    """Sees every chat's columns, and then says what they are. One that is nested or mixed becomes JSON text."""

    def __init__(self, taken: Collection[str]) -> None:
        self.taken = taken
        self.kinds = defaultdict[str, set[str]](set)

    def see(self, columns: dict[str, Any]) -> dict[str, Any]:
        """Returns the columns as plain values that can be stored."""
        stored = {}
        for name, value in columns.items():
            if value is None:
                continue
            kind = kind_of(value)
            self.kinds[name].add(kind)
            stored[name] = as_text(value) if kind == NESTED else value
        return stored

    def features(self) -> dict[str, Any]:
        from datasets import List, Value

        features = {}
        for name in self.kinds:
            kind = self._kind(name)
            features[self._name(name)] = List(Value(TEXT)) if kind == LIST_OF_TEXT else Value(kind)
        return features

    def cells(self, stored: dict[str, Any]) -> dict[str, Any]:
        cells = {}
        for name in self.kinds:
            value = stored.get(name)
            if value is not None and self._kind(name) == TEXT:
                value = as_text(value)
            elif value is not None and self._kind(name) == NUMBER:
                value = float(value)
            cells[self._name(name)] = value
        return cells

    def _name(self, name: str) -> str:
        if name not in self.taken:
            return name
        while name in self.taken or name in self.kinds:
            name = f"source_{name}"
        return name

    def _kind(self, name: str) -> str:
        kinds = self.kinds[name]
        if kinds == {INTEGER, NUMBER}:
            return NUMBER
        if len(kinds) > 1 or NESTED in kinds:
            return TEXT
        return next(iter(kinds))


def kind_of(value: Any) -> str:
    if isinstance(value, str):
        return TEXT
    if isinstance(value, bool):
        return FLAG
    if isinstance(value, int) and abs(value) <= LARGEST_INTEGER:
        return INTEGER
    if isinstance(value, float):
        return NUMBER
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return LIST_OF_TEXT
    return NESTED


def as_text(value: Any) -> str:
    if isinstance(value, dict | list | bool):
        return json.dumps(value, ensure_ascii=False, default=str)
    return str(value)
