"""Chats as the builder prepares them."""

from importlib.util import find_spec
from pathlib import Path

from builders.chat.cards import CardShelf, read_card
from builders.chat.characters import Casting
from builders.chat.read import read_chats
from builders.templates import PROMPTS, Prompt
from tests.helpers import write_lines

CASES = Path(__file__).parent / "cases"
TRL_TEMPLATES = Path(find_spec("trl").origin).parent / "chat_templates"


def trl_template(name):
    return (TRL_TEMPLATES / f"{name}.jinja").read_text()


def conversations(source, card=None):
    shelf = CardShelf(read_card(Path(card)) if card else None)
    casting = Casting(shelf, lambda name, *variables: Prompt(name, [PROMPTS], variables))
    return [casting.prepare(chat) for chat in read_chats(str(source))]


def read(*records, card=None):
    return conversations(write_lines("chats.jsonl", records), card)


def pairs(chat):
    return [(it["role"], it["content"]) for it in chat.messages]


def openai(*messages):
    return {"messages": [{"role": role, "content": content} for role, content in messages]}
