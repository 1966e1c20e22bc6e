import asyncio
import json
import signal
import subprocess
from pathlib import Path

import pytest
from aiohttp import web

from builders import quizzes, roleplay
from builders.errors import BuildError, InputError
from builders.models.backends import batch
from tests.helpers import chats, command, launch, manifest, rows, sharegpt, wait_until, write_lines
from tests.servers import USAGE, competent, completion, error, last_text, only, quiz

# The test server reports 100 prompt and 50 completion tokens for every reply.
EACH = (100 * 2.5 + 50 * 10) / 1e6


@pytest.fixture
def paid(openai, chat_settings):
    return chat_settings | {"generator": "openai:gpt-4o"}


def forecast(capsys):
    return {line.split()[0]: line.split()[2:] for line in capsys.readouterr().out.splitlines()}


def test_a_dry_run_calls_nothing_and_leaves_out_what_is_journalled(openai, quiz_settings, capsys):
    settings = quiz_settings | {"judge": "openai:gpt-4o", "price": {"generator": (1000, 0)}, "plants": 0}
    assert quizzes.build(**settings, dry_run=True) is None
    table = forecast(capsys)
    assert not openai.requests and not Path("out").exists()
    assert [table[stage][:2] for stage in ("generator", "solver", "judge")] == [["0", "4"], ["0", "42"], ["0", "30"]]
    assert table["solver"][-1] == "unknown" and float(table["judge"][-1]) > 0
    assert float(table["generator"][-1]) == pytest.approx(int(table["generator"][2].replace(",", "")) / 1000, abs=0.01)
    quizzes.build(**settings | {"limit": 3, "judge": "none"})
    quizzes.build(**settings, dry_run=True)
    table = forecast(capsys)
    assert (table["generator"][:2], table["judge"][:2]) == (["3", "1"], ["0", "22"])


def test_cost_is_reported_in_all_and_for_each_row(paid, capsys):
    roleplay.build(**paid)
    expected = {"tokens": 1800, "usd": 12 * EACH, "tokens_per_kept_row": 150, "usd_per_kept_row": EACH}
    assert manifest()["cost"] == pytest.approx(expected)
    assert "$0.0090" in capsys.readouterr().err and "0.0090 USD" in Path("out/README.md").read_text()


def test_cache_reads_and_writes_are_priced_at_their_own_rates(openai, paid):
    details = {"cached_tokens": 1000, "cache_write_tokens": 2000}
    usage = {"prompt_tokens": 4000, "completion_tokens": 0, "prompt_tokens_details": details}
    openai.models.append({"id": "gpt-6.2-sol"})
    openai.answer = lambda body: web.json_response(completion(body, competent(body)) | {"usage": usage})
    roleplay.build(**paid | {"generator": "openai:gpt-6.2-sol"}, sampling={"generator": {"service_tier": "default"}})
    assert manifest()["cost"]["usd_per_kept_row"] == pytest.approx((1000 * 2 + 1000 * 0.1 + 2000 * 2.5) / 1e6)


def test_a_budget_holds_over_requests_in_flight_and_over_runs(openai, paid):
    write_lines("chats.jsonl", chats(100))
    settings = paid | {"sampling": {"generator": {"max_tokens": 100}}}
    for _ in range(2):
        with pytest.raises(BuildError, match=r"budget of \$0.02 is reached"):
            roleplay.build(**settings, budget=0.02)
        assert 0.018 < len(openai.requests) * EACH <= 0.02
    assert len(roleplay.build(**settings, budget=1)["train"]) == len(openai.requests) == 100


def test_requests_lost_to_a_kill_still_count_against_the_budget(openai, paid):
    openai.answer = lambda _: asyncio.sleep(100)
    process = subprocess.Popen(command("roleplay", paid | {"budget": 0.5}))
    wait_until(lambda: len(openai.requests) == 3)  # each could cost 16 cents
    process.kill()
    process.wait()
    with pytest.raises(BuildError, match=r"\$0.06\d\d may have been billed"):  # twice a usual reply each
        roleplay.build(**paid, budget=0.2)
    assert len(openai.requests) == 3


def test_a_budget_refuses_an_unknown_price(server, chat_settings):
    with pytest.raises(InputError, match="--price generator=IN,OUT"):
        roleplay.build(**chat_settings, budget=5)
    assert not server.requests


