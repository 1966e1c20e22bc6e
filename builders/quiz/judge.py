"""The rule that turns the judge's review into a verdict."""

from dataclasses import replace

import msgspec

from builders.errors import Rejected
from builders.models.model import NoGoodDraw
from builders.quiz.rows import Quiz
from builders.quiz.settings import JUDGE
from builders.quiz.verdict import Verdict, read_verdict, schema
from builders.run.run import Run
from builders.run.steps import Calls, Step

DRAWS = 3
CONFIDENT = 7
USUAL_PROMPT_TOKENS = 750


class Judge(Step):
    """Rejects for another answer, a critical issue or a low rating. An unsure low rating gets a second opinion."""

    def __init__(self, run: Run) -> None:
        self.model = run.model(JUDGE)
        self.prompt = run.prompt("judge", "concept", "question", "options", "answer", "explanation")

    def calls(self) -> list[Calls]:
        return [Calls(self.model, prompt_tokens=USUAL_PROMPT_TOKENS)]

    async def __call__(self, quiz: Quiz) -> list[Quiz]:
        verdict = await self._ask(quiz, opinion=0)
        if not fault_in(verdict, quiz) and not verdict.approves and verdict.confidence < CONFIDENT:
            verdict = await self._ask(quiz, opinion=1)
        quiz = replace(
            quiz,
            judge_quality=verdict.overall_quality,
            judge_confidence=int(verdict.confidence),
            judge_issues=msgspec.to_builtins(verdict.issues),
            judge_answer=verdict.other_answer(quiz),
            judge_suggestions=verdict.suggestion,
        )
        rejection = fault_in(verdict, quiz) or low_rating(verdict)
        return [quiz.rejected(rejection) if rejection else quiz]

    async def _ask(self, quiz: Quiz, opinion: int) -> Verdict:
        messages = self.prompt.messages(
            concept=quiz.concept_text,
            question=quiz.question,
            options=quiz.lettered_options,
            answer=quiz.answer,
            explanation=quiz.explanation,
        )
        try:
            return await self.model.ask(
                messages,
                parse=read_verdict,
                draws=DRAWS,
                first_draw=opinion * DRAWS,
                shape=schema(len(quiz.options)),
                prefix=quiz.concept_id,
            )
        except NoGoodDraw as last:
            if last.reason == "content_filter":
                raise
            detail = f"no verdict in {DRAWS} draws ({last.reply.finish}): {last.reply.content[:300]}"
            raise Rejected("judge_unreadable", detail) from None


def fault_in(verdict: Verdict, quiz: Quiz) -> Rejected | None:
    """What rejects a question whatever its rating."""
    answer = verdict.other_answer(quiz)
    if answer:
        return Rejected("judge_other_answer", f"the key is {quiz.answer}; the judge says {answer}")
    for issue in verdict.issues:
        if issue.severity == "critical":
            return Rejected("judge_critical", f"{issue.type}: {issue.description}")
    return None


def low_rating(verdict: Verdict) -> Rejected | None:
    if verdict.approves:
        return None
    remarks = " ".join(issue.description for issue in verdict.issues)
    return Rejected("judge_low_quality", f"rated {verdict.overall_quality}. {remarks}".strip())
