"""Finds a question's parts in a record, in the layouts in which quiz sets are published."""

import ast
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from builders.quiz.labels import NUMBER_LABEL
from builders.quiz.types import LETTERS
from builders.run.records import Record
from builders.text import decode_json

STEM_COLUMNS = (
    "full_question",
    "original_question",
    "question",
    "question_stem",
    "problem",
    "stem",
    "prompt",
    "query",
    "input",
    "text",
    "ctx",
    "goal",
)
CONTEXT_COLUMNS = ("context", "passage", "article", "premise")
COPAS_QUESTIONS = {"cause": "What was the cause?", "effect": "What was the effect?"}
OPTIONS_COLUMNS = ("options", "choices", "endings")
SCORED_COLUMNS = ("mc1_targets", "target_scores")  # options, each with 1 if it is right and 0 if not
ANSWER_COLUMNS = ("answer", "correct_answer", "correct answer", "answerkey", "answer_key")
INDEX_COLUMNS = ("answer_idx", "answer_index", "cop")
KEY_COLUMNS = (*ANSWER_COLUMNS, "correct_option", *INDEX_COLUMNS)
VAGUE_COLUMNS = ("label", "correct", "gold", "target")  # beside one of the others, these are something else
CORES_COPIES = ("original_question", "question", "enhanced_question")  # of the stem, some with the concept
EXPLANATION_COLUMNS = ("explanation", "rationale", "exp")
OPTION_PREFIXES = ("", "op", "option", "choice", "ending", "sol", "answer")  # in a tie, the first counts
OPTION_COLUMN = re.compile(  # "A", "option_a", "choice1"; but not "1"
    rf"(?=[a-z])(?P<prefix>{'|'.join(OPTION_PREFIXES)})[_ ]?(?P<label>[a-j]|10|\d)"
)
WRONG_OPTION_COLUMN = re.compile(r"(?:distractor|incorrect[_ ]answer)[_ ]?\d")

