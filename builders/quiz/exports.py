"""The `verl` and `sft` forms of the kept questions."""

import json
import re
import shutil
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any, TypedDict

from builders.quiz import reward
from builders.quiz.rows import Quiz
from builders.quiz.settings import QuizSettings
from builders.quiz.types import LETTERS
from builders.release.contents import Export
from builders.run.rows import ChatMessage, features_of
from builders.run.run import Run

RULE = re.compile("-{3,}")


class RewardModel(TypedDict):
    """What verl hands to the reward."""

    ground_truth: list[str]
    style: str


class ExtraInfo(TypedDict):
    """Where a verl row came from."""

    index: int
    split: str
    id: str
    concept_id: str


class VerlRow(TypedDict):
    """A row of verl's `RLHFDataset`."""

    data_source: str
    ability: str
    prompt: list[ChatMessage]
    reward_model: RewardModel
    extra_info: ExtraInfo


class SftRow(TypedDict):
    """A row in TRL's prompt/completion form."""

    id: str
    prompt: list[ChatMessage]
    completion: list[ChatMessage]


def findable(stem: str) -> str:
    """CORE's trainer takes the stem from after `---` and up to the first `A.`, so the stem may hold neither."""
    return RULE.sub("--", stem).replace("A.", "A .")


class Verl:
    """Makes verl's rows, and beside them the file in which CORE's trainer finds each row's concept."""

    def __init__(self, instruction: str) -> None:
        self.instruction = instruction
        self.lines = tempfile.TemporaryFile()  # noqa: SIM115
        self.numbers = Counter[str]()
        self.stems = Counter[str]()
        self.count = 0

    def convert(self, quiz: Quiz, split: str) -> VerlRow:
        stem = findable(quiz.question)
        self.stems[stem] += 1
        if self.stems[stem] > 1:  # the trainer needs stems to be unique
            stem += f" (Version {self.stems[stem]})"
        self.lines.write(json.dumps(self._core_row(quiz, stem)).encode() + b"\n")
        self.count += 1
        user = f"Choose one option.\n---\nQuestion: {stem}\n{quiz.lettered_options}"
        return {
            "data_source": "math_mcq",
            "ability": "math",
            "prompt": [{"role": "system", "content": self.instruction}, {"role": "user", "content": user}],
            "reward_model": {"ground_truth": [quiz.answer], "style": "rule"},
            "extra_info": {"index": self.count - 1, "split": split, "id": quiz.id, "concept_id": quiz.concept_id},
        }

    def _core_row(self, quiz: Quiz, stem: str) -> dict[str, Any]:
        self.numbers[quiz.concept_id] += 1
        options = [f"{letter}. {option}" for letter, option in zip(LETTERS, quiz.options, strict=False)]
        with_concept = f"Related Concept: {quiz.concept_text}\n\nQuestion: {stem}"
        return {
            "concept_title": quiz.concept_title,
            "question_id": self.numbers[quiz.concept_id],
            "original_question": stem,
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
        self.lines.seek(0)
        with self.lines, (folder / "verl/concept_quizzes.jsonl").open("wb") as file:
            shutil.copyfileobj(self.lines, file)


def verl(instruction: str) -> Export:
    form = Verl(instruction)
    aliases = {"train": "verl/train.parquet", "validation": "verl/val.parquet"}
    return Export("verl", Quiz, features_of(VerlRow), form.convert, aliases, form.write_files)


def sft(instruction: str) -> Export:
    def convert(quiz: Quiz, _: str) -> SftRow:
        concept = f"Concept: {quiz.concept_text}\n\n" if quiz.concept_text else ""
        user = f"{instruction}\n\n{concept}Question: {quiz.question}\n{quiz.lettered_options}"
        answer = f"{quiz.explanation}\n\n\\boxed{{{quiz.answer}}}".lstrip()
        return {
            "id": quiz.id,
            "prompt": [{"role": "user", "content": user}],
            "completion": [{"role": "assistant", "content": answer}],
        }

    return Export("sft", Quiz, features_of(SftRow), convert)


EXPORTS = {"verl": verl, "sft": sft}


def chosen_exports(run: Run, settings: QuizSettings) -> list[Export]:
    instruction = run.prompt("train").text()
    return [make(instruction) for name, make in EXPORTS.items() if settings.formats is None or name in settings.formats]
