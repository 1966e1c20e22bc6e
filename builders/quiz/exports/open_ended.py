"""The `open` export: questions without their options, in columns that both verl and TRL read."""

from pathlib import Path
from typing import TypedDict

from builders.quiz import open_reward
from builders.quiz.exports.sizes import Sizes
from builders.quiz.exports.trl import write_grpo_files
from builders.quiz.rows import Quiz
from builders.release.contents import Export
from builders.run.rows import ChatMessage, features_of
from builders.run.run import Run


class RewardModel(TypedDict):
    """What verl hands to the reward."""

    ground_truth: str
    style: str


class ExtraInfo(TypedDict):
    """Where a row came from."""

    index: int
    split: str
    concept_id: str


class OpenRow(TypedDict):
    """A prompt and the value that answers it."""

    id: str
    prompt: list[ChatMessage]
    answer: str
    data_source: str
    reward_model: RewardModel
    extra_info: ExtraInfo


class OpenEnded:
    """Makes a row of each question that the solver answered rightly without its options."""

    def __init__(self, run: Run, sizes: Sizes) -> None:
        self.run = run
        self.instruction = run.prompt("train-open").text()
        self.sizes = sizes
        self.count = 0

    def export(self) -> Export:
        aliases = {"train": "open/train.parquet", "validation": "open/val.parquet"}
        return Export("open", Quiz, features_of(OpenRow), self.convert, aliases, self.write_files)

    def convert(self, quiz: Quiz, split: str) -> OpenRow | None:
        key = quiz.options[quiz.key]
        if quiz.open_answer != key:  # a person may have corrected the key since
            return None
        prompt: list[ChatMessage] = [
            {"role": "system", "content": self.instruction},
            {"role": "user", "content": quiz.question},
        ]
        self.sizes.add("open", split, quiz, prompt)
        self.count += 1
        return {
            "id": quiz.id,
            "prompt": prompt,
            "answer": key,
            "data_source": "open_quiz",
            "reward_model": {"ground_truth": key, "style": "rule"},
            "extra_info": {"index": self.count - 1, "split": split, "concept_id": quiz.concept_id},
        }

    def write_files(self, folder: Path) -> None:
        if self.count:
            write_grpo_files(folder / "open", open_reward, open_reward.value_reward.__name__, self.sizes)
        else:
            self.run.note("There is no open export: no kept question has a value as its key that the solver found.")
