"""Takes questions through every check, the cheapest first, so that no call is paid for a question already lost."""

import asyncio
from collections import Counter
from collections.abc import Awaitable

from builders.errors import Failed, Rejected
from builders.quiz.checks import check, duplicate_keys
from builders.quiz.judge import Judge
from builders.quiz.overlap import Overlap
from builders.quiz.rows import Row, columns, question_of
from builders.quiz.solver import MAJORITY, Solver
from builders.run.build import Build

USUAL_PROMPT_TOKENS = {"solver": 200, "judge": 750}


def rejected(row: Row, verdict: Rejected) -> Row:
    return row | {"reason": verdict.reason, "detail": verdict.detail}


class Review:
    def __init__(self, build: Build, excluded: Overlap, solver: Solver | None, judge: Judge | None) -> None:
        self.build, self.excluded, self.solver, self.judge = build, excluded, solver, judge
        self.stems: dict[str, str] = {}  # to the id of the row that has it
        self.ids = Counter[str]()
        self.last_screened: asyncio.Event | None = None

    async def of(self, drafts: Awaitable[list[Row]]) -> list[Row]:
        """The verdicts on one item's rows.

        Items are screened in the order in which they began. Which of two duplicates stays must not depend on which
        reply came first.
        """
        before, self.last_screened = self.last_screened, (screened := asyncio.Event())
        try:
            rows = await drafts
            self.build.tally.entered += len(rows) - 1  # the item was counted as one
            if before:
                await before.wait()
            rows = [self._screen(row) for row in rows]
        finally:
            screened.set()
        return await self.build.verdicts(map(self._ask_models, rows))

    def existing(self, rows: list[Row]) -> list[Row]:
        async def given(index: int) -> list[Row]:
            return [rows[index]]

        self.build.tally.entered += len(rows)
        kinds = columns(rejected=True, source_line=True)
        return self.build.map("questions", range(len(rows)), lambda index: self.of(given(index)), **kinds).to_list()

    def forecast(self, questions: float, after_solver: bool = False) -> None:
        """Count the calls for questions that a dry run does not get to."""
        if self.solver and not after_solver:
            self.solver.stage.forecast(questions * MAJORITY, USUAL_PROMPT_TOKENS["solver"])
        if self.judge:
            self.judge.stage.forecast(questions, USUAL_PROMPT_TOKENS["judge"])

    def _screen(self, row: Row) -> Row:
        self.ids[row["id"]] += 1
        if (copy := self.ids[row["id"]]) > 1:
            row["id"] += f"-{copy}"
        if row.get("reason"):
            return row
        try:
            check(question := question_of(row))
            if item := self.excluded.find(question):
                raise Rejected("contaminated", f"overlaps {item}")
            keys = duplicate_keys(question)
            if first := next((self.stems[key] for key in keys if key in self.stems), None):
                raise Rejected("duplicate", f"asks the same as {first}")
            self.stems.update((key, row["id"]) for key in keys)
        except Rejected as verdict:
            return rejected(row, verdict)
        return row

    async def _ask_models(self, row: Row) -> Row:
        reviewers: list[Solver | Judge] = [it for it in (self.solver, self.judge) if it and not row.get("reason")]
        for reviewer in reviewers:
            try:
                await reviewer.review(question_of(row), row)
            except Rejected as verdict:
                return rejected(row, verdict)
            except Failed as failure:
                if self.solver and reviewer is self.solver:
                    self.solver.stage.forecast(MAJORITY - 1, USUAL_PROMPT_TOKENS["solver"])
                    self.forecast(1, after_solver=True)
                return row | self.build.give_up_on(row["id"], failure)
        return row
