"""Races the builders against their peers: `make bench`, or `make bench RACES="client scale"`.

Every server here is simulated, but for those of the races `vllm` and `solver`.
"""

import json
import os
import socket
import subprocess
import sys
import tempfile
import urllib.request
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.benchmarks import costs
from tests.benchmarks.chats import write_chats
from tests.benchmarks.solver import solver
from tests.benchmarks.timing import timed
from tests.helpers import ROOT, SMALL_MODEL, command, manifest, sharegpt, wait_until, write_lines

HERE = Path(__file__).parent
PEERS = ("datatrove", "map_async", "map_batched")
os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", VLLM_NO_USAGE_STATS="1", VLLM_HOST_IP="127.0.0.1")


class Simulated:
    def __init__(self, port, replicas):
        self.front, *self.replicas = (f"http://127.0.0.1:{port + n}/v1" for n in range(replicas + 1))

    def spec(self, model):
        return f"openai:{model}@{','.join(self.replicas)}"

    def stats(self):
        with suppress(OSError):
            return json.load(urllib.request.urlopen(self.replicas[-1].replace("/v1", "/stats")))


@contextmanager
def simulated(port=8100, replicas=1, **options):
    with socket.socket() as probe:
        assert probe.connect_ex(("127.0.0.1", port)), f"port {port} is taken"
    words = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    with subprocess.Popen(
        [sys.executable, HERE / "server.py", f"--port={port}", f"--replicas={replicas}", *words]
    ) as it:
        try:
            wait_until((server := Simulated(port, replicas)).stats)
            yield server
        finally:
            it.kill()


def ours(builder, **settings):
    settings.setdefault("out", tempfile.mkdtemp(dir="."))
    return *timed(command(builder, settings))[:2], manifest(settings["out"])


def peer(name, server, in_flight):
    script = [ROOT / ".venv-peers/bin/python", HERE / f"peers/run_{name}.py"]
    return timed([*script, "chats.jsonl", server.front, str(in_flight), tempfile.mkdtemp(dir=".")])


def client():
    write_chats("chats.jsonl", 4000, 1)
    for name in ("ours", *PEERS) * 2:
        with simulated(token_ms=0, refusals=0) as server:
            if name == "ours":
                result = ours("roleplay", source="chats.jsonl", generator=server.spec("roleplay"), refusal_model="none")
            else:
                result = peer(name, server, 320)
            yield f"{name}: {result[0]:.1f} s, {result[1]} MB, {server.stats()['requests']} requests"


def cluster(names=("ours", *PEERS)):
    from tests.benchmarks.tiny_minos import train

    write_chats("chats.jsonl", 6000, 1)
    train("minos")
    for name in names:
        with simulated(replicas=8, slots=16, token_ms=1.5) as server:
            if name == "ours":
                ours(
                    "roleplay",
                    source="chats.jsonl",
                    generator=server.spec("roleplay"),
                    refusal_model="classifier:minos",
                )
            else:
                peer(name, server, 192)
            stats = server.stats()
        hits = stats["cached_tokens"] / stats["prompt_tokens"]
        yield f"{name}: {stats['span_seconds']:.1f} s, busy {stats['busy']:.1%}, prefix hits {hits:.1%}"


def quiz_settings(concepts, writer, judge):
    texts = [
        {"title": "Products", "text": f"Fact {n}: the product of the halves is called small."} for n in range(concepts)
    ]
    models = {"generator": writer.spec("quiz"), "judge": judge.spec("judge"), "solver": "none"}
    return {"source": write_lines("concepts.jsonl", texts), **models}


def quizzes():
    for slower, writer_ms, judge_ms in (("generator", 3, 1), ("judge", 1, 2)):
        with simulated(slots=64, token_ms=writer_ms) as writer, simulated(8200, slots=32, token_ms=judge_ms) as judge:
            seconds, _, built = ours("quizzes", **quiz_settings(2000, writer, judge))
            busy = f"generator {writer.stats()['busy']:.1%} busy, judge {judge.stats()['busy']:.1%}"
        yield f"slower {slower}: {busy}; {built['funnel']['kept']} kept in {seconds:.0f} s"


