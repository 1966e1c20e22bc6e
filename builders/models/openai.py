"""The `openai:` back end: OpenAI itself, or compatible servers as replicas."""

import asyncio
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from builders.errors import BuildError, Failed, InputError
from builders.models.http import Http
from builders.models.protocol import ChatServer, Dialect, parse, raise_for_error
from builders.models.settings import Spec
from builders.models.types import Backend, Passing, Replica, Request, UnknownModel
from builders.text import digest, say

VLLM_SLOTS = 256  # vLLM's default batch
# vLLM does not say where it runs, but these cache settings are those of its CPU build.
CPU_CACHE = re.compile(rb'^vllm:cache_config_info.*\b(block_size="128"|kv_cache_memory_bytes="\d)', re.M)


def default_url() -> str:
    return (os.environ.get("OPENAI_BASE_URL") or "https://api.openai.com/v1").rstrip("/")


class OpenAI(Backend):
    def __init__(self, spec: Spec, key_env: str | None = None, replaceable: bool = False) -> None:
        self.spec, self.replaceable = spec, replaceable
        self.key_env = key_env if spec.urls else "OPENAI_API_KEY"
        # Reasoning models need the newer name, and some other servers ignore it.
        self.dialect = Dialect(spec.model, "max_tokens" if spec.urls else "max_completion_tokens")
        self.listing: asyncio.Future[list[dict[str, Any]]] | None = None

    @cached_property
    def servers(self) -> list[Http]:
        key = os.environ.get(self.key_env or "", "").strip()
        return [Http(url, key) for url in self.spec.urls or [default_url()]]

    def check_setup(self) -> None:
        key = os.environ.get(self.key_env or "", "").strip()
        if self.key_env and not key and (self.spec.urls or not os.environ.get("OPENAI_BASE_URL")):
            raise InputError(f"{self.spec.public} needs a key: set {self.key_env}, or name another model.")
        if not (key.isascii() and key.isprintable()):
            raise InputError(f"{self.key_env} holds characters that no key has.")

    async def _list(self, server: Http) -> list[dict[str, Any]]:
        """The server's models. Empty if it will not say: not every server or key allows the question."""
        with suppress(TimeoutError):
            async with asyncio.timeout(15):
                response = await server.request("GET", "/models")
            body = parse(response)
            if response.status == 401 and b"scope" not in response.body:
                raise_for_error(response.status, body, response.headers)
            return [card for card in body.get("data") or [] if isinstance(card, dict)]
        return []

    async def _list_any(self) -> list[dict[str, Any]]:
        for pause in (0.3, 1, 0):
            lists = await asyncio.gather(*map(self._list, self.servers), return_exceptions=True)
            for found in sorted(lists, key=lambda found: isinstance(found, list)):
                if isinstance(found, list):
                    return found
                if not isinstance(found, Passing):
                    raise found
            await asyncio.sleep(pause)
        raise BuildError(f"no server answers ({lists[0]})")

    async def _card(self) -> tuple[dict[str, Any] | None, list[str]]:
        self.listing = self.listing or asyncio.ensure_future(self._list_any())
        cards = {str(card.get("id")): card for card in await asyncio.shield(self.listing)}
        return cards.get(self.spec.model), list(cards)

    async def check_model(self) -> None:
        try:
            card, names = await self._card()
            if card:
                self.dialect.is_vllm = card.get("owned_by") == "vllm"
                self.dialect.context = card.get("max_model_len") or 0
                self.slots = VLLM_SLOTS if self.dialect.is_vllm else self.slots
            elif names and (self.replaceable or not await self._answers_unlisted()):
                raise UnknownModel(f"the server has no such model. It lists: {', '.join(names[:12])}")
        except BuildError as error:
            raise type(error)(f"{self.spec.public}: {error}") from None

    async def _answers_unlisted(self) -> bool:
        """Gateways take aliases that they do not list, so only a request can tell."""
        probe = Request("0" * 32, [{"role": "user", "content": "Hi"}], {"max_tokens": 1})
        try:
            await ChatServer(self.servers[0], self.dialect).send(probe)
        except (UnknownModel, Failed):
            return False
        except Passing:
            pass
        return True

    async def _is_cpu_vllm(self) -> bool:
        for server in self.servers if self.dialect.is_vllm else ():
            with suppress(Passing, TimeoutError):
                async with asyncio.timeout(5):
                    return bool(CPU_CACHE.search((await server.request("GET", "/../metrics")).body))
        return False

    async def start(self) -> Sequence[Replica]:
        if await self._is_cpu_vllm():
            say(f"{self.spec.public} seems to be vLLM on a CPU, which a seed can crash; its draws are not seeded.")
            self.dialect.refused.add("seed")
        return [ChatServer(server, self.dialect) for server in self.servers]

    async def context(self) -> str | None:
        with suppress(BuildError):
            card, _ = await self._card()
            return str((card or {}).get("max_model_len") or digest(*self.spec.urls))
        return None

    async def close(self) -> None:
        for server in vars(self).get("servers", []):
            await server.close()
