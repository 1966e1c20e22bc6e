import asyncio
import json
from collections import Counter
from pathlib import Path

import pytest
from datasets import load_dataset

from builders import roleplay
from builders.chat.thinking import FIRST_TURNS
from builders.errors import InputError
from tests.benchmarks.server import REFUSAL
from tests.helpers import SMALL_MODEL, chats, manifest, rows, sharegpt, write_lines
from tests.servers import competent, error, last_text

WHOLE = {"reasoning": "Plan.", "content": "Reply."}
FINE = "The captain quietly opens the old map while rain falls on deck and she points north."


def draws(server, body):
    return sum(it["messages"] == body["messages"] for it in server.requests)


def test_each_turn_gets_the_original_history_and_a_new_reply(chat_settings):
    train = roleplay.build(**chat_settings)["train"]
    assert [(row["conversation_id"], row["turn"]) for row in train] == [
        (f"c{n}", t) for n in range(4) for t in (1, 3, 5)
    ]
    assert [it["content"] for it in train[1]["prompt"]] == [f"Line {n} of chat 0." for n in range(3)]
    (reply,) = train[1]["completion"]
    assert reply["role"] == "assistant"
    assert reply["content"].startswith("<think>\nThey said: Line 2 of chat 0.\n</think>\n\nReply ")
    assert list(roleplay.build(**chat_settings, turns="last")["train"]["turn"]) == [5] * 4


def test_greetings_duplicates_and_obstacles_are_all_accounted_for(server, chat_settings):
    greeted = sharegpt("Hello", "Hi", "Trailing")
    greeted["conversations"].insert(0, {"from": "gpt", "value": "Welcome"})
    greeted_as_sent = [{"role": "assistant", "content": "Welcome"}, {"role": "user", "content": "Hello"}]
    tools = sharegpt("A", "B", "C", "D", "E", "F")
    tools["conversations"][3]["from"] = "function_call"
    write_lines("chats.jsonl", [greeted, sharegpt("X", "1"), sharegpt("X", "2", "Y", "3"), tools, sharegpt("Alone")])
    roleplay.build(**chat_settings)
    assert [row["prompt"][-1]["content"] for row in rows()] == ["Hello", "X", "Y", "A"]
    assert [it["content"] for it in rows()[0]["prompt"]] == ["[Begin the scene.]", "Welcome", "Hello"]
    assert greeted_as_sent in [body["messages"] for body in server.requests]
    assert manifest()["funnel"] == {
        "entered": 8,
        "kept": 4,
        "rejected": {"duplicate": 1, "no_model_turn": 1, "tool_call": 2},
    }
    assert len(server.requests) == 4 and len({row["id"] for row in rows() + rows("rejected")}) == 8


def test_ids_stay_when_conversations_are_added(server, chat_settings):
    write_lines("chats.jsonl", chats(4)[2:])
    before = roleplay.build(**chat_settings)["train"].to_list()
    write_lines("chats.jsonl", chats(4))
    assert roleplay.build(**chat_settings)["train"].to_list()[2:] == before and len(server.requests) == 4


def test_every_way_of_delivering_reasoning_gives_the_same_row(server, chat_settings):
    ways = [
        WHOLE,
        {"reasoning_content": "Plan.\n", "content": "\n\nReply."},
        "<think>\nPlan.\n</think>\n\nReply.",
        "Plan.</think>Reply.",
        "[THINK]Plan.[/THINK]Reply.",
        {"reasoning_details": [{"type": "reasoning.text", "text": "Plan."}], "content": "Reply."},
        {"content": [{"type": "thinking", "thinking": [{"text": "Plan."}]}, {"type": "text", "text": "Reply."}]},
        {"reasoning": "Plan.", "content": "<think>Plan.</think>\nReply."},
        {"reasoning": "Plan.", "content": "<think></think>Reply."},
        {"reasoning": "Plan.", "content": [{"type": "text", "text": "Reply."}]},
    ]
    write_lines("chats.jsonl", chats(len(ways)))
    server.answer = lambda _: ways.pop()
    roleplay.build(**chat_settings)
    assert [row["completion"][0]["content"] for row in rows()] == ["<think>\nPlan.\n</think>\n\nReply."] * 10


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (WHOLE | {"finish_reason": "length"}, "cut_off"),
        ({"reasoning": "Plan", "content": None, "finish_reason": "length"}, "cut_off"),
        ("<think>Still planning", "still_thinking"),
        ({"content": " \n"}, "empty"),
        (WHOLE | {"content": "She nods. " + "And so it goes on. " * 30 + "The end."}, "looping"),
        (WHOLE | {"finish_reason": "repetition"}, "looping"),
        ("<think>\n\n</think>Reply.", "no_reasoning"),
    ],
)
def test_broken_replies_are_drawn_again_and_never_kept(server, chat_settings, reply, reason):
    write_lines("chats.jsonl", chats(2))
    server.answer = lambda body: reply if "chat 0" in last_text(body) or draws(server, body) == 1 else WHOLE
    roleplay.build(**chat_settings, attempts=3)
    assert [(row["conversation_id"], row["attempts"]) for row in rows()] == [("c1", 2)]
    assert [(row["reason"], row["attempts"]) for row in rows("rejected")] == [(reason, 3)]
    assert len({body["seed"] for body in server.requests}) == 5
    assert len({json.dumps(body["messages"]) for body in server.requests}) == 2


