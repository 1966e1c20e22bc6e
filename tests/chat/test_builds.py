"""Whole builds against a loopback server: the cases, the guide, redraws, the scorer and the exports."""

import asyncio
import json
from pathlib import Path

import pytest
from aiohttp import web
from datasets import Dataset
from transformers import AutoTokenizer

from builders import InputError, Rejected, roleplay
from builders.chat.scorer import read_rating, reward
from builders.models.types import Reply
from tests.benchmarks.server import REFUSAL
from tests.chat.helpers import CASES, trl_template
from tests.helpers import SMALL_MODEL, chats, manifest, rows, sharegpt, write_lines
from tests.servers import error, last_text

WHOLE = {"reasoning": "Plan.", "content": "Reply."}
REPLIES = json.loads((CASES / "replies.json").read_text())
REASONS = {
    "speaks_for_user": "speaks_for_user",
    "ooc": "out_of_character",
    "options_menu": "menu",
    "chinese": "language",
    "leaked": "leaked_reasoning",
    "im_end": "control_token",
    "placeholder": "placeholder",
    "repeat_prev": "copy",
    "dots": "empty",
    "unfinished": "unfinished",
    "replacement": "undecoded",
    "stray_close": "still_thinking",
    "dot_reasoning": "no_reasoning",
    "reason_eq_answer": "reasoning_is_answer",
    "thinking_mid": "leaked_reasoning",
}


@pytest.fixture
def build(chat_settings):
    write_lines("chats.jsonl", chats(1))
    return lambda **settings: roleplay.build(**chat_settings | settings)


def in_turn(server, *replies, checker=None):
    """The generator gives these replies one after another, and any other model asks `checker`."""
    remaining = iter(replies)
    server.answer = lambda body: next(remaining) if body["model"] == "actor" else checker(last_text(body))


def answers():
    return [row["completion"][0]["content"].rpartition("</think>\n\n")[2] for row in rows()]


def started(server):
    return ["continue_final_message" in body for body in server.asked("actor")]


@pytest.mark.parametrize(
    ("case", "originals", "reasons"),
    [
        ("tavern-folder", ["Wipe your boots.", "Always."], []),
        ("tavern-picture.jsonl", ["Wipe your boots.", "Always."], []),
        ("two-characters", ["Arr.", "Wipe your boots."], []),
        ("placeholders.jsonl", ["Hi Tom"], []),
        ("splits", ["Wipe your boots."], []),
        ("mixed-gz", ["Always.", "Wipe your boots."], []),
        ("flat.jsonl", ["Wipe your boots.", "4"], []),
        ("weight-zero.jsonl", ["Always."], []),
        ("one-bad-row.jsonl", ["Wipe your boots.", "Always."], ["malformed"]),
        ("pippa.jsonl", ["Wipe your boots."], []),
        ("prompt-completion.jsonl", ["Wipe your boots."], []),
        ("trailing-user.jsonl", ["Wipe your boots."], []),
    ],
)
def test_each_shape_of_source_gives_its_turns(build, case, originals, reasons):
    build(source=CASES / case)
    assert [row["original"] for row in rows()] == originals
    assert [row["reason"] for row in rows("rejected")] == reasons


@pytest.mark.parametrize("message", ["just text", {"msg": "Hello"}, {"content": "Hello"}])
def test_a_chat_that_opens_with_an_unreadable_message_is_one_rejected_row(build, message):
    built = build(source=write_lines("chats.jsonl", [{"messages": [message]}, *chats(1)]))
    assert (len(built["train"]), list(built["rejected"]["reason"])) == (1, ["malformed"])


def test_a_final_user_turn_is_answered_on_request(build):
    build(source=[CASES / "prompt-only.jsonl", CASES / "trailing-user.jsonl"], answer_last=True, turns="last")
    assert [(row["prompt"][-1]["content"], row["original"]) for row in rows()] == [
        ("May I come in?", None),
        ("Is there tea?", None),
    ]


