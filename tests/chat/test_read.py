import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from builders.errors import InputError
from tests.chat.helpers import CASES, conversations, openai, pairs, read
from tests.helpers import sharegpt

FIELDS = ["messages", "prompt", "completion", "role", "from", "content", "mes", "name", "extra", "weight", "is_user"]
FIELDS += ["character", "chat_metadata", "system", "persona", "type", "conversation_id", "data", "character_book"]
PLAIN = [("system", "Be Odile."), ("user", "Hello"), ("assistant", "Hi")]


@pytest.mark.parametrize(
    "records",
    [
        [sharegpt("Hello", "Hi", system="Be Odile.")],
        [{"System": "Be Odile.", "Conversation": json.dumps(sharegpt("Hello", "Hi")["conversations"])}],
        [
            {
                "conversations": [
                    {"from": who, "value": text, "name": who}
                    for who, text in (("system", "Be Odile."), ("human-chat", "Hello"), ("GPT-chat", "Hi"))
                ]
            }
        ],
        [openai(*PLAIN) | {"system": "Be Odile."}],
        [
            openai(
                ("developer", "Be Odile."),
                ("user", [{"type": "text", "text": "Hello"}]),
                ("assistant", None),
                ("assistant", "<think>Hm</think>\nHi"),
            )
        ],
        [openai(*PLAIN[:2], ("assistant", [{"type": "reasoning", "value": "Hm"}, {"type": "text", "value": "Hi"}]))],
        openai(*PLAIN)["messages"],
        [
            {"user_name": "unused", "character_name": "unused", "chat_metadata": {}},
            {"name": "System", "is_user": False, "mes": "Be Odile.", "extra": {"type": "narrator"}},
            {"is_user": True, "mes": "Hello"},
            {"name": "Note", "is_user": False, "is_system": True, "mes": "hidden"},
            {"is_user": False, "mes": "Hi", "swipes": ["Hey", "Hi"]},
        ],
    ],
)
def test_every_form_gives_the_same_conversation(records):
    (chat,) = read(*records)
    assert (pairs(chat), chat.obstacle) == (PLAIN, None)


def test_runs_are_one_turn_that_says_who_speaks():
    lines = [("human", "Ann", "Left!"), ("human", "Bo", "Right!"), ("gpt", "GM", "You split."), ("gpt", "GM", "Roll.")]
    (chat,) = read({"conversations": [{"from": role, "name": name, "value": text} for role, name, text in lines]})
    assert pairs(chat)[1:] == [("user", "Ann: Left!\n\nBo: Right!"), ("assistant", "You split.\n\nRoll.")]
    assert chat.tidied["merged"] == 1


@pytest.mark.parametrize(
    ("message", "reason"),
    [
        ({"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]}, "tool_call"),
        ({"role": "assistant", "content": "<tool_call>{}</tool_call>"}, "tool_call"),
        ({"role": "user", "content": "Look", "attachments": ["a.png"]}, "image"),
        ({"role": "tool", "content": "42"}, "tool_call"),
        ({"role": "user", "content": [{"type": "image_url", "image_url": {"url": "x"}}]}, "image"),
        ({"role": "user", "content": [{"type": "input_audio"}]}, "unknown_content"),
        ({"role": "oracle", "content": "Beware"}, "unknown_role"),
        ({"role": "user", "body": "Hello"}, "malformed"),
        ("just text", "malformed"),
    ],
)
def test_what_cannot_be_used_is_named(message, reason):
    (chat,) = read({"messages": [*openai(*PLAIN)["messages"], message]})
    assert chat.obstacle.reason == reason and chat.obstacle.detail.startswith("message 4")


def test_parquet_nulls_and_a_field_that_first_appears_in_the_last_row():
    records = [sharegpt("A", "B", system=None), sharegpt("Hello", "Hi", system="Be Odile.")]
    pq.write_table(pa.Table.from_pylist(records), "chats.parquet")
    assert pairs(conversations("chats.parquet")[-1]) == PLAIN
    assert pairs(read(*[sharegpt("A", "B")] * 2000, records[1])[-1]) == PLAIN


@pytest.mark.parametrize(
    ("line", "reason", "detail"),
    [
        ('{"title": "x"}', "malformed", "line 2: no column"),
        ('{"messages": "[{"}', "malformed", "line 2: the conversation is text"),
        ('{"messages": 7}', "malformed", "line 2: the conversation is not a list"),
        ('{"messages": [', "malformed", "line 2, column"),
        ("42", "malformed", "line 2: no column"),
        (json.dumps(sharegpt(*"a" * 10_001)), "too_long", "line 2: more than the limit"),
    ],
    ids=range(6),
)
def test_one_bad_row_is_one_rejected_row_that_names_its_line(line, reason, detail):
    good = json.dumps(sharegpt("A", "B"))
    Path("chats.jsonl").write_text(f"{good}\n{line}\n{good}\n")
    first, bad, last = conversations(Path("chats.jsonl").resolve())
    assert (first.obstacle, last.obstacle, bad.obstacle.reason) == (None, None, reason)
    assert bad.obstacle.detail.startswith(f"chats.jsonl, {detail}")


def test_a_source_with_no_chat_at_all_is_an_error():
    with pytest.raises(InputError, match=r"line 1: no column .*it has: title"):
        read({"title": "x"}, {"title": "y"})
    with pytest.raises(InputError, match="--card"):
        conversations(CASES / "card-v2.json")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.sampled_from(["user", "assistant"]), st.text(st.characters(exclude_characters="{<[")))))
