"""The order and pace at which rows go through a map."""

import asyncio
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypedDict

import psutil
import pytest
from datasets import Dataset, DatasetDict

from builders import (
    Calls,
    Export,
    Role,
    Row,
    Settings,
    Step,
    features_of,
    kept,
    quizzes,
    rejected,
    roleplay,
    run_recipe,
)
from builders.errors import InputError
from builders.models.pool import BACKLOG
from tests.helpers import chats, launch, manifest, rows, sharegpt, wait_until, write_lines
from tests.models.machines import H100, QWEN_7B, Machine, model_folder
from tests.servers import competent, last_text, only, slowly

ECHO = Role("actor")


class EchoSettings(Settings, kw_only=True):
    NAME = "echoes"
    ROLES = (ECHO,)
    actor: str = "none"


@dataclass(frozen=True)
class Line(Row):
    text: str
    echo: str = ""


class Echo(Step):
    def __init__(self, run):
        self.model, self.started = run.model(ECHO), 0

    def calls(self):
        return [Calls(self.model)]

    async def __call__(self, line):
        self.started += 1
        return [replace(line, echo=await self.model.ask([{"role": "user", "content": line.text}]))]


def lines(count):
    return Dataset.from_dict({"text": [f"Line {number}." for number in range(count)]})


def test_rows_start_only_as_the_model_has_room(server):
    steps, started = [], []

    async def answer(body):
        if not started:
            await asyncio.to_thread(wait_until, lambda: steps[0].started > BACKLOG)
            await asyncio.sleep(0.5)
            started.append(steps[0].started)
        return competent(body)

    def recipe(run, _):
        steps.append(Echo(run))
        echoed = run.map(run.read(Line), *steps, into=Line)
        assert isinstance(echoed, Dataset) and echoed["text"] == lines(3 * BACKLOG)["text"]

    server.answer = answer
    run_recipe(recipe, EchoSettings, source=lines(3 * BACKLOG), actor=server.spec("actor"), concurrency=4)
    assert started[0] < BACKLOG + 20 and len(server.requests) == 3 * BACKLOG


def test_concurrency_grows_to_fill_a_roomy_server(server, chat_settings):
    write_lines("chats.jsonl", chats(700))
    server.answer = slowly(1)
    roleplay.build(**chat_settings | {"patience": 30})
    assert server.peak > 96  # it starts at 64


def test_the_longest_conversations_start_first_and_rows_keep_the_sources_order(server, chat_settings):
    turns = [1, 3, 2, 5]
    source = [
        sharegpt(*(f"Line {line} of chat {n}." for line in range(2 * it)), id=f"c{n}") for n, it in enumerate(turns)
    ]
    write_lines("chats.jsonl", source)
    roleplay.build(**chat_settings, concurrency=1)
    assert "".join(dict.fromkeys(last_text(body)[-2] for body in server.requests)) == "3120"
    assert [row["conversation_id"] for row in rows()] == [f"c{n}" for n, it in enumerate(turns) for _ in range(it)]


def test_a_hung_first_concept_keeps_no_other_from_the_solver_and_judge(server, quiz_settings):
    async def write(body):
        if "number 0" in last_text(body):
            await asyncio.to_thread(wait_until, lambda: len(server.asked("judge")) == 15, 30)
        return competent(body)

    server.answer = only("writer", write)
    quizzes.build(**quiz_settings | {"patience": 60})
    assert len(rows()) == 20 and len(server.asked("writer")) == 4


def test_no_generator_or_solver_call_waits_for_a_verdict(server, quiz_settings):
    async def answer(body):
        if body["model"] == "judge":
            await asyncio.to_thread(wait_until, lambda: len(server.asked("writer")) == 8, 30)
        return competent(body)

    server.answer = answer
    quizzes.build(**quiz_settings | {"patience": 60}, questions=(6, 10))
    assert len(rows()) == 40


