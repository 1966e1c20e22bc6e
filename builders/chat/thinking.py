"""Stops the build if the teacher never reasons."""

import asyncio
from collections import Counter

from builders.errors import InputError
from builders.models.journal import Journal
from builders.models.model import Model

FIRST_TURNS = 12
TURNS_OF_ONE_CHAT = 4  # a model may skip thinking all through one chat, so several are asked
ENOUGH_TO_TELL = 4
NO_REASONING = "If the model does not reason, add --no-reasoning."


class ReasoningTrial:
    """Goes by the first turns sent, not the first replies back: those are the short ones that skipped thinking."""

    def __init__(self, turn_counts: list[int], journal: Journal, model: Model) -> None:
        self.to_start = min(FIRST_TURNS, sum(min(count, TURNS_OF_ONE_CHAT) for count in turn_counts))
        self.to_end = self.to_start
        self.enlisted = Counter[int]()  # by chat
        self.without_reasoning = 0
        self.settled = asyncio.Event()
        self.journal = journal
        self.note = f"reasons {model.engines[0].identity}"
        if journal.recall(self.note):
            self.settled.set()

    def enlist(self, chat: int) -> bool:
        """Takes a turn of this chat into the trial, if it is wanted. Such a turn must `report` once."""
        if not self.to_start or self.enlisted[chat] == TURNS_OF_ONE_CHAT:
            return False
        self.to_start -= 1
        self.enlisted[chat] += 1
        return True

    def saw_reasoning(self) -> None:
        if not self.settled.is_set():
            self.journal.note(self.note, True)
            self.settled.set()

    def report(self, without_reasoning: bool) -> None:
        self.to_end -= 1
        if without_reasoning:
            self.without_reasoning += 1
        if self.to_end:
            return
        if not self.settled.is_set() and self.without_reasoning >= ENOUGH_TO_TELL:
            raise InputError(f"None of the first {self.without_reasoning} turns got any reasoning. {NO_REASONING}")
        self.settled.set()
