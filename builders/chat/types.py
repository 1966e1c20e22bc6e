"""A conversation, from the lines of its source to one turn that is to be written anew."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

from msgspec import Struct

from builders.errors import Rejected

SYSTEM = "system"
USER = "user"
ASSISTANT = "assistant"

Message = dict[str, str]  # role and content


class Line(Struct):
    """One message as the source has it."""

    role: str  # empty where the source gives only the speaker's name
    text: str
    speaker: str = ""
    history_only: bool = False  # the source says not to train on it
    fault: Rejected | None = None  # why it cannot be used


class Character(Struct, frozen=True):
    """What a card, or a row's own columns, say about the one whom the model plays."""

    name: str = ""
    description: str = ""
    personality: str = ""
    scenario: str = ""
    examples: str = ""
    instructions: str = ""
    note: str = ""
    lore: tuple[tuple[tuple[str, ...], str], ...] = ()  # keywords and text; one with no keywords always applies


@dataclass(slots=True)
class SourceChat:
    """A chat as it was read, before names are filled in and runs of one role are joined."""

    id: str
    file: str
    lines: list[Line]
    character: Character = field(default_factory=Character)
    user: str = ""
    user_persona: str = ""
    columns: dict[str, Any] = field(default_factory=dict)  # the source's other columns
    fault: Rejected | None = None  # why none of it can be used


class Obstacle(Struct, array_like=True):
    """The first message that cannot be used. No turn from there on is written."""

    position: int
    reason: str
    detail: str


@dataclass(slots=True)
class Conversation:
    """A chat that is ready to be cut into turns."""

    id: str
    # No message is empty. Two of one role follow each other only where two characters of a group do.
    messages: list[Message] = field(default_factory=list)
    speakers: dict[int, str] = field(default_factory=dict)  # of the model's messages, by position, where known
    history_only: set[int] = field(default_factory=set)
    character: str = ""  # who speaks where no message says
    users: list[str] = field(default_factory=list)
    group: dict[str, str] = field(default_factory=dict)  # each character's own system prompt, if there are several
    introduced: bool = False  # whether we wrote any of the system prompt
    obstacle: Obstacle | None = None
    columns: dict[str, Any] = field(default_factory=dict)
    tidied: Counter[str] = field(default_factory=Counter)  # model messages that are not turns of their own, by cause


class Draft(Struct):
    """A new reply and the turn that it is for. This is what a check sees."""

    answer: str
    reasoning: str = ""
    prompt: list[Message] = []  # without the guide
    original: str = ""  # the turn that it replaces
    speaker: str = ""
    users: list[str] = []  # the names of the user's side
    others: list[str] = []  # the other characters of a group

    def model_turns(self) -> list[str]:
        """What the source's own model side wrote, which shows what is usual in this chat."""
        turns = [message["content"] for message in self.prompt if message["role"] == ASSISTANT]
        if self.original:
            turns.append(self.original)
        return turns

    def source_texts(self) -> list[str]:
        return [*(message["content"] for message in self.prompt), self.original]

    def last_user_turn(self) -> str:
        return next((message["content"] for message in reversed(self.prompt) if message["role"] == USER), "")

    def system_prompt(self) -> str:
        return "\n\n".join(message["content"] for message in self.prompt if message["role"] == SYSTEM)