def test_datasets_and_several_files_are_sources(chat_settings, quiz_settings):
    given = Dataset.from_list(chats(3))
    held_out = DatasetDict(train=Dataset.from_list(chats(4)[3:]), test=Dataset.from_list(chats(5)[4:]))
    sources = [given, held_out, Path(write_lines("more.jsonl", chats(6)[5:]))]
    built = roleplay.build(**chat_settings | {"source": sources})
    assert list(built["train"]["conversation_id"]) == ["c0", "c1", "c2", "c3", "c5"]
    concepts = Dataset.from_dict({"title": ["Sums"], "text": ["Adding gives the sum of the numbers."]})
    assert len(quizzes.build(**quiz_settings | {"source": concepts, "out": "quizzes"})["train"]) == 5


@pytest.mark.parametrize("out", ["run[1]", "a*", "what?"])
def test_an_out_name_is_never_a_pattern(chat_settings, out):
    for sibling in ("run1", "ab", "whats"):
        roleplay.build(**chat_settings | {"out": sibling}, limit=1)
    assert len(roleplay.build(**chat_settings | {"out": out})["train"]) == 12


def test_a_missing_card_template_is_found_before_any_call(server, tmp_path):
    class WithPages(EchoSettings, kw_only=True):
        PAGES = tmp_path / "mine"

    def recipe(run, _):
        echoed = run.map(run.read(Line), Echo(run), into=Line)
        run.publish({"train": kept(echoed)}, rejected(echoed))

    Path("mine.md").write_text('{% extends "plain.md" %}{% block summary %}Echoes.{% endblock %}')
    settings = {"source": lines(2), "actor": server.spec("actor"), "out": "out"}
    with pytest.raises(InputError, match=r"mine\.html: no such template"):
        run_recipe(recipe, WithPages, **settings)
    assert not server.requests
    Path("mine.html").write_text('{% extends "plain.html" %}')
    run_recipe(recipe, WithPages, **settings)
    assert "Echoes." in Path("out/README.md").read_text() and manifest()["funnel"]["kept"] == 2


def test_an_export_is_features_and_a_function(server):
    class Pair(TypedDict):
        prompt: str
        split: str

    def pair(line, split):
        return None if line.text == "Line 0." else Pair(prompt=line.text, split=split)

    def recipe(run, _):
        echoed = run.map(run.read(Line), Echo(run), into=Line)
        run.publish({"train": kept(echoed)}, rejected(echoed), [Export("pairs", Line, features_of(Pair), pair)])

    built = run_recipe(recipe, EchoSettings, source=lines(2), actor=server.spec("actor"), out="out")
    assert built["train"].column_names == ["id", "text", "echo"]
    assert rows("pairs") == [{"prompt": "Line 1.", "split": "train"}]


def test_vllm_stops_before_the_judge_is_done_and_a_machine_without_gpus_finishes(
    new_server, server, quiz_settings, monkeypatch
):
    engine = new_server()
    engine.answer = lambda body: competent(body | {"model": "solver" if "boxed" in last_text(body) else "writer"})
    server.answer = lambda _: asyncio.sleep(1000)
    write_lines("concepts.jsonl", [{"title": "Sums", "text": f"The fact {n}."} for n in range(BACKLOG // 4)])
    settings = quiz_settings | {"generator": model_folder("writer", QWEN_7B), "patience": 100}
    del settings["solver"]
    with monkeypatch.context() as patch:
        machine = Machine(patch, engine)
        machine.fit(H100, 1)
        build = launch("quizzes", settings)
        try:
            assert any("GPUs are free" in line for line in build.stderr)
            assert not [it for it in psutil.process_iter(["cmdline"]) if str(machine.folder) in str(it.info["cmdline"])]
        finally:
            build.kill()
            build.wait()
    Path("out").rename("moved")
    server.answer, calls = competent, len(engine.requests)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    quizzes.build(**settings | {"out": "moved"})
    assert len(rows(out="moved")) == 5 * BACKLOG // 4 and len(engine.requests) == calls