def scale():
    for turns in (4000, 40_000, 400_000):
        write_chats("chats.jsonl", turns, 1)
        with simulated(token_ms=0, refusals=0) as server, tempfile.TemporaryDirectory(dir=".") as out:
            settings = {"source": "chats.jsonl", "generator": server.spec("roleplay"), "refusal_model": "none"}
            seconds, megabytes, _ = ours("roleplay", **settings, out=out)
        yield f"{turns} turns: {seconds / turns * 1000:.2f} ms a row, {megabytes} MB"


def rerun():
    with simulated(token_ms=0) as writer, simulated(8200, token_ms=0) as judge:
        settings = quiz_settings(170, writer, judge) | {"out": "rerun"}
        ours("quizzes", **settings)
    seconds, _, built = ours("quizzes", **settings)
    yield f"{built['funnel']['entered']} questions, servers gone: {seconds:.1f} s"
    keywords = f"from builders import quizzes; quizzes.build(**{settings!r})"
    yield f"through the Python API: {timed([sys.executable, '-c', keywords])[0]:.1f} s"


def classifier():
    from tests.benchmarks.classifier import race

    yield from race(os.environ.get("CHATS", ROOT / "builders/samples/chats.jsonl"))


def cuda():
    from tests.benchmarks.cuda import classifier_race, generation_race

    write_chats("chats.jsonl", 1500, 1)
    yield from classifier_race("chats.jsonl")
    yield from generation_race("chats.jsonl")


def vllm():
    subprocess.run([ROOT / ".venv-vllm/bin/pip", "install", "-q", "datasets"], check=True)
    asks = ("Name one {}. Answer in one word.", "Describe a {} in one sentence.", "Tell a short story about a {}.")
    things = [
        f"{look} {thing}"
        for look in ("red", "tiny", "very old", "noisy")
        for thing in ("bird", "ship", "town", "tool", "tree", "hat", "fish", "clock")
    ]
    write_lines("chats.jsonl", [sharegpt(ask.format(thing), "Hm") for thing in things for ask in asks])
    engine = 'dtype = "float32"\nmax_model_len = 2048\nenforce_eager = true\n'
    Path("builders.toml").write_text(
        f"[roleplay]\nattempts = 3\nsampling.generator.max_tokens = 200\n[roleplay.engine]\n{engine}"
    )
    seconds, _, built = ours(
        "roleplay", source="chats.jsonl", generator=f"vllm:{SMALL_MODEL}", refusal_model="none", no_reasoning=True
    )
    Path("builders.toml").unlink()
    tokens = built["stages"]["generator"]["completion_tokens"]
    yield f"ours: {seconds:.0f} s, {tokens} tokens, {built['funnel']['kept']} rows"
    seconds, _, printed = timed(
        [ROOT / ".venv-vllm/bin/python", HERE / "peers/run_llm_chat.py", SMALL_MODEL, "chats.jsonl"]
    )
    yield f"LLM.chat: {seconds:.0f} s, " + next(line for line in printed.splitlines() if line.endswith(" rows"))


if __name__ == "__main__":
    races = {race.__name__: race for race in (client, cluster, quizzes, scale, rerun, classifier, cuda, vllm, solver)}
    races |= {race.__name__: race for race in (costs.flex, costs.rate_limit, costs.gpu_time, costs.batch_rounds)}
    races["given_quizzes"] = costs.given_quizzes
    usual = ["client", "cluster", "quizzes", "rerun", "flex", "rate_limit", "gpu_time", "batch_rounds"]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in sys.argv[1:] or usual:
            for line in races[name]():
                print(f"{name}: {line}", flush=True)
