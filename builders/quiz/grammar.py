"""The line format as a regular expression, to which a back end can hold the generator.

A small model that may write any further line rambles on and never reaches the next field. So a text goes on only with
lines that are set off from prose, and a stem with prose only until it has asked its question.
"""

import re

LINE = r"[^\n]+\n"
SET_OFF = r"([^A-Z(*#<\n]|\([^Aa\n]|[IV]+[.)])[^\n]*"  # a line of code, a table, a formula or a list
CODE = r"```[^`\n]*\n(([^`\n][^\n]*)?\n)+```"
LABELS = ("A.", "B.", "C.", "D.", "A)", "A:", "(A", "Question", "Explanation", "Tags", "Answer")


def shape(fewest: int, most: int) -> str:
    prose = _text_without(LABELS)
    stem = rf"[^\n]+(\n{{1,3}}{SET_OFF}|[^? \n]\n{{1,3}}{prose})*\n\n?"
    option = rf"({CODE}|[^\n]+(\n{SET_OFF})*(\n{CODE})?)\n"
    return _questions(stem, option, fewest, most)


def one_line_shape(fewest: int, most: int) -> str:
    """The shape under which release 0.1.0 journalled its replies."""
    return _questions(LINE, LINE, fewest, most)


def _questions(stem: str, option: str, fewest: int, most: int) -> str:
    options = "".join(rf"{letter}\. {option}" for letter in "ABCD")
    block = rf"Question: {stem}{options}Explanation: {LINE}Tags: {LINE}Answer: [A-D]"
    return rf"{block}(\n\n{block}){{{fewest - 1},{most - 1}}}\n?"


def _text_without(starts: tuple[str, ...]) -> str:
    """Some text on one line that has none of these starts. Grammar engines have no look-ahead, so it is spelled out."""
    firsts = list(dict.fromkeys(start[0] for start in starts))
    branches = [rf"[^{''.join(firsts)}\n][^\n]*"]
    for first in firsts:
        rests = tuple(start[1:] for start in starts if start[0] == first)
        if all(rests):
            branches.append(f"{re.escape(first)}{_text_without(rests)}?")
    return f"({'|'.join(branches)})"
