"""Finds the commands in passages that are neither the book's own nor standard LaTeX."""

import re

from latex2mathml import commands
from latex2mathml.symbols_parser import convert_symbol
from pylatexenc import latex2text

from builders.textbook.inline import VERBATIM
from builders.textbook.types import Passage

_TEXT_COMMANDS = latex2text.get_default_latex_context_db()
_OTHERS = re.compile(
    r"\\(?:begin|end|tag|notag|nonumber|intertext|substack|[bB]igg?[lrm]?|(?:no)?limits|[lr][vV]ert|[hv]phantom|cline"
    r"|math(?:op|bin|rel|scr|frak|clap)|x(?:left|right)arrow|boldsymbol|bm|qedhere|dots[bcimo]|coloneqq|operatorname"
    r"|textsu(?:b|per)script)"
)


def unknown_commands(passages: list[Passage]) -> dict[str, str]:
    """Each such command, with the place of the first passage that uses it."""
    used: dict[str, str] = {}
    for passage in passages:
        text = VERBATIM.sub(lambda match: "" if match["code"] else match[0], passage.text)
        for command in re.findall(r"\\(?:[a-zA-Z]+|.)", text):
            used.setdefault(command, passage.source)
    tables = [[value] if isinstance(value, str) else value for name, value in vars(commands).items() if name.isupper()]
    standard = {name for table in tables if isinstance(table, list | tuple | dict) for name in table}
    return {
        command: place
        for command, place in used.items()
        if command[1].isalpha() and command not in standard and not _OTHERS.fullmatch(command)
        if not convert_symbol(command) and not _TEXT_COMMANDS.get_macro_spec(command[1:])
    }
