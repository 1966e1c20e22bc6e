"""The judge's six-point review, and the rule that turns it into a verdict."""

import re
from contextlib import suppress
from typing import Annotated, Any, Literal, get_args

import msgspec

from builders.errors import Rejected
from builders.models.reasoning import whole
from builders.models.stage import Stage
from builders.quiz.escapes import loads
from builders.quiz.parse import make_question
from builders.quiz.rows import Row
from builders.quiz.types import LETTERS, Question
from builders.run.build import Build

DRAWS, CONFIDENT = 3, 7
Quality = Literal["excellent", "good", "fair", "poor"]
Severity = Literal["critical", "major", "minor"]
OTHER_SEVERITIES = {"none": "minor", "low": "minor", "medium": "major", "moderate": "major", "high": "critical"}
POINTS = ["clarity", "option_quality", "answer_correctness", "answer_uniqueness"]
POINTS += ["explanation_accuracy", "mathematical_accuracy"]


class Issue(msgspec.Struct):
    severity: Severity
    type: str = ""
    description: str = ""


class Verdict(msgspec.Struct):
    overall_quality: Quality
    confidence: Annotated[float, msgspec.Meta(ge=1, le=10)]
    issues: list[Issue] | None = None
    correct_answer: str | int | float | list[str] | None = None
    suggestions: Any = None

    @property
    def approves(self) -> bool:
        return self.overall_quality in ("excellent", "good")


def strict_object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def schema(options: int) -> dict[str, Any]:
    def one_of(values: Any) -> dict[str, Any]:
        return {"type": "string", "enum": list(values)}

    issue = strict_object(type=one_of(POINTS), severity=one_of(get_args(Severity)), description={"type": "string"})
    return strict_object(  # the findings come before the rating that rests on them
        issues={"type": "array", "items": issue, "maxItems": len(POINTS)},
        correct_answer={"anyOf": [{"type": "null"}, one_of([*LETTERS[:options], "no option", "several"])]},
        suggestions={"type": "string"},
        overall_quality=one_of(get_args(Quality)),
        confidence={"type": "integer", "enum": list(range(1, 11))},
    )


def read_verdict(text: str) -> Verdict:
    """Raises ValueError unless the text holds a whole verdict."""
    try:
        fields = loads(text)
        fields["overall_quality"] = fields["overall_quality"].strip().lower()
        fields["confidence"] = str(fields["confidence"]).removesuffix("/10")
        if str(fields.get("issues")).lower() in ("none", ""):
            fields["issues"] = []
        for issue in fields["issues"]:
            severity = issue["severity"].strip().lower()
            issue["severity"] = OTHER_SEVERITIES.get(severity, severity)
        return msgspec.convert(fields, Verdict, strict=False)
    except (TypeError, KeyError, AttributeError) as error:
        raise ValueError(error) from None


def other_answer(verdict: Verdict, question: Question) -> str | None:
    """The judge's answer, where it is not the key. Judges often repeat the key instead of writing null."""
    named = verdict.correct_answer
    given = " and ".join(named) if isinstance(named, list) else "" if named is None else str(named).strip()
    given = re.sub(r"^([A-J]) \((the key|as given|correct|unchanged)( is (correct|right))?\)$", r"\1", given)
    if re.fullmatch("|null|none|n/a", given, re.I):
        return None
    options = dict(zip(LETTERS, question.options, strict=False))
    answer = make_question(question.question, options, given, "", ()).answer
    return None if answer == question.answer else answer


class Judge:
    def __init__(self, build: Build, stage: Stage) -> None:
        self.stage = stage
        self.prompt = build.prompt("judge", "concept", "question", "options", "answer", "explanation")

    async def review(self, question: Question, row: Row) -> None:
        """Write the verdict into `row`. Raises `Rejected` unless the question is to be kept."""
        verdict = await self._ask(question, row, 0)
        if not verdict.approves and verdict.confidence < CONFIDENT:
            verdict = await self._ask(question, row, 1)
        if not verdict.approves:
            remarks = " ".join(issue.description for issue in verdict.issues or [])
            raise Rejected("judge_low_quality", f"rated {verdict.overall_quality}. {remarks}".strip())

    async def _ask(self, question: Question, row: Row, opinion: int) -> Verdict:
        messages = self.prompt.messages(
            concept=row["concept_text"],
            question=question.question,
            options=question.lettered_options,
            answer=question.answer,
            explanation=question.explanation,
        )
        shape, verdict = schema(len(question.options)), None
        for draw in range(DRAWS):
            reply = await self.stage.ask(messages, opinion * DRAWS + draw, shape=shape, prefix=row["concept_id"])
            with suppress(Rejected, ValueError):
                verdict = read_verdict(whole(reply)[1])
                break
        if not verdict:
            raise Rejected("judge_unreadable", f"no verdict in {DRAWS} draws ({reply.finish}): {reply.content[:300]}")
        issues, hints = verdict.issues or [], verdict.suggestions or ""
        row.update(
            judge_quality=verdict.overall_quality,
            judge_confidence=int(verdict.confidence),
            judge_issues=msgspec.to_builtins(issues),
            judge_answer=other_answer(verdict, question),
            judge_suggestions=" ".join(map(str, hints)) if isinstance(hints, list) else str(hints),
        )
        if row["judge_answer"]:
            raise Rejected("judge_other_answer", f"the key is {question.answer}; the judge says {row['judge_answer']}")
        if critical := [issue for issue in issues if issue.severity == "critical"]:
            raise Rejected("judge_critical", f"{critical[0].type}: {critical[0].description}")
        return verdict
