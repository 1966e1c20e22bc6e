"""Whose fault it is: no server's fault ends up as a verdict, and no row's fault holds up the build."""

import asyncio
import io
import json
import random
import shlex
import subprocess
from collections import Counter
from contextlib import redirect_stderr
from pathlib import Path

import pytest
from aiohttp import web

from builders import quizzes, roleplay
from builders.errors import BuildError, InputError
from tests.helpers import chats, cli, manifest, rows, sharegpt, write_lines
from tests.servers import GOOD, competent, delta, error, last_text, only, slowly, until

EMPTY = {"content": ""}


def replicas(model, servers):
    return f"openai:{model}@" + ",".join(server.url for server in servers)


def concepts(count):
    write_lines("concepts.jsonl", [{"title": "Sums", "text": f"Fact number {n} about the sums."} for n in range(count)])


def clean_rows(builder, settings, *servers):
    for server in servers:
        server.answer = competent
    builder.build(**settings | {"out": "clean"})
    return rows(out="clean")


def test_a_replica_that_gives_empty_replies_is_rested_and_costs_no_row(new_server, chat_settings):
    servers = [new_server() for _ in range(4)]
    for server in servers:
        server.answer = slowly(0.02)
    servers[0].answer = lambda _: EMPTY
    write_lines("chats.jsonl", chats(200, turns=4))
    settings = chat_settings | {"generator": replicas("actor", servers), "concurrency": 32}
    roleplay.build(**settings | {"patience": 600})  # the rests between probes grow to ten seconds
    assert len(rows()) == 800 and len(servers[0].requests) < 100
    assert rows() == clean_rows(roleplay, settings, *servers)


@pytest.mark.parametrize(
    "fault",
    [lambda: EMPTY, lambda: None, lambda: error(503, "Restarting"), lambda: error(404, "No route")],
    ids=["empty", "dropped", "503", "404"],
)
def test_an_outage_is_waited_out_aloud_and_leaves_no_trace(server, chat_settings, fault):
    said = io.StringIO()

    def answer(body):
        is_down = len(server.requests) > 20 and "Waiting up to" not in said.getvalue()
        return fault() if is_down else slowly(0.01)(body)

    write_lines("chats.jsonl", chats(30, turns=2))
    server.answer = answer
    del chat_settings["patience"]
    with redirect_stderr(said):
        roleplay.build(**chat_settings, concurrency=8)
    assert "Waiting up to 600 s" in said.getvalue()
    assert rows() == clean_rows(roleplay, chat_settings, server)


GARBAGE = {
    "empty": EMPTY,
    "words": {"content": "Purple monkey dishwasher."},
    "signs to the limit": {"content": "!" * 4000, "finish_reason": "length"},
    "words to the limit": {"content": " ".join(f"w{n}" for n in range(999)), "finish_reason": "length"},
}


