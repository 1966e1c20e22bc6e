"""The `lm-eval` export: two tasks with which lm-evaluation-harness scores the validation split."""

import shutil
from pathlib import Path
from typing import TypedDict

from builders.quiz import reward
from builders.quiz.exports import harness_hooks
from builders.quiz.exports.prompts import TrainingPrompts
from builders.quiz.exports.sizes import Sizes
from builders.quiz.rows import Quiz
from builders.quiz.splits import VALIDATION
from builders.release.contents import Export
from builders.run.rows import features_of
from builders.run.run import Run

NAME = "lm-eval"
TASK = """\
custom_dataset: !function hooks.load
validation_split: validation
doc_to_target: answer
metric_list:
  - {metric: acc, aggregation: mean, higher_is_better: true}
metadata: {version: 1}
"""
LIKELIEST_LETTER = """\
# Whether the key is the model's likeliest letter. It is quick, and suits base models.
task: quizzes
output_type: multiple_choice
doc_to_text: !function hooks.asking_for_a_letter
doc_to_choice: letters
"""
BOXED_CHOICE = """\
# The prompt and the reward of training. Run it with --apply_chat_template.
task: quizzes_boxed
output_type: generate_until
description: instruction
doc_to_text: message
process_results: !function hooks.score
generation_kwargs: {{until: [], do_sample: false, max_gen_toks: {response_length}}}
"""


class HarnessRow(TypedDict):
    """A question, alone and as a training prompt."""

    id: str
    question: str
    options: list[str]
    letters: list[str]
    answer: str
    instruction: str
    message: str


def lm_eval(run: Run, prompts: TrainingPrompts, sizes: Sizes) -> Export:
    def convert(quiz: Quiz, split: str) -> HarnessRow | None:
        if split != VALIDATION:
            return None
        prompt = prompts.multiple_choice(quiz)
        sizes.add(NAME, split, quiz, prompt)
        return {
            "id": quiz.id,
            "question": quiz.question,
            "options": list(quiz.options),
            "letters": list(quiz.letters),
            "answer": quiz.answer,
            "instruction": prompt[0]["content"],
            "message": prompt[1]["content"],
        }

    def write_files(dataset: Path) -> None:
        folder = dataset / NAME
        if not folder.exists():
            run.note("There is no lm-eval task, because no row is in the validation split.")
            return
        shutil.copyfile(reward.__file__, folder / "reward.py")
        shutil.copyfile(harness_hooks.__file__, folder / "hooks.py")
        boxed_choice = BOXED_CHOICE.format(response_length=sizes.response_length)
        (folder / "quizzes.yaml").write_text(LIKELIEST_LETTER + TASK, encoding="utf-8")
        (folder / "quizzes_boxed.yaml").write_text(boxed_choice + TASK, encoding="utf-8")

    aliases = {VALIDATION: f"{NAME}/validation.parquet"}
    return Export(NAME, Quiz, features_of(HarnessRow), convert, aliases, write_files)
