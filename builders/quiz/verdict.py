"""The judge's six-point review: the form that it is asked for in, and how it is read."""

import re
from typing import Annotated, Any, Literal, get_args

import msgspec

from builders.errors import Unreadable
from builders.models.reasoning import verdict_text
from builders.models.types import Reply
from builders.quiz.lenient_json import loads
from builders.quiz.parse import make_question
from builders.quiz.types import LETTERS, Question

Quality = Literal["excellent", "good", "fair", "poor"]
Severity = Literal["critical", "major", "minor"]
OTHER_SEVERITIES = {"none": "minor", "low": "minor", "medium": "major", "moderate": "major", "high": "critical"}
POINTS = ["clarity", "option_quality", "answer_correctness", "answer_uniqueness"]
POINTS += ["explanation_accuracy", "mathematical_accuracy"]
NO_OTHER_ANSWER = ("", "null", "none", "n/a")
KEY_CONFIRMED = re.compile(r"^([A-J]) \((the key|as given|correct|unchanged)( is (correct|right))?\)$")  # "B (the key)"


class Issue(msgspec.Struct):
    """One fault."""

    severity: Severity
    type: str = ""
    description: str = ""


class Verdict(msgspec.Struct):
    """The review of one question."""

    overall_quality: Quality
    confidence: Annotated[float, msgspec.Meta(ge=1, le=10)]
    issues: list[Issue]
    correct_answer: str | int | float | list[str] | None = None
    suggestions: Any = None

    @property
    def approves(self) -> bool:
        return self.overall_quality in ("excellent", "good")

    @property
    def suggestion(self) -> str:
        return joined(self.suggestions or "", " ")

    def other_answer(self, question: Question) -> str | None:
        """The judge's answer, where it is not the key. Judges often repeat the key instead of writing null."""
        given = KEY_CONFIRMED.sub(r"\1", joined(self.correct_answer, " and ").strip())
        if given.lower() in NO_OTHER_ANSWER:
            return None
        options = dict(zip(LETTERS, question.options, strict=False))
        answer = make_question(question.question, options, given, "", ()).answer
        return None if answer == question.answer else answer


def joined(value: object, separator: str) -> str:
    return separator.join(map(str, value)) if isinstance(value, list) else str(value)


def strict_object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}


def one_of(values: Any) -> dict[str, Any]:
    return {"type": "string", "enum": list(values)}


def schema(options: int) -> dict[str, Any]:
    issue = strict_object(type=one_of(POINTS), severity=one_of(get_args(Severity)), description={"type": "string"})
    return strict_object(  # the findings come before the rating that rests on them
        issues={"type": "array", "items": issue, "maxItems": len(POINTS)},
        correct_answer={"anyOf": [{"type": "null"}, one_of([*LETTERS[:options], "no option", "several"])]},
        suggestions={"type": "string"},
        overall_quality=one_of(get_args(Quality)),
        confidence={"type": "integer", "enum": list(range(1, 11))},
    )


def read_verdict(reply: Reply) -> Verdict:
    text = verdict_text(reply)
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
    except ValueError, TypeError, KeyError, AttributeError:
        raise Unreadable("judge_unreadable", "the reply holds no whole verdict") from None
