"""Says when two questions ask the same."""

from builders.quiz.latex import canonical, words_of
from builders.quiz.types import Question

LEANING_WORDS = """which following below these select choose pick except true false correct correctly incorrect wrong
    hold holds statement statements option options odd example"""
LEANS_ON_OPTIONS = frozenset(LEANING_WORDS.split())  # "Which of the following holds?"
ASKS = frozenset({"what", "find", "compute", "calculate", "evaluate", "solve", "determine", "simplify"})


def duplicate_keys(question: Question) -> list[str]:
    """Two questions are duplicates if they share a key. Layout, LaTeX spelling and the case of prose do not count."""
    stem = canonical(question.question)
    words = words_of(question.question)
    is_a_question = "?" in question.question or words & ASKS  # and not the start of a sentence, "Enzymes are"
    if is_a_question and not words & LEANS_ON_OPTIONS:
        return [stem]
    options = [canonical(option) for option in question.options]
    return [f"{stem}\n{options[question.key]}", "\n".join([stem, *sorted(options)])]
