"""OpenAI's Batch API behind the same interface: requests gather, go as one file, and are answered when it is done."""

import asyncio
import re
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import dataclass
from functools import cached_property
from time import monotonic
from typing import Any

import msgspec
from openai.types import Batch

from builders.errors import BuildError, Failed, InputError
from builders.models.backends.batch_api import ENDPOINT, BatchApi
from builders.models.backends.dialect import OPTIONAL
from builders.models.backends.sdk import OpenAI
from builders.models.journal import Journal
from builders.models.reasoning import reached_limit
from builders.models.session import Session
from builders.models.settings import Spec
from builders.models.sizes import likely_tokens
from builders.models.types import Replica, Reply, Request, TransientError, UnknownModel
from builders.text import say

MOST_REQUESTS = 50_000
MOST_BYTES = 200_000_000
QUIET_SECONDS = 1.0  # without a new request, before a batch goes
STATED_QUEUE = re.compile(r"Limit:? ([\d,]+)")  # "Limit: 90,000 enqueued tokens"
QUEUE_MARGIN = 0.9  # our token counts are estimates
QUEUE_SHRINK = 0.75
SMALLEST_QUEUE = 5000
LONGEST_QUEUE_PAUSE = 600
SHORT = "-short"  # ends the id of a request whose limit we had lowered

Outcome = Reply | Exception


def open_batches_note(spec: Spec) -> str:
    return f"batches {spec.model}"


def refuse_open_batches(spec: Spec, journal: Journal) -> None:
    if journal.recall(open_batches_note(spec)):
        raise InputError(f"Batches for {spec.public} are still open. Run with --batch to collect them.")


@dataclass
class Line:
    """One request, as it stands in a batch's file."""

    key: str
    data: bytes
    tokens: int


