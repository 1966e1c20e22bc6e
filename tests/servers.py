"""Loopback servers for the real clients to talk to."""

import asyncio
import inspect
import json
import re
import threading
import zlib

from aiohttp import web

GOOD = {"issues": [], "correct_answer": None, "suggestions": "", "overall_quality": "good", "confidence": 9}
USAGE = {"prompt_tokens": 100, "completion_tokens": 50}


class Loopback:
    """An aiohttp application on a thread of its own."""

    def __init__(self, routes, middlewares=()):
        app = web.Application(client_max_size=1 << 28, middlewares=middlewares)
        app.add_routes(routes)
        self.loop = asyncio.new_event_loop()
        self.runner = web.AppRunner(app, shutdown_timeout=0.01, handler_cancellation=True)
        self.loop.run_until_complete(self.runner.setup())
        self.loop.run_until_complete(web.TCPSite(self.runner, "127.0.0.1", 0, backlog=4096).start())
        self.address = f"http://127.0.0.1:{self.runner.addresses[0][1]}"
        threading.Thread(target=self.loop.run_forever, daemon=True).start()

    def stop(self):
        if self.loop.is_running():
            asyncio.run_coroutine_threadsafe(self.runner.cleanup(), self.loop).result()
            self.loop.call_soon_threadsafe(self.loop.stop)


def error(status, message, headers=None, **fields):
    return web.json_response({"error": {"message": message, **fields}}, status=status, headers=headers)


def completion(body, reply):
    """`reply` is the content, or the message's fields and maybe `finish_reason` and `usage`."""
    message = {"role": "assistant", **({"content": reply} if isinstance(reply, str) else reply)}
    choice = {"finish_reason": message.pop("finish_reason", "stop"), "message": message}
    facts = {"usage": message.pop("usage", USAGE), "service_tier": body.get("service_tier")}
    return {"model": body["model"], "choices": [choice], **facts}


def event(data):
    return f"data: {json.dumps(data)}\r\n\r\n".encode()


def delta(**fields):
    return event({"choices": [{"delta": fields}]})


