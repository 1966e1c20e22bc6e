"""Tells English prose from other languages, and formulas from prose."""

import re
from collections import Counter
from functools import cache
from typing import Any

FORMULA = re.compile(  # "$x$", "$$x$$", "\(x\)" or "\[x\]"
    r"\$\$.+?\$\$|(?<!\\)\$(?:\\text\{[^{}]*\}|\\.|[^$\\])+\$|\\\(.{1,2000}?\\\)|\\\[.{1,5000}?\\\]", re.S
)
WORDS_IN_FORMULA = re.compile(r"\\(?:text|mbox)\s*\{((?:[^{}]|\{[^{}]*\})*)\}")  # "\text{if}"
ENGLISH = {"the", "and", "if", "then", "are", "that", "with", "which", "every", "be", "called", "has", "its", "such"}
OTHER_SCRIPT = re.compile(r"[^\W\d_a-zA-Z\u00aa-\u03ff\u1d00-\u2bff\U0001d400-\U0001d7ff]")  # Greek is mostly maths
WORD = re.compile(r"[^\W\d_]{2,}")
SPACE_OR_DELIMITER = re.compile(r"\s|^\\[(\[]|\\[)\]]$")
SURE = 0.99
FEWEST_WORDS = 5
WORDS_FOR_EACH_ENGLISH = 12  # English prose has one of `ENGLISH` in fewer words than this
# A model that talks about the task instead of doing it.
DECLINES = re.compile(
    r"\W*(sorry|unfortunately, I|as an AI|I(['’]m| am) (sorry|unable|not able)|I (can['’]?t|cannot|apolog))", re.I
)
PREAMBLE = re.compile(  # "Sure! Here is the translation:"
    r"\A((sure|certainly|of course)\W+)?here(['’]s| is) [^\n]{0,60}(translat|transcri)[^\n]{0,60}:\s*", re.I
)


@cache
def identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def prose(text: str) -> str:
    """The text with only the words of its formulas."""
    return FORMULA.sub(lambda match: " ".join(["", *WORDS_IN_FORMULA.findall(match[0]), ""]), text)


def is_foreign(text: str) -> bool | None:
    """None where the text is too short to tell."""
    text = prose(text)
    words = WORD.findall(text.lower())
    if 2 * len(OTHER_SCRIPT.findall(text)) > len(words):
        return True
    if WORDS_FOR_EACH_ENGLISH * len([word for word in words if word in ENGLISH]) > len(words):
        return False
    if len(words) < FEWEST_WORDS:
        return None
    language, probability = identifier().classify(text)
    if language == "en":
        return False
    if probability > SURE and ENGLISH.isdisjoint(words):
        return True
    return None


def without_words(text_command: re.Match[str]) -> str:
    """Maths nested in the words still counts."""
    return "\\text{" + "".join(text_command[1].split("$")[1::2]) + "}"


def formulas(text: str) -> Counter[str]:
    """Each formula apart from its words, spacing and closing punctuation. Their order may differ by language."""
    bare = (WORDS_IN_FORMULA.sub(without_words, match[0]) for match in FORMULA.finditer(text))
    return Counter(SPACE_OR_DELIMITER.sub("", formula).strip("$").rstrip(".,;") for formula in bare)
