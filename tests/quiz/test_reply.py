import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders.quiz.checks.form import bad_key
from builders.quiz.grammar import one_line_shape, shape
from builders.quiz.latex import canonical
from builders.quiz.reply import read_reply
from builders.quiz.types import Question

NUMBERS = ("1", "2", "3", "4")
STEMS = [
    'What is printed?\n```python\nx = 2\nprint("---", x)\n\n\nprint("a\\nb")\n```',
    "What is `p.answer`?\n```rust\nlet p = P {\n    answer: 2,\n};\n```",
    "How many keys?\n```yaml\n---\nname: a\noptions:\n  fast: true\ntags: [x]\nquestion: why\na: 1\nb: 2\n```",
    "How many keys?\nname: a\noptions:\n  fast: true\nanswer: 2",
    "Given\n```\nGET / HTTP/1.1\nConnection: close\nDate: today\n```\nhow many headers are there?",
    "```go\nfunc f() {\n\ttext := 1\n\ttimes := $HOME\n}\n```\nHow many names?",
    "Costs are:\n\n| Units | Cost |\n|---|---|\n| 1 | $5 |\n| 2 | $8 |\n\nAt how many units is the mean lowest?",
    "What is printed?\n``` python\nprint(2)\n```",
    "Units Cost\n----------\n1     5\nHow many rows?",
    "Which hold?\nI. A ring has a zero.\nII. Every field is a ring.",
    "What does this show?\n````md\n```python\nx\n```\n````",
    "Take the sum\n$$\n1 + 1\n$$\nAs a number, what is it?",
]
OPTIONS = [
    tuple(f"```python\nx {sign} 2\n```" for sign in ("==", "=", ":", "**")),
    ("```\na: 1\nb: 2\n```", "```\nanswer: 1\n```", "```\n**x**\n```", "```\nHint: x\n```"),
    ("1\n2", "2\n1", "1\n1", "2\n2"),
    ("print(answer)", "x[answer]", "`--- 1`", "`-- 1`"),
]
QUESTIONS = [Question(stem, NUMBERS, "B", "It is two.", ("code",)) for stem in STEMS]
QUESTIONS += [Question("Which?", options, "B", "It is two.", ("code",)) for options in OPTIONS]
PLAIN = Question("What is one and one?", NUMBERS, "B", "It is two.", ("sums",))


def written(question):
    tail = f"Explanation: {question.explanation}\nTags: {question.tags[0]}\nAnswer: {question.answer}"
    return f"Question: {question.question}\n{question.lettered_options}\n{tail}"


@given(st.lists(st.sampled_from(QUESTIONS), min_size=1, max_size=4), st.sampled_from(["", "```text\n", "```\n"]))
def test_code_tables_and_lines_arrive_unchanged(questions, fence):
    reply = "\n\n".join(map(written, questions))
    drafts = read_reply(f"{fence}{reply}\n```" if fence else reply)
    assert [(draft.question, draft.fault) for draft in drafts] == [(question, None) for question in questions]


@pytest.mark.parametrize("question", QUESTIONS)
def test_the_grammar_allows_them(question):
    assert re.fullmatch(shape(1, 2), f"{written(question)}\n\n{written(PLAIN)}")


@pytest.mark.parametrize(
    "reply",
    [
        "\n\n".join([written(PLAIN)] * 3),
        written(PLAIN).replace("D. 4", "D. 4\nE. 5"),
        written(PLAIN).replace("C. 3\n", ""),
        written(PLAIN).replace("A. 1", "Answer: 2\nA. 1"),
        written(PLAIN).replace("A. 1", "It is rather easy.\nA. 1"),
        written(PLAIN).replace("D. 4", "D. 4\nNow for the explanation."),
        written(PLAIN) + "\nI hope that helps.",
    ],
)
def test_the_grammar_holds_the_form(reply):
    assert not re.fullmatch(shape(1, 2), reply)