@pytest.mark.parametrize("stage", ["solver", "judge"])
@pytest.mark.parametrize("kind", GARBAGE)
def test_a_model_that_turns_to_garbage_stops_the_build_and_the_same_command_finishes_it(
    server, quiz_settings, stage, kind
):
    slots_are_full = asyncio.Event()

    async def answer(body):
        number = len(server.asked(stage))
        if number == 10 + 8:
            slots_are_full.set()
        if number > 10:  # the first few cut-off replies count as draws, so no row may be alone to get them all
            await slots_are_full.wait()
        reply = GARBAGE[kind] if number > 10 else {"content": competent(body)}
        return reply | {"usage": {"prompt_tokens": len(last_text(body)) // 3, "completion_tokens": 9}}

    concepts(8)
    settings = quiz_settings | {"options_only": 200, "concurrency": 8}  # the cheapest requests take any reply
    server.answer = only(stage, answer)
    with pytest.raises(BuildError, match="empty or unreadable, as in"):
        quizzes.build(**settings)
    server.answer = competent
    quizzes.build(**settings)
    assert len(rows()) == 40


@pytest.mark.parametrize(
    "fault",
    [
        *(lambda reply=reply: reply for reply in GARBAGE.values()),
        lambda: error(400, "This model's maximum context length is 512 tokens"),
        lambda: error(400, "No chat template is set"),
    ],
    ids=[*GARBAGE, "short context", "400"],
)
def test_one_bad_replica_of_two_costs_no_row(server, new_server, quiz_settings, fault):
    bad = new_server()
    server.answer, bad.answer = slowly(0.02), lambda _: fault()
    concepts(12)
    quizzes.build(**quiz_settings | {"solver": "none", "concurrency": 8, "judge": replicas("judge", [server, bad])})
    assert len(rows()) == 60 and bad.requests


@pytest.mark.parametrize("words", ["Request too large for gpt-4o on tokens per min", "Slow down"])
def test_a_row_that_always_gets_a_429_is_named(server, chat_settings, words):
    server.answer = lambda body: error(429, words) if "Line 0 of chat 0" in last_text(body) else competent(body)
    with pytest.raises(BuildError, match="kept 11, rejected 0, failed 1"):
        roleplay.build(**chat_settings | {"patience": 0.1})
    assert words in Path("out/failed.txt").read_text()


def test_other_weights_behind_the_base_url_are_noticed_too(openai, chat_settings):
    openai.models = [{"id": "actor", "root": "/runs/a"}]
    roleplay.build(**chat_settings | {"generator": "openai:actor"})
    openai.models = [{"id": "actor", "root": "/runs/b"}]
    with pytest.raises(InputError, match="/runs/b"):
        roleplay.build(**chat_settings | {"generator": "openai:actor"})


def test_a_server_that_breaks_for_the_last_row_alone_gives_it_no_verdict(server, chat_settings):
    roleplay.build(**chat_settings, limit=3)
    server.answer = lambda _: EMPTY
    with pytest.raises(BuildError, match="empty or unreadable"):
        roleplay.build(**chat_settings, turns="last")
    server.answer = competent
    assert len(roleplay.build(**chat_settings, turns="last")["train"]) == 4


def test_a_chat_that_only_ever_gets_empty_replies_is_rejected_once_and_for_all(server, chat_settings):
    write_lines("chats.jsonl", chats(1, turns=12) + chats(5)[1:])
    server.answer = lambda body: EMPTY if "chat 0" in last_text(body) else competent(body)
    roleplay.build(**chat_settings | {"patience": 20}, attempts=2)
    calls = len(server.requests)
    roleplay.build(**chat_settings, attempts=2)
    assert manifest()["funnel"]["rejected"] == {"empty": 12} and len(server.requests) == calls


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        ("I like the question.", "response_format=null"),
        (EMPTY, "probably broken"),
        ({"reasoning": "Let me see", "content": None, "finish_reason": "length"}, "raise --sampling judge.max_tokens"),
    ],
)
def test_a_stage_whose_first_replies_are_all_useless_stops_early(server, quiz_settings, reply, cause):
    concepts(60)
    server.answer = only("judge", lambda _: reply)
    settings = quiz_settings | {"solver": "none", "concurrency": 4, "patience": 30}
    with pytest.raises(BuildError, match="None of the judge's first 16 replies") as stopped:
        quizzes.build(**settings)
    assert cause in str(stopped.value) and "Question:" not in str(stopped.value) and len(server.asked("judge")) < 40
    server.answer = competent
    quizzes.build(**settings)
    assert len(rows()) == 300


def cut_off_at(room):
    """Answers only where `room(prompt's tokens)` holds the 100 tokens that a reply needs."""

    def answer(body):
        prompt = len(str(body["messages"]))
        if room(prompt) >= 100:
            return competent(body) | {"usage": {"prompt_tokens": prompt, "completion_tokens": 100}}
        usage = {"prompt_tokens": prompt, "completion_tokens": room(prompt)}
        return {"reasoning": "Let me see", "content": None, "finish_reason": "length", "usage": usage}

    return answer


@pytest.fixture
def longest_chats_first(chat_settings):
    write_lines("chats.jsonl", [sharegpt("Hello" + "!" * length, "Hi.") for length in range(298, -1, -2)])
    return chat_settings | {"concurrency": 2, "patience": 30}


def test_long_chats_that_leave_no_room_for_a_reply_do_not_stop_the_rest(server, longest_chats_first):
    server.answer = cut_off_at(lambda prompt: 340 - prompt)
    roleplay.build(**longest_chats_first)
    assert {row["reason"] for row in rows("rejected")} == {"cut_off"}
    assert (len(rows()), len(rows("rejected"))) == (102, 48)


def test_a_servers_own_limit_on_replies_still_stops_the_build_early(server, longest_chats_first):
    server.answer = cut_off_at(lambda _: 50)
    with pytest.raises(BuildError, match="None of the generator's first 16 replies"):
        roleplay.build(**longest_chats_first)
    assert len(server.requests) < 100


def test_quick_garbage_before_slow_good_replies_does_not_stop_a_stage(server, chat_settings):
    write_lines("chats.jsonl", chats(60))
    server.answer = lambda body: EMPTY if len(server.requests) in range(2, 60, 2) else slowly(0.5)(body)
    assert len(roleplay.build(**chat_settings | {"patience": 30})["train"]) == 60


