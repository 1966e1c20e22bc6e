"""Decides who is the user and who the model, in chats whose messages give a name in place of a role."""

import re

from builders.chat.lines import folded
from builders.chat.names import short_names
from builders.chat.types import ASSISTANT, SYSTEM, USER, SourceChat
from builders.errors import Rejected

TOLD_TO_PLAY = r"\byou(?: are|['’]re| play| will play| are playing)(?: as)? {name}(?![\w'’])"  # "You are Mira."
MENTIONED = r"(?<![A-Za-z]){name}(?![A-Za-z])"  # "Al", but not in "Always"
USERS_OWN_NAMES = ("{{user}}", "you", "player")  # what front ends call a user who gave no name


def unify_spellings(chat: SourceChat) -> None:
    """A name that is typed in two ways, such as MIRA and Mira, is one speaker and no group."""
    spellings: dict[str, str] = {}
    for line in chat.lines:
        if line.speaker:
            line.speaker = spellings.setdefault(folded(line.speaker), line.speaker)


def assign_roles(chat: SourceChat, default_character: str) -> None:
    """Gives each line without a role one, or else a fault."""
    unplaced = [line for line in chat.lines if not line.role and not line.fault]
    if not unplaced:
        return
    roles = roles_by_name(chat, list(dict.fromkeys(line.speaker for line in unplaced)), default_character)
    for number, line in enumerate(chat.lines, 1):
        if line.role or line.fault:
            continue
        line.role = roles.get(line.speaker, line.speaker.lower())
        if line.speaker not in roles:
            line.fault = Rejected("unknown_role", f"message {number}: the role {line.speaker!r} is not known")


def roles_by_name(chat: SourceChat, names: list[str], default_character: str) -> dict[str, str]:
    """What the source states comes first. The names that remain take the side that has no speaker yet."""
    character = chat.character.name or default_character
    stated = {
        **dict.fromkeys(USERS_OWN_NAMES, USER),
        "{{char}}": ASSISTANT,
        as_spoken_of(character, names): ASSISTANT,
        as_spoken_of(chat.user, names): USER,
    }
    roles = {name: stated[name.casefold()] for name in names if name.casefold() in stated}
    sides = {line.role for line in chat.lines} | set(roles.values())
    if USER in sides and ASSISTANT in sides:
        return roles
    if USER not in sides and ASSISTANT not in sides:
        roles = first_side(chat, names)
        sides = set(roles.values())
    free_side = ASSISTANT if USER in sides else USER
    return dict.fromkeys(names, free_side) | roles


def as_spoken_of(stated: str, names: list[str]) -> str:
    """In lower case, the speaker whom a stated name means. "Mira" is "Mira Reed", unless another fits as well."""
    if stated.casefold() in map(str.casefold, names):
        return stated.casefold()
    fitting = [name for name in names if name in short_names(stated) or stated in short_names(name)]
    return fitting[0].casefold() if len(fitting) == 1 else ""


def first_side(chat: SourceChat, names: list[str]) -> dict[str, str]:
    """The model is the one whom the system prompt casts or alone describes. Failing that, the user speaks first."""
    texts = [line.text for line in chat.lines if line.role == SYSTEM]
    system = "\n".join([*texts, chat.character.description])
    for name in names:
        if re.search(TOLD_TO_PLAY.format(name=re.escape(name)), system, re.IGNORECASE):
            return {name: ASSISTANT}
    described = [name for name in names if re.search(MENTIONED.format(name=re.escape(name)), system)]
    if len(described) == 1:
        return {described[0]: ASSISTANT}
    return {names[0]: USER}
