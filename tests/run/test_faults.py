"""What happens to paid work when something goes wrong: real processes against loopback servers."""

import asyncio
import os
import random
import resource
import signal
import subprocess
import sys
from pathlib import Path
from time import monotonic

import pytest
from aiohttp import web
from datasets import load_dataset

from builders import quizzes, roleplay
from builders.errors import BuildError, InputError
from tests.helpers import chats, cli, launch, manifest, rows, sharegpt, wait_until, write_lines
from tests.servers import competent, completion, delta, error, events

SIGNALS = [signal.SIGKILL, signal.SIGTERM, signal.SIGINT]
# As a sitecustomize module, holds a build still between its rows and its card.
PAUSE_WHILE_WRITING = """
import os, sys, time

def pause(event, arguments):
    if event == "open" and str(arguments[0]).endswith(".staging/README.md"):
        os.mkdir("paused")
        for _ in range(1200):
            time.sleep(0.1)

sys.addaudithook(pause)
"""


def stop(process, how):
    process.send_signal(how)
    message = ""
    for line in process.stderr:
        message += line
        if "Interrupt again" in line:  # the first interrupt waits for hung requests
            process.send_signal(how)
    assert process.wait(60) == (-how if how == signal.SIGKILL else 1) and "Traceback" not in message, message


@pytest.mark.parametrize("how", SIGNALS)
@pytest.mark.parametrize("stage", ["writer", "solver", "judge", "actor", "checker"])
def test_a_stopped_build_repeats_only_what_was_in_flight(server, quiz_settings, chat_settings, stage, how):
    builder, settings = (quizzes, quiz_settings)
    if stage in ("actor", "checker"):
        builder, settings = roleplay, chat_settings | {"refusal_model": server.spec("checker")}
    name, hanging = builder.__name__.split(".")[1], []

    def answer(body):
        return "ANSWERED" if body["model"] == "checker" else competent(body)

    async def hang_in_stage(body):
        if hanging or len(server.asked(stage)) > 2:
            hanging.append(body)
            await asyncio.sleep(100)
        return answer(body)

    server.answer = hang_in_stage
    process = launch(name, settings | {"concurrency": 1, "patience": 100})
    wait_until(lambda: hanging)
    stop(process, how)
    server.answer = answer
    builder.build(**settings)
    calls = len(server.requests)
    builder.build(**settings | {"out": "unbroken"})
    assert rows() == rows(out="unbroken")
    assert 1 <= calls - (len(server.requests) - calls) <= 3  # one for each model


@pytest.mark.parametrize("how", SIGNALS)
def test_a_build_stopped_while_writing_leaves_the_last_one_loadable(server, chat_settings, monkeypatch, how):
    roleplay.build(**chat_settings)
    write_lines("chats.jsonl", chats(20, turns=60))
    settings = chat_settings | {"formats": ["sharegpt", "axolotl"]}
    Path("sitecustomize.py").write_text(PAUSE_WHILE_WRITING)
    monkeypatch.setenv("PYTHONPATH", os.getcwd())
    process = launch("roleplay", settings)
    wait_until(Path("paused").exists)
    assert list(Path("out/.staging/data").rglob("*.parquet"))
    stop(process, how)
    calls = len(server.requests)
    assert len(load_dataset("out")["train"]) == 12
    assert len(roleplay.build(**settings)["train"]) == 1200 and len(server.requests) == calls
    assert len(list(Path("out").rglob("*.parquet"))) == 3


