"""Removes what a model puts around a sound reply, which is cheaper than drawing it again."""

import re

from builders.chat.names import known_as, label
from builders.chat.types import Draft

# "<answer>…</answer>", or either half: a template may have written the first, and a server may stop at the second
OUTER_TAG = re.compile(r"\A<(?:answer|response|reply|output)>|</(?:answer|response|reply|output)>\Z", re.IGNORECASE)
FENCED = re.compile(r"```(?:text|markdown|md)?\n(?P<inside>(?:(?!```).)*)\n```", re.DOTALL)
LEFT_AT_THE_END = (
    "</think>",
    "<|im_end|>",
    "<|eot_id|>",
    "<|endoftext|>",
    "<|end|>",
    "<|return|>",
    "<end_of_turn>",
    "<turn|>",
    "<｜end▁of▁sentence｜>",
    "</s>",
)


def unwrapped(draft: Draft) -> str:
    """The answer without an end token, tags or a fence around it, or the speaker's name in front."""
    answer = draft.answer
    while answer.endswith(LEFT_AT_THE_END):
        answer = answer[: answer.rindex("<")].rstrip()
    may_be_tagged = answer.startswith("<") or answer.endswith(">")
    if may_be_tagged and not any(map(OUTER_TAG.search, draft.model_turns())):
        answer = OUTER_TAG.sub("", answer).strip()
    fenced = FENCED.fullmatch(answer)
    if fenced and not any(map(FENCED.fullmatch, draft.model_turns())):
        answer = fenced["inside"].strip()
    own_label = label((*known_as((draft.speaker,), (*draft.users, *draft.others)), "Assistant"))
    if own_label.match(f"\n{answer}") and not labels_its_turns(draft, own_label):
        answer = own_label.sub(without_name, f"\n{answer}").strip()
    return answer


def without_name(match: re.Match[str]) -> str:
    """What stays of a label: its stage direction, and emphasis that goes on over the speech."""
    left = "\n"
    emphasis = match["emphasis"]
    if emphasis and match[0].count(emphasis) % 2:  # "**Mira: Sit.**"
        left += emphasis
    if match["direction"]:
        left += f"{match['direction']} "
    return left


def labels_its_turns(draft: Draft, own_label: re.Pattern[str]) -> bool:
    if draft.others:  # in a group the labels in the history are ours
        return False
    turns = draft.model_turns()
    return bool(turns) and all(own_label.match(f"\n{turn}") for turn in turns[-2:])
