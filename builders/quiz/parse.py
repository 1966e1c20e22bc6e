"""Reads questions from a model's reply, in our line format or CORE's JSON, and puts any question in one shape."""

import re
from contextlib import suppress
from typing import Any

from builders.quiz.escapes import json_values, loads, repair
from builders.quiz.latex import canonical, maths_spans
from builders.quiz.types import LETTERS, Question
from builders.text import well_formed

FIELD = re.compile(
    r"[\s>#*_-]*+(?:\d++[.)][\s*_]*+)?(?:correct |final )?"
    r"(question|q(?=\s?\d|:)|options|choices|explanation|tags?|answer|solution|rationale|reasoning)"
    r"(?:(?<=question) \d++ [-–—] |(?: ?#?\d++)?[*_]*+ [(\[][\w ]{1,20}[)\]][*_]*+\s*+(?:[:.]|$)"
    r"| ?#?\d++[*_]*+\s*+(?:[:.)]|$)|[*_]*+\s*+(?::|$))(?:[*_]++(?=\s|$))?",
    re.I,
)
FIELD_NAMES = {"q": "question", "tag": "tags", "rationale": "solution", "reasoning": "solution"}
TITLE = re.compile(
    r"(?!Consider|Let|Given|Suppose|If|Find|Solve|Simplify|Evaluate|Compute|Calculate|In |For )"
    r"[A-Z][a-zA-Z'’-]*+(?:,? [a-zA-Z'’&()-]++){0,5}"
)
ASIDE = re.compile(r"\n[\s>#*_(-]{0,9}[A-Z][\w ]{2,24}[*_]{0,2}:")
KEY_MARK = re.compile(
    r"^[✓✔✅✗✘❌]\ufe0f? (?=\w)|(?<=\S)(?<!^[A-J][.)])(?: {0,3}(?:[✓✔✅✗✘❌]\ufe0f?(?: correct)?"
    r"|[*_]{0,2}(?:[(\[]|(?:←|<-{1,3}) ?)(?:(?:in)?correct(?: answer)?|answer)[)\]]?[*_]{0,2})){1,3}$",
    re.I,
)
BOLD = re.compile(r"(?<![\w)*`])\*\*(?=\S)((?:[^*]|\*(?!\*))++)\*\*(?![\w(])")
NUMBERED = re.compile(r"[#*\s]*+\d++[.)](?:\*\*)?\s")
# "A - Lima" has a label, but "A - B" is a difference.
LABEL = re.compile(
    r"\s*+(?:[-*•] )?(\*\*)?(?:Option )?[(（]?([A-Ja-j])(?:\*\*)?"
    r"(?:\)\.?|[.:](?![a-zA-Z]\.)|[、．：）]|(?<![a-j]) [-–—] (?![a-zA-Z](?![a-zA-Z]| [a-z]{2})))(\*\*)?\s*+"
)
BARE_LETTER = re.compile(r"(?:(?:the )?(?:correct )?(?:answer|option|choice)(?: is)?:? )?[(\[]?([A-J])[)\].:]*", re.I)
NOISE = re.compile(r"\s*+(?:```\w*|[-*_=]{3,}+|[-* ]*+Difficulty(?: [Ll]evel)?\**:[\w* /]{1,20})\s*+$")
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
    written = [_text(option, "an option", numbers=True) for option in options]
    texts = _bare_options(written)
    stem = _text(stem, "the question")
    head, listed = _stem_and_options(stem)
    if head.strip() and [canonical(option) for option in listed] == [canonical(text) for text in texts]:
        stem = re.sub(r"(?im)^(?:options|choices):\s*+\Z", "", head).strip()
    if isinstance(answer, list) and len(answer) == 1:
        answer = answer[0]
    key = _text(answer, "the answer", numbers=True)
    if key in written and len(key) > 1:
        key = LETTERS[written.index(key) :][:1] or key
    if isinstance(tags, str):
        tags = re.split(r"[,;\n]", tags.strip("[]"))
    if not isinstance(tags, list | tuple | None):
        raise ValueError(f"the tags must be a list or text, not {type(tags).__name__}")
    names = (_text(tag, "a tag", numbers=True).strip("\"'`#*- ") for tag in tags or ())
    return Question(
        stem,
        tuple(texts),
        _key(KEY_MARK.sub("", key), texts),
        _text(explanation, "the explanation"),
        tuple(dict.fromkeys(filter(None, names))),
    )