def test_batches_give_the_same_rows_at_half_price_and_split_at_the_limit(openai, paid, monkeypatch):
    monkeypatch.setattr(batch, "MOST_REQUESTS", 5)
    roleplay.build(**paid, batch=True)
    assert [len(openai.files[it["input_file_id"]].splitlines()) for it in openai.batches] == [5, 5, 2]
    roleplay.build(**paid | {"out": "direct"})
    assert rows() == rows(out="direct") and manifest()["cost"]["usd"] == pytest.approx(6 * EACH)


def test_an_expired_batch_and_its_error_file_repeat_only_what_is_missing(openai, paid):
    def answer(body):
        if len(body["messages"]) == 5 and "chat 0" in body["messages"][0]["content"]:
            return error(400, "Too long", code="context_length_exceeded")
        return error(500, "Oops") if len(openai.requests) == 1 else competent(body)

    openai.answer, openai.batch_status = answer, lambda it: "expired" if it["id"] == "0" else "completed"
    roleplay.build(**paid, batch=True)
    assert manifest()["funnel"] == {"entered": 12, "kept": 11, "rejected": {"too_long": 1}}
    assert (len(openai.batches), len(openai.requests)) == (2, 13)


@pytest.mark.parametrize("moment", ["while it is created", "while it runs"])
def test_a_restart_submits_nothing_twice(openai, paid, moment):
    process = subprocess.Popen(command("roleplay", paid | {"batch": True}))
    if moment == "while it is created":
        openai.on_create = process.kill
    openai.batch_status = lambda _: process.kill() or "in_progress"
    assert process.wait(60) == -signal.SIGKILL
    openai.batch_status = lambda _: "completed"
    with pytest.raises(InputError, match="Run with --batch to collect"):
        roleplay.build(**paid)
    assert len(roleplay.build(**paid, batch=True)["train"]) == len(openai.requests) == 12 and len(openai.batches) == 1


def test_a_batch_that_was_made_but_answered_with_an_error_is_found(openai, paid):
    openai.on_create = lambda: error(500, "Oops")
    assert len(roleplay.build(**paid, batch=True)["train"]) == 12 and len(openai.batches) == 1


def test_the_quiz_recipe_is_the_same_in_batches(openai, quiz_settings):
    quizzes.build(**quiz_settings | {"judge": "none"})  # a pause in the earlier stages would close a batch
    quizzes.build(**quiz_settings | {"judge": "openai:gpt-4o", "batch": True})
    assert len(rows()) == 20 and len(openai.batches) == 2  # the questions, then the planted keys


def test_a_batch_left_open_counts_against_the_budget_of_a_changed_build(openai, paid):
    process = subprocess.Popen(command("roleplay", paid | {"batch": True, "budget": 1}))  # 12 requests of 8 cents
    openai.batch_status = lambda _: process.kill() or "in_progress"
    process.wait(60)
    with pytest.raises(BuildError, match="budget"):
        roleplay.build(**paid, batch=True, budget=1, seed=1)
    openai.batch_status = lambda _: "completed"
    assert len(roleplay.build(**paid, batch=True, budget=1)["train"]) == 12 and len(openai.batches) == 1


def test_a_refused_batch_does_not_block_a_direct_run(openai, paid):
    openai.on_create = lambda: error(400, "This model has no Batch API")
    with pytest.raises(BuildError, match="no Batch API"):
        roleplay.build(**paid, batch=True)
    assert len(roleplay.build(**paid)["train"]) == 12


def test_the_open_batch_of_a_retired_judge_is_still_collected(openai, quiz_settings):
    settings = {name: it for name, it in quiz_settings.items() if name != "judge"} | {"batch": True, "plants": 0}
    process = subprocess.Popen(command("quizzes", settings))
    openai.batch_status = lambda _: process.kill() or "in_progress"
    process.wait(60)
    openai.batch_status, openai.models[-1] = lambda _: "completed", {"id": "gpt-6.2-sol"}
    quizzes.build(**settings)
    assert len(openai.asked("gpt-4o")) + len(openai.asked("gpt-6.2-sol")) == len(rows()) == 20


def test_replies_from_before_a_price_was_given_count_as_spent(server, chat_settings):
    roleplay.build(**chat_settings, limit=2)
    with pytest.raises(BuildError, match=r"\$6.0000 is spent"):
        roleplay.build(**chat_settings, price={"generator": (0, 20_000)}, budget=6)
    assert len(server.requests) == 6


