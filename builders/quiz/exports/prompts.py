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
    """A stem is never changed. One that CORE's trainer could not look up stands apart, with a name in its place."""

    def __init__(self, run: Run) -> None:
        self.instruction = run.prompt("train").text()
        self.first_ids: dict[int, str] = {}  # by the hash of a stem

    def multiple_choice(self, quiz: Quiz) -> list[ChatMessage]:
        user = f"Choose one option.\n{self._question(quiz)}"
        return [{"role": "system", "content": self.instruction}, {"role": "user", "content": user}]

    def _question(self, quiz: Quiz) -> str:
        def ruled_off(stem: str) -> str:
            return f"{RULE}\n{STEM_BEGINS} {stem}\n{quiz.lettered_options}"

        if self._can_be_looked_up(quiz):
            return ruled_off(quiz.question)
        item = f"(Item {digest(quiz.id)[:ITEM_DIGITS]})"
        if STEM_BEGINS in quiz.question.partition(RULE)[2]:  # the trainer would stop at the stem's own marks
            return ruled_off(f"Which option answers the question below? {item}") + f"\n\n{quiz.question}"
        return f"\n{quiz.question}\n\n" + ruled_off(f"Which option answers the question above? {item}")

    def _can_be_looked_up(self, quiz: Quiz) -> bool:
        stem = quiz.question
        if RULE in stem or STEM_BEGINS in stem or STEM_ENDS in stem:
            return False
        as_compared = " ".join(stem.replace("\\", "").split())  # the trainer evens out spaces and backslashes
        return self.first_ids.setdefault(hash(as_compared), quiz.id) == quiz.id
