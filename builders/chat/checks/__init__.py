"""The checks on a new reply. Each takes a `Draft` and returns a `Rejected` or None.

They run on every draw, so each starts with a test that costs next to nothing, and reads the chat only after a hit.
What the source's own model turns do is no fault.
"""

from collections.abc import Callable, Iterable

from builders.chat.checks.language import other_language
from builders.chat.checks.reasoning import leaked_reasoning, reasoning_is_answer
from builders.chat.checks.repeats import copied_turn, looping
from builders.chat.checks.text import control_token, placeholder, says_nothing, undecoded, unfinished
from builders.chat.checks.voice import menu, out_of_character, speaks_for_other, speaks_for_user
from builders.chat.types import Draft
from builders.errors import InputError, Rejected

Check = Callable[[Draft], Rejected | None]

CHECKS: list[Check] = [  # the first fault is the reason, so the plainest come first
    looping,
    control_token,
    undecoded,
    says_nothing,
    placeholder,
    reasoning_is_answer,
    leaked_reasoning,
    speaks_for_user,
    speaks_for_other,
    menu,
    out_of_character,
    other_language,
    copied_turn,
    unfinished,
]
# Faults that no later text can mend, so a streamed draw can stop at them.
EARLY_CHECKS: list[Check] = [looping, control_token, speaks_for_user, speaks_for_other]


def first_fault(checks: Iterable[Check], draft: Draft) -> Rejected | None:
    for check in checks:
        fault = check(draft)
        if fault is None:
            continue
        if not isinstance(fault, Rejected):
            raise InputError(f"The check {check!r} returned {fault!r}. Return Rejected(reason, detail) or None.")
        return fault
    return None
