"""Makes a `Draft` of a teacher's reply, whether it is whole or still being streamed."""

from dataclasses import dataclass

from msgspec.structs import replace

from builders.chat.checks import Check, first_fault
from builders.chat.checks.reasoning import has_reasoning
from builders.chat.checks.repeats import looping
from builders.chat.rows import inline
from builders.chat.types import Draft
from builders.chat.wrappers import unwrapped
from builders.errors import Rejected
from builders.models.reasoning import finished_parts, split
from builders.models.types import STOPPED, Reply

OPENING = "Okay,"  # with which the reasoning is started for a model that skipped it


@dataclass(slots=True)
class Candidate:
    """One draw that came to its end."""

    reply: Reply
    draft: Draft
    score: float | None = None

    @property
    def text(self) -> str:
        return inline(self.draft.reasoning, self.draft.answer)


@dataclass(slots=True)
class ReplyReader:
    """Reads the draws of one turn."""

    blank: Draft
    early_checks: list[Check]
    needs_reasoning: bool

    def read(self, reply: Reply) -> Candidate:
        """Raises `Rejected` unless the reply is whole."""
        fault = reply.finish == STOPPED and self._early_fault(reply.content, reply.reasoning)
        if fault:
            raise fault
        return Candidate(reply, self._draft(*finished_parts(reply)))

    def is_hopeless(self, content: str, reasoning: str) -> bool:
        return self._early_fault(content, reasoning) is not None

    def _draft(self, reasoning: str, answer: str) -> Draft:
        if not has_reasoning(reasoning.removeprefix(OPENING)):
            reasoning = ""
        draft = replace(self.blank, answer=answer, reasoning=reasoning)
        draft.answer = unwrapped(draft)
        return draft

    def _early_fault(self, content: str, reasoning: str) -> Rejected | None:
        if content:
            content = whole_words(content)
        else:
            reasoning = whole_words(reasoning)
        draft = self._draft(*split(Reply(content, reasoning)))
        if self.needs_reasoning and not draft.reasoning:  # this may be reasoning whose closing mark is yet to come
            return looping(draft)
        return first_fault(self.early_checks, draft)


def whole_words(text: str) -> str:
    """Up to the last white space, since what follows may be half of a word or of a mark."""
    return text[: max(0, text.rfind(" "), text.rfind("\n"))]
