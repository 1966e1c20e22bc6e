"""Has a model answer a question blind. A first vote for the key settles it; otherwise the key needs two of three."""

from dataclasses import replace
from functools import partial

from builders.errors import Rejected, Unreadable
from builders.models.reasoning import verdict_text
from builders.models.types import Reply
from builders.quiz.order import reorder, shuffled_order
from builders.quiz.rows import Quiz
from builders.quiz.settings import SOLVER
from builders.quiz.types import LETTERS, Question
from builders.quiz.votes import read_vote
from builders.run.changes import UNNOTED_RELEASE, first_release
from builders.run.run import Run
from builders.run.steps import Calls, Step

MAJORITY = 2
DRAWS = 3
USUAL_VOTES = 1.4
USUAL_PROMPT_TOKENS = 200
UNREADABLE = "unreadable"


def vote_in(reply: Reply, options: tuple[str, ...]) -> str:
    vote = read_vote(verdict_text(reply), options)
    if not vote:
        raise Unreadable("solver_unreadable", "the reply names no option")
    return vote


def confirms(votes: list[str], key: str, *, trusts_first_vote: bool) -> bool | None:
    """None while another vote is needed."""
    if votes.count(key) >= MAJORITY or (trusts_first_vote and votes == [key]):
        return True
    if len(votes) - votes.count(key) >= MAJORITY:
        return False
    return None


class SolveBlind(Step):
    """Rejects a question whose key the solver does not find."""

    def __init__(self, run: Run) -> None:
        self.model = run.model(SOLVER)
        self.seed = run.settings.seed
        # A build that was begun with a majority for every question keeps the verdicts that it has.
        self.trusts_first_vote = first_release(run.journal) != UNNOTED_RELEASE
        self.prompt = run.prompt("solve", "question", "options")

    def calls(self) -> list[Calls]:
        votes = USUAL_VOTES if self.trusts_first_vote else MAJORITY
        return [Calls(self.model, count=votes, prompt_tokens=USUAL_PROMPT_TOKENS)]

    async def __call__(self, quiz: Quiz) -> list[Quiz]:
        votes: list[str] = []
        is_confirmed = None
        while is_confirmed is None:
            votes.append(await self._vote(quiz, len(votes)))
            is_confirmed = confirms(votes, quiz.answer, trusts_first_vote=self.trusts_first_vote)
        quiz = replace(quiz, solver_votes=votes, solver_agreement=votes.count(quiz.answer) / len(votes))
        if is_confirmed:
            return [quiz]
        reason = "solver_unreadable" if votes.count(UNREADABLE) >= MAJORITY else "solver_disagrees"
        return [quiz.rejected(Rejected(reason, f"the key is {quiz.answer}; the solver said {', '.join(votes)}"))]

    async def _vote(self, quiz: Quiz, number: int) -> str:
        """A new order for each vote, so that a favourite letter cannot make a majority."""
        blind = Question(quiz.question, quiz.options, quiz.answer, explanation="")
        order = shuffled_order(blind, f"{self.seed} {number} {quiz.question}")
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
