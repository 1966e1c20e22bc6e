"""Tells which sentences of an explanation are sure to be its own claims, and not a trial or a quoted mistake."""

import re
from itertools import pairwise

from builders.quiz.latex import prose_of
from builders.quiz.types import Question

SENTENCE_END = re.compile(r"[.!?](?=\s)")
WORD = re.compile(r"[a-z]{2,}|\?")
WORDS_OF_A_DERIVATION = """so thus therefore hence then now here and which that this it there we the an of to in by for
    is are equals gives give get have obtain find yields makes adding subtracting multiplying dividing substituting
    simplifying computing sum difference product total value values result answer correct final all"""
PLAIN_WORDS = frozenset(WORDS_OF_A_DERIVATION.split())
ASKS_FOR_A_FALSEHOOD = re.compile(r"\b(?:not|cannot|except|least|false|incorrect\w*|wrong\w*|mistake\w*|errors?)\b")


def sentences(text: str) -> list[str]:
    ends = [end.end() for end in SENTENCE_END.finditer(prose_of(text))]
    return [text[start:end].strip() for start, end in pairwise([0, *ends, len(text)])]


def is_plain(sentence: str, question: Question) -> bool:
    """Whether the sentence has only the stem's words and those of a derivation."""
    words = set(WORD.findall(prose_of(sentence).lower()))
    stem_words = set(WORD.findall(question.question.lower())) - {"?", "if", "would", "no"}
    return words <= PLAIN_WORDS | stem_words


def asks_for_a_falsehood(question: Question) -> bool:
    """Under such a stem, the explanation rightly states false things and calls other options correct."""
    return bool(ASKS_FOR_A_FALSEHOOD.search(question.question.lower()))
