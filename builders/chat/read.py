"""Finds the chats in a source's records, whatever their shape. Knows nothing of cards, prompts or turns."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import groupby
from typing import Any

from msgspec.structs import replace

from builders.chat.cards import character_of_card, is_card, words
from builders.chat.lines import HIDDEN, MEDIA, NAME_COLUMNS, Fields, first_given, is_message, read_line
from builders.chat.logs import shared_fields, split_log
from builders.chat.types import ASSISTANT, SYSTEM, USER, Character, SourceChat
from builders.errors import InputError, Rejected
from builders.run.records import Record, Source, read_records
from builders.run.tables import MOST_ROW_CHARS, lower_keys
from builders.text import decode_json, digest

CHAT_COLUMNS = ("conversations", "conversation", "messages", "chat")
SYSTEM_COLUMNS = ("system", "system_prompt")
USER_COLUMNS = ("user_name", "user")
PERSONA_COLUMNS = ("persona", "char_persona", "character_description", "char_description", "bot_description")
EXAMPLE_COLUMNS = ("mes_example", "example_dialogue", "bot_definitions")
HEADERS = (*CHAT_COLUMNS, "prompt", "role", "from", "speaker", "first_mes", "personality")
USED_UP = {*CHAT_COLUMNS, *SYSTEM_COLUMNS, "id", "conversation_id", "prompt", "completion", "tools"}
OUR_OWN_COLUMNS = {"turn", "original", "non_refusal", "attempts", "score"}
NO_NAME = "unused"  # what newer SillyTavern versions put in a header
LONGEST_NAME = 60
MOST_MESSAGES = 10_000
MOST_LEADING_BAD_ROWS = 1000


def read_chats(source: Source) -> Iterator[SourceChat]:
    """A row that cannot be read is a chat with a fault. A source with nothing else is an error."""
    if isinstance(source, str) and source.lower().endswith(".png"):
        raise no_chats(source)
    by_file = groupby(read_records(source, HEADERS, lenient=True), key=lambda record: record.file)
    chats = (chat for _, records in by_file for chat in chats_in_file(records))
    bad_rows: list[SourceChat] = []
    for chat in chats:
        if not chat.fault:
            yield from bad_rows
            yield chat
            yield from chats
            return
        bad_rows.append(chat)
        if len(bad_rows) == MOST_LEADING_BAD_ROWS:
            break
    if bad_rows and bad_rows[0].fault:
        raise InputError(bad_rows[0].fault.detail)
    raise no_chats(source)


def no_chats(source: Source) -> InputError:
    return InputError(f"{source} has no chats. Give a character card with --card, and its chats with --source.")


def chats_in_file(records: Iterable[Record]) -> Iterator[SourceChat]:
    header: Fields = {}
    log: list[Record] = []  # one message a line
    for record in records:
        if holds_a_chat(record):
            yield chat_of_row(record)
        elif is_message(record.fields):
            log.append(record)
        elif record.fields.keys() & {"chat_metadata", "character_name"}:  # SillyTavern's header opens a log
            yield from chats_of_log(log, header)
            log = []
            header = record.fields
        elif isinstance(record.value, InputError):
            yield bad_row(record, str(record.value))
            if log:  # it was a message, so the turns after it would have a history with a hole
                log.append(record)
        elif not is_card(record.fields):
            found = ", ".join(record.fields) or "none"
            yield bad_row(record, f"{record.place}: no column {' or '.join(CHAT_COLUMNS)} (it has: {found}).")
    yield from chats_of_log(log, header)


def holds_a_chat(record: Record) -> bool:
    if isinstance(record.value, list):
        return True
    has_column = not record.fields.keys().isdisjoint((*CHAT_COLUMNS, "prompt"))
    if has_column and is_message(record.fields):  # "conversation" may be the number of a message's chat
        return isinstance(record.first(*CHAT_COLUMNS, "prompt"), list | dict)
    return has_column


def bad_row(record: Record, detail: str, reason: str = "malformed") -> SourceChat:
    given_id = record.first("id", "conversation_id")
    if given_id is None:
        given_id = digest(record.unit, str(record.number), repr(record.fields))
    return SourceChat(str(given_id), record.file, [], fault=Rejected(reason, detail))


def chat_of_row(record: Record) -> SourceChat:
    fields = record.fields
    try:
        if isinstance(record.value, list):
            return chat_of(record, {}, record.value)
        if "prompt" in fields and record.first(*CHAT_COLUMNS) is None:
            return chat_of_prompt(record)
        return chat_of(record, fields, message_list(record.first(*CHAT_COLUMNS)))
    except Rejected as fault:
        return bad_row(record, f"{record.place}: {fault.detail}.", fault.reason)


def chat_of_prompt(record: Record) -> SourceChat:
    """TRL's form, and so our own output. It trains on the completion alone, so the prompt stays history."""
    fields = record.fields
    if "conversation_id" in fields and "turn" in fields:
        fields = {name: value for name, value in fields.items() if name not in {*OUR_OWN_COLUMNS, "id"}}
    prompt = messages_or_text(fields["prompt"], USER)
    completion = messages_or_text(first_given(fields, ("completion", "chosen", "response")), ASSISTANT)
    if repeats_the_prompt(completion, prompt):
        prompt = completion[:-1]
        completion = completion[-1:]
    else:
        prompt = [*earlier_exchanges(fields.get("history")), *prompt]
    history = [lower_keys(message) | {"weight": 0} for message in prompt]
    return chat_of(record, fields, history + completion)


def repeats_the_prompt(completion: list[Any], prompt: list[Any]) -> bool:
    """Preference sets often give the whole conversation as `chosen`, and its user turn again as `prompt`."""
    if not prompt or len(completion) < 2:
        return False
    return read_line(prompt[-1]) in map(read_line, completion[:-1])


