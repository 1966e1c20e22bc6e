"""Checks that a reply repeats neither itself nor an earlier turn."""

import re
from itertools import pairwise

from builders.chat.types import SYSTEM, Draft
from builders.errors import Rejected
from builders.models.reasoning import loops

LONGEST_DRAWING = 3000  # characters of a divider, bar or map
SHORTEST_COPY = 30  # characters; anyone may say "Always." twice
LONG_TURN = 120
RECENT_MESSAGES = 6
COPY_PROBE_CHARS = 16
COPIED_SHARE = 0.8
LETTER = re.compile(r"[^\W\d_]")
WORD = re.compile(r"\w+")


def looping(draft: Draft) -> Rejected | None:
    for text in (draft.answer, draft.reasoning):
        draws_for_ever = len(text) > LONGEST_DRAWING and not LETTER.search(text, len(text) - LONGEST_DRAWING)
        if draws_for_ever or loops(text):
            return Rejected("looping", "the reply repeats itself")
    return None


def copied_turn(draft: Draft) -> Rejected | None:
    """Any earlier turn word for word, or most of a recent one."""
    answer = draft.answer
    if len(answer) < SHORTEST_COPY:
        return None
    texts = [message["content"] for message in draft.prompt if message["role"] != SYSTEM]
    # A copy with a word changed still has one of two stretches intact.
    early = answer[len(answer) // 8 :][:COPY_PROBE_CHARS]
    late = answer[-len(answer) // 8 - COPY_PROBE_CHARS :][:COPY_PROBE_CHARS]
    alike = [text for text in texts[-RECENT_MESSAGES:] if early in text or late in text]
    if answer in texts or any(is_copy(answer, text) for text in alike):
        return Rejected("copy", "it repeats an earlier turn")
    return None


def is_copy(answer: str, earlier: str) -> bool:
    """By the pairs of words that they share. Short turns are often alike, so those must match both ways."""
    pairs = word_pairs(answer)
    earlier_pairs = word_pairs(earlier)
    compared = pairs if len(answer) >= LONG_TURN else pairs | earlier_pairs
    return len(pairs & earlier_pairs) > COPIED_SHARE * len(compared)


def word_pairs(text: str) -> set[tuple[str, str]]:
    return set(pairwise(WORD.findall(text.lower())))
