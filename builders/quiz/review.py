"""Applies a person's review to the questions, and finds every row whose text must not be published."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import TYPE_CHECKING

from builders.errors import Rejected
from builders.quiz.checks import duplicate_keys
from builders.quiz.checks.form import bad_key, identical_options, malformed
from builders.quiz.latex import canonical
from builders.quiz.order import can_reorder, reorder
from builders.quiz.overlap import Overlap
from builders.quiz.rows import Quiz, record_of
from builders.quiz.types import LETTERS, Question
from builders.release.review import Review
from builders.run.rows import dataset_of, rejected, rows_of
from builders.run.run import Run

if TYPE_CHECKING:
    from datasets import Dataset

FIELDS = ("question", "options", "answer", "explanation")


@dataclass(frozen=True)
class Seen:
    """A question as a person left it. It is whole, so its key means the same in whatever order they saw the options."""

    question: str
    options: tuple[str, ...]
    answer: str
    explanation: str


def apply_review(run: Run, quizzes: Dataset, excluded: Overlap | None) -> Dataset:
    """The options must still be in the order in which they were written. No model is asked."""
    review = run.review
    review.is_applied = True
    record = record_of(quizzes)
    copies = Copies()
    if review.marks.keep:
        quizzes = dataset_of((reviewed(it, review, copies, excluded) for it in rows_of(quizzes, record)), record)
    if review.drops.ids or copies.stems:
        withhold_copies(quizzes, review, copies)
    if excluded:
        for quiz in rows_of(rejected(quizzes), Quiz):
            # A reply or a line that could not be read is quoted in the detail.
            item = excluded.find(quiz) or excluded.find(Question(quiz.detail or "", (), "", ""))
            if item:
                review.withheld[quiz.id] = f"overlaps {item}"
    return quizzes


class Copies:
    """Recognises the other rows that hold the text of a dropped or corrected one."""

    def __init__(self) -> None:
        self.keys: set[str] = set()  # of dropped questions
        self.stems: dict[str, str] = {}  # as written, by their canonical spelling

    def add_stem(self, question: Question) -> None:
        if question.question.strip():
            self.stems[canonical(question.question)] = question.question

    def add_dropped(self, question: Question) -> None:
        self.add_stem(question)
        if not form_fault(question):
            self.keys.update(duplicate_keys(question))

    def includes(self, quiz: Quiz) -> bool:
        """A kept question must ask the same. For a rejected one, which costs little to hide, the stem is enough."""
        if not quiz.reason:
            return not self.keys.isdisjoint(duplicate_keys(quiz))
        if not quiz.question:
            return any(stem in (quiz.detail or "") for stem in self.stems.values())
        return canonical(quiz.question) in self.stems


def withhold_copies(quizzes: Dataset, review: Review, copies: Copies) -> None:
    for quiz in rows_of(quizzes, Quiz):
        if review.drops.lists(vars(quiz)):
            copies.add_dropped(quiz)
    for quiz in rows_of(quizzes, Quiz):
        if not review.drops.lists(vars(quiz)) and copies.includes(quiz):
            review.withhold_copy(quiz.id)


def form_fault(question: Question) -> Rejected | None:
    """A person may overrule every other check."""
    return malformed(question) or identical_options(question) or bad_key(question)


def reviewed[Q: Quiz](quiz: Q, review: Review, copies: Copies, excluded: Overlap | None) -> Q:
    seen = review.fields_for(quiz.id, Seen)
    if not seen:
        return quiz
    wanted = Question(seen.question, seen.options, seen.answer, seen.explanation, quiz.tags)
    fault = form_fault(wanted)
    if fault:
        review.refuse(quiz.id, fault.detail)
        return quiz
    item = excluded.find(wanted) if excluded else None
    if item:
        review.refuse(quiz.id, f"it overlaps {item}")
        return quiz
    order = written_places(wanted.options, quiz.options)
    fields = changed_fields(quiz, wanted, order)
    review.note_edits(quiz.id, was_rejected=bool(quiz.reason), fields=fields)
    if set(fields) - {"answer"}:
        copies.add_stem(quiz)
    return corrected(quiz, wanted, order, fields)


def written_places(seen: Sequence[str], written: Sequence[str]) -> list[int]:
    """Where each option that the person saw stood as it was written. An edited one takes the likest place left."""
    if len(seen) != len(written):
        return list(range(len(seen)))
    free = dict(enumerate(written))
    places = {}
    for at in sorted(range(len(seen)), key=lambda at: seen[at] not in written):
        (likest,) = get_close_matches(seen[at], list(free.values()), n=1, cutoff=0)
        places[at] = next(place for place, text in free.items() if text == likest)
        del free[places[at]]
    return [places[at] for at in range(len(seen))]


def changed_fields(quiz: Quiz, wanted: Question, order: list[int]) -> list[str]:
    shown: Question = quiz
    if not form_fault(quiz) and len(order) == len(quiz.options) and can_reorder(quiz):
        shown = reorder(quiz, order)
    same_text = {name for name in ("options", "explanation") if getattr(wanted, name) == getattr(quiz, name)}
    if sorted(wanted.options) == sorted(quiz.options):
        same_text.add("options")
    return [name for name in FIELDS if getattr(wanted, name) != getattr(shown, name) and name not in same_text]


def corrected[Q: Quiz](quiz: Q, wanted: Question, order: list[int], fields: list[str]) -> Q:
    """Back in the written order, which is the one that the solver's and the judge's letters use."""
    quiz = replace(quiz, reason=None, detail=None)
    if not fields:
        return quiz
    if can_reorder(wanted):
        wanted = reorder(wanted, [order.index(place) for place in range(len(order))])
    elif quiz.solver_votes:
        moved = {LETTERS[written]: LETTERS[seen] for seen, written in enumerate(order)}
        quiz = replace(quiz, solver_votes=[moved.get(vote, vote) for vote in quiz.solver_votes], judge_answer=None)
    quiz = replace(quiz, **{name: getattr(wanted, name) for name in FIELDS})
    if quiz.solver_votes:
        quiz = replace(quiz, solver_agreement=quiz.solver_votes.count(quiz.answer) / len(quiz.solver_votes))
    if fields != ["explanation"]:  # these were measured on another question or key
        quiz = replace(quiz, pass_rate=None, open_answer=None, guessed_from_options=None)
    if fields != ["answer"] and quiz.judge_quality:  # the remarks are on text that is gone, and may quote it
        quiz = replace(quiz, judge_issues=[], judge_suggestions=None)
    return quiz
