"""Reads ShareGPT, OpenAI and SillyTavern chats into one form."""

import json
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from typing import Any

from builders.chat.types import Conversation
from builders.errors import InputError, Rejected
from builders.models.reasoning import split_inline
from builders.run.records import Record, Source, read_records
from builders.run.tables import MOST_ROW_CHARS, decode, lower_keys
from builders.text import digest

COLUMNS = ("conversations", "conversation", "messages", "chat")
ROLES = {
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("user", "human", "human-chat"), "user"),
    **dict.fromkeys(("assistant", "gpt", "gpt-chat", "model", "bot", "chatgpt", "ai"), "assistant"),
    **dict.fromkeys(("function_call", "tool_call"), "assistant"),
}
TOOL_ROLES = {"tool", "function", "observation", "ipython", "function_call", "tool_call", "function_response"}
TEXT_PARTS, REASONING_PARTS = {"text", "input_text", "output_text"}, {"reasoning", "thinking", "redacted_thinking"}
MEDIA = ("image", "images", "image_url", "video", "videos", "audio", "audios")
ATTACHMENTS = {*MEDIA, "media", "attachments", "file", "files"}
CONTENT = ("value", "content", "mes", "text", "refusal")
MOST_MESSAGES = 10_000


def read_conversations(source: Source) -> Iterator[Conversation]:
    for file, records in groupby(read_records(source, COLUMNS), key=lambda record: record.file):
        loose = defaultdict[Any, list[Any]](list)  # a log has one message a line
        for record in records:
            if any(name in record.fields for name in COLUMNS):
                yield conversation_of(record, record.first(*COLUMNS))
            elif isinstance(record.value, list):
                yield conversation_of(record, record.value)
            elif record.fields.keys() & {"mes", "role", "from"}:
                loose[record.first("conversation_id", "chat_id", "session_id", "thread_id")].append(record.value)
            elif record.fields.keys() & {"chat_metadata", "character_name"}:  # SillyTavern's header opens a log
                yield from logs_of(file, loose)
                loose.clear()
            else:
                found = ", ".join(record.fields) or "none"
                raise InputError(f"{record.place}: no column {' or '.join(COLUMNS)} (it has: {found}).")
        yield from logs_of(file, loose)


def logs_of(file: str, loose: dict[Any, list[Any]]) -> Iterator[Conversation]:
    for given_id, messages in loose.items():
        yield conversation_of(Record(file, "line", 1, {"id": given_id}, None), messages)


def conversation_of(record: Record, raw: Any) -> Conversation:
    if isinstance(raw, str):
        try:
            raw = decode(raw.strip() or "[]", Path(), 1)
        except InputError as error:
            raise InputError(f"{record.place}: the conversation is text, but not JSON ({error.__cause__}).") from None
    if isinstance(raw, dict) and raw and all(isinstance(column, list) for column in raw.values()):
        raw = [dict(zip(raw, cells, strict=False)) for cells in zip(*raw.values(), strict=False)]  # older `datasets`
    if not isinstance(raw, list | None):
        raise InputError(f"{record.place}: the conversation is not a list of messages.")
    raw = list(raw or [])
    if len(raw) > MOST_MESSAGES:
        raise InputError(f"{record.place}: more than the limit of {MOST_MESSAGES:,} messages.")
    if system := record.first("system", "system_prompt"):
        raw.insert(0, {"role": "system", "content": system})
    given_id = record.first("id", "conversation_id")
    chat = Conversation(digest(json.dumps(raw, default=str)) if given_id is None else str(given_id), [])
    fill(chat, [lower_keys(message) for message in raw], offset=not system)
    if sum(len(message["content"]) for message in chat.messages) > MOST_ROW_CHARS:
        raise InputError(f"{record.place}: longer than the limit of {MOST_ROW_CHARS:,} characters.")
    if any(map(record.fields.get, MEDIA)):
        chat.obstacle = (0, "image", "the conversation comes with images or other media")
    return chat


def fill(chat: Conversation, raw: list[dict[str, Any]], offset: int) -> None:
    """A run of one role is one turn. Where a role has several speakers, each line says who speaks."""
    roles, speakers = [role_of(message) for message in raw], defaultdict(set)
    for role, message in zip(roles, raw, strict=True):
        if role != "system" and isinstance(message.get("name"), str) and message["name"]:
            speakers[role].add(message["name"])
    for number, (role, message) in enumerate(zip(roles, raw, strict=True), offset):
        if role == "hidden":
            continue
        continues = bool(chat.messages) and chat.messages[-1]["role"] == role
        try:
            text = text_of(message, role)
        except Rejected as fault:
            text = f"[{fault.reason}]"
            chat.obstacle = chat.obstacle or (
                len(chat.messages) - continues,
                fault.reason,
                f"message {number}: {fault.detail}",
            )
        if not text.strip():
            chat.tidied["empty"] += role == "assistant"
            continue
        if len(speakers[role]) > 1 and (name := message.get("name")) and not text.startswith(f"{name}:"):
            text = f"{name}: {text}"
        if not continues:
            chat.messages.append({"role": role, "content": text})
        elif role != "system" or text != chat.messages[-1]["content"]:  # a system prompt is often given twice
            chat.messages[-1]["content"] += f"\n\n{text}"
            chat.tidied["merged"] += role == "assistant"


def role_of(message: dict[str, Any]) -> str:
    if message.get("mes") is None:
        name = str(message.get("from") or message.get("role") or "").strip().lower()
        return ROLES.get(name, name)
    if message.get("is_system") in (True, "true"):  # SillyTavern keeps these from the model
        return "hidden"
    if lower_keys(message.get("extra")).get("type") == "narrator":
        return "system"
    return "user" if message.get("is_user") in (True, "true") else "assistant"


def text_of(message: dict[str, Any], role: str) -> str:
    """The message's words, without reasoning. Raises `Rejected` if it holds more than words."""
    extra, named = lower_keys(message.get("extra")), str(message.get("from") or message.get("role")).lower()
    if (
        named in TOOL_ROLES
        or message.get("tool_calls")
        or message.get("function_call")
        or extra.get("tool_invocations")
    ):
        raise Rejected("tool_call", "a tool call or its result")
    if any(message.get(name) or extra.get(name) for name in (message.keys() | extra.keys()) & ATTACHMENTS):
        raise Rejected("image", "an image or other attachment")
    if role not in ("system", "user", "assistant"):
        raise Rejected("unknown_role", f"the role {role!r} is not known") if role else Rejected("malformed", "no role")
    if not message.keys() & set(CONTENT):
        raise Rejected("malformed", "no value or content")
    content = next((message[key] for key in CONTENT if message.get(key) is not None), "")
    text = "\n".join(filter(None, map(part_text, content))) if isinstance(content, list) else part_text(content)
    if "<tool_call>" in text and role == "assistant":
        raise Rejected("tool_call", "a tool call written into the text")
    answer = split_inline(text)[1] if role == "assistant" else text
    return text if answer == text.strip() else answer


def part_text(part: Any) -> str:
    if not isinstance(part, dict):
        return "" if part is None else str(part)
    kind = str(part.get("type") or "text")
    if kind in REASONING_PARTS:
        return ""
    text = next((part[key] for key in ("text", "value", "content") if isinstance(part.get(key), str)), None)
    if kind in TEXT_PARTS and text is not None:
        return text
    reason = "tool_call" if "tool" in kind or "function" in kind else "image" if "image" in kind else "unknown_content"
    raise Rejected(reason, f"a part of type {kind}")
