"""Mends the damage that JSON's escapes do to LaTeX: too many backslashes, or too few."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from builders.quiz.latex import commands, maths_spans, without_maths
from builders.text import well_formed

CONTROLS = {"\a": "a", "\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t", "\v": "v"}
CONTROL = re.compile(r"([\a\b\f\n\r\t\v])([a-zA-Z]+)")
ENVIRONMENT = re.compile(
    r"(?<!\\)\\++(?:(begin|end)\{(?=\w{0,9}(?:matrix|array|cases|align|gather|split|tabular|multline))"
    r"|substack\{(?:[^{}]|\{[^{}]*+\})*+\})"
)
# Code, string literals, Windows paths and a `\n` that is talked about are matched so as to be left alone.
RUN = re.compile(
    r"```[^`\n]*+\n(?:[^`]|`(?!``))*+```|(?<!`)`[^`\n]++`"
    r"""|(?:(?<=[(\[=])|(?<=[=+] )|(?<=['"], ))[bfr]?(?:'[^'$\n]{1,80}+'|"[^"$\n]{1,80}+")(?!\w)"""
    r"""|(?<![\w'"])['"]\w{0,20}+(?:\\[nrt]\w{0,20}+){1,9}+['"]"""
    r"|\b[C-Z]:(?!\\n[^a-z])(?:\\[\w.-]++(?: [A-Z]\w*+(?=\\))?)++|(?<=[a-z] )\\n(?= [a-z]{2}|[?,])"
    r"|(\\++)([a-zA-Z]*)"
)
LOST_ROW_BREAK = re.compile(r"(?<![\\,])(?<!, )\\(?=[\d\n-]|[a-z](?![a-zA-Z{])|(?<= \\) (?!\s*+\\text))")
FUNCTIONS = {"sin", "cos", "tan", "log", "exp", "det", "max", "min"}  # may begin a row without a backslash

JSON_START = re.compile(r'\{\s*+"|\[\s*+(?:"|\{\s*+")')
# A quotation mark that no punctuation follows is one that the model forgot to escape.
JSON_TOKEN = re.compile(r'"((?:[^"\\]|\\.|"(?!\s*+(?:[,:}\]]|\Z)))*+)"|,(?=\s*+[}\]])|[{}\[\]"]', re.S)
JSON_ESCAPE = re.compile(r'\\(u[0-9a-fA-F]{4}|[a-zA-Z]+|.)|"', re.S)


def repair(text: str) -> str:
    """Mend a decoded string. Healthy text comes back unchanged."""
    if re.fullmatch(r"(?:\\++[nrt])++", text):  # an option that is an escape sequence
        return text
    for _ in range(8):  # one mend can uncover another, as when `\\(` becomes the start of maths
        text, before = _mend_backslashes(_mend_controls(text)), text
        if text == before:
            break
    return text


def _mend_controls(text: str) -> str:
    if not CONTROL.search(text):
        return text
    prose = without_maths(text)
    # In maths that is laid out over lines, a line may well begin with e, i or u.
    one_line = {
        at
        for start, end in maths_spans(text)[0]
        if not re.search(r"^\$\$|^\\\[|\n(?![a-z])|egin\{|=.*\n[eiu][^=\n]*=", text[start:end][:1000])
        for at in range(start, end)
    }

    def mend(match: re.Match[str]) -> str:
        control, rest, at = match[1], match[2], match.start()
        name = CONTROLS[control] + rest
        if control == "\b":
            sure = True
        elif control == "\n":
            sure = at in one_line if len(rest) == 1 else prose[at] == "$" or name in ("nabla", "notin")
        else:
            sure = control != "\t" or prose[at] == "$" or text[at - 1 : at] == " " or len(rest) > 2
        return "\\" + name if sure and (control == "\b" or name in commands()) else match[0]

    return CONTROL.sub(mend, text)


def _mend_backslashes(text: str) -> str:
    if "\\" not in text:
        return text
    runs = [(len(slashes), word) for slashes, word in RUN.findall(text)]
    doubled = any(count % 2 == 0 and word in commands() for count, word in runs)
    has_newlines = doubled and any(count % 2 and word[:1] == "n" and word not in commands() for count, word in runs)
    over_escaped = doubled or not any(count == 1 and word in commands() for count, word in runs)

    def mend(piece: str, rows: bool) -> str:
        rows_doubled, has_doubled_breaks = piece.startswith("\\" * 2), "\\" * 4 in piece

        def mend_run(match: re.Match[str]) -> str:
            if not match[1]:
                return match[0]
            count, word, following = len(match[1]), match[2], piece[match.end() : match.end() + 1]
            known = word in commands()
            if count % 2 and word == "r" and piece.startswith(r"\n", match.end()):
                return match[1][1:]
            if count % 2 and word[:1] == "n" and (not known or (has_newlines and len(word) == 2)):
                return match[1][1:] + "\n" + word[1:]
            if count == 1:
                return match[0]
            if not rows:
                is_command = known or (len(word) > 1 and (doubled or following == "{"))
                is_sign = not word and following != "" and following in "{}()[]|%$&_#,;!" + " " * doubled
                if count % 2 == 0 and (is_command or (is_sign and over_escaped)):
                    return "\\" + word if count == 2 or following != " " or word else "\\\\"
                return match[0]
            takes_backslash = len(word) > 1 or (not word and following != "" and following in "{}|,;!%")
            if count % 2:
                return "\\" * (3 if takes_backslash else 2) + word
            if count == 2 and rows_doubled:
                is_space = following == " " and has_doubled_breaks and piece.endswith((",", ", "), 0, match.start())
                return (
                    "\\" * (1 if known or len(word) > 3 or (not word and (takes_backslash or is_space)) else 2) + word
                )
            if count == 2:
                return "\\" * (1 if known and len(word) > 2 and word not in FUNCTIONS else 2) + word
            if known and word in ("begin", "end") and count % 4 == 0:
                return "\\" + word
            return "\\" * (3 if takes_backslash and count % 4 else 2) + word

        mended = RUN.sub(mend_run, piece)
        return LOST_ROW_BREAK.sub(r"\\\\", mended) if rows and "\\\\" not in mended else mended

    return "".join(mend(piece, rows) for piece, rows in _split_at_environments(text))


def _split_at_environments(text: str) -> list[tuple[str, bool]]:
    """The text in pieces, each with whether it is an environment, where two backslashes can be a row break."""
    pieces, depth, start = [], 0, 0
    for mark in ENVIRONMENT.finditer(text):
        is_end = mark[1] == "end"
        if depth == 0 and not is_end:
            pieces.append((text[start : mark.start()], False))
            start = mark.start()
        if depth or not is_end:
            depth += (mark[1] == "begin") - is_end
            if depth == 0:
                pieces.append((text[start : mark.end()], True))
                start = mark.end()
    return [*pieces, (text[start:], depth > 0)]


def json_values(reply: str) -> Iterator[Any]:
    """Each top-level JSON object or list in a model's reply. Raises ValueError on reaching one that is cut off."""
    position = 0
    while start := JSON_START.search(reply, position):
        source, position = _valid_json(reply, start.start())
        with suppress(ValueError, RecursionError):
            yield json.loads(source)


def loads(reply: str) -> Any:
    """The longest JSON object or list in a reply, or its last revision. Raises ValueError if absent or cut off."""
    if found := list(json_values(reply))[::-1]:
        longest = max(found, key=lambda value: len(str(value)))
        keys = longest.keys() if isinstance(longest, dict) else set()
        return next((value for value in found if isinstance(value, dict) and value.keys() & keys), longest)
    if bare := re.fullmatch(r"(?:```\w*+)?\s*+(\{\s*\}|\[[^\[\]{}]*\])\s*(?:```)?", reply.strip()):
        return json.loads(bare[1])
    raise ValueError("the reply holds no readable JSON")


def _valid_json(reply: str, position: int) -> tuple[str, int]:
    """The value that opens at `position`, with its strings mended and no trailing commas, and where it ends."""
    parts, depth = [], 0
    for token in JSON_TOKEN.finditer(reply, position):
        if token[0] == '"':
            break
        parts += [reply[position : token.start()], token[0].strip(",") if token[1] is None else _string(token[1])]
        position = token.end()
        depth += (token[0] in "{[") - (token[0] in "}]")
        if depth == 0:
            return "".join(parts), position
    raise ValueError("the JSON in the reply is cut off")


def _string(body: str) -> str:
    verbatim = bool(re.search(r"(?<!\\)\\begin\{", body))  # not escaped at all, so `\\` is a row break

    def escape(match: re.Match[str]) -> str:
        name = match[1] or '"'
        if name == "\\" and verbatim and body[match.end() : match.end() + 1] != "\\":
            return "\\\\" * 2
        is_command = len(name) > 1 and (name[0] in "bf" or (name[0] == "n" and len(name) > 2 and name in commands()))
        is_escape = name[0] in '"\\/bfnrt' or re.fullmatch("u[0-9a-fA-F]{4}", name)
        return "\\" + name if is_escape and not is_command else "\\\\" + name

    body = re.sub(r"(?<!\\)\\\\\\(?=[a-zA-Z]{2})", r"\\\\\\\\\\", body) if verbatim else body
    return json.dumps(well_formed(repair(json.loads(f'"{JSON_ESCAPE.sub(escape, body)}"', strict=False))))
