"""A third dataset, written outside the package with its public names alone."""

import shutil
import subprocess
import sys
from pathlib import Path

from datasets import load_dataset

from tests.helpers import ROOT, manifest, rows
from tests.servers import last_text

TABLE = "Instruction;Input;Output\r\nAdd them.;2 and 3;five\r\nName a bird.;;Owl\r\nName a fish.;;Cod\r\n"


def answer(body):
    if body["model"] == "writer":
        return "Owl" if "bird" in last_text(body) else "A better answer."
    return "It is wrong.\n\n**DISCARD**" if "fish" in last_text(body) else "It is right.\nKEEP."


def run_example(server, *flags, python=sys.executable):
    shutil.copytree(ROOT / "examples", "mine", dirs_exist_ok=True)
    Path("answers.csv").write_text(TABLE)
    server.answer = answer
    models = ["--writer", server.spec("writer"), "--judge", server.spec("judge")]
    words = [python, "mine/rewrite_answers.py", "--source", "answers.csv", "--out", "out", *models, *flags]
    return subprocess.run(words, capture_output=True, text=True)


def test_the_example_gets_a_dry_run_budget_journal_card_and_report(server):
    assert "judge   openai:judge   0           3" in run_example(server, "--dry-run").stdout
    priced = ["--price", "writer=1,1", "--price", "judge=1,1", "--budget"]
    assert "budget of $0 is reached" in run_example(server, *priced, "0").stderr and not server.requests
    for _ in range(2):
        assert run_example(server, *priced, "1").returncode == 0 and len(server.requests) == 5
    (row,) = load_dataset("out")["train"]
    assert (row["input"], row["output"], row["rewritten"]) == ("2 and 3", "five", "A better answer.")
    assert [row["reason"] for row in rows("rejected")] == ["unchanged", "judged_worse"]
    assert list(manifest()["prompts"]) == ["rewrite", "compare"] and "1 rows" in Path("out/README.md").read_text()
    assert "A better answer." in Path("out/report.html").read_text()


def test_a_source_without_the_columns_is_named(server):
    Path("other.jsonl").write_text('{"instruction": "Hi"}\n')
    result = run_example(server, "--source", "other.jsonl")
    assert result.returncode == 2 and "other.jsonl, line 1: Object missing required field `output`" in result.stderr
