"""Consumes what is no text and has no plain arguments: bare lengths and drawings."""

import re

from builders.textbook.tex.macros import Macros
from builders.textbook.tex.tokens import Tokens, spell

_UNIT = r"(?:pt|mm|cm|in|em|ex|mu|fill?|\\[a-z]+)"
_LENGTH = re.compile(rf" ?=? ?-?[\d.]* ?{_UNIT}(?: (?:plus|minus) ?[\d.]+ ?{_UNIT})*")  # "=2pt plus 1pt"
_MOST_LENGTH_TOKENS = 16
_MOST_TIKZ_TOKENS = 2000


def skip_length(tokens: Tokens) -> None:
    ahead = tokens.stack[: -_MOST_LENGTH_TOKENS - 1 : -1]
    length = _LENGTH.match("".join(ahead))
    left = length.end() if length else 0
    while left > 0:
        left -= len(tokens.stack.pop())


def skip_tikz(tokens: Tokens) -> None:
    tokens.optional()
    if tokens.group() is None:
        tokens.until(";", within=_MOST_TIKZ_TOKENS)


def raw_content(name: str, tokens: Tokens, macros: Macros) -> list[str] | None:
    """Consume an environment unexpanded. If it does not end within its section, consume nothing."""
    closer = f"\\end{{{name}}}"
    content: list[str] = []
    depth = 0
    while tokens.stack and tokens.peek() not in ("\\chapter", "\\section"):
        token = tokens.stack.pop()
        if token not in ("\\begin", "\\end"):
            content.append(token)
            continue
        other = tokens.word()
        written = f"{token}{{{other}}}"
        if written == closer and not depth:
            return content
        if written == closer:
            depth -= 1
        elif other == name:
            depth += 1
        own = macros.table.get(written)
        if own and closer in spell(own.body):  # one of the book's environments ends it
            macros.use(written, tokens)
        else:
            content += [token, "{", other, "}"]
    tokens.push(content)
    return None
