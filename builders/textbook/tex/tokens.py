"""TeX's tokens, and the ways in which a command takes its arguments from them."""

import re
from collections.abc import Iterable

# A command, a parameter, a run of spaces, a word, or one character.
_TOKEN = re.compile(r"\\[a-zA-Z@]{2,}+|\\[^\n]|#[1-9#]|[ \t]+|[^\W_]+|.", re.S)
_COMMAND_WORD = re.compile(r"\\[a-zA-Z]+")
_LONGEST_OPTION = 3000  # tokens
_MOST_SPACES = 6  # tokens of white space before an argument


class Literal(str):
    """A token that is never expanded."""


class Tokens:
    """A stack of tokens: the next one is at the end."""

    def __init__(self, tokens: Iterable[str], place: str) -> None:
        self.stack = list(tokens)[::-1]
        self.place = place

    def push(self, tokens: list[str]) -> None:
        self.stack.extend(reversed(tokens))

    def peek(self) -> str:
        if not self.stack:
            return ""
        return self.stack[-1]

    def take(self, token: str) -> bool:
        """Consume `token` if it comes next, white space aside."""
        for depth in range(1, min(len(self.stack), _MOST_SPACES) + 1):
            if self.stack[-depth] == token:
                del self.stack[-depth:]
                return True
            if self.stack[-depth].strip():
                break
        return False

    def until(self, closer: str, within: int | None = None) -> list[str] | None:
        """Consume the tokens up to `closer`. If the group or the text ends first, consume nothing."""
        depth = 0
        furthest = max(0, len(self.stack) - within) if within else 0
        for index in reversed(range(furthest, len(self.stack))):
            token = self.stack[index]
            if token == closer and depth == 0:
                taken = self.stack[:index:-1]
                del self.stack[index:]
                return taken
            if token == "{":
                depth += 1
            elif token == "}":
                depth -= 1
            if depth < 0:
                break
        return None

    def between(self, opener: str, closer: str, within: int | None = None) -> list[str] | None:
        if not self.take(opener):
            return None
        inside = self.until(closer, within)
        if inside is None:
            self.stack.append(opener)
        return inside

    def optional(self) -> list[str] | None:
        return self.between("[", "]", within=_LONGEST_OPTION)

    def group(self) -> list[str] | None:
        return self.between("{", "}")

    def argument(self) -> list[str]:
        while self.stack and not self.stack[-1].strip():
            self.stack.pop()
        if self.peek() == "{":
            return self.group() or []
        if self.peek() in ("", "}"):
            return []
        token = self.stack.pop()
        if token.isalnum() and len(token) > 1:  # \frac12 takes one character at a time
            self.stack.append(token[1:])
            return [token[0]]
        return [token]

    def word(self) -> str:
        return spell(self.argument()).strip()


def tokenize(text: str) -> list[str]:
    return _TOKEN.findall(text)


def glued(before: str, token: str) -> bool:
    """Whether `token` would read as part of the command before it."""
    return before[:1] == "\\" and token[:1].isalpha() and token[0].isascii() and bool(_COMMAND_WORD.fullmatch(before))


def spell(tokens: list[str] | None) -> str:
    parts = [""]
    for token in filter(None, tokens or []):
        if glued(parts[-1], token):
            parts.append(" ")
        parts.append(token)
    return "".join(parts)
