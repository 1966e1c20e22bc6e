"""What passes between a recipe and a back end."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import msgspec

from builders.errors import Failed, InputError

Message = dict[str, Any]
Shape = str | dict[str, Any] | None  # a regular expression or JSON schema that a reply must match
Watch = Callable[[str, str], bool]  # whether to stop a draw, given its content and reasoning so far

TOO_LONG = "too_long"
BAD_ROLES = "template_refused"
UNANSWERABLE = (TOO_LONG, BAD_ROLES)  # verdicts on a prompt, so never drawn again
STOPPED = "stopped"  # by a `Watch`
BYTES_A_TOKEN = 4


class Reply(msgspec.Struct, omit_defaults=True):
    """A reply as the server gave it. This is the journal's stored form: add fields with defaults, never rename one."""

    content: str = ""
    reasoning: str = ""
    finish: str = "stop"  # the server's word, or one of ours above
    prompt_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0  # newer models bill these above the input rate
    completion_tokens: int = 0
    estimated: bool = False  # the server reported no token counts, so these are ours
    tier: str = ""  # "flex" is billed at half price
    usd: float | None = None  # with the replies that this one replaced
    revision: str = ""  # the snapshot or commit that answered
    refused_settings: tuple[str, ...] = ()
    defaults: dict[str, Any] = {}  # sampling settings that the model's own config added
    context: str = ""  # of a too_long reply: the limit that the prompt did not fit
    void: bool = False  # paid for, but no answer: a server's garbage, or cut off by a limit that we had lowered
    retries: int = 0  # how often --retry has drawn it anew
    key: str = ""  # filled in on reading
    draw: int = 0  # filled in on reading; from 0


@dataclass(slots=True)
class Pulse:
    """Signs of life from a reply that is being streamed."""

    first_heard: float = 0.0  # on the monotonic clock; 0 until there is text
    last_heard: float = 0.0
    characters: int = 0


@dataclass(slots=True)
class Request:
    """One draw of one prompt."""

    key: str  # in the journal
    messages: list[Message]
    sampling: dict[str, Any]  # always has max_tokens
    shape: Shape = None
    parse: Callable[[Reply], Any] = str
    prefix: str | None = None  # shared by requests that open with the same long text
    draw: int = 0
    is_last_draw: bool = False
    follows_garbage: bool = False  # the draw before was unreadable, through no fault of the server
    is_lenient: bool = False  # `parse` takes any words, so a reply to it does not show the server to be well
    avoid: object = None  # the replica whose draw before this one was unfinished
    retries: int = 0
    limit: Callable[[], int] | None = None  # how many tokens to ask for now, where that may be below max_tokens
    is_short: bool = False  # it was below
    likely_tokens: int = 0  # of the reply
    opening: str | None = None  # the first words of the reasoning, for servers that continue a reply
    watch: Watch | None = None
    pulse: Pulse = field(default_factory=Pulse)

    @property
    def seed(self) -> int:
        return ((int(self.key[:8], 16) >> 1) + self.retries) % 2**31


class TransientError(Exception):
    """A fault that another try may not meet. A replica that is `gone` will never answer again."""

    def __init__(
        self, cause: str, *, wait: float = 0, rate_limit: bool = False, maybe_billed: bool = False, gone: bool = False
    ) -> None:
        super().__init__(cause)
        self.wait = wait
        self.rate_limit = rate_limit
        self.maybe_billed = maybe_billed
        self.gone = gone


class UnknownModel(InputError):
    """The server says that it has no such model."""


class Stopping(Failed):
    """The request was not sent, because the build is ending."""


class Replica(ABC):
    """One copy of a model."""

    paused_until = 0.0  # on the monotonic clock; set from rate-limit headers

    @abstractmethod
    async def send(self, request: Request) -> Reply:
        """Try once. Raises `TransientError`, `Failed` (this request never will work) or `BuildError` (none will)."""


class Backend(ABC):
    """A way to run a model. Nothing but `start` loads it."""

    slots = 64  # requests in flight to each replica, to begin with
    served = True  # replicas are servers: their capacity is measured, and a request can hang
    is_slow_to_answer = False  # a healthy request may wait for minutes

    def check_setup(self) -> None:  # noqa: B027
        """Raise `InputError` for what is plainly missing on this machine."""

    @abstractmethod
    async def check_model(self) -> None:
        """Raise if the name or the key is wrong."""

    @abstractmethod
    async def start(self) -> Sequence[Replica]: ...

    def describe(self) -> list[str]:
        """What a dry run says about how the model would be run."""
        return []

    async def context(self) -> str | None:
        """A value that changes when the longest prompt does, or None if that is unknown now."""
        return None

    async def weights(self) -> list[str]:
        """What each server that says so has loaded under the model's name."""
        return []

    async def is_withdrawn(self) -> bool:
        """Whether the server now lists its models without this one."""
        return False

    @abstractmethod
    async def close(self) -> None: ...
