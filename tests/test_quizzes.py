import asyncio
import json
import os
import runpy
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from datasets import load_dataset

from builders import quizzes
from builders.errors import BuildError, InputError
from tests.helpers import ROOT, cli, command, manifest, rows, write_lines
from tests.servers import GOOD, competent, error, last_text, question, quiz, right_letter


def only(name, answer):
    return lambda body: answer(body) if body["model"] == name else competent(body)


def reasons():
    return Counter(row["reason"] for row in rows("rejected"))


def test_a_build_is_a_dataset_repository_split_by_concept(quiz_settings):
    built = quizzes.build(**quiz_settings)
    assert {name: len(split) for name, split in built.items()} == {"train": 15, "validation": 5}
    assert not set(built["train"]["concept_id"]) & set(built["validation"]["concept_id"])
    for row in rows():
        a, b = (int(part) for part in row["question"].split("$")[1::2])
        assert row["options"]["ABCD".index(row["answer"])] == f"${a + b}$"
        assert row["solver_votes"] == [row["answer"]] and row["judge_quality"] == "good"
        assert row["judged_order"]["ABCD".index(row["answer"])] == "A"
    assert len({row["concept_text"] for row in rows()}) == 4  # though all four share a title
    first = load_dataset("out", "sft")["train"][0]
    assert rows()[0]["concept_text"] in first["prompt"][0]["content"]
    assert first["completion"][0]["content"].endswith(f"\\boxed{{{rows()[0]['answer']}}}")
    assert manifest()["statistics"]["plants"] == {"planted": 4, "caught": 4, "corrected": 4}


def test_verl_export_is_found_by_stem_and_rewards_only_the_key(server, quiz_settings):
    server.answer = only("writer", lambda body: quiz(body).replace("What is", "Take a set A. What --- is"))
    quizzes.build(**quiz_settings)
    score = runpy.run_path("out/verl/reward.py")["compute_score"]
    lines = Path("out/verl/concept_quizzes.jsonl").read_text().splitlines()
    by_stem = {entry["original_question"]: entry for entry in map(json.loads, lines)}
    exported = [row for name in ("train", "val") for row in pq.read_table(f"out/verl/{name}.parquet").to_pylist()]
    assert len(exported) == len(by_stem) == len(load_dataset("out", "verl", split="train+validation")) == 20
    for row in exported:
        stem = row["prompt"][1]["content"].split("---")[-1].split("Question:")[1].split("A.")[0].strip()
        truth = row["reward_model"]["ground_truth"]
        scores = {it: score(data_source="", solution_str=f"\\boxed{{{it}}}", ground_truth=truth) for it in "ABCD"}
        assert scores == {it: float(it == by_stem[stem]["answer"][0]) for it in "ABCD"}
        assert by_stem[stem]["full_question"] in row["prompt"][1]["content"]


def test_a_rerun_calls_nothing_and_an_edit_repeats_only_its_concept(server, quiz_settings):
    quizzes.build(**quiz_settings)
    first, calls = Path("out/manifest.json").read_bytes(), len(server.requests)
    quizzes.build(**quiz_settings)
    assert (Path("out/manifest.json").read_bytes(), len(server.requests)) == (first, calls)
    source = Path(quiz_settings["source"])
    source.write_text(source.read_text().replace("number 2", "number two"))
    built = quizzes.build(**quiz_settings)
    assert len(server.requests) - calls == calls / 4
    assert "Fact number two about adding the integers." in [
        *built["train"]["concept_text"],
        *built["validation"]["concept_text"],
    ]


def test_a_finished_build_needs_no_server_and_follows_its_model_to_another(server, new_server, quiz_settings):
    quizzes.build(**quiz_settings)
    before = rows()
    server.stop()
    other = new_server()
    quizzes.build(**quiz_settings | {"generator": other.spec("writer")})
    assert rows() == before and not other.requests


CRITICAL = [{"type": "clarity", "severity": "Critical", "description": "Unclear."}]


