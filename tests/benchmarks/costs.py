"""What a build costs in dollars, rate limit, GPU time and batch rounds, beside release 0.1.0.

Every server here is simulated, and `vllm` is a stand-in. Token counts are a quarter of the bytes.
"""

import asyncio
import json
import os
import random
import re
import subprocess
import tempfile
import time
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import psutil
import pytest

from tests.benchmarks.timing import timed
from tests.helpers import ROOT, command, manifest, write_lines
from tests.models.machines import H100, QWEN_7B, Machine, model_folder
from tests.servers import ModelServer, competent, error, last_text, quiz, right_letter, slowly

RELEASE = "99e00f7"
PASSAGE = "The sum of two integers does not depend on their order, and adding zero to an integer changes nothing. " * 6
REPLY_TOKENS = {"generator": 1400, "solver": 300, "judge": 150, "guess": 1}


@cache
def released():
    folder = tempfile.mkdtemp(dir=Path.cwd())
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASE], capture_output=True, check=True).stdout
    subprocess.run(["tar", "x", "-C", folder], input=archive, check=True)
    return Path(folder)


def versions():
    return {"0.1.0": released(), "now": ROOT}.items()


def stage_of(body):
    if "overall_quality" in last_text(body):
        return "judge"
    if "whose text is hidden" in last_text(body):
        return "guess"
    return "solver" if last_text(body).startswith("Solve") else "generator"


