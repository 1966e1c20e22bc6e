"""The wordings and habits of real servers."""

import asyncio
import json
import os
from pathlib import Path

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

from builders import quizzes, roleplay
from builders.errors import InputError
from builders.models.backends.completion import Stream, read_completion
from builders.models.reasoning import split_inline
from builders.models.sizes import prompt_was_cut
from builders.models.types import Reply, Request
from builders.run import progress
from tests.helpers import chats, manifest, rows, sharegpt, user, write_lines
from tests.servers import GOOD, competent, completion, delta, error, event, events, last_text, only

PLAN = "They greet me, so I greet them back."
WHOLE = {"reasoning": PLAN, "content": "Good evening."}
ROW = f"<think>\n{PLAN}\n</think>\n\nGood evening."
MARKED = [
    f"<|channel>thought\n{PLAN}<channel|>Good evening.",
    f"{PLAN}<channel|>Good evening.",
    f"<|channel|>analysis<|message|>{PLAN}<|end|><|start|>assistant<|channel|>final<|message|>Good evening.<|return|>",
    f"{PLAN}<|end|><|start|>assistant<|channel|>final<|message|>Good evening.",
    f"analysis{PLAN}assistantfinalGood evening.",
]


def first_chat_gets(server, reply):
    write_lines("chats.jsonl", chats(2))
    server.answer = lambda body: reply() if "chat 0" in last_text(body) else WHOLE


@pytest.mark.parametrize("text", MARKED)
def test_reasoning_marks_are_read_in_replies_and_removed_from_source_chats(server, chat_settings, text):
    write_lines("chats.jsonl", [sharegpt("Hello.", text, "Fine weather.", "Yes.")])
    server.answer = lambda _: text.replace("Good evening.", "Good night.")
    (row,) = roleplay.build(**chat_settings, turns="last")["train"]
    assert row["prompt"][1]["content"] == "Good evening."
    assert row["completion"][0]["content"] == ROW.replace("evening", "night")


def test_a_mark_that_is_spoken_of_is_text():
    assert split_inline("Write `</think>` to end.") == ("", "Write `</think>` to end.")


@pytest.mark.parametrize(
    ("finish", "reason"),
    [
        ("RECITATION", "content_filter"),
        ("MAX_TOKENS", "cut_off"),
        ("whatever", "cut_off"),
        ("STOP", None),
        ("eos", None),
    ],
)
def test_only_good_endings_are_whole(server, chat_settings, finish, reason):
    first_chat_gets(server, lambda: WHOLE | {"finish_reason": finish})
    roleplay.build(**chat_settings)
    assert [row["reason"] for row in rows("rejected")] == [reason] * bool(reason)


def nested(raw):
    return lambda: error(400, "Provider returned error", code=400, metadata={"raw": json.dumps({"message": raw})})


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (lambda: error(400, "Content Exists Risk"), "content_filter"),
        (lambda: error(400, "Filtered", code="content_filter", param="prompt"), "content_filter"),
        (lambda: error(400, "Could not finish the message because max_tokens was reached."), "cut_off"),
        (lambda: error(400, "Conversation roles must alternate."), "template_refused"),
        (nested("This model's maximum context length is 4096 tokens."), "too_long"),
        (lambda: web.json_response([{"error": {"message": "The input token count exceeds"}}], status=400), "too_long"),
    ],
)
def test_an_error_that_is_about_the_row_is_a_verdict(server, chat_settings, reply, reason):
    first_chat_gets(server, reply)
    roleplay.build(**chat_settings)
    assert manifest()["funnel"] == {"entered": 2, "kept": 1, "rejected": {reason: 1}}


def test_sglangs_context_error_costs_no_prompt_that_fits(server, chat_settings):
    message = (
        "Requested token count exceeds the model's maximum context length of 8192 tokens. You requested a total of "
        "16400 tokens: 16 tokens from the input messages and 16384 tokens for the completion."
    )
    server.answer = lambda body: error(400, message) if "max_tokens" in body else competent(body)
    assert len(roleplay.build(**chat_settings)["train"]) == 12