@pytest.mark.parametrize(
    ("verdicts", "reason"),
    [
        ([{}], None),
        ([{"correct_answer": "A"}], None),
        ([{"correct_answer": ["A"], "confidence": "9/10", "issues": "none"}], None),
        ([{"correct_answer": "A. $3$", "overall_quality": "Excellent", "confidence": "8"}], None),
        ([{"overall_quality": "fair", "confidence": 7}], "judge_low_quality"),
        ([{"overall_quality": "poor", "confidence": 6}, {"confidence": 2}], None),
        (
            [{"overall_quality": "fair", "confidence": 6}, {"overall_quality": "fair", "confidence": 3}],
            "judge_low_quality",
        ),
        ([{"overall_quality": "fair", "confidence": 6}, {"correct_answer": "C"}], "judge_other_answer"),
        ([{"overall_quality": "excellent", "correct_answer": "B"}], "judge_other_answer"),
        ([{"correct_answer": "no option"}], "judge_other_answer"),
        ([{"issues": CRITICAL}], "judge_critical"),
        ([{"overall_quality": "splendid"}, {"confidence": None}, {"issues": ["?"]}], "judge_unreadable"),
    ],
)
def test_the_judges_rule(server, quiz_settings, verdicts, reason):
    script = [json.dumps(GOOD | verdict) for verdict in verdicts]
    server.answer = lambda body: (
        question(1, 2) + "\n\n" + question(5, 5)
        if body["model"] == "writer"
        else script.pop(0)
        if "$1$ and $2$" in last_text(body)
        else json.dumps(GOOD)
    )
    quizzes.build(**quiz_settings | {"limit": 1, "solver": "none", "plants": 0, "questions": (1, 2)})
    assert [row["reason"] for row in rows("rejected")] == ([reason] if reason else []) and not script


@pytest.mark.parametrize(
    ("votes", "reason"),
    [
        (["key"], None),
        (["none", "key", "key"], None),
        (["several", "none"], "solver_disagrees"),
        (["A or B", "key", "none"], "solver_disagrees"),
        (["?", "key"], None),
        (["?"] * 6, "solver_unreadable"),
    ],
)
def test_the_solver_is_blind_and_stops_once_settled(server, quiz_settings, votes, reason):
    def solve(body):
        assert "Add $" not in last_text(body) and "Fact" not in last_text(body)
        vote = votes.pop(0) if "$1$ and $2$" in last_text(body) else "key"
        return f"\\boxed{{{right_letter(body) if vote == 'key' else vote}}}"

    pair = question(1, 2) + "\n\n" + question(5, 5)
    server.answer = lambda body: pair if body["model"] == "writer" else only("solver", solve)(body)
    quizzes.build(**quiz_settings | {"limit": 1, "plants": 0, "questions": (1, 2)})
    assert [row["reason"] for row in rows("rejected")] == ([reason] if reason else []) and not votes
    assert len(server.asked("judge")) == (1 if reason else 2)


def test_cut_off_replies_are_drawn_again_and_then_recorded(server, quiz_settings):
    def write(body):
        tries = sum(it["messages"] == body["messages"] for it in server.requests)
        cut = "number 0" in last_text(body) or ("number 1" in last_text(body) and tries == 1)
        return {"content": quiz(body)[:-30], "finish_reason": "length"} if cut else quiz(body)

    server.answer = only("writer", write)
    quizzes.build(**quiz_settings)
    assert (len(rows()), reasons()) == (15, {"cut_off": 1})
    assert len({body["seed"] for body in server.asked("writer")}) == 3 + 2 + 1 + 1


def test_the_first_copy_that_passes_stays_and_short_concepts_get_a_round(server, quiz_settings):
    async def write(body):
        await asyncio.sleep(0.3 * ("number 1" in last_text(body)))
        shared = question(1, 2, answer="B" if "number 0" in last_text(body) else "A")
        return quiz(body, 1) if "asked already" in last_text(body) else shared + "\n\n" + quiz(body, 3)

    server.answer = only("writer", write)
    quizzes.build(**quiz_settings | {"plants": 0})
    assert [row["concept_text"][:13] for row in rows() if "$1$ and $2$" in row["question"]] == ["Fact number 1"]
    assert (len(rows()), reasons()) == (17, {"solver_disagrees": 1, "duplicate": 2})
    assert len(manifest()["statistics"]["short_concepts"]) == 3
    assert manifest()["funnel"]["entered"] == 20


def test_keys_are_balanced_in_each_large_split(server, quiz_settings):
    write_lines("concepts.jsonl", [{"title": "T", "text": f"The fact {n}."} for n in range(50)])
    train = quizzes.build(**quiz_settings | {"solver": "none", "judge": "none"})["train"]
    assert all(abs(count / len(train) - 0.25) <= 0.02 for count in Counter(train["answer"]).values())