def events(whole):
    """A completion as a stream, with each text in two pieces."""
    (choice,) = whole["choices"]
    pieces = []
    for name, text in choice["message"].items():
        halves = [text[: len(text) // 2], text[len(text) // 2 :]] if isinstance(text, str) else [text]
        pieces += [delta(**{name: half}) for half in halves]
    ending = event({"choices": [{"delta": {}, "finish_reason": choice["finish_reason"]}]})
    return b"".join([*pieces, ending, event(whole | {"choices": []}), b"data: [DONE]\n\n"])


def last_text(body):
    return body["messages"][-1]["content"]


def question(a, b, answer="A"):
    options = (f"{letter}. ${a + b + off}$" for letter, off in zip("ABCD", (0, 1, 2, 3), strict=True))
    lines = [f"Question: What is the sum of ${a}$ and ${b}$?", *options, f"Explanation: Add ${b}$ to ${a}$."]
    return "\n".join([*lines, "Tags: sums", f"Answer: {answer}"])


def quiz(body, count=5):
    base = zlib.crc32(last_text(body).encode()) % 10**7
    return "\n\n".join(question(base, number) for number in range(1, count + 1))


def right_letter(body):
    text = last_text(body)
    total = sum(map(int, re.search(r"sum of .(\d+). and .(\d+)", text).groups()))
    return re.search(rf"([A-D])\. \${total}\$", text)[1]


def competent(body):
    """Plays each stage well, going by the model's name."""
    if body["model"] == "writer":
        return quiz(body)
    if "whose text is hidden" in str(last_text(body)):
        return "A"
    if body["model"] == "solver":
        return f"Adding them gives \\boxed{{{right_letter(body)}}}"
    if "overall_quality" in str(last_text(body)):
        right = right_letter(body)
        return json.dumps(GOOD | {"correct_answer": None if f"Key: {right}" in last_text(body) else right})
    return {"reasoning": f"They said: {last_text(body)}", "content": f"Reply {body.get('seed')}."}


def only(name, answer):
    """One model answers in its own way, and the others well."""
    return lambda body: answer(body) if body["model"] == name else competent(body)


def slowly(seconds, answer=competent):
    async def delayed(body):
        await asyncio.sleep(seconds)
        return answer(body)

    return delayed


async def until(condition):
    """Holds an answer back. A client that hangs up ends the wait."""
    async with asyncio.timeout(120):
        while not condition():
            await asyncio.sleep(0.005)


class ModelServer(Loopback):
    """Speaks OpenAI's chat and Batch protocols. `answer(body)` gives a reply, a whole response, or a stream's bytes."""

    def __init__(self):
        self.answer = competent
        self.models = [{"id": name} for name in ("writer", "solver", "judge", "actor", "checker", "gpt-4o")]
        self.requests, self.keys = [], set()
        self.active = self.peak = 0
        self.files, self.batches = {}, []
        self.batch_status = lambda batch: "completed"
        self.on_create = lambda: None
        self.calls, self.deleted = [], set()
        self.intercept = lambda request: None  # may answer any call in the place of its handler
        super().__init__(
            [
                web.get("/v1/models", self.list_models),
                web.post("/v1/chat/completions", self.chat),
                web.post("/v1/files", self.upload),
                web.get("/v1/files/{id}/content", self.download),
                web.post("/v1/batches", self.create_batch),
                web.get("/v1/batches", self.list_batches),
                web.get("/v1/batches/{id}", self.show_batch),
                web.delete("/v1/files/{id}", self.delete),
            ],
            [self.gateway],
        )
        self.url = f"{self.address}/v1"

    def spec(self, name):
        return f"openai:{name}@{self.url}"

    def asked(self, name):
        return [body for body in self.requests if body["model"] == name]

    async def list_models(self, request):
        self.keys.add(request.headers.get("Authorization"))
        return web.json_response({"data": self.models})

    async def chat(self, request):
        self.requests.append(body := await request.json())
        self.keys.add(request.headers.get("Authorization"))
        self.active += 1
        self.peak = max(self.peak, self.active)
        try:
            reply = self.answer(body)
            reply = await reply if inspect.isawaitable(reply) else reply
        finally:
            self.active -= 1
        if reply is None:
            request.transport.abort()
            return web.Response()
        if inspect.isasyncgen(reply):
            response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
            await response.prepare(request)
            async for piece in reply:
                await response.write(piece)
            return response
        if isinstance(reply, web.Response):
            return reply
        if body.get("stream"):
            return web.Response(body=events(completion(body, reply)), content_type="text/event-stream")
        return web.json_response(completion(body, reply))

    @web.middleware
    async def gateway(self, request, handler):
        self.calls.append(request)
        response = self.intercept(request)
        return await handler(request) if response is None else response

    async def delete(self, request):
        self.deleted.add(request.match_info["id"])
        return web.json_response({"deleted": True})

    def store(self, lines):
        self.files[name := f"file-{len(self.files)}"] = "".join(json.dumps(line) + "\n" for line in lines)
        return name if lines else None

    async def upload(self, request):
        form = await request.post()
        assert form["purpose"] == "batch" and form["file"].filename.endswith(".jsonl")
        return web.json_response({"id": self.store([json.loads(line) for line in form["file"].file])})

    async def download(self, request):
        return web.Response(text=self.files[request.match_info["id"]])

    async def create_batch(self, request):
        self.batches.append(await request.json() | {"id": str(len(self.batches)), "status": "validating"})
        response = self.on_create()
        return web.json_response(self.batches[-1]) if response is None else response

    async def list_batches(self, _):
        return web.json_response({"data": self.batches[::-1], "has_more": False})

    async def show_batch(self, request):
        batch = self.batches[int(request.match_info["id"])]
        if "output_file_id" not in batch:
            batch["status"] = self.batch_status(batch)
            if batch["status"] in ("completed", "expired"):
                self.finish(batch)
        return web.json_response(batch)

    def finish(self, batch):
        done, failed = [], []
        for number, line in enumerate(map(json.loads, self.files[batch["input_file_id"]].splitlines())):
            result = {"custom_id": line["custom_id"], "response": None, "error": None}
            if batch["status"] == "expired" and number % 2:
                failed.append(result | {"error": {"code": "batch_expired", "message": "Out of time."}})
                continue
            self.requests.append(line["body"])
            reply = self.answer(line["body"])
            if isinstance(reply, web.Response):
                failed.append(result | {"response": {"status_code": reply.status, "body": json.loads(reply.text)}})
            else:
                done.append(result | {"response": {"status_code": 200, "body": completion(line["body"], reply)}})
        batch.update(output_file_id=self.store(done[::-1]), error_file_id=self.store(failed))
