"""Separates reasoning from the answer, however the server delivered it, and tells a whole reply from a broken one."""

import re

from builders.errors import Rejected, Unreadable
from builders.models.types import BAD_ROLES, TOO_LONG, Reply

OPEN = "<think>"
CLOSE = "</think>"
GEMMA_CLOSE = "<channel|>"
MARKS = (
    (OPEN, CLOSE),
    ("<thinking>", "</thinking>"),
    ("<thought>", "</thought>"),
    ("<seed:think>", "</seed:think>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|channel>thought", GEMMA_CLOSE),
)
# gpt-oss: "<|channel|>analysis<|message|>Plan.<|end|><|start|>assistant<|channel|>final<|message|>Hello.<|return|>"
CHANNEL = re.compile(r"(?:<\|start\|>assistant)?<\|channel\|>(\w+)[^<]{0,80}<\|message\|>")
CHANNEL_END = re.compile(r"<\|(?:end|return)\|>\s*$")
# The same from a server that drops special tokens: "analysisPlan.assistantfinalHello."
BARE_ANALYSIS = "analysis"
BARE_FINAL = "assistantfinal"

GOOD_ENDINGS = {"stop", "end_turn", "eos", "eos_token", "stop_sequence", "complete"}
LIMIT_ENDINGS = {"length", "max_tokens", "model_length"}
FILTER_ENDINGS = {"content_filter", "recitation", "safety", "refusal", "prohibited_content", "blocklist", "spii"}

LOOP_REPEATS = 4
LOOP_CHARS = 200
LOOP_PROBE_CHARS = 40
LONGEST_PERIOD = 2000


def split_inline(text: str) -> tuple[str, str]:
    """Reasoning and answer. Many templates put the opening mark in the prompt, so the first closing one decides."""
    text = text.strip()
    if "<|message|>" in text and CHANNEL.search(text):
        return _split_channels(text)
    if text.startswith(BARE_ANALYSIS) and BARE_FINAL in text:
        reasoning, _, answer = text.removeprefix(BARE_ANALYSIS).partition(BARE_FINAL)
        return reasoning.strip(), answer.strip()
    opening, closing = _marks_of(text)
    thoughts: list[str] = []
    while text.startswith(opening) or (not thoughts and _find_mark(text, closing) >= 0):
        end = _find_mark(text, closing)
        if end < 0:
            end = len(text)
        thoughts.append(text[:end].replace(opening, "").strip())
        text = text[end + len(closing) :].strip()
    return "\n\n".join(filter(None, thoughts)), text


def _marks_of(text: str) -> tuple[str, str]:
    for opening, closing in MARKS:
        if text.startswith(opening):
            return opening, closing
    return MARKS[-1] if GEMMA_CLOSE in text else MARKS[0]


def _find_mark(text: str, mark: str) -> int:
    """Where the mark is first used, rather than spoken of in backticks; or -1."""
    at = text.find(mark)
    while at > 0 and text.startswith(f"`{mark}`", at - 1):
        at = text.find(mark, at + 1)
    return at


def _split_channels(text: str) -> tuple[str, str]:
    head, *parts = CHANNEL.split(text)
    thoughts = [CHANNEL_END.sub("", head)]
    answers: list[str] = []
    for channel, message in zip(parts[::2], parts[1::2], strict=True):
        (answers if channel == "final" else thoughts).append(CHANNEL_END.sub("", message))
    return "\n\n".join(thoughts).strip(), "\n\n".join(answers).strip()


def split(reply: Reply) -> tuple[str, str]:
    """Reasoning and answer, whether or not the reply is whole."""
    inline, answer = split_inline(reply.content)
    field = reply.reasoning.replace(OPEN, "").replace(CLOSE, "").strip()
    if field in inline or inline in field:
        return max(field, inline, key=len), answer.removesuffix(CLOSE).rstrip()
    content = reply.content.strip()
    if _find_mark(content, CLOSE) >= 0 and not content.startswith(OPEN):  # the reasoning had ended, so it is a stray
        return field, content.removesuffix(CLOSE).rstrip()
    return f"{field}\n\n{inline}", answer


def has_words(text: str) -> bool:
    return any(map(str.isalnum, text))


def reached_limit(reply: Reply) -> bool:
    return reply.finish.lower() in LIMIT_ENDINGS


def ending_fault(reply: Reply) -> Rejected | None:
    """Why the reply did not come to its end, if it did not."""
    finish = reply.finish.lower()
    if finish in GOOD_ENDINGS:
        return None
    if finish in LIMIT_ENDINGS:
        return Rejected("cut_off", "the reply reached the token limit")
    if finish.partition(":")[0] in FILTER_ENDINGS:
        return Rejected("content_filter", "the provider withheld the reply")
    if finish == TOO_LONG:
        return Rejected(TOO_LONG, "the prompt is longer than the model's context")
    if finish == BAD_ROLES:
        return Rejected(BAD_ROLES, "the model's chat template does not take this order of roles")
    if finish == "repetition":
        return Rejected("looping", "the reply repeats itself")
    return Rejected("cut_off", f"the reply ended with {reply.finish!r}")


def finished_parts(reply: Reply) -> tuple[str, str]:
    """Reasoning and answer of a reply that came to its end. Raises `Rejected` for any other."""
    fault = ending_fault(reply)
    if fault:
        raise fault
    reasoning, answer = split(reply)
    if reasoning and not answer:
        raise Rejected("still_thinking", "the reply never got past its reasoning")
    if _find_mark(answer, OPEN) >= 0 or _find_mark(answer, CLOSE) >= 0:
        raise Rejected("still_thinking", "the answer holds a reasoning mark")
    if not has_words(answer) and not has_words(reasoning):
        raise Unreadable("empty", "the reply has no words")
    return reasoning, answer


def finished_text(reply: Reply) -> str:
    """The answer of a reply that came to its end. Raises `Rejected` for any other."""
    return finished_parts(reply)[1]


def verdict_text(reply: Reply) -> str:
    """As `finished_text`, for verdicts: a reasoning parser takes a constrained reply for reasoning alone."""
    if reply.reasoning.strip() and not reply.content.strip() and not ending_fault(reply):
        return split_inline(reply.reasoning)[1]
    return finished_text(reply)


def loops(text: str) -> bool:
    """Whether some words repeat back to back for longer than any refrain would. A divider has no words."""
    for start in range(0, len(text) - LOOP_CHARS, LOOP_CHARS // 2):
        again = text.find(text[start : start + LOOP_PROBE_CHARS], start + 1, start + LONGEST_PERIOD)
        if again < 0:
            continue
        span = max((again - start) * (LOOP_REPEATS - 1), LOOP_CHARS)
        if text[start : start + span] == text[again : again + span] and has_words(text[start:again]):
            return True
    return False
