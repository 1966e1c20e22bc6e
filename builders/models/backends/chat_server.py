"""One replica that speaks the OpenAI chat protocol."""

from time import monotonic
from typing import Any

import msgspec

from builders.models.backends import llama_cpp, prefill
from builders.models.backends.completion import Stream
from builders.models.backends.dialect import Dialect
from builders.models.backends.faults import seconds
from builders.models.backends.http import Transport
from builders.models.types import Replica, Reply, Request, TransientError

STREAMED = {"stream": True, "stream_options": {"include_usage": True}}
FEWEST_LEFT = {"requests": 1, "tokens": 1000}  # with less of a rate limit left, wait for its reset


class ChatServer(Replica):
    """Replies are streamed, so that gateways see a live connection and a hang is known by its silence."""

    def __init__(self, transport: Transport, dialect: Dialect) -> None:
        self.transport = transport
        self.dialect = dialect
        self.sends_endings = False  # a few servers never give a finish reason

    async def send(self, request: Request) -> Reply:
        return await self.post(request, {})

    async def post(self, request: Request, extras: dict[str, Any]) -> Reply:
        body = self.dialect.without_refused(STREAMED | extras) | self.dialect.body(request)
        if self.dialect.is_llama_cpp and isinstance(request.shape, str):
            grammar = await llama_cpp.grammar_for(request.shape, body, self.transport)
            body = self.dialect.without_refused({"grammar": grammar}) | body
        while True:
            reply = await self._post_once(request, body)
            if reply:
                break
        if request.opening and prefill.CONTINUE in body:
            prefill.restore_opening(reply, request.opening)
        return reply

    async def _post_once(self, request: Request, body: dict[str, Any]) -> Reply | None:
        stream = Stream(request)
        response = await self.transport.request("POST", "/chat/completions", msgspec.json.encode(body), stream.feed)
        self._follow_limits(response.headers)
        if response.is_stream:
            stream.feed(response.body)
            answer = stream.completion(needs_ending=self.sends_endings)
            self.sends_endings = self.sends_endings or bool(stream.finish)
        else:
            answer = response.json()
        try:
            return self.dialect.read(response.status, answer, response.headers, body)
        except TransientError as fault:
            fault.maybe_billed = fault.maybe_billed or request.pulse.characters > 0
            raise

    def _follow_limits(self, headers: dict[str, str]) -> None:
        for unit, fewest in FEWEST_LEFT.items():
            left = headers.get(f"x-ratelimit-remaining-{unit}", "")
            if left.isdecimal() and int(left) < fewest:
                self.paused_until = monotonic() + seconds(headers.get(f"x-ratelimit-reset-{unit}", "1"))
