"""Separates reasoning from the answer, however the server delivered it, and tells a whole reply from a broken one."""

from builders.errors import Rejected
from builders.models.types import BAD_ROLES, TOO_LONG, Reply

OPEN, CLOSE = "<think>", "</think>"
OTHER_TAGS = (("<thinking>", "</thinking>"), ("[THINK]", "[/THINK]"))
LOOP_REPEATS, LOOP_CHARS, LONGEST_PERIOD = 4, 200, 2000
UNFINISHED = {
    TOO_LONG: (TOO_LONG, "the prompt is longer than the model's context"),
    BAD_ROLES: (BAD_ROLES, "the model's chat template does not take this order of roles"),
    "length": ("cut_off", "the reply reached the token limit"),
    "repetition": ("looping", "the reply repeats itself"),
    "content_filter": ("content_filter", "the provider withheld the reply"),
}


def split_inline(text: str) -> tuple[str, str]:
    """Reasoning and answer. Many templates put the opening tag in the prompt, so the closing one decides."""
    text = text.strip()
    opening, closing = next((pair for pair in OTHER_TAGS if text.startswith(pair[0])), (OPEN, CLOSE))
    end = text.rfind(closing)
    while end > 0 and text[end - 1] == text[end + len(closing) :][:1] == "`":  # spoken of, not used
        end = text.rfind(closing, 0, end)
    if end >= 0:
        return text[:end].replace(opening, "").replace(closing, "").strip(), text[end + len(closing) :].strip()
    return (text.removeprefix(opening).strip(), "") if text.startswith(opening) else ("", text)


def split(reply: Reply) -> tuple[str, str]:
    inline, answer = split_inline(reply.content)
    field = reply.reasoning.replace(OPEN, "").replace(CLOSE, "").strip()
    if field in inline or inline in field:
        return max(field, inline, key=len), answer
    return f"{field}\n\n{inline}", answer


def whole(reply: Reply) -> tuple[str, str]:
    """Reasoning and answer of a reply that came to its end. Raises `Rejected` for any other."""
    if reply.finish in UNFINISHED:
        raise Rejected(*UNFINISHED[reply.finish])
    reasoning, answer = split(reply)
    if OPEN in answer.replace(f"`{OPEN}`", "") or (reasoning and not answer):
        raise Rejected("still_thinking", "the reply never got past its reasoning")
    if not answer:
        raise Rejected("empty", "the reply has no text")
    return reasoning, answer


def loops(text: str) -> bool:
    """Whether some stretch repeats back to back for longer than any refrain would."""
    for start in range(0, len(text) - LOOP_CHARS, LOOP_CHARS // 2):
        again = text.find(text[start : start + 40], start + 1, start + LONGEST_PERIOD)
        span = max((again - start) * (LOOP_REPEATS - 1), LOOP_CHARS)
        if again > 0 and text[start : start + span] == text[again : again + span]:
            return True
    return False
