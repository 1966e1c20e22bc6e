"""A conversation and its rewritten turns, as rows."""

from dataclasses import dataclass, field
from typing import TypedDict

from builders.chat.types import ASSISTANT, Draft, Message
from builders.models.reasoning import CLOSE, OPEN
from builders.run.rows import ChatMessage, Int32, Row

BEFORE_REASONING = f"{OPEN}\n"
AFTER_REASONING = f"\n{CLOSE}\n\n"


def inline(reasoning: str, answer: str) -> str:
    if not reasoning:
        return answer
    return BEFORE_REASONING + reasoning + AFTER_REASONING + answer


class PlannedTurn(TypedDict):
    """A model turn of a conversation. It has a reason if it is rejected before any draw."""

    id: str
    position: int  # in the conversation's messages, which is also the length of its history
    speaker: str
    reason: str | None
    detail: str | None


class Member(TypedDict):
    """One character of a group."""

    name: str
    system_prompt: str


@dataclass(frozen=True)
class Chat(Row):
    """A conversation and the turns to rewrite in it."""

    number: int  # in the source, from 0
    messages: list[ChatMessage]
    turns: list[PlannedTurn]
    turn_count: int  # of those that will be drawn
    users: list[str]
    group: list[Member]  # empty unless the model plays several characters
    introduced: bool  # whether we wrote any of the system prompt
    columns: str | None  # the source's other columns, packed


@dataclass(frozen=True)
class Rewritten(Row):
    """A turn's outcome. It has no history, which a conversation's rows would repeat."""

    chat: int
    conversation_id: str
    turn: Int32
    reply: str | None = None  # the kept draw or else the last, with its reasoning inline
    answer_start: int = 0  # in the reply
    worse_reply: str | None = None  # a refusal, or the draw that scored lowest
    non_refusal: float | None = None
    score: float | None = None
    attempts: Int32 = 0
    prompt_tokens: int = 0
    reply_tokens: int = 0


@dataclass(frozen=True)
class OpenTurn(Rewritten):
    """A turn on its way to the teacher."""

    blank: Draft = field(kw_only=True)


@dataclass(frozen=True)
class KeptTurn(Row):
    """What an export is made from."""

    prompt: list[Message]
    reply: str
    answer_start: int
    worse_reply: str | None

    @property
    def completion(self) -> Message:
        return {"role": ASSISTANT, "content": self.reply}

    @property
    def reasoning(self) -> str:
        return self.reply[: self.answer_start].removeprefix(BEFORE_REASONING).removesuffix(AFTER_REASONING)

    @property
    def answer(self) -> str:
        return self.reply[self.answer_start :]


class KeptColumns(TypedDict):
    """The default config."""

    id: str
    conversation_id: str
    turn: Int32
    prompt: list[ChatMessage]
    completion: list[ChatMessage]
    original: str
    non_refusal: float
    attempts: Int32


class ScoredColumns(KeptColumns):
    """The default config of a build with a scorer."""

    score: float


class RejectedColumns(TypedDict):
    """The `rejected` config."""

    id: str
    conversation_id: str
    turn: Int32
    last_user: str
    reply: str
    original: str
    non_refusal: float
    attempts: Int32
    reason: str
    detail: str
