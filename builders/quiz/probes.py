"""What else the solver is asked about a question. No probe rejects a row."""

import asyncio
from dataclasses import replace

from builders.errors import Rejected
from builders.models.model import Model
from builders.models.reasoning import verdict_text
from builders.models.types import Message
from builders.quiz.open_form import has_open_form
from builders.quiz.open_reward import compute_score
from builders.quiz.order import reorder, shuffled_order
from builders.quiz.rows import Quiz
from builders.quiz.settings import SOLVER, QuizSettings
from builders.quiz.splits import lot
from builders.quiz.types import Question
from builders.quiz.votes import read_vote
from builders.run.changes import UNNOTED_RELEASE, first_release
from builders.run.rows import Row
from builders.run.run import Run
from builders.run.steps import Calls, Step

USUAL_SAMPLE = 200
USUAL_OPEN_SHARE = 0.3
USUAL_PROMPT_TOKENS = 120


async def probe(model: Model, messages: list[Message], shape: str | None = None) -> str:
    """Empty if the model gives no whole reply. It may well decline a probe, so any words will do."""
    try:
        return await model.ask(messages, parse=verdict_text, draws=1, shape=shape, lenient=True)
    except Rejected:
        return ""


class GuessFromOptions(Step):
    """Shows the solver a sample of the questions without their stems."""

    def __init__(self, run: Run, share: float) -> None:
        self.model = run.model(SOLVER)
        self.prompt = run.prompt("guess", "options")
        self.seed = run.settings.seed
        self.share = share

    def calls(self) -> list[Calls]:
        return [Calls(self.model, prompt_tokens=USUAL_PROMPT_TOKENS)]

    def wants(self, quiz: Quiz) -> bool:
        return lot(str(self.seed), "options only", quiz.id) < self.share

    async def __call__(self, quiz: Quiz) -> list[Quiz]:
        shown = self._shuffled(quiz)
        messages = self.prompt.messages(options=shown.lettered_options)
        answer = await probe(self.model, messages, shape=f"[A-{shown.letters[-1]}]")
        guess = read_vote(answer, shown.options)
        if guess not in shown.letters:
            return [quiz]
        return [replace(quiz, guessed_from_options=guess == shown.answer)]

    def _shuffled(self, quiz: Quiz) -> Question:
        """The generator and the solver may have the same favourite letter."""
        bare = Question("", quiz.options, quiz.answer, "")
        return reorder(bare, shuffled_order(bare, f"{self.seed} options only {quiz.id}"))


class SolveOpen(Step):
    """Shows the solver, without options, the questions whose key is a value."""

    share = USUAL_OPEN_SHARE

    def __init__(self, run: Run) -> None:
        self.model = run.model(SOLVER)
        self.prompt = run.prompt("solve-open", "question")

    def calls(self) -> list[Calls]:
        return [Calls(self.model, prompt_tokens=USUAL_PROMPT_TOKENS)]

    def wants(self, quiz: Quiz) -> bool:
        return has_open_form(quiz)

    async def __call__(self, quiz: Quiz) -> list[Quiz]:
        key = quiz.options[quiz.key]
        answer = await probe(self.model, self.prompt.messages(question=quiz.question))
        if not compute_score("", answer, key):
            return [quiz]
        return [replace(quiz, open_answer=key)]


class WithProbes(Step):
    """Sends the probes together with the solver's first vote, so that they add no batch round and await no judge."""

    def __init__(self, run: Run, settings: QuizSettings, solve: Step, expected_rows: float) -> None:
        self.run = run
        self.solve = solve
        self.probes: list[GuessFromOptions | SolveOpen] = []
        share = sampled_share(run, settings, expected_rows)
        if share:
            self.probes.append(GuessFromOptions(run, share))
        if "open" in settings.chosen_formats:
            self.probes.append(SolveOpen(run))

    def calls(self) -> list[Calls]:
        probing = [replace(call, count=probe.share) for probe in self.probes for call in probe.calls()]
        return [*self.solve.calls(), *probing]

    async def __call__(self, quiz: Quiz) -> list[Row]:
        steps = [self.solve, *(probe for probe in self.probes if probe.wants(quiz))]
        (solved,), *probed = await asyncio.gather(*(self.run.carry(quiz, [step]) for step in steps))
        for (row,) in probed:
            if isinstance(solved, Quiz) and isinstance(row, Quiz):  # the run has counted any that are unfinished
                solved = with_findings(solved, row)
        return [solved]


def with_findings(solved: Quiz, probed: Quiz) -> Quiz:
    if probed.open_answer is not None:
        return replace(solved, open_answer=probed.open_answer)
    if probed.guessed_from_options is not None:
        return replace(solved, guessed_from_options=probed.guessed_from_options)
    return solved


def sampled_share(run: Run, settings: QuizSettings, expected_rows: float) -> float:
    """It never grows in one `--out` unless the user asks, so a build with fewer rows needs no new reply."""
    size = settings.options_only
    if size is None:
        size = 0 if first_release(run.journal) == UNNOTED_RELEASE else USUAL_SAMPLE
    note = f"share of the rows in a sample of {size}"
    share = min(size / max(expected_rows, 1), run.journal.recall(note) or 1)
    run.journal.note(note, share)
    return share
