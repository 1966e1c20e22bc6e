import ast
import json
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

from builders import quizzes
from builders.quiz import open_reward
from tests.helpers import SMALL_MODEL, manifest, rows, write_lines

AWKWARD = [
    'What does this print?\n\n```python\nprint("---")\n```',
    "Genes are made of DNA. How many bases has it?",
    "Genes are made of DNA. How many strands has it?",
    "| x | y |\n|---|---|\n| 1 | 2 |\n\nWhat is y?",
    "A tale of two cities.\n---\nQuestion: How many cities are in the tale?",
    "A tale.\n---\nQuestion: It is about DNA. How long is it?",
    "A tale.\n---\nQuestion: It is about DNA. How old is it?",
    "A tale.\n\nQuestion: How many tales are there?",
    "Pick a number.",
    "Pick  a number.",
]


def build(stems, **settings):
    lines = [
        {"question": stem, "options": [10 * n + off for off in range(4)], "answer": "A", "concept_text": f"Fact {n}."}
        for n, stem in enumerate(stems)
    ]
    return quizzes.build(quizzes=write_lines("given.jsonl", lines), out="out", solver="none", judge="none", **settings)


def numbered(count):
    return [f"What is ten times {n}?" for n in range(count)]


def test_exported_code_is_read_by_a_trainers_older_python():
    build(numbered(12))
    scripts = [*Path("out").glob("*/*.py"), Path(open_reward.__file__)]
    assert {script.name for script in scripts} == {"reward.py", "hooks.py", "open_reward.py"}
    for script in scripts:
        ast.parse(script.read_text(), feature_version=(3, 10))


def test_no_export_changes_a_stem_and_cores_trainer_finds_every_row():
    build(AWKWARD)
    quizzes_by_id = {row["id"]: row for row in rows()}
    assert len(quizzes_by_id) == len(AWKWARD)
    lines = map(json.loads, Path("out/verl/concept_quizzes.jsonl").read_text().splitlines())
    by_key = {" ".join(line["original_question"].split()): line for line in lines}
    for row in rows("verl"):
        quiz = quizzes_by_id[row["extra_info"]["id"]]
        prompt = "\n".join(message["content"] for message in row["prompt"])
        key = re.search(r"---.*?Question:(.*?)A\.", prompt, re.S)[1]
        assert quiz["question"] in prompt
        expected = f"Related Concept: {quiz['concept_text']}\n\nQuestion: {quiz['question']}"
        assert by_key[" ".join(key.split())]["enhanced_question"] == expected
    for row in [*rows("grpo"), *rows("sft")]:
        assert quizzes_by_id[row["id"]]["question"] in row["prompt"][-1]["content"]
    quizzes.build(quizzes="out/verl/concept_quizzes.jsonl", out="again", solver="none", judge="none")
    assert {row["question"] for row in rows(out="again")} == {row["question"] for row in rows()}


@pytest.mark.parametrize("count", [1, 2, 30, 1500])
def test_verls_settings_fit_the_data(count):
    build([*numbered(count - 1), "What is the last of these digits? " + "1 " * 1000], formats=["verl"])
    settings = dict(re.findall(r"([\w.]+)=(\d+)\b", Path("out/README.md").read_text()))
    batch = int(settings["data.train_batch_size"])
    train = manifest()["configs"]["verl"]["splits"]["train"]["rows"]
    assert 1 <= batch <= train and batch % int(settings["actor_rollout_ref.actor.ppo_mini_batch_size"]) == 0
    assert int(settings["data.max_prompt_length"]) > 2100 and int(settings["data.max_response_length"]) >= 1024


def test_the_harness_hooks_score_the_validation_split(monkeypatch):
    build(numbered(40))
    hooks = runpy.run_path(str(Path("out/lm-eval/hooks.py").resolve()))
    held_out = {row["extra_info"]["id"]: row for row in rows("verl") if row["extra_info"]["split"] == "validation"}
    monkeypatch.chdir("/")
    loaded = hooks["load"](version=1)["validation"]
    assert list(loaded["id"]) == list(held_out)
    for row in loaded:
        assert [row["instruction"], row["message"]] == [it["content"] for it in held_out[row["id"]]["prompt"]]
        assert [it for it in "ABCD" if hooks["score"](row, [f"\\boxed{{{it}}}"])["acc"]] == [row["answer"]]


def test_without_a_validation_split_the_task_is_said_to_be_missing(capsys):
    build(numbered(1))
    assert "no lm-eval task" in capsys.readouterr().err and "lm_eval" not in Path("out/README.md").read_text()


def test_lm_evaluation_harness_runs_both_tasks():
    build(numbered(2))
    words = ["--model_args", f"pretrained={SMALL_MODEL},dtype=float32", "--device", "cpu", "--apply_chat_template"]
    words += ["--include_path", "out/lm-eval", "--tasks", "quizzes,quizzes_boxed", "--gen_kwargs", "max_gen_toks=4"]
    subprocess.run([sys.executable, "-m", "lm_eval", "--model", "hf", *words, "--output_path", "scores"], check=True)
    (scores,) = Path("scores").rglob("results*.json")
    results = json.loads(scores.read_text())["results"]
    assert results["quizzes"]["acc,none"] in (0, 1) and results["quizzes_boxed"]["acc,none"] == 0


def test_trl_takes_a_step_from_the_config(monkeypatch):
    from trl.scripts import grpo

    build(numbered(2))
    row = rows("grpo")[0]
    replies = [[{"role": "assistant", "content": f"\\boxed{{{it}}}"}] for it in (row["answer"], "A or B")]
    reward = runpy.run_path("out/grpo/reward.py")["choice_reward"]
    assert reward(completions=replies, **{name: [value] * 2 for name, value in row.items()}) == [1, 0]

    monkeypatch.chdir("out")
    monkeypatch.setattr(sys, "path", list(sys.path))  # TRL adds the working folder
    words = ["--config", "grpo/config.yaml", "--model_name_or_path", SMALL_MODEL, "--output_dir", "../trained"]
    words += ["--max_steps", "1", "--max_completion_length", "2", "--use_cpu", "--bf16", "false"]
    words += [
        "--num_generations",
        "2",
        "--per_device_train_batch_size",
        "2",
        "--logging_steps",
        "1",
        "--save_only_model",
    ]
    grpo.main(*grpo.make_parser().parse_args_and_config(words))
    state = json.loads(Path("../trained/checkpoint-1/trainer_state.json").read_text())
    assert state["global_step"] == 1 and "rewards/choice_reward/mean" in state["log_history"][-1]
