"""Folders that release 0.1.0 built, with its own prompts. They are never edited: users have folders just like them."""

import shutil

import pytest

from builders import quizzes, roleplay
from tests.helpers import ROOT, rows

QUIZ_COLUMNS = ["id", "question", "options", "answer", "explanation", "solver_votes", "judge_quality"]
CHAT_COLUMNS = ["id", "prompt", "completion", "attempts", "non_refusal"]


@pytest.fixture(autouse=True)
def stored():
    shutil.copytree(ROOT / "tests/models/release-0.1.0", ".", dirs_exist_ok=True)


def contents(out, columns):
    kept = [[row[name] for name in columns] for row in rows(out=out)]
    return kept, [(row["id"], row["reason"]) for row in rows("rejected", out)]


def test_quizzes_rebuild_whole_with_their_second_round_and_no_call(server):
    before = contents("quizzes", QUIZ_COLUMNS)
    models = {"generator": server.spec("writer"), "solver": server.spec("solver"), "judge": server.spec("judge")}
    for _ in range(2):
        quizzes.build(source="concepts.jsonl", out="quizzes", questions=(2, 3), **models)
        assert contents("quizzes", QUIZ_COLUMNS) == before and not server.requests
    assert (len(before[0]), len(before[1])) == (4, 2)


def test_roleplay_rebuilds_whole_with_its_redraws_and_no_call(server):
    before = contents("roleplay", CHAT_COLUMNS)
    models = {"generator": server.spec("actor"), "refusal_model": server.spec("checker")}
    roleplay.build(source="chats.jsonl", out="roleplay", **models)
    assert contents("roleplay", CHAT_COLUMNS) == before and not server.requests
    assert [row["attempts"] for row in rows(out="roleplay")] == [2, 2]
