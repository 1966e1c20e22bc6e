"""The question record."""

from dataclasses import dataclass

LETTERS = "ABCDEFGHIJ"


@dataclass(frozen=True)
class Question:
    """One multiple-choice question."""

    question: str
    options: tuple[str, ...]  # texts without letters
    answer: str  # a letter; until `checks` has passed it, possibly whatever the source gave as its key
    explanation: str
    tags: tuple[str, ...] = ()

    @property
    def key(self) -> int:
        return LETTERS.index(self.answer)

    @property
    def letters(self) -> tuple[str, ...]:
        return tuple(LETTERS[: len(self.options)])

    @property
    def lettered_options(self) -> str:
        return "\n".join(f"{letter}. {option}" for letter, option in zip(LETTERS, self.options, strict=False))
