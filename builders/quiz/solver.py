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
STATED = re.compile(r"(?i:answer|correct (?:option|choice))(?: is)?[\s:*]{1,5}([^\n]{1,200})")
LETTER = re.compile(r"(?i:option |choice )?\(?([A-J]|[a-j]\Z)(?:\Z|\)|[.:](?![A-Za-z]\.)| [-(])")


def read_vote(text: str, options: tuple[str, ...]) -> str | None:
    stated = STATED.findall(text)
    choice = (last_boxed(text) or (stated[-1] if stated else text)).replace("*", "").strip(" .")
    if word := re.fullmatch(r"(none|several)( of the \w+( options)?)?", choice, re.I):
        return word[1].lower()
    if re.fullmatch(r"[A-J](\s*(,|and|or|&)\s*[A-J])+", choice):
        return "several"
    letters = LETTERS[: len(options)]
    if letter := LETTER.match(choice):
        return letter[1].upper() if letter[1].upper() in letters else None
    by_value = [it for it, option in zip(letters, options, strict=True) if last_boxed(f"\\boxed{{{option}}}") == choice]
    return by_value[0] if len(by_value) == 1 else None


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
                if vote := read_vote(whole(reply)[1], shown.options):
                    return LETTERS[order[LETTERS.index(vote)]] if len(vote) == 1 else vote
        return UNREADABLE
