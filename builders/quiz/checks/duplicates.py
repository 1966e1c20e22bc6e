"""Says when two questions ask the same."""

import re

from builders.quiz.latex import canonical
from builders.quiz.types import Question

LEANS_ON_OPTIONS = re.compile(  # "Which of the following holds?"
    r"\b(?:which|following|below|these|select|choose|pick|except|true|false|(?:in)?correct(?:ly)?|wrong|holds?"
    r"|statements?|options?|odd one|an example)\b"
)
ASKS = re.compile(r"\?|\b(?:what is|find|compute|calculate|evaluate|solve|determine|simplify)\b")  # not "Enzymes are"


def duplicate_keys(question: Question) -> list[str]:
    """Two questions are duplicates if they share a key. Layout, LaTeX spelling and the case of prose do not count."""
    stem = canonical(question.question)
    lower_case = question.question.lower()
    if ASKS.search(lower_case) and not LEANS_ON_OPTIONS.search(lower_case):
        return [stem]
    options = [canonical(option) for option in question.options]
    return [f"{stem}\n{options[question.key]}", "\n".join([stem, *sorted(options)])]
