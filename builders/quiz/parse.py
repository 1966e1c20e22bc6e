"""Puts a question from any source in one shape: mended texts, options without labels, and a letter as the key."""

import re
from collections.abc import Sequence

from builders.quiz.escapes import repair
from builders.quiz.labels import labelled, split_list, without_labels
from builders.quiz.latex import canonical, without_code
from builders.quiz.types import LETTERS, Question
from builders.text import well_formed

KEY_MARK = re.compile(  # "✓ 3", "3 ✓", "3 (correct)", "3 <-- answer"; but not "print(answer)"
    r"""^[✓✔✅✗✘❌]\ufe0f?\ (?=\w)
    | (?<=\S)(?<!^[A-J][.)])(?:
        \ {0,3}[✓✔✅✗✘❌]\ufe0f?(?:\ correct)?
        | \ {1,3}[*_]{0,2}(?:[(\[]|(?:←|<-{1,3})\ ?)(?:(?:in)?correct(?:\ answer)?|answer)[)\]]?[*_]{0,2}
    ){1,3}$""",
    re.I | re.X,
)
BOLD = re.compile(r"(?<![\w)*`])\*\*(?=\S)((?:[^*]|\*(?!\*))++)\*\*(?![\w(])")  # "**3**", but not "2**3**2"
MARKUP = re.compile(r"[*_~`]|</?[a-z]+>")  # "_x_", "<b>x</b>"
OPTIONS_HEADING = re.compile(r"^(?:options|choices):\s*+\Z", re.I | re.M)
TAG_SEPARATOR = re.compile(r"[,;\n]")
STYLE = re.compile(r"\\boxed|\\text(?:bf)?|[*`{}]")
LETTER_ALONE = re.compile(  # "b", "(B)", "The answer is B."
    r"(?:(?:the )?(?:correct )?(?:answer|option|choice)(?: is)?:? )?[(\[]?([A-J])[)\].:]*", re.I
)
LETTER_AND_GLOSS = re.compile(r"^([A-J]) (?:[-–—] (.*)|\((.*)\)$)")  # "B - 3", "B (3)"
REASON = re.compile(r"[ (](?:because|since)\b|\(as ")


def make_question(stem: object, options: object, answer: object, explanation: object, tags: object) -> Question:
    """Raises ValueError if a part is of the wrong type. A key that is not certain is left as it was written."""
    written = [_text_or_number(option, "an option") for option in _in_order(options)]
    texts = _bare_options(written, is_about_markdown="markdown" in str(stem).lower())
    if isinstance(answer, list) and len(answer) == 1:
        answer = answer[0]
    key = _text_or_number(answer, "the answer")
    if len(key) > 1 and key in written[: len(LETTERS)]:
        key = LETTERS[written.index(key)]
    return Question(
        question=_without_own_options(_text(stem, "the question"), texts),
        options=tuple(texts),
        answer=read_key(key, texts),
        explanation=_text(explanation, "the explanation"),
        tags=_tags(tags),
    )


def _text(value: object, name: str) -> str:
    if not isinstance(value, str):
        raise ValueError(f"{name} must be text, not {type(value).__name__}")
    text = repair(value).strip()
    return text if text.isascii() else well_formed(text)


def _text_or_number(value: object, name: str) -> str:
    if type(value) in (int, float):
        return str(value)
    return _text(value, name)


def _in_order(options: object) -> Sequence[object]:
    if isinstance(options, list | tuple):
        return options
    if not isinstance(options, dict):
        raise ValueError(f"the options must be a list, not {type(options).__name__}")
    by_letter = {str(label).strip(" .()").upper(): option for label, option in options.items()}
    if sorted(by_letter) != list(LETTERS[: len(options)]):
        raise ValueError("the options must be labelled A, B, C and so on")
    return [by_letter[letter] for letter in sorted(by_letter)]


def _unmarked(text: str) -> str:
    could_be_marked = not text.isascii() or text[-1:] in ")]*_rtRT"
    return KEY_MARK.sub("", text) if could_be_marked else text


def _bare_options(written: list[str], is_about_markdown: bool) -> list[str]:
    """The options without labels, and without the marks that show the key."""
    texts = without_labels([_unmarked(text) for text in written])
    in_bold = [text for text in texts if "**" in text and "`" not in without_code(text) and BOLD.search(text)]
    if len(in_bold) == 1 and not is_about_markdown and not _differs_only_in_markup(in_bold[0], texts):
        texts[texts.index(in_bold[0])] = _unmarked(BOLD.sub(r"\1", in_bold[0]))
    return texts


def _differs_only_in_markup(option: str, options: list[str]) -> bool:
    """Beside `*x*` or `<b>x</b>`, the stars of `**x**` are what is asked about."""
    plain = [MARKUP.sub("", text) for text in options]
    return plain.count(MARKUP.sub("", option)) > 1


def _without_own_options(stem: str, options: list[str]) -> str:
    if "\n" not in stem:
        return stem
    before, items = split_list(stem.split("\n"))
    head = OPTIONS_HEADING.sub("", "\n".join(before)).strip()
    listed = [canonical("\n".join(item).strip()) for item in items]
    if head and listed and listed == [canonical(option) for option in options]:
        return head
    return stem


def _tags(tags: object) -> tuple[str, ...]:
    if not isinstance(tags, str | list | tuple | None):
        raise ValueError(f"the tags must be a list or text, not {type(tags).__name__}")
    if isinstance(tags, str):
        tags = TAG_SEPARATOR.split(tags.strip("[]"))
    names = [_text_or_number(tag, "a tag").strip("\"'`#*- ") for tag in tags or ()]
    return tuple(dict.fromkeys(name for name in names if name))


def read_key(raw: str, options: Sequence[str]) -> str:
    """The letter of the option that `raw` names by letter, by text or by both. Where that is not certain, `raw`."""
    letters = list(LETTERS[: len(options)])
    if raw in letters:
        return raw
    raw = _unmarked(raw)
    named = _letters_of(raw, options)
    if named and raw in options:
        return named[0]
    if named and raw.strip("*.() ") not in letters:
        return named[0] if len(named) == 1 else raw
    if alone := LETTER_ALONE.fullmatch(STYLE.sub("", raw).strip("$ ")):
        return alone[1].upper()
    return _letter_with_text(raw, options) or raw


def _letters_of(text: str, options: Sequence[str]) -> list[str]:
    lettered = list(zip(LETTERS, options, strict=False))
    exact = [letter for letter, option in lettered if option == text]
    return exact or [letter for letter, option in lettered if canonical(option) == canonical(text)]


def _letter_with_text(raw: str, options: Sequence[str]) -> str | None:
    """A letter with a text that is not its option's may be a worked value that contradicts it."""
    texts = dict(zip(LETTERS, options, strict=False))
    given = labelled(LETTER_AND_GLOSS.sub(r"\1. \2\3", raw.strip("* ")))
    if given.letter in texts and canonical(given.text.strip("*")) == canonical(texts[given.letter].strip("*")):
        return given.letter
    reason = REASON.search(raw)
    if not reason or _letters_of(given.text, options):
        return None
    letter = read_key(raw[: reason.start()].rstrip(" ,-–—"), options)
    return letter if letter in texts else None
