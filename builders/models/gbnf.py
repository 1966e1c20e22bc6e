"""Turns a reply's shape, a regular expression, into a grammar for llama.cpp that lets the model think first."""

import re
from functools import lru_cache

# How models open and close their reasoning. No closing mark holds its first character twice.
REASONING_MARKS = {
    "<think>": "</think>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",  # Mistral
    "<|channel>thought": "<channel|>",  # Gemma 4
    "<|channel|>analysis": "final<|message|>",  # gpt-oss
}
GAP = r"[ \n]{0,4}"  # between the reasoning and the form
PIECE = re.compile(
    r"""
      (?P<set>     \[ \^? (?:\\.|[^]\\])+ \] )          # [^\n]
    | (?P<repeat>  [*+?] | \{ \d+ (?:,\d*)? \} ) \??    # {2,5}; a lazy repeat takes the same texts
    | (?P<group>   \( (?:\?:)? (?!\?) )                 # (?:
    | (?P<mark>    [)|] )
    | (?P<any>     \. )
    | (?P<literal> \\. | [^][(){}^$\\] )                # A or \.
    """,
    re.VERBOSE | re.DOTALL,
)
SET_MEMBER = re.compile(r"(\\.|.)(?:-(\\.|.))?", re.DOTALL)  # A-D or \n
NAMED_SETS = {r"\d": "0-9", r"\w": "0-9A-Za-z_", r"\s": r" \t\r\n"}
CONTROLS = {r"\n": "\n", r"\t": "\t", r"\r": "\r"}


def to_gbnf(regex: str, template: str = "<think>", prompt: str = "") -> str:
    """The grammar of a reply to `prompt`, which the model's chat template `template` has rendered.

    Only the template's own reasoning marks are allowed: a model would use any other as a way out of the form.
    Raises `ValueError` for anchors, look-arounds and back-references, which a grammar cannot express.
    """
    form = f"form ::= {_translate(regex)}"
    ending = prompt.rstrip()
    for opening, closing in REASONING_MARKS.items():
        if ending.endswith(opening):
            root = f"root ::= thought0 {GAP} form"
        elif (opening in template or closing in template) and not ending.endswith(closing):
            root = f"root ::= ({_quoted(opening)} thought0 {GAP})? form"
        else:
            continue
        return "\n".join([root, form, *_thought(closing), ""])
    return f"root ::= form\n{form}\n"


def _thought(closing: str) -> list[str]:
    """Rules for any text that ends with the first `closing`. Rule N has seen N of its characters."""
    first = _escaped(closing[0])
    rules = []
    for seen, character in enumerate(closing):
        expected = _escaped(character)
        ways = [f"[^{first}{expected}] thought0"]
        if seen:
            ways.append(f"[{first}] thought1")
        if seen + 1 < len(closing):
            ways.append(f"[{expected}] thought{seen + 1}")
        else:
            ways.append(f"[{expected}]")
        rules.append(f"thought{seen} ::= {' | '.join(ways)}")
    return rules


@lru_cache(maxsize=64)
def _translate(regex: str) -> str:
    """The two notations group, choose and repeat alike, so each piece is translated on its own."""
    words = []
    position = 0
    while position < len(regex):
        piece = PIECE.match(regex, position)
        if not piece:
            raise ValueError(f"a grammar cannot express {regex[position:]!r}")
        words.append(_word(piece))
        position = piece.end()
    return " ".join(words)


def _word(piece: re.Match[str]) -> str:
    if piece["set"]:
        return _set(piece["set"][1:-1])
    if piece["group"]:
        return "("
    if piece["any"]:
        return r"[^\n]"
    if piece["literal"] in NAMED_SETS:
        return _set(piece["literal"])
    if piece["literal"]:
        return _quoted(_character(piece["literal"]))
    return piece["repeat"] or piece["mark"]


def _set(members: str) -> str:
    written = "^" if members.startswith("^") else ""
    for first, last in SET_MEMBER.findall(members.removeprefix("^")):
        written += NAMED_SETS.get(first) or _escaped(_character(first))
        if last:
            written += f"-{_escaped(_character(last))}"
    return f"[{written}]"


def _character(written: str) -> str:
    if written in CONTROLS:
        return CONTROLS[written]
    if written.startswith("\\") and written[1].isalnum():
        raise ValueError(f"a grammar cannot express {written!r}")
    return written[-1]


def _quoted(text: str) -> str:
    return f'"{"".join(map(_escaped, text))}"'


def _escaped(character: str) -> str:
    """llama.cpp knows few escapes by name, but every character by its number."""
    if character.isalnum() or not character.isascii():
        return character
    return f"\\x{ord(character):02X}"
