"""Has a model answer a question blind, until a majority of three is settled."""

import random
from dataclasses import replace
from functools import partial

from builders.errors import Rejected, Unreadable
from builders.models.reasoning import verdict_text
from builders.models.types import Reply
from builders.quiz.order import can_reorder, reorder
from builders.quiz.rows import Quiz
from builders.quiz.settings import SOLVER
from builders.quiz.types import LETTERS
from builders.quiz.votes import read_vote
from builders.run.run import Run
from builders.run.steps import Calls, Step

MAJORITY = 2
DRAWS = 3
USUAL_PROMPT_TOKENS = 200
UNREADABLE = "unreadable"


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
        blind = replace(quiz, explanation="")
        if can_reorder(blind):
            random.Random(f"{self.seed} {number} {quiz.question}").shuffle(order)
        shown = reorder(blind, order)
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