def test_no_text_is_lost_and_roles_alternate(messages):
    (chat,) = read(openai(*messages))
    assert all(a[0] != b[0] for a, b in zip(pairs(chat), pairs(chat)[1:], strict=False))
    assert "\n\n".join(text for _, text in pairs(chat)) == "\n\n".join(text for _, text in messages if text.strip())


@pytest.mark.parametrize("column", ["conversation_id", "dialogue_id", "convId", "Dialogue", "conversation", "id"])
def test_messages_on_lines_of_their_own_are_grouped_by_conversation(column):
    lines = [{column: n, "role": role, "content": f"{n}"} for role in ("user", "assistant") for n in (1, 2)]
    lines = [{"message_id": at, "speaker_id": line["role"], "topic": "tea"} | line for at, line in enumerate(lines)]
    found = read(*lines)
    assert [(chat.id, pairs(chat)) for chat in found] == [(n, [("user", n), ("assistant", n)]) for n in "12"]
    assert found[0].columns["topic"] == "tea" and "message_id" not in found[0].columns


def test_the_ids_of_messages_and_exchanges_split_no_chat():
    lines = [{"id": n, "turn_id": n // 2, "role": ("user", "assistant")[n % 2], "content": "Hm"} for n in range(6)]
    (chat,) = read(*lines)
    assert len(chat.messages) == 6


@pytest.mark.parametrize(
    ("column", "cells"), [("turn", "1212"), ("msg_idx", "0101"), ("character", "AABB"), ("title", "AABB")]
)
def test_chats_without_an_id_are_told_apart_by_what_else_the_file_states(column, cells):
    lines = zip(cells, ["user", "assistant"] * 2, "abcd", strict=True)
    Path("log.csv").write_text("\n".join(map(",".join, [(column, "role", "content"), *lines])))
    assert [[text for _, text in pairs(chat)[-2:]] for chat in conversations("log.csv")] == [["a", "b"], ["c", "d"]]


def test_numbered_lines_are_put_in_order():
    lines = [{"chat_id": 7, "turn": n, "role": ("user", "assistant")[n % 2], "content": f"{n}"} for n in (1, 0, 3, 2)]
    (chat,) = read(*lines)
    assert [text for _, text in pairs(chat)] == list("0123")


def test_no_turn_is_written_after_a_lost_line_of_a_log():
    lines = [json.dumps(it) for it in openai(*PLAIN, ("user", "Why?"), ("assistant", "Because."))["messages"]]
    lines[3] = lines[3][:-4]
    Path("log.jsonl").write_text("\n".join(lines))
    bad, chat = conversations("log.jsonl")
    assert "line 4" in bad.obstacle.detail
    assert (pairs(chat)[:3], chat.obstacle.position, chat.obstacle.reason) == (PLAIN, 3, "malformed")


@pytest.mark.parametrize(
    ("speakers", "fields", "roles"),
    [
        (["Tom", "Mira"], {}, "ua"),
        (["Mira", "Tom", "Mira"], {"system": "Tom is a sailor. You are Mira."}, "aua"),
        (["Mira", "Tom", "Mira"], {"system": "Mira keeps a lighthouse."}, "aua"),
        (["Mira", "Tom", "Mira"], {"character": "Mira"}, "aua"),
        (["Mira", "Tom", "Mira"], {"character": "Captain Mira Reed"}, "aua"),
        (["Mira", "Tom Reed", "Mira"], {"user": "Tom"}, "aua"),
        (["Mira", "Al", "Mira"], {"system": "Always be kind. Mira keeps a lighthouse."}, "aua"),
        (["Mira", "You", "Mira"], {}, "aua"),
        (["Mira", "user", "Mira"], {}, "aua"),
        (["Mira", "User:", "MIRA"], {}, "aua"),
        (["{{char}}", "{{user}}", "{{char}}"], {"character": "Mira"}, "aua"),
    ],
)
def test_names_can_stand_in_for_roles(speakers, fields, roles):
    (chat,) = read({"conversations": [{"from": name, "value": "Hm."} for name in speakers]} | fields)
    assert "".join(role[0] for role, _ in pairs(chat) if role != "system") == roles
    assert (chat.character, chat.group, chat.obstacle) == ("Mira", {}, None)


def test_an_author_may_be_an_object_that_says_who_is_the_bot():
    authors = [{"id": "6", "name": "Mira", "isBot": True}, {"id": "5", "name": "Tom", "isBot": False}]
    (chat,) = read({"messages": [{"author": author, "content": "Hm."} for author in authors]})
    assert (chat.character, chat.users) == ("Mira", ["Tom"])


def test_a_role_is_not_taken_for_a_name():
    (chat,) = read(openai(("prompter", "Hello"), ("char", "Hi")))
    assert pairs(chat) == PLAIN[1:]


@pytest.mark.parametrize("mark", [{"weight": 0}, {"weight": "0.0"}, {"train": False}])
def test_a_turn_that_is_not_to_be_trained_on_stays_history(mark):
    record = sharegpt("A", "B", "C", "D")
    record["conversations"][1] |= mark
    record["conversations"][3] |= {"weight": None}
    assert read(record)[0].history_only == {1}


def test_of_a_prompt_and_a_completion_only_the_completion_is_rewritten():
    prompt = openai(*PLAIN, ("user", "More"))["messages"]
    (chat,) = read({"prompt": prompt, "completion": [{"role": "assistant", "content": "<think>Hm</think>No"}]})
    assert (pairs(chat), chat.history_only) == ([*PLAIN, ("user", "More"), ("assistant", "No")], {2})
    assert pairs(read({"prompt": "Hello", "completion": "Hi"})[0]) == PLAIN[1:]


@pytest.mark.parametrize(
    "fields",
    [
        {"chosen": openai(*PLAIN[1:], ("user", "More"), ("assistant", "No"))["messages"]},
        {"response": "No", "history": [["Hello", "Hi"]]},
    ],
)
def test_a_prompt_has_its_earlier_turns_and_stands_once(fields):
    (chat,) = read({"prompt": "More"} | fields)
    assert (pairs(chat), chat.history_only) == ([*PLAIN[1:], ("user", "More"), ("assistant", "No")], {1})


def test_a_picture_costs_turns_only_if_the_user_showed_it():
    assert conversations(CASES / "tavern-picture.jsonl")[0].obstacle is None
    (chat,) = read({"is_user": True, "mes": "Look.", "extra": {"image": "a.png"}}, {"is_user": False, "mes": "Oh."})
    assert chat.obstacle.reason == "image"


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.sampled_from(["", "user", "gpt", "Mira", "{{char}}", "[{"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(FIELDS), inner, max_size=4),
    max_leaves=12,
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
@given(st.lists(JSON, max_size=3))
def test_no_row_stops_the_reading_of_the_others(records):
    assert pairs(read(openai(*PLAIN), *records)[0]) == PLAIN


def test_a_tag_that_is_only_spoken_of_is_not_reasoning():
    text = "It opens with `<think>` and closes with `</think>`, then answers. "
    assert pairs(read(sharegpt("How?", text))[0])[1] == ("assistant", text)
