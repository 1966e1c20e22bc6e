"""The `openai:` back end for OpenAI itself and `OPENAI_BASE_URL`, through the `openai` package."""

import os
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from functools import cached_property
from time import monotonic
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import aiohttp
import httpx2
import openai

from builders.models.backends.chat_server import ChatServer
from builders.models.backends.dialect import Dialect
from builders.models.backends.faults import raise_for_error
from builders.models.backends.http import (
    CONNECT_SECONDS,
    JSON_HEADERS,
    Listener,
    Response,
    Transport,
    connection_fault,
    read_body,
    without_key,
)
from builders.models.backends.openai import Compatible
from builders.models.price import default_url
from builders.models.settings import Spec
from builders.models.types import Replica, Reply, Request, TransientError

HAS_FLEX = re.compile(r"gpt-[5-9]|o[34]\b")  # "gpt-5.4", "o4-mini"; one that refuses it gets the standard tier
FLEX_UNAVAILABLE = re.compile(r"resource[ _]unavailable|\bflex\b", re.I)  # in a 429 that is no rate limit
FLEX_TRIES = 3  # for one request
FLEX_FAILURES_IN_A_ROW = 24  # of all requests, before the tier is left alone for a while
FLEX_PAUSE_SECONDS = 120
# What the SDK would tell the server about this machine.
TELEMETRY = ("Lang", "Package-Version", "OS", "Arch", "Runtime", "Runtime-Version", "Async")
CONNECTION_ERRORS = (openai.APIConnectionError, httpx2.HTTPError, aiohttp.ClientError, OSError)


class Sdk:
    """The SDK as a transport. It brings the organisation and project headers; retries are ours."""

    def __init__(self, key: str) -> None:
        self.key = key
        address = urlsplit(default_url())
        headers: dict[str, str | openai.Omit] = {f"X-Stainless-{name}": openai.omit for name in TELEMETRY}
        if not key:
            headers["Authorization"] = openai.omit
        elif "api-version" in address.query:  # Azure
            headers["api-key"] = key
        self.client = openai.AsyncOpenAI(
            api_key=key or "none",
            base_url=address._replace(query="").geturl(),
            default_query=dict(parse_qsl(address.query)),
            default_headers=headers,  # type: ignore[arg-type]
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=CONNECT_SECONDS),
            http_client=openai.DefaultAioHttpClient(
                follow_redirects=False,  # a redirect could carry the prompt to a host that the user never named
                limits=httpx2.Limits(max_connections=65_536, keepalive_expiry=4),
            ),
        )

    async def request(
        self, method: str, path: str, body: bytes | None = None, listener: Listener | None = None
    ) -> Response:
        try:
            answer = await self._open(method, path, body)
            try:
                response = Response(answer.status_code, dict(answer.headers), b"")
                return await read_body(response, answer.aiter_bytes(), self.key, listener)
            finally:
                await answer.aclose()
        except openai.APIStatusError as error:
            return self._response_of(error)
        except CONNECTION_ERRORS as error:
            raise connection_fault(root_cause(error)) from None

    async def _open(self, method: str, path: str, body: bytes | None) -> Any:
        """The response, unread. The SDK's own parsing would cost more than all the rest of a request."""
        raw: dict[str, Any] = {"cast_to": httpx2.Response, "stream": True}
        if method == "GET":
            return await self.client.get(path, **raw)
        return await self.client.post(path, content=body, options={"headers": JSON_HEADERS}, **raw)

    @asynccontextmanager
    async def our_errors(self) -> AsyncIterator[openai.AsyncOpenAI]:
        """The client, with its errors turned into ours."""
        try:
            yield self.client
        except openai.APIStatusError as error:
            response = self._response_of(error)
            raise_for_error(response.status, response.json(), response.headers)
        except CONNECTION_ERRORS as error:
            raise connection_fault(root_cause(error)) from None

    def _response_of(self, error: openai.APIStatusError) -> Response:
        body = without_key(error.response.content, self.key, error.status_code)
        return Response(error.status_code, dict(error.response.headers), body)

    async def close(self) -> None:
        await self.client.close()


def root_cause(error: BaseException) -> BaseException:
    while error.__cause__ and not isinstance(error, aiohttp.ClientError):
        error = error.__cause__
    return error


class Flex(ChatServer):
    """Asks for the flex tier, at half price, and takes the standard one while that stays unavailable."""

    def __init__(self, transport: Transport, dialect: Dialect) -> None:
        super().__init__(transport, dialect)
        self.tries: dict[str, int] = {}  # by request
        self.failures = 0  # in a row
        self.off_until = 0.0

    async def send(self, request: Request) -> Reply:
        tries = self.tries.pop(request.key, 0)
        if tries >= FLEX_TRIES or monotonic() < self.off_until:
            return await self.post(request, {})
        try:
            reply = await self.post(request, {"service_tier": "flex"})
        except TransientError as fault:
            if not fault.rate_limit or FLEX_UNAVAILABLE.search(str(fault)):
                self._saw_unavailable(request, tries + 1)
            raise
        self.failures = 0
        return reply

    def _saw_unavailable(self, request: Request, tries: int) -> None:
        self.tries[request.key] = tries
        self.failures += 1
        if tries >= FLEX_TRIES and self.failures >= FLEX_FAILURES_IN_A_ROW:
            self.off_until = monotonic() + FLEX_PAUSE_SECONDS


class OpenAI(Compatible):
    """OpenAI, Azure, or a proxy in front of them."""

    def __init__(self, spec: Spec, *, is_replaceable: bool) -> None:
        super().__init__(spec, "OPENAI_API_KEY")
        self.needs_key = not os.environ.get("OPENAI_BASE_URL")
        self.takes_unlisted_names = not is_replaceable
        self.dialect.limit_name = "max_completion_tokens"  # reasoning models need the newer name
        self.is_slow_to_answer = bool(HAS_FLEX.match(spec.model))

    @cached_property
    def sdk(self) -> Sdk:
        return Sdk(self.key)

    @cached_property
    def servers(self) -> Sequence[Transport]:
        return [self.sdk]

    async def start(self) -> Sequence[Replica]:
        if HAS_FLEX.match(self.spec.model):
            return [Flex(self.sdk, self.dialect)]
        return await super().start()
