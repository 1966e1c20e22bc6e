"""Splits a reply in the line format ("Question:", "A.", …, "Answer:") into each question's fields."""

import re
from dataclasses import dataclass, field

from builders.quiz.labels import labelled

FIELD = re.compile(
    r"""[\s>\#*_-]*+(?:\d++[.)][\s*_]*+)?(?:correct\ |final\ )?
    (?P<name>question|q(?=\s?\d|:)|options|choices|explanation|tags?|answer|solution|rationale|reasoning)
    (?: (?<=question)\ \d++\ [-–—]\x20                                 # Question 1 - What
      | (?:\ ?\#?\d++)?[*_]*+\ [(\[][\w ]{1,20}[)\]][*_]*+\s*+(?:[:.]|$)  # Question 1 (Easy):
      | \ ?\#?\d++[*_]*+\s*+(?:[:.)]|$)                                # Question 1.
      | [*_]*+\s*+(?::|$)                                              # Question:
    )(?:[*_]++(?=\s|$))?""",
    re.I | re.X,
)
FIELD_NAMES = {"q": "question", "tag": "tags", "choices": "options", "rationale": "solution", "reasoning": "solution"}
NUMBERED = re.compile(r"[#*\s]*+\d++[.)](?:\*\*)?\s")  # "2. What is"
SECOND_LABEL = re.compile(r"\bB[.):、 ]", re.I)
OPENING_FENCE = re.compile(r"(`{3,}+|~{3,}+) ?[\w+#.-]*+[ \t]*+$")  # "```c++", "~~~"
OUR_OWN_FIELD = re.compile(r"[#*\d. ]{0,6}(?<!  )(?P<name>Question|Explanation)(?: \d+)?\**(?::|$)")


@dataclass
class Block:
    """The lines of one question, by field. Its options are still part of the field `question`."""

    fields: dict[str, list[str]] = field(default_factory=dict)
    under_heading: bool = False  # it opens like "### Question 1: Addition"


def split_blocks(reply: str) -> list[Block]:
    """The first block is whatever stands before the first question."""
    splitter = _Splitter()
    for line in _lines(reply):
        splitter.add(line)
    return splitter.blocks


def _lines(reply: str) -> list[str]:
    """The reply's lines. A block of code is part of the line that opens it, so nothing in it is taken for a field."""
    physical = reply.split("\n")
    lines = []
    start = 0
    in_question = False
    while start < len(physical):
        label = FIELD.match(physical[start])
        if label:
            in_question = _name(label) == "question" and bool(physical[start][label.end() :].strip())
        end = _end_of_code(physical, start, in_question)
        lines.append("\n".join(physical[start:end]))
        start = end
    return lines


def _end_of_code(lines: list[str], start: int, in_question: bool) -> int:
    opening = OPENING_FENCE.search(lines[start]) if "```" in lines[start] or "~~~" in lines[start] else None
    if opening and lines[start].count(opening[1][:3]) == 1:
        for at in range(start + 1, len(lines)):
            text = lines[at].strip()
            if text == opening[1]:
                return at + 1
            own = OUR_OWN_FIELD.match(lines[at])
            is_our_field = own and (own["name"] == "Explanation" or not in_question)
            if opening[1] in text or is_our_field:  # never closed, or a fence around the quiz itself
                break
    return start + 1


class _Splitter:
    """Deals out lines to the field that is open."""

    def __init__(self) -> None:
        self.blocks: list[Block] = []
        self._open_block([])

    def _open_block(self, stem: list[str]) -> None:
        self.blocks.append(Block({"question": stem}))
        self.name = "question"
        self.has_options = False
        self.numbered_at: int | None = None  # a line that is a stem, if options follow it

    @property
    def fields(self) -> dict[str, list[str]]:
        return self.blocks[-1].fields

    @property
    def lines(self) -> list[str]:
        return self.fields[self.name]

    def add(self, line: str) -> None:
        label = FIELD.match(line)
        if label and self._opens_a_field(label):
            self._open_field(label)
        elif self.numbered_at is not None and labelled(line).letter == "A":
            stem = self.lines[self.numbered_at :]
            del self.lines[self.numbered_at :]
            self._open_block([NUMBERED.sub("", stem[0], count=1), *stem[1:]])
            self._append(line)
        else:
            if NUMBERED.match(line) and self._is_between_questions():
                self.numbered_at = len(self.lines)
            self._append(line)

    def _append(self, line: str) -> None:
        self.lines.append(line)
        if labelled(line).letter and SECOND_LABEL.search(line):
            self.has_options = True

    def _opens_a_field(self, label: re.Match[str]) -> bool:
        name = _name(label)
        in_stem = self.name == "question" and len(self.blocks) > 1 and not self.has_options
        if name == "options":
            return bool(labelled(label.string[label.end() :]).letter)  # as a heading, it is taken off the stem later
        if name == "question":
            after_a_title = self.blocks[-1].under_heading and len(self.lines) == 1
            after_text = in_stem and not after_a_title and any(map(str.strip, self.lines[-3:]))
            return not (after_text and label["name"].lower() == "q")  # the statements "P: 2+2=4" and "Q: 2+2=5"
        if name == "solution":
            return self.has_options and self.name not in ("explanation", "solution")
        return not in_stem

    def _open_field(self, label: re.Match[str]) -> None:
        name = _name(label)
        line = label.string
        text = line[label.end() :]
        is_all_bold = line.count("**") == 2 and label[0].count("**") == 1
        if is_all_bold:
            text = text.replace("**", "")
        if name == "question":
            self._open_block([])
            self.blocks[-1].under_heading = line.startswith("#") or (is_all_bold and line.startswith("**"))
        elif name != "options":
            if name in self.fields:  # it belongs to a question that lost its head
                self._open_block([])
            self.name = name
            self.fields[name] = []
            self.numbered_at = None
        self._append(text)

    def _is_between_questions(self) -> bool:
        explains = self.name in ("explanation", "solution")
        is_a_step = self.lines and self.lines[-1].strip() and (explains or self.numbered_at is not None)
        is_whole = "answer" in self.fields and ("explanation" in self.fields or "solution" in self.fields)
        return not is_a_step and (is_whole or len(self.blocks) == 1)


def _name(label: re.Match[str]) -> str:
    name = label["name"].lower()
    return FIELD_NAMES.get(name, name)
