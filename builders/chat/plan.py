"""Decides which turns of a conversation to rewrite, and gives each its id."""

import hashlib
from collections import Counter

import msgspec

from builders.chat.rows import PlannedTurn
from builders.chat.types import ASSISTANT, SYSTEM, USER, Conversation
from builders.text import digest

COUNTS = ("conversations", "merged", "empty", "greetings", "history_only", "not_last", "unanswered")


class Planner:
    """Sees every conversation of a build, so it knows a history that has come before."""

    def __init__(self, *, last_only: bool, answer_last: bool) -> None:
        self.last_only = last_only
        self.answer_last = answer_last
        self.copies = Counter[str]()
        self.counts = Counter(dict.fromkeys(COUNTS, 0))

    def plan(self, conversation: Conversation) -> list[PlannedTurn]:
        turns = self._turns(conversation) or [stand_in(conversation)]
        if self.last_only:
            self.counts["not_last"] += len(turns) - 1
            turns = turns[-1:]
        for turn in turns:
            self._mark_if_copy(turn)
        self.counts.update(conversation.tidied, conversations=1, turns=len(turns))
        return turns

    def _turns(self, conversation: Conversation) -> list[PlannedTurn]:
        turns = []
        history = hashlib.sha256()
        user_spoke = False
        speaker = conversation.character  # where the source doesn't say who speaks, the last to have spoken goes on
        for position, message in enumerate(conversation.messages):
            if message["role"] == ASSISTANT:
                speaker = conversation.speakers.get(position, speaker)
                if position in conversation.history_only:
                    self.counts["history_only"] += 1
                elif user_spoke or is_blocked(conversation, position):
                    turns.append(turn_at(conversation, position, speaker, history.hexdigest()))
                else:
                    self.counts["greetings"] += 1
            user_spoke = user_spoke or message["role"] == USER
            history.update(msgspec.msgpack.encode(message))
        if not ends_with_user(conversation):
            return turns
        if self.answer_last:
            turns.append(turn_at(conversation, len(conversation.messages), speaker, history.hexdigest()))
        else:
            self.counts["unanswered"] += 1
        return turns

    def _mark_if_copy(self, turn: PlannedTurn) -> None:
        self.copies[turn["id"]] += 1
        copy = self.copies[turn["id"]]
        if copy == 1:
            return
        if not turn["reason"]:
            turn["reason"] = "duplicate"
            turn["detail"] = f"has the same history as {turn['id']}"
        turn["id"] += f"-{copy}"


def is_blocked(conversation: Conversation, position: int) -> bool:
    return conversation.obstacle is not None and position >= conversation.obstacle.position


def ends_with_user(conversation: Conversation) -> bool:
    roles = (message["role"] for message in reversed(conversation.messages))
    return next((role for role in roles if role != SYSTEM), None) == USER


def turn_at(conversation: Conversation, position: int, speaker: str, history_digest: str) -> PlannedTurn:
    """A turn's id is the digest of its history, so it depends on no other conversation."""
    turn = PlannedTurn(id=history_digest[:16], position=position, speaker=speaker, reason=None, detail=None)
    if conversation.group:
        turn["id"] = digest(history_digest, conversation.group[speaker])
    if conversation.obstacle and is_blocked(conversation, position):
        turn["id"] = digest(conversation.id, history_digest)
        turn["reason"] = conversation.obstacle.reason
        turn["detail"] = conversation.obstacle.detail
    return turn


def stand_in(conversation: Conversation) -> PlannedTurn:
    """One rejected row for a conversation with no turn to rewrite, so that none goes missing."""
    reason = "no_model_turn"
    detail = "no model turn to rewrite follows a user turn"
    if conversation.obstacle:
        reason = conversation.obstacle.reason
        detail = conversation.obstacle.detail
    elif ends_with_user(conversation):
        detail += ". Add --answer-last to have the final user turn answered"
    position = len(conversation.messages)
    return PlannedTurn(id=digest(conversation.id), position=position, speaker="", reason=reason, detail=detail)
