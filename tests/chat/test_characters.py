import base64
import json
import shutil
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from builders.chat.cards import read_card
from builders.chat.roles import OPENING, alternating
from builders.errors import InputError
from tests.chat.helpers import CASES, conversations, pairs, read
from tests.helpers import sharegpt, write_lines

KEEPER = "You are Mira, a lighthouse keeper."


def system(chat):
    assert chat.messages[0]["role"] == "system"
    return chat.messages[0]["content"]


def card(path, **data):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(json.dumps({"spec": "chara_card_v2", "data": {"name": "Mira"} | data}))
    return path


@pytest.mark.parametrize(
    ("case", "facts"),
    [
        ("tavern.jsonl", [KEEPER, "A stormy night.", "afraid of gulls", "Tom"]),
        ("tavern-folder", [KEEPER, "A stormy night.", "afraid of gulls", "Tom"]),
        ("tavern-folder/chats/Mira/a.jsonl", [KEEPER]),
        ("persona-column.jsonl", [KEEPER, "Scenario: storm"]),
        ("pippa.jsonl", [KEEPER, "Mira: hi"]),
        ("gpt-chat.jsonl", ["you play Mira", "A roleplay.", "Tom"]),
        ("names-in-from.jsonl", [KEEPER, "The user is Tom."]),
        ("placeholders.jsonl", ["You are Mira. Never speak for Tom."]),
    ],
)
def test_the_system_prompt_says_whom_the_model_plays(case, facts):
    (chat,) = conversations(CASES / case)
    assert all(system(chat).count(fact) == 1 for fact in facts)
    assert "{{" not in str(chat.messages)


@pytest.mark.parametrize("name", ["card.png", "card-v2.json", "card-v3.json"])
def test_a_given_card_is_for_chats_that_name_no_other_character(name):
    records = [sharegpt("Hi {{char}}", "Hi <USER>"), sharegpt("A", "B", char="Bram"), sharegpt("A", "B", persona="Elf")]
    plain, *others = read(*records, card=CASES / name)
    assert KEEPER in system(plain) and pairs(plain)[1:] == [("user", "Hi Mira"), ("assistant", "Hi User")]
    assert not any("Mira" in system(chat) for chat in others)


def test_all_that_a_card_tells_the_model_is_used_and_stays_text():
    lore = [
        {"keys": ["Wreck"], "content": "The Petrel sank."},
        {"keys": ["dragon"], "content": "UNUSED"},
        {"keys": ["one"], "content": "UNUSED"},  # only within "Gone"
        {"keys": [], "constant": True, "content": "@@depth 4\nIt is 1890."},
        {"keys": ["wreck"], "enabled": False, "content": "UNUSED"},
    ]
    fields = {
        "description": "{{Char}} likes {% raw %} and \\1.{{// UNUSED}}",
        "personality": "dry",
        "system_prompt": "{{original}}Write in the past tense.",
        "mes_example": "<START>\r\n{{user}}: Tea?",
        "post_history_instructions": "Be brief.",
        "creator_notes": "UNUSED",
        "character_book": {"entries": lore},
    }
    (chat,) = read(sharegpt("The wreck?", "Gone.", user="T\\1m"), card=card("cards/m.json", **fields))
    for fact in ["Mira likes {% raw %} and \\1.", "dry", "past tense", "T\\1m: Tea?", "Be brief.", "Petrel", "1890"]:
        assert fact in system(chat)
    assert not any(mark in system(chat) for mark in ("UNUSED", "<START>", "{{", "\r", "@@"))


@pytest.mark.parametrize(
    "columns",
    [
        {
            "character": json.dumps(
                {"spec": "chara_card_v2", "data": {"name": "Mira", "description": "{{char}} sails."}}
            )
        },
        {"character": {"name": "Mira", "persona": "{{char}} sails."}},
        {"name": "Mira", "description": "{{char}} sails.", "first_mes": "Ahoy."},
    ],
)
def test_a_row_may_hold_its_card(columns):
    (chat,) = read(sharegpt("A", "B") | columns)
    assert chat.character == "Mira" and "\n\nMira sails." in system(chat) and "{" not in system(chat)


def test_a_png_gives_its_newer_card():
    chunks = PngImagePlugin.PngInfo()
    for key, name in (("chara", "Old"), ("ccv3", "Nové")):
        chunks.add_text(key, base64.b64encode(Path(card("c.json", name=name)).read_bytes()).decode())
    Image.new("RGB", (2, 2)).save("c.png", pnginfo=chunks)
    assert read_card(Path("c.png")).name == "Nové"


def test_what_is_no_card_is_refused_by_name():
    Image.new("RGB", (2, 2)).save("photo.png")
    Path("text.png").write_text("no picture")
    Path("cut.json").write_text('{"spec": ')
    for name in ("photo.png", "text.png", "cut.json", "missing.json", card("nameless.json", name="")):
        with pytest.raises(InputError, match=name):
            read_card(Path(name))


def test_namesakes_are_told_apart_by_the_folder_of_their_chats():
    for stem, description in (("Mira", "A keeper."), ("Mira1", "A smuggler.")):
        card(f"tavern/characters/{stem}.json", description=description)
        Path(f"tavern/chats/{stem}").mkdir(parents=True)
        shutil.copy(CASES / "tavern.jsonl", f"tavern/chats/{stem}/log.jsonl")
    keeper, smuggler = conversations("tavern")
    assert "A keeper." in system(keeper) and "A smuggler." in system(smuggler)


def test_two_cards_that_fit_equally_are_an_error():
    card("a.json", description="A keeper.")
    card("b.json", description="A smuggler.")
    source = write_lines("log.jsonl", [sharegpt("A", "B", char="Mira")])
    with pytest.raises(InputError, match="different cards for Mira"):
        conversations(source)
    assert "smuggler" in system(conversations(source, card="b.json")[0])


def test_a_placeholder_that_nothing_fills_is_never_passed_on():
    (chat,) = read(sharegpt("A", "B", "Hi {{char}}", "C"))
    assert (chat.obstacle.position, chat.obstacle.reason) == (2, "placeholder")


def test_a_user_column_alone_changes_nothing():
    (chat,) = read(sharegpt("A", "B", user="u-17"))
    assert (pairs(chat), chat.columns) == ([("user", "A"), ("assistant", "B")], {"user": "u-17"})


@given(st.lists(st.sampled_from(["system", "user", "assistant"])))
def test_roles_alternate_and_no_text_is_lost(roles):
    history = [{"role": role, "content": f"{role} {n}"} for n, role in enumerate([*roles, "user"])]
    messages = alternating(history)
    turns = [it["role"] for it in messages[messages[0]["role"] == "system" :]]
    assert turns == ["user", "assistant"] * (len(turns) // 2) + ["user"]
    texts = [text for it in messages for text in it["content"].split("\n\n") if text != OPENING]
    assert texts == [f"{role} {n}" for n, role in enumerate([*roles, "user"])] == [it["content"] for it in history]
    assert all((it["role"] == "assistant") == it["content"].startswith("assistant") for it in messages)