def test_in_a_group_each_character_has_its_own_turn_and_card(server, build):
    server.answer = lambda _: WHOLE
    build(source=CASES / "tavern-group.jsonl")
    _, bram, mira = (row["prompt"] for row in rows())
    assert [row["original"] for row in rows()] == ["Wipe your boots.", "Me.", "Hush."]
    assert "you play Bram" in bram[0]["content"] and "lighthouse keeper" not in bram[0]["content"]
    assert bram[-1]["content"] == "Anyone else here?\n\n[Bram speaks next.]"
    assert "lighthouse keeper" in mira[0]["content"]
    assert [it["content"] for it in mira[-2:]] == ["Bram: Me.", "[Mira speaks next.]"]
    assert all(row["prompt"] in [body["messages"] for body in server.requests] for row in rows())


def test_a_card_reaches_the_teacher_and_the_row_or_the_user_is_told(server, build):
    build(card=CASES / "card.png")
    assert rows()[0]["prompt"] == server.requests[0]["messages"] and "lighthouse keeper" in str(server.requests)
    build(card=CASES / "card.png", source=CASES / "two-characters/Bram")
    assert "--card was not used" in manifest()["notes"][0]


def test_our_own_output_is_a_source(build):
    first = build(source=write_lines("long.jsonl", chats(2, turns=3)))["train"]
    for source in ("out", first):
        again = build(source=source, out="again")["train"]
        assert again.column_names == first.column_names
        assert [again[name][:] for name in ("id", "conversation_id", "prompt")] == [
            first[name][:] for name in ("id", "conversation_id", "prompt")
        ]
        assert list(again["original"]) == answers()


@pytest.mark.parametrize(
    "values",
    [
        [True, 2],
        [1.5, True],
        [2**70, 1],
        [{}, {}],
        [[1], ["a"]],
        [[{"a": 1}], [{"a": [2]}]],
        [{f"key {n}": n} for n in range(200)],
        [1] * 1200 + [False],
        [2**60 + 1] * 1000 + [0.5],
    ],
)
def test_a_column_with_no_common_type_loses_no_value(build, values):
    built = build(source=write_lines("chats.jsonl", [sharegpt(f"A {n}", "B", it=it) for n, it in enumerate(values)]))
    assert list(built["train"]["it"]) == [json.dumps(value, separators=(",", ":")) for value in values]


def test_rows_keep_the_other_columns(build):
    records = [
        sharegpt("A", "B", Topic="tea", stars=1, tags=["x"], turn=7, meta={"a": 1}, mixed=1),
        sharegpt("C", "D", stars=2.5, tags=[], mixed="two"),
        sharegpt("Alone", Topic="rain"),
    ]
    built = build(source=write_lines("chats.jsonl", records))
    assert built["train"].select_columns(["Topic", "stars", "tags", "source_turn", "meta", "mixed"]).to_list() == [
        {"Topic": "tea", "stars": 1.0, "tags": ["x"], "source_turn": 7, "meta": {"a": 1}, "mixed": "1"},
        {"Topic": None, "stars": 2.5, "tags": [], "source_turn": None, "meta": None, "mixed": "two"},
    ]
    assert built["rejected"][0]["Topic"] == "rain" and "--answer-last" in built["rejected"][0]["detail"]


def test_broken_replies_are_rejected_wrapped_ones_mended_and_sound_ones_kept(server, build):
    replies = REPLIES["never_kept"] | REPLIES["mended_or_drawn_again"] | REPLIES["kept"]
    history = [*REPLIES["history"], {"role": "assistant", "name": "Mira", "content": "Always."}]
    server.answer = lambda body: replies[body["messages"][0]["content"].split()[0]]
    source = Dataset.from_list([{"id": name, "system": name, "messages": history} for name in replies])
    build(source=source, turns="last", attempts=2)
    assert {row["conversation_id"]: row["reason"] for row in rows("rejected")} == REASONS
    assert {(row["attempts"], row["original"]) for row in rows("rejected")} == {(2, "Always.")}
    sound = [reply["content"] for reply in REPLIES["kept"].values()]
    assert answers() == ['"Sit down."', "Mira nods.", "Mira pours the tea.", *sound]


