"""Reads questions from a model's reply, in our line format or CORE's JSON, and puts any question in one shape."""

import re
from contextlib import suppress
from typing import Any

from builders.quiz.escapes import loads, repair
from builders.quiz.latex import canonical, maths_spans
from builders.quiz.types import LETTERS, Question
from builders.text import well_formed

FIELD = re.compile(
    r"[\s>#*_-]*+(?:\d++[.)][\s*_]*+)?(?:correct |final )?"
    r"(question|q(?=\s?\d|:)|options|choices|explanation|tags?|answer)"
    r"(?: ?#?\d++[*_]*+\s*+(?:[:.)]|$)|[*_]*+\s*+(?::|$))(?:[*_]++(?=\s|$))?",
    re.I,
)
FIELD_NAMES = {"q": "question", "tag": "tags"}
NUMBERED = re.compile(r"[#*\s]*+\d++[.)](?:\*\*)?\s")
LABEL = re.compile(r"\s*+(?:[-*•] )?(\*\*)?(?:Option )?\(?([A-Ja-j])(?:\*\*)?(?:\)\.?|[.:](?![a-zA-Z]\.))(\*\*)?\s*+")
BARE_LETTER = re.compile(r"(?:(?:the )?(?:correct )?(?:answer|option|choice)(?: is)?:? )?[(\[]?([A-J])[)\].:]*", re.I)
NOISE = re.compile(r"\s*+(?:```\w*|[-*_=]{3,}+)\s*+$")
SIGN_OFF = re.compile(
    r"\n\n\W{0,3}(?:#|let me know|i hope|hope th|feel free|would you like|good luck"
    r"|(?:these|the above) (?:\w+ )?questions|this quiz)",
    re.I,
)
FEWEST_OPTIONS = 4  # asked for by the prompt; fewer means that some were lost


def read_reply(text: str) -> list[Question]:
    """Every whole question in the reply."""
    text = text.replace("\r\n", "\n").lstrip("\ufeff")
    questions = []
    for fields in _line_records(text) or _json_records(text):
        with suppress(ValueError):
            question = make_question(*fields)
            parts = question.question, question.answer, question.explanation, *question.options
            if all(parts) and len(question.options) >= FEWEST_OPTIONS:
                questions.append(question)
    return questions


def make_question(
    stem: str, options: list[str] | dict[str, str], answer: object, explanation: str, tags: object
) -> Question:
    """Repair the texts, take the letters off the options and turn the key into a letter where that is certain."""
    if isinstance(options, dict):
        by_letter = {str(label).strip(" .()").upper(): option for label, option in options.items()}
        if sorted(by_letter) != list(LETTERS[: len(options)]):
            raise ValueError("the options must be labelled A, B, C and so on")
        options = [by_letter[letter] for letter in sorted(by_letter)]
    if not isinstance(options, list | tuple):
        raise ValueError(f"the options must be a list, not {type(options).__name__}")
    texts = [_text(option, "an option", numbers=True) for option in options]
    labelled = [_labelled(text) for text in texts]
    if [letter for letter, _ in labelled] == list(LETTERS[: len(texts)]):
        texts = [text for _, text in labelled]
    if isinstance(answer, list) and len(answer) == 1:
        answer = answer[0]
    if isinstance(tags, str):
        tags = re.split(r"[,;\n]", tags.strip("[]"))
    if not isinstance(tags, list | tuple | None):
        raise ValueError(f"the tags must be a list or text, not {type(tags).__name__}")
    names = (_text(tag, "a tag", numbers=True).strip("\"'`#*- ") for tag in tags or ())
    return Question(
        _text(stem, "the question"),
        tuple(texts),
        _key(_text(answer, "the answer", numbers=True), texts),
        _text(explanation, "the explanation"),
        tuple(dict.fromkeys(filter(None, names))),
    )


def _text(value: object, name: str, numbers: bool = False) -> str:
    if not isinstance(value, str) and not (numbers and type(value) in (int, float)):
        raise ValueError(f"{name} must be text, not {type(value).__name__}")
    return well_formed(repair(str(value))).strip()


def _labelled(line: str) -> tuple[str, str]:
    """The letter that labels a line, if any, and the rest."""
    label = LABEL.match(line)
    if not label:
        return "", line
    rest = line[label.end() :]
    return label[2].upper(), rest.rstrip().removesuffix("**") if label[1] and "**" not in label[0][2:] else rest


