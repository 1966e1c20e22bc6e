"""How the run steers the calls that one step makes for one row, without the step's knowing."""

from contextvars import ContextVar
from dataclasses import dataclass, field

from builders.models.types import Reply
from builders.models.usage import Usage


@dataclass(slots=True)
class Scope:
    """In a dry run and for a dropped row only the journal answers. Under `--retry`, replies are drawn anew."""

    journal_only: bool = False
    draw_anew: bool = False
    used: list[tuple[Usage, str, Reply]] = field(default_factory=list)
    used_journal: bool = False

    def forget_usage(self) -> None:
        for usage, model, reply in self.used:
            usage.add(model, reply, times=-1)


class NotInJournal(Exception):
    """A reply is missing, and the scope allows no request for it."""

    def __init__(self, stage: str, prompt_tokens: int) -> None:
        super().__init__(stage, prompt_tokens)
        self.stage = stage
        self.prompt_tokens = prompt_tokens


SCOPE: ContextVar[Scope] = ContextVar("scope")
