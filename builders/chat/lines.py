"""Reads one message, in ShareGPT's, OpenAI's, PIPPA's or SillyTavern's form. Knows nothing of the chat around it."""

import unicodedata
from collections.abc import Iterable
from typing import Any

from builders.chat.types import ASSISTANT, SYSTEM, USER, Line
from builders.errors import Rejected
from builders.models.reasoning import split_inline
from builders.run.tables import lower_keys

Fields = dict[str, Any]

HIDDEN = "hidden"  # the role of a message that SillyTavern keeps from the model
ROLES = {
    **dict.fromkeys(("system", "developer"), SYSTEM),
    **dict.fromkeys(("user", "human", "human-chat", "prompter"), USER),
    **dict.fromkeys(("assistant", "gpt", "gpt-chat", "model", "bot", "chatgpt", "ai", "char"), ASSISTANT),
    **dict.fromkeys(("function_call", "tool_call"), ASSISTANT),
}
TOOL_ROLES = {"tool", "function", "observation", "ipython", "function_call", "tool_call", "function_response"}
ROLE_FIELDS = ("from", "role", "speaker", "sender", "author")
SIDE_FIELDS = ("is_user", "is_human")
BOT_FIELDS = ("is_bot", "isbot")
TEXT_FIELDS = ("value", "content", "mes", "text", "message", "refusal")
WEIGHT_FIELDS = ("weight", "train", "training")
TEXT_PARTS = {"text", "input_text", "output_text"}
REASONING_PARTS = {"reasoning", "thinking", "redacted_thinking"}
MEDIA = ("image", "images", "image_url", "video", "videos", "audio", "audios")
ATTACHMENTS = {*MEDIA, "media", "attachments", "file", "files"}
MESSAGE_FIELDS = {*ROLE_FIELDS, *SIDE_FIELDS, *TEXT_FIELDS, *WEIGHT_FIELDS, "name"}
NAME_COLUMNS = ("character_name", "char_name", "bot_name", "character", "char")
YES = (True, "true", "True", "TRUE", "1")


def is_message(fields: Fields) -> bool:
    if fields.keys() & {"mes", "role", "from"}:
        return True
    return bool(fields.keys() & {*ROLE_FIELDS, *SIDE_FIELDS, "name"} and fields.keys() & TEXT_FIELDS)


def read_line(message: Any) -> Line:
    fields = lower_keys(message)
    label = label_of(fields)
    if label not in ROLES:
        label = known_role(label) or label
    role = role_of(fields, label)
    line = Line(role, "", speaker_of(fields, label))
    if len(fields) > 2:
        line.history_only = any(says_no(fields[name]) for name in fields.keys() & WEIGHT_FIELDS)
    try:
        refuse_more_than_words(fields, label, role)
        line.text = text_of(fields)
        if role == ASSISTANT and "<tool_call>" in line.text:
            raise Rejected("tool_call", "a tool call written into the text")
    except Rejected as fault:
        line.fault = fault
        line.role = role or label.lower()  # row ids are digests of roles too
    if not role and not line.speaker and not line.fault:
        line.fault = Rejected("malformed", "no role")
    return line


def label_of(fields: Fields) -> str:
    """A role or a name. Some exports give it within an object that describes the author."""
    label = first_given(fields, ROLE_FIELDS)
    if isinstance(label, dict):
        label = first_given(lower_keys(label), ("role", "name", "username"))
    return str(label or "").strip()


def without_reasoning(text: str) -> str:
    """A model turn's answer. One that has no reasoning keeps even its white space, and so its row ids."""
    _, answer = split_inline(text)
    return text if answer == text.strip() else answer


def folded(name: str) -> str:
    """One form for all the ways to type a name."""
    return unicodedata.normalize("NFKC", name).casefold().strip(" .:")


def known_role(label: str) -> str:
    word = folded(label)
    return word if word in ROLES else ""


def says_no(value: Any) -> bool:
    """False or zero, as a number or as a table spells it."""
    try:
        return float(value) == 0
    except TypeError, ValueError, OverflowError:
        return isinstance(value, str) and folded(value) in ("false", "no")


def first_given(fields: Fields, names: Iterable[str]) -> Any:
    for name in names:
        if fields.get(name) not in (None, ""):
            return fields[name]
    return None


def role_of(fields: Fields, label: str) -> str:
    """Empty where the label is no role, and so may be a name."""
    if fields.get("mes") is not None:
        return tavern_role(fields)
    if label in ROLES:
        return ROLES[label]
    side = first_given(fields, SIDE_FIELDS)
    if side is not None:
        return USER if side in YES else ASSISTANT
    is_bot = first_given(fields, BOT_FIELDS) or first_given(lower_keys(fields.get("author")), BOT_FIELDS)
    return ASSISTANT if is_bot in YES else ""  # a person may play the character too


def tavern_role(fields: Fields) -> str:
    if fields.get("is_system") in YES:
        return HIDDEN
    if lower_keys(fields.get("extra")).get("type") == "narrator":
        return SYSTEM
    return USER if fields.get("is_user") in YES else ASSISTANT


def speaker_of(fields: Fields, label: str) -> str:
    for name in (fields.get("name"), fields.get("speaker"), label):
        if isinstance(name, str) and name.strip() and name not in ROLES and not known_role(name):
            return name.strip()
    return ""


def refuse_more_than_words(fields: Fields, label: str, role: str) -> None:
    extra = lower_keys(fields.get("extra"))
    calls_a_tool = fields.get("tool_calls") or fields.get("function_call") or extra.get("tool_invocations")
    if calls_a_tool or label.lower() in TOOL_ROLES:
        raise Rejected("tool_call", "a tool call or its result")
    attached = [fields[name] for name in fields.keys() & ATTACHMENTS]
    if extra and role != ASSISTANT:  # a picture beside SillyTavern's own reply only illustrates the words
        attached += [extra[name] for name in extra.keys() & ATTACHMENTS]
    if any(attached):
        raise Rejected("image", "an image or other attachment")


def text_of(fields: Fields) -> str:
    for name in TEXT_FIELDS:
        content = fields.get(name)
        if isinstance(content, list):
            return "\n".join(filter(None, map(part_text, content)))
        if content is not None:
            return part_text(content)
    if fields.keys().isdisjoint(TEXT_FIELDS):
        raise Rejected("malformed", f"no value or content (it has: {', '.join(fields) or 'no fields'})")
    return ""


def part_text(part: Any) -> str:
    if part is None:
        return ""
    if not isinstance(part, dict):
        return str(part)
    kind = str(part.get("type") or "text")
    if kind in REASONING_PARTS:
        return ""
    if kind in TEXT_PARTS:
        for name in ("text", "value", "content"):
            if isinstance(part.get(name), str):
                return part[name]
    detail = f"a part of type {kind}"
    if "tool" in kind or "function" in kind:
        raise Rejected("tool_call", detail)
    if "image" in kind:
        raise Rejected("image", detail)
    raise Rejected("unknown_content", detail)
