"""Real vLLM on the CPU with a small real model: `make test-vllm`."""

import os
import socket
import subprocess
import urllib.request
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from builders import roleplay
from builders.models.backends.vllm_server import flags
from builders.quiz.verdict import read_verdict, schema
from tests.helpers import SMALL_MODEL, ask_all, cli, command, manifest, rows, sharegpt, user, wait_until, write_lines

pytestmark = pytest.mark.vllm
ENGINE = {"dtype": "float32", "max_model_len": 2048, "enforce_eager": True}
START_SECONDS = 900
PADDING = 450  # six such prompts are more than the engine reads in one step


@pytest.fixture(autouse=True)
def engine_options():
    options = "".join(f"{name} = {value!r}\n".lower() for name, value in ENGINE.items())
    Path("builders.toml").write_text(f"[quizzes.engine]\n{options}[roleplay.engine]\n{options}")


def engines():
    found = psutil.process_iter(["cmdline", "status"])
    alive = (it for it in found if it.info["status"] != psutil.STATUS_ZOMBIE)
    return {it for it in alive if any(word.endswith("/vllm") or "VLLM::" in word for word in it.info["cmdline"] or ())}


def replies_journalled():
    """At least roughly: the journal is locked, and its log may hold a page twice."""
    log = Path("out/.journal.sqlite-wal")
    return log.read_bytes().count(b'"content"') if log.exists() else 0


def short_chats(count, padding=0, **settings):
    asks = (
        f"{legs} " * padding + f"Name one animal that has {legs} legs. Answer in one word." for legs in range(count)
    )
    source = write_lines("chats.jsonl", [sharegpt(ask, "Cat") for ask in asks])
    return {"source": source, "out": "out", "refusal_model": "none", "no_reasoning": True} | settings


def test_quizzes_obey_the_grammar_and_the_engine_is_shut_down():
    before, model = engines(), f"vllm:{SMALL_MODEL}"
    settings = {"generator": model, "judge": "none", "solver": "none", "questions": [2, 3], "out": "out"}
    settings["sampling"] = "generator.max_tokens=600"
    Path("builders.toml").write_text('[quizzes.engine]\ndtype = "float32"\nenforce_eager = true')
    result = cli("quizzes", settings)
    assert result.returncode == 0, result.stderr
    assert result.stderr.count("Starting vLLM") == 1 and engines() == before
    assert "a context of 8,192 tokens" in result.stderr
    assert all(len(row["options"]) == 4 and row["answer"] in "ABCD" for row in rows())
    assert len(manifest()["stages"]["generator"]["models"][0]["revision"]) == 40
    assert "Starting vLLM" not in cli("quizzes", settings).stderr


def test_a_running_server_takes_our_schema_and_rejects_a_long_history_alone():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    env = os.environ | {"VLLM_NO_USAGE_STATS": "1", "VLLM_HOST_IP": "127.0.0.1"}
    serve = ["vllm", "serve", SMALL_MODEL, *flags(ENGINE | {"host": "127.0.0.1", "port": port})]
    model = f"openai:{SMALL_MODEL}@http://127.0.0.1:{port}/v1"

    def ready():
        assert process.poll() is None
        with suppress(OSError):
            return urllib.request.urlopen(f"http://127.0.0.1:{port}/health").status == 200

    with subprocess.Popen(serve, env=env) as process:
        try:
            wait_until(ready, START_SECONDS)
            settings = short_chats(6, PADDING, generator=model, sampling={"generator": {"max_tokens": 100}})
            with Path(settings["source"]).open("a") as file:
                file.write(Path(write_lines("long.jsonl", [sharegpt("word " * 3000, "Hi")])).read_text())
            roleplay.build(**settings)
            draws = [(user("Review: 1 + 1 = 2"), {"shape": schema(4), "first_draw": n}) for n in range(16)]
            verdicts = [it for it in ask_all(model, draws, out="judge", max_tokens=400) if it.finish == "stop"]
        finally:
            process.terminate()
    assert manifest()["funnel"]["rejected"]["too_long"] == 1 and rows()
    assert verdicts and all(1 <= read_verdict(it).confidence <= 10 for it in verdicts)


def test_long_prompts_are_answered_and_an_engine_that_dies_is_named_as_the_cause():
    before, settings = engines(), {"generator": f"vllm:{SMALL_MODEL}", "sampling": "generator.max_tokens=20"}
    settings = short_chats(60, PADDING, concurrency=6, patience=10, **settings)
    with subprocess.Popen(command("roleplay", settings), stderr=subprocess.PIPE, text=True) as build:
        wait_until(lambda: build.poll() or replies_journalled() >= 6, START_SECONDS)
        assert build.poll() is None
        next(it for it in engines() - before if "EngineCore" in it.cmdline()[0]).kill()
        assert "EngineDeadError" in build.communicate()[1] and build.returncode == 1
    assert engines() == before


def test_a_killed_build_leaves_no_engine_and_the_engine_listens_on_loopback_only():
    before = engines()
    build = subprocess.Popen(command("roleplay", short_chats(200, generator=f"vllm:{SMALL_MODEL}")))
    try:
        wait_until(
            lambda: any("startup complete" in it.read_text() for it in Path("out").glob(".vllm*")), START_SECONDS
        )
        sockets = [it for process in engines() - before for it in process.net_connections()]
        assert {it.laddr.ip for it in sockets if it.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    finally:
        build.kill()
        build.wait()
    wait_until(lambda: engines() == before)


def test_a_ray_node_that_is_removed_mid_build_loses_no_row(monkeypatch):
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # keeps Ray on loopback
    # Two engines on a few cores must not spin against each other.
    monkeypatch.setenv("VLLM_CPU_OMP_THREADS_BIND", "nobind")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 100 << 20}
    before, cluster = engines(), Cluster(initialize_head=True, head_node_args=node | {"include_dashboard": False})
    try:
        second = cluster.add_node(**node)
        ray = {"generator": f"vllm:{SMALL_MODEL}", "ray": cluster.address, "replicas": 2, "concurrency": 8}
        build = subprocess.Popen(command("roleplay", short_chats(40, sampling="generator.max_tokens=40", **ray)))
        wait_until(lambda: build.poll() or replies_journalled() > 8, START_SECONDS)
        assert build.poll() is None and sum("EngineCore" in it.cmdline()[0] for it in engines() - before) == 2
        cluster.remove_node(second, allow_graceful=False)
        assert build.wait(START_SECONDS) == 0
    finally:
        cluster.shutdown()
    assert len(rows()) + len(rows("rejected")) == 40 and rows()
    wait_until(lambda: engines() == before)
