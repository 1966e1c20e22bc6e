"""The functions that the lm-eval tasks name. They find the rows and the reward beside this file, wherever it is."""

import runpy
from functools import cache
from pathlib import Path
from typing import Any


def load(**_: Any) -> dict[str, Any]:
    import pyarrow.parquet as pq
    from datasets import Dataset, DatasetDict

    with pq.ParquetFile(Path(__file__).with_name("validation.parquet")) as file:
        return DatasetDict(validation=Dataset(file.read()))


def asking_for_a_letter(row: dict[str, Any]) -> str:
    options = [f"{letter}. {option}" for letter, option in zip(row["letters"], row["options"], strict=True)]
    return "\n".join([f"Question: {row['question']}", *options, "Answer:"])


def score(row: dict[str, Any], replies: list[str]) -> dict[str, float]:
    return {"acc": reward()("", replies[0], row["answer"], {"options": row["options"]})}


@cache
def reward() -> Any:
    return runpy.run_path(str(Path(__file__).with_name("reward.py")))["compute_score"]