def test_exercises_and_named_sets_are_excluded(server, quiz_settings):
    stems = ["How many ways can seven distinct books be arranged along one narrow shelf?"]
    stems += ["A tank fills at three litres a minute and drains at one; when does it hold forty litres?"]
    Path("book.md").write_text(f"**Definition 1.** A *sum* is the result of adding.\n\n**Exercise 2.** {stems[0]}\n")
    copied = [question(n, n).replace(f"What is the sum of ${n}$ and ${n}$?", stem) for n, stem in enumerate(stems)]
    server.answer = lambda body: "\n\n".join([*copied, quiz(body)])
    exclude = [write_lines("eval.jsonl", [{"Problem": stems[1]}])]
    quizzes.build(**quiz_settings | {"source": "book.md", "exclude": exclude, "solver": "none", "judge": "none"})
    details = [row["detail"] for row in rows("rejected")]
    assert details == ["overlaps the exercise at book.md:3", "overlaps eval.jsonl, line 1"]


def test_existing_quizzes_are_repaired_and_every_line_is_accounted_for(quiz_settings):
    core = {
        "original_question": r"What is $\\frac{4}{2}$?",
        "options": ["A. 1", "B. 2", "C. 3", "D. 4"],
        "answer": "B. 2",
    }
    lines = [json.dumps(core), "", json.dumps(core | {"answer": "E"}), '{"question": "Half a row"}', "7"]
    Path("old.jsonl").write_text("\n".join(lines))
    quizzes.build(quizzes="old.jsonl", out="out", solver="none", judge="none")
    assert [(row["source_line"], row["question"]) for row in rows()] == [(1, r"What is $\frac{4}{2}$?")]
    assert [(row["source_line"], row["reason"]) for row in rows("rejected")] == [
        (3, "bad_key"),
        (4, "malformed"),
        (5, "malformed"),
    ]
    for own in ("out", "out/verl/concept_quizzes.jsonl"):
        quizzes.build(quizzes=own, out="again", solver="none", judge="none")
        assert [row["options"]["ABCD".index(row["answer"])] for row in rows(out="again")] == ["2"]


def test_listed_ids_are_dropped_at_no_cost(server, quiz_settings):
    quizzes.build(**quiz_settings)
    unwanted, calls = rows()[3]["id"], len(server.requests)
    Path("out/drop.txt").write_text(f"\ufeff# too easy\r\n{unwanted}  # really\r\n")
    quizzes.build(**quiz_settings)
    assert [(row["id"], row["reason"]) for row in rows("rejected")] == [(unwanted, "dropped")]
    assert (len(rows()), len(rows("verl")), len(server.requests)) == (19, 19, calls)


def test_a_users_prompt_replaces_ours_and_text_is_never_a_template(server, quiz_settings):
    Path("mine").mkdir()
    Path("mine/generate.md").write_text("Quiz me on {{ text }} using \\cmd{#1}")
    write_lines("concepts.jsonl", [{"title": "T", "text": "{{ 6 * 7 }} and {% raw %}"}])
    quizzes.build(**quiz_settings, prompts="mine")
    assert last_text(server.requests[0]) == "Quiz me on {{ 6 * 7 }} and {% raw %} using \\cmd{#1}"
    Path("mine/generate.md").write_text("{{ concept }}")
    with pytest.raises(InputError, match=r"generate\.md: no variable is called concept"):
        quizzes.build(**quiz_settings, prompts="mine")


def test_a_retired_default_judge_is_replaced_and_its_verdicts_still_count(openai, quiz_settings, capsys):
    del quiz_settings["judge"]
    quizzes.build(**quiz_settings | {"limit": 2, "plants": 0})
    openai.models[-1] = {"id": "gpt-6.1-sol"}
    quizzes.build(**quiz_settings | {"plants": 0})
    assert (len(openai.asked("gpt-4o")), len(openai.asked("gpt-6.1-sol"))) == (10, 10)
    assert "gpt-4o is not available" in capsys.readouterr().err
    assert "openai:gpt-4o, was not available" in Path("out/README.md").read_text()


def test_a_named_judge_is_never_swapped(openai, quiz_settings):
    openai.models[-1] = {"id": "gpt-6.2-sol"}
    openai.answer = only("gpt-4o", lambda _: error(404, "No such model", code="model_not_found"))
    with pytest.raises(InputError, match="gpt-4o: the server has no such model"):
        quizzes.build(**quiz_settings | {"judge": "openai:gpt-4o"})
    assert not openai.asked("writer") and not openai.asked("gpt-6.2-sol")


def test_nothing_kept_shows_the_counts_and_a_reply(server, quiz_settings):
    server.answer = lambda _: "I would rather \x1b[2Jwrite a poem."
    result = cli("quizzes", quiz_settings)
    assert result.returncode == 1 and "unreadable 4" in result.stderr and "write a poem" in result.stderr
    assert "\x1b" not in result.stderr and not Path("out/README.md").exists()
    with pytest.raises(BuildError, match="Nothing was kept"):
        quizzes.build(**quiz_settings)


