"""Finds the commands in passages that are neither the book's own nor standard LaTeX."""

import re
from functools import cache

from latex2mathml import commands
from latex2mathml.symbols_parser import convert_symbol
from pylatexenc import latex2text

from builders.textbook.markup.verbatim import VERBATIM
from builders.textbook.types import Passage

_COMMAND = re.compile(r"\\(?:[a-zA-Z]+|.)")
_TEXT_COMMANDS = latex2text.get_default_latex_context_db()
_OTHER_STANDARD = re.compile(  # those that the two libraries lack
    r"\\(?:begin|end|tag|notag|nonumber|intertext|substack|[bB]igg?[lrm]?|(?:no)?limits|[lr][vV]ert|[hv]phantom|cline"
    r"|math(?:op|bin|rel|scr|frak|clap)|x(?:left|right)arrow|boldsymbol|bm|qedhere|dots[bcimo]|coloneqq|operatorname"
    r"|textsu(?:b|per)script|ce|pmb|lt|gt)"
)


def unknown_commands(passages: list[Passage]) -> dict[str, str]:
    """Each such command, with the place of the first passage that uses it."""
    used: dict[str, str] = {}
    for passage in passages:
        if "\\" in passage.text:
            without_code = VERBATIM.sub(lambda match: "" if match["code"] else match[0], passage.text)
            for command in _COMMAND.findall(without_code):
                used.setdefault(command, passage.source)
    return {command: place for command, place in used.items() if not _is_standard(command)}


def _is_standard(command: str) -> bool:
    if not command[1].isalpha() or command in _maths_commands() or _OTHER_STANDARD.fullmatch(command):
        return True
    return bool(convert_symbol(command) or _TEXT_COMMANDS.get_macro_spec(command[1:]))


@cache
def _maths_commands() -> set[str]:
    known: set[str] = set()
    for name, value in vars(commands).items():
        if name.isupper() and isinstance(value, str):
            known.add(value)
        elif name.isupper() and isinstance(value, list | tuple | dict):
            known.update(value)
    return known
