"""Turns a chat as it was read into one whose system prompt says whom the model plays, with its names filled in."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec.structs import asdict

from builders.chat.cards import CardShelf
from builders.chat.lines import without_reasoning
from builders.chat.placeholders import fill_names, has_names, needs_character, without_front_end_marks
from builders.chat.speakers import assign_roles, unify_spellings
from builders.chat.types import ASSISTANT, SYSTEM, USER, Character, Conversation, Line, Obstacle, SourceChat
from builders.errors import Rejected
from builders.templates import Prompt

CARD_TEXTS = ("instructions", "description", "personality", "scenario", "examples", "note")
PROMPT_VARIABLES = (*CARD_TEXTS, "name", "system", "lore", "users", "user_persona", "others")
NOBODY = Character()


@dataclass
class Casting:
    """Prepares chats. One with no character, names or placeholders comes out with its text unchanged."""

    shelf: CardShelf
    load_prompt: Callable[..., Prompt]

    @cached_property
    def prompt(self) -> Prompt:
        """Loaded at the first need, since a dataset's card lists the prompts that were."""
        return self.load_prompt("character", *PROMPT_VARIABLES)

    def prepare(self, chat: SourceChat) -> Conversation:
        conversation = Conversation(chat.id, columns=chat.columns)
        if chat.fault:
            detail = chat.fault.detail.replace(chat.file, Path(chat.file).name)  # rows may be published
            conversation.obstacle = Obstacle(0, chat.fault.reason, detail)
            return conversation
        unify_spellings(chat)
        assign_roles(chat, self.shelf.given.name if self.shelf.given else "")
        names = speakers_of(chat, ASSISTANT) or [chat.character.name]
        characters = [self._character(chat, name) for name in names]
        conversation.character = characters[0].name
        conversation.users = speakers_of(chat, USER)
        if chat.user and not conversation.users and characters[0] != NOBODY:
            conversation.users = [chat.user]
        if characters != [NOBODY] or len(conversation.users) == 1 or chat.user_persona:
            self._introduce(chat, conversation, characters)
        for line in chat.lines:
            clean(line, conversation, chat.user)
        join_runs(chat.lines, conversation)
        return conversation

    def _character(self, chat: SourceChat, name: str) -> Character:
        """The chat's own words about the speaker, and its card's wherever the chat has none."""
        own = chat.character
        if own.name and own.name != name and len(speakers_of(chat, ASSISTANT)) > 1:
            own = Character(scenario=own.scenario, note=own.note, instructions=own.instructions)
        card = None
        if name or not own.description:
            card = self.shelf.given_for(name)
        if name and not card and not own.description and name not in opening_system_prompt(chat):
            card = self.shelf.beside(chat.file, name)
        stated = {field: value for field, value in asdict(own).items() if value}
        if name:
            stated["name"] = name
        return Character(**asdict(card or NOBODY) | stated)

    def _introduce(self, chat: SourceChat, conversation: Conversation, characters: list[Character]) -> None:
        prompts = {it.name: self._system_prompt(chat, conversation, it, characters) for it in characters}
        if len(prompts) > 1:
            conversation.group = prompts
        while chat.lines and chat.lines[0].role == SYSTEM and not chat.lines[0].fault:
            del chat.lines[0]
        chat.lines.insert(0, Line(SYSTEM, prompts[conversation.character]))
        conversation.introduced = True

    def _system_prompt(
        self, chat: SourceChat, conversation: Conversation, character: Character, cast: list[Character]
    ) -> str:
        user = next(iter(conversation.users), chat.user)

        def filled(text: str) -> str:
            return fill_names(without_front_end_marks(text), character.name, user)

        return self.prompt.text(
            **{field: filled(getattr(character, field)) for field in CARD_TEXTS},
            name=character.name,
            system=filled(opening_system_prompt(chat)),
            lore=[filled(text) for text in lore_that_applies(character, chat)],
            users=conversation.users,
            user_persona=filled(chat.user_persona),
            others=[other.name for other in cast if other is not character],
        )


def speakers_of(chat: SourceChat, role: str) -> list[str]:
    names = dict.fromkeys(line.speaker for line in chat.lines if line.speaker and line.role == role)
    return [name for name in names if not has_names(name)]


def opening_system_prompt(chat: SourceChat) -> str:
    texts = []
    for line in chat.lines:
        if line.role != SYSTEM or line.fault:
            break
        texts.append(line.text)
    return "\n\n".join(dict.fromkeys(texts))


def lore_that_applies(character: Character, chat: SourceChat) -> list[str]:
    if not character.lore:
        return []
    said = "\n".join(line.text for line in chat.lines).lower()
    return [text for keywords, text in character.lore if not keywords or any(has_word(said, it) for it in keywords)]


def has_word(text: str, keyword: str) -> bool:
    """A keyword opens a word: "elf" is in "elfin", but not in "herself". Some scripts put no space before one."""
    if keyword not in text:
        return False
    return not keyword.isascii() or bool(re.search(rf"(?<![a-z]){re.escape(keyword)}", text))


def clean(line: Line, conversation: Conversation, stated_user: str) -> None:
    """Removes a line's reasoning and fills in its names, or gives it a fault."""
    if line.fault:
        return
    if line.speaker and has_names(line.speaker):
        line.speaker = ""
    character = conversation.character
    if line.role == ASSISTANT:
        character = line.speaker or character
        line.text = without_reasoning(line.text)
    if has_names(line.text):
        line.text = fill_names(line.text, character, next(iter(conversation.users), stated_user))
        if needs_character(line.text):
            line.fault = Rejected("placeholder", "nothing says who {{char}} is. Add a `character` column, or --card")


def join_runs(lines: list[Line], conversation: Conversation) -> None:
    """A run of one role is one turn, but each character of a group has turns of its own."""
    messages = conversation.messages
    several = {USER: len(conversation.users) > 1, ASSISTANT: bool(conversation.group)}
    for line in lines:
        continues = continues_last_turn(line, conversation)
        position = len(messages) - 1 if continues else len(messages)
        text = line.text
        if line.fault:
            text = f"[{line.fault.reason}]"
            conversation.obstacle = conversation.obstacle or Obstacle(position, line.fault.reason, line.fault.detail)
        if not text.strip():
            count_tidied(conversation, line, "empty")
            continue
        if line.speaker and several.get(line.role) and not text.startswith(f"{line.speaker}:"):
            text = f"{line.speaker}: {text}"
        if not continues:
            start_turn(conversation, line, text)
        elif line.role != SYSTEM or text != messages[-1]["content"]:  # a system prompt is often given twice
            messages[-1]["content"] += f"\n\n{text}"
            count_tidied(conversation, line, "merged")
            if not line.history_only:
                conversation.history_only.discard(position)


def continues_last_turn(line: Line, conversation: Conversation) -> bool:
    last = len(conversation.messages) - 1
    if last < 0 or conversation.messages[last]["role"] != line.role:
        return False
    if conversation.group and line.role == ASSISTANT and line.speaker:
        return line.speaker == conversation.speakers.get(last)
    return True


def start_turn(conversation: Conversation, line: Line, text: str) -> None:
    position = len(conversation.messages)
    conversation.messages.append({"role": line.role, "content": text})
    if line.role == ASSISTANT and line.speaker:
        conversation.speakers[position] = line.speaker
    if line.role == ASSISTANT and line.history_only:
        conversation.history_only.add(position)


def count_tidied(conversation: Conversation, line: Line, cause: str) -> None:
    if line.role == ASSISTANT:
        conversation.tidied[cause] += 1
