"""Applies a person's review to the turns, and finds the conversations that repeat a dropped one."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import TYPE_CHECKING, Any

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


def apply_review(run: Run, turns: "Dataset", chats: "Dataset") -> "Dataset":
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


def withhold_same_turns(turns: "Dataset", review: Review) -> None:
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


def openings(messages: list[dict[str, str]]) -> Iterator[bytes]:
    """A digest of the conversation up to each of the user's turns."""
    history = hashlib.sha256()
    for message in messages:
        history.update(msgspec.msgpack.encode(message))
        if message["role"] == USER:
            yield history.digest()


def withhold_branches(chats: "Dataset", review: Review) -> None:
    """A copy or a branch of a dropped conversation has its history."""
    listed = review.drops.ids
    dropped = [list(openings(chat["messages"])) for chat in dicts_of(chats) if chat["id"] in listed]
    firsts = {digests[0] for digests in dropped if digests}
    if not firsts:
        return
    sharing = defaultdict[bytes, set[str]](set)
    for chat in dicts_of(chats):
        if firsts.intersection(islice(openings(chat["messages"]), 1)):
            for opening in openings(chat["messages"]):
                sharing[opening].add(chat["id"])
    for digests in filter(None, dropped):
        telling = [opening for opening in digests if len(sharing[opening]) <= MOST_BRANCHES]
        if len(digests) > 1:  # however many share a whole exchange, they are copies
            telling.append(digests[1])
        for chat_id in set().union(*(sharing[opening] for opening in telling)) - listed:
            review.withhold_copy(chat_id)
