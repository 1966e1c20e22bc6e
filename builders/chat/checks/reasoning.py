"""Checks that a reply's reasoning is reasoning, and stays out of the answer."""

import re

from builders.chat.types import Draft
from builders.errors import Rejected

WORD = re.compile(r"[^\W\d_]{2}")
REASONING_TAG = re.compile(r"</?(?:think|thinking|thought|reasoning|analysis|scratchpad)>|\[/?THINK\]", re.IGNORECASE)
# How a model talks to itself about the task: "the user wants", "I should stay in character"
PLANNING = re.compile(r"he user(?<=\b[Tt]he user)\b(?! (?:of|manual|guide|interface)\b)")
INTENTION = r"\b(?:I|We)(?: should| need to| must| have to| will|['’]ll)"
PLANNING_A_ROLE = re.compile(rf"{INTENTION} (?:\w+ )?in character\b")
PLANNING_AS = re.compile(rf"{INTENTION} (?:respond|reply) as [A-Z]\w*")  # "We need to respond as Mira"
SHORTEST_LEAK = 30  # characters
MOSTLY = 0.9


def has_reasoning(reasoning: str) -> bool:
    return bool(WORD.search(reasoning))


def reasoning_is_answer(draft: Draft) -> Rejected | None:
    """Reasoning may well draft the whole answer, so long as it does more."""
    shorter, longer = sorted((draft.reasoning, draft.answer), key=len)
    if len(shorter) < MOSTLY * len(longer) - 2:
        return None
    core = shorter.strip('"“”*. ').casefold()
    if core and core in longer.casefold():
        return Rejected("reasoning_is_answer", "the reasoning only repeats the reply")
    return None


def leaked_reasoning(draft: Draft) -> Rejected | None:
    answer = draft.answer
    for mark, pattern in (("<", REASONING_TAG), ("[", REASONING_TAG), ("he user", PLANNING)):
        match = mark in answer and pattern.search(answer)
        if match and not is_usual(pattern, draft):
            return Rejected("leaked_reasoning", f"the reply has {answer[max(0, match.start() - 1) :][:40]!r}")
    match = "in character" in answer and PLANNING_A_ROLE.search(answer)
    match = match or (("respond as" in answer or "reply as" in answer) and PLANNING_AS.search(answer))
    if match:
        return Rejected("leaked_reasoning", f"the reply has {match[0]!r}")
    if len(draft.reasoning) >= SHORTEST_LEAK and draft.reasoning in answer:
        return Rejected("leaked_reasoning", "the reply holds all of the reasoning")
    return None


def is_usual(pattern: re.Pattern[str], draft: Draft) -> bool:
    """The system prompt doesn't count: it speaks of "the user" where no character would."""
    return any(map(pattern.search, [*draft.model_turns(), draft.last_user_turn()]))