def test_gemini_refuses_the_seed_in_a_list(server, chat_settings):
    refusal = [{"error": {"code": 400, "message": 'Invalid JSON payload received. Unknown name "seed".'}}]
    server.models = [{"id": "models/actor"}]
    server.answer = lambda body: web.json_response(refusal, status=400) if "seed" in body else WHOLE
    assert len(roleplay.build(**chat_settings)["train"]) == 12


def test_anthropic_hides_its_list_and_takes_temperature_without_top_p(server, chat_settings):
    both = "`temperature` and `top_p` cannot both be specified for this model."
    server.intercept = lambda request: error(401, "Invalid bearer token") if request.path.endswith("/models") else None
    server.answer = lambda body: error(400, both) if "top_p" in body and "temperature" in body else WHOLE
    roleplay.build(**chat_settings)
    assert manifest()["stages"]["generator"]["sampling"] == {"temperature": 0.6, "max_tokens": 16_384}


def test_a_wrong_key_of_a_later_stage_is_found_before_the_first_is_paid(server, new_server, quiz_settings):
    locked = new_server()
    locked.intercept = lambda _: error(401, "Incorrect API key")
    with pytest.raises(InputError, match="refused the key"):
        quizzes.build(**quiz_settings | {"judge": locked.spec("judge")})
    assert not server.requests


def test_a_server_that_will_not_stream_is_asked_plainly(server, chat_settings):
    server.answer = lambda body: error(400, "Not verified", param="stream") if "stream" in body else WHOLE
    assert len(roleplay.build(**chat_settings)["train"]) == 12 and "stream_options" not in server.requests[-1]


def test_a_verdict_in_the_reasoning_field_is_read(server, quiz_settings):
    server.answer = only("judge", lambda body: {"reasoning": competent(body), "content": None})
    quizzes.build(**quiz_settings)
    assert len(rows()) == 20 and manifest()["statistics"]["plants"]["caught"] == 4


@pytest.mark.parametrize("own", [{"type": "json_object"}, None, False, "none"])
def test_a_users_response_format_or_its_removal_is_obeyed(server, quiz_settings, own):
    server.answer = only("judge", lambda _: json.dumps(GOOD))
    quizzes.build(**quiz_settings, sampling={"judge": {"response_format": own}})
    expected = own if isinstance(own, dict) else "absent"
    assert [body.get("response_format", "absent") for body in server.asked("judge")] == [expected] * 24


def test_a_prompt_that_the_server_cuts_in_silence_is_too_long(server, chat_settings, capsys):
    def answer(body):
        counted = min(2048, len(last_text(body).split()) + 20)
        return WHOLE | {"usage": {"prompt_tokens": counted, "completion_tokens": 9}}

    texts = ["internationalisation " * 1500, "The tide went out again. " * 900]
    write_lines("chats.jsonl", [sharegpt(text, "Hm.") for text in texts])
    server.answer = answer
    roleplay.build(**chat_settings)
    assert [row["prompt"][0]["content"].split() for row in rows()] == [texts[0].split()]
    assert [row["reason"] for row in rows("rejected")] == ["too_long"] and len(server.requests) == 2
    assert "read only 2,048 tokens" in capsys.readouterr().err


def test_estimated_counts_are_never_called_the_servers(server, chat_settings):
    server.answer = lambda _: WHOLE | {"usage": None}
    roleplay.build(**chat_settings)
    card = Path("out/README.md").read_text()
    assert "no token counts for 12 replies" in card and "server counted" not in card


def test_a_slow_stream_is_no_hang_and_shows_its_tokens(server, chat_settings, capsys, monkeypatch):
    async def trickle():
        for _ in range(30):
            yield delta(reasoning=f"Step {_} comes next, and then some more. ")
            await asyncio.sleep(0.1)
        yield events(completion({"model": "actor"}, "Good evening."))

    monkeypatch.setattr(progress, "PLAIN_LINE_SECONDS", 1)
    first_chat_gets(server, trickle)
    roleplay.build(**chat_settings, limit=1, sampling={"generator": {"max_tokens": 1}})
    lines = [line for line in capsys.readouterr().err.splitlines() if line.startswith("conversations 0/1")]
    assert len(server.requests) == 1 and lines and " 0 tokens/s" not in lines[-1]


