"""The calls of OpenAI's Batch API, tried again through passing faults. It knows nothing of journals or replies."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from time import monotonic
from typing import Any, Final

from openai import AsyncOpenAI
from openai.types import Batch

from builders.errors import BuildError, Failed
from builders.models.backends.http import json_object
from builders.models.backends.sdk import Sdk
from builders.models.types import TransientError, UnknownModel

ENDPOINT: Final = "/v1/chat/completions"
ENDED = ("completed", "expired", "cancelled", "failed")
FEWEST_TRIES = 5
LONGEST_PAUSE = 60
CALL_SECONDS = 1800  # a file may have 200 MB


class BatchApi:
    """A fault that outlasts `patience` is raised: a 404 as `Failed`, any other as `TransientError`."""

    def __init__(self, sdk: Sdk, patience: float) -> None:
        self.sdk = sdk
        self.patience = patience

    async def upload(self, content: bytes) -> str:
        file = ("requests.jsonl", content)
        uploaded = await self._persist(lambda client: client.files.create(file=file, purpose="batch"))
        return uploaded.id

    async def find_or_create(self, file: str, *, may_exist: bool, on_refusal: Callable[[], None]) -> Batch:
        """`on_refusal` is called when it is certain that the file has no batch and will get none."""
        is_creating = False

        async def attempt(client: AsyncOpenAI) -> Batch:
            nonlocal may_exist, is_creating
            is_creating = False
            if may_exist:
                async for batch in client.batches.list(limit=100):
                    if batch.input_file_id == file:
                        return batch
            may_exist = True  # a request that gets no answer may have made the batch all the same
            is_creating = True
            return await client.batches.create(input_file_id=file, endpoint=ENDPOINT, completion_window="24h")

        try:
            return await self._persist(attempt)
        except BuildError:
            if is_creating:
                on_refusal()
            raise

    async def wait_for(self, batch: Batch) -> Batch:
        batch_id = batch.id
        pause = 0.25
        while batch.status not in ENDED:
            await asyncio.sleep(pause)
            pause = min(LONGEST_PAUSE, pause * 1.3)
            batch = await self._persist(lambda client: client.batches.retrieve(batch_id))
        return batch

    async def lines_of(self, file: str) -> list[dict[str, Any]]:
        download = await self._persist(lambda client: client.files.content(file))
        return [json_object(line) for line in download.content.splitlines() if line]

    async def delete(self, file: str) -> None:
        """A file that stays behind costs the build nothing, so this is tried once."""
        with suppress(TransientError, Failed, BuildError):
            await self._once(lambda client: client.files.delete(file))

    async def _once[T](self, call: Callable[[AsyncOpenAI], Awaitable[T]]) -> T:
        try:
            async with asyncio.timeout(CALL_SECONDS), self.sdk.our_errors() as client:
                answer = await call(client)
        except TimeoutError, ValueError:
            raise TransientError("no readable answer") from None
        if isinstance(answer, str):  # the SDK hands on a gateway's HTML page as text
            raise TransientError("the answer is not JSON")
        return answer

    async def _persist[T](self, call: Callable[[AsyncOpenAI], Awaitable[T]]) -> T:
        began = monotonic()
        tries = 0
        while True:
            try:
                return await self._once(call)
            except (TransientError, UnknownModel) as fault:
                tries += 1
                if tries < FEWEST_TRIES or monotonic() - began < self.patience:
                    await asyncio.sleep(min(LONGEST_PAUSE, self.patience, 2**tries / 8))
                elif isinstance(fault, UnknownModel):
                    raise Failed("the server does not have the batch or its file") from None
                else:
                    raise
