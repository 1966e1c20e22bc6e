"""Reads records from files, folders of them, Hub datasets and datasets in memory, and says where each stood."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from builders.errors import InputError
from builders.models import journal
from builders.release.manifest import FILE_NAME, read_manifest
from builders.run.hub import HubSource
from builders.run.tables import (
    READERS,
    ClassNames,
    Columns,
    Entry,
    NameColumns,
    class_names_in,
    lower_keys,
    read_file,
    suffix_of,
)
from builders.text import say

if TYPE_CHECKING:
    from datasets import Dataset, DatasetDict, IterableDataset

type Source = str | Dataset | DatasetDict | IterableDataset
SUFFIXES = tuple(READERS)
SAVED_MARKS = ("state.json", "dataset_dict.json")  # of a folder written by `save_to_disk`
NEVER_DATA = {".md", ".png", ".jpg", ".jpeg", ".webp"}  # cards and pictures beside the tables
NAME_SEPARATORS = re.compile(r"[-._ /0-9]+")  # "data/test-00000.jsonl"
NAMES_SHOWN = 5


@dataclass(slots=True)
class Record:
    """One line, row or item of a source."""

    file: str  # as the user would find it
    unit: str
    number: int  # from 1
    fields: dict[str, Any]  # names in lower case; an empty dict for a value that is not an object
    value: Any
    class_names: ClassNames = field(default_factory=dict)

    @property
    def place(self) -> str:
        return f"{self.file}, {self.unit} {self.number}"

    def first(self, *names: str) -> Any:
        for name in names:
            value = self.fields.get(name)
            if value is not None:
                return value
        return None

    def class_name(self, column: str) -> str | None:
        """The name that the source gives to the number in this column. The -1 of an unlabelled row has none."""
        names = dict(enumerate(self.class_names.get(column, ())))
        return names.get(self.fields[column]) if names else None


def read_records(
    source: Source,
    headers: Collection[str],
    split: str | None = "train",
    lenient: bool = False,
    name_columns: NameColumns | None = None,
) -> Iterator[Record]:
    """`headers` are column names, one of which marks the header line of a CSV file.

    `name_columns` recognises the rows of a CSV file that has no header, and gives their columns' names.
    Of a source that has it, `split` alone is read, unless the source names another; else every split is.
    If `lenient`, a line that is not JSON gives a record whose value is the `InputError`.
    """
    is_empty = True
    for name, entries in parts_of(source, Columns(headers, name_columns), split):
        for unit, number, value, class_names in entries:
            if isinstance(value, InputError) and not lenient:
                raise value
            is_empty = False
            yield Record(name, unit, number, lower_keys(value), value, class_names)
    if not is_empty:
        return
    if not isinstance(source, str):
        raise InputError("The dataset is empty: it has no rows.")
    where = f" in {', '.join(SUFFIXES)} files" if Path(source).is_dir() else ""
    raise InputError(f"{source} is empty: it has no rows{where}.")


def parts_of(source: Source, columns: Columns, split: str | None) -> list[tuple[str, Iterator[Entry]]]:
    """Each file or split, with its name."""
    import datasets

    if isinstance(source, datasets.Dataset | datasets.IterableDataset | datasets.DatasetDict):
        return splits_of("the dataset", source, split)
    if not isinstance(source, str):
        raise InputError(f"A source is a path, a name on the Hub or a Dataset, not {type(source).__name__}.")
    hub = HubSource.parse(source)
    if hub:
        return splits_of(source, hub.load(), split)
    path = Path(source).expanduser()
    if any((path / mark).is_file() for mark in SAVED_MARKS) and any(path.rglob("*.arrow")):
        return splits_of(source, datasets.load_from_disk(path), split)
    files = tables_in(path, split) if path.is_dir() else [path]
    return [(str(file), read_file(file, columns)) for file in files]


def splits_of(name: str, loaded: Any, split: str | None) -> list[tuple[str, Iterator[Entry]]]:
    def entries(dataset: Any) -> Iterator[Entry]:
        class_names = class_names_in(dataset.features)
        return (Entry("row", number, row, class_names) for number, row in enumerate(dataset.with_format(None), 1))

    if not isinstance(loaded, dict):
        return [(name, entries(loaded))]
    if split not in loaded:
        return [(f"{name}, split {other}", entries(dataset)) for other, dataset in loaded.items()]
    say_left_out(name, f"only the split {split} is read", [str(other) for other in loaded if other != split])
    return [(name, entries(loaded[split]))]


def files_in(folder: Path) -> list[Path]:
    """In natural order, without hidden files or the output of a build."""
    from natsort import natsorted, ns

    found = []
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if is_source_folder(Path(parent, name))]
        found += [Path(parent, name) for name in names if not name.startswith(".")]
    return natsorted(found, key=str, alg=ns.PATH | ns.IGNORECASE)


def is_source_folder(folder: Path) -> bool:
    return not folder.name.startswith(".") and not (folder / journal.FILE_NAME).exists()


def tables_in(folder: Path, split: str | None) -> list[Path]:
    manifest = read_manifest(folder / FILE_NAME)
    if manifest:  # a build's other files hold the same rows in other forms
        return [folder / name for part in manifest["configs"]["default"]["splits"].values() for name in part["files"]]
    files = files_in(folder)
    tables = [path for path in files if suffix_of(path) in SUFFIXES]
    others = [path for path in files if suffix_of(path) not in (*SUFFIXES, *NEVER_DATA)]
    say_left_out(folder, "not tables", [str(path.relative_to(folder)) for path in others])
    held_out = other_splits(folder, tables, split)
    say_left_out(
        folder, f"only the split {split} is read", [str(path.relative_to(folder)) for path in sorted(held_out)]
    )
    return [path for path in tables if path not in held_out]


def other_splits(folder: Path, tables: list[Path], split: str | None) -> set[Path]:
    """The files that `datasets` would put in another split, if any are in this one."""
    from datasets.data_files import SPLIT_KEYWORDS

    splits: dict[str, set[Path]] = {str(name): set() for name in SPLIT_KEYWORDS}
    for path in tables:
        words = set(NAME_SEPARATORS.split(path.relative_to(folder).as_posix().lower()))
        for name, keywords in SPLIT_KEYWORDS.items():
            if words.intersection(keywords):
                splits[str(name)].add(path)
    wanted = splits.get(split or "")
    return set().union(*splits.values()) - wanted if wanted else set()


def say_left_out(source: object, why: str, names: list[str]) -> None:
    if names:
        more = f" and {len(names) - NAMES_SHOWN:,} more" if len(names) > NAMES_SHOWN else ""
        say(f"{source}: left out ({why}): {', '.join(names[:NAMES_SHOWN])}{more}.")