class Batches(OpenAI, Replica):
    """A batch is noted in the journal before it is made, so that a restart looks for it instead of paying again."""

    slots = 4 * MOST_REQUESTS
    served = False

    def __init__(self, spec: Spec, session: Session, record: Callable[[str, Reply], None], *, is_replaceable: bool):
        super().__init__(spec, is_replaceable=is_replaceable)
        self.session = session
        self.record = record
        self.open: dict[str, list[str]] = session.journal.recall(open_batches_note(spec)) or {}  # keys by input file
        self.answers: dict[str, asyncio.Future[Outcome]] = {}
        self.collected: set[str] = set()  # keys that were answered before this run had asked for them
        self.asked: set[str] = set()
        self.waiting: list[Line] = []
        self.last_request = 0.0
        self.queue_tokens: int | None = None  # what fits the account's queue, once a batch has not
        self.queue_pause = 0.0
        self.running: set[asyncio.Task[None]] = set()
        self.packing: asyncio.Task[None] | None = None

    @cached_property
    def api(self) -> BatchApi:
        return BatchApi(self.sdk, self.session.settings.patience)

    async def check_model(self) -> None:
        try:
            await super().check_model()
        except UnknownModel:  # retired, but what it had been sent is paid for
            await self.start()
            await asyncio.gather(*self.running)
            raise

    async def start(self) -> Sequence[Replica]:
        for file, keys in self.open.items():
            self.answers.update((key, asyncio.get_running_loop().create_future()) for key in keys)
            self._spawn(keys, self._resume(file, keys))
        if self.session.budget:
            self.session.budget.collections.update(self.running)
        return [self]

    async def send(self, request: Request) -> Reply:
        if request.key in self.collected:
            self.collected.remove(request.key)
            reply = self.session.journal.get(request.key)
            if reply:
                return reply
        if request.key not in self.answers:
            self._gather(request)
        self.asked.add(request.key)
        answer = await asyncio.shield(self.answers[request.key])
        if isinstance(answer, Exception):
            raise answer
        return answer

    def _gather(self, request: Request) -> None:
        self.answers[request.key] = asyncio.get_running_loop().create_future()
        name = request.key + SHORT if request.is_short else request.key
        line = {"custom_id": name, "method": "POST", "url": ENDPOINT, "body": self.dialect.body(request)}
        self.waiting.append(Line(request.key, msgspec.json.encode(line) + b"\n", likely_tokens(request.messages)))
        self.last_request = monotonic()
        self._keep_packing()

    def _keep_packing(self) -> None:
        if not self.packing or self.packing.done():
            self.packing = asyncio.create_task(self._pack())

    async def _pack(self) -> None:
        """With a small queue, one batch fills it, so the next waits for that one."""
        while self.waiting:
            is_gathering = monotonic() - self.last_request < QUIET_SECONDS and len(self.waiting) < MOST_REQUESTS
            if is_gathering or (self.queue_tokens and self.running):
                await asyncio.sleep(QUIET_SECONDS / 10)
                continue
            lines = self._next_lines()
            self._spawn([line.key for line in lines], self._submit(lines))

    def _next_lines(self) -> list[Line]:
        count = size = tokens = 0
        for line in self.waiting[:MOST_REQUESTS]:
            size += len(line.data)
            tokens += line.tokens
            if count and (size > MOST_BYTES or tokens > (self.queue_tokens or tokens)):
                break
            count += 1
        lines = self.waiting[:count]
        del self.waiting[:count]
        return lines

    def _spawn(self, keys: list[str], work: Coroutine[Any, Any, None]) -> None:
        async def see_through() -> None:
            try:
                await work
            except (TransientError, Failed) as error:
                self._answer(keys, {}, BuildError(f"the Batch API failed: {error}"), has_ended=False)
            except Exception as error:
                self._answer(keys, {}, error, has_ended=False)

        task = asyncio.create_task(see_through())
        self.running.add(task)
        task.add_done_callback(self.running.discard)

    async def _submit(self, lines: list[Line]) -> None:
        keys = [line.key for line in lines]
        file = await self.api.upload(b"".join(line.data for line in lines))
        self.open[file] = keys
        self._note()
        was_alone = len(self.running) == 1
        batch, outcomes = await self._run(file, may_exist=False)
        refusal = queue_refusal(batch)
        if refusal is None:
            self.queue_pause = 0
            self._answer(keys, outcomes, why_unanswered(batch), has_ended=True)
        else:
            await self._fit_queue(lines, refusal, was_alone)

    async def _resume(self, file: str, keys: list[str]) -> None:
        batch, outcomes = await self._run(file, may_exist=True)
        self._answer(keys, outcomes, why_unanswered(batch), has_ended=True)

    async def _run(self, file: str, *, may_exist: bool) -> tuple[Batch, dict[str, Outcome]]:
        """Carry an uploaded file to the end of its batch, and journal the replies."""
        outcomes: dict[str, Outcome] = {}
        try:
            batch = await self.api.find_or_create(file, may_exist=may_exist, on_refusal=lambda: self._close(file))
            say(f"Waiting for batch {batch.id}, up to 24 hours. You can stop; the same command collects it.")
            batch = await self.api.wait_for(batch)
            results = [name for name in (batch.output_file_id, batch.error_file_id) if name]
            for name in results:
                outcomes.update(map(self._collect, await self.api.lines_of(name)))
        except Failed:  # refused, or past the time for which results are kept
            self._close(file)
            raise
        self._close(file)
        await asyncio.gather(*map(self.api.delete, [file, *results]))
        return batch, outcomes

    def _collect(self, line: dict[str, Any]) -> tuple[str, Outcome]:
        key = line["custom_id"].removesuffix(SHORT)
        response = line.get("response") or {"status_code": 500, "body": line}
        try:
            reply = self.dialect.read(response["status_code"], response["body"], {}, dict.fromkeys(OPTIONAL))
        except (TransientError, Failed, BuildError) as error:
            return key, error
        if not reply:
            return key, TransientError("the model refused a setting")
        reply.void = key != line["custom_id"] and reached_limit(reply)
        earlier = self.session.journal.get(key)
        if earlier and not earlier.void and (earlier.content, earlier.finish) == (reply.content, reply.finish):
            return key, earlier  # a run was stopped while it collected this batch
        self.record(key, reply)
        return key, reply

    def _answer(self, keys: list[str], outcomes: dict[str, Outcome], rest: Exception, *, has_ended: bool) -> None:
        for key in keys:
            outcome = outcomes.get(key, rest)
            self.answers.pop(key).set_result(outcome)
            if key not in self.asked and isinstance(outcome, Reply):
                self.collected.add(key)
            self.asked.discard(key)
            if has_ended and self.session.budget:
                self.session.budget.release(key)

    async def _fit_queue(self, lines: list[Line], refusal: str, was_alone: bool) -> None:
        """Put back the lines of a batch that the account's queue had no room for."""
        tokens = sum(line.tokens for line in lines)
        stated = STATED_QUEUE.search(refusal)
        limit = int(stated[1].replace(",", "")) if stated else tokens // 2
        if len(lines) == 1 and stated and tokens > QUEUE_MARGIN * limit:
            self._answer([lines[0].key], {}, Failed(f"too large for the batch queue: {refusal}"), has_ended=True)
            return
        fitting = round(QUEUE_MARGIN * limit)
        if was_alone and tokens <= fitting:  # our count is too low, or other jobs fill the queue
            fitting = round(QUEUE_SHRINK * tokens)
            await asyncio.sleep(self.queue_pause)
            self.queue_pause = min(LONGEST_QUEUE_PAUSE, max(QUIET_SECONDS, 2 * self.queue_pause))
        smallest = min(SMALLEST_QUEUE, limit // 2) if stated else SMALLEST_QUEUE
        self.queue_tokens = max(smallest, min(fitting, self.queue_tokens or fitting))
        self.waiting[:0] = lines
        self._keep_packing()

    def _close(self, file: str) -> None:
        self.open.pop(file, None)
        self._note()

    def _note(self) -> None:
        self.session.journal.note(open_batches_note(self.spec), self.open)


def errors_of(batch: Batch) -> list[Any]:
    return (batch.errors and batch.errors.data) or []


def queue_refusal(batch: Batch) -> str | None:
    """The server's words, if the batch did not fit the account's queue."""
    return next((error.message or "" for error in errors_of(batch) if error.code == "token_limit_exceeded"), None)


def why_unanswered(batch: Batch) -> Exception:
    cause = f"batch {batch.id} {batch.status}" + "".join(f": {error.message}" for error in errors_of(batch)[:1])
    if batch.status in ("failed", "cancelled") and queue_refusal(batch) is None:
        return BuildError(cause)
    return TransientError(cause)
