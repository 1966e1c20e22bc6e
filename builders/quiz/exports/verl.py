"""The `verl` export, with the file in which CORE's trainer finds each row's concept."""

import json
import shutil
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any, TypedDict

from builders.quiz import reward
from builders.quiz.exports.prompts import TrainingPrompts, lookup_key
from builders.quiz.exports.sizes import Sizes
from builders.quiz.rows import Quiz
from builders.release.contents import Export
from builders.run.rows import ChatMessage, features_of


class RewardModel(TypedDict):
    """What verl hands to the reward."""

    ground_truth: list[str]
    style: str


class ExtraInfo(TypedDict):
    """Where a row came from, and the options against which the reward checks a choice."""

    index: int
    split: str
    id: str
    concept_id: str
    options: list[str]


class VerlRow(TypedDict):
    """A row of verl's `RLHFDataset`."""

    data_source: str
    ability: str
    prompt: list[ChatMessage]
    reward_model: RewardModel
    extra_info: ExtraInfo


class Verl:
    """Makes verl's rows, and CORE's beside them."""

    def __init__(self, prompts: TrainingPrompts, sizes: Sizes, scratch: Path | None) -> None:
        self.prompts = prompts
        self.sizes = sizes
        self.core_lines = tempfile.TemporaryFile(dir=scratch)  # noqa: SIM115
        self.numbers = Counter[str]()  # by concept
        self.count = 0

    def export(self) -> Export:
        aliases = {"train": "verl/train.parquet", "validation": "verl/val.parquet"}
        return Export("verl", Quiz, features_of(VerlRow), self.convert, aliases, self.write_files)

    def convert(self, quiz: Quiz, split: str) -> VerlRow:
        prompt = self.prompts.multiple_choice(quiz)
        self.sizes.add("verl", split, quiz, prompt)
        self.core_lines.write(json.dumps(self._core_row(quiz, prompt)).encode() + b"\n")
        self.count += 1
        return {
            "data_source": "math_mcq",
            "ability": "math",
            "prompt": prompt,
            "reward_model": {"ground_truth": [quiz.answer], "style": "rule"},
            "extra_info": {
                "index": self.count - 1,
                "split": split,
                "id": quiz.id,
                "concept_id": quiz.concept_id,
                "options": list(quiz.options),
            },
        }

    def _core_row(self, quiz: Quiz, prompt: list[ChatMessage]) -> dict[str, Any]:
        self.numbers[quiz.concept_id] += 1
        options = [f"{letter}. {option}" for letter, option in zip(quiz.letters, quiz.options, strict=True)]
        with_concept = f"Related Concept: {quiz.concept_text}\n\nQuestion: {quiz.question}"
        return {
            "concept_title": quiz.concept_title,
            "question_id": self.numbers[quiz.concept_id],
            "original_question": lookup_key(prompt[-1]["content"]),
            "full_question": quiz.question,
            "enhanced_question": with_concept,
            "question": with_concept,
            "options": options,
            "answer": options[quiz.key],
            "explanation": quiz.explanation,
            "tags": quiz.tags,
            "related_concept": quiz.concept_text,
        }

    def write_files(self, folder: Path) -> None:
        shutil.copyfile(reward.__file__, folder / "verl/reward.py")
        self.core_lines.seek(0)
        with self.core_lines, (folder / "verl/concept_quizzes.jsonl").open("wb") as file:
            shutil.copyfileobj(self.core_lines, file)
