import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from builders.chat.read import read_conversations
from builders.errors import InputError
from tests.helpers import sharegpt, write_lines

PLAIN = [("system", "Be Odile."), ("user", "Hello"), ("assistant", "Hi")]


def read(*records):
    return list(read_conversations(write_lines("chats.jsonl", records)))


def pairs(chat):
    return [(it["role"], it["content"]) for it in chat.messages]


def openai(*messages):
    return {"messages": [{"role": role, "content": content} for role, content in messages]}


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
            {"user_name": "Me", "character_name": "Odile", "chat_metadata": {}},
            {"name": "System", "is_user": False, "mes": "Be Odile.", "extra": {"type": "narrator"}},
            {"name": "Me", "is_user": True, "mes": "Hello"},
            {"name": "Note", "is_user": False, "is_system": True, "mes": "hidden"},
            {"name": "Odile", "is_user": False, "mes": "Hi", "swipes": ["Hey", "Hi"]},
        ],
    ],
)
def test_every_form_gives_the_same_conversation(records):
    (chat,) = read(*records)
    assert (pairs(chat), chat.obstacle) == (PLAIN, None)


def test_runs_are_one_turn_that_says_who_speaks():
    lines = [("human", "Ann", "Left!"), ("human", "Bo", "Right!"), ("gpt", "GM", "You split."), ("gpt", "GM", "Roll.")]
    (chat,) = read({"conversations": [{"from": role, "name": name, "value": text} for role, name, text in lines]})
    assert pairs(chat) == [("user", "Ann: Left!\n\nBo: Right!"), ("assistant", "You split.\n\nRoll.")]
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
    assert chat.obstacle[1] == reason and chat.obstacle[2].startswith("message 4")


def test_parquet_nulls_and_a_field_that_first_appears_in_the_last_row():
    records = [sharegpt("A", "B", system=None), sharegpt("Hello", "Hi", system="Be Odile.")]
    pq.write_table(pa.Table.from_pylist(records), "chats.parquet")
    assert pairs(list(read_conversations("chats.parquet"))[-1]) == PLAIN
    assert pairs(read(*[sharegpt("A", "B")] * 2000, records[1])[-1]) == PLAIN


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"dialogue": []}, "line 2: no column"),
        ({"messages": "[{"}, "line 2: the conversation is text"),
        (sharegpt(*"a" * 10_001), "line 2: more than the limit"),
    ],
)
def test_errors_name_the_line(record, message):
    with pytest.raises(InputError, match=f"chats.jsonl, {message}"):
        read(sharegpt("A", "B"), record)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(st.sampled_from(["user", "assistant"]), st.text())))
def test_no_text_is_lost_and_roles_alternate(messages):
    (chat,) = read(openai(*messages))
    assert all(a[0] != b[0] for a, b in zip(pairs(chat), pairs(chat)[1:], strict=False))
    assert "\n\n".join(text for _, text in pairs(chat)) == "\n\n".join(text for _, text in messages if text.strip())


def test_messages_on_lines_of_their_own_are_grouped_by_conversation():
    lines = [{"conversation_id": n, "role": role, "content": f"{n}"} for role in ("user", "assistant") for n in (1, 2)]
    assert [(chat.id, pairs(chat)) for chat in read(*lines)] == [(n, [("user", n), ("assistant", n)]) for n in "12"]


def test_a_tag_that_is_only_spoken_of_is_not_reasoning():
    text = "It opens with `<think>` and closes with `</think>`, then answers. "
    assert pairs(read(sharegpt("How?", text))[0])[1] == ("assistant", text)
