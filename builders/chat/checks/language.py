"""Checks that a reply is in the chat's language, whichever that is."""

import re
import unicodedata

from builders.chat.types import SYSTEM, Draft
from builders.errors import Rejected

# Two letters of a script other than Latin, or one Chinese character. One alone is a symbol, as in "π" or "(ツ)".
OTHER_SCRIPT = re.compile(r"[\u0370-\u1cff\u3040-\u30ff\uac00-\ud7af]{2}|[\u4e00-\u9fff]")
JAPANESE = {"HIRAGANA", "KATAKANA", "KATAKANA-HIRAGANA"}
WORD = re.compile(r"[^\W\d_]{3,}")
ONLY_ENGLISH = {  # common words that are common in no other language
    *("the", "and", "you", "your", "that", "this", "with", "what", "have", "are", "but", "it", "she", "his", "they"),
    *("my", "of", "like", "not", "there", "from", "how", "i'm", "it's", "that's", "i've", "don't"),
}
LETTERS = re.compile(r"[^\W\d_]+(?:['’][^\W\d_]+)?")  # markup and numbers say nothing of a language
MOST_CHARS = 2000
SAMPLE_CHARS = 100  # from each end of a reply, since a drift may come late
RECENT_MESSAGES = 4
SHORTEST_SAMPLE = 25  # characters
FAMILIAR_WORDS = 3
FEWEST_WORDS = 4  # by which to tell a language
SURE = 20.0  # by how much, in log-probability, a text must favour its own language over the other text's


def other_language(draft: Draft) -> Rejected | None:
    language = new_script(draft) or new_language(draft)
    if language:
        return Rejected("language", f"it drifts into {language}")
    return None


def new_script(draft: Draft) -> str:
    if draft.answer.isascii():
        return ""
    new = scripts_in(draft.answer)
    for text in reversed(draft.source_texts()):
        if not new:
            break
        new -= scripts_in(text)
    return f"{min(new)} script" if new else ""


def scripts_in(text: str) -> set[str]:
    letters = {found[0] for found in set(OTHER_SCRIPT.findall(text)) if found.isalpha()}
    scripts = {unicodedata.name(letter, "other").partition(" ")[0] for letter in letters}
    if scripts & JAPANESE:
        return scripts | JAPANESE | {"CJK"}
    return scripts


def new_language(draft: Draft) -> str:
    """Most replies share words with the chat. Only the others are worth loading a language model for."""
    if len(draft.answer) < SHORTEST_SAMPLE:
        return ""
    recent = [message["content"] for message in draft.prompt[-RECENT_MESSAGES:] if message["role"] != SYSTEM]
    dialogue = " ".join([*recent, draft.original])
    first = draft.answer.partition("\n")[0]
    last = draft.answer.rpartition("\n")[2]
    ending = last if len(last) >= SHORTEST_SAMPLE else draft.answer
    if is_familiar(draft.answer[:SAMPLE_CHARS], dialogue) and is_familiar(ending[-SAMPLE_CHARS:], dialogue):
        return ""
    if len(dialogue) < 2 * SHORTEST_SAMPLE:
        dialogue = f"{dialogue} {draft.system_prompt()}"
    if len(dialogue) < SHORTEST_SAMPLE and not OTHER_SCRIPT.search(dialogue):  # "Hi Aiko!" is in no language
        return ""
    for passage in dict.fromkeys((draft.answer, first, last)):
        if len(passage) >= SHORTEST_SAMPLE and has_new_vocabulary(passage, dialogue):
            language = language_if_other(passage, dialogue)
            turns = [turn for turn in [*recent, draft.original] if len(turn) >= SHORTEST_SAMPLE]
            if language and language not in map(language_of, turns):  # a chat may mix two
                return f"the language {language!r}"
    return ""


def is_familiar(sample: str, dialogue: str) -> bool:
    if is_english(sample) and is_english(dialogue[-2 * SAMPLE_CHARS :]):
        return True
    found = 0
    for word in sample.split()[1:-1]:
        if len(word) > 2 and f" {word} " in dialogue:
            found += 1
            if found == FAMILIAR_WORDS:
                return True
    return False


def is_english(text: str) -> bool:
    return len(ONLY_ENGLISH.intersection(text.lower().split())) >= 2


def has_new_vocabulary(passage: str, dialogue: str) -> bool:
    words = WORD.findall(passage.lower())
    known = set(WORD.findall(dialogue.lower()))
    return len(set(words)) >= FEWEST_WORDS and 4 * len([word for word in words if word in known]) <= len(words)


def language_if_other(passage: str, dialogue: str) -> str:
    passage_scores = scores(passage)
    dialogue_scores = scores(dialogue)
    own = next(iter(passage_scores))
    usual = next(iter(dialogue_scores))
    if passage_scores[own] - passage_scores[usual] > SURE and dialogue_scores[usual] - dialogue_scores[own] > SURE / 2:
        return own
    return ""


def language_of(text: str) -> str:
    return next(iter(scores(text)))


def scores(text: str) -> dict[str, float]:
    """Each language's log-probability, the likeliest first."""
    import py3langid

    words = dict.fromkeys(LETTERS.findall(text[-MOST_CHARS:].lower()))  # each once, or "ha ha ha" would decide
    return dict(py3langid.rank(" ".join(words)))
