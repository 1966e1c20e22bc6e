"""Decides a release's version number from what changed since the last one."""

import re
from collections.abc import Iterable

from builders.release.manifest import Manifest

VERSION = re.compile(r"v(\d+)\.(\d+)\.(\d+)")
MAJOR, MINOR, PATCH = range(3)


def numbers(tag: str) -> list[int]:
    return [int(number) for number in tag[1:].split(".")]


def latest(tags: Iterable[str]) -> str | None:
    return max(filter(VERSION.fullmatch, tags), key=numbers, default=None)


def changes(old: Manifest | None, new: Manifest) -> list[tuple[int, str]]:
    """Each change, with the step that it calls for."""
    if not old:
        return [(MAJOR, "First version built by dataset-builders.")]
    found = []
    for name in dict.fromkeys([*new["configs"], *old["configs"]]):
        before, after = old["configs"].get(name), new["configs"].get(name)
        if not (before and after):
            # `rejected` comes and goes with its rows, and a new config breaks no reader.
            step = MINOR if after or name == "rejected" else MAJOR
            found.append((step, f"Config {name} was {'added' if after else 'removed'}."))
            continue
        had, has = ({column["name"]: column for column in config["features"]} for config in (before, after))
        for column in dict.fromkeys([*has, *had]):
            if had.get(column) != has.get(column):
                verb = "removed" if column not in has else "changed" if column in had else "added"
                found.append((MAJOR, f"Column {column} of {name} was {verb}."))
        for split in dict.fromkeys([*after["splits"], *before["splits"]]):
            was, now = (config["splits"].get(split, {"rows": 0, "files": []}) for config in (before, after))
            if was["files"] != now["files"]:
                found.append((MINOR, f"Rows of {name}/{split} changed: {was['rows']:,} before, {now['rows']:,} now."))
    return found or [(PATCH, "The rows are the same; only their description changed.")]


def next_version(last: str | None, step: int) -> str:
    if not last:
        return "v1.0.0"
    parts = numbers(last)
    return "v" + ".".join(map(str, [*parts[:step], parts[step] + 1, 0, 0][:3]))
