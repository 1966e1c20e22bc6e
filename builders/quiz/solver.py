"""Has a model answer a question blind, until a majority of three is settled."""

import random
import re
from dataclasses import replace
from functools import partial

from builders.errors import Rejected, Unreadable
from builders.models.reasoning import verdict_text
from builders.models.types import Reply
from builders.quiz.balance import reorder
from builders.quiz.reward import last_boxed
from builders.quiz.rows import Quiz
from builders.quiz.settings import SOLVER
from builders.quiz.types import LETTERS
from builders.run.run import Run
from builders.run.steps import Calls, Step

MAJORITY = 2
DRAWS = 3
USUAL_PROMPT_TOKENS = 200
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


def vote_in(reply: Reply, options: tuple[str, ...]) -> str:
    vote = read_vote(verdict_text(reply), options)
    if not vote:
        raise Unreadable("solver_unreadable", "the reply names no option")
    return vote


class SolveBlind(Step):
    """Rejects a question unless its key has the majority of up to three votes."""

    def __init__(self, run: Run) -> None:
        self.model = run.model(SOLVER)
        self.seed = run.settings.seed
        self.prompt = run.prompt("solve", "question", "options")

    def calls(self) -> list[Calls]:
        return [Calls(self.model, count=MAJORITY, prompt_tokens=USUAL_PROMPT_TOKENS)]

    async def __call__(self, quiz: Quiz) -> list[Quiz]:
        votes: list[str] = []
        right = 0
        while right < MAJORITY and len(votes) - right < MAJORITY:
            votes.append(await self._vote(quiz, len(votes)))
            right = votes.count(quiz.answer)
        quiz = replace(quiz, solver_votes=votes, solver_agreement=right / len(votes))
        if right >= MAJORITY:
            return [quiz]
        reason = "solver_unreadable" if votes.count(UNREADABLE) >= MAJORITY else "solver_disagrees"
        return [quiz.rejected(Rejected(reason, f"the key is {quiz.answer}; the solver said {', '.join(votes)}"))]

    async def _vote(self, quiz: Quiz, number: int) -> str:
        """A new order for each vote, so that a favourite letter cannot make a majority."""
        order = list(range(len(quiz.options)))
        random.Random(f"{self.seed} {number} {quiz.question}").shuffle(order)
        shown = reorder(quiz, order)
        messages = self.prompt.messages(question=shown.question, options=shown.lettered_options)
        try:
            vote = await self.model.ask(
                messages, parse=partial(vote_in, options=shown.options), draws=DRAWS, first_draw=number * DRAWS
            )
        except Rejected as verdict:
            if verdict.reason == "content_filter":
                raise
            return UNREADABLE
        return LETTERS[order[LETTERS.index(vote)]] if len(vote) == 1 else vote
