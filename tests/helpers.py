"""Inputs, commands and readers that many tests use."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pyarrow.parquet as pq

from builders import Role, run_recipe
from builders.roleplay import RoleplaySettings

ROOT = Path(__file__).resolve().parents[1]
SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def write_lines(name, rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return str(name)


def sharegpt(*texts, **fields):
    messages = [{"from": ("human", "gpt")[at % 2], "value": text} for at, text in enumerate(texts)]
    return {"conversations": messages, **fields}


def chats(count, turns=1):
    return [sharegpt(*(f"Line {line} of chat {n}." for line in range(2 * turns)), id=f"c{n}") for n in range(count)]


def manifest(out="out"):
    return json.loads(Path(out, "manifest.json").read_text())


def rows(config="default", out="out"):
    splits = manifest(out)["configs"].get(config, {"splits": {}})["splits"].values()
    return [row for split in splits for name in split["files"] for row in pq.read_table(Path(out, name)).to_pylist()]


def command(builder, settings, root=ROOT):
    words = [sys.executable, str(root / "builders" / f"{builder}.py")]
    for name, value in settings.items():
        values = [] if value is True else value if isinstance(value, list) else [value]
        words += [f"--{name.replace('_', '-')}", *map(str, values)]
    return words


def cli(builder, settings, env=None, **options):
    env = os.environ | (env or {})
    return subprocess.run(command(builder, settings), capture_output=True, text=True, env=env, **options)


def launch(builder, settings):
    def hear_ctrl_c():  # a test run in the background inherits it as ignored
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    return subprocess.Popen(command(builder, settings), stderr=subprocess.PIPE, text=True, preexec_fn=hear_ctrl_c)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the awaited condition never came"
        time.sleep(0.002)


def ask_all(model, requests, out="out", stage="generator", **sampling):
    """The raw reply to each pair of messages and options."""
    replies = []

    async def ask(model):
        asked = (model.ask(messages, parse=lambda reply: reply, **options) for messages, options in requests)
        replies.extend(await asyncio.gather(*asked))

    def recipe(run, _):
        role = Role(stage, max_tokens=sampling.pop("max_tokens", 24), sampling=sampling, takes_classifier=True)
        run.driver.call(lambda: ask(run.model(role)))

    run_recipe(recipe, RoleplaySettings, out=out, **{stage: model})
    return replies


def user(text):
    return [{"role": "user", "content": text}]
