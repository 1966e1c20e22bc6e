import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders.quiz.escapes import repair
from builders.quiz.lenient_json import loads

MATRIX = r"$\begin{pmatrix} 1 & \beta \\ \frac{1}{2} & 4 \end{pmatrix}$"
HEALTHY = [
    MATRIX,
    r"$\frac{a}{b} \neq \beta \times \rho + \sigma$",
    r"$\nabla f$, $\nu$, $x \notin S$, $x \ne y$, $S \ni x$, $\neg p$, $\norm{v}$",
    r"$\begin{bmatrix}a\\b\end{bmatrix}$",
    r"$\begin{bmatrix}1 \\\alpha\end{bmatrix}$",
    r"$\begin{bmatrix}m\\n\end{bmatrix}$",
    r"$\begin{bmatrix}ax\\by\\-1\end{bmatrix}$",
    r"$\begin{cases} 1, \ x > 0 \\ 0, \ x \le 0 \end{cases}$",
    r"$\sum_{\substack{i < j \\ j < n}} \underline{x}$",
    r"$\{x \,|\, x > 0\}$ costs \$5, or 10\%",
    r"\(x\) and \[\theta\]",
    "First line\nequal parts\n\nuse $x$",
    "$$\ne^x = 1\n$$",
    "$$\nu = 3v\n$$",
    "$\\begin{pmatrix}\nd & f \\\\\ne & g\n\\end{pmatrix}$",
]
UNDOUBLEABLE = [
    r"\begin{lemma}[N.\ Abel] $\Z$ is a ring. \end{lemma}",
    r"a\\b",
    r"$\begin{aligned} x &= 1 \\[2pt] y &= 2 \end{aligned}$",
    r"$\begin{pmatrix} cos t\\sin t \end{pmatrix}$",
    r"What does `print('a\nb')` show?",
    r'What does cout << "Good day\n"; write?',
    r"[^\n]+",
    r"It ends with \n",
    r"\n is a newline",
    "Steps:\n\tan indented line\n\tto follow",
]


@pytest.mark.parametrize("text", HEALTHY + UNDOUBLEABLE)
def test_healthy_text_is_unchanged(text):
    assert repair(text) == text
    assert loads(json.dumps({"text": text})) == {"text": text}


@pytest.mark.parametrize("text", HEALTHY)
def test_doubled_backslashes_are_halved(text):
    assert repair(text.replace("\\", "\\\\")) == text


@pytest.mark.parametrize(
    ("damaged", "mended"),
    [
        ("$\frac{1}{2} \times \beta \neq \rho$", r"$\frac{1}{2} \times \beta \neq \rho$"),
        ("$\nu + \alpha \to \vec{v}$", r"$\nu + \alpha \to \vec{v}$"),
        (r"Given:\n$x \neq 0$\nnow divide", "Given:\n$x \\neq 0$\nnow divide"),
        (r"one\r\ntwo", "one\ntwo"),
        (r"$\\begin{matrix}\na \\\\\ne\n\\end{matrix}$", "$\\begin{matrix}\na \\\\\ne\n\\end{matrix}$"),
        (r"$2 \times \\pi$", r"$2 \times \pi$"),
        (r"$\\\\frac{1}{2}$", r"$\frac{1}{2}$"),
        (r"$\\xRightarrow{f}$", r"$\xRightarrow{f}$"),
        (r"$\\begin{matrix} 1 \\ 2 \\end{matrix}$", r"$\begin{matrix} 1 \\ 2 \end{matrix}$"),
        (r"$\begin{matrix} 1 \\\\ 2 \end{matrix}$", r"$\begin{matrix} 1 \\ 2 \end{matrix}$"),
        (r"$\begin{matrix} 1 \\\ 2 \end{matrix}$", r"$\begin{matrix} 1 \\ 2 \end{matrix}$"),
        (r"$\begin{matrix} 1 & 2 \ 3 & 4 \end{matrix}$", r"$\begin{matrix} 1 & 2 \\ 3 & 4 \end{matrix}$"),
    ],
)
def test_damage_is_mended(damaged, mended):
    assert repair(damaged) == mended


FRAGMENTS = st.sampled_from(
    [*"\\\\\\$ \n\t\f\b{}`(", "n", "eq", "u", "rac", "alpha", "begin{array}", "end{array}", "1"]
)


@given(st.lists(FRAGMENTS, max_size=30).map("".join))
def test_repair_is_idempotent(text):
    assert repair(repair(text)) == repair(text)


@pytest.mark.parametrize("backslashes", [1, 2, 4])
@pytest.mark.parametrize("text", HEALTHY[:9])
def test_latex_survives_any_escaping(text, backslashes):
    reply = '{"text": "Look:\\nnext ' + text.replace("\\", "\\" * backslashes) + '"}'
    assert loads(reply) == {"text": f"Look:\nnext {text}"}


@pytest.mark.parametrize(
    "reply",
    [
        '```json\n{"a": [1, "x"]}\n```',
        'For $\\{1\\}$ and [2], see {"b": 1}:\n{"a": [1, "x"]}\nI hope {that} helps.',
        '{"a": [1, "x",],\n}',
    ],
)
def test_json_is_found(reply):
    assert loads(reply) == {"a": [1, "x"]}


def test_strings_are_read_leniently():
    reply = '["one\ntwo", "a "so-called" root", "x,]", "\\u00e9\\ud83d\\ude00\\ud83d", "x \\neq y"]'
    assert loads(reply) == ["one\ntwo", 'a "so-called" root', "x,]", "é😀\ufffd", r"x \neq y"]


@pytest.mark.parametrize("reply", ["", "No.", "{1, 2}", '{"a": {"b": 1}, "c": "cut', '[{"a": 1}, {', '{"a":' * 5000])
def test_missing_or_cut_off_json_is_an_error(reply):
    with pytest.raises(ValueError):
        loads(reply)


WORDS = st.text('ab "{}[],:é', max_size=8)
JSON = st.recursive(st.none() | st.integers() | WORDS, lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner))


@given(JSON, st.data())
def test_valid_json_is_read_whole_or_not_at_all(content, data):
    reply = json.dumps({"content": content})
    assert loads(f"Here it is:\n{reply}\nDone.") == {"content": content}
    with pytest.raises(ValueError):
        loads(reply[: data.draw(st.integers(0, len(reply) - 1))])


@pytest.mark.parametrize(
    "text",
    [
        r"What is len('a\nb')?",
        r"Open C:\new\table or D:\Program Files\notes.",
        r"\n",
        r"\r\n",
        r'What does \n mean in "a\nb"?',
        'What is shown?\n```python\nprint("a\\nb")  # \\n, \\\\alpha\n```',
    ],
)
def test_code_and_paths_are_unchanged(text):
    assert repair(text) == text
    assert loads(json.dumps({"text": text})) == {"text": text}


@pytest.mark.parametrize("text", [r"\\server\name", r"Open \\10.0.0.7\c$\notes\new.txt now."])
def test_a_network_path_is_unchanged(text):
    assert repair(text) == text


def test_a_doubled_command_is_no_host():
    assert repair(r"So \\ldots\nThen stop.") == "So \\ldots\nThen stop."


def test_line_breaks_around_code_are_still_mended():
    assert repair(r'Run:\n```\nprint("a\nb")\n```\nFor C:\nWhy?') == 'Run:\n```\nprint("a\\nb")\n```\nFor C:\nWhy?'


def test_the_last_revision_of_an_object_counts():
    reply = '{"quality": "good", "why": "It all seems to hold."}\nWait… Final: {"quality": "poor"} as {"x": 1} shows'
    assert loads(reply) == {"quality": "poor"}