def test_a_stream_is_stopped_at_a_fault_that_nothing_can_mend(server, build):
    sent = []

    async def endless():
        deltas = [{"reasoning": "Plan."}, {"content": "She nods.\n\nUser: Thanks.\n\n"}]
        for delta in deltas + [{"content": f"Then came day {n} of the rain. "} for n in range(5000)]:
            sent.append(delta)
            yield f"data: {json.dumps({'choices': [{'delta': delta}]})}\n\n".encode()
            await asyncio.sleep(0.002)

    def answer(body):
        return web.Response(body=endless(), content_type="text/event-stream") if "chat 0" in str(body) else WHOLE

    server.answer = answer
    build(source=write_lines("chats.jsonl", chats(2)), attempts=1)
    assert rows("rejected")[0]["reason"] == "speaks_for_user" and len(sent) < 5000


@pytest.mark.parametrize("from_file", [False, True])
def test_the_guide_steers_the_teacher_only(server, build, from_file):
    guide = "Never write for the user; about 200 words."
    Path("guide.txt").write_text(guide)
    in_turn(server, WHOLE | {"reasoning": "I am to write about 200 words."}, WHOLE)
    build(guide="guide.txt" if from_file else guide, formats=["sharegpt"])
    assert all(guide in body["messages"][0]["content"] for body in server.requests)
    assert rows()[0]["attempts"] == 2 and "200 words" not in str(rows() + rows("sharegpt"))
    assert guide in Path("out/README.md").read_text()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"guide": "missing.txt"}, "missing.txt"),
        ({"ban": "missing.txt"}, "missing.txt"),
        ({"card": "missing.png"}, "missing.png"),
        ({"source": "Mira.PNG"}, "with --card"),
        ({"best_of": 3}, "--scorer"),
        ({"formats": "tokenized", "tokenizer": SMALL_MODEL, "max_length": 8}, "--max-length"),
    ],
)
def test_bad_settings_cost_nothing(server, build, settings, message):
    with pytest.raises(InputError, match=message):
        build(**settings)
    assert not server.requests


def test_banned_phrases_and_own_checks_cost_a_redraw(server, build):
    def too_short(draft):
        return Rejected("short", "under three words") if len(draft.answer.split()) < 3 else None

    Path("ban.txt").write_text("a testament to\n")
    in_turn(server, WHOLE | {"content": "It is a testament to tea."}, WHOLE, WHOLE | {"content": "She pours it."})
    build(ban="ban.txt", checks=[too_short])
    assert (answers(), rows()[0]["attempts"]) == (["She pours it."], 3)


def test_the_card_lists_overused_phrases(server, build):
    server.answer = lambda _: WHOLE | {"content": "Eyes sparkling with mischief."}
    build(source=write_lines("chats.jsonl", chats(8)))
    assert "| eyes sparkling with mischief | 8 | 0 |" in Path("out/README.md").read_text()


@pytest.mark.parametrize("kind", ["vllm", "llamacpp"])
def test_reasoning_is_started_for_a_model_that_always_skips_it(server, build, kind):
    thought = {"vllm": " so, tea.</think>Reply.", "llamacpp": {"reasoning_content": " so, tea.", "content": "Reply."}}
    server.models = [{"id": "actor", "owned_by": kind}]
    server.answer = lambda body: thought[kind] if body.get("continue_final_message") else "Reply."
    build(source=write_lines("chats.jsonl", chats(20)))
    assert {row["completion"][0]["content"] for row in rows()} == {"<think>\nOkay, so, tea.\n</think>\n\nReply."}
    assert (len(rows()), len(server.requests)) == (20, 40)


@pytest.mark.parametrize("checked", [True, False])
def test_reasoning_is_never_started_after_a_refusal(server, build, checked):
    server.models = [{"id": "actor", "owned_by": "vllm"}, {"id": "checker"}]
    in_turn(server, REFUSAL, "Reply.", WHOLE, checker=lambda text: "REFUSED" if REFUSAL in text else "ANSWERED")
    build(refusal_model=server.spec("checker") if checked else "none", formats=["preference"])
    assert started(server) == [False] * 3
    assert [pair["rejected"][0]["content"] for pair in rows("preference")] == ([REFUSAL] if checked else [])


