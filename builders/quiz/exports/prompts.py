"""The prompts that a model is trained on. The policy and every multiple-choice export get the same ones."""

from builders.quiz.rows import Quiz
from builders.run.rows import ChatMessage
from builders.run.run import Run
from builders.text import digest

# CORE's trainer looks a row up by the text after the first rule, between the next two marks.
RULE = "---"
STEM_BEGINS = "Question:"
STEM_ENDS = "A."
ITEM_DIGITS = 10


def lookup_key(message: str) -> str:
    """What CORE's trainer cuts out of a prompt."""
    return message.partition(RULE)[2].partition(STEM_BEGINS)[2].partition(STEM_ENDS)[0].strip()


class TrainingPrompts:
    """A stem is never changed. One that CORE's trainer could not look up goes above the rule, and a name below it."""

    def __init__(self, run: Run) -> None:
        self.instruction = run.prompt("train").text()
        self.first_ids: dict[int, str] = {}  # by the hash of a stem

    def multiple_choice(self, quiz: Quiz) -> list[ChatMessage]:
        if self._can_be_looked_up(quiz):
            above = ""
            below = quiz.question
        else:
            above = f"\n{quiz.question}\n\n"
            below = f"Which option answers the question above? (Item {digest(quiz.id)[:ITEM_DIGITS]})"
        user = f"Choose one option.\n{above}{RULE}\n{STEM_BEGINS} {below}\n{quiz.lettered_options}"
        return [{"role": "system", "content": self.instruction}, {"role": "user", "content": user}]

    def _can_be_looked_up(self, quiz: Quiz) -> bool:
        stem = quiz.question
        if RULE in stem or STEM_BEGINS in stem or STEM_ENDS in stem:
            return False
        as_compared = " ".join(stem.replace("\\", "").split())  # the trainer evens out spaces and backslashes
        return self.first_ids.setdefault(hash(as_compared), quiz.id) == quiz.id
