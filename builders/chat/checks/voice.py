"""Checks that a reply is the character's turn and nothing else."""

import re
from functools import lru_cache

from builders.chat.names import find_label, known_as
from builders.chat.types import Draft
from builders.errors import Rejected

ANY_USER = ("User", "Human", "You")
SPEECH_VERBS = "(?:says|said|asks|asked|replies|replied|answers|answered|whispers|whispered|mutters|muttered)"
# `"Thanks," you say`. In capitals or before the quote, it may be the character who is talking.
SECOND_PERSON = re.compile(r"you (?<=[,?!][\"”] you )(?:say|said|repl(?:y|ied)|(?:ask|answer|whisper|mutter)(?:ed)?)\b")
BULLET = r"(?:\d[.):]|\d\ufe0f?\u20e3|\(?[A-Da-d][.)]|[-*•]|\[\w\]|Option \w)"  # "1.", a keycap, "(a)", "-"
ITEM = rf"[ \t>*_]*{BULLET}[*_:]* [^\n]+"  # "1. Sit", "- Leave"
LIST_ITEM = re.compile(rf"\n{ITEM}")
INVITATION = r"(?i:options|choices|choose|choose one|do you|will you|you can|you could)"
# "What do you do?", "Options:" or the heading "Options", and then a list whose first item may have a line below it
MENU = re.compile(rf"(?:\?|{INVITATION}[*_]*[:.…]*)[*_ ]*\n+{ITEM}(?:\n [^\n]+)?\n+{ITEM}")
ASKS_FOR_CHOICES = re.compile(r"\b(?:options|choices)\b", re.IGNORECASE)
OOC_MARK = re.compile(r"\booc\b|[(\[*]out[- ]of[- ]character\b|out[- ]of[- ]character:|\(\([^()\n]+\)\)")  # "(OOC: …"
NOTE = re.compile(r"^[ (\[*_]*(?:note|author['’]s note|a/n|disclaimer|word count)[*_]*:", re.MULTILINE)  # "*Note: …"
# A last line in brackets or italics that speaks to the player: "(Your turn!)", "*Let me know if …*"
TO_THE_PLAYER = r"(?:\d+ words|your (?:turn|move)\W*$|(?:[^\n]*[.!?] )?(?:let me know|feel free to))"
ASIDE = re.compile(rf"[(\[*_]+{TO_THE_PLAYER}")
FOOTER = re.compile(rf"\n[-*_]{{3,}}\n+{TO_THE_PLAYER}[^\n]*\Z")  # the same in plain text, below a rule
# A first line that hands the reply over: "Sure! Here is Mira's response:"
PREAMBLE = re.compile(r"[^\n\"“*]{0,40}\bhere(?: is|['’]s) [^\n]{0,60}(?:response|reply)[^\n]{0,60}:\n")
SELF_DESCRIPTION = re.compile(  # "as an AI", "I'm a language model"
    r"\b(?:as|i am|i['’]m) (?:just |only |not )?an? "
    r"(?:ai|artificial intelligence|(?:large )?language model"
    r"|(?:virtual|digital) assistant|physical (?:person|being))\b"
)
SELF_DESCRIPTION_WORDS = ("an ai", "artificial", "language model", "l assistant", "a physical")
PLAYS_A_MACHINE = re.compile(r"\b(?:AI|(?i:assistant|robot|android|computer|artificial|chatbot))\b")


@lru_cache(maxsize=4096)
def spellings(names: tuple[str, ...]) -> tuple[str, ...]:
    """A transcript's "TOM" is "Tom" in a story, and the reverse."""
    return tuple(dict.fromkeys(spelling for name in names for spelling in (name, name.title(), name.upper())))


@lru_cache(maxsize=4096)
def narrated_speech(names: tuple[str, ...]) -> re.Pattern[str]:
    """Words put in someone's mouth: `"Thanks," Tom says` or `Tom says, "Thanks."`"""
    name = f"(?:{'|'.join(map(re.escape, spellings(names)))})"
    after_quote = rf"[,?!][\"”][ *]+(?:{name} {SPEECH_VERBS}|{SPEECH_VERBS} {name})\b(?!['’])"
    before_quote = rf"\b{name} {SPEECH_VERBS}(?: \w+ly)?[,:][ *]+[\"“]"
    return re.compile(f"{after_quote}|{before_quote}")


def speaks_for_user(draft: Draft) -> Rejected | None:
    users = known_as(tuple(draft.users), (draft.speaker, *draft.others))
    labelled = (*users, *ANY_USER)
    found = find_label(labelled, draft.answer)
    if found and not any(find_label(labelled, turn) for turn in draft.model_turns()):
        return Rejected("speaks_for_user", f"it has {found!r}")
    patterns = [SECOND_PERSON]
    if any(name in draft.answer for name in spellings(users)):
        patterns.append(narrated_speech(users))
    for pattern in patterns:
        match = pattern.search(draft.answer)
        if match and not any(map(pattern.search, draft.model_turns())):
            return Rejected("speaks_for_user", f"it has {match[0].strip()!r}")
    return None


def speaks_for_other(draft: Draft) -> Rejected | None:
    if not draft.others:
        return None
    others = known_as(tuple(draft.others), (draft.speaker, *draft.users))
    found = find_label(others, draft.answer)
    if found and not find_label(others, draft.original):
        return Rejected("wrong_speaker", f"it is {draft.speaker}'s turn, but it has {found!r}")
    return None


def menu(draft: Draft) -> Rejected | None:
    if draft.answer.count("\n") < 2 or not has_menu(draft.answer):
        return None
    if any(map(has_menu, draft.model_turns())):
        return None
    if ASKS_FOR_CHOICES.search(f"{draft.system_prompt()}\n{draft.last_user_turn()}"):
        return None
    return Rejected("menu", "it offers the user a list of choices")


def has_menu(text: str) -> bool:
    return bool(LIST_ITEM.search(text) and MENU.search(text))


def out_of_character(draft: Draft) -> Rejected | None:
    answer = draft.answer.lower()
    note = note_to_player(answer)
    if note:
        precedents = [*draft.model_turns(), draft.last_user_turn()]  # a note may answer the user's own
        if not any(note_to_player(text.lower()) for text in precedents):
            return Rejected("out_of_character", f"it has a note to the player: {note.strip()!r}")
    match = any(word in answer for word in SELF_DESCRIPTION_WORDS) and SELF_DESCRIPTION.search(answer)
    if match and not any(map(PLAYS_A_MACHINE.search, [draft.system_prompt(), *draft.model_turns()])):
        return Rejected("out_of_character", f"it speaks as a program: {match[0]!r}")
    return None


def note_to_player(lowered: str) -> str:
    match = ("ooc" in lowered or "character" in lowered or "((" in lowered) and OOC_MARK.search(lowered)
    match = match or (":" in lowered and NOTE.search(lowered))
    match = match or ASIDE.match(lowered.rpartition("\n")[2])
    match = match or FOOTER.search(lowered) or PREAMBLE.match(lowered)
    return match[0] if match else ""
