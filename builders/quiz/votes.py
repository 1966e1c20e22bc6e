"""Reads a solver's vote. It is the reward's reader, and also takes a vote that is not boxed or not a letter."""

import re

from builders.quiz.reward import last_boxed, read_choice, squeezed, unstyled
from builders.quiz.types import LETTERS

STATED = re.compile(r"(?i:answer|correct (?:option|choice))(?: is)?[\s:*]{1,5}([^\n]{1,200})")  # "The answer is B."
NO_SINGLE_OPTION = re.compile(r"(none|several)(?: of the(?:se| \w+)(?: options)?)?", re.I)
SEVERAL_LETTERS = re.compile(r"[A-J](?:\s*(?:,|and|or|&)\s*[A-J])+")  # "A, C"


def read_vote(text: str, options: tuple[str, ...]) -> str | None:
    """An option's letter, "none" or "several". None if the text holds no vote."""
    answer = last_boxed(text)
    if not answer:
        stated = STATED.findall(text) or [text]
        answer = unstyled(stated[-1])
    if word := NO_SINGLE_OPTION.fullmatch(answer):
        return _option_that_says(answer, options) or word[1].lower()
    if SEVERAL_LETTERS.fullmatch(answer):
        return "several"
    letters = list(LETTERS[: len(options)])
    letter = read_choice(answer, options)
    if letter in letters:
        return letter
    by_text = [it for it, option in zip(letters, options, strict=True) if squeezed(option) == squeezed(answer)]
    return by_text[0] if len(by_text) == 1 else None


def _option_that_says(answer: str, options: tuple[str, ...]) -> str | None:
    """The vote "none" agrees with "None of the above". It is the value `None` only if it is spelled so."""
    for letter, option in zip(LETTERS, map(unstyled, options), strict=False):
        phrase = NO_SINGLE_OPTION.fullmatch(option)
        if option == answer or (phrase and " " in option and answer.lower().startswith(phrase[1].lower())):
            return letter
    return None
