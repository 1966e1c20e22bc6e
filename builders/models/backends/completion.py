"""Reads a chat completion, whole or streamed, in the forms that real servers give it."""

from pathlib import PurePosixPath
from time import monotonic
from typing import Any

import msgspec

from builders.models.backends.http import json_object
from builders.models.types import STOPPED, Reply, Request, TransientError

BROKEN_OFF = ("error", "abort", "insufficient_system_resource")
WATCH_EVERY_CHARS = 400
NOT_A_COMPLETION = (LookupError, TypeError, AttributeError, msgspec.ValidationError)


def text_of(content: Any) -> Any:
    """Text that may come as nested lists of parts."""
    if isinstance(content, list):
        return "".join(map(text_of, content))
    if isinstance(content, dict):
        return content.get("text") or ""
    return content or ""


def content_and_reasoning(message: dict[str, Any]) -> tuple[str, str]:
    content = message.get("content") or message.get("refusal") or ""
    reasoning = message.get("reasoning") or message.get("reasoning_content") or message.get("reasoning_details")
    if not reasoning and isinstance(content, list):
        reasoning = [part.get("thinking") for part in content]
    return text_of(content), text_of(reasoning)


def billed_output(usage: dict[str, Any]) -> int:
    """Some servers count reasoning outside `completion_tokens`, and bill it all the same."""
    completion = usage.get("completion_tokens") or 0
    details = usage.get("completion_tokens_details") or {}
    reasoning = details.get("reasoning_tokens") or usage.get("reasoning_tokens") or 0
    if reasoning > completion:
        completion += reasoning
    return max(completion, (usage.get("total_tokens") or 0) - (usage.get("prompt_tokens") or 0))


def read_completion(body: dict[str, Any]) -> Reply:
    try:
        choice = body["choices"][0]
        content, reasoning = content_and_reasoning(choice["message"])
        usage = body.get("usage") or {}
        cache = usage.get("prompt_tokens_details") or {}
        fields = {
            "content": content,
            "reasoning": reasoning,
            "finish": choice.get("finish_reason") or "stop",
            "prompt_tokens": usage.get("prompt_tokens") or 0,
            "cached_tokens": cache.get("cached_tokens") or 0,
            "cache_write_tokens": cache.get("cache_write_tokens") or 0,
            "completion_tokens": billed_output(usage),
            "tier": body.get("service_tier") or "",
            "revision": PurePosixPath(body.get("model") or "").name,  # some servers answer with a path
        }
        reply = msgspec.convert(fields, Reply)
    except NOT_A_COMPLETION:
        raise TransientError("the server's answer is not a chat completion", maybe_billed=True) from None
    if reply.finish.lower() in BROKEN_OFF or choice.get("error"):
        raise TransientError(f"the server broke off the reply ({reply.finish})", maybe_billed=True)
    return reply


class Stream:
    """Puts a completion together from server-sent events."""

    def __init__(self, request: Request) -> None:
        self.pulse = request.pulse
        self.watch = request.watch
        self.watched = 0  # characters
        self.unfinished_line = b""
        self.content: list[str] = []
        self.reasoning: list[str] = []
        self.finish: str | None = None
        self.is_done = False
        self.facts: dict[str, Any] = {}

    def feed(self, chunk: bytes) -> bool:
        """Whether to hang up."""
        *lines, self.unfinished_line = (self.unfinished_line + chunk).split(b"\n")
        before = self.pulse.characters
        for line in lines:
            if line.startswith(b"data:"):
                self._read_event(line[5:].strip())
            elif line.startswith(b"error:"):  # llama.cpp
                self.facts["error"] = json_object(line[6:]) or "the stream holds an error"
        if self.pulse.characters > before:  # a gateway's comments keep a line open, but are no sign of the model
            self.pulse.last_heard = monotonic()
            self.pulse.first_heard = self.pulse.first_heard or self.pulse.last_heard
        if self.finish or not self._is_unwanted():
            return False
        self.finish = STOPPED
        return True

    def completion(self, *, needs_ending: bool = False) -> dict[str, Any]:
        """The body that the server would have sent without streaming."""
        self.watch = None
        self.feed(b"\n")
        has_ended = self.finish or (self.is_done and not needs_ending)
        if not has_ended and "error" not in self.facts:
            raise TransientError("the stream ended before the reply did", maybe_billed=True)
        message = {"content": "".join(self.content), "reasoning": "".join(self.reasoning)}
        return self.facts | {"choices": [{"message": message, "finish_reason": self.finish}]}

    def _read_event(self, data: bytes) -> None:
        if not data:
            return
        if data == b"[DONE]":
            self.is_done = True
            return
        event = json_object(data)
        if not event and data != b"{}":
            raise TransientError("the stream holds an event that is not JSON", maybe_billed=True)
        for name in ("model", "usage", "service_tier", "error"):
            if event.get(name):
                self.facts[name] = event[name]
        try:
            for choice in event.get("choices") or ():
                self._read_choice(choice)
        except NOT_A_COMPLETION:
            raise TransientError("the server's stream is not a chat completion", maybe_billed=True) from None

    def _read_choice(self, choice: dict[str, Any]) -> None:
        content, reasoning = content_and_reasoning(choice.get("delta") or {})
        self.content.append(content)
        self.reasoning.append(reasoning)
        self.pulse.characters += len(content + reasoning)
        self.finish = choice.get("finish_reason") or self.finish
        if choice.get("error"):
            self.finish = "error"

    def _is_unwanted(self) -> bool:
        # Each look reads all the text so far, so the looks thin out as it grows.
        if not self.watch or self.pulse.characters < self.watched + max(WATCH_EVERY_CHARS, self.watched // 8):
            return False
        self.watched = self.pulse.characters
        return self.watch("".join(self.content), "".join(self.reasoning))
