"""Finds the phrases that the new replies use far more than the turns that they replace did."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from msgspec import Struct

WORD_OR_STOP = re.compile(r"[\w'’]+|[.!?\n]")
STOPS = frozenset(".!?\n")
MOST_CHARS = 3000  # of one reply
FEWEST_CHATS = 3  # a phrase of one or two chats is their subject, not a habit
FAR_MORE = 4
MOST_LISTED = 15

Phrase = tuple[str, ...]


class Replacement(NamedTuple):
    """A kept reply, without reasoning, beside the turn that it replaces."""

    conversation_id: str
    answer: str
    original: str


class Overused(Struct):
    """A phrase, and how many of the replies and of the originals have it."""

    phrase: str
    replies: int
    originals: int


def overused_phrases(replacements: list[Replacement]) -> list[Overused]:
    """Rates are taken by length, so that longer replies alone make no phrase overused."""
    new = [phrases_in(replacement.answer) for replacement in replacements]
    old = [phrases_in(replacement.original) for replacement in replacements]
    in_new = counted(new)
    in_old = counted(old)
    if not in_old:
        return []
    growth = max(1.0, in_new.total() / in_old.total())
    frequent = {
        phrase
        for phrase, count in in_new.items()
        if count >= FEWEST_CHATS and count >= FAR_MORE * growth * (in_old[phrase] + 0.5) and STOPS.isdisjoint(phrase)
    }
    chats = defaultdict[Phrase, set[str]](set)
    for replacement, phrases in zip(replacements, new, strict=True):
        for phrase in phrases & frequent:
            chats[phrase].add(replacement.conversation_id)
    habits = [phrase for phrase in frequent if len(chats[phrase]) >= FEWEST_CHATS]
    habits.sort(key=lambda phrase: (-in_new[phrase], phrase))
    return joined(habits[: 20 * MOST_LISTED], in_new, in_old)


def phrases_in(text: str) -> set[Phrase]:
    words = WORD_OR_STOP.findall(text[:MOST_CHARS].lower())
    return set(zip(words, words[1:], words[2:], strict=False))


def counted(phrase_sets: Iterable[set[Phrase]]) -> Counter[Phrase]:
    counts = Counter[Phrase]()
    for phrases in phrase_sets:
        counts.update(phrases)
    return counts


def joined(habits: list[Phrase], in_new: Counter[Phrase], in_old: Counter[Phrase]) -> list[Overused]:
    """Makes one entry of runs that overlap and are about as common: "barely above a" and "above a whisper"."""
    listed: list[Overused] = []
    while habits and len(listed) < MOST_LISTED:
        words = habits.pop(0)
        parts = [words]
        while True:
            peers = (it for it in habits if in_new[it] >= 0.8 * in_new[parts[0]])
            part = next((it for it in peers if it[:2] == words[-2:] or it[1:] == words[:2]), None)
            if not part:
                break
            habits.remove(part)
            parts.append(part)
            words = (*words, part[2]) if part[:2] == words[-2:] else (part[0], *words)
        replies = min(in_new[part] for part in parts)
        listed.append(Overused(" ".join(words), replies, originals=min(in_old[part] for part in parts)))
    return listed
