"""Rewrites the answers of an instruction set, keeps those that a judge prefers to the old ones, and publishes them."""

import sys
from dataclasses import dataclass, replace
from pathlib import Path

import builders as b

WRITER = b.Role("writer", usual_tokens=300, sampling={"temperature": 0.7})
JUDGE = b.Role("judge", usual_tokens=80, sampling={"temperature": 0.2})


class Settings(b.Settings, kw_only=True):
    """Each field is also a flag."""

    NAME = "answers"
    ROLES = (WRITER, JUDGE)
    PROMPTS = Path(__file__).with_name("prompts")

    writer: str = "vllm:Qwen/Qwen2.5-7B-Instruct"
    judge: str = "openai:gpt-5.4"


@dataclass(frozen=True)
class Answer(b.Row):
    """A row in Alpaca's columns, with its new answer."""

    instruction: str
    output: str
    input: str = ""
    rewritten: str = ""


class Rewrite(b.Ask):
    """Has the writer improve the answer."""

    async def __call__(self, row: Answer) -> list[Answer]:
        return [replace(row, rewritten=await self.model.ask(self.prompt.messages(row=row)))]


def read_verdict(reply: b.Reply) -> bool:
    last_word = b.verdict_text(reply).split()[-1].strip("*.").upper()
    if last_word not in ("KEEP", "DISCARD"):
        raise b.Unreadable("judge_unreadable", "the reply does not end in KEEP or DISCARD")
    return last_word == "KEEP"


class Judge(b.Ask):
    """Rejects a new answer that is wrong, or worse than the old one."""

    async def __call__(self, row: Answer) -> list[Answer]:
        if not await self.model.ask(self.prompt.messages(row=row), parse=read_verdict):
            raise b.Rejected("judged_worse", "the judge would discard the new answer")
        return [row]


def is_unchanged(row: Answer) -> b.Rejected | None:
    return b.Rejected("unchanged", "the new answer is the old one") if row.rewritten == row.output else None


def recipe(run: b.Run, settings: Settings) -> None:
    steps = [Rewrite(run, WRITER, "rewrite"), b.Checks([is_unchanged]), Judge(run, JUDGE, "compare")]
    answers = run.map(run.read(Answer), *steps, into=Answer)
    run.publish({"train": b.kept(answers)}, b.rejected(answers))


if __name__ == "__main__":
    sys.exit(b.run_command(recipe, Settings, __doc__))