def test_a_replica_that_cuts_replies_off_at_once_does_not_stop_a_slow_good_one(server, new_server, quiz_settings):
    bad = new_server()
    server.answer = only("judge", slowly(0.3))
    bad.answer = lambda _: GARBAGE["words to the limit"]
    concepts(12)
    quizzes.build(**quiz_settings | {"solver": "none", "concurrency": 8, "judge": replicas("judge", [server, bad])})
    assert len(rows()) == 60


def test_an_idle_replica_does_not_take_back_the_redraw_of_a_reply_that_it_cut_off(server, new_server, chat_settings):
    bad = new_server()
    server.answer = slowly(0.1)
    bad.answer = lambda _: GARBAGE["words to the limit"]
    write_lines("chats.jsonl", chats(4))
    roleplay.build(**chat_settings | {"generator": replicas("actor", [bad, server])}, attempts=2)
    assert len(rows()) == 4 and bad.requests


@pytest.mark.parametrize(("count", "attempts"), [(30, 1), (4, 3)])
def test_a_server_that_starts_out_broken_costs_no_row(server, chat_settings, count, attempts):
    write_lines("chats.jsonl", chats(count))
    server.answer = lambda body: EMPTY if len(server.requests) <= 10 else competent(body)
    roleplay.build(**chat_settings | {"patience": 30}, concurrency=1, attempts=attempts)
    assert len(rows()) == count
    calls = len(server.requests)
    roleplay.build(**chat_settings, attempts=attempts)
    assert len(rows()) == count and len(server.requests) == calls


def test_a_judge_that_starts_out_broken_costs_no_row_while_the_writer_is_at_work(server, quiz_settings):
    async def answer(body):
        if body["model"] == "judge" and len(server.asked("judge")) <= 15:  # three draws for each of five questions
            return EMPTY
        if body["model"] == "writer" and "number 1" in last_text(body):
            await until(lambda: len(server.asked("judge")) == 15)
            await asyncio.sleep(0.3)
        return competent(body)

    concepts(2)
    server.answer = answer
    quizzes.build(**quiz_settings | {"solver": "none", "patience": 30})
    assert len(rows()) == 10


def test_a_control_that_was_sent_before_a_fault_does_not_clear_the_server(server, chat_settings):
    def asked(chat):
        return sum(chat in last_text(body) for body in server.requests)

    async def answer(body):
        if "chat 1" in last_text(body):
            await until(lambda: asked("chat 2"))
            return EMPTY  # through its own fault, so chat 0 is sent as a control
        if "chat 2" in last_text(body) and asked("chat 2") == 1:
            await until(lambda: asked("chat 0") == 2)
            return EMPTY  # the server has broken since the control came
        if asked("chat 0") == 2:
            await asyncio.sleep(0.3)
        elif "chat 0" in last_text(body) and asked("chat 0") == 3:
            return EMPTY
        return competent(body)

    write_lines("chats.jsonl", chats(3))
    server.answer = answer
    roleplay.build(**chat_settings, attempts=1, limit=1)
    roleplay.build(**chat_settings, attempts=1)
    assert [row["conversation_id"] for row in rows()] == ["c0", "c2"]


def test_cut_off_replies_at_the_head_of_a_batch_do_not_stop_the_rest(openai, chat_settings):
    write_lines("chats.jsonl", chats(1, turns=20) + chats(5)[1:])
    openai.answer = lambda body: GARBAGE["words to the limit"] if "chat 0" in last_text(body) else competent(body)
    roleplay.build(**chat_settings | {"generator": "openai:gpt-4o"}, batch=True, attempts=1)
    assert len(rows()) == 4 and manifest()["funnel"]["rejected"] == {"cut_off": 20}


def test_refusals_at_the_head_of_a_batch_are_the_rows_own(openai, chat_settings):
    write_lines("chats.jsonl", chats(30))
    openai.answer = lambda body: error(400, "No.") if len(openai.requests) <= 25 else competent(body)
    with pytest.raises(BuildError, match="lists all 25 rows that failed"):
        roleplay.build(**chat_settings | {"generator": "openai:gpt-4o"}, batch=True)


