"""Refuses a push that would break a config which someone else has put in the repository."""

from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any

from builders.errors import InputError
from builders.release.additions import as_list
from builders.text import say

Config = dict[str, Any]  # an entry of `configs` in a card's metadata
DATA_SUFFIXES = {".parquet", ".json", ".jsonl", ".csv", ".tsv", ".arrow"}


def name_of(config: Config) -> str:
    return config.get("config_name", "default")


def patterns_of(config: Config) -> Iterator[str]:
    folder = PurePosixPath(config.get("data_dir") or "")
    for entry in as_list(config.get("data_files") or "**"):
        paths = [entry] if isinstance(entry, str) else as_list(entry.get("path"))
        for path in paths:
            yield str(folder / path).replace("**/", "*")


def files_of(config: Config, files: Collection[str]) -> set[str]:
    return {file for pattern in patterns_of(config) for file in files if fnmatchcase(file, pattern)}


def data_files(files: Collection[str]) -> list[str]:
    return sorted(file for file in files if DATA_SUFFIXES.intersection(PurePosixPath(file).suffixes))


def check_formats(repo: str, theirs: list[Config], first: str | None, files: Collection[str]) -> None:
    """`datasets` reads all of a repository's configs in the format of the card's first, and ours are Parquet."""
    if first is None and data_files(files):
        raise InputError(
            f"{repo} holds {data_files(files)[0]}, which is its default config now and would no longer be. "
            "Choose another --repo."
        )
    for config in theirs:
        others = [file for file in data_files(files_of(config, files)) if not file.endswith(".parquet")]
        if not others:
            continue
        fault = f"{repo} has the config {name_of(config)} in {others[0]}, and `datasets` reads one format a repository"
        if first in [name_of(it) for it in theirs]:
            raise InputError(
                f"{fault}, so a push would stop it loading. Store it as Parquet, or choose another --repo."
            )
        say(f"{fault}. It does not load beside Parquet files, with or without this push.")


def check_clashes(repo: str, theirs: list[Config], our_configs: Collection[str], new_files: Collection[str]) -> None:
    for config in theirs:
        if name_of(config) in our_configs:
            raise InputError(f"{repo} has a config {name_of(config)} that is not ours. Choose another --repo.")
        # A pattern inside our folders is meant to follow our rows.
        is_wide = not all(pattern.count("/") > 1 for pattern in patterns_of(config))
        caught = data_files(files_of(config, new_files))
        if caught and is_wide:
            raise InputError(
                f"The config {name_of(config)} of {repo} would take in {caught[0]}. Make its data_files narrower."
            )


def named_files(theirs: list[Config]) -> set[str]:
    """An old file of ours must stay if their config names it."""
    return {pattern for config in theirs for pattern in patterns_of(config)}