@pytest.mark.parametrize("stall", [0, 0.5])
def test_an_interrupt_that_lands_in_a_finaliser_still_stops_the_build(stall):
    script = f"""
import signal, sys, threading, time, weakref
from builders.roleplay import RoleplaySettings
from builders.run.cli import run_command

def stall_once_a_thread_has_started(frame, event, _):
    if event == "return" and frame.f_code is threading.Thread.start.__code__:
        sys.setprofile(None)
        time.sleep({stall})

def recipe(run, settings):
    sys.setprofile(stall_once_a_thread_has_started)
    watcher = weakref.ref(set(), lambda _: signal.raise_signal(signal.SIGTERM))
    for _ in range(200):
        time.sleep(0.1)

sys.exit(run_command(recipe, RoleplaySettings))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 1 and result.stderr.startswith("Stopped.")


@pytest.mark.parametrize("which", ["first", "second"])
def test_an_interrupt_at_any_lock_ends_the_build_cleanly(which):
    script = Path(__file__).with_name("interrupted.py")
    result = subprocess.run([sys.executable, script, which], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert int(result.stdout) > 20  # the moments that were tried


def test_an_interrupt_does_not_wait_for_the_rest_of_a_book(quiz_settings, monkeypatch):
    Path("book").mkdir()
    for number in range(200):
        Path(f"book/{number}.rst").write_text(f"Chapter {number}")
    Path("pandoc").write_text("#!/bin/sh\necho >> conversions\nsleep 1\n")
    Path("pandoc").chmod(0o755)
    monkeypatch.setenv("PATH", os.getcwd(), prepend=os.pathsep)
    process = launch("quizzes", quiz_settings | {"source": "book"})
    wait_until(Path("conversions").exists)
    stop(process, signal.SIGTERM)
    assert Path("conversions").read_text().count("\n") < 200


def test_a_tenth_of_requests_failing_loses_nothing(server, chat_settings):
    faults = [
        lambda: error(429, "Slow down", {"Retry-After": "1"}),
        lambda: error(500, "Internal error"),
        lambda: web.Response(status=502, text="<html>Bad Gateway</html>"),
        lambda: None,
        lambda: web.json_response({"error": {"code": 502, "message": "Provider error"}}),
        lambda: web.Response(text="<html>Welcome</html>"),
        lambda: {"content": "Half a", "finish_reason": "error"},
        lambda: asyncio.sleep(1000),
    ]
    chance, dealt = random.Random(0), []
    server.answer = lambda body: (
        (dealt.append(1) or faults[len(dealt) % 8]()) if chance.random() < 0.1 else competent(body)
    )
    write_lines("chats.jsonl", chats(50, turns=4))
    settings = chat_settings | {"sampling": {"generator": {"max_tokens": 100}}}
    roleplay.build(**settings)
    assert len(dealt) >= 8 and len(server.requests) == 200 + len(dealt)
    server.answer = competent
    roleplay.build(**settings | {"out": "clean"})
    assert rows() == rows(out="clean")


def test_no_slot_is_held_while_backing_off(server, chat_settings):
    errors = {1: error(429, "Wait", {"Retry-After": "60"}), 12: error(402, "Spent")}  # the last ends the wait
    server.answer = lambda body: errors.get(len(server.requests), competent(body))
    began = monotonic()
    with pytest.raises(BuildError, match="kept 10, rejected 0, failed 2"):
        roleplay.build(**chat_settings, concurrency=1)
    assert monotonic() - began < 60 and server.requests.count(server.requests[0]) == 1 and server.peak == 1


def test_retry_after_is_followed(server, chat_settings):
    times = []

    def answer(body):
        times.append(monotonic())
        return error(429, "Wait", {"Retry-After": "1"}) if len(times) == 1 else competent(body)

    server.answer = answer
    roleplay.build(**chat_settings, limit=1, turns="last")
    assert times[1] - times[0] >= 1


def test_rate_limit_headers_are_followed(server, chat_settings):
    window_ends = 0

    def answer(body):
        nonlocal window_ends
        if monotonic() < window_ends:
            return error(429, "Too soon")
        window_ends = monotonic() + 0.2
        spent = {"x-ratelimit-remaining-requests": "0", "x-ratelimit-reset-requests": "200ms"}
        return web.json_response(completion(body, competent(body)), headers=spent)

    server.answer = answer
    roleplay.build(**chat_settings, concurrency=1, limit=2)
    assert len(server.requests) == 6


def test_time_in_a_healthy_queue_is_not_a_time_out(server, chat_settings):
    one_slot = asyncio.Lock()

    async def answer(body):
        async with one_slot:
            await asyncio.sleep(0.08)
        return competent(body)

    server.answer = answer
    write_lines("chats.jsonl", chats(50))
    roleplay.build(**chat_settings, sampling={"generator": {"max_tokens": 1}})
    assert len(server.requests) == 50


def test_time_in_which_the_build_was_suspended_is_not_the_servers_silence(server, chat_settings):
    async def stream(body):
        yield delta(reasoning="First, ")
        await asyncio.sleep(0.2)
        process.send_signal(signal.SIGSTOP)
        await asyncio.sleep(2.5)  # a stream may be silent for twice the patience
        process.send_signal(signal.SIGCONT)
        await asyncio.sleep(0.2)
        yield events(completion(body, competent(body)))

    server.answer = lambda body: stream(body) if len(server.requests) == 1 else competent(body)
    process = launch("roleplay", chat_settings | {"limit": 1, "turns": "last"})
    process.communicate(timeout=120)
    assert process.returncode == 0 and len(server.requests) == 1


@pytest.mark.parametrize(
    ("status", "fields", "exit_status", "cause"),
    [
        (401, {}, 2, "refused the key"),
        (404, {"code": "model_not_found"}, 2, "no such model"),
        (429, {"type": "insufficient_quota"}, 1, "credit is spent"),
    ],
)
def test_a_final_error_stops_the_build_at_once(openai, chat_settings, status, fields, exit_status, cause):
    key = os.environ["OPENAI_API_KEY"]
    openai.answer = lambda _: error(status, f"About {key}", **fields)
    result = cli("roleplay", chat_settings | {"generator": "openai:gpt-4o", "concurrency": 1})
    assert result.returncode == exit_status and cause in result.stderr and key not in result.stderr
    assert len(openai.requests) <= 2


def test_a_dead_server_fails_the_rest_and_the_same_command_finishes(server, chat_settings):
    server.answer = lambda body: competent(body) if len(server.requests) <= 5 else None
    with pytest.raises(BuildError, match="kept 5, rejected 0, failed 7"):
        roleplay.build(**chat_settings)
    assert not Path("out/README.md").exists()
    server.answer, calls = competent, len(server.requests)
    assert len(roleplay.build(**chat_settings)["train"]) == 12 and len(server.requests) == calls + 7


def test_a_server_that_never_was_is_named_before_any_other_is_paid(server, quiz_settings):
    with pytest.raises(BuildError, match="openai:judge: no server answers"):
        quizzes.build(**quiz_settings | {"judge": "openai:judge@http://127.0.0.1:9/v1"})
    assert not server.requests


@pytest.mark.parametrize("stopped", ["journal", "report"])
def test_a_disk_that_fills_up_loses_nothing(server, chat_settings, stopped):
    roleplay.build(**chat_settings)
    largest_file = 60_000
    write_lines("chats.jsonl", chats(150))
    server.answer = lambda body: {"reasoning": "".join(f'"no{n}' for n in range(30)), "content": "<&>" * 60 + '"Hi."'}
    if stopped == "report":
        write_lines("chats.jsonl", [sharegpt('"' * 1900 + str(n), "Hi") for n in range(300)])
        roleplay.build(**chat_settings | {"out": "large"})
        Path("large/.journal.sqlite").replace("out/.journal.sqlite")
        largest_file = Path("large/report.html").stat().st_size - 10_000

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))

    result = cli("roleplay", chat_settings, preexec_fn=fill_disk)
    assert result.returncode == 1 and "same command" in result.stderr and "Traceback" not in result.stderr
    assert len(load_dataset("out")["train"]) == 12
    assert len(roleplay.build(**chat_settings)["train"]) in (150, 300)


def test_a_second_build_on_one_out_is_refused(server, chat_settings):
    server.answer = lambda _: asyncio.sleep(100)
    first = launch("roleplay", chat_settings)
    wait_until(lambda: server.requests)
    with pytest.raises(InputError, match="Another build is using"):
        roleplay.build(**chat_settings)
    stop(first, signal.SIGTERM)


def test_other_peoples_files_are_never_touched(server, chat_settings, quiz_settings):
    Path("out/data/default").mkdir(parents=True)
    for name in ("README.md", "notes.txt", "data/default/theirs.parquet"):
        Path("out", name).write_text("theirs")
    with pytest.raises(InputError, match=r"README\.md, which the build would overwrite"):
        roleplay.build(**chat_settings)
    assert not server.requests
    Path("out/README.md").unlink()
    for limit in (1, 2):
        assert len(roleplay.build(**chat_settings, limit=limit)["train"]) == 3 * limit
    assert Path("out/notes.txt").read_text() == Path("out/data/default/theirs.parquet").read_text() == "theirs"
    with pytest.raises(InputError, match="holds a roleplay dataset"):
        quizzes.build(**quiz_settings)


def test_a_low_open_file_limit_only_slows_the_build(server, chat_settings):
    async def answer(body):
        await asyncio.sleep(0.05)
        return competent(body)

    server.answer = answer
    write_lines("chats.jsonl", chats(200))
    settings = chat_settings | {"concurrency": 200}
    result = cli("roleplay", settings, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64)))
    assert result.returncode == 0 and len(server.requests) == manifest()["funnel"]["kept"] == 200


def test_lone_surrogates_become_replacement_characters(server, chat_settings):
    write_lines("chats.jsonl", [sharegpt("Half \ud83d, whole \U0001f600", "Hi"), sharegpt("A", "B")])
    server.answer = lambda body: {"reasoning": "Hm", "content": "Also \udc00" if "Half" in str(body) else "Yes."}
    (row,) = roleplay.build(**chat_settings)["rejected"]
    assert row["last_user"] == "Half \ufffd, whole \U0001f600"
    assert (row["reason"], row["reply"][-6:]) == ("undecoded", "Also \ufffd")


def test_a_notebook_with_a_running_loop_can_build(chat_settings):
    async def cell():
        return roleplay.build(**chat_settings)

    assert len(asyncio.run(cell())["train"]) == 12


def test_each_key_goes_only_to_its_own_server_and_into_no_file(openai, new_server, quiz_settings, monkeypatch):
    monkeypatch.setenv("HOSTED_KEY", "hosted-secret")
    hosted, bare = new_server(), new_server()
    models = {"generator": hosted.spec("writer"), "solver": bare.spec("solver"), "judge": "openai:gpt-4o"}
    result = cli("quizzes", quiz_settings | models | {"key_env": "generator=HOSTED_KEY"})
    key = os.environ["OPENAI_API_KEY"]
    assert (openai.keys, hosted.keys, bare.keys) == ({f"Bearer {key}"}, {"Bearer hosted-secret"}, {None})
    written = result.stderr.encode() + b"".join(path.read_bytes() for path in Path("out").rglob("*") if path.is_file())
    assert result.returncode == 0 and key.encode() not in written and b"hosted-secret" not in written


def test_a_burst_of_errors_beside_a_hung_request_does_not_stall_the_build(server, chat_settings):
    def answer(body):
        number = len(server.requests)
        return asyncio.sleep(1000) if number == 1 else error(502, "Blip") if number <= 12 else competent(body)

    server.answer = answer
    assert len(roleplay.build(**chat_settings, sampling={"generator": {"max_tokens": 10}})["train"]) == 12


def test_replies_in_flight_to_one_model_are_kept_when_another_stops_the_build(server, quiz_settings):
    async def answer(body):
        if body["model"] == "writer" and "number 3" in str(body):
            await asyncio.to_thread(wait_until, lambda: len(server.asked("judge")) == 15)
            return error(429, "Spent", type="insufficient_quota")
        await asyncio.sleep(0.5 * (body["model"] == "judge"))
        return competent(body)

    server.answer, settings = answer, quiz_settings | {"solver": "none", "plants": 0, "patience": 30}
    with pytest.raises(BuildError, match="credit is spent"):
        quizzes.build(**settings)
    server.answer = competent
    quizzes.build(**settings)
    assert len(server.asked("judge")) == 20


def test_secrets_among_sampling_settings_stay_out_of_the_card(chat_settings):
    roleplay.build(**chat_settings, sampling={"generator": {"api_key": "sk-mine", "via": "http://127.0.0.7/v1"}})
    written = Path("out/README.md").read_text() + Path("out/manifest.json").read_text()
    assert "sk-mine" not in written and "127.0.0.7" not in written
