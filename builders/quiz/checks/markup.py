"""Checks that a question's LaTeX can be rendered. A dollar sign or a brace alone does not make a text LaTeX."""

import re

from builders.errors import Rejected
from builders.quiz.latex import commands, has_lone_delimiter, maths_spans, prose_of, without_code
from builders.quiz.types import Question

LOST_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffd]")
COMMAND_OR_SCRIPT = re.compile(r"[_^]\{|\\left\b|\\([a-zA-Z]+)")  # "\frac", "^{"
GROUPING = re.compile(r"\\(?:begin|end)\{[\w*]++\}|\\[a-zA-Z]+|\\.|[{}]")
PARTNERS = {"{": "}", r"\left": r"\right"}
INCOMPLETE = re.compile(  # "x^$", "\frac{1}$", or a "\frac" that lost its start
    r"(?:(?<![\\_])[_^]|\\sqrt|\\[dt]?frac(?:\{[^{}]*+\})?)\s*+(?:[$}=]|\\[)\]])|(?<![\\a-zA-Z])(?:rac|egin)\{"
)
BEGIN = re.compile(r"\\begin\{(\w+)")
END = re.compile(r"\\end\{(\w+)")


def broken_latex(question: Question) -> Rejected | None:
    for text in question.question, *question.options, question.explanation:
        if fault := _fault(text):
            return Rejected("broken_latex", fault)
    return None


def _is_latex(text: str) -> bool:
    return any(not mark[1] or mark[1] in commands() for mark in COMMAND_OR_SCRIPT.finditer(text))


def _fault(text: str) -> str | None:
    text = without_code(text)
    if LOST_CHARACTER.search(text):
        return "a control character or a lost one"
    if not ("\\" in text or "{" in text) or not _is_latex(text):
        return None
    if has_lone_delimiter(text):
        return "maths is opened or closed without its partner"
    for start, end in maths_spans(text):
        if fault := _fault_in_maths(text[start:end]):
            return f"{fault} in {text[start:end]}"
    if sorted(BEGIN.findall(text)) != sorted(END.findall(text)):
        return r"\begin and \end do not match"
    prose = prose_of(text)
    if prose.count("{") != prose.count("}") and _is_latex(prose):
        return "the braces do not match"
    return None


def _fault_in_maths(maths: str) -> str | None:
    awaited = []
    for mark in GROUPING.findall(maths):
        if mark in PARTNERS:
            awaited.append(PARTNERS[mark])
        elif mark.startswith(r"\begin"):
            awaited.append(mark.replace("begin", "end", 1))
        elif mark in PARTNERS.values() or mark.startswith(r"\end"):
            if awaited[-1:] != [mark]:
                return f"an unmatched {mark}"
            awaited.pop()
    if awaited:
        return f"a missing {awaited[-1]}"
    if INCOMPLETE.search(maths):
        return "an incomplete command"
    return None