@pytest.mark.parametrize(
    "usage",
    [
        {"completion_tokens": 50, "total_tokens": 1150},
        {"completion_tokens": 50, "completion_tokens_details": {"reasoning_tokens": 1000}},
        {"completion_tokens": 1050, "total_tokens": 1150, "completion_tokens_details": {"reasoning_tokens": 1000}},
    ],
)
def test_reasoning_tokens_count_once_wherever_they_are_reported(openai, paid, usage):
    write_lines("chats.jsonl", chats(200))
    openai.answer = lambda body: competent(body) | {"usage": usage | {"prompt_tokens": 100}}
    with pytest.raises(BuildError, match="budget"):
        roleplay.build(**paid, budget=1)
    assert 0.8 < len(openai.requests) * (100 * 2.5 + 1050 * 10) / 1e6 <= 1


def test_the_first_interrupt_lets_replies_in_flight_finish_and_holds_nothing(openai, paid):
    released = []

    async def answer(body):
        await asyncio.to_thread(wait_until, lambda: released)
        return competent(body)

    openai.answer = answer
    process = launch("roleplay", paid | {"budget": 0.5, "patience": 30})
    wait_until(lambda: len(openai.requests) == 3)
    process.send_signal(signal.SIGINT)
    assert "Interrupt again" in process.stderr.readline()
    released.append(True)
    assert process.wait(60) == 1 and len(openai.requests) == 3
    assert len(roleplay.build(**paid, budget=0.18)["train"]) == len(openai.requests) == 12


@pytest.mark.parametrize(("status", "is_held"), [(504, True), (524, True), (503, False)])
def test_a_gateways_time_out_may_have_been_billed(openai, paid, status, is_held):
    openai.answer = lambda body: error(status, "Late") if len(openai.requests) == 1 else competent(body)
    roleplay.build(**paid, budget=1, limit=1)
    with pytest.raises(BuildError, match="budget") as stopped:
        roleplay.build(**paid, budget=0.1)
    assert ("may have been billed" in str(stopped.value)) == is_held


def test_a_changed_prompt_is_named_with_its_cost_before_anything_is_spent(openai, quiz_settings, capsys):
    settings = quiz_settings | {"generator": "openai:gpt-4o", "solver": "none", "judge": "none"}
    openai.answer = quiz
    quizzes.build(**settings)
    quizzes.build(**settings, formats="sft", limit=1)
    quizzes.build(**settings)
    assert "Changed since" not in capsys.readouterr().err
    Path("mine").mkdir()
    Path("mine/generate.md").write_text("Ask about {{ text }}")
    openai.answer = lambda _: error(429, "Spent", type="insufficient_quota")
    with pytest.raises(BuildError, match="credit"):
        quizzes.build(**settings, prompts="mine", seed=1)
    said = capsys.readouterr().err
    assert all(
        it in said for it in ("--seed", "the prompt generate.md", "4 of 4 replies unused", "to pay: about $0.06")
    )


@pytest.fixture
def flex(openai, chat_settings):
    openai.models.append({"id": "gpt-5.4"})
    return chat_settings | {"generator": "openai:gpt-5.4", "price": {"generator": (2.5, 10)}}


def test_the_flex_tier_is_the_default_at_half_price(openai, flex):
    roleplay.build(**flex)
    assert {body["service_tier"] for body in openai.requests} == {"flex"}
    assert manifest()["cost"]["usd"] == pytest.approx(6 * EACH)
    roleplay.build(**flex | {"out": "standard"}, sampling={"generator": {"service_tier": "default"}})
    assert manifest("standard")["cost"]["usd"] == pytest.approx(12 * EACH)


@pytest.mark.parametrize(
    "refusal",
    [lambda: error(429, "Resource Unavailable"), lambda: error(400, "Invalid service_tier", param="service_tier")],
)
def test_the_standard_tier_serves_and_is_paid_for_what_flex_will_not(openai, flex, refusal):
    def answer(body):
        return refusal() if body.get("service_tier") == "flex" and "chat 0" in last_text(body) else competent(body)

    openai.answer = answer
    roleplay.build(**flex)
    standard = sum("service_tier" not in body for body in openai.requests)
    assert len(rows()) == 12 and standard >= 3
    assert manifest()["cost"]["usd"] == pytest.approx((standard + (12 - standard) / 2) * EACH)


