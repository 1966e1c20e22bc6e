"""Reads the questions in a generator's reply, in our line format or CORE's JSON. None is passed over in silence."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import dropwhile, takewhile
from typing import Any

from builders.errors import Rejected
from builders.quiz.escapes import repair
from builders.quiz.fields import Block, split_blocks
from builders.quiz.labels import split_list
from builders.quiz.latex import has_lone_delimiter, prose_of
from builders.quiz.lenient_json import json_values, loads
from builders.quiz.parse import make_question, read_key
from builders.quiz.types import Question
from builders.text import well_formed

OPTIONS = 4  # asked for by the prompt
DECORATION = re.compile(  # an empty line, a lone fence, a rule, "Options:" or "Difficulty: easy"
    r"\s*+(?:(?:```|~~~)\w*|[-*_=]{3,}+|[#* -]*+(?i:options|choices)[:*]*+"
    r"|[-* ]*+Difficulty(?: [Ll]evel)?\**:[\w* /]{1,20})?\s*+"
)
TITLE = re.compile(r"\s*[A-Z][a-zA-Z'’-]*+(?:,? [a-zA-Z'’&()-]++){0,5}\s*")  # "Halves and Products"
TASKS = ("Consider", "Let", "Given", "Suppose", "If", "Find", "Solve", "Simplify", "Evaluate", "Compute", "Calculate")
OPENS_A_SENTENCE = re.compile(r"\s*+\**+(?:[A-Z][a-z]*+[ ,']|[^a-z].*\?)", re.S)
ASIDE = re.compile(r"[\s>#*_(-]{0,9}[A-Z][\w ]{2,24}[*_]{0,2}:")  # "Hint:"
RULE_OR_HEADING = re.compile(r"\s*+(?:[-*_=]{3,}+\s*$|(?:```|~~~)\w*\s*$|#+ )")
WORKING = re.compile(r"[$`=|]|^\W{0,3}(?:\w[.)]|[-*]) ", re.M)  # maths, code, a table or a list
EMPTY_LINES = re.compile(r"\n\n+")
SENTENCE_ENDS = (*".!?$)]*\"'`。",)


@dataclass(frozen=True)
class Draft:
    """As much of a question as could be read, and the rejection if that is not all of it."""

    question: Question
    fault: Rejected | None = None


@dataclass(frozen=True)
class _Parts:
    """A question's parts as the reply gives them. JSON may give anything."""

    stem: Any
    options: Any
    answer: Any
    explanation: Any
    tags: Any
    is_cut_off: bool = False
    later_answers: tuple[str, ...] = ()


def read_reply(text: str) -> list[Draft]:
    """A draft for everything in the reply that was meant as a question."""
    text = text.replace("\r\n", "\n").lstrip("\ufeff")
    drafts = [_draft(parts) for parts in _in_lines(text)]
    if any(not draft.fault for draft in drafts):
        return drafts
    return [_draft(parts) for parts in _in_json(text)] or drafts


def _draft(parts: _Parts) -> Draft:
    try:
        question = make_question(
            parts.stem or "", parts.options or [], parts.answer, parts.explanation or "", parts.tags
        )
    except ValueError as error:
        return Draft(Question(well_formed(str(parts.stem or "")), (), "", ""), Rejected("malformed", str(error)))
    named = {"stem": question.question, "explanation": question.explanation, "answer": question.answer}
    faults = [f"no {name}" for name, text in named.items() if not text]
    if len(question.options) != OPTIONS:
        faults.append(f"{len(question.options)} options that can be read, not {OPTIONS}")
    if not all(question.options):
        faults.append("an empty option")
    if parts.is_cut_off:
        faults.append("an explanation that is cut off")
    if faults:
        return Draft(question, Rejected("malformed", f"the generator wrote it with {' and '.join(faults)}"))
    return Draft(_with_every_key(question, parts.later_answers))


def _with_every_key(question: Question, later_answers: tuple[str, ...]) -> Question:
    """Answers that differ make one key that is no option, which the checks reject."""
    later_keys = [read_key(well_formed(repair(answer)), question.options) for answer in later_answers]
    return replace(question, answer=", then ".join(dict.fromkeys([question.answer, *later_keys])))