def earlier_exchanges(history: Any) -> list[Any]:
    """LLaMA-Factory's `history`: pairs of the user's text and the model's."""
    messages = []
    for pair in history if isinstance(history, list) else ():
        if isinstance(pair, list) and len(pair) == 2:
            messages += [{"role": USER, "content": pair[0]}, {"role": ASSISTANT, "content": pair[1]}]
        else:
            messages.append(pair)
    return messages


def messages_or_text(value: Any, role: str) -> list[Any]:
    if isinstance(value, str) and not value.lstrip().startswith('[{"'):
        return [{"role": role, "content": value}]
    return message_list(value)


def message_list(value: Any) -> list[Any]:
    if isinstance(value, str):
        try:
            value = decode_json(value.strip() or "[]")
        except (ValueError, RecursionError) as error:
            raise Rejected("malformed", f"the conversation is text, but not JSON ({error})") from None
    if isinstance(value, dict) and value and all(isinstance(column, list) for column in value.values()):
        rows = zip(*value.values(), strict=False)  # older `datasets` versions store a list by column
        return [dict(zip(value, cells, strict=False)) for cells in rows]
    if not isinstance(value, list | None):
        raise Rejected("malformed", "the conversation is not a list of messages")
    return list(value or [])


def chats_of_log(log: list[Record], header: Fields) -> Iterator[SourceChat]:
    if not log:
        return
    for given_id, records in split_log(log):
        first = records[0]
        is_tavern = "mes" in first.fields
        fields = header if is_tavern else header | shared_fields(records)
        try:
            chat = chat_of(first, fields | {"id": given_id}, list(map(message_in, records)))
        except Rejected as fault:
            chat = bad_row(first, f"{first.place}: {fault.detail}.", fault.reason)
        if is_tavern:
            chat.columns = {}  # the header is the program's bookkeeping
        yield chat


def message_in(record: Record) -> Any:
    return None if isinstance(record.value, InputError) else record.value


def chat_of(record: Record, fields: Fields, messages: list[Any]) -> SourceChat:
    """`fields` are the chat's own, and `record` says where it is."""
    if len(messages) > MOST_MESSAGES:
        raise Rejected("too_long", f"more than the limit of {MOST_MESSAGES:,} messages")
    lines = [read_line(message) for message in messages]
    for number, line in enumerate(lines, 1):
        if line.fault:
            line.fault = Rejected(line.fault.reason, f"message {number}: {line.fault.detail}")
    system = first_given(fields, SYSTEM_COLUMNS)
    if system:
        messages = [{"role": SYSTEM, "content": system}, *messages]
        lines.insert(0, read_line(messages[0]))
    if sum(len(line.text) for line in lines) > MOST_ROW_CHARS:
        raise Rejected("too_long", f"longer than the limit of {MOST_ROW_CHARS:,} characters")
    if lines and any(map(fields.get, MEDIA)):
        lines[0].fault = Rejected("image", "the conversation comes with images or other media")
    given_id = first_given(fields, ("id", "conversation_id"))
    if given_id is None:
        given_id = digest(json.dumps(messages, default=str))
    return SourceChat(
        id=str(given_id),
        file=record.file,
        lines=[line for line in lines if line.role != HIDDEN],
        character=character_of(fields),
        user=name_in(fields, USER_COLUMNS),
        user_persona=words(first_given(fields, ("user_persona", "user_description"))),
        columns=other_columns(record, fields),
    )


def other_columns(record: Record, fields: Fields) -> Fields:
    """Under their names as the source spells them."""
    spellings = {}
    if isinstance(record.value, dict):
        spellings = {str(name).strip().lower(): str(name) for name in record.value}
    return {spellings.get(name, name): value for name, value in fields.items() if name and name not in USED_UP}


def name_in(fields: Fields, columns: Iterable[str]) -> str:
    for column in columns:
        name = words(fields.get(column))
        if is_name(name):
            return name
    return ""


def is_name(text: str) -> bool:
    return 0 < len(text) <= LONGEST_NAME and "\n" not in text and text != NO_NAME


def card_in(fields: Fields) -> Fields:
    """A card in a column, where a table holds it as JSON text, or one whose fields are the row's own columns."""
    inner = first_given(fields, ("card", "character", "char"))
    if isinstance(inner, str) and inner.lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):  # a description may open with "{{char}}"
            inner = decode_json(inner)
    if isinstance(inner, dict):
        return lower_keys(inner)
    if "description" in fields and is_card(fields) and not name_in(fields, NAME_COLUMNS):
        return fields
    return {}


def character_of(fields: Fields) -> Character:
    """From a row's columns, a card within the row, or the header of a SillyTavern log."""
    inner = card_in(fields)
    if inner:
        card = character_of_card(inner)
        description = card.description or words([inner.get(column) for column in PERSONA_COLUMNS])
        return replace(card, description=description, scenario=words(fields.get("scenario")) or card.scenario)
    descriptions = [fields.get(column) for column in PERSONA_COLUMNS]
    if len(words(fields.get("character"))) > LONGEST_NAME:
        descriptions.insert(0, fields["character"])
    metadata = lower_keys(fields.get("chat_metadata"))
    return Character(
        name=name_in(fields, NAME_COLUMNS),
        description=words(descriptions),
        personality=words(fields.get("personality")),
        scenario=words(metadata.get("scenario") or first_given(fields, ("scenario", "world_scenario"))),
        examples=words(metadata.get("mes_example") or first_given(fields, EXAMPLE_COLUMNS)),
        instructions=words(metadata.get("system_prompt")),
        note=words(metadata.get("note_prompt")),
    )
