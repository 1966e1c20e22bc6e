"""A conversation, as read and as planned."""

from collections import Counter
from dataclasses import dataclass, field

Message = dict[str, str]  # role and content


@dataclass
class Conversation:
    id: str
    messages: list[Message]  # no empty message, and no two of one role in a row
    # The first message that cannot be used: its position, a reason and a detail.
    obstacle: tuple[int, str, str] | None = None
    tidied: Counter[str] = field(default_factory=Counter)  # model messages that are not turns of their own, by cause
