"""Reads character cards (V1, V2 and V3, as JSON or PNG), and finds the ones that lie beside a chat."""

import base64
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from builders.chat.types import Character
from builders.errors import InputError
from builders.run.tables import lower_keys
from builders.text import decode_json, read_text, reading

SUFFIXES = (".png", ".json")
PNG_KEYS = ("ccv3", "chara")  # a V3 card carries an older copy of itself too
MOST_CARD_BYTES = 50_000_000
FOLDERS_UP = 3  # from chats/Mira/log.jsonl to the folder that holds characters/


def is_card(fields: dict[str, Any]) -> bool:
    if str(fields.get("spec")).startswith("chara_card"):
        return True
    return "name" in fields and ("first_mes" in fields or "personality" in fields)


def read_card(path: Path) -> Character:
    fields = card_fields(path)
    if not is_card(fields):
        raise InputError(f"{path}: not a character card. Give a V2 or V3 card, as JSON or as the PNG that holds it.")
    character = character_of_card(fields)
    if not character.name:
        raise InputError(f"{path}: the card has no name.")
    return character


def card_fields(path: Path) -> dict[str, Any]:
    with reading(path):
        if path.stat().st_size > MOST_CARD_BYTES:
            raise InputError(f"{path} is over the limit of 50 MB for a character card.")
    try:
        text = text_in_png(path) if path.suffix.lower() == ".png" else read_text(path)
        return lower_keys(decode_json(text))
    except (OSError, SyntaxError, ValueError, RecursionError) as error:  # Pillow calls a broken PNG a SyntaxError
        raise InputError(f"{path}: the character card cannot be read ({error}).") from None


def text_in_png(path: Path) -> str:
    from PIL import PngImagePlugin

    with PngImagePlugin.PngImageFile(path) as image:
        chunks = lower_keys(image.text)
    for key in PNG_KEYS:
        if key in chunks:
            return base64.b64decode(chunks[key]).decode("utf-8-sig")
    return "{}"


def character_of_card(fields: dict[str, Any]) -> Character:
    """The greeting is left out, since a chat has its own. So are the creator's notes, which are for people."""
    card = lower_keys(fields.get("data")) or fields
    depth_prompt = lower_keys(lower_keys(card.get("extensions")).get("depth_prompt"))
    return Character(
        name=words(card.get("name")),
        description=words(card.get("description")),
        personality=words(card.get("personality")),
        scenario=words(card.get("scenario")),
        examples=words(card.get("mes_example")),
        instructions=words(card.get("system_prompt")),
        note=words([card.get("post_history_instructions"), depth_prompt.get("prompt")]),
        lore=tuple(lore_of(lower_keys(card.get("character_book")).get("entries"))),
    )


def lore_of(entries: Any) -> Iterable[tuple[tuple[str, ...], str]]:
    if not isinstance(entries, list):
        return
    for entry in map(lower_keys, entries):
        if entry.get("enabled") is False:
            continue
        keywords = tuple(words(entry.get("keys")).lower().splitlines())
        if entry.get("constant"):
            yield (), words(entry.get("content"))
        elif keywords:
            yield keywords, words(entry.get("content"))


def words(value: Any) -> str:
    """A field's text. A list of texts, such as the sentences of a persona, gives one a line."""
    if isinstance(value, list):
        return "\n".join(filter(None, map(words, value)))
    if isinstance(value, str):
        return value.replace("\r\n", "\n").strip()
    return ""


class CardShelf:
    """The card that the user gave, and those near the chats. Each file is read once at most."""

    def __init__(self, given: Character | None) -> None:
        self.given = given
        self.listings: dict[Path, list[Path]] = {}
        self.cards: dict[Path, Character | None] = {}
        self.found: dict[tuple[Path, str], Character | None] = {}
        self.given_was_used = False

    def given_for(self, name: str) -> Character | None:
        if self.given and name.casefold() in ("", self.given.name.casefold()):
            self.given_was_used = True
            return self.given
        return None

    def beside(self, chat_file: str, name: str) -> Character | None:
        """The card called `name` in the chat's folder or in a `characters` folder near it."""
        key = (Path(chat_file).parent, name)
        if key not in self.found:
            is_local = Path(chat_file).is_file()
            self.found[key] = self._search(key[0].resolve(), name) if is_local else None
        return self.found[key]

    def _search(self, folder: Path, name: str) -> Character | None:
        above = [folder, *folder.parents][:FOLDERS_UP]
        near = [path for place in (folder, *(it / "characters" for it in above)) for path in self._listing(place)]
        # SillyTavern names a character's folder of chats after the card's file, which tells namesakes apart.
        for stem in (folder.name, name):
            named_files = [path for path in [*near, *self._listing(folder.parent)] if path.stem == stem]
            for path in named_files:
                if is_card(card_fields(path)) and self._is_called(path, name):
                    return self.cards[path]
        matches = {self.cards[path]: path for path in near if self._is_called(path, name)}
        if len(matches) > 1:
            files = " and ".join(map(str, matches.values()))
            raise InputError(f"{files} are different cards for {name}. Choose one with --card.")
        return next(iter(matches), None)

    def _listing(self, folder: Path) -> list[Path]:
        if folder not in self.listings:
            self.listings[folder] = sorted(path for path in folder.glob("*") if path.suffix.lower() in SUFFIXES)
        return self.listings[folder]

    def _is_called(self, path: Path, name: str) -> bool:
        if path not in self.cards:
            try:
                self.cards[path] = read_card(path)
            except InputError:  # any other picture or JSON file
                self.cards[path] = None
        card = self.cards[path]
        return card is not None and card.name.casefold() == name.casefold()
