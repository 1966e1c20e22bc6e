"""The `grpo` and `sft` exports, for TRL's trainers."""

import shutil
from pathlib import Path
from types import ModuleType
from typing import TypedDict

from builders.quiz import reward
from builders.quiz.exports.prompts import TrainingPrompts
from builders.quiz.exports.sizes import Sizes
from builders.quiz.rows import Quiz
from builders.release.contents import Export
from builders.run.rows import ChatMessage, features_of

GRPO_CONFIG = """\
# From the dataset's folder: trl grpo --config {name}/config.yaml --model_name_or_path MODEL --output_dir DIR
dataset_name: ./data/{name}
reward_funcs: [{name}.reward.{function}]
num_generations: 8
per_device_train_batch_size: 8
max_completion_length: {response_length}
report_to: none
"""


class GrpoRow(TypedDict):
    """A prompt, and the columns that its reward reads."""

    id: str
    prompt: list[ChatMessage]
    answer: str
    options: list[str]


class SftRow(TypedDict):
    """A row in TRL's prompt/completion form."""

    id: str
    prompt: list[ChatMessage]
    completion: list[ChatMessage]


def grpo(prompts: TrainingPrompts, sizes: Sizes) -> Export:
    def convert(quiz: Quiz, split: str) -> GrpoRow:
        prompt = prompts.multiple_choice(quiz)
        sizes.add("grpo", split, quiz, prompt)
        return {"id": quiz.id, "prompt": prompt, "answer": quiz.answer, "options": list(quiz.options)}

    def write_files(folder: Path) -> None:
        write_grpo_files(folder / "grpo", reward, reward.choice_reward.__name__, sizes)

    return Export("grpo", Quiz, features_of(GrpoRow), convert, write_files=write_files)


def write_grpo_files(folder: Path, rewards: ModuleType, function: str, sizes: Sizes) -> None:
    """The folder has the name of its config."""
    folder.mkdir(exist_ok=True)
    shutil.copyfile(str(rewards.__file__), folder / "reward.py")
    config = GRPO_CONFIG.format(name=folder.name, function=function, response_length=sizes.response_length)
    (folder / "config.yaml").write_text(config, encoding="utf-8")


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
