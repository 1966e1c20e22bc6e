"""OpenAI's Batch API behind the same interface: requests gather, go as one file, and are answered when it is done."""

import asyncio
from collections.abc import Callable, Sequence
from time import monotonic
from typing import Any

import aiohttp
import msgspec

from builders.errors import BuildError, Failed
from builders.models.http import Response
from builders.models.journal import Journal
from builders.models.openai import OpenAI
from builders.models.protocol import OPTIONAL, parse, raise_for_error
from builders.models.settings import Spec
from builders.models.types import Passing, Replica, Reply, Request, UnknownModel
from builders.text import decode_json, say

MOST_REQUESTS, MOST_BYTES = 50_000, 200_000_000
QUIET_SECONDS, LONGEST_POLL, MOST_TRIES = 1.0, 60, 10
ENDPOINT = "/v1/chat/completions"
ENDED = ("completed", "expired", "cancelled", "failed")


def has_open_batches(journal: Journal, spec: Spec) -> bool:
    return not spec.urls and bool(journal.recall(f"batches {spec.model}"))


class Batches(OpenAI, Replica):
    slots, served = 4 * MOST_REQUESTS, False

    def __init__(self, spec: Spec, journal: Journal, record: Callable[[str, Reply], None], replaceable: bool) -> None:
        super().__init__(spec, replaceable=replaceable)
        self.journal, self.record = journal, record
        # Input file -> its request keys. Noted before the batch is made, so that a restart looks for it first.
        self.open: dict[str, list[str]] = journal.recall(f"batches {spec.model}") or {}
        self.answers: dict[str, asyncio.Future[Reply | Exception]] = {}
        self.lines: dict[str, bytes] = {}
        self.size, self.most_bytes, self.last_request = 0, MOST_BYTES, 0.0
        self.tasks: set[asyncio.Task[None]] = set()
        self.loop = asyncio.get_running_loop()

    async def check_model(self) -> None:
        try:
            await super().check_model()
        except UnknownModel:  # retired, but what it had been sent is paid for
            await self.start()
            await asyncio.gather(*self.tasks)
            raise

    async def start(self) -> Sequence[Replica]:
        for file, keys in self.open.items():
            self.answers.update((key, self.loop.create_future()) for key in keys)
            self._run(keys, file)
        return [self]

    async def send(self, request: Request) -> Reply:
        if collected := self.journal.get(request.key):
            return collected
        if request.key not in self.answers:
            self.answers[request.key] = self.loop.create_future()
            line = {"custom_id": request.key, "method": "POST", "url": ENDPOINT, "body": self.dialect.body(request)}
            self._gather(request.key, msgspec.json.encode(line) + b"\n")
        answer = await asyncio.shield(self.answers[request.key])
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _gather(self, key: str, line: bytes) -> None:
        if len(self.lines) >= MOST_REQUESTS or self.size + len(line) > self.most_bytes:
            self._submit()
        if not self.lines:
            self.loop.call_later(QUIET_SECONDS, self._submit_when_quiet)
        self.lines[key], self.size, self.last_request = line, self.size + len(line), monotonic()

    def _submit_when_quiet(self) -> None:
        if monotonic() - self.last_request < QUIET_SECONDS:
            self.loop.call_later(QUIET_SECONDS / 4, self._submit_when_quiet)
        else:
            self._submit()

    def _submit(self) -> None:
        if self.lines:
            self._run(list(self.lines), b"".join(self.lines.values()))
            self.lines, self.size = {}, 0

    def _run(self, keys: list[str], file: bytes | str) -> None:
        task = self.loop.create_task(self._see_through(keys, file))
        self.tasks.add(task)
        task.add_done_callback(self.tasks.discard)

    async def _see_through(self, keys: list[str], file: bytes | str) -> None:
        """Carry a new file's content, or the id of one uploaded by an earlier run, to the end of its batch."""
        answers: dict[str, Reply | Exception] = {}
        try:
            size, resumed = len(file), isinstance(file, str)
            if isinstance(file, bytes):
                file = str(parse(await self._call("POST", "/files", file))["id"])
                self.open[file] = keys
                self._note()
            batch = await self._wait_for(await self._find_or_create(file, resumed))
            for name in ("output_file_id", "error_file_id"):
                if batch.get(name):
                    lines = (await self._call("GET", f"/files/{batch[name]}/content")).body.splitlines()
                    answers.update(self._collect(decode_json(line.decode())) for line in lines if line)
            self._close(file)
            rest = await self._why_unanswered(batch, size)
        except Exception as error:
            if isinstance(error, Failed) and isinstance(file, str):  # refused or expired: nothing is left to collect
                self._close(file)
            rest = BuildError(f"the Batch API failed: {error}") if isinstance(error, Passing | Failed) else error
        for key in keys:
            self.answers.pop(key).set_result(answers.get(key, rest))

    async def _why_unanswered(self, batch: dict[str, Any], size: int) -> Exception:
        errors = (batch.get("errors") or {}).get("data") or []
        cause = f"batch {batch['id']} {batch['status']}" + "".join(f": {error.get('message')}" for error in errors[:1])
        if any(error.get("code") == "token_limit_exceeded" for error in errors):
            self.most_bytes = min(self.most_bytes, max(size // 2, 100_000))  # the account's queue is full
            while self.open:
                await asyncio.sleep(QUIET_SECONDS)
            return Passing(cause, rate_limit=True)
        return BuildError(cause) if batch["status"] in ("failed", "cancelled") else Passing(cause)

    def _collect(self, line: dict[str, Any]) -> tuple[str, Reply | Exception]:
        key, response = line["custom_id"], line.get("response") or {"status_code": 500, "body": line}
        try:
            reply = self.journal.get(key) or self.dialect.read(
                response["status_code"], response["body"], {}, dict.fromkeys(OPTIONAL)
            )
        except (Passing, Failed, BuildError) as error:
            return key, error
        if not reply:
            return key, Passing("the model refused a setting")
        if not reply.key:
            self.record(key, reply)
        return key, reply

    async def _find_or_create(self, file: str, may_exist: bool) -> dict[str, Any]:
        order = msgspec.json.encode({"input_file_id": file, "endpoint": ENDPOINT, "completion_window": "24h"})
        for tries in range(MOST_TRIES):
            # A request that got no answer may have made the batch all the same.
            if (may_exist or tries) and (batch := await self._find(file)):
                return batch
            try:
                return parse(await self._call("POST", "/batches", order, tries=1))
            except Passing:
                await asyncio.sleep(min(LONGEST_POLL, 2**tries / 4))
            except BuildError:
                self._close(file)
                raise
        raise Passing("no batch could be created")

    async def _find(self, file: str) -> dict[str, Any] | None:
        after = ""
        while True:
            page = parse(await self._call("GET", f"/batches?limit=100{after}"))
            found = next((batch for batch in page["data"] if batch["input_file_id"] == file), None)
            if found or not page.get("has_more"):
                return found
            after = f"&after={page['data'][-1]['id']}"

    async def _wait_for(self, batch: dict[str, Any]) -> dict[str, Any]:
        say(f"Waiting for batch {batch['id']}, up to 24 hours. You can stop; the same command collects it.")
        pause = 0.25
        while batch["status"] not in ENDED:
            await asyncio.sleep(pause := min(LONGEST_POLL, pause * 1.3))
            batch = parse(await self._call("GET", f"/batches/{batch['id']}"))
        return batch

    async def _call(self, method: str, path: str, body: bytes | None = None, tries: int = MOST_TRIES) -> Response:
        payload: bytes | aiohttp.FormData | None = body
        if path == "/files":
            payload = aiohttp.FormData({"purpose": "batch"})
            payload.add_field("file", body, filename="requests.jsonl")
        try:
            response = await asyncio.wait_for(self.servers[0].request(method, path, payload), 1800)
            if response.status >= 300:
                raise_for_error(response.status, parse(response), response.headers)
            return response
        except UnknownModel:
            raise Failed(f"the server has no {path}") from None
        except (Passing, TimeoutError) as fault:
            if tries == 1:
                raise Passing(str(fault) or "no answer") from None
            await asyncio.sleep(min(LONGEST_POLL, 2 ** (MOST_TRIES - tries) / 4))
            return await self._call(method, path, body, tries - 1)

    def _close(self, file: str) -> None:
        self.open.pop(file, None)
        self._note()

    def _note(self) -> None:
        self.journal.note(f"batches {self.spec.model}", self.open)