def realistic(body):
    """Eight sound questions a concept, a solver that finds every key, and the usual token counts."""
    stage = stage_of(body)
    if stage == "generator":
        content = quiz(body, 8)
    else:
        content = f"\\boxed{{{right_letter(body)}}}" if stage == "solver" else competent(body)
    usage = {"prompt_tokens": len(last_text(body)) // 4, "completion_tokens": REPLY_TOKENS[stage]}
    return {"content": content, "usage": usage}


@contextmanager
def in_place_of_openai():
    server = ModelServer()
    server.answer = realistic
    server.models += [{"id": name} for name in ("gpt-5.4", "gpt-4.1")]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("OPENAI_BASE_URL", server.url)
        patch.setenv("OPENAI_API_KEY", "simulated")
        yield server
    server.stop()


def settings_for(server, concepts, **settings):
    source = write_lines("concepts.jsonl", [{"title": "Sums", "text": f"{n}. {PASSAGE}"} for n in range(concepts)])
    return {"source": source, "generator": server.spec("writer"), "out": tempfile.mkdtemp(dir="."), **settings}


def flex():
    for name, root in versions():
        with in_place_of_openai() as server:
            settings = settings_for(server, 200, judge="openai:gpt-5.4")
            timed(command("quizzes", settings, root))
        built = manifest(settings["out"])
        yield f"{name}: ${built['stages']['judge']['usd'] / built['funnel']['kept']:.6f} a kept question"


class TokenLimit:
    """A bucket that charges a request the larger of its size and its limit, as OpenAI's does."""

    def __init__(self, tokens, seconds):
        self.tokens, self.rate = tokens, tokens / seconds
        self.left, self.at, self.served = tokens, time.monotonic(), []

    def answer(self, body):
        if body["model"] == "writer":
            return realistic(body)
        now = time.monotonic()
        self.left, self.at = min(self.tokens, self.left + (now - self.at) * self.rate), now
        charge = max(body["max_completion_tokens"], len(last_text(body)) // 4)
        if charge > self.left:
            return error(429, "Rate limit reached", {"retry-after-ms": str((charge - self.left) / self.rate * 1000)})
        self.left -= charge
        self.served.append(now)
        return realistic(body)


def rate_limit():
    """The minute after the first, so that the full bucket at the start does not count."""
    for name, root in versions():
        with in_place_of_openai() as server:
            limit = TokenLimit(30_000, seconds=60)
            server.answer = limit.answer
            words = command("quizzes", settings_for(server, 100, judge="openai:gpt-4o", solver="none"), root)
            with subprocess.Popen(words, stderr=subprocess.DEVNULL) as build:
                time.sleep(130)
                build.kill()
        yield f"{name}: {sum(60 < at - limit.served[0] <= 120 for at in limit.served)} verdicts a minute"


def gpu_time():
    """Our engine has 64 slots, at 1 ms a token. The judge gives 32 verdicts a second."""
    for name, root in versions():
        with in_place_of_openai() as api, pytest.MonkeyPatch.context() as patch:
            patch.chdir(tempfile.mkdtemp(dir=Path.cwd()))
            engine = ModelServer()
            worked = simulate_engine(engine, api)
            machine = Machine(patch, engine)
            machine.fit(H100, 1)
            if name == "0.1.0":
                machine.install("nvidia-smi", "print('GPU 0: NVIDIA H100')")
            settings = settings_for(api, 400, judge="openai:gpt-4o", generator=model_folder("writer", QWEN_7B))
            with subprocess.Popen(command("quizzes", settings, root), stderr=subprocess.DEVNULL) as build:
                last_seen = last_seen_running(build, machine.folder / "vllm")
            engine.stop()
        held, working = last_seen - worked[0], worked[-1] - worked[0]
        yield f"{name}: held {held:.1f} s for {working:.1f} s of work, {held / working:.2f} times"


def simulate_engine(engine, api):
    worked, slots, judge_slots = [], asyncio.Semaphore(64), asyncio.Semaphore(16)

    async def generate(body):
        worked.append(time.monotonic())
        async with slots:
            await asyncio.sleep(REPLY_TOKENS[stage_of(body)] / 1000)
        worked.append(time.monotonic())
        return realistic(body)

    async def judge(body):
        async with judge_slots:
            return await slowly(0.5, realistic)(body)

    engine.answer, api.answer = generate, judge
    return worked


def last_seen_running(build, program):
    seen = 0
    while build.poll() is None:
        if any(str(program) in (it.info["cmdline"] or ()) for it in psutil.process_iter(["cmdline"])):
            seen = time.monotonic()
        time.sleep(0.1)
    assert build.returncode == 0
    return seen


class Rounds:
    """Ends all open batches together, once the client has stopped making new ones."""

    def __init__(self, server):
        self.server, self.count, self.ended, self.created_at = server, 0, 0, 0
        server.on_create, server.batch_status = self.on_create, self.status

    def on_create(self):
        self.created_at = time.monotonic()

    def status(self, batch):
        if int(batch["id"]) >= self.ended and time.monotonic() - self.created_at > 4:
            self.ended, self.count = len(self.server.batches), self.count + 1
        return "completed" if int(batch["id"]) < self.ended else "in_progress"


def batch_rounds():
    for stages in ("judge only", "all stages"):
        for name, root in versions():
            with in_place_of_openai() as server:
                settings = settings_for(server, 200, judge="openai:gpt-4o", price=["generator=0,0"])
                if stages == "all stages":
                    settings = settings_for(server, 200, judge="openai:gpt-4o", generator="openai:gpt-4.1")
                timed(command("quizzes", settings, root))
                budget = manifest(settings["out"])["cost"]["usd"]  # at list price, which is twice a batch's
                settings |= {"out": tempfile.mkdtemp(dir="."), "batch": True, "budget": budget}
                forecast = re.findall(
                    r"rounds: about (\d+)", timed(command("quizzes", settings | {"dry_run": True}, root))[2]
                )
                rounds = Rounds(server)
                timed(command("quizzes", settings, root))
            yield f"{stages}, {name}: {rounds.count} rounds" + "".join(f"; the dry run said {it}" for it in forecast)


def given_quizzes():
    """QUIZZES names a file to take the rows from; each copy of a row gets a stem of its own."""
    chance = random.Random(0)
    with Path("many.jsonl").open("w") as file:
        lines = Path(ROOT, os.environ["QUIZZES"]).read_text().splitlines()
        for number in range(100_000):
            row = json.loads(chance.choice(lines))
            stem = "original_question" if "original_question" in row else "question"
            file.write(json.dumps(row | {stem: f"In trial {number}: {row[stem]}"}) + "\n")
    for name, root in versions():
        settings = {"quizzes": "many.jsonl", "solver": "none", "judge": "none", "out": tempfile.mkdtemp(dir=".")}
        seconds, megabytes, _ = timed(command("quizzes", settings, root))
        yield f"{name}: {seconds:.0f} s, {megabytes} MB, {manifest(settings['out'])['funnel']['kept']} kept"
