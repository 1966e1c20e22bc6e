"""A reply as its parser read it, and what that says about the server that gave it."""

from dataclasses import dataclass
from typing import Any, Self

from builders.errors import Rejected, Unreadable
from builders.models.reasoning import has_words, loops
from builders.models.types import UNANSWERABLE, Reply, Request

UNFINISHED = ("cut_off", "looping", "still_thinking")


@dataclass(slots=True)
class Draw:
    """A reply, and what its parser made of it."""

    reply: Reply
    value: Any = None
    rejection: Rejected | None = None
    is_garbage: bool = False  # it may be its server's fault
    lane: object = None  # the replica that gave it, unless it came from the journal

    @classmethod
    def of(cls, reply: Reply, request: Request) -> Self:
        reply.draw = request.draw
        try:
            return cls(reply, value=request.parse(reply))
        except Rejected as rejection:
            draw = cls(reply, rejection=rejection.with_traceback(None))
        draw.is_garbage = isinstance(draw.rejection, Unreadable) or (draw.is_unfinished and is_babble(reply))
        return draw

    @property
    def is_unfinished(self) -> bool:
        return self.rejection is not None and self.rejection.reason in UNFINISHED

    @property
    def is_refusal(self) -> bool:
        """Whether the server would not take the prompt."""
        return self.reply.finish in UNANSWERABLE

    @property
    def is_in_doubt(self) -> bool:
        """Another replica, or the same one later, may do better. Until that is settled, it is void in the journal."""
        return self.is_garbage or self.is_refusal


def is_babble(reply: Reply) -> bool:
    """What a broken GPU writes until it is cut off."""
    text = (reply.reasoning + reply.content).strip()
    return bool(text) and (not has_words(text) or loops(text))
