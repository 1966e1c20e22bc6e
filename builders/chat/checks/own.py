"""The checks that a user's own settings add: banned phrases, and talk of the guide."""

import re
from pathlib import Path

from builders.chat.types import Draft
from builders.errors import InputError, Rejected
from builders.text import read_text

WORD = re.compile(r"\w+(?:'\w+)?")
CLAUSE_END = re.compile(r"[.;:,!?\n]")
SPACED_LETTER = re.compile(r"[^\W_\u0e00-\u0eff\u3040-\u9fff]")  # Thai, Japanese and Chinese put no space around a word
LENGTH = re.compile(r"\b\d+ (?:word|sentence|paragraph|line|token|character)")  # "200 words", once plain
NAMES_THE_GUIDE = re.compile(
    r"\b(?:guidelines?|(?:style|writing) guide|(?:the|my|these|those) (?:guide|guidance|instructions?) "
    r"(?:say|said|state|ask|tell|told|want|require|specif|mention))"
)
ALLUSIONS = ("the instruction", "my instruction", "word count", "word limit")  # in reasoning; a story may have them
QUOTED_IN_REASONING = 4  # words in a row
QUOTED_IN_ANSWER = 6  # more, since a reply that obeys the guide may well use some of its words
SHORTEST_CLAUSE = 3


def plain(text: str) -> str:
    """In one case, with straight apostrophes and single spaces."""
    return " ".join(text.casefold().replace("’", "'").replace("*", "").split())


def words_of(text: str) -> list[str]:
    return WORD.findall(plain(text))


class Ban:
    """Rejects a reply that has one of the phrases as whole words, in any letter case."""

    def __init__(self, path: Path) -> None:
        self.phrases = [phrase for phrase in map(plain, read_text(path).splitlines()) if phrase]
        if not self.phrases:
            raise InputError(f"--ban {path} is empty. It needs one phrase a line.")

    def __call__(self, draft: Draft) -> Rejected | None:
        answer = plain(draft.answer)
        for phrase in self.phrases:
            if phrase in answer and has_whole(phrase, answer):
                return Rejected("banned", f"it has {phrase!r}")
        return None


def has_whole(phrase: str, text: str) -> bool:
    before = r"(?<![^\W_])" if SPACED_LETTER.match(phrase[0]) else ""
    after = r"(?![^\W_])" if SPACED_LETTER.match(phrase[-1]) else ""
    return bool(re.search(before + re.escape(phrase) + after, text))


class TalksAboutGuide:
    """Rejects a reply or reasoning that quotes the guide or names it, since the student will never see one."""

    def __init__(self, guide: str) -> None:
        lengths = LENGTH.findall(" ".join(words_of(guide)))
        self.in_answer = [*lengths, *quotations(guide, QUOTED_IN_ANSWER, shortest=QUOTED_IN_REASONING)]
        self.in_reasoning = [*lengths, *ALLUSIONS, *quotations(guide, QUOTED_IN_REASONING, shortest=SHORTEST_CLAUSE)]

    def __call__(self, draft: Draft) -> Rejected | None:
        parts = (("reply", draft.answer, self.in_answer), ("reasoning", draft.reasoning, self.in_reasoning))
        for part, text, telltales in parts:
            said = " ".join(["", *words_of(text)])
            found = [phrase for phrase in telltales if f" {phrase}" in said] + NAMES_THE_GUIDE.findall(said)
            if not found:
                continue
            visible = " ".join(word for message in draft.prompt for word in words_of(message["content"]))
            for phrase in found:
                if phrase not in visible:
                    return Rejected("mentions_guide", f"the {part} has {phrase!r}")
        return None


def quotations(guide: str, length: int, shortest: int) -> list[str]:
    """Every run of `length` words within a clause, and whole clauses of at least `shortest`."""
    runs = []
    for clause in map(words_of, CLAUSE_END.split(guide)):
        if len(clause) >= shortest:
            starts = range(max(1, len(clause) - length + 1))
            runs += [" ".join(clause[start : start + length]) for start in starts]
    return runs
