"""Decides a release's version number from what changed since the last one."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from builders.release.manifest import Manifest

VERSION = re.compile(r"v\d+\.\d+\.\d+")  # "v1.2.0"
MAJOR, MINOR, PATCH = range(3)
NO_SPLIT = {"rows": 0, "files": []}


@dataclass(frozen=True)
class Change:
    """One difference between two releases, and the step that it calls for."""

    step: int
    text: str


def numbers(tag: str) -> list[int]:
    return [int(number) for number in tag.removeprefix("v").split(".")]


def latest(tags: Iterable[str]) -> str | None:
    return max(filter(VERSION.fullmatch, tags), key=numbers, default=None)


def next_version(last: str | None, step: int) -> str:
    if not last:
        return "v1.0.0"
    major, minor, patch = numbers(last)
    if step == MAJOR:
        return f"v{major + 1}.0.0"
    if step == MINOR:
        return f"v{major}.{minor + 1}.0"
    return f"v{major}.{minor}.{patch + 1}"


def changes(old: Manifest | None, new: Manifest) -> list[Change]:
    if not old:
        return [Change(MAJOR, "First version built by dataset-builders.")]
    found: list[Change] = []
    for name in new["configs"] | old["configs"]:
        found += _config_changes(name, old["configs"].get(name), new["configs"].get(name))
    return found or [Change(PATCH, "The rows are the same; only their description changed.")]


def _config_changes(name: str, before: Any, after: Any) -> list[Change]:
    if not before:  # a new config breaks no reader
        return [Change(MINOR, f"Config {name} was added.")]
    if not after:
        step = MINOR if name == "rejected" else MAJOR  # `rejected` comes and goes with its rows
        return [Change(step, f"Config {name} was removed.")]
    return [*_column_changes(name, before, after), *_split_changes(name, before["splits"], after["splits"])]


def _column_changes(name: str, before: Any, after: Any) -> Iterator[Change]:
    had = {column["name"]: column for column in before["features"]}
    has = {column["name"]: column for column in after["features"]}
    for column in has | had:
        if column not in has:
            yield Change(MAJOR, f"Column {column} of {name} was removed.")
        elif column not in had:
            yield Change(MAJOR, f"Column {column} of {name} was added.")
        elif had[column] != has[column]:
            yield Change(MAJOR, f"Column {column} of {name} was changed.")


def _split_changes(name: str, before: Any, after: Any) -> Iterator[Change]:
    for split in after | before:
        was = before.get(split, NO_SPLIT)
        now = after.get(split, NO_SPLIT)
        if was["files"] != now["files"]:
            yield Change(MINOR, f"Rows of {name}/{split} changed: {was['rows']:,} before, {now['rows']:,} now.")
