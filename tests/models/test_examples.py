"""Every settings file in examples/ builds a dataset, with stand-ins for the GPUs, vLLM and the hosted service."""

import tomllib
from pathlib import Path

import pytest

from tests.helpers import ROOT, cli, rows
from tests.models.machines import H100, H200, QWEN_72B, R1T2, Machine, model_folder
from tests.servers import competent

HARDWARE = {"qwen72b-2xh100": (QWEN_72B, H100, 2), "r1t2-8xh200": (R1T2, H200, 8)}


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.toml")), ids=lambda path: path.stem)
def test_an_example_builds(path, monkeypatch, server, quiz_settings, chat_settings):
    ((builder, table),) = tomllib.loads(path.read_text()).items()
    if builder == "quizzes":
        server.answer = lambda body: competent(body | {"model": "writer"})
        settings = {"source": quiz_settings["source"], "solver": "none", "judge": "none"}
    else:
        settings = {"source": chat_settings["source"], "refusal_model": "none"}
    backend, _, name = table["generator"].partition("@")[0].partition(":")
    machine = Machine(monkeypatch, server)
    if backend == "vllm":
        model, kind, count = HARDWARE[path.stem]
        machine.fit(kind, count)
        model_folder(name, model)  # a folder of that name stands in for the Hub's
    else:
        server.models = [{"id": name}]
        settings["generator"] = server.spec(name)
    keys = dict.fromkeys(table.get("key_env", {}).values(), "a-key")

    result = cli(builder, settings | {"config": path, "out": "out"}, env=keys)
    assert result.returncode == 0, result.stderr
    assert rows() and Path("out/README.md").exists()
    if backend == "vllm":
        (start,) = machine.starts()
        assert start["flags"]["tensor-parallel-size"] == str(count)
        assert start["flags"]["max-model-len"] == str(table["engine"]["max_model_len"])
