"""Gives each kept question its split and its letters, and remembers them so that versions can be compared."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from builders.quiz.balance import Hand, deal, order_with_key_at
from builders.quiz.order import can_reorder, reorder_unchecked
from builders.quiz.rows import Quiz, record_of
from builders.quiz.splits import TRAIN, VALIDATION, choose_sides
from builders.quiz.types import LETTERS, Question
from builders.release import manifest as manifests
from builders.run import disk
from builders.run.rows import Row, dataset_of, records_in, rows_of
from builders.run.run import Run

if TYPE_CHECKING:
    from datasets import Dataset


class Memory(msgspec.Struct):
    """The journal's note of all that was ever placed with one seed. Add fields with defaults; never rename one."""

    sides: dict[str, str] = {}  # by concept id
    orders: dict[str, str] = {}  # by row id; "2013" puts the third option first
    published_keys: dict[str, str] = {}  # letters, by the id of a row that was published before this note was begun


@dataclass(frozen=True, kw_only=True)
class Placeable(Question, Row):
    """The columns that a row's place depends on."""

    concept_id: str


class Placement:
    """What has been placed in this `--out` stays where it is, even after builds that lacked it."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.seed = run.settings.seed
        self.note = f"placed with seed {self.seed}"
        noted = run.journal.recall(self.note)
        self.memory = msgspec.convert(noted, Memory) if noted else as_published(run.out, self.seed)
        self.immovable: set[str] = set()  # ids

    def split(self, quizzes: Dataset) -> dict[str, Dataset]:
        """The kept questions under their letters, by split."""
        self.place(quizzes)
        record = record_of(quizzes)
        splits = {}
        for side in (TRAIN, VALIDATION):
            splits[side] = dataset_of(map(self.lettered, self._on_side(quizzes, side)), record, self.run.scratch)
        return splits

    def place(self, quizzes: Dataset) -> None:
        """Settle the split and the letters of every kept question that has none yet."""
        concepts = []
        hands = []
        for row in rows_of(quizzes, Placeable):
            if not row.reason:
                concepts.append(row.concept_id)
                hands.append(self._hand(row))
        sides = self.memory.sides
        sides.update(choose_sides(dict.fromkeys(concepts), sides, self.seed))
        for side in (TRAIN, VALIDATION):
            self._deal([hand for hand, concept in zip(hands, concepts, strict=True) if sides[concept] == side])
        self.run.journal.note(self.note, self.memory)

    def order_of(self, row_id: str) -> list[int] | None:
        """Published place i holds written option `order[i]`. None for a row that was never placed."""
        order = self.memory.orders.get(row_id)
        return list(map(int, order)) if order else None

    def lettered[Q: Quiz](self, quiz: Q) -> Q:
        """A question that `place` has seen, as it is published."""
        order = self.order_of(quiz.id)
        assert order
        moved = {LETTERS[written]: LETTERS[place] for place, written in enumerate(order)}
        shown = Question(quiz.question, quiz.options, quiz.answer, quiz.explanation)
        if quiz.id not in self.immovable:
            shown = reorder_unchecked(shown, order)
        return replace(
            quiz,
            options=shown.options,
            answer=shown.answer,
            explanation=shown.explanation,
            solver_votes=quiz.solver_votes and [moved.get(vote, vote) for vote in quiz.solver_votes],
            judged_order=quiz.judge_quality and "".join(moved),
        )

    def _hand(self, row: Placeable) -> Hand:
        can_move = can_reorder(row)
        if not can_move:
            self.immovable.add(row.id)
        order = self.order_of(row.id)
        if order and (len(order) != len(row.options) or not can_move):  # the row may have been corrected since
            del self.memory.orders[row.id]
            order = None
        published_key = self.memory.published_keys.pop(row.id, None)
        earlier_place = None
        if order:
            earlier_place = order.index(row.key)
        elif published_key in row.letters:
            earlier_place = row.letters.index(published_key)
        return Hand(row.id, len(row.options), row.key, can_move, earlier_place)

    def _deal(self, hands: list[Hand]) -> None:
        places = deal(hands, self.seed)
        for hand in hands:
            if hand.id not in self.memory.orders:
                order = order_with_key_at(places[hand.id], hand, self.seed)
                self.memory.orders[hand.id] = "".join(map(str, order))

    def _on_side(self, quizzes: Dataset, side: str) -> Iterator[Quiz]:
        record = record_of(quizzes)
        for table in disk.tables_of(quizzes):
            rows = zip(table["reason"].to_pylist(), table["concept_id"].to_pylist(), strict=True)
            wanted = [not reason and self.memory.sides[concept] == side for reason, concept in rows]
            yield from records_in(table.filter(wanted), record)


def as_published(out: Path, seed: int) -> Memory:
    """The places of the dataset in `out`, for a journal that has no note of them."""
    import pyarrow.parquet as pq

    memory = Memory()
    manifest = manifests.read_manifest(out / manifests.FILE_NAME)
    if not manifest or manifest["seed"] != seed:
        return memory
    for side, split in manifest["configs"]["default"]["splits"].items():
        for path in filter(Path.is_file, (out / name for name in split["files"])):
            with pq.ParquetFile(path) as file:
                rows = file.read(["id", "concept_id", "answer"]).to_pydict()
            memory.sides.update(dict.fromkeys(rows["concept_id"], side))
            memory.published_keys.update(zip(rows["id"], rows["answer"], strict=True))
    return memory
