"""Decides who is the user and who the model, in chats whose messages give a name in place of a role."""

import re

from builders.chat.lines import folded
from builders.chat.types import ASSISTANT, SYSTEM, USER, SourceChat
from builders.errors import Rejected

TOLD_TO_PLAY = r"\byou(?: are|['’]re| play| will play| are playing)(?: as)? {name}(?![\w'’])"  # "You are Mira."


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
    stated = {
        (chat.character.name or default_character).casefold(): ASSISTANT,
        chat.user.casefold(): USER,
        "{{char}}": ASSISTANT,
        "{{user}}": USER,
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


def first_side(chat: SourceChat, names: list[str]) -> dict[str, str]:
    """The model is the one whom the system prompt casts or alone describes. Failing that, the user speaks first."""
    texts = [line.text for line in chat.lines if line.role == SYSTEM]
    system = "\n".join([*texts, chat.character.description])
    for name in names:
        if re.search(TOLD_TO_PLAY.format(name=re.escape(name)), system, re.IGNORECASE):
            return {name: ASSISTANT}
    described = [name for name in names if name in system]
    if len(described) == 1:
        return {described[0]: ASSISTANT}
    return {names[0]: USER}
