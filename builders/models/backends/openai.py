"""The `openai:` back end for compatible servers, as replicas."""

import asyncio
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

from builders.errors import BuildError, Failed, InputError
from builders.models.backends.chat_server import ChatServer
from builders.models.backends.dialect import Dialect
from builders.models.backends.http import Http, Transport
from builders.models.settings import Spec
from builders.models.types import Backend, Replica, Request, TransientError, UnknownModel
from builders.text import digest, say

VLLM_SLOTS = 256  # vLLM's default batch
# vLLM does not say where it runs, but these cache settings are those of its CPU build.
CPU_CACHE = re.compile(rb'^vllm:cache_config_info.*\b(block_size="128"|kv_cache_memory_bytes="\d)', re.M)
LISTING_SECONDS = 15
PAUSES_BETWEEN_LISTINGS = (0.3, 1)

Listing = dict[str, dict[str, Any]]  # a server's model cards by name; empty if it will not say


class Compatible(Backend):
    """One or more servers that have the same model."""

    def __init__(self, spec: Spec, key_env: str | None) -> None:
        self.spec = spec
        self.key_env = key_env
        self.key = os.environ.get(key_env or "", "").strip()
        self.needs_key = bool(key_env)
        self.takes_unlisted_names = True  # gateways take aliases that they do not list
        self.dialect = Dialect(spec.model, "max_tokens")
        self.listing: asyncio.Future[list[Listing]] | None = None
        self.key_is_doubted = False
        self.last_fault = ""

    @cached_property
    def servers(self) -> Sequence[Transport]:
        return [Http(url, self.key) for url in self.spec.urls]

    def check_setup(self) -> None:
        if self.needs_key and not self.key:
            raise InputError(f"{self.spec.public} needs a key: set {self.key_env}, or name another model.")
        if not (self.key.isascii() and self.key.isprintable()):
            raise InputError(f"{self.key_env} holds characters that no key has.")

    async def check_model(self) -> None:
        try:
            await self._check_listing()
        except BuildError as error:
            raise type(error)(f"{self.spec.public}: {error}") from None

    async def _check_listing(self) -> None:
        for pause in PAUSES_BETWEEN_LISTINGS:
            if not await self._listings():
                await asyncio.sleep(pause)
                self.listing = None
        listings = await self._listings()
        if not listings:
            raise BuildError(f"no server answers ({self.last_fault})")
        cards = await self._cards()
        if cards:
            self._learn_from(cards[0])
            return
        names = list(listings[0])
        if self.key_is_doubted:  # some servers refuse a good key for their list alone
            await self._answers()
        elif names and not (self.takes_unlisted_names and await self._answers()):
            raise UnknownModel(f"the server has no such model. It lists: {', '.join(names[:12])}")

    def _learn_from(self, card: dict[str, Any]) -> None:
        self.dialect.is_vllm = card.get("owned_by") == "vllm"
        self.dialect.is_llama_cpp = card.get("owned_by") == "llamacpp"
        self.dialect.context = card.get("max_model_len") or 0
        if self.dialect.is_vllm:
            self.slots = VLLM_SLOTS

    async def _answers(self) -> bool:
        """Whether a request of one token finds the model. Raises if it shows the key to be wrong."""
        probe = Request("0" * 32, [{"role": "user", "content": "Hi"}], {"max_tokens": 1})
        try:
            await ChatServer(self.servers[0], self.dialect).send(probe)
        except UnknownModel, Failed:
            return False
        except TransientError:
            pass
        return True

    async def _listings(self) -> list[Listing]:
        """Of the servers that answer."""
        self.listing = self.listing or asyncio.ensure_future(self._list_all())
        return await asyncio.shield(self.listing)

    async def _list_all(self) -> list[Listing]:
        listings = await asyncio.gather(*map(self._list, self.servers))
        return [listing for listing in listings if listing is not None]

    async def _list(self, server: Transport) -> Listing | None:
        try:
            async with asyncio.timeout(LISTING_SECONDS):
                response = await server.request("GET", "/models")
        except TimeoutError:
            return {}
        except TransientError as fault:
            self.last_fault = str(fault)
            return None
        if response.status == 401:
            self.key_is_doubted = True
        cards = response.json().get("data") or []
        return {str(card.get("id")): card for card in cards if isinstance(card, dict)}

    async def _cards(self) -> list[dict[str, Any]]:
        return [listing[self.spec.model] for listing in await self._listings() if self.spec.model in listing]

    async def start(self) -> Sequence[Replica]:
        if self.dialect.is_vllm and await self._runs_on_a_cpu():
            say(f"{self.spec.public} seems to be vLLM on a CPU, which a seed can crash; its draws are not seeded.")
            self.dialect.refused.add("seed")
        return [ChatServer(server, self.dialect) for server in self.servers]

    async def _runs_on_a_cpu(self) -> bool:
        for server in self.servers:
            with suppress(TransientError, TimeoutError):
                async with asyncio.timeout(5):
                    metrics = await server.request("GET", "/../metrics")
                return bool(CPU_CACHE.search(metrics.body))
        return False

    async def context(self) -> str | None:
        if not await self._listings():
            return None
        cards = await self._cards() or [{}]
        return str(cards[0].get("max_model_len") or digest(*self.spec.urls))

    async def weights(self) -> list[str]:
        return list(filter(None, map(weights_of, await self._cards())))

    async def is_withdrawn(self) -> bool:
        listing = await self._list(self.servers[0])
        return bool(listing) and self.spec.model not in (listing or {})

    async def close(self) -> None:
        for server in vars(self).get("servers", []):
            await server.close()


def weights_of(card: dict[str, Any]) -> str:
    """vLLM and SGLang name the weights behind a model's name; llama.cpp gives their size."""
    meta = card.get("meta")
    if isinstance(meta, dict) and meta.get("n_params"):
        return f"of {meta['n_params']} parameters in {meta.get('size')} bytes"
    return str(card.get("root") or "").rstrip("/")