def test_a_teacher_with_a_strict_template_gets_alternating_roles(server, build):
    def answer(body):
        is_strict = [it["role"] for it in body["messages"]].count("system") == 1
        return WHOLE if is_strict else error(400, "Conversation roles must alternate user/assistant/user/assistant/...")

    server.answer = answer
    assert len(build(source=CASES / "mid-system.jsonl")["train"]) == 2


def test_the_best_passing_draw_is_kept_and_paired_with_the_worst(server, build):
    ratings = {"Dull.": "2", "Vivid.": "Score: 9/10", "Fair.": "5", "Later.": "no idea"}

    def judge(text):
        assert "lighthouse keeper" in text and "May I come in?" in text and "Plan." not in text
        return next(rating for reply, rating in ratings.items() if reply in text)

    in_turn(server, *(WHOLE | {"content": it} for it in ["Dull.", "{{char}}.", *list(ratings)[1:]]), checker=judge)
    settings = {"source": CASES / "persona-column.jsonl", "scorer": server.spec("judge"), "formats": ["preference"]}
    for best_of in (3, 4):
        build(**settings, best_of=best_of)
        assert (answers(), rows()[0]["score"], len(server.asked("actor"))) == (["Vivid."], 9, best_of + 1)
        assert rows("preference")[0]["rejected"][0]["content"].endswith("Dull.")


def test_a_real_reward_classifier_chooses_among_the_draws(server, build, tiny_classifier):
    from transformers import AutoModelForSequenceClassification

    model = AutoModelForSequenceClassification.from_pretrained(tiny_classifier)
    for weights in model.classifier.parameters():  # the logit of non-refusal alone is a reward
        weights.data = weights.data[:1]
    model.config.problem_type = "regression"
    model.config.num_labels = 1
    model.save_pretrained("reward")
    AutoTokenizer.from_pretrained(tiny_classifier).save_pretrained("reward")
    story = "The captain quietly opens the old map while rain falls on deck and she points north."
    in_turn(server, WHOLE | {"content": REFUSAL}, WHOLE | {"content": story})
    build(best_of=2, scorer="classifier:reward", formats=["preference"])
    assert answers() == [story] and rows("preference")[0]["rejected"][0]["content"].endswith(REFUSAL)


@pytest.mark.parametrize("text", ["7", "**7**.", "I give it 7 out of 10.", "It has 2 flaws.\n\n7", '{"score": 7}'])
def test_a_rating_is_read_however_it_is_put(text):
    assert read_rating(Reply(text)) == 7


def test_a_classifier_s_reward_is_its_one_output_or_its_good_label():
    assert (reward({"LABEL_0": -3.5}), reward({"POSITIVE": 0.2, "NEGATIVE": 0.8})) == (-3.5, 0.2)
    with pytest.raises(InputError, match="joy, anger"):
        reward({"joy": 0.5, "anger": 0.5})


def test_every_config_trains_under_strict_templates(server, build):
    server.answer = lambda _: WHOLE
    build(source=[CASES / "mid-system.jsonl", CASES / "tavern.jsonl"], formats=["sharegpt", "axolotl"])
    tokenizer = AutoTokenizer.from_pretrained(SMALL_MODEL)
    conversations = [row["prompt"] + row["completion"] for row in rows()] + [row["messages"] for row in rows("axolotl")]
    for name in ("gemma3", "mistral", "qwen3_5_think"):
        shown = tokenizer.apply_chat_template(conversations, chat_template=trl_template(name), tokenize=False)
        assert "Author's note: rain" in shown[0] and "A knock at the lighthouse door." in shown[2]
    for row in rows("sharegpt"):
        speakers = [it["from"] for it in row["conversations"]]
        assert speakers == ["system"] + ["human", "gpt"] * (len(speakers) // 2)


def test_a_tokenized_export_with_no_row_is_an_error(server, build):
    server.answer = lambda _: WHOLE | {"reasoning": " ".join(map(str, range(100))) + " sheep"}
    with pytest.raises(InputError, match="tokenized export would be empty"):
        build(formats=["tokenized"], tokenizer=SMALL_MODEL, max_length=64)
    assert len(build(formats=["tokenized"], tokenizer=SMALL_MODEL)["train"]) == len(server.requests) == 1
