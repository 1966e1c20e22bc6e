"""The OpenAI chat protocol as real servers speak it: request bodies, replies, errors and rate-limit headers."""

import re
from contextlib import suppress
from email.utils import parsedate_to_datetime
from pathlib import PurePosixPath
from time import monotonic, time
from typing import Any

import msgspec

from builders.errors import BuildError, Failed, InputError
from builders.models.http import Response, Transport
from builders.models.types import BAD_ROLES, TOO_LONG, Passing, Replica, Reply, Request, UnknownModel
from builders.text import decode_json

# Only OpenAI gives these errors a code; other servers leave nothing but their wording.
OVER_CONTEXT = re.compile(
    r"context[ _](length|size|window)|max(imum)?[ _]model[ _]len|(prompt|input) is too long|`inputs` tokens", re.I
)
OUTPUT_SHARE = re.compile(r"\d output tokens|in the (completion|output)|max_(completion_)?tokens", re.I)
ROLE_ORDER = re.compile(r"roles must alternate|first message must|system (role|message) (not|must)", re.I)
FILTERED = {"content_filter", "content_policy_violation", "invalid_prompt"}
OPTIONAL = ("temperature", "top_p", "seed", "response_format", "structured_outputs", "repetition_detection")
LOOP_DETECTION = {"max_pattern_size": 100, "min_pattern_size": 12, "min_count": 8}
UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "": 1}
LONGEST_WAIT = 300


class Refused(Failed):
    """The server will not take this request as it is."""


def parse(response: Response) -> dict[str, Any]:
    with suppress(ValueError, RecursionError):
        if isinstance(body := decode_json(response.body.decode(errors="replace")), dict):
            return body
    return {}


def seconds(duration: str) -> float:
    """Reads `20ms`, `1m30s`, `2` and HTTP dates."""
    with suppress(ValueError):
        return min(LONGEST_WAIT, max(0, parsedate_to_datetime(duration).timestamp() - time()))
    parts = re.findall(r"(\d+(?:\.\d+)?)(ms|s|m|h|)", duration)
    return min(LONGEST_WAIT, sum(float(number) * UNITS[unit] for number, unit in parts))


def raise_for_error(status: int, body: dict[str, Any], headers: dict[str, str]) -> None:
    error = body.get("error") or (body if status >= 300 else None)
    if error is None:
        return
    error = error if isinstance(error, dict) else {"message": error}
    code, message = error.get("code"), str(error.get("message") or error.get("detail") or "no details")[:400]
    if status < 300:
        status = code if isinstance(code, int) and code >= 400 else 400 if code == "context_length_exceeded" else 502
    cause = f"HTTP {status}: {message}"
    if status == 402 or {str(code), str(error.get("type"))} & {"insufficient_quota", "billing_hard_limit_reached"}:
        raise BuildError(f"the account's credit is spent ({cause})")
    if code == "model_not_found" or status == 404:
        raise UnknownModel(f"the server has no such model, or the URL is wrong ({cause})")
    if status == 403 and "moderation" in message:
        raise Refused(f"{cause} (content_filter)")
    if status in (401, 403):
        raise InputError(f"the server refused the key ({cause}). An @URL server's key is given with --key-env.")
    if status < 400:
        raise InputError(f"the URL redirects to {headers.get('location')}. Name that address instead.")
    if status in (408, 409, 425, 429) or status >= 500:
        wait = seconds(headers.get("retry-after-ms", "")) / 1000 or seconds(headers.get("retry-after", ""))
        raise Passing(cause, wait=wait, rate_limit=status == 429)
    raise Refused(f"{cause} ({code}, {error.get('param')})" if isinstance(code, str) or error.get("param") else cause)


def text_of(content: Any) -> Any:
    """Text that may come as nested lists of parts."""
    if isinstance(content, list):
        return "".join(map(text_of, content))
    return content.get("text") or "" if isinstance(content, dict) else content or ""


