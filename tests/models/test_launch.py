"""The command line on a machine with stand-ins for `nvidia-smi` and `vllm`. No GPU and no real vLLM take part."""

import shutil
from pathlib import Path

import pytest

from builders.models.backends.gpus import visible_gpus
from builders.models.backends.vllm import Vllm
from builders.models.settings import ModelSettings, Spec
from builders.models.weights import identity
from tests.helpers import chats, cli, rows, write_lines
from tests.models.machines import H100, LLAMA_70B, QWEN_7B, QWEN_72B, Machine, model_folder

THINKS = {"chat_template": "{{ messages[0].content }}<think>", "added_tokens_decoder": {"9": {"content": "</think>"}}}


@pytest.fixture
def machine(monkeypatch, server):
    return Machine(monkeypatch, server)


def test_spare_gpus_become_replicas_and_each_gets_work(machine, chat_settings):
    machine.fit(H100, 8)
    source = write_lines("many.jsonl", chats(80))
    result = cli("roleplay", chat_settings | {"source": source, "generator": model_folder("actor", QWEN_7B)})
    assert result.returncode == 0, result.stderr
    starts = machine.starts()
    assert [start["gpus"] for start in starts] == list("01234567")
    assert all(start["flags"]["tensor-parallel-size"] == "1" for start in starts)
    assert all(start["flags"].keys() == {"tensor-parallel-size", "max-model-len", "host", "port"} for start in starts)
    assert len(list(machine.folder.glob("asked-*"))) == 8 and len(rows()) == 80
    assert "8 replicas on 8 × NVIDIA H100" in result.stderr


def test_two_models_divide_the_visible_gpus_and_a_thinker_gets_a_parser(machine, quiz_settings):
    machine.fit(H100, 8)
    defaults = {"repetition_penalty": 1.05, "temperature": 0.123, "eos_token_id": 2}
    generator = model_folder("writer", QWEN_72B, generation_config=defaults)
    solver = model_folder("solver", QWEN_7B, tokenizer_config=THINKS)
    settings = quiz_settings | {"generator": generator, "solver": solver, "judge": "none"}
    result = cli("quizzes", settings, env={"CUDA_VISIBLE_DEVICES": "2,3,4,5,6,7"})
    assert result.returncode == 0, result.stderr
    seen = [(it["model"], it["gpus"], it["flags"].get("reasoning-parser")) for it in machine.starts()]
    assert seen == [("writer", "2,3,4,5", None), ("solver", "6", "deepseek_r1"), ("solver", "7", "deepseek_r1")]
    card = Path("out/README.md").read_text()
    assert "repetition_penalty" in card and "1.05" in card and "0.123" not in card  # we set the temperature


def test_two_models_on_one_gpu_divide_its_memory(machine, quiz_settings):
    machine.fit(H100, 1)
    models = {"generator": model_folder("writer", QWEN_7B), "solver": model_folder("solver", QWEN_7B), "judge": "none"}
    result = cli("quizzes", quiz_settings | models)
    assert result.returncode == 0, result.stderr
    first, second = (float(start["flags"]["gpu-memory-utilization"]) for start in machine.starts())
    assert 0.45 < first == second < 0.5


def test_the_policy_gets_the_gpus_once_the_generator_has_left_them(machine, quiz_settings):
    machine.fit(H100, 2)
    models = {"generator": model_folder("writer", QWEN_72B), "policy": model_folder("solver", QWEN_7B)}
    result = cli("quizzes", quiz_settings | models | {"solver": "none", "judge": "none"})
    assert result.returncode == 0, result.stderr
    assert sorted((it["model"], it["gpus"]) for it in machine.starts()) == [
        ("solver", "0"),
        ("solver", "1"),
        ("writer", "0,1"),
    ]
    assert {row["pass_rate"] for row in rows()} == {1}


def test_the_users_options_win_and_room_is_left_for_the_classifier(machine, chat_settings, tiny_classifier):
    machine.fit(H100, 4)
    models = {"generator": model_folder("actor", QWEN_7B, tokenizer_config=THINKS), "replicas": 2}
    Path("builders.toml").write_text("[roleplay.engine]\ntensor-parallel-size = 2\nmax_model_len = 8192")
    result = cli(
        "roleplay", chat_settings | models | {"refusal_model": f"classifier:{tiny_classifier}", "threshold": 0}
    )
    assert result.returncode == 0, result.stderr
    assert [start["gpus"] for start in machine.starts()] == ["0,1", "2,3"]
    flags = machine.starts()[1]["flags"]
    assert flags["max-model-len"] == "8192" and 0.9 < float(flags["gpu-memory-utilization"]) < 0.95
    assert "reasoning-parser" not in flags  # no grammar is sent, and a reply without reasoning must stay an answer
    assert "runs on the CPU, in float32" in result.stderr and "for 10,000" in result.stderr


def test_a_dry_run_shows_the_plan_or_its_absence_and_starts_nothing(machine, chat_settings):
    settings = chat_settings | {"generator": model_folder("actor", LLAMA_70B), "dry_run": True}
    for count, expected in [(0, "no GPU to plan for"), (1, "2 × NVIDIA H100"), (2, "shortens the context to about 6")]:
        machine.fit(H100, count)
        result = cli("roleplay", settings)
        assert result.returncode == 0 and expected in result.stdout + result.stderr
    assert not machine.starts()


def test_a_model_that_is_declared_late_gets_the_gpus_that_are_left(machine):
    machine.fit(H100, 2)
    early, late = (Spec.parse(model_folder(name, QWEN_7B), "generator") for name in ("early", "late"))
    settings = ModelSettings(replicas=1)
    assert "HBM3 (0)" in Vllm(early, settings, [early]).describe()[0]
    machine.record.write_text('{"gpus": "0"}\n')
    assert "HBM3 (1)" in Vllm(late, settings, [early, late]).describe()[0]
    assert "HBM3 (0)" in Vllm(early, settings, [early, late]).describe()[0]


@pytest.mark.parametrize(
    ("visible", "ids"),
    [("", []), ("-1", []), ("3, 1", ["3", "1"]), ("0,9,1", ["0"]), ("GPU-2222,MIG-ab", ["GPU-2222", "MIG-ab"])],
)
def test_cuda_visible_devices_is_read_as_cuda_reads_it(machine, monkeypatch, visible, ids):
    machine.fit(H100, 4)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert [gpu.id for gpu in visible_gpus()] == ids


def test_a_driver_that_fails_shows_no_gpu(machine):
    machine.install("nvidia-smi", "print('NVIDIA-SMI has failed, because, of, the, driver')")
    assert visible_gpus() == []


def test_the_journal_knows_a_model_by_the_names_that_it_always_had():
    engine = {"quantization": "fp8", "revision": "v2", "tensor_parallel_size": 2, "reasoning_parser": "qwen3"}
    assert identity(Spec("vllm", "Qwen/Q"), engine) == "Qwen/Q revision=v2 quantization=fp8"
    assert identity(Spec("transformers", "Qwen/Q"), engine) == "Qwen/Q"
    Path("model").mkdir()
    Path("model/config.json").write_text("{}")
    assert identity(Spec("vllm", shutil.move("model", "moved")), {}) == "folder b51f08b698d88d80"
