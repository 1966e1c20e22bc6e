"""What one model's servers accept, learnt from their model list and their refusals."""

import re
from typing import Any

from builders.errors import Failed
from builders.models.backends import prefill
from builders.models.backends.completion import read_completion
from builders.models.backends.faults import Refused, raise_for_error
from builders.models.types import BAD_ROLES, TOO_LONG, Reply, Request

# Only OpenAI gives these errors a code; other servers leave nothing but their wording.
OVER_CONTEXT = re.compile(
    r"""context[ _](length|size|window|limit)   # "This model's maximum context length is 4096 tokens"
      | max(imum)?[ _]model[ _]len              # vLLM
      | (prompt|input)\ is\ too\ long           # Anthropic
      | `inputs`\ tokens                        # TGI
      | input\ token\ count                     # Gemini
      | ^HTTP\ 413""",
    re.I | re.X,
)
WORD = re.compile(r"\w+")  # "stream", but not the end of "upstream"
ROLE_ORDER = re.compile(r"roles must alternate|first message must|system (role|message) (not|must)", re.I)
# OpenAI and Azure, DeepSeek, Alibaba, Gemini
FILTER_CODES: tuple[str, ...] = ("content_filter", "content_policy_violation", "invalid_prompt", "content exists risk")
FILTER_CODES += ("data_inspection_failed", "prohibited_content")
OUT_OF_TOKENS = "could not finish the message"  # a reasoning model's 400
# What can be left out if it is refused. Where an error names two, the first goes.
OPTIONAL: tuple[str, ...] = ("top_p", "temperature", "seed", "response_format", "structured_outputs", "grammar")
OPTIONAL += ("repetition_detection", "service_tier", "stream_options", "stream")
CONSTRAINT_OFF: tuple[object, ...] = (None, False, "none", "", {})  # TOML has no null
LOOP_DETECTION = {"max_pattern_size": 100, "min_pattern_size": 12, "min_count": 8}


class Dialect:
    """Writes request bodies, and amends one that a server refuses for a setting."""

    def __init__(self, model: str, limit_name: str) -> None:
        self.model = model
        self.limit_name = limit_name
        self.is_vllm = False
        self.is_llama_cpp = False
        self.context = 0
        self.revision = ""
        self.defaults: dict[str, Any] = {}  # sampling settings that the model's own config adds
        self.refused: set[str] = set()

    def body(self, request: Request) -> dict[str, Any]:
        body: dict[str, Any] = {"model": self.model, "messages": request.messages, "seed": request.seed}
        body |= self._constraints(request) | request.sampling
        limit = body.pop("max_tokens")
        if not 0 < self.context <= limit:
            body[self.limit_name] = limit
        if "response_format" in body and body["response_format"] in CONSTRAINT_OFF:
            del body["response_format"]
        if request.opening and (self.is_vllm or self.is_llama_cpp) and prefill.CONTINUE not in self.refused:
            body = prefill.with_opening(body, request.opening, is_llama_cpp=self.is_llama_cpp)
        return self.without_refused(body)

    def without_refused(self, body: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in body.items() if name not in self.refused and value is not None}

    def _constraints(self, request: Request) -> dict[str, Any]:
        constraints: dict[str, Any] = {}
        if isinstance(request.shape, dict):
            schema = {"name": "reply", "strict": True, "schema": request.shape}
            constraints["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif request.shape and self.is_vllm:
            constraints["structured_outputs"] = {"regex": request.shape}
        if self.is_vllm:
            constraints["repetition_detection"] = LOOP_DETECTION
        return constraints

    def read(self, status: int, answer: dict[str, Any], headers: dict[str, str], sent: dict[str, Any]) -> Reply | None:
        """The reply, or None after amending `sent` into a body that is worth sending instead."""
        try:
            raise_for_error(status, answer, headers)
        except Refused as refusal:
            if self._amend(str(refusal), sent):
                return None
            return self._verdict(str(refusal), sent)
        reply = read_completion(answer)
        reply.revision = self.revision or reply.revision
        reply.defaults = self.defaults
        reply.refused_settings = tuple(sorted(self.refused))
        return reply

    def _amend(self, cause: str, sent: dict[str, Any]) -> bool:
        if is_filtered(cause) or OUT_OF_TOKENS in cause.lower():
            return False
        if OVER_CONTEXT.search(cause):
            # The prompt may fit though the longest reply does not. With no limit the server allows what is left.
            return sent.pop(self.limit_name, None) is not None
        if "max_completion_tokens" in cause and "max_tokens" in sent:
            self.limit_name = "max_completion_tokens"
            sent[self.limit_name] = sent.pop("max_tokens")
            return True
        if prefill.CONTINUE in sent:
            self.refused.add(prefill.CONTINUE)
            del sent[prefill.CONTINUE], sent["add_generation_prompt"]
            sent["messages"] = sent["messages"][:-1]
            return True
        name = refused_setting(cause, sent)
        if name:
            self.refused.add(name)
            del sent[name]
        if name == "stream":
            self.refused.add("stream_options")
            sent.pop("stream_options", None)
        return name is not None

    def _verdict(self, cause: str, sent: dict[str, Any]) -> Reply:
        if is_filtered(cause):
            return Reply(finish="content_filter")
        if OUT_OF_TOKENS in cause.lower():
            return Reply(finish="length", completion_tokens=sent.get(self.limit_name, 0), estimated=True)
        if OVER_CONTEXT.search(cause):
            return Reply(finish=TOO_LONG)
        if ROLE_ORDER.search(cause):
            return Reply(finish=BAD_ROLES)
        raise Failed(cause)


def is_filtered(cause: str) -> bool:
    return any(code in cause.lower() for code in FILTER_CODES)


def refused_setting(cause: str, sent: dict[str, Any]) -> str | None:
    words = set(WORD.findall(cause))
    if any("schema" in word.lower() for word in words):
        words.add("response_format")
    return next((name for name in OPTIONAL if name in sent and name in words), None)
