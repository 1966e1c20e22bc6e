"""What passes between a recipe and a back end."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import msgspec

from builders.errors import InputError

Message = dict[str, Any]
TOO_LONG, BAD_ROLES = UNANSWERABLE = ("too_long", "template_refused")  # verdicts on a prompt, so never drawn again


@dataclass(frozen=True, slots=True)
class Request:
    key: str  # in the journal
    messages: list[Message]
    sampling: dict[str, Any]  # always has max_tokens
    shape: str | dict[str, Any] | None = None  # a regular expression or JSON schema that the reply must match

    @property
    def seed(self) -> int:
        return int(self.key[:8], 16) >> 1


class Reply(msgspec.Struct, omit_defaults=True):
    """A reply as the server gave it. This is the journal's stored form: add fields with defaults, never rename one."""

    content: str = ""
    reasoning: str = ""
    finish: str = "stop"  # or length, repetition, content_filter, too_long, template_refused
    prompt_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0  # newer models bill these above the input rate
    completion_tokens: int = 0
    usd: float | None = None
    revision: str = ""  # the snapshot or commit that answered
    refused_settings: tuple[str, ...] = ()
    context: str = ""  # of a too_long reply: the limit that the prompt did not fit
    key: str = ""  # filled in on reading


class Passing(Exception):
    """A fault that another try may not meet."""

    def __init__(self, cause: str, *, wait: float = 0, rate_limit: bool = False, maybe_billed: bool = False) -> None:
        super().__init__(cause)
        self.wait, self.rate_limit, self.maybe_billed = wait, rate_limit, maybe_billed


class UnknownModel(InputError):
    pass


class Replica(ABC):
    paused_until = 0.0  # on the monotonic clock; set from rate-limit headers

    @abstractmethod
    async def send(self, request: Request) -> Reply:
        """Try once. Raises `Passing`, `Failed` (this request never will work) or `BuildError` (none will)."""


class Backend(ABC):
    slots = 64  # requests in flight to each replica, to begin with
    served = True  # replicas are servers: their capacity is measured, and a request can hang

    def check_setup(self) -> None:  # noqa: B027
        """Raise `InputError` for what is plainly missing on this machine."""

    @abstractmethod
    async def check_model(self) -> None:
        """Raise if the name or the key is wrong. Loads nothing."""

    @abstractmethod
    async def start(self) -> Sequence[Replica]: ...

    async def context(self) -> str | None:
        """A value that changes when the longest prompt does, or None if that is unknown now. Loads nothing."""
        return None

    @abstractmethod
    async def close(self) -> None: ...