def test_a_model_that_never_reasons_stops_the_build_early(server, chat_settings):
    write_lines("chats.jsonl", chats(300))
    server.answer = lambda _: "Reply."
    with pytest.raises(InputError, match="--no-reasoning"):
        roleplay.build(**chat_settings, concurrency=4)
    redraws = len(server.requests) - len({json.dumps(body["messages"][0]) for body in server.requests})
    assert redraws <= FIRST_TURNS and len(server.requests) < 300
    assert roleplay.build(**chat_settings, no_reasoning=True)["train"][0]["completion"][0]["content"] == "Reply."


def test_quick_replies_that_skip_thinking_do_not_stop_it(server, chat_settings):
    async def answer(body):
        if len(server.requests) % 3 == 0 and draws(server, body) == 1:
            return "Reply."
        await asyncio.sleep(0.3)
        return WHOLE

    write_lines("chats.jsonl", chats(60))
    server.answer = answer
    assert len(roleplay.build(**chat_settings)["train"]) == 60


def test_a_history_too_long_is_rejected_alone_until_the_model_has_more_room(server, chat_settings):
    too_long = "This model's maximum context length is 64 tokens, even without any output tokens."
    server.models = [{"id": "actor", "max_model_len": 64}]
    server.answer = lambda body: error(400, too_long) if len(body["messages"]) > 3 else WHOLE
    for _ in range(2):
        roleplay.build(**chat_settings)
        assert (manifest()["funnel"]["rejected"], len(server.requests)) == ({"too_long": 4}, 12)
    server.models, server.answer = [{"id": "actor", "max_model_len": 128}], competent
    assert len(roleplay.build(**chat_settings)["train"]) == 12 and len(server.requests) == 16


def test_a_real_classifier_filters_refusals_and_scores_are_journalled(server, chat_settings, tiny_classifier):
    def answer(body):
        refuses = "chat 0" in last_text(body) or ("chat 1" in last_text(body) and draws(server, body) == 1)
        return {"reasoning": FINE if refuses else REFUSAL, "content": REFUSAL if refuses else FINE}

    write_lines("chats.jsonl", chats(3))
    server.answer = answer
    settings = chat_settings | {"refusal_model": f"classifier:{tiny_classifier}", "formats": ["preference"]}
    roleplay.build(**settings)
    assert [(row["attempts"], row["non_refusal"] >= 0.8) for row in rows()] == [(2, True), (1, True)]
    (refused,) = rows("rejected")
    assert (refused["reason"], refused["attempts"], refused["reply"].endswith(REFUSAL)) == ("refusal", 5, True)
    (pair,) = rows("preference")
    assert pair["chosen"][0]["content"].endswith(FINE) and pair["rejected"][0]["content"].endswith(REFUSAL)
    roleplay.build(**settings, threshold=0)
    assert (len(rows()), len(server.requests)) == (3, 8)
    assert str(tiny_classifier.parent) not in Path("out/README.md").read_text()


def test_a_chat_model_can_stand_in_and_never_sees_reasoning(server, chat_settings):
    def answer(body):
        if body["model"] == "actor":
            return WHOLE
        assert "Plan." not in last_text(body)
        return "REFUSED" if "chat 0" in last_text(body) else "Answered."

    server.answer = answer
    roleplay.build(**chat_settings | {"refusal_model": server.spec("checker")})
    assert Counter(row["non_refusal"] for row in rows() + rows("rejected")) == {1.0: 9, 0.0: 3}


def test_sharegpt_and_axolotl_mark_the_last_turn(server, chat_settings):
    server.answer = lambda _: WHOLE
    roleplay.build(**chat_settings, formats=["sharegpt", "axolotl", "preference"])
    chat = load_dataset("out", "sharegpt")["train"][1]["conversations"]
    assert [it["from"] for it in chat] == ["human", "gpt"] * 2
    assert [it["value"] for it in chat[1::2]] == ["Line 1 of chat 0.", "<think>\nPlan.\n</think>\n\nReply."]
    assert [it["train"] for it in load_dataset("out", "axolotl")["train"][1]["messages"]] == [False] * 3 + [True]
    assert "preference" not in manifest()["configs"] and "no preference config" in manifest()["notes"][0]


@pytest.mark.parametrize("config", ["default", "tokenized"])
def test_trl_trains_on_the_last_turn_alone_with_its_reasoning(server, chat_settings, config):
    from trl import SFTConfig, SFTTrainer

    server.answer = lambda _: WHOLE
    roleplay.build(**chat_settings, formats=["tokenized"], tokenizer=SMALL_MODEL)
    length = manifest()["statistics"]["max_length"]
    arguments = SFTConfig(
        "sft", max_length=length, max_steps=1, use_cpu=True, bf16=False, report_to=[], save_strategy="no"
    )
    trainer = SFTTrainer(SMALL_MODEL, arguments, train_dataset=load_dataset("out", config)["train"].select([2]))
    batch = next(iter(trainer.get_train_dataloader()))
    trained = trainer.processing_class.decode(batch["labels"][batch["labels"] != -100])
    assert trained.strip() == "<think>\nPlan.\n</think>\n\nReply.<|im_end|>"
    assert "Line 3 of chat 0." in trainer.processing_class.decode(batch["input_ids"][0])
    assert trainer.train().training_loss > 0


def test_one_chat_without_reasoning_stops_neither_a_run_nor_its_rerun(server, chat_settings):
    write_lines("chats.jsonl", chats(1, turns=20) + chats(3)[1:])
    server.answer = lambda body: "Reply." if "chat 0" in last_text(body) else WHOLE
    for _ in range(2):
        assert len(roleplay.build(**chat_settings, attempts=1)["train"]) == 2