def test_the_earlier_grammar_is_spelled_as_journals_have_it():
    block = r"Question: [^\n]+\nA\. [^\n]+\nB\. [^\n]+\nC\. [^\n]+\nD\. [^\n]+\n"
    block += r"Explanation: [^\n]+\nTags: [^\n]+\nAnswer: [A-D]"
    assert one_line_shape(5, 10) == rf"{block}(\n\n{block}){{4,9}}\n?"


@pytest.mark.parametrize(
    ("old", "new", "detail"),
    [
        ("Question: What is one and one?\n", "", "no stem"),
        ("D. 4\n", "", "3 options"),
        ("D. 4", "D. 4\nE. 5", "5 options"),
        ("B. 2\n", "", "0 options"),
        ("Explanation: It is two.\n", "", "no explanation"),
        ("\nAnswer: B", "", "no answer"),
        ("A. 1", "A.", "an empty option"),
    ],
)
def test_a_question_that_is_not_whole_is_reported(old, new, detail):
    before, spoiled, after = read_reply(f"{written(PLAIN)}\n\n{written(PLAIN).replace(old, new)}\n\n{written(PLAIN)}")
    assert before.question == after.question == PLAIN
    assert spoiled.fault.reason == "malformed" and detail in spoiled.fault.detail


@pytest.mark.parametrize("fence", ["", "```\n"])
def test_a_question_inside_a_stems_code_is_no_new_question(fence):
    question = Question("How many keys?\n```yaml\nQuestion: why\nAnswer: 2\n```", NUMBERS, "B", "It is two.", ("code",))
    drafts = read_reply(f"{fence}{written(question)}\n\n{written(PLAIN)}\n{fence}")
    assert [draft.question for draft in drafts] == [question, PLAIN]


@pytest.mark.parametrize("fence", ["", "~~~\n"])
def test_tildes_fence_code_too(fence):
    stem = "How many keys?\n~~~yaml\nA: 1\nB: x\\ny\nAnswer: $\\pi\n~~~"
    question = Question(stem, ("~~~\n**x**\n~~~", "2", "3", "4"), "B", "It is two.", ("code",))
    drafts = read_reply(f"{fence}{written(question)}\n\n{written(PLAIN)}\n{fence}")
    assert [(draft.question, draft.fault) for draft in drafts] == [(question, None), (PLAIN, None)]


@pytest.mark.parametrize(("early", "key"), [("A", "A, then B"), ("B", "B"), ("b) 2", "B")])
def test_two_answers_that_differ_are_no_key(early, key):
    twice = written(PLAIN).replace("Explanation:", f"Answer: {early}\nExplanation:")
    first, second = read_reply(f"{twice}\n\n{written(PLAIN)}")
    assert (first.question.answer, second.question) == (key, PLAIN)
    assert bool(bad_key(first.question)) == (key != "B")


def test_a_fence_that_is_never_closed_spoils_no_other_question():
    unclosed = written(PLAIN).replace("?\n", "?\n```\nx = 1\n")
    drafts = read_reply("\n\n".join([unclosed, written(QUESTIONS[0]), unclosed]))
    assert [draft.fault for draft in drafts] == [None] * 3
    assert drafts[1].question == QUESTIONS[0]


@pytest.mark.parametrize("last", ["Explanation", "Tags", "Answer"])
@pytest.mark.parametrize(
    "chatter", ["\n\nShall I write 5 more?", "\n\n---\nEnjoy.", "\n\nThat is all.\n\nBye for now!"]
)
def test_chatter_after_the_last_field_is_cut(last, chatter):
    lines = sorted(written(PLAIN).split("\n"), key=lambda line: line.startswith(last))
    assert [draft.question for draft in read_reply("\n".join(lines) + chatter)] == [PLAIN]


@pytest.mark.parametrize("fence", ["```", "~~~"])
def test_the_layout_of_fenced_code_counts(fence):
    assert canonical(f"{fence}\nif x:\n  y\nz\n{fence}") != canonical(f"{fence}\nif x:\n  y\n  z\n{fence}")
