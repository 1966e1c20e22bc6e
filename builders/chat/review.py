"""Applies a person's review to the turns, and finds the conversations that repeat a dropped one."""

import hashlib
from collections import Counter
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from builders.chat.rows import AFTER_REASONING, BEFORE_REASONING, Rewritten, inline
from builders.chat.types import USER
from builders.release.review import Review
from builders.run.rows import dataset_of, dicts_of, rows_of
from builders.run.run import Run
from builders.text import say

if TYPE_CHECKING:
    from datasets import Dataset

MOST_BRANCHES = 5  # an opening that more conversations share is a stock one, such as "Hi"


@dataclass(frozen=True)
class Seen:
    """A new turn as a person left it."""

    reasoning: str
    reply: str


def apply_review(run: Run, turns: Dataset, chats: Dataset) -> Dataset:
    """No model is asked."""
    review = run.review
    review.is_applied = True
    if review.marks.keep:
        turns = dataset_of((reviewed(turn, review) for turn in rows_of(turns, Rewritten)), Rewritten, run.scratch)
    if review.drops.ids:
        withhold_same_turns(turns, review)
        withhold_branches(chats.select_columns(["id", "messages"]), review)
    return turns


def parts_of(reply: str, answer_start: int) -> Seen:
    reasoning = reply[:answer_start].removeprefix(BEFORE_REASONING).removesuffix(AFTER_REASONING)
    return Seen(reasoning, reply[answer_start:])


def on_page(row: dict[str, Any]) -> dict[str, Any]:
    if row["reply"] is None:
        return row | {"editable": None}
    return row | {"editable": vars(parts_of(row["reply"], row["answer_start"]))}


def reviewed(turn: Rewritten, review: Review) -> Rewritten:
    seen = review.fields_for(turn.id, Seen)
    if not seen:
        return turn
    if turn.reply is None or not seen.reply.strip():
        review.refuse(turn.id, "it has no reply")
        return turn
    drawn = parts_of(turn.reply, turn.answer_start)
    fields = [name for name, text in vars(seen).items() if text != getattr(drawn, name)]
    review.note_edits(turn.id, was_rejected=bool(turn.reason), fields=fields)
    reply = inline(seen.reasoning, seen.reply)
    if turn.worse_reply == turn.reply:  # it is no longer the worse one
        turn = replace(turn, worse_reply=None)
    if "reply" in fields:  # the scores were of another text
        turn = replace(turn, non_refusal=None, score=None)
    return replace(turn, reply=reply, answer_start=len(reply) - len(seen.reply), reason=None, detail=None)


def withhold_same_turns(turns: Dataset, review: Review) -> None:
    """Turns with one history have one id, but for a suffix."""
    listed = review.drops.ids
    places = turns.select_columns(["id", "conversation_id", "turn"])
    dropped = [row for row in dicts_of(places) if row["id"] in listed]
    histories = {row["id"].partition("-")[0] for row in dropped}
    first_dropped: dict[str, int] = {}
    for row in sorted(dropped, key=lambda row: row["turn"]):
        first_dropped.setdefault(row["conversation_id"], row["turn"])
    continued = set()
    for row in dicts_of(places):
        if review.drops.lists(row):
            continue
        if row["id"].partition("-")[0] in histories:
            review.withhold_copy(row["id"])
        elif row["turn"] > first_dropped.get(row["conversation_id"], row["turn"]):
            continued.add(row["conversation_id"])
    if continued:
        say(
            f"In {len(continued):,} conversations, later rows still hold the history of a dropped turn. "
            f"To leave that out too, drop the conversation by its id, such as {min(continued)}."
        )


class Opening(NamedTuple):
    """Digests of how a conversation begins."""

    first: bytes  # up to the user's first turn
    second: bytes  # up to their second, or else to the end


def opening_of(messages: list[dict[str, str]]) -> Opening:
    history = hashlib.sha256()
    at_users_turns = []
    for message in messages:
        history.update(msgspec.msgpack.encode(message))
        if message["role"] == USER:
            at_users_turns.append(history.digest())
        if len(at_users_turns) == 2:
            break
    return Opening(at_users_turns[0] if at_users_turns else history.digest(), history.digest())


def withhold_branches(chats: Dataset, review: Review) -> None:
    """A copy or a branch of a dropped conversation has its history."""
    listed = review.drops.ids
    dropped = [opening_of(chat["messages"]) for chat in dicts_of(chats) if chat["id"] in listed]
    if not dropped:
        return
    firsts = {opening.first for opening in dropped}
    seconds = {opening.second for opening in dropped}
    openings = ((chat["id"], opening_of(chat["messages"])) for chat in dicts_of(chats))
    alike = [(chat_id, opening) for chat_id, opening in openings if opening.first in firsts]
    sharing = Counter(opening.first for _, opening in alike)
    for chat_id, opening in alike:
        if chat_id not in listed and (sharing[opening.first] <= MOST_BRANCHES or opening.second in seconds):
            review.withhold_copy(chat_id)
