"""Decides which turns to regenerate, and keeps the conversations on disk until they are needed."""

import hashlib
import os
import tempfile
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import msgspec

from builders.chat.types import Conversation, Plan, Turn
from builders.text import digest


class Plans:
    def __init__(self, conversations: Iterable[Conversation], last_only: bool, folder: Path | None) -> None:
        self.file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        self.decode = msgspec.msgpack.Decoder(Plan).decode
        self.ends, self.turn_counts = [0], list[int]()
        self.copies = Counter[str]()
        self.counts = Counter(dict.fromkeys(("conversations", "merged", "empty", "greetings", "not_last"), 0))
        for conversation in conversations:
            turns = self._turns(conversation, last_only)
            self.ends.append(
                self.ends[-1]
                + self.file.write(msgspec.msgpack.encode(Plan(conversation.id, conversation.messages, turns)))
            )
            self.turn_counts.append(sum(not turn.reason for turn in turns))
            self.counts.update(conversation.tidied, conversations=1, turns=len(turns))
        self.file.flush()
        self.copies.clear()

    def __getitem__(self, index: int) -> Plan:
        return self.decode(os.pread(self.file.fileno(), self.ends[index + 1] - self.ends[index], self.ends[index]))

    def longest_first(self) -> list[int]:
        """Long conversations start early, so that the build does not end with one replica working alone."""
        return sorted(range(len(self.turn_counts)), key=lambda index: -self.turn_counts[index])

    def close(self) -> None:
        self.file.close()

    def _turns(self, conversation: Conversation, last_only: bool) -> list[Turn]:
        """A turn's id is the digest of its history, so it depends on no other conversation."""
        history, turns, user_spoke = hashlib.sha256(), [], False
        blocked_from, *obstacle = conversation.obstacle or (len(conversation.messages), "", "")
        for position, message in enumerate(conversation.messages):
            if message["role"] == "assistant" and position >= blocked_from:
                turns.append(Turn(digest(conversation.id, history.hexdigest()), position, *obstacle))
            elif message["role"] == "assistant" and user_spoke:
                turns.append(Turn(history.hexdigest()[:16], position))
            elif message["role"] == "assistant":
                self.counts["greetings"] += 1
            user_spoke |= message["role"] == "user"
            history.update(msgspec.msgpack.encode(message))
        if not turns:  # the conversation stands for itself, so that none goes missing
            cause = obstacle if conversation.obstacle else ["no_model_turn", "no model turn follows a user turn"]
            turns = [Turn(digest(conversation.id), len(conversation.messages), *cause)]
        if last_only:
            self.counts["not_last"] += len(turns) - 1
            turns = turns[-1:]
        for turn in turns:
            self.copies[turn.id] += 1
            if (copy := self.copies[turn.id]) > 1:
                if not turn.reason:
                    turn.reason, turn.detail = "duplicate", f"has the same history as {turn.id}"
                turn.id += f"-{copy}"
        return turns
