"""The checks on a question that need no model. Each rejects only when it is sure: meaning is for solver and judge."""

from collections.abc import Callable

from builders.errors import Rejected
from builders.quiz.checks.arithmetic import false_arithmetic
from builders.quiz.checks.conclusion import explanation_disagrees
from builders.quiz.checks.duplicates import duplicate_keys
from builders.quiz.checks.equal import equal_options
from builders.quiz.checks.form import bad_key, giveaway, identical_options, malformed
from builders.quiz.checks.markup import broken_latex
from builders.quiz.checks.standalone import not_standalone
from builders.quiz.types import Question

# In order: each may rely on those before it, and the first rejection is the verdict.
CHECKS: list[Callable[[Question], Rejected | None]] = [
    malformed,
    identical_options,
    bad_key,
    broken_latex,
    not_standalone,
    giveaway,
    equal_options,
    false_arithmetic,
    explanation_disagrees,
]

__all__ = ["CHECKS", "duplicate_keys"]
