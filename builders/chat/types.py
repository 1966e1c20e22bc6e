"""A conversation, as read and as planned."""

from collections import Counter
from dataclasses import dataclass, field

from msgspec import Struct

Message = dict[str, str]  # role and content


@dataclass
class Conversation:
    id: str
    messages: list[Message]  # no empty message, and no two of one role in a row
    # The first message that cannot be used: its position, a reason and a detail.
    obstacle: tuple[int, str, str] | None = None
    tidied: Counter[str] = field(default_factory=Counter)  # model messages that are not turns of their own, by cause


class Turn(Struct, array_like=True):
    id: str
    position: int  # in the conversation's messages, which is also the length of its history
    reason: str | None = None  # set if the turn is rejected before any draw
    detail: str | None = None


class Plan(Struct, array_like=True):
    """A conversation and the turns to regenerate in it."""

    conversation_id: str
    messages: list[Message]
    turns: list[Turn]