def _in_json(text: str) -> list[_Parts]:
    items: Any = []
    with suppress(ValueError):  # JSON lines are whole up to the one that is cut off
        for value in json_values(text):
            if isinstance(value, dict) and "question" in value:
                items.append(value)
    with suppress(ValueError):
        whole = loads(text)
        if isinstance(whole, dict):
            items = whole.get("questions", whole.get("quiz", items))
        elif not items:
            items = whole
    if not isinstance(items, list):
        return []
    return [
        _Parts(
            stem=item.get("question"),
            options=item.get("options"),
            answer=item.get("correct_answer", item.get("answer", "")),
            explanation=item.get("explanation"),
            tags=item.get("tags"),
        )
        for item in items
        if isinstance(item, dict)
    ]


def _in_lines(text: str) -> list[_Parts]:
    blocks = split_blocks(text)
    found: list[_Parts] = []
    for block in blocks:
        stem, options = _stem_and_options(block)
        is_preamble = block is blocks[0]
        is_a_question = options or "explanation" in block.fields or (stem and not is_preamble and not _is_title(stem))
        answer = "".join(_trimmed(block.fields.get("answer", []))[:1])
        if not is_a_question:
            if found and answer and not stem:  # a second "Answer:" line
                found[-1] = replace(found[-1], later_answers=(*found[-1].later_answers, answer.strip()))
            continue
        explanation = _explanation(block, earlier=found, is_last=block is blocks[-1])
        # With the answer first, only the look of the explanation tells that the reply was cut off.
        ends_the_reply = explanation and list(block.fields)[-1] != "answer" and text.rstrip(" ").endswith(explanation)
        is_unfinished = has_lone_delimiter(explanation) or not explanation.endswith(SENTENCE_ENDS)
        parts = _Parts(
            stem, options, answer, explanation, _tags(block), is_cut_off=bool(ends_the_reply and is_unfinished)
        )
        found.append(parts)
    return found


def _trimmed(lines: list[str]) -> list[str]:
    """Decoration goes only at the edges of a field: inside, a rule may be part of a table."""
    return list(dropwhile(DECORATION.fullmatch, _trimmed_end(lines)))


def _joined(lines: list[str]) -> str:
    return "\n".join(lines).strip()


def _is_title(line: str) -> bool:
    return bool(TITLE.fullmatch(line)) and line.split()[0] not in (*TASKS, "In", "For")


def _stem_and_options(block: Block) -> tuple[str, list[str]]:
    stem, items = split_list(_trimmed_end(block.fields["question"]))
    if block.under_heading and stem and _is_title(stem[0]) and OPENS_A_SENTENCE.match(_joined(_trimmed(stem[1:]))):
        stem = stem[1:]
    if items and not any(ASIDE.match(line) for item in items[:-1] for line in item[1:]):
        items[-1][1:] = takewhile(lambda line: not ASIDE.match(line), items[-1][1:])
    options = [_joined([item[0], *_trimmed_end(item[1:])]) for item in items]
    return _joined(_trimmed(stem)), options


def _trimmed_end(lines: list[str]) -> list[str]:
    end = len(lines)
    while end and DECORATION.fullmatch(lines[end - 1]):
        end -= 1
    return lines[:end]


def _tags(block: Block) -> str:
    """One line, or a list with an item a line."""
    first, *later = _trimmed(block.fields.get("tags", [])) or [""]
    return _joined([first, *takewhile(lambda line: line.lstrip().startswith(("- ", "* ")), later)])


def _explanation(block: Block, earlier: list[_Parts], is_last: bool) -> str:
    name = "explanation" if "explanation" in block.fields else "solution"
    lines = _trimmed(block.fields.get(name, []))
    if list(block.fields)[-1] != name:
        return _joined(lines)
    # No field follows, so chatter may.
    text = _joined(list(takewhile(lambda line: not RULE_OR_HEADING.match(line), lines)))
    if not is_last:
        return text
    usual = max((len(_paragraph_breaks(parts.explanation)) for parts in earlier), default=0)
    end = len(text)
    for cut in reversed(_paragraph_breaks(text)[usual:]):
        if WORKING.search(text[cut:end]) or text[cut - 1] == ":":
            break
        end = cut
    return text[:end]


def _paragraph_breaks(text: str) -> list[int]:
    return [found.start() for found in EMPTY_LINES.finditer(prose_of(text))]
