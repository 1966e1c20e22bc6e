"""The line format as a regular expression, to which a back end can hold the generator."""

import re

LINE = r"[^\n]+\n"
LABELS = ("A. ", "B. ", "C. ", "D. ", "E. ", "A) ", "B) ", "Question:", "Explanation:", "Tags:", "Answer:")


def shape(fewest: int, most: int) -> str:
    """The stem and the options may go on over further lines: code, a table, a formula."""
    text = rf"{LINE}(\n{{0,2}}{_line_that_is_not(LABELS)}\n)*"
    return _questions(text, fewest, most)


def one_line_shape(fewest: int, most: int) -> str:
    """The shape under which release 0.1.0 journalled its replies."""
    return _questions(LINE, fewest, most)


def _questions(text: str, fewest: int, most: int) -> str:
    block = rf"Question: {text}A\. {text}B\. {text}C\. {text}D\. {text}Explanation: {LINE}Tags: {LINE}Answer: [A-D]"
    return rf"{block}(\n\n{block}){{{fewest - 1},{most - 1}}}\n?"


def _line_that_is_not(starts: tuple[str, ...]) -> str:
    """Some text on a line that has none of these starts. Grammar engines have no look-ahead, so it is spelled out."""
    firsts = list(dict.fromkeys(start[0] for start in starts))
    branches = [rf"[^{''.join(firsts)}\n][^\n]*"]
    for first in firsts:
        rests = tuple(start[1:] for start in starts if start[0] == first)
        if all(rests):
            branches.append(f"{re.escape(first)}{_line_that_is_not(rests)}?")
    return f"({'|'.join(branches)})"
