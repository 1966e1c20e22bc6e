"""Says which columns of `--quizzes` are carried through a build, and puts them after ours at the end."""

from collections.abc import Collection, Iterator, Mapping
from typing import TYPE_CHECKING, Any

from builders.quiz.layouts import KEY_COLUMNS
from builders.release.contents import Rows
from builders.run.other_columns import OtherColumns, packed
from builders.run.records import Record
from builders.run.rows import dicts_of

if TYPE_CHECKING:
    from datasets import Dataset

FIELD = "source_columns"


def unread_columns(record: Record, read: Collection[str]) -> str | None:
    """Packed, under their names as written."""
    if not isinstance(record.value, dict):
        return None
    others = {}
    for written, value in record.value.items():
        name = str(written).strip()
        if name and value != "" and name.lower() not in read:
            others[name] = value
    return packed(others)


def with_source_columns(
    splits: Mapping[str, Dataset], rejected: Dataset
) -> tuple[Mapping[str, Dataset | Rows], Dataset | Rows]:
    """The splits and the rejected rows, with the source's columns after ours."""
    if FIELD not in rejected.column_names:
        return splits, rejected
    datasets = [*splits.values(), rejected]
    ours = {name for dataset in datasets for name in dataset.column_names}
    # A second copy of the key would be wrong once the options have moved.
    others = OtherColumns(datasets, FIELD, is_taken=lambda name: name in ours or name.lower() in KEY_COLUMNS)
    return {name: _unpacked(split, others) for name, split in splits.items()}, _unpacked(rejected, others)


def _unpacked(dataset: Dataset, others: OtherColumns) -> Rows:
    def rows() -> Iterator[dict[str, Any]]:
        for row in dicts_of(dataset):
            row.update(others.cells(row.pop(FIELD)))
            yield row

    features = {name: kind for name, kind in dataset.features.items() if name != FIELD}
    return Rows(features | others.features, rows())