def test_chats_that_fill_the_context_are_cut_off_first_and_do_not_stop_the_rest(server, chat_settings):
    write_lines("chats.jsonl", chats(1, turns=20) + chats(5)[1:])
    good = slowly(1)
    server.answer = lambda body: GARBAGE["words to the limit"] if "chat 0" in last_text(body) else good(body)
    roleplay.build(**chat_settings | {"patience": 30}, attempts=1)
    assert len(rows()) == 4 and manifest()["funnel"]["rejected"] == {"cut_off": 20}


def test_retry_draws_rejected_rows_anew_and_later_runs_keep_them(server, chat_settings, capsys):
    server.answer = lambda body: EMPTY if "chat 0" in last_text(body) else competent(body)
    roleplay.build(**chat_settings | {"patience": 20}, attempts=1)
    server.answer, before = competent, list(server.requests)
    roleplay.build(**chat_settings, attempts=1, retry="empty", dry_run=True)
    assert "openai:actor  9           3" in capsys.readouterr().out
    roleplay.build(**chat_settings, attempts=1, retry=["empty", "refusal"])
    new = server.requests[len(before) :]
    assert len(rows()) == 12 and len(new) == 3 and not {it["seed"] for it in new} & {it["seed"] for it in before}
    assert "--retry refusal: no row" in capsys.readouterr().err
    retried = manifest()
    roleplay.build(**chat_settings, attempts=1)
    assert manifest() == retried and len(server.requests) == len(before) + 3


def test_retry_asks_only_the_stage_that_rejected(server, quiz_settings):
    poor = json.dumps(GOOD | {"overall_quality": "poor"})
    server.answer = only("judge", lambda body: poor if "and $2$" in last_text(body) else competent(body))
    quizzes.build(**quiz_settings, plants=0)
    server.answer, calls = competent, len(server.requests)
    quizzes.build(**quiz_settings, plants=0, retry="judge_low_quality")
    assert len(rows()) == 20 and [body["model"] for body in server.requests[calls:]] == ["judge"] * 4


@pytest.mark.parametrize("status", [400, 500])
def test_a_chat_that_always_fails_is_listed_and_one_command_finishes_without_it(server, chat_settings, status):
    write_lines("chats.jsonl", chats(1, turns=70) + chats(20)[1:])  # the longest goes first, and fills every slot
    server.answer = lambda body: error(status, "No.") if "chat 0" in last_text(body) else competent(body)
    roleplay.build(**chat_settings | {"source": write_lines("other.jsonl", chats(2)[1:])})
    Path("out/drop.txt").write_text(rows()[0]["id"])
    result = cli("roleplay", chat_settings | {"patience": 2})
    assert result.returncode == 1 and "kept 19, rejected 0, failed 70" in result.stderr
    assert Path("out/failed.txt").read_text().count(f"HTTP {status}: No.") == 70
    calls = len(server.requests)
    assert subprocess.run(shlex.split(result.stderr.splitlines()[-1])).returncode == 0
    assert manifest()["funnel"]["rejected"] == {"dropped": 71} and len(server.requests) == calls


def test_a_concept_that_always_fails_is_named_and_is_not_sent_once_dropped(server, quiz_settings):
    write_lines("concepts.jsonl", [{"id": f"Unit {n}", "title": "Sums", "text": f"The fact {n}."} for n in range(3)])
    server.answer = only("writer", lambda body: error(500, "No.") if "fact 1" in last_text(body) else competent(body))
    with pytest.raises(BuildError, match=r"row Unit 1;.*\n.*kept 10, rejected 0, failed 1"):
        quizzes.build(**quiz_settings)
    calls = len(server.asked("writer"))
    quizzes.build(**quiz_settings, drop="out/failed.txt")
    assert [(row["concept_id"], row["reason"]) for row in rows("rejected")] == [("Unit 1", "dropped")]
    assert len(rows()) == 10 and len(server.asked("writer")) == calls


def test_a_run_of_failing_rows_that_outlasts_the_patience_is_no_outage(server, chat_settings):
    write_lines("chats.jsonl", chats(21))
    server.answer = lambda body: competent(body) if "chat 0" in last_text(body) else error(500, "No.")
    with pytest.raises(BuildError, match="lists all 20 rows that failed"):
        roleplay.build(**chat_settings | {"patience": 0.1}, concurrency=1)


def test_a_server_that_refuses_everything_is_not_blamed_on_the_rows(server, chat_settings):
    write_lines("chats.jsonl", chats(300))
    server.answer = lambda body: error(400, "Balance too low") if len(server.requests) > 10 else competent(body)
    with pytest.raises(BuildError, match=r"every request is refused \(HTTP 400: Balance too low"):
        roleplay.build(**chat_settings, concurrency=4)
    # Thirty tell it, and more go for as long as the control is out.
    assert len(server.requests) < 100 and not Path("out/failed.txt").exists()


