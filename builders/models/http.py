"""One server's address and key. It carries bytes and knows nothing of chats."""

import urllib.request
from dataclasses import dataclass
from typing import Protocol
from urllib.parse import urlsplit

import aiohttp

from builders.models.types import Passing


@dataclass
class Response:
    status: int
    headers: dict[str, str]  # lower-case names
    body: bytes


class Transport(Protocol):
    async def request(self, method: str, path: str, body: bytes | None = None) -> Response: ...


class Http:
    def __init__(self, url: str, key: str | None) -> None:
        self.url, self.key = url, key
        address = urlsplit(url)
        local = address.hostname in ("127.0.0.1", "localhost", "::1") or urllib.request.proxy_bypass(address.netloc)
        self.session = aiohttp.ClientSession(
            headers={"Authorization": f"Bearer {key}"} if key else None,
            proxy=None if local else urllib.request.getproxies().get(address.scheme),
            # Servers close idle connections after five seconds; ours must go first.
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),
            timeout=aiohttp.ClientTimeout(total=None, sock_connect=20),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def request(self, method: str, path: str, body: bytes | aiohttp.FormData | None = None) -> Response:
        headers = {"Content-Type": "application/json"} if isinstance(body, bytes) else None
        try:
            # A redirect could carry the prompt to a host that the user never named.
            async with self.session.request(
                method, self.url + path, data=body, headers=headers, allow_redirects=False
            ) as response:
                content = await response.read()
        except (aiohttp.ClientError, OSError) as error:
            never_sent = isinstance(error, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError)
            cause = str(error) if never_sent else f"the connection broke ({type(error).__name__})"
            raise Passing(cause, maybe_billed=not never_sent) from None
        # Servers quote a wrong key back. Short stand-ins such as "none" are no secret, and are ordinary words.
        if self.key and (len(self.key) >= 20 or response.status >= 400):
            content = content.replace(self.key.encode(), b"[key]") if len(self.key) >= 8 else content
        return Response(response.status, {name.lower(): value for name, value in response.headers.items()}, content)

    async def close(self) -> None:
        await self.session.close()