def read_reply(body: dict[str, Any]) -> Reply:
    try:
        choice, usage = body["choices"][0], body.get("usage") or {}
        message, finish = choice["message"], choice.get("finish_reason") or "stop"
        content = message.get("content") or message.get("refusal") or ""
        parts = content if isinstance(content, list) else []
        thoughts = [part.get("thinking") for part in parts] + (message.get("reasoning_details") or [])
        details = usage.get("prompt_tokens_details") or {}
        fields = {
            "content": text_of(content),
            "reasoning": message.get("reasoning") or message.get("reasoning_content") or text_of(thoughts),
            "finish": {"model_length": "length", "max_tokens": "length"}.get(finish, finish),
            "prompt_tokens": usage.get("prompt_tokens") or 0,
            "cached_tokens": details.get("cached_tokens") or 0,
            "cache_write_tokens": details.get("cache_write_tokens") or 0,
            "completion_tokens": usage.get("completion_tokens") or 0,
            "revision": PurePosixPath(body.get("model") or "").name,  # some servers answer with a path
        }
        reply = msgspec.convert(fields, Reply)
    except (LookupError, TypeError, AttributeError, msgspec.ValidationError):
        raise Passing("the server's answer is not a chat completion", maybe_billed=True) from None
    if finish in ("error", "abort", "insufficient_system_resource") or choice.get("error"):
        raise Passing(f"the server broke off the reply ({finish})", maybe_billed=True)
    return reply


class Dialect:
    """What one model's servers accept, learnt from their model list and their refusals."""

    def __init__(self, model: str, limit_name: str) -> None:
        self.model, self.limit_name = model, limit_name
        self.is_vllm, self.context, self.revision = False, 0, ""
        self.refused: set[str] = set()

    def body(self, request: Request) -> dict[str, Any]:
        body = {"model": self.model, "messages": request.messages, "seed": request.seed, **request.sampling}
        limit = body.pop("max_tokens")
        if not 0 < self.context <= limit:
            body[self.limit_name] = limit
        if isinstance(request.shape, dict):
            schema = {"name": "reply", "strict": True, "schema": request.shape}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif request.shape and self.is_vllm:
            body["structured_outputs"] = {"regex": request.shape}
        if self.is_vllm:
            body.setdefault("repetition_detection", LOOP_DETECTION)
        return {name: value for name, value in body.items() if name not in self.refused}

    def read(self, status: int, answer: dict[str, Any], headers: dict[str, str], sent: dict[str, Any]) -> Reply | None:
        """The reply, or None after amending `sent` into a body that is worth sending instead."""
        try:
            raise_for_error(status, answer, headers)
        except Refused as refusal:
            return self._amend(str(refusal), sent)
        reply = read_reply(answer)
        reply.revision = self.revision or reply.revision
        reply.refused_settings = tuple(sorted(self.refused))
        return reply

    def _amend(self, cause: str, sent: dict[str, Any]) -> Reply | None:
        if OVER_CONTEXT.search(cause) or cause.startswith("HTTP 413"):
            # The prompt may fit though the longest reply does not. With no limit the server allows what is left.
            if OUTPUT_SHARE.search(cause) and sent.pop(self.limit_name, None):
                return None
            return Reply(finish=TOO_LONG)
        if ROLE_ORDER.search(cause):
            return Reply(finish=BAD_ROLES)
        if any(code in cause for code in FILTERED):
            return Reply(finish="content_filter")
        if "max_completion_tokens" in cause and "max_tokens" in sent:
            self.limit_name, sent["max_completion_tokens"] = "max_completion_tokens", sent.pop("max_tokens")
            return None
        for name in OPTIONAL:
            if name in sent and name in cause:
                self.refused.add(name)
                del sent[name]
                return None
        raise Failed(cause)


class ChatServer(Replica):
    def __init__(self, transport: Transport, dialect: Dialect) -> None:
        self.transport, self.dialect = transport, dialect

    async def send(self, request: Request) -> Reply:
        body = self.dialect.body(request)
        while True:
            response = await self.transport.request("POST", "/chat/completions", msgspec.json.encode(body))
            self._follow_limits(response.headers)
            if reply := self.dialect.read(response.status, parse(response), response.headers, body):
                return reply

    def _follow_limits(self, headers: dict[str, str]) -> None:
        for unit, least in (("requests", 1), ("tokens", 1000)):
            remaining = headers.get(f"x-ratelimit-remaining-{unit}", "")
            if remaining.isdecimal() and int(remaining) < least:
                self.paused_until = monotonic() + seconds(headers.get(f"x-ratelimit-reset-{unit}", "1"))
