import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from builders import quizzes, roleplay
from builders.errors import InputError
from builders.models.capacity import Capacity
from tests.helpers import chats, manifest, rows, write_lines
from tests.servers import competent, error, slowly

FIXTURES = Path(__file__).with_name("format-1")


def test_a_reasoning_model_gets_only_the_settings_that_it_takes(openai, chat_settings):
    def answer(body):
        refused = next((name for name in ("max_tokens", "temperature", "top_p") if name in body), None)
        return error(400, f"Unsupported parameter: '{refused}'", param=refused) if refused else competent(body)

    openai.answer = answer
    roleplay.build(**chat_settings | {"generator": "openai:gpt-4o", "concurrency": 1})
    assert len(openai.requests) == 12 + 2 and openai.requests[-1]["max_completion_tokens"] == 16_384
    assert manifest()["stages"]["generator"]["sampling"] == {"max_tokens": 16_384}


def test_only_vllm_gets_its_own_extensions(server, quiz_settings):
    server.models[0] |= {"owned_by": "vllm", "max_model_len": 4096}
    quizzes.build(**quiz_settings)
    writer, judge = server.asked("writer")[0], server.asked("judge")[0]
    assert writer["structured_outputs"]["regex"].startswith("Question: ") and "repetition_detection" in writer
    assert "max_tokens" not in writer  # ours is above this model's context, which vLLM refuses
    assert judge["response_format"]["json_schema"]["strict"] and "repetition_detection" not in judge


def test_a_prompt_that_fits_is_not_lost_to_the_reply_limit(server, chat_settings):
    message = "This model's maximum context length is 17000 tokens. However, you requested 16384 output tokens."
    server.answer = lambda body: error(400, message) if "max_tokens" in body else competent(body)
    assert len(roleplay.build(**chat_settings)["train"]) == 12


def test_a_conversation_stays_on_one_replica_and_the_cap_is_over_all(new_server, chat_settings):
    replicas = [new_server() for _ in range(3)]
    for replica in replicas:
        replica.answer = slowly(0.02)
    write_lines("chats.jsonl", chats(60, turns=6))
    generator = "openai:actor@" + ",".join(replica.url for replica in replicas)
    roleplay.build(**chat_settings | {"generator": generator, "concurrency": 6})
    served = [{body["messages"][0]["content"] for body in replica.requests} for replica in replicas]
    assert all(served) and sum(map(len, served)) <= 60 + 6  # work moves only at the end
    assert max(replica.peak for replica in replicas) == 2


@pytest.mark.parametrize("dead", [lambda: None, lambda: error(404, "No route")], ids=["dropped", "proxy"])
def test_a_replica_that_dies_hands_its_work_to_the_others(server, new_server, chat_settings, dead):
    dying = new_server()
    server.answer, dying.answer = slowly(0.02), lambda body: competent(body) if len(dying.requests) < 10 else dead()
    write_lines("chats.jsonl", chats(40, turns=10))
    roleplay.build(**chat_settings | {"generator": f"{server.spec('actor')},{dying.url},http://127.0.0.1:9/v1"})
    assert len(rows()) == len(server.requests) + 9 == 400


@pytest.mark.parametrize("slots", [4, 16, 500])
def test_capacity_settles_above_the_servers_slots_though_a_fuller_batch_is_slower(slots):
    capacity = Capacity(64)
    for reply in range(5000):
        tokens, pace = 100 + reply * 37 % 900, 0.02 + 0.0002 * min(capacity.limit, slots)
        wait = max(0, capacity.limit - slots) / slots * 550 * pace * (reply >= slots)  # the first find it empty
        capacity.saw_reply(tokens, wait + tokens * pace, capacity.limit)
    assert slots < capacity.limit <= 2 * slots + 12


def test_a_journal_and_concept_file_of_format_1_still_rebuild_their_dataset():
    """The fixture never changes. If this fails, users' journals no longer open, or their replies are not found."""
    shutil.copytree(FIXTURES, "stored")
    Path("out").mkdir()
    with closing(sqlite3.connect("out/.journal.sqlite")) as journal:
        journal.executescript(Path("stored/journal.sql").read_text())
    gone = "@http://127.0.0.1:9/v1"
    models = {"generator": f"openai:writer{gone}", "solver": f"openai:solver{gone}", "judge": f"openai:judge{gone}"}
    quizzes.build(source="stored/concepts.jsonl", prompts="stored", out="out", **models)
    assert [row["question"] for row in rows()] == json.loads(Path("stored/questions.json").read_text())


def test_a_journal_from_a_newer_release_is_refused(chat_settings):
    Path("out").mkdir()
    with closing(sqlite3.connect("out/.journal.sqlite")) as journal:
        journal.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="newer release"):
        roleplay.build(**chat_settings)
