"""The exports that `--formats` names."""

from builders.quiz.exports.harness import lm_eval
from builders.quiz.exports.open_ended import OpenEnded
from builders.quiz.exports.prompts import TrainingPrompts
from builders.quiz.exports.sizes import Sizes
from builders.quiz.exports.trl import grpo, sft
from builders.quiz.exports.verl import Verl
from builders.quiz.settings import QuizSettings
from builders.release.contents import Export
from builders.run.run import Run


class Exports:
    """The exports, and the prompts and sizes that they share with each other and with the policy."""

    def __init__(self, run: Run, settings: QuizSettings) -> None:
        self.prompts = TrainingPrompts(run)
        self.sizes = Sizes()
        self.chosen: list[Export] = []
        formats = settings.chosen_formats
        if "verl" in formats:
            self.chosen.append(Verl(self.prompts, self.sizes, run.scratch).export())
        if "grpo" in formats:
            self.chosen.append(grpo(self.prompts, self.sizes))
        if "sft" in formats:
            self.chosen.append(sft(self.prompts.instruction))
        if "lm-eval" in formats:
            self.chosen.append(lm_eval(run, self.prompts, self.sizes))
        if "open" in formats:
            self.chosen.append(OpenEnded(run, self.sizes).export())
