"""What the teacher is sent for one turn of a conversation."""

from typing import cast

from builders.chat.roles import alternating
from builders.chat.rows import Chat, PlannedTurn
from builders.chat.types import SYSTEM, USER, Draft, Message

WHOSE_TURN = "[{speaker} speaks next.]"


def blank_draft(chat: Chat, turn: PlannedTurn) -> Draft:
    """The turn with no reply yet. One past the last message answers a final user turn, and has no original."""
    position = turn["position"]
    speaker = turn["speaker"]
    history = cast(list[Message], chat.messages[:position])
    original = ""
    if position < len(chat.messages):
        original = chat.messages[position]["content"]
    others = []
    for member in chat.group:
        if member["name"] != speaker:
            others.append(member["name"])
            continue
        system = {"role": SYSTEM, "content": member["system_prompt"]}
        history = [system, *history[1:], {"role": USER, "content": WHOSE_TURN.format(speaker=speaker)}]
        original = original.removeprefix(f"{speaker}:").replace(f"\n\n{speaker}: ", "\n\n").lstrip()
    if chat.introduced:  # any other chat is sent as it is, so that the replies in a journal still fit
        history = alternating(history)
    return Draft("", prompt=history, original=original, speaker=speaker, users=chat.users, others=others)


def with_guide(history: list[Message], guide: str) -> list[Message]:
    """At the end of the system prompt, where it leaves a server's prefix cache as useful as before."""
    if not guide:
        return history
    if history[0]["role"] == SYSTEM:
        return [{"role": SYSTEM, "content": f"{history[0]['content']}\n\n{guide}"}, *history[1:]]
    return [{"role": SYSTEM, "content": guide}, *history]