def test_without_a_gpu_the_defaults_point_to_other_ways():
    result = cli("quizzes", {}, env={"CUDA_VISIBLE_DEVICES": "", "PATH": os.defpath, "OPENAI_BASE_URL": ""})
    assert result.returncode == 2
    assert all(hint in result.stderr for hint in ("--preset local", "openai:MODEL@http", "OPENAI_API_KEY"))


@pytest.mark.parametrize("builder", ["quizzes", "roleplay"])
def test_help_and_api_builds_import_nothing_heavy(builder, quiz_settings, chat_settings):
    def imported(words):
        result = subprocess.run([sys.executable, "-X", "importtime", *words], capture_output=True, text=True)
        assert result.returncode == 0
        return {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}

    assert not {"datasets", "aiohttp", "sympy", "numpy"} & imported([ROOT / f"builders/{builder}.py", "--help"])
    settings = quiz_settings if builder == "quizzes" else chat_settings
    assert not {"torch", "transformers"} & imported(command(builder, settings)[1:])


def test_a_stock_stem_with_other_options_is_kept_and_made_unique_for_the_trainer():
    stock = [
        {"question": "Which of these is prime?", "options": [str(n) for n in options], "answer": "A"}
        for options in ((2, 4, 6, 8), (3, 9, 15, 21), (2, 10, 12, 14))
    ]
    quizzes.build(quizzes=write_lines("old.jsonl", stock), out="out", solver="none", judge="none")
    assert [(row["source_line"], row["reason"]) for row in rows("rejected")] == [(3, "duplicate")]
    assert len({row["prompt"][1]["content"].split("\nA.")[0] for row in rows("verl")}) == 2


def test_a_rerun_with_new_work_checks_the_judge_before_the_generator_is_paid(openai, quiz_settings, monkeypatch):
    settings = quiz_settings | {"judge": "openai:gpt-4o"}
    quizzes.build(**settings, limit=1)
    monkeypatch.delenv("OPENAI_API_KEY")
    monkeypatch.delenv("OPENAI_BASE_URL")
    with pytest.raises(InputError, match="set OPENAI_API_KEY"):
        quizzes.build(**settings)
    assert len(openai.asked("writer")) == 1


def test_an_out_folder_inside_the_book_is_not_read_as_a_chapter(quiz_settings):
    Path("book.md").write_text("# Sums\n\nThe sum is what adding gives.\n")
    for _ in range(2):
        Path("out/notes.md").write_text("# Notes\n\nThe first run went well.\n") if Path("out").exists() else None
        quizzes.build(**quiz_settings | {"source": "."})
        assert manifest()["statistics"]["concepts_read"] == 1


@pytest.mark.parametrize(
    ("answers", "keys"),
    [([0, 2], ["7", "1"]), ([4, 1], ["3", "7"]), ([7, 3], ["7", "3"]), (["1", "3"], ["1", "3"]), ([1, "B"], ["2"])],
    ids=["from 0", "from 1", "values", "texts", "ambiguous"],
)
def test_the_whole_file_decides_what_a_numeric_key_means(answers, keys):
    lines = [{"question": f"Pick {n}.", "choices": ["7", "2", "1", "3"], "answer": it} for n, it in enumerate(answers)]
    quizzes.build(quizzes=write_lines("old.jsonl", lines), out="out", solver="none", judge="none")
    kept = sorted(rows(), key=lambda row: row["source_line"])
    assert [row["options"]["ABCD".index(row["answer"])] for row in kept] == keys


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'Question,Options,Answer\nHow many?,"[""3"", ""1"", ""2"", ""0""]",D\n'),
        ("a.csv", "question;option_a;option_b;option_c;option_d;answer\nHow many?;3;1;2;0;d\n"),
        ("a.jsonl", '{"question": "How many?", "A": 3, "B": 1, "C": 2, "D": 0, "answer": "D"}\n{"question": "Cut'),
        (
            "a.json",
            '{"v": 1, "data": [{"question": "How many?", "choices": {"text": [3, 1, 2, 0]}, "answerKey": "D"}]}',
        ),
    ],
)
def test_existing_quizzes_in_other_layouts(name, content):
    Path(name).write_text(content)
    quizzes.build(quizzes=name, out="out", solver="none", judge="none", formats="sft")
    (row,) = rows()
    assert (sorted(row["options"]), row["options"]["ABCD".index(row["answer"])]) == (["0", "1", "2", "3"], "0")
    assert reasons() == ({"malformed": 1} if "Cut" in content else {})