def _key(raw: str, options: list[str]) -> str:
    def spelled(text: str) -> list[str]:
        exact = [letter for letter, option in zip(LETTERS, options, strict=False) if option == text]
        text = canonical(text)
        return exact or [letter for letter, option in zip(LETTERS, options, strict=False) if canonical(option) == text]

    letters = list(LETTERS[: len(options)])
    if raw in letters:
        return raw
    if raw in options:
        return spelled(raw)[0] if spelled(raw) else raw
    bare = BARE_LETTER.fullmatch(re.sub(r"\\boxed|\\text(?:bf)?|[*`{}]", "", raw).strip("$ "))
    named = spelled(raw)
    if named and raw.strip("*.() ") not in letters:
        return named[0] if len(named) == 1 else raw
    if bare:
        return bare[1].upper()
    letter, text = _labelled(re.sub(r"^([A-J]) (?:[-–—] (.*)|\((.*)\)$)", r"\1. \2\3", raw.strip("* ")))
    # A letter with a text that is no option at all may be a worked value that contradicts it.
    agrees = letter in letters and canonical(text) == canonical(options[letters.index(letter)])
    return letter if agrees else raw


def _json_records(text: str) -> list[tuple[Any, ...]]:
    try:
        data = loads(text)
    except ValueError:
        return []
    items = data.get("questions", data.get("quiz", [data])) if isinstance(data, dict) else data
    return [
        (
            item.get("question"),
            item.get("options"),
            item.get("correct_answer", item.get("answer")),
            item.get("explanation"),
            item.get("tags"),
        )
        for item in (items if isinstance(items, list) else [])
        if isinstance(item, dict)
    ]


def _line_records(text: str) -> list[tuple[Any, ...]]:
    records = []
    for block in _blocks(text):
        fields = {name: "\n".join(lines).strip() for name, lines in block.items()}
        if not {"question", "answer", "explanation"} <= fields.keys():
            continue
        explanation = SIGN_OFF.split(fields["explanation"])[0]
        # With the answer first, only the look of the explanation tells that the reply was cut off.
        if list(fields)[-1] == "explanation" and text.rstrip(" ").endswith(explanation) and _is_cut_off(explanation):
            continue
        stem, options = _stem_and_options(fields["question"])
        answer, tags = (fields.get(name, "").split("\n\n")[0] for name in ("answer", "tags"))
        records.append((stem, options, answer.split("\n")[0], explanation, tags))
    return records


def _is_cut_off(explanation: str) -> bool:
    return not maths_spans(explanation)[1] or not explanation.endswith((*".!?$)]*\"'。",))


def _blocks(text: str) -> list[dict[str, list[str]]]:
    """The lines of each question, by field. The options are still part of the field `question`."""
    blocks: list[dict[str, list[str]]] = [{"question": []}]
    lines, numbered = blocks[0]["question"], None
    for line in text.split("\n"):
        field = FIELD.match(line)
        name = FIELD_NAMES.get(field[1].lower(), field[1].lower()) if field else ""
        if name in ("options", "choices") or NOISE.match(line):
            lines.append(line[field.end() :] if field else "")
        elif field:
            if name == "question" or name in blocks[-1]:  # a repeated field belongs to a question that lost its head
                blocks.append({})
            lines, numbered = blocks[-1].setdefault(name, [line[field.end() :]]), None
            if line.count("**") == 2 and field[0].count("**") == 1:
                lines[0] = lines[0].replace("**", "")
        elif numbered is not None and _labelled(line)[0] == "A":  # so the numbered line was a stem without a label
            stem = [NUMBERED.sub("", lines[numbered], count=1), *lines[numbered + 1 :], line]
            del lines[numbered:]
            blocks.append({"question": stem})
            lines, numbered = stem, None
        else:
            between_questions = {"answer", "explanation"} <= blocks[-1].keys() or len(blocks) == 1
            is_a_step = lines and lines[-1].strip() and (numbered is not None or lines is blocks[-1].get("explanation"))
            if between_questions and NUMBERED.match(line) and not is_a_step:
                numbered = len(lines)
            lines.append(line)
    return blocks


def _stem_and_options(text: str) -> tuple[str, list[str]]:
    lines = text.split("\n")
    if _labelled(lines[-1])[0] == "A":  # all the options on one line
        lines[-1:] = re.split(r"\s(?=\(?[B-J][.)]\s)", lines[-1])
    labelled = [_labelled(line) for line in lines]
    first = max((at for at, (letter, _) in enumerate(labelled) if letter == "A"), default=len(lines))
    options: list[list[str]] = []
    for letter, rest in labelled[first:]:
        if letter and letter != LETTERS[len(options) : len(options) + 1]:
            return "", []
        if letter:
            options.append([])
        options[-1].append(rest)
    return "\n".join(lines[:first]), ["\n".join(option) for option in options]
