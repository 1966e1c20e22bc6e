"""Compares the solver's voting rules on a real model.

SOLVER is an `openai:NAME@URL` model, and QUIZZES a JSONL file of sound questions: `question`, `options` and `answer`.
The solver is blind, so its votes on a question also show which of the three wrong keys it would have caught.
"""

import asyncio
import json
import os
from pathlib import Path
from statistics import mean

from openai import AsyncOpenAI

from builders.models.settings import Spec
from builders.quiz.order import reorder, shuffled_order
from builders.quiz.settings import SOLVER
from builders.quiz.solver import confirms
from builders.quiz.types import LETTERS, Question
from builders.quiz.votes import read_vote
from builders.templates import PROMPTS, Prompt
from tests.helpers import ROOT

AT_ONCE = 8
NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}


async def vote(client, model, prompt, question, number):
    """What the solver chose, in the question's own letters, and the tokens that it wrote."""
    order = shuffled_order(question, f"0 {number} {question.question}")
    shown = reorder(question, order)
    reply = await client.chat.completions.create(
        model=model,
        messages=prompt.messages(question=shown.question, options=shown.lettered_options),
        max_tokens=SOLVER.max_tokens,
        seed=number,
        extra_body=NO_THINKING,
        **SOLVER.sampling,
    )
    choice = read_vote(reply.choices[0].message.content, shown.options) or "unreadable"
    if len(choice) == 1:
        choice = LETTERS[order[LETTERS.index(choice)]]
    return choice, reply.usage.completion_tokens


async def all_votes(questions):
    """Two votes a question, and a third where they differ, settle both rules for every key."""
    spec = Spec.parse(os.environ["SOLVER"], "solver")
    prompt = Prompt("solve", [PROMPTS], ["question", "options"])
    slots = asyncio.Semaphore(AT_ONCE)

    async def votes_on(question):
        async with slots:
            votes = [await vote(client, spec.model, prompt, question, number) for number in range(2)]
            if votes[0][0] != votes[1][0]:
                votes.append(await vote(client, spec.model, prompt, question, 2))
            return votes

    async with AsyncOpenAI(base_url=spec.urls[0], api_key="none", timeout=None) as client:
        return await asyncio.gather(*map(votes_on, questions))


def outcome(votes, key, first_settles):
    """Whether a question with this key is kept, and the tokens spent to decide."""
    choices = []
    spent = 0
    for choice, tokens in votes:
        choices.append(choice)
        spent += tokens
        is_kept = confirms(choices, key, trusts_first_vote=first_settles)
        if is_kept is not None:
            break
    return is_kept, spent


def solver():
    rows = map(json.loads, Path(ROOT, os.environ["QUIZZES"]).read_text().splitlines())
    questions = [Question(row["question"], tuple(row["options"]), row["answer"], explanation="") for row in rows]
    voted = list(zip(questions, asyncio.run(all_votes(questions)), strict=True))
    for rule, first_settles in (("a first vote for the key settles", True), ("two of three", False)):
        sound = [outcome(votes, question.answer, first_settles) for question, votes in voted]
        caught = [
            not outcome(votes, key, first_settles)[0]
            for question, votes in voted
            for key in LETTERS[: len(question.options)]
            if key != question.answer
        ]
        yield (
            f"{rule}: {mean(is_kept for is_kept, _ in sound):.1%} of {len(sound)} kept, "
            f"{mean(caught):.1%} of {len(caught)} wrong keys caught, "
            f"{mean(tokens for _, tokens in sound):.0f} tokens a question"
        )
