"""Has a model answer a question blind, until a majority of three is settled."""

import random
import re
from contextlib import suppress

from builders.errors import Rejected
from builders.models.reasoning import whole
from builders.models.stage import Stage
from builders.quiz.balance import reorder
from builders.quiz.reward import last_boxed
from builders.quiz.rows import Row
from builders.quiz.types import LETTERS, Question
from builders.run.build import Build

MAJORITY, DRAWS = 2, 3
UNREADABLE = "unreadable"
STATED = re.compile(r"(?i:answer(?: is)?)\W{1,5}([A-J]|none|several)\W*\Z")


def read_vote(text: str, options: int) -> str | None:
    stated = STATED.search(text[-100:])
    choice = last_boxed(text) or (stated[1] if stated else text).strip(" .*()")
    if word := re.match(r"none|several", choice, re.I):
        return word[0].lower()
    if re.fullmatch(r"[A-J](\s*(,|and|or|&)\s*[A-J])+", choice):
        return "several"
    letter = re.fullmatch(r"([A-J])([.):]\s.*)?", choice, re.S)
    return letter[1] if letter and letter[1] in LETTERS[:options] else None


class Solver:
    def __init__(self, build: Build, stage: Stage) -> None:
        self.stage, self.seed = stage, build.settings.seed
        self.prompt = build.prompt("solve", "question", "options")

    async def review(self, question: Question, row: Row) -> None:
        """Write the votes into `row`. Raises `Rejected` unless the key has the majority."""
        votes: list[str] = []
        while max(right := votes.count(question.answer), len(votes) - right) < MAJORITY:
            votes.append(await self._vote(question, len(votes)))
        row.update(solver_votes=votes, solver_agreement=right / len(votes))
        if right < MAJORITY:
            reason = "solver_unreadable" if votes.count(UNREADABLE) >= MAJORITY else "solver_disagrees"
            raise Rejected(reason, f"the key is {question.answer}; the solver said {', '.join(votes)}")

    async def _vote(self, question: Question, number: int) -> str:
        """A new order for each vote, so that a favourite letter cannot make a majority."""
        order = list(range(len(question.options)))
        random.Random(f"{self.seed} {number} {question.question}").shuffle(order)
        shown = reorder(question, order)
        messages = self.prompt.messages(question=shown.question, options=shown.lettered_options)
        for draw in range(DRAWS):
            reply = await self.stage.ask(messages, number * DRAWS + draw)
            with suppress(Rejected):
                if vote := read_vote(whole(reply)[1], len(order)):
                    return LETTERS[order[LETTERS.index(vote)]] if len(vote) == 1 else vote
        return UNREADABLE
