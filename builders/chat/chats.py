"""Keeps a build's conversations on disk, hands out their turns, and joins the outcomes back to them."""

from collections.abc import Iterator
from itertools import chain, groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from builders.chat.cards import CardShelf, read_card
from builders.chat.characters import Casting
from builders.chat.history import blank_draft
from builders.chat.plan import Planner
from builders.chat.read import read_chats
from builders.chat.roles import alternating
from builders.chat.rows import Chat, Member, OpenTurn, RejectedColumns, Rewritten, ScoredColumns
from builders.chat.settings import RoleplaySettings
from builders.chat.types import ASSISTANT, Conversation
from builders.release.contents import Rows
from builders.run import disk
from builders.run.other_columns import OtherColumns, packed
from builders.run.rows import ChatMessage, column_of, dataset_of, dicts_of, features_of, rows_of, sorted_by
from builders.run.run import Run
from builders.run.steps import Step

if TYPE_CHECKING:
    from datasets import Dataset

# A column of one of these names would change what a trainer takes the rows for.
TRAINERS_COLUMNS = ("chosen", "rejected", "input_ids", "labels", "attention_mask", "completion_mask", "image", "images")


class Chats:
    """The source's conversations as a dataset, with counts of what was tidied."""

    def __init__(self, run: Run, settings: RoleplaySettings) -> None:
        self.scratch = run.scratch
        shelf = CardShelf(read_card(Path(settings.card).expanduser()) if settings.card else None)
        casting = Casting(shelf, run.prompt)
        planner = Planner(last_only=settings.turns == "last", answer_last=settings.answer_last)
        found = islice(chain.from_iterable(map(read_chats, settings.sources)), settings.limit)
        chats = (self._row(number, casting.prepare(chat), planner) for number, chat in enumerate(found))
        self.dataset = dataset_of(chats, Chat, run.scratch)
        ours = [name for record in (Rewritten, ScoredColumns, RejectedColumns) for name in features_of(record)]
        taken = {*ours, *TRAINERS_COLUMNS}
        self.other_columns = OtherColumns([self.dataset], "columns", is_taken=lambda name: name in taken)
        self.counts = planner.counts
        if shelf.given and not shelf.given_was_used:
            run.note("--card was not used, since every chat has a character of its own.")

    def turn_counts(self) -> list[int]:
        return column_of(self.dataset, "turn_count")

    def longest_first(self) -> Dataset:
        """Long conversations start early, so that the build does not end with one replica working alone."""
        return disk.compacted(sorted_by(self.dataset, turn_count="descending"), self.scratch)

    def with_history(self, turns: Dataset, columns: type) -> Rows:
        """The turns in the source's order, each with the conversation before it and the source's other columns."""
        features = {**features_of(columns), **self.other_columns.features}
        return Rows(features, self._joined(sorted_by(turns, chat="ascending", turn="ascending")))

    def _row(self, number: int, conversation: Conversation, planner: Planner) -> Chat:
        turns = planner.plan(conversation)
        return Chat(
            id=conversation.id,
            number=number,
            messages=cast(list[ChatMessage], conversation.messages),
            turns=turns,
            turn_count=len([turn for turn in turns if not turn["reason"]]),
            users=conversation.users,
            group=[Member(name=name, system_prompt=text) for name, text in conversation.group.items()],
            introduced=conversation.introduced,
            columns=packed(conversation.columns),
        )

    def _joined(self, turns: Dataset) -> Iterator[dict[str, Any]]:
        chats = rows_of(self.dataset.select(sorted(set(column_of(turns, "chat")))), Chat)
        for chat, (_, rows) in zip(chats, groupby(dicts_of(turns), key=lambda row: row["chat"]), strict=True):
            cells = self.other_columns.cells(chat.columns)
            planned = {turn["position"]: turn for turn in chat.turns}
            for row in rows:
                blank = blank_draft(chat, planned[row["turn"]])
                row["prompt"] = alternating(blank.prompt)
                row["completion"] = [{"role": ASSISTANT, "content": row["reply"]}]
                row["original"] = blank.original or None
                row["last_user"] = blank.last_user_turn() or None
                row.update(cells)
                yield row


class SplitTurns(Step):
    """Gives a row for each turn of a conversation."""

    async def __call__(self, chat: Chat) -> list[OpenTurn]:
        return [
            OpenTurn(
                id=turn["id"],
                chat=chat.number,
                conversation_id=chat.id,
                turn=turn["position"],
                blank=blank_draft(chat, turn),
                reason=turn["reason"],
                detail=turn["detail"],
            )
            for turn in chat.turns
        ]
