"""Stops a stage whose first replies are all of no use, before the rest are paid for."""

from builders.errors import BuildError, Rejected
from builders.models.draw import Draw
from builders.models.engine import Engine
from builders.models.journal import Journal
from builders.models.settings import Role
from builders.models.types import Reply

ENOUGH_TO_TELL = 16
SHOWN_CHARS = 1500


class FirstReplies:
    """Until one reply is usable, nothing shows that the server works, so its garbage is not kept as verdicts."""

    def __init__(self, role: Role, journal: Journal) -> None:
        self.role = role
        self.journal = journal
        self.is_proven = False
        self.unfinished: list[Reply] = []
        self.garbage: list[Reply] = []
        self.useless = 0
        self.first_prompt_by_total: dict[int, int] = {}  # of unfinished replies, in tokens

    def saw_recalled(self, draw: Draw) -> None:
        if not draw.rejection:
            self._proven()

    async def saw_new(self, draw: Draw, engine: Engine) -> None:
        """Of a stage that is not yet proven."""
        if not draw.rejection:
            self._proven()
            return
        if draw.is_garbage:
            self.useless += 1
            self.garbage.append(draw.reply)
            self.journal.set_void(draw.reply, True)
        elif draw.is_unfinished:
            self.useless += not self._was_crowded_out(draw.reply)
            self.unfinished.append(draw.reply)
        if self.useless < ENOUGH_TO_TELL:
            return
        # Bad replies may only be the quickest, as from one broken replica, so those still out are heard first.
        await engine.hear_out(until=lambda: self.is_proven)
        if not self.is_proven:
            self._stop(draw.reply, draw.rejection)

    def _was_crowded_out(self, reply: Reply) -> bool:
        """Whether a long prompt filled the context. That says nothing of the shorter prompts still to come.

        Replies that the context ends have the same total with their prompts, however long those are.
        """
        total = reply.prompt_tokens + reply.completion_tokens
        first_prompt = self.first_prompt_by_total.setdefault(total, reply.prompt_tokens)
        return reply.prompt_tokens != first_prompt and reply.prompt_tokens > reply.completion_tokens

    def _stop(self, reply: Reply, rejection: Rejected) -> None:
        for unfinished in self.unfinished:
            self.journal.set_void(unfinished, True)
        shown = (reply.content or reply.reasoning)[:SHOWN_CHARS] or "(no text)"
        raise BuildError(
            f"None of the {self.role.name}'s first {ENOUGH_TO_TELL} replies can be used: {rejection.detail}. "
            f"{self._likely_cause(rejection)}\nOne of its replies:\n{shown}"
        )

    def _proven(self) -> None:
        self.is_proven = True
        while self.garbage:
            self.journal.set_void(self.garbage.pop(), False)

    def _likely_cause(self, rejection: Rejected) -> str:
        name = self.role.name
        if rejection.reason == "cut_off":
            return f"The model needs more room, as one that reasons does: raise --sampling {name}.max_tokens."
        if rejection.reason == "still_thinking":
            return "The server's reasoning parser probably does not match the model."
        if rejection.reason in ("empty", "looping"):
            return "The server is probably broken, or has the wrong chat template."
        return (
            f"The model is probably too small for the form, or the prompt does not ask for it. Try another "
            f"--{self.role.flag}; or, if its server mishandles constraints, --sampling {name}.response_format=null."
        )
