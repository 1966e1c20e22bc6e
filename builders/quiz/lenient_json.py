"""Reads JSON as models write it: among prose, with trailing commas, and with LaTeX that is not escaped."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from builders.quiz.escapes import repair
from builders.quiz.latex import commands
from builders.text import well_formed

START = re.compile(r'\{\s*+"|\[\s*+(?:"|\{\s*+")')  # {" or [" or [{"
TOKEN = re.compile(
    r"""
    "(?P<string>(?:[^"\\]|\\.|"(?!\s*+(?:[,:}\]]|\Z)))*+)"  # a quote that no punctuation follows is part of the text
    | (?P<trailing_comma>,(?=\s*+[}\]]))
    | (?P<opens>[{\[])
    | (?P<closes>[}\]])
    | (?P<unclosed>")
    """,
    re.S | re.X,
)
WITHOUT_STRINGS = re.compile(r"(?:```\w*+)?\s*+(\{\s*\}|\[[^\[\]{}]*\])\s*(?:```)?")  # {} or [1, 2]
ESCAPE_OR_QUOTE = re.compile(r'\\(u[0-9a-fA-F]{4}|[a-zA-Z]+|.)|"', re.S)
JSON_ESCAPE = re.compile(r'["\\/bfnrt]|u[0-9a-fA-F]{4}')
UNESCAPED_BEGIN = re.compile(r"(?<!\\)\\begin\{")
ROW_BREAK_AND_COMMAND = re.compile(r"(?<!\\)\\\\\\(?=[a-zA-Z]{2})")  # \\\alpha
BACKSLASH = "\\\\"  # as JSON spells it


def json_values(reply: str) -> Iterator[Any]:
    """Each top-level JSON object or list in a model's reply. Raises ValueError on reaching one that is cut off."""
    position = 0
    while start := START.search(reply, position):
        source, position = _valid_json(reply, start.start())
        with suppress(ValueError, RecursionError):
            yield json.loads(source)


def loads(reply: str) -> Any:
    """The longest JSON object or list in a reply, or its last revision. Raises ValueError if absent or cut off."""
    latest_first = list(json_values(reply))[::-1]
    if not latest_first:
        bare = WITHOUT_STRINGS.fullmatch(reply.strip())
        if not bare:
            raise ValueError("the reply holds no readable JSON")
        return json.loads(bare[1])
    longest = max(latest_first, key=lambda value: len(str(value)))
    if isinstance(longest, dict):
        for value in latest_first:
            if isinstance(value, dict) and value.keys() & longest.keys():
                return value
    return longest


def _valid_json(reply: str, position: int) -> tuple[str, int]:
    """The value that opens at `position`, with its strings mended and no trailing commas, and where it ends."""
    parts = []
    depth = 0
    for token in TOKEN.finditer(reply, position):
        parts.append(reply[position : token.start()])
        position = token.end()
        if token.lastgroup == "unclosed":
            break
        if token.lastgroup == "string":
            parts.append(json.dumps(_decoded(token["string"])))
        elif token.lastgroup == "opens":
            parts.append(token[0])
            depth += 1
        elif token.lastgroup == "closes":
            parts.append(token[0])
            depth -= 1
        if depth == 0:
            return "".join(parts), position
    raise ValueError("the JSON in the reply is cut off")


def _decoded(body: str) -> str:
    verbatim = bool(UNESCAPED_BEGIN.search(body))  # not escaped at all, so `\\` is a row break
    if verbatim:
        body = ROW_BREAK_AND_COMMAND.sub(lambda _: BACKSLASH * 2 + "\\", body)

    def escaped(match: re.Match[str]) -> str:
        name = match[1] or '"'
        if name == "\\" and verbatim and not body.startswith("\\", match.end()):
            return BACKSLASH * 2
        if JSON_ESCAPE.match(name) and not _is_command(name):
            return "\\" + name
        return BACKSLASH + name

    return well_formed(repair(json.loads(f'"{ESCAPE_OR_QUOTE.sub(escaped, body)}"', strict=False)))


def _is_command(name: str) -> bool:
    """No model means a backspace or a form feed. Newlines and tabs that are in doubt are left to `repair`."""
    if name.startswith("n"):
        return len(name) > 2 and name in commands()
    return len(name) > 1 and name[0] in "bf"
