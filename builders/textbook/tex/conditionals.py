"""Obeys the conditionals whose value the book itself states: `\\iffalse`, and the switches of `\\newif`."""

from builders.textbook.tex.tokens import Tokens

_NOT_CONDITIONALS = ("\\iff", "\\ifthenelse", "\\iftoggle", "\\ifbool")


class Conditionals:
    """The switches, and the conditionals whose `\\fi` is still to come."""

    def __init__(self) -> None:
        self.values = {"\\iffalse": False, "\\iftrue": True}
        self.settings: dict[str, tuple[str, bool]] = {}  # "\drafttrue" -> ("\ifdraft", True)
        self.is_obeyed: list[bool] = []

    def set(self, command: str, tokens: Tokens) -> bool:
        """If `command` declares or sets a switch, consume and record it."""
        if command == "\\newif":
            switch = tokens.word()
            self.values[switch] = False
            for value in (True, False):
                self.settings[f"\\{switch[3:]}{str(value).lower()}"] = (switch, value)
            return True
        if command in self.settings:
            switch, value = self.settings[command]
            self.values[switch] = value
            return True
        return False

    def obey(self, command: str, tokens: Tokens) -> bool:
        """If `command` belongs to a conditional of known value, consume it and the branch that is not taken."""
        if command in self.values:
            if self.values[command] or _skip_branch(tokens) == "\\else":
                self.is_obeyed.append(True)
            return True
        if _is_conditional(command):
            self.is_obeyed.append(False)
        elif command == "\\fi" and self.is_obeyed:
            return self.is_obeyed.pop()
        elif command == "\\else" and self.is_obeyed[-1:] == [True]:
            self.is_obeyed.pop()
            _skip_branch(tokens)
            return True
        return False


def _is_conditional(token: str) -> bool:
    return token.startswith("\\if") and token not in _NOT_CONDITIONALS


def _skip_branch(tokens: Tokens) -> str | None:
    """Consume up to the `\\else` or `\\fi`, and return it. If there is neither, consume nothing."""
    depth = 0
    for index in range(len(tokens.stack) - 1, -1, -1):
        token = tokens.stack[index]
        if depth == 0 and token in ("\\else", "\\fi"):
            del tokens.stack[index:]
            return token
        if _is_conditional(token):
            depth += 1
        elif token == "\\fi":
            depth -= 1
    return None
