"""The batch size and the lengths that a trainer needs for this data."""

import math
from collections import Counter

from builders.quiz.rows import Quiz
from builders.quiz.splits import TRAIN
from builders.run.rows import ChatMessage

TOKEN_STEP = 512
SHORTEST_LIMIT = 1024
TEMPLATE_TOKENS = 256  # a chat template's own, with any system text that it adds
WORKING_OVER_EXPLANATION = 3  # a model that works an answer out writes more than one who explains it
BYTES_A_TOKEN_OF_MATHS = 2
LARGEST_BATCH = 256
STEPS_AN_EPOCH = 4  # at least, where there are rows enough


class Sizes:
    """Is shown the rows of the exports that are trained on, and the policy's rollouts."""

    def __init__(self) -> None:
        self.train_rows = Counter[str]()  # by export
        self.prompt_bytes = 0
        self.explanation_bytes = 0
        self.longest_right_rollout = 0  # in tokens

    def add(self, export: str, split: str, quiz: Quiz, prompt: list[ChatMessage]) -> None:
        if split == TRAIN:
            self.train_rows[export] += 1
        self.prompt_bytes = max(self.prompt_bytes, sum(len(message["content"].encode()) for message in prompt))
        self.explanation_bytes = max(self.explanation_bytes, len(quiz.explanation.encode()))

    @property
    def prompt_length(self) -> int:
        """verl raises on a longer prompt, and a table of digits can take a token for every byte."""
        return as_limit(self.prompt_bytes + TEMPLATE_TOKENS)

    @property
    def response_length(self) -> int:
        working = WORKING_OVER_EXPLANATION * self.explanation_bytes / BYTES_A_TOKEN_OF_MATHS
        return as_limit(max(working, self.longest_right_rollout))

    def batch_size(self, export: str) -> int:
        """In prompts. verl drops a batch that is not full, and fails if none is."""
        most = min(LARGEST_BATCH, max(1, self.train_rows[export] // STEPS_AN_EPOCH))
        return 2 ** int(math.log2(most))


def as_limit(tokens: float) -> int:
    return max(SHORTEST_LIMIT, math.ceil(tokens / TOKEN_STEP) * TOKEN_STEP)
