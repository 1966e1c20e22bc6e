"""Turns one TeX file into tokens: without comments, with its code sealed, and with its braces balanced."""

import re
from collections.abc import Collection
from pathlib import Path

from builders.textbook.folder import Folder
from builders.textbook.marks import BROKEN_MARKUP
from builders.textbook.tex.tokens import tokenize

CODE_ENVIRONMENTS = ("verbatim", "lstlisting", "minted", "Verbatim", "alltt")
CODE_DECLARATION = re.compile(r"\\(?:lstnewenvironment|DefineVerbatimEnvironment)\s*\{(\w+)\}")
_VERB = r"\\(?:verb\*?|lstinline)(?P<bar>[^a-zA-Z\s\[{])(?P<verb>[^\n]{0,200}?)(?P=bar)"  # "\verb|x|"
_BRACED_CODE = r"\\(?:lstinline|mintinline\{\w+\})\{(?P<braced>[^{}\n]*+)\}"
_URL = r"\\(?:url|href)\{[^{}\n]*+\}"
_BARE_PERCENT = re.compile(r"(?<!\\)%")
_END_OF_INPUT = re.compile(r"(?m)\\end\{document\}|^\\endinput\b")
_COMMENTED = "\0"  # stands where a comment has swallowed the end of its line


class Break(str):
    """A token that also says where the text after it stands, and which files are open there."""

    place: str
    chain: tuple[Path, ...]

    @staticmethod
    def at(text: str, place: str, chain: tuple[Path, ...]) -> Break:
        token = Break(text)
        token.place = place
        token.chain = chain
        return token


def sealed(code: str) -> str:
    """In hexadecimal, code passes through expansion and the parser untouched."""
    return f"\\bookcode{{{code.encode().hex()}}}"


def file_tokens(text: str, chain: tuple[Path, ...], folder: Folder, code_environments: Collection[str]) -> list[str]:
    """The tokens of the last file of `chain`, with a `Break` before each line."""
    name = folder.name(chain[-1])
    text = _END_OF_INPUT.split(_defused(text, name, folder, code_environments))[0]
    tokens: list[str] = []
    ending = ""
    for number, line in enumerate(text.split("\n"), 1):
        if number > 1 and not line.strip():  # a comment does not swallow the blank line after it
            ending = "\n"
        tokens.append(Break.at(ending, f"{name}:{number}", chain))
        tokens += tokenize(line.lstrip().removesuffix(_COMMENTED))
        ending = "" if line.endswith(_COMMENTED) else "\n"
    return _balanced(tokens, folder)


def _defused(text: str, name: str, folder: Folder, code_environments: Collection[str]) -> str:
    names = "|".join([*code_environments, "comment"])
    environment = (
        rf"\\begin\{{(?P<name>{names})\}}(?P<code>(?:(?!\\(?:begin|end)\{{(?P=name)\}}).)*+)\\end\{{(?P=name)\}}"
    )
    unclosed = rf"\\begin\{{(?P<unclosed>{names})\}}(?:(?!\n\n).)*+"
    unparsed = re.compile("|".join([environment, unclosed, _VERB, _BRACED_CODE, _URL, r"\\.", "%[^\n]*"]), re.S)

    def defuse(match: re.Match[str]) -> str:
        lines = f"{_COMMENTED}\n" * match[0].count("\n")
        if match["unclosed"]:
            if f"\\end{{{match['unclosed']}}}" in text[match.start() :]:  # half of a definition
                return match[0]
            number = text.count("\n", 0, match.start()) + 1
            folder.note(f"{name}:{number}", f"\\begin{{{match['unclosed']}}} is never closed")
            return BROKEN_MARKUP + lines
        if match["name"] == "comment":
            return lines
        code = match["code"] or match["verb"] or match["braced"]
        if code:
            return sealed(code) + lines
        if match[0].startswith("%"):
            return _COMMENTED
        return _BARE_PERCENT.sub(r"\\%", match[0])

    return unparsed.sub(defuse, text)


def _balanced(tokens: list[str], folder: Folder) -> list[str]:
    """Drop a brace that has no partner. One that opens an argument is closed with its paragraph instead."""
    opened: list[tuple[int, str]] = []
    place = ""
    for index, token in enumerate(tokens):
        if isinstance(token, Break):
            place = token.place
        elif token == "{":
            opened.append((index, place))
        elif token == "}" and opened:
            opened.pop()
        elif token == "}":
            folder.note(place, "} closes nothing")
            tokens[index] = ""
    for index, place in reversed(opened):
        folder.note(place, "{ is never closed")
        if tokens[index - 1].startswith(("\\", "}", "]", "_", "^")):
            end = _paragraph_end(tokens, index + 1)
            tokens[end:end] = ["}", BROKEN_MARKUP]
        else:
            tokens[index] = ""
    return tokens


def _paragraph_end(tokens: list[str], start: int) -> int:
    depth = 0
    for index in range(start, len(tokens)):
        token = tokens[index]
        if depth <= 0 and (token == "\\end" or tokens[index : index + 2] == ["\n", "\n"]):
            return index
        if token in ("{", "\\begin"):
            depth += 1
        elif token in ("}", "\\end"):
            depth -= 1
    return len(tokens)