@pytest.mark.parametrize("batch", [False, True])
def test_a_metered_judge_is_asked_for_few_tokens_and_for_more_only_after_a_cut_off(openai, quiz_settings, batch):
    def judge(body):
        limit = body["max_completion_tokens"]
        if "and $2$" in last_text(body) and limit < 4096:
            return {"content": "{", "finish_reason": "length", "usage": USAGE | {"completion_tokens": limit}}
        return competent(body)

    openai.answer = only("gpt-4o", judge)
    settings = quiz_settings | {"judge": "openai:gpt-4o", "plants": 0, "limit": 1, "batch": batch}
    settings["solver"] = "none"  # so all five are sent before any reply can raise the limit
    for _ in range(2):
        quizzes.build(**settings)
        assert sorted(body["max_completion_tokens"] for body in openai.asked("gpt-4o")) == [400] * 5 + [4096]
    assert len(rows()) == 5 and len({body["seed"] for body in openai.asked("gpt-4o")}) == 5
    spent = 5 * EACH + (100 * 2.5 + 400 * 10) / 1e6
    assert manifest()["stages"]["judge"]["usd"] == pytest.approx(spent / (1 + batch))


@pytest.mark.parametrize("words", ["Enqueued token limit reached. Limit: 9,000 enqueued tokens.", "The queue is full."])
def test_batches_fit_the_accounts_queue_and_leave_no_files(openai, paid, words):
    def status(batch):
        lines = map(json.loads, openai.files[batch["input_file_id"]].splitlines())
        if sum(len(last_text(line["body"])) // 4 for line in lines) <= 9000:
            return "completed"
        batch["errors"] = {"data": [{"code": "token_limit_exceeded", "message": words}]}
        return "failed"

    write_lines("chats.jsonl", [sharegpt(f"Chat {n}. " + "Tell me more. " * 28, "Hm.") for n in range(400)])
    openai.batch_status, openai.answer = status, lambda _: {"reasoning": "I tell them more.", "content": "More."}
    assert len(roleplay.build(**paid, batch=True)["train"]) == len(openai.requests) == 400
    assert len(openai.batches) <= 12  # 40,000 tokens need five
    assert openai.deleted == {name for name, content in openai.files.items() if content}


@pytest.mark.parametrize("path", ["/v1/batches/0", "/v1/files/file-1/content"])
def test_a_stray_404_does_not_forget_a_batch(openai, paid, path):
    strays = [error(404, "Not found")]
    openai.intercept = lambda request: strays.pop() if request.path == path and strays else None
    assert len(roleplay.build(**paid, batch=True)["train"]) == len(openai.requests) == 12 and not strays


def test_an_open_batch_is_collected_before_the_budget_is_called_reached(openai, paid):
    settings = paid | {"batch": True, "budget": 1, "patience": 30}  # 12 requests of 8 cents
    process = subprocess.Popen(command("roleplay", settings))
    openai.batch_status = lambda _: process.kill() or "in_progress"
    process.wait(60)
    openai.batch_status = lambda _: "completed"
    write_lines("chats.jsonl", chats(5, turns=4)[4:] + chats(4, turns=3))
    assert len(roleplay.build(**settings)["train"]) == len(openai.requests) == 16


def test_a_dry_run_says_how_many_rounds_a_budget_makes(paid, capsys):
    for budget, rounds in ((None, 1), (0.6, 2)):
        roleplay.build(**paid, batch=True, dry_run=True, budget=budget)
        assert f"Batch rounds: about {rounds}," in capsys.readouterr().out


def test_a_batch_that_the_account_may_not_create_does_not_block_a_direct_run(openai, paid):
    openai.intercept = lambda it: error(403, "No") if (it.method, it.path) == ("POST", "/v1/batches") else None
    with pytest.raises(InputError, match="HTTP 403"):
        roleplay.build(**paid, batch=True)
    assert len(roleplay.build(**paid)["train"]) == 12


def test_batches_that_answer_nothing_are_not_sent_for_ever(openai, paid, monkeypatch):
    monkeypatch.setattr(batch, "QUIET_SECONDS", 0.1)
    openai.answer = lambda _: error(500, "No.")
    with pytest.raises(BuildError, match="no request has been answered in 8 tries"):
        roleplay.build(**paid | {"patience": 0.05}, limit=1, turns="last", batch=True)