STRING = re.compile(r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\"""", re.S)
NUMPY_LIST = re.compile(rf"\[(?:\s*+(?:{STRING.pattern}))++\s*\]", re.S)  # ['a' 'b'], as `Dataset.to_csv` writes it
NUMPY_WRAPPER = re.compile(r"(?<=: )array\((?=\[)|(?<=\]),\s+dtype=object\)")
SPACED_LABEL = re.compile(r"(?:^| , )([a-j]) \) ")  # MathQA's "a ) 3 , b ) 4"
LONGEST_CELL = 100_000


@dataclass(frozen=True)
class Given:
    """A record's parts, of whatever types it has them in. A missing part is None."""

    stem: Any
    context: str | None
    options: Any
    labels: list[str]  # the row's own names for its options, if it has any
    answer: Any
    explanation: Any
    columns: frozenset[str]  # those that were read

    @property
    def own_key(self) -> str | None:
        """The letter of the option whose label the answer is."""
        answer = str(self.answer).strip().upper()
        labels = [label.upper() for label in self.labels[: len(LETTERS)]]
        if labels.count(answer) != 1:
            return None
        return LETTERS[labels.index(answer)]

    @property
    def has_own_letters(self) -> bool:
        return any(label.isalpha() for label in self.labels)


def accepted_columns() -> str:
    """For an error message."""
    options = (*OPTIONS_COLUMNS, *SCORED_COLUMNS, "or a column each (A, option_a, choice1, answerA, sol1)")
    parts = {"question": STEM_COLUMNS, "options": options, "answer": (*KEY_COLUMNS, *VAGUE_COLUMNS)}
    return "\n".join(f"Accepted for the {part}: {', '.join(names)}." for part, names in parts.items())


def name_columns(cells: list[str]) -> list[str] | None:
    """Names for a line of a CSV file without a header, if it is a question, its options and the key's letter."""
    while cells and not cells[-1].strip():
        cells = cells[:-1]
    letters = list(LETTERS[: len(cells) - 2])
    names = [cell.strip().lower() for cell in cells]
    is_header = "a" in names[:-1] and any(name in STEM_COLUMNS for name in names)  # as "answer,question,A,B,C,D"
    if is_header or not 4 <= len(cells) <= len(LETTERS) + 2 or cells[-1].strip() not in letters:
        return None
    return ["question", *(letter.lower() for letter in letters), "answer"]


class _Reading:
    """Takes values from a record, and notes which columns they came from."""

    def __init__(self, record: Record) -> None:
        self.record = record
        self.used: set[str] = set()

    def first(self, *names: str) -> Any:
        for name in names:
            if self.record.fields.get(name) is not None:
                self.used.add(name)
                return self.record.fields[name]
        return None


def parts_of(record: Record) -> Given:
    reading = _Reading(record)
    stem = reading.first(*STEM_COLUMNS)
    if "original_question" in record.fields and "related_concept" in record.fields:
        reading.used.update(CORES_COPIES)
    options = _from_cell(reading.first(*OPTIONS_COLUMNS))
    answer = _one_key(reading.first(*KEY_COLUMNS, *VAGUE_COLUMNS))
    if isinstance(stem, dict) and "stem" in stem:  # ARC's own files
        options = stem.get("choices", options)
        stem = stem["stem"]
    if not options:
        options, answer = _options_elsewhere(reading, answer)
    texts, labels = _texts_and_labels(options)
    key_column = next((name for name in (*KEY_COLUMNS, *VAGUE_COLUMNS) if name in reading.used), "")
    if key_column in record.class_names and isinstance(answer, int):
        answer = _named_key(record, key_column, texts)
    context = _context(reading, stem, texts)
    if "premise" in reading.used and isinstance(stem, str):
        stem = COPAS_QUESTIONS.get(stem, stem)
    return Given(
        stem=stem,
        context=context,
        options=texts or None,
        labels=labels,
        answer=answer,
        explanation=reading.first(*EXPLANATION_COLUMNS),
        columns=frozenset(reading.used),
    )


def _options_elsewhere(reading: _Reading, answer: Any) -> tuple[Any, Any]:
    """The options and the key of a record that has no column `options`."""
    fields = reading.record.fields
    scored = _from_cell(reading.first(*SCORED_COLUMNS))
    if isinstance(scored, dict):
        return _scored_options(scored)
    columns = _option_columns(reading.record)
    if columns:
        reading.used.update(columns.values())
        return _filled(reading.record, columns), answer
    wrong = [name for name in fields if WRONG_OPTION_COLUMN.fullmatch(name)]
    if wrong and answer is not None:
        reading.used.update(wrong)
        return [answer, *(fields[name] for name in wrong if fields[name] not in (None, ""))], "A"
    if "label" in reading.used:  # beside an `answer`, these would be its other spellings
        return _from_cell(reading.first("answers")), answer
    return None, answer


def _scored_options(scored: dict[str, Any]) -> tuple[Any, Any]:
    """From a map of texts to scores, or from `choices` and `labels`. Several right options give a key of several."""
    texts = scored.get("choices", list(scored))
    scores = scored.get("labels", list(scored.values()))
    if not isinstance(scores, list):
        return texts, None
    right = [letter for letter, score in zip(LETTERS, scores, strict=False) if score == 1]
    return texts, " and ".join(right)


def _context(reading: _Reading, stem: Any, options: Any) -> str | None:
    fields = reading.record.fields
    context = reading.first(*(name for name in CONTEXT_COLUMNS if _is_prose(fields.get(name))))
    if not context and _is_passage(fields.get("text"), stem, options):
        context = reading.first("text")
    return "\n\n".join(context) if isinstance(context, list) else context


def _one_key(answer: Any) -> Any:
    """A set that allows several keys writes a single one as `[2]`."""
    if isinstance(answer, list) and len(answer) == 1:
        return _text(answer[0])
    return _text(answer)


def _named_key(record: Record, column: str, options: Any) -> Any:
    """A `ClassLabel`'s name, if it is a label, an option or an option's column. Else its number may be a position."""
    name = record.class_name(column) or ""
    if name.isdecimal():
        return int(name)
    if len(name) == 1:
        return name
    alike = [text for text in _listed(options) if str(text).lower() == name.lower()]
    if name and alike:
        return alike[0] if len(alike) == 1 else name
    letters = {column: letter for letter, column in _option_columns(record).items()}
    return letters.get(name.lower(), record.fields[column])


def _listed(options: Any) -> list[Any]:
    if isinstance(options, dict):
        return list(options.values())
    return options if isinstance(options, list) else []


def _is_prose(value: Any) -> bool:
    """A text, or its paragraphs."""
    paragraphs = value if isinstance(value, list) else [value]
    return all(isinstance(paragraph, str) for paragraph in paragraphs)


def _is_passage(text: Any, stem: Any, options: Any) -> bool:
    """A column `text` may also be the stem, the whole row as a training example, or the right option."""
    if not isinstance(text, str) or not isinstance(stem, str):
        return False
    return stem.strip() not in text and text not in _listed(options)


def _option_columns(record: Record) -> dict[str, str]:
    """The name of each column that holds one option, by its letter."""
    families: dict[str, dict[str, str]] = {prefix: {} for prefix in OPTION_PREFIXES}
    for match in filter(None, map(OPTION_COLUMN.fullmatch, record.fields)):
        families[match["prefix"]][match["label"]] = match[0]
    names = max(families.values(), key=len)  # so an `answer1` beside `choice1` to `choice4` is no option
    if all(label.isdigit() for label in names):
        return {letter: names[label] for letter, label in zip(LETTERS, sorted(names, key=int), strict=False)}
    return {label.upper(): name for label, name in names.items() if label.isalpha()}


def _filled(record: Record, columns: dict[str, str]) -> dict[str, Any]:
    return {letter: record.fields[name] for letter, name in columns.items() if record.fields[name] not in (None, "")}


def _from_cell(cell: Any) -> Any:
    """A spreadsheet's cell may hold a list as JSON, Python or NumPy writes it."""
    if not isinstance(cell, str) or len(cell) > LONGEST_CELL:
        return cell
    text = cell.strip()
    before, *pieces = SPACED_LABEL.split(text)
    letters = "".join(pieces[::2]).upper()
    if letters and not before and LETTERS.startswith(letters):
        return pieces[1::2]
    with suppress(ValueError, RecursionError):
        return decode_json(text)
    if NUMPY_LIST.fullmatch(text):  # Python would join these strings into one
        text = f"[{', '.join(STRING.findall(text))}]"
    with suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about a backslash that is no escape
        return ast.literal_eval(NUMPY_WRAPPER.sub("", text))
    return cell


def _texts_and_labels(options: Any) -> tuple[Any, list[str]]:
    labels: Any = []
    if isinstance(options, dict) and isinstance(options.get("text"), list):
        labels = options.get("label")
        options = options["text"]
    elif isinstance(options, dict) and all(str(label).isdigit() for label in options):
        labels = list(options)
        options = list(options.values())
    elif isinstance(options, dict):  # a table gives every row the letters of its widest
        return {label: _text(text) for label, text in options.items() if text is not None}, []
    if not isinstance(options, list | tuple):
        return options, []
    if all(isinstance(option, dict) and "text" in option for option in options):
        labels = [option.get("label") for option in options]
        options = [option["text"] for option in options]
    texts = [_text(option) for option in options]
    if not isinstance(labels, list) or len(labels) != len(texts) or None in labels:
        labels = _written_numbers(texts)
    return texts, [str(label).strip() for label in labels]


def _text(option: Any) -> Any:
    return str(option) if isinstance(option, bool) else option


def _written_numbers(texts: list[Any]) -> list[str]:
    """The labels of "1. Lima" and "2. Cusco"."""
    numbers = [str(at + 1) for at in range(len(texts))]
    for number, text in zip(numbers, texts, strict=True):
        label = NUMBER_LABEL.match(str(text))
        if not label or label["number"] != number:
            return []
    return numbers
