"""Tells apart the chats of a file that has one message a line."""

import re
from collections import defaultdict
from itertools import pairwise
from typing import Any

from builders.chat.lines import MESSAGE_FIELDS, NAME_COLUMNS, ROLE_FIELDS, SIDE_FIELDS
from builders.run.records import Record

USUAL_ID_COLUMNS = ("conversation_id", "chat_id", "session_id", "thread_id")
ID_COLUMN = re.compile(r"(?:id|idx|index|key|number|no|num)$")  # "dialogue_id", "convId"
NAMES_A_CHAT = re.compile(r"^(?:conv|chat|session|thread|dialog|episode|scene|story)")  # "dialogue", "conv_no"
NAMES_A_STEP = re.compile(r"turn|round|exchange|pair|step|message|msg|utterance|swipe|gen_|parent")  # "turn_id"
COUNTER = re.compile(r"turn|(?:turn|message|msg|utterance)[_ ]?(?:id|idx|index|number|no|num)")  # "turn", "msg_idx"
LONGEST_COUNT = 20  # digits


def split_log(records: list[Record]) -> list[tuple[Any, list[Record]]]:
    """Each chat's id, if the file gives one, and its lines in order."""
    column = id_column(records)
    chats = defaultdict[Any, list[Record]](list)
    chat_id = None
    for record in records:
        if record.fields.get(column) not in (None, ""):  # a spreadsheet may name a chat on its first line alone
            chat_id = str(record.fields[column])
        chats[chat_id].append(record)
    found = []
    for chat_id, lines in chats.items():
        for number, part in enumerate(as_counted(lines), 1):
            found.append((f"{chat_id}-{number}" if chat_id and number > 1 else chat_id, part))
    return found


def as_counted(records: list[Record]) -> list[list[Record]]:
    """Where the lines are numbered: put in order if they are shuffled, and cut wherever the count starts anew."""
    column = next(filter(COUNTER.fullmatch, records[0].fields), "")
    cells = [str(record.fields.get(column)) for record in records]
    if not all(cell.isdecimal() and len(cell) <= LONGEST_COUNT for cell in cells):
        return [records]
    counts = list(map(int, cells))
    first = min(counts)
    if sorted(counts) == list(range(first, first + len(counts))):
        by_count = dict(zip(counts, records, strict=True))
        return [[by_count[count] for count in sorted(counts)]]
    if counts[0] != first:
        return [records]
    parts = [[records[0]]]
    for (before, count), record in zip(pairwise(counts), records[1:], strict=True):
        if count == first < before:
            parts.append([])
        parts[-1].append(record)
    return parts


def id_column(records: list[Record]) -> str:
    """The column that says which chat a line is of. Empty if all are of one."""
    columns = [name for name in records[0].fields if name not in MESSAGE_FIELDS]
    for name in USUAL_ID_COLUMNS:
        if any(record.fields.get(name) is not None for record in records):
            return name
    candidates = [name for name in columns if NAMES_A_CHAT.search(name) or ID_COLUMN.search(name)]
    candidates.sort(key=lambda name: not NAMES_A_CHAT.search(name))
    candidates += [name for name in columns if name in ("title", *NAME_COLUMNS)]  # failing an id
    for name in candidates:
        if not NAMES_A_STEP.search(name) and groups_dialogues(records, name):
            return name
    return ""


def groups_dialogues(records: list[Record], column: str) -> bool:
    """Whether the column has several values, most with two sides talking. A message's or a speaker's id has not."""
    voices = defaultdict[str, set[str]](set)
    for record in records:
        voices[str(record.fields.get(column))].add(str(record.first(*ROLE_FIELDS, *SIDE_FIELDS, "name")))
    dialogues = [speakers for speakers in voices.values() if len(speakers) > 1]
    return len(voices) > 1 and 2 * len(dialogues) >= len(voices)


def shared_fields(records: list[Record]) -> dict[str, Any]:
    """The columns that describe the chat: those with one value on all of its lines."""
    shared = {name: value for name, value in records[0].fields.items() if name not in MESSAGE_FIELDS}
    for record in records[1:]:
        if not shared:
            break
        shared = {name: value for name, value in shared.items() if record.fields.get(name) in (value, None, "")}
    return shared
