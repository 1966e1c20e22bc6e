"""Removes what a model puts around a sound reply, which is cheaper than drawing it again."""

import re
from functools import lru_cache

from builders.chat.types import Draft

TAGGED = re.compile(r"<(answer|response|reply|output)>(?P<inside>.*)</\1>", re.DOTALL | re.IGNORECASE)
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
    for wrapper in (TAGGED, FENCED):
        match = wrapper.fullmatch(answer)
        if match and not any(map(wrapper.fullmatch, draft.model_turns())):
            answer = match["inside"].strip()
    label = own_label(draft.speaker)
    if label.match(answer) and not labels_its_turns(draft, label):
        answer = label.sub("", answer).strip()
    label = label_with_direction(draft.speaker)
    if draft.speaker and label.match(answer) and not labels_its_turns(draft, label):
        answer = label.sub(r"\g<direction>", answer)
    return answer


@lru_cache(maxsize=4096)
def own_label(speaker: str) -> re.Pattern[str]:
    """A line's opening "Mira:", "**Mira:**", "**Mira**:" or "Assistant:"."""
    name = "|".join(map(re.escape, filter(None, (speaker, "Assistant"))))
    return re.compile(rf"^(?P<bold>\*{{0,2}})(?:{name})(?:[:：](?P=bold)|(?P=bold)[:：])\s*", re.MULTILINE | re.I)


@lru_cache(maxsize=4096)
def label_with_direction(speaker: str) -> re.Pattern[str]:
    """A script's "Mira (smiling):", or the same before quoted speech with no colon."""
    name = rf"\*{{0,2}}{re.escape(speaker)}\*{{0,2}}"
    return re.compile(
        rf"^{name} (?P<direction>\([^()\n]*\))(?:\*{{0,2}}[:：](?:\*\*)?|(?=\s+[\"“]))", re.MULTILINE | re.I
    )


def labels_its_turns(draft: Draft, label: re.Pattern[str]) -> bool:
    if draft.others:  # in a group the labels in the history are ours
        return False
    turns = draft.model_turns()
    return bool(turns) and all(map(label.match, turns[-2:]))
