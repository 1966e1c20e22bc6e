"""A book's own TeX macros: reading their definitions and expanding their uses. The rest stays as written."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from builders.errors import InputError

MAX_GROWTH = 20  # characters that expansion may produce for each one read, beyond a first allowance
_TOKEN = re.compile(r"\\[a-zA-Z@]{2,}+|\\[^\n]|#[1-9#]|[ \t]+|[^\W_]+|.", re.S)
_WORD = re.compile(r"\\[a-zA-Z]+")
_PROGRAM = re.compile(r"\\[a-zA-Z]*+@[a-zA-Z]|\\(?:if(?!f\b)|expandafter|csname|futurelet|mathchoice|mathpalette)")
_DEFINER = re.compile(
    r"\\(?:(?:re)?newcommand|providecommand|DeclareRobustCommand|[gex]?def|let"
    r"|DeclareMathOperator|DeclarePairedDelimiter|(?:New|Renew|Declare)DocumentCommand)(?![a-zA-Z])"
)
# A book may restyle these, but they keep their meaning.
_STRUCTURE = re.compile(r"\\(?:begin|end|item|label|(?:eq)?ref|emph|textbf|chapter|(?:sub)*section|input|index|\W)")


class Literal(str):
    """A token that is never expanded."""


class Tokens:
    """A stack of TeX tokens: the next one is at the end."""

    def __init__(self, tokens: Iterable[str], place: str) -> None:
        self.stack, self.place = list(tokens)[::-1], place

    def push(self, tokens: list[str]) -> None:
        self.stack.extend(reversed(tokens))

    def take(self, token: str) -> bool:
        """Consume `token` if it comes next, white space aside."""
        for depth in range(1, min(len(self.stack), 6) + 1):
            if self.stack[-depth] == token:
                del self.stack[-depth:]
                return True
            if self.stack[-depth].strip():
                break
        return False

    def until(self, closer: str) -> list[str]:
        taken: list[str] = []
        depth = 0
        while self.stack:
            token = self.stack.pop()
            if token == closer and depth <= 0:
                return taken
            depth += (token == "{") - (token == "}")
            taken.append(token)
        raise InputError(f"{self.place}: an argument is never closed with {closer}")

    def optional(self) -> list[str] | None:
        return self.until("]") if self.take("[") else None

    def argument(self) -> list[str]:
        while self.stack and not self.stack[-1].strip():
            self.stack.pop()
        if self.take("{"):
            return self.until("}")
        if not self.stack or self.stack[-1] == "}":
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
    return token[:1].isalpha() and token[0].isascii() and _WORD.fullmatch(before) is not None


def spell(tokens: list[str]) -> str:
    tokens = [token for token in tokens if token]
    return "".join(" " * glued(before, token) + token for before, token in zip(["", *tokens], tokens, strict=False))


@dataclass(frozen=True)
class Macro:
    body: list[str]
    arity: int = 0
    default: list[str] | None = None  # of the first argument, where that is optional
    starred: bool = False  # accepts a star and a size, which change only its looks

    @staticmethod
    def read(tokens: Tokens) -> "Macro":
        """Read `[arity][default]{body}`."""
        arity = spell(tokens.optional() or []).strip()
        default = tokens.optional()
        return Macro(tokenize(spell(tokens.argument())), int(arity) if re.fullmatch(r"\d", arity) else 0, default)

    @property
    def is_program(self) -> bool:
        return _PROGRAM.search(spell(self.body)) is not None


class Macros:
    def __init__(self) -> None:
        self.table: dict[str, Macro] = {}
        self.allowance = 500_000

    def add_mathjax(self, table: dict) -> None:
        """Add macros given as `name: body` or `name: [body, arity, default]`."""
        for name, entry in table.items():
            body, *rest = entry if isinstance(entry, list) and entry else [entry]
            options = "".join(f"[{option}]" for option in rest[:2])
            command = "\\" + str(name).lstrip("\\")
            self.table[command] = Macro.read(Tokens(tokenize(f"{options}{{{body}}}"), f"the macro {command}"))

    def define(self, command: str, tokens: Tokens) -> bool:
        """If `command` starts a definition, consume and record it."""
        if not _DEFINER.fullmatch(command):
            return False
        star = "*" * tokens.take("*")
        name = tokens.word()
        macro: Macro | None
        if command == "\\let":
            tokens.take("=")
            other = tokens.word()
            if other == "\\relax":
                self.table.pop(name, None)
            macro = None if other == "\\relax" else self.table.get(other, Macro([Literal(other)]))
        elif command.endswith("def"):
            parameters = spell(tokens.until("{")).strip()
            macro = Macro(tokenize(spell(tokens.until("}"))), parameters.count("#"))
            macro = macro if re.fullmatch(r"(?:#\d)*", parameters) else None
        elif command == "\\DeclareMathOperator":
            macro = Macro(tokenize(f"\\operatorname{star}{{{tokens.word()}}}"))
        elif command == "\\DeclarePairedDelimiter":
            macro = Macro(tokenize(f"\\left{tokens.word()} #1 \\right{tokens.word()}"), 1, starred=True)
        elif command.endswith("DocumentCommand"):
            signature = re.fullmatch(r"(?:O\{([^{}]*)\})?(m*)", tokens.word().replace(" ", ""))
            body, macro = tokenize(tokens.word()), None
            if signature:
                default = None if signature[1] is None else tokenize(signature[1])
                macro = Macro(body, len(signature[2]) + (default is not None), default)
        else:
            macro = Macro.read(tokens)
        kept = _STRUCTURE.fullmatch(name) or (command == "\\providecommand" and name in self.table)
        if macro and name.startswith("\\") and not kept and not macro.is_program:
            self.table[name] = macro
        return True

    def use(self, name: str, tokens: Tokens) -> bool:
        """If `name` is one of the book's macros, replace it and its arguments with its body."""
        if isinstance(name, Literal) or not (macro := self.table.get(name)):
            return False
        if macro.starred and not tokens.take("*"):
            tokens.optional()
        arguments = []
        if macro.default is not None:
            given = tokens.optional()
            arguments.append(macro.default if given is None else given)
        arguments += [tokens.argument() for _ in range(macro.arity - len(arguments))]
        values = {f"#{number}": value for number, value in enumerate(arguments, 1)} | {"##": ["#"]}
        for token in reversed(macro.body or [""]):
            value = values.get(token, [token])
            self.allowance -= 1 + sum(map(len, value))
            if self.allowance < 0:
                raise InputError(f"{tokens.place}: {name} expands without end. Does it refer to itself?")
            tokens.push(value)
        return True

    def expand(self, formula: str, place: str) -> str:
        if not self.table and not _DEFINER.search(formula):
            return formula
        self.allowance += MAX_GROWTH * len(formula)
        tokens, expanded = Tokens(tokenize(formula), place), []
        while tokens.stack:
            token = tokens.stack.pop()
            if not (token.startswith("\\") and (self.define(token, tokens) or self.use(token, tokens))):
                expanded.append(token)
        return spell(expanded)
