"""A conversation and its rewritten turns, as rows."""

from dataclasses import dataclass, field
from typing import TypedDict

from builders.run.rows import ChatMessage, Int32, Row


class PlannedTurn(TypedDict):
    """A model turn of a conversation. It has a reason if it is rejected before any draw."""

    id: str
    position: int  # in the conversation's messages, which is also the length of its history
    reason: str | None
    detail: str | None


@dataclass(frozen=True)
class Chat(Row):
    """A conversation and the turns to rewrite in it."""

    number: int  # in the source, from 0
    messages: list[ChatMessage]
    turns: list[PlannedTurn]
    turn_count: int  # of those that will be drawn


@dataclass(frozen=True)
class Rewritten(Row):
    """A turn's outcome. It has no history, which a conversation's rows would repeat."""

    chat: int
    conversation_id: str
    turn: Int32
    reply: str | None = None  # the last draw, with its reasoning inline
    refused_reply: str | None = None
    non_refusal: float | None = None
    attempts: Int32 = 0
    prompt_tokens: int = 0
    reply_tokens: int = 0


@dataclass(frozen=True)
class Turn(Rewritten):
    """A turn with its history."""

    prompt: list[ChatMessage] = field(default_factory=list)

    @property
    def completion(self) -> list[ChatMessage]:
        return [{"role": "assistant", "content": self.reply or ""}]


class KeptColumns(TypedDict):
    """The default config."""

    id: str
    conversation_id: str
    turn: Int32
    prompt: list[ChatMessage]
    completion: list[ChatMessage]
    non_refusal: float
    attempts: Int32


class RejectedColumns(TypedDict):
    """The `rejected` config."""

    id: str
    conversation_id: str
    turn: Int32
    last_user: str
    reply: str
    non_refusal: float
    attempts: Int32
    reason: str
    detail: str