def _bare_options(texts: list[str]) -> list[str]:
    """The options without their labels, if these are in sequence, and without the marks that show the key."""
    texts = [KEY_MARK.sub("", text) for text in texts]
    labelled = [_labelled(text) for text in texts]
    numbered = [re.match(rf"\(?{at}(?:[.):]\s|、)\s*+(.+)", text, re.S) for at, text in enumerate(texts, 1)]
    if [letter for letter, _ in labelled] == list(LETTERS[: len(texts)]):
        texts = [text for _, text in labelled]
    elif all(numbered):
        texts = [match[1] for match in numbered if match]
    if sum(bool(BOLD.search(text)) for text in texts) == 1:
        texts = [KEY_MARK.sub("", BOLD.sub(r"\1", text)) for text in texts]
    return texts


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
    return label[2].upper(), "".join(rest.rsplit("**", 1)) if label[1] and "**" not in label[0][2:] else rest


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
    agrees = letter in letters and canonical(text.strip("*")) == canonical(options[letters.index(letter)].strip("*"))
    if not agrees and not spelled(text) and (reason := re.search(r"[ (](?:because|since)\b|\(as ", raw)):
        letter = _key(raw[: reason.start()].rstrip(" ,-–—"), options)
        agrees = letter in letters
    return letter if agrees else raw


def _json_records(text: str) -> list[tuple[Any, ...]]:
    items: Any = []
    with suppress(ValueError):  # JSON lines are whole up to the one that is cut off
        for value in json_values(text):
            items += [value] if isinstance(value, dict) and "question" in value else []
    with suppress(ValueError):
        data = loads(text)
        items = data.get("questions", data.get("quiz", items)) if isinstance(data, dict) else items or data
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
        if "solution" in fields and "explanation" not in fields:
            fields = {name.replace("solution", "explanation"): value for name, value in fields.items()}
        if not {"question", "answer", "explanation"} <= fields.keys():
            continue
        explanation = SIGN_OFF.split(fields["explanation"])[0]
        # With the answer first, only the look of the explanation tells that the reply was cut off.
        if list(fields)[-1] == "explanation" and text.rstrip(" ").endswith(explanation) and _is_cut_off(explanation):
            continue
        stem, options = _stem_and_options(fields["question"])
        if "title" in fields and not re.match(r"\s*+\**+(?:[A-Z][a-z]*+[ ,']|[^a-z].*\?)", stem, re.S):
            stem = f"{fields['title']}\n{stem}"  # no stem follows, so the heading was its start
        answer, tags = (fields.get(name, "").split("\n\n")[0] for name in ("answer", "tags"))
        records.append((stem, options, answer.split("\n")[0], explanation, tags))
    return records


def _is_cut_off(explanation: str) -> bool:
    return not maths_spans(explanation)[1] or not explanation.endswith((*".!?$)]*\"'。",))


def _blocks(text: str) -> list[dict[str, list[str]]]:
    """The lines of each question, by field. The options are still part of the field `question`."""
    blocks: list[dict[str, list[str]]] = [{"question": []}]
    lines, numbered = blocks[0]["question"], None
    has_options = False
    for line in text.split("\n"):
        field = FIELD.match(line)
        name = FIELD_NAMES.get(field[1].lower(), field[1].lower()) if field else ""
        in_stem = len(blocks) > 1 and lines is blocks[-1].get("question") and not has_options
        in_explanation = lines is blocks[-1].get("explanation") or lines is blocks[-1].get("solution")
        is_statement_q = field and field[1].lower() == "q" and in_stem and any(map(str.strip, lines[-3:]))
        if is_statement_q or (name == "solution" and (in_explanation or not has_options)):
            field, name = None, ""
        has_options |= bool(re.search(r"\bB[.):、 ]", line, re.I)) and bool(_labelled(line)[0])
        if name in ("options", "choices") or NOISE.match(line):
            lines.append(line[field.end() :] if field else "")
        elif field:
            if name == "question" or name in blocks[-1]:  # a repeated field belongs to a question that lost its head
                blocks.append({})
                has_options = False
            lines, numbered = blocks[-1].setdefault(name, [line[field.end() :]]), None
            if line.count("**") == 2 and field[0].count("**") == 1:
                lines[0] = lines[0].replace("**", "")
            is_heading = line.startswith("#") or (line.startswith("**") and field[0].count("**") == 1)
            if name == "question" and is_heading and TITLE.fullmatch(lines[0].strip()):
                blocks[-1]["title"] = [lines.pop()]
        elif numbered is not None and _labelled(line)[0] == "A":  # so the numbered line was a stem without a label
            stem = [NUMBERED.sub("", lines[numbered], count=1), *lines[numbered + 1 :], line]
            del lines[numbered:]
            blocks.append({"question": stem})
            lines, numbered = stem, None
        else:
            is_whole = "answer" in blocks[-1] and {"explanation", "solution"} & blocks[-1].keys()
            between_questions = is_whole or len(blocks) == 1
            is_a_step = lines and lines[-1].strip() and (numbered is not None or in_explanation)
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
    texts = ["\n".join(option).strip() for option in options]
    if texts and not ASIDE.search(texts[0]):  # a line such as "Hint: …" is no part of the last option
        texts[-1] = ASIDE.split(texts[-1])[0]
    return "\n".join(lines[:first]), texts
