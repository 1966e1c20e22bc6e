"""Decides which turns to rewrite, and keeps the conversations on disk until they are needed."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from itertools import chain, groupby, islice
from typing import TYPE_CHECKING, Any

import msgspec

from builders.chat.read import read_conversations
from builders.chat.rows import Chat, PlannedTurn, Turn
from builders.chat.settings import RoleplaySettings
from builders.chat.types import Conversation
from builders.release.contents import Rows
from builders.run import disk
from builders.run.rows import column_of, dataset_of, dicts_of, features_of, sorted_by
from builders.run.run import Run
from builders.run.steps import Step
from builders.text import digest

if TYPE_CHECKING:
    from datasets import Dataset


def planned(row_id: str, position: int, reason: str | None = None, detail: str | None = None) -> PlannedTurn:
    return {"id": row_id, "position": position, "reason": reason, "detail": detail}


class Chats:
    """The source's conversations as a dataset, with counts of what was tidied."""

    def __init__(self, run: Run, settings: RoleplaySettings) -> None:
        self.scratch = run.scratch
        self.last_only = settings.turns == "last"
        self.copies = Counter[str]()
        self.counts = Counter(dict.fromkeys(("conversations", "merged", "empty", "greetings", "not_last"), 0))
        conversations = islice(chain.from_iterable(map(read_conversations, settings.sources)), settings.limit)
        self.dataset = dataset_of((self._chat(*entry) for entry in enumerate(conversations)), Chat, run.scratch)
        self.copies.clear()

    def longest_first(self) -> "Dataset":
        """Long conversations start early, so that the build does not end with one replica working alone."""
        return disk.compacted(sorted_by(self.dataset, turn_count="descending"), self.scratch)

    def with_history(self, turns: "Dataset", columns: type) -> Rows:
        """The turns in the source's order, each with the conversation before it."""
        return Rows(features_of(columns), self._joined(sorted_by(turns, chat="ascending", turn="ascending")))

    def _joined(self, turns: "Dataset") -> Iterator[dict[str, Any]]:
        chats = dicts_of(self.dataset.select_columns("messages").select(sorted(set(column_of(turns, "chat")))))
        for chat, (_, rows) in zip(chats, groupby(dicts_of(turns), key=lambda row: row["chat"]), strict=True):
            for row in rows:
                row["prompt"] = prompt = chat["messages"][: row["turn"]]
                row["completion"] = [{"role": "assistant", "content": row["reply"]}]
                row["last_user"] = next((it["content"] for it in reversed(prompt) if it["role"] == "user"), None)
                yield row

    def _chat(self, number: int, conversation: Conversation) -> Chat:
        turns = self._turns(conversation, self.last_only)
        self.counts.update(conversation.tidied, conversations=1, turns=len(turns))
        messages: Any = conversation.messages
        return Chat(conversation.id, number, messages, turns, sum(not turn["reason"] for turn in turns))

    def _turns(self, conversation: Conversation, last_only: bool) -> list[PlannedTurn]:
        """A turn's id is the digest of its history, so it depends on no other conversation."""
        history, turns, user_spoke = hashlib.sha256(), [], False
        blocked_from, *obstacle = conversation.obstacle or (len(conversation.messages), "", "")
        for position, message in enumerate(conversation.messages):
            if message["role"] == "assistant" and position >= blocked_from:
                turns.append(planned(digest(conversation.id, history.hexdigest()), position, *obstacle))
            elif message["role"] == "assistant" and user_spoke:
                turns.append(planned(history.hexdigest()[:16], position))
            elif message["role"] == "assistant":
                self.counts["greetings"] += 1
            user_spoke |= message["role"] == "user"
            history.update(msgspec.msgpack.encode(message))
        if not turns:  # the conversation stands for itself, so that none goes missing
            cause = obstacle if conversation.obstacle else ["no_model_turn", "no model turn follows a user turn"]
            turns = [planned(digest(conversation.id), len(conversation.messages), *cause)]
        if last_only:
            self.counts["not_last"] += len(turns) - 1
            turns = turns[-1:]
        for turn in turns:
            self.copies[turn["id"]] += 1
            if (copy := self.copies[turn["id"]]) > 1:
                if not turn["reason"]:
                    turn["reason"], turn["detail"] = "duplicate", f"has the same history as {turn['id']}"
                turn["id"] += f"-{copy}"
        return turns


class SplitTurns(Step):
    """Gives a row for each turn of a conversation."""

    async def __call__(self, chat: Chat) -> list[Turn]:
        return [
            Turn(
                turn["id"],
                chat.number,
                chat.id,
                turn["position"],
                prompt=chat.messages[: turn["position"]],
                reason=turn["reason"],
                detail=turn["detail"],
            )
            for turn in chat.turns
        ]
