"""One server's address and key, over bare aiohttp. It carries bytes and knows nothing of chats."""

import urllib.request
from collections.abc import AsyncIterable, Callable
from dataclasses import dataclass
from typing import Any, Protocol
from urllib.parse import urlsplit

import aiohttp
import msgspec

from builders.models.types import TransientError
from builders.text import decode_json

Listener = Callable[[bytes], bool]  # takes the next bytes of an event stream, and says whether to hang up
LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")
JSON_HEADERS = {"Content-Type": "application/json"}
CONNECT_SECONDS = 20
IDLE_SECONDS = 4  # servers close idle connections after five; ours must go first
SHORTEST_SECRET = 8  # stand-ins such as "none" are no secret, and are ordinary words
SHORTEST_UNMISTAKABLE_KEY = 20


@dataclass(slots=True)
class Response:
    """What a listener has taken is not in `body`."""

    status: int
    headers: dict[str, str]  # lower-case names
    body: bytes

    @property
    def is_stream(self) -> bool:
        return self.status < 300 and self.headers.get("content-type", "").startswith("text/event-stream")

    def json(self) -> dict[str, Any]:
        return json_object(self.body)


class Transport(Protocol):
    """A way to a server. One that cannot stream ignores `listener`."""

    async def request(
        self, method: str, path: str, body: bytes | None = None, listener: Listener | None = None
    ) -> Response: ...

    async def close(self) -> None: ...


def json_object(data: bytes) -> dict[str, Any]:
    """Empty if the bytes hold none. Gemini wraps its errors in a list."""
    try:
        value = msgspec.json.decode(data)
    except ValueError, RecursionError:
        try:
            value = decode_json(data.decode(errors="replace"))  # slower, but takes lone surrogates
        except ValueError, RecursionError:
            return {}
    if isinstance(value, list) and value:
        value = value[0]
    return value if isinstance(value, dict) else {}


def without_key(content: bytes, key: str, status: int) -> bytes:
    """Servers quote a wrong key back."""
    shortest = SHORTEST_SECRET if status >= 400 else SHORTEST_UNMISTAKABLE_KEY
    return content.replace(key.encode(), b"[key]") if len(key) >= shortest else content


async def read_body(response: Response, chunks: AsyncIterable[bytes], key: str, listener: Listener | None) -> Response:
    if listener and response.is_stream:
        async for chunk in chunks:
            if listener(without_key(chunk, key, response.status)):
                break
    else:
        response.body = without_key(b"".join([chunk async for chunk in chunks]), key, response.status)
    return response


def new_session(url: str, headers: dict[str, str] | None = None) -> aiohttp.ClientSession:
    address = urlsplit(url)
    is_direct = address.hostname in LOOPBACK_HOSTS or urllib.request.proxy_bypass(address.netloc)
    return aiohttp.ClientSession(
        headers=headers,
        proxy=None if is_direct else urllib.request.getproxies().get(address.scheme),
        connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=IDLE_SECONDS),
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=CONNECT_SECONDS),
        cookie_jar=aiohttp.DummyCookieJar(),
    )


def connection_fault(error: BaseException) -> TransientError:
    if isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
        return TransientError(str(error))
    return TransientError(f"the connection broke ({type(error).__name__})", maybe_billed=True)


class Http:
    """A compatible server. It costs a fraction of the CPU time that the OpenAI SDK takes for a request."""

    def __init__(self, url: str, key: str | None) -> None:
        base, mark, query = url.partition("?")
        self.base = base.rstrip("/")
        self.query = mark + query
        self.key = key or ""
        self.session = new_session(url, {"Authorization": f"Bearer {key}"} if key else None)

    async def request(
        self, method: str, path: str, body: bytes | None = None, listener: Listener | None = None
    ) -> Response:
        url = self.base + path + self.query
        headers = JSON_HEADERS if body else None
        try:
            # A redirect could carry the prompt to a host that the user never named.
            async with self.session.request(method, url, data=body, headers=headers, allow_redirects=False) as answer:
                response = Response(answer.status, {name.lower(): it for name, it in answer.headers.items()}, b"")
                return await read_body(response, answer.content.iter_any(), self.key, listener)
        except (aiohttp.ClientError, OSError) as error:
            raise connection_fault(error) from None

    async def close(self) -> None:
        await self.session.close()
