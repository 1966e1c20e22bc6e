"""A book's own TeX macros: reading their definitions and expanding their uses. The rest stays as written."""

import re
from dataclasses import dataclass

from builders.errors import InputError
from builders.textbook.tex import units
from builders.textbook.tex.tokens import Literal, Tokens, spell, tokenize

FIRST_ALLOWANCE = 500_000  # characters that expansion may produce
MAX_GROWTH = 20  # more for each character read
_PROGRAM = re.compile(  # "\@ifstar", "\ifx": what only TeX itself could run
    r"\\[a-zA-Z]*+@[a-zA-Z]|\\(?:if(?!f\b)|expandafter|csname|futurelet|mathchoice|mathpalette)"
)
_DEFINER = re.compile(
    r"\\(?:(?:re)?newcommand|providecommand|DeclareRobustCommand|[gex]?def|let"
    r"|DeclareMathOperator|DeclarePairedDelimiter|(?:New|Renew|Declare)DocumentCommand)(?![a-zA-Z])"
)
# A book may restyle these, but they keep their meaning.
_STRUCTURE = re.compile(r"\\(?:begin|end|item|label|(?:eq)?ref|emph|textbf|chapter|(?:sub)*section|input|index|\W)")
_PLAIN_PARAMETERS = re.compile(r"(?:#\d)*")  # of \def: "#1#2"
_SIGNATURE = re.compile(r"(?:O\{(?P<default>[^{}]*)\})?(?P<required>m*)")  # of xparse: "O{n}mm"


@dataclass(frozen=True)
class Macro:
    """What a command stands for."""

    body: list[str]
    arity: int = 0
    default: list[str] | None = None  # of the first argument, where that is optional
    starred: bool = False  # accepts a star and a size, which change only its looks

    @staticmethod
    def read(tokens: Tokens) -> Macro:
        """Read `[arity][default]{body}`."""
        arity = spell(tokens.optional()).strip()
        default = tokens.optional()
        body = tokenize(spell(tokens.argument()))
        return Macro(body, int(arity) if arity in tuple("123456789") else 0, default)

    @staticmethod
    def read_xparse(tokens: Tokens) -> Macro | None:
        """Read `{signature}{body}`."""
        signature = _SIGNATURE.fullmatch(tokens.word().replace(" ", ""))
        body = tokenize(tokens.word())
        if not signature:
            return None
        required = len(signature["required"])
        if signature["default"] is None:
            return Macro(body, required)
        return Macro(body, required + 1, tokenize(signature["default"]))

    @property
    def is_program(self) -> bool:
        return _PROGRAM.search(spell(self.body)) is not None

    @property
    def required(self) -> int:
        if self.default is None:
            return self.arity
        return self.arity - 1

    def arguments(self, tokens: Tokens) -> list[list[str]]:
        if self.starred and not tokens.take("*"):
            tokens.optional()
        arguments = []
        if self.default is not None:
            given = tokens.optional()
            arguments.append(self.default if given is None else given)
        return arguments + [tokens.argument() for _ in range(self.required)]


class Macros:
    """The macros that are defined so far."""

    def __init__(self) -> None:
        self.table: dict[str, Macro] = {}
        self.allowance = FIRST_ALLOWANCE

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
        starred = tokens.take("*")
        name = tokens.word()
        macro = self._alias(name, tokens) if command == "\\let" else _read_definition(command, starred, tokens)
        is_kept = _STRUCTURE.fullmatch(name) or (command == "\\providecommand" and name in self.table)
        if macro and name.startswith("\\") and not is_kept and not macro.is_program:
            self.table[name] = macro
        return True

    def use(self, name: str, tokens: Tokens) -> bool:
        """If `name` is one of the book's macros, replace it and its arguments with its body."""
        macro = self.table.get(name)
        if not macro or isinstance(name, Literal):
            return False
        self.substitute(name, macro, macro.arguments(tokens), tokens)
        return True

    def substitute(self, name: str, macro: Macro, arguments: list[list[str]], tokens: Tokens) -> None:
        values = {f"#{number}": value for number, value in enumerate(arguments, 1)}
        values["##"] = ["#"]
        for token in reversed(macro.body or [""]):
            value = values.get(token, [token])
            self.allowance -= 1 + sum(map(len, value))
            if self.allowance < 0:
                raise InputError(f"{tokens.place}: {name} expands without end. Does it refer to itself?")
            tokens.push(value)

    def expand(self, formula: str, place: str) -> str:
        if not self.table and not _DEFINER.search(formula) and not units.COMMAND.search(formula):
            return formula
        self.allowance += MAX_GROWTH * len(formula)
        tokens = Tokens(tokenize(formula), place)
        expanded = []
        while tokens.stack:
            token = tokens.stack.pop()
            if not token.startswith("\\"):
                expanded.append(token)
            elif not self.define(token, tokens) and not self.use(token, tokens):
                expanded.append(units.read(token, tokens, in_maths=True) or token)
        return spell(expanded)

    def _alias(self, name: str, tokens: Tokens) -> Macro | None:
        tokens.take("=")
        other = tokens.word()
        if other == "\\relax":
            self.table.pop(name, None)
            return None
        return self.table.get(other, Macro([Literal(other)]))


def _read_definition(command: str, starred: bool, tokens: Tokens) -> Macro | None:
    if command.endswith("def"):
        parameters = spell(tokens.until("{")).strip()
        body = tokenize(spell(tokens.until("}")))
        if not _PLAIN_PARAMETERS.fullmatch(parameters):
            return None
        return Macro(body, parameters.count("#"))
    if command == "\\DeclareMathOperator":
        star = "*" if starred else ""
        return Macro(tokenize(f"\\operatorname{star}{{{tokens.word()}}}"))
    if command == "\\DeclarePairedDelimiter":
        return Macro(tokenize(f"\\left{tokens.word()} #1 \\right{tokens.word()}"), arity=1, starred=True)
    if command.endswith("DocumentCommand"):
        return Macro.read_xparse(tokens)
    return Macro.read(tokens)