@pytest.mark.parametrize(
    "ending",
    [
        event({"error": {"code": 502, "message": "Upstream closed"}, "choices": []}),
        b'error: {"code": 500, "message": "The slot died"}\n\ndata: [DONE]\n\n',
        b"data: [DONE]\n\n",
    ],
)
def test_a_stream_that_ends_badly_is_tried_again(server, chat_settings, ending):
    async def failing():
        yield delta(reasoning=PLAN, content="Good.")
        yield ending

    server.answer = lambda _: failing() if len(server.requests) == 2 else WHOLE
    train = roleplay.build(**chat_settings, turns="last", concurrency=1)["train"]
    assert [(row["completion"][0]["content"], row["attempts"]) for row in train] == [(ROW, 1)] * 4


@pytest.mark.parametrize("sentence", ["किसी त्रिभुज के तीनों कोणों का योग निकालिए। ", "முக்கோணத்தின் கோணங்களைக் கூட்டுக. "])
def test_a_script_with_vowel_signs_is_not_taken_for_a_cut_prompt(sentence):
    a_token_a_word = Reply(prompt_tokens=100 * (len(sentence.split()) + 1))  # and one for the full stop
    assert not prompt_was_cut(user(sentence * 100), a_token_a_word)
    assert prompt_was_cut(user(sentence * 300), a_token_a_word)


@given(st.text(), st.text(), st.lists(st.integers(1, 40), min_size=1))
def test_a_stream_gives_the_same_reply_however_its_bytes_are_cut(content, reasoning, sizes):
    whole = completion({"model": "m"}, {"reasoning": reasoning, "content": content})
    data, stream = b": comment\n\n" + events(whole), Stream(Request("0" * 32, [], {}))
    while data:
        sizes = sizes[1:] + sizes[:1]
        stream.feed(data[: sizes[0]])
        data = data[sizes[0] :]
    assert read_completion(stream.completion()) == read_completion(whole)


def test_openai_gets_organisation_project_and_api_version_but_nothing_about_this_machine(
    openai, chat_settings, monkeypatch
):
    monkeypatch.setenv("OPENAI_ORG_ID", "org-1")
    monkeypatch.setenv("OPENAI_PROJECT_ID", "proj-1")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{openai.url}?api-version=2026-10-21")
    roleplay.build(**chat_settings | {"generator": "openai:gpt-4o"}, limit=1)
    roleplay.build(**chat_settings | {"generator": "openai:gpt-4o"}, limit=2, batch=True)
    for call in openai.calls:
        assert (call.headers["OpenAI-Organization"], call.headers["OpenAI-Project"]) == ("org-1", "proj-1")
        assert call.query["api-version"] == "2026-10-21" and call.headers["api-key"] == os.environ["OPENAI_API_KEY"]
        assert "X-Stainless-OS" not in call.headers
    assert len(rows()) == 6


def test_an_address_of_its_own_may_have_a_query(server, chat_settings):
    roleplay.build(**chat_settings | {"generator": f"{server.spec('actor')}?api-version=1"})
    assert {call.query_string for call in server.calls} == {"api-version=1"}


def test_the_sdk_neither_retries_nor_follows_a_redirect(openai, new_server, chat_settings):
    elsewhere = new_server()
    openai.answer = lambda _: web.Response(status=307, headers={"Location": f"{elsewhere.url}/chat/completions"})
    with pytest.raises(InputError, match="redirects"):
        roleplay.build(**chat_settings | {"generator": "openai:gpt-4o"})
    assert not elsewhere.calls
    openai.answer = lambda body: error(500, "Oops") if len(openai.requests) % 2 else competent(body)
    roleplay.build(**chat_settings | {"generator": "openai:gpt-4o"})
    assert {call.headers["x-stainless-retry-count"] for call in openai.calls} == {"0"}