@pytest.mark.parametrize("number", [1, 9])
def test_one_stray_404_neither_swaps_the_default_judge_nor_ends_the_build(openai, quiz_settings, number):
    del quiz_settings["judge"]
    openai.models.append({"id": "gpt-6.2-sol"})
    stray = error(404, "No such model", code="model_not_found")
    openai.answer = only("gpt-4o", lambda body: stray if len(openai.asked("gpt-4o")) == number else competent(body))
    quizzes.build(**quiz_settings)
    assert len(rows()) == 20 and not openai.asked("gpt-6.2-sol")


def test_a_default_judge_that_is_withdrawn_in_mid_build_is_replaced(openai, quiz_settings):
    def answer(body):
        if len(openai.asked("gpt-4o")) <= 5:
            return competent(body)
        openai.models[:] = [card for card in openai.models if card["id"] != "gpt-4o"]
        return error(404, "No such model", code="model_not_found")

    del quiz_settings["judge"]
    openai.models.append({"id": "gpt-6.2-sol"})
    openai.answer = only("gpt-4o", answer)
    quizzes.build(**quiz_settings, plants=0)
    assert len(rows()) == 20 and len(openai.asked("gpt-6.2-sol")) == 15


def test_other_weights_behind_the_same_name_are_never_mixed(server, new_server, chat_settings):
    other = new_server()
    server.models = [{"id": "actor", "root": "/runs/a/checkpoint-500"}]
    other.models = [{"id": "actor", "root": "/runs/b/checkpoint-500"}]
    roleplay.build(**chat_settings, limit=2)
    moved = chat_settings | {"generator": other.spec("actor")}
    for limit in (2, 4):
        with pytest.raises(InputError, match=r"/runs/b/checkpoint-500, but the replies .* /runs/a/"):
            roleplay.build(**moved, limit=limit)
    with pytest.raises(InputError, match="have different weights"):
        roleplay.build(**chat_settings | {"generator": replicas("actor", [server, other]), "out": "both"})
    assert not other.requests
    roleplay.build(**moved, same_weights=True)
    assert len(roleplay.build(**moved)["train"]) == 12 and len(other.requests) == 6


async def broken_stream():
    yield delta(reasoning="Half a")


async def stalled_stream():
    yield delta(reasoning="Half a")
    await asyncio.sleep(1000)


FAULTS = [
    lambda: EMPTY,
    lambda: None,
    lambda: error(404, "No route"),
    lambda: error(429, "Slow down"),
    lambda: error(500, "Internal error"),
    lambda: web.Response(status=524, text="<html>A timeout occurred</html>"),
    lambda: web.json_response({"error": {"code": 502, "message": "Provider error"}}),
    lambda: {"content": "Half a", "finish_reason": "abort"},
    broken_stream,
    stalled_stream,
]


@pytest.mark.parametrize(("builder", "seed"), [(roleplay, 0), (roleplay, 1), (quizzes, 2)])
def test_a_soak_of_mixed_faults_over_three_replicas_gives_the_rows_of_a_clean_run(
    new_server, chat_settings, quiz_settings, builder, seed
):
    servers = [new_server() for _ in range(3)]
    dealt, seen = Counter(), Counter()

    def faulty(server, outage, starts):
        def answer(body):
            seen[body["seed"]] += 1
            chance = random.Random(f"{seed} {body['seed']} {seen[body['seed']]}")
            fault = None
            if starts <= len(server.requests) < starts + 12:
                fault = outage
            elif chance.random() < 0.15 and seen[body["seed"]] < 3:
                fault = chance.choice(FAULTS + [lambda: "!!!!"] * (builder is quizzes))
            dealt[fault] += 1
            return fault() if fault else slowly(0.005)(body)

        return answer

    for number, server in enumerate(servers):
        server.answer = faulty(server, FAULTS[number], starts=30 + 40 * number)
    write_lines("chats.jsonl", chats(120, turns=4))
    concepts(30)
    settings = chat_settings | {"generator": replicas("actor", servers)}
    if builder is quizzes:
        stages = {"generator": "writer", "solver": "solver", "judge": "judge"}
        settings = quiz_settings | {stage: replicas(model, servers) for stage, model in stages.items()}
    builder.build(**settings | {"patience": 2, "concurrency": 24})
    assert dealt.keys() >= set(FAULTS) and "rejected" not in manifest()["configs"]
    assert rows() == clean_rows(builder, settings, *servers)
