"""Mends the damage that JSON's escapes do to LaTeX: too many backslashes, or too few."""

import re
from bisect import bisect_right
from typing import NamedTuple

from builders.quiz.latex import commands, maths_spans, prose_of

MOST_PASSES = 8
ESCAPE_SEQUENCES = re.compile(r"(?:\\++[nrt])++")  # the option "\r\n"

CONTROL_LETTERS = {"\a": "a", "\b": "b", "\f": "f", "\n": "n", "\r": "r", "\t": "t", "\v": "v"}
CONTROL_AND_WORD = re.compile(r"([\a\b\f\n\r\t\v])([a-zA-Z]+)")  # a form feed and "rac"
# Maths that is laid out over lines, where a line may well begin with the e of \ne or the u of \nu.
LAID_OUT = re.compile(r"^\$\$|^\\\[|\n(?![a-z])|egin\{|=.*\n[eiu][^=\n]*=")

ENVIRONMENT_MARK = re.compile(  # where `\\` may be a row break
    r"""(?<!\\)\\++(?:
        (?P<side>begin|end)\{(?=\w{0,9}(?:matrix|array|cases|align|gather|split|tabular|multline))
        | substack\{(?:[^{}]|\{[^{}]*+\})*+\}
    )""",
    re.X,
)
VERBATIM = (
    r"```[^`\n]*+\n(?:[^`]|`(?!``))*+```",  # a block of code
    r"~~~[^~\n]*+\n(?:[^~]|~(?!~~))*+~~~",  # the same, between tildes
    r"(?<!`)`[^`\n]++`",  # `a\nb`
    r"""(?:(?<=[(\[=])|(?<=[=+] )|(?<=['"], ))[bfr]?(?:'[^'$\n]{1,80}+'|"[^"$\n]{1,80}+")(?!\w)""",  # len('a\nb')
    r"""(?<![\w'"])['"]\w{0,20}+(?:\\[nrt]\w{0,20}+){1,9}+['"]""",  # "a\nb"
    r"\b[C-Z]:(?!\\n[^a-z])(?:\\[\w.-]++(?: [A-Z]\w*+(?=\\))?)++",  # C:\new\table
    r"(?<=[a-z] )\\n(?= [a-z]{2}|[?,]|\.?\Z)",  # What does \n mean?
    r"\A\\n(?= [a-z]{2})",  # \n is a newline
    r"""\\n(?=["'][;,)\]]|["'] ?<<|\])""",  # cout << "Good day\n"; and [^\n]
)
BACKSLASHES = re.compile("|".join([*VERBATIM, r"(?P<slashes>\\++)(?P<word>[a-zA-Z]*)"]))
NETWORK_PATH = re.compile(r"(?<![\w\\])\\\\(?P<host>\w[\w.-]++)(?:\\[\w.$-]++)*+\Z")  # \\server\share
LONGEST_PATH = 260
HALVED_ROW_BREAK = re.compile(r"(?<![\\,])(?<!, )\\(?=[\d\n-]|[a-z](?![a-zA-Z{])|(?<= \\) (?!\s*+\\text))")  # "2 \ 3"
FUNCTIONS = {"sin", "cos", "tan", "log", "exp", "det", "max", "min"}  # may begin a row without a backslash
ESCAPED_SIGNS = set("{}()[]|%$&_#,;!")
ESCAPED_SIGNS_IN_ROWS = set("{}|,;!%")
ONE = "\\"
ROW_BREAK = ONE * 2
SIGNS_OF_DAMAGE = (ROW_BREAK, r"\n", r"\begin", r"\substack")  # a text with none has no backslash to mend


def repair(text: str) -> str:
    """Mend a decoded string. Healthy text comes back unchanged."""
    if text.isprintable() and ONE not in text:
        return text
    if ESCAPE_SEQUENCES.fullmatch(text):
        return text
    for _ in range(MOST_PASSES):  # one mend can uncover another, as when `\\(` becomes the start of maths
        mended = _mend_backslashes(CONTROL_AND_WORD.sub(_mend_control, text))
        if mended == text:
            break
        text = mended
    return text


def _mend_control(match: re.Match[str]) -> str:
    """With one backslash too few, JSON reads the start of `\\frac` as a form feed."""
    name = CONTROL_LETTERS[match[1]] + match[2]
    if match[1] == "\b" or (name in commands() and _was_a_command(match.string, match.start(), name)):
        return ONE + name
    return match[0]


def _was_a_command(text: str, at: int, name: str) -> bool:
    """Newlines and tabs are also found in healthy text."""
    in_code = prose_of(text)[at] == "`"
    in_maths = prose_of(text)[at] == "$"
    if text[at] == "\n" and len(name) == 2 and in_maths:
        spans = maths_spans(text)
        start, end = spans[bisect_right(spans, at, key=lambda span: span.start) - 1]
        return not LAID_OUT.search(text[start : min(end, start + 1000)])
    if text[at] == "\n":
        return in_maths or (name in ("nabla", "notin") and not in_code)
    if text[at] == "\t" and not in_maths:
        before = text[at - 1 : at]
        is_indentation = before in ("\n", "\t")
        return not in_code and not is_indentation and (before == " " or len(name) > 3)
    return True


