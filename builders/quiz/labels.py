"""Reads the labels of options ("A.", "(b)", "1."), and finds a lettered list at the end of a text."""

import re
from dataclasses import dataclass

from builders.quiz.types import LETTERS

LABEL = re.compile(
    r"""\s*+(?:[-*•]\ )?(?P<bold>\*\*)?(?:Option\ )?[(（]?(?P<letter>[A-Ja-j])(?:\*\*)?
    (?: \)\.?
      | [.:](?![a-zA-Z]\.)  # but not "A.M."
      | [、．：）]
      | (?<![a-j])\ [-–—]\ (?![a-zA-Z](?![a-zA-Z]|\ [a-z]{2}))  # "A - Lima", but not the difference "A - B"
    )(?:\*\*)?\s*+""",
    re.X,
)
NUMBER_LABEL = re.compile(r"\(?(?P<number>\d+)(?:[.):]\s|、)\s*+(?P<text>.+)", re.S)  # "1. Lima"
BEFORE_A_LATER_LABEL = re.compile(r"\s(?=\(?[B-J][.)]\s)")  # the gaps in "A. 1 B. 2"


@dataclass(frozen=True)
class Labelled:
    """A text, and the letter that stood before it."""

    letter: str  # a capital, or empty
    text: str
    is_small: bool = False  # it was written "a)"


def labelled(line: str) -> Labelled:
    label = LABEL.match(line)
    if not label:
        return Labelled("", line)
    text = line[label.end() :]
    if label["bold"] and label[0].count("**") == 1:  # the whole line is bold
        text = "".join(text.rsplit("**", 1))
    return Labelled(label["letter"].upper(), text, is_small=label["letter"].islower())


def without_labels(options: list[str]) -> list[str]:
    """The options without their labels, if each has one and they are in sequence."""
    if not options:
        return options
    if LABEL.match(options[0]):
        lettered = [labelled(option) for option in options]
        if [it.letter for it in lettered] == list(LETTERS[: len(options)]):
            return [it.text for it in lettered]
    if NUMBER_LABEL.match(options[0]):
        numbered = [it for it in map(NUMBER_LABEL.match, options) if it]
        if [it["number"] for it in numbered] == [str(at + 1) for at in range(len(options))]:
            return [it["text"] for it in numbered]
    return options


def split_list(lines: list[str]) -> tuple[list[str], list[list[str]]]:
    """The lines before the last list that runs A, B, C, and the lines of each item. No items if there is no list."""
    if lines and labelled(lines[-1]).letter == "A":
        lines = [*lines[:-1], *BEFORE_A_LATER_LABEL.split(lines[-1])]
    read = [labelled(line) for line in lines]
    starts = [at for at, line in enumerate(read) if line.letter == "A"]
    # The last "A." and the last "a:" are both tried, since an option may have a line such as "a: 1".
    last_starts = {read[at].is_small: at for at in starts}
    for start in sorted(last_starts.values(), reverse=True):
        items = _items(lines[start:], read[start:])
        if len(items) > 1:
            return lines[:start], items
    return lines, []


def _items(lines: list[str], read: list[Labelled]) -> list[list[str]]:
    items: list[list[str]] = []
    for line, label in zip(lines, read, strict=True):
        if not label.letter or label.is_small != read[0].is_small:
            items[-1].append(line)
        elif label.letter == LETTERS[len(items) : len(items) + 1]:
            items.append([label.text])
        else:
            return []
    return items