class _Run(NamedTuple):
    """Some backslashes, with what stands around them."""

    length: int
    word: str  # the letters after them
    sign: str  # the character after them, if that is not a letter
    after_comma: bool
    ends_a_line: bool  # it is the `\r` of `\r\n`

    @classmethod
    def of(cls, match: re.Match[str]) -> _Run:
        text = match.string
        word = match["word"]
        return cls(
            length=len(match["slashes"]),
            word=word,
            sign="" if word else text[match.end() : match.end() + 1],
            after_comma=text.endswith((",", ", "), 0, match.start()),
            ends_a_line=word == "r" and text.startswith(r"\n", match.end()),
        )

    @property
    def is_odd(self) -> bool:
        return self.length % 2 == 1

    @property
    def is_command(self) -> bool:
        return self.word in commands()


class _Damage(NamedTuple):
    """What a whole text shows of how it was escaped."""

    doubled: bool  # some command has two backslashes
    healthy: bool  # none has, and some command has one
    spells_newlines: bool  # so `\ne` is a newline and an e

    @classmethod
    def of(cls, text: str) -> _Damage:
        runs = [(len(slashes), word) for slashes, word in BACKSLASHES.findall(text)]
        known = commands()
        doubled = any(count % 2 == 0 and word in known for count, word in runs)
        single = any(count == 1 and word in known for count, word in runs)
        newline = any(count % 2 == 1 and word.startswith("n") and word not in known for count, word in runs)
        return cls(doubled=doubled, healthy=single and not doubled, spells_newlines=doubled and newline)


def _mend_backslashes(text: str) -> str:
    if not any(sign in text for sign in SIGNS_OF_DAMAGE):
        return text
    damage = _Damage.of(text)
    return "".join(_mend_piece(piece, has_rows, damage) for piece, has_rows in _split_at_environments(text))


def _mend_piece(piece: str, has_rows: bool, damage: _Damage) -> str:
    def mend(match: re.Match[str]) -> str:
        if not match["slashes"]:
            return match[0]
        run = _Run.of(match)
        if run.is_odd and run.ends_a_line:
            return ONE * (run.length - 1)
        if _is_newline(run, damage) and (has_rows or not _ends_in_a_path(piece, match.start())):
            return ONE * (run.length - 1) + "\n" + run.word[1:]
        if run.length == 1:
            return match[0]
        if has_rows:
            return ONE * _count_in_rows(run, piece) + run.word
        return ONE * _count_in_text(run, damage, takes_argument=piece.startswith("{", match.end())) + run.word

    mended = BACKSLASHES.sub(mend, piece)
    if has_rows and ROW_BREAK not in mended:
        return HALVED_ROW_BREAK.sub(lambda _: ROW_BREAK, mended)
    return mended


def _is_newline(run: _Run, damage: _Damage) -> bool:
    if not (run.is_odd and run.word.startswith("n")):
        return False
    return not run.is_command or (damage.spells_newlines and len(run.word) == 2)


def _ends_in_a_path(text: str, end: int) -> bool:
    """As before the `\\name` of `\\\\server\\name`. A doubled command such as `\\\\quad` is no host."""
    path = NETWORK_PATH.search(text, max(0, end - LONGEST_PATH), end)
    return path is not None and path["host"] not in commands()


def _count_in_text(run: _Run, damage: _Damage, takes_argument: bool) -> int:
    """How many backslashes belong here, outside any environment."""
    if run.is_odd:
        return run.length
    if run.is_command or (len(run.word) > 1 and (damage.doubled or takes_argument)):
        return 1
    if run.sign in ESCAPED_SIGNS and not damage.healthy:
        return 1
    if run.sign == " " and damage.doubled:
        return min(run.length // 2, 2)  # a space, or a row break
    return run.length


def _count_in_rows(run: _Run, environment: str) -> int:
    """How many backslashes belong here: 1 for a command, 2 for a row break, 3 for both."""
    if run.length == 2:
        return 1 if _is_doubled_command(run, environment) else 2
    if run.length % 4 == 0:
        return 1 if run.word in ("begin", "end") else 2
    needs_its_own = len(run.word) > 1 or run.sign in ESCAPED_SIGNS_IN_ROWS
    return 3 if needs_its_own else 2


def _is_doubled_command(run: _Run, environment: str) -> bool:
    if not environment.startswith(ROW_BREAK):  # its `\begin` is healthy
        return run.is_command and len(run.word) > 2 and run.word not in FUNCTIONS
    is_space = run.sign == " " and run.after_comma and ROW_BREAK * 2 in environment
    return run.is_command or len(run.word) > 3 or run.sign in ESCAPED_SIGNS_IN_ROWS or is_space


def _split_at_environments(text: str) -> list[tuple[str, bool]]:
    """The text in pieces, each with whether it has rows."""
    pieces = []
    depth = start = 0
    for mark in ENVIRONMENT_MARK.finditer(text):
        if depth == 0:
            if mark["side"] == "end":
                continue
            pieces.append((text[start : mark.start()], False))
            start = mark.start()
        if mark["side"] == "begin":
            depth += 1
        elif mark["side"] == "end":
            depth -= 1
        if depth == 0:
            pieces.append((text[start : mark.end()], True))
            start = mark.end()
    return [*pieces, (text[start:], depth > 0)]
