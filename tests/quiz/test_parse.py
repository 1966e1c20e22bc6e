import json
import re
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders.quiz.parse import make_question
from builders.quiz.reply import read_reply
from builders.quiz.types import Question


def whole(reply):
    return [draft.question for draft in read_reply(reply) if not draft.fault]


HALF = Question(
    r"What is $\frac{1}{2} \times 6$?", ("2", "3", "4", "12"), "B", "Half of 6 is 3.", ("halves", "products")
)
BLOCK = f"""Question: {HALF.question}
A. 2
B. 3
C. 4
D. 12
Explanation: Half of 6 is 3.
Tags: halves, products
Answer: B"""
ANSWER_FIRST = BLOCK.replace("\nTags: halves, products\nAnswer: B", "").replace("Explanation", "Answer: B\nExplanation")


@pytest.mark.parametrize(
    "block",
    [
        BLOCK,
        BLOCK.replace("\n", "\r\n"),
        BLOCK.replace("\n", "\n\n"),
        f"```text\n{BLOCK}\n```\n---",
        f"1. {BLOCK}",
        f"### Question 1\n{BLOCK}",
        BLOCK.replace("Question:", "### Question 12\n"),
        BLOCK.replace("Question:", "**Question 3.**"),
        BLOCK.replace("Question:", "Q1:"),
        BLOCK.replace("Question:", "2."),
        re.sub(r"(?m)^(\w+:)", r"**\1**", BLOCK),
        re.sub(r"(?m)^(\w+):", r"- **\1**:", BLOCK),
        re.sub(r"(?m)^(.+)", r"**\1**", BLOCK),
        re.sub(r"(?m)^([A-D])\.", r"  \1)", BLOCK),
        re.sub(r"(?m)^([A-D])\.", r"- **(\1)**", BLOCK),
        re.sub(r"(?m)^([A-D])\.", lambda label: f"{label[1].lower()})", BLOCK),
        re.sub(r"\n([B-D]\.)", r"  \1", BLOCK),
        BLOCK.replace("A. 2", "Options:\nA. 2"),
        BLOCK.replace("Answer: B", "Correct Answer: B) 3"),
        BLOCK.replace("Answer: B", "Answer:\n$\\boxed{B}$"),
    ],
)
def test_line_format_as_models_write_it(block):
    assert whole(f"Here are two questions:\n\n{block}\n\n{block}\n\nLet me know if you want more!") == [HALF, HALF]


def test_answer_first_without_tags():
    assert whole(f"{ANSWER_FIRST}\n\n{ANSWER_FIRST}\n\nI hope these help!") == [replace(HALF, tags=())] * 2


def test_stems_and_explanations_may_span_lines():
    stem = "Let\n\n$$\nA = \\begin{pmatrix} 1 \\\\ 2 \\end{pmatrix}\n$$\n(a) is one claim.\n1. is another.\nWhich?"
    explanation = "In steps:\n1. Halve.\n2. Compare.\n\nA. is too small."
    for block in BLOCK, ANSWER_FIRST:
        [question] = whole(block.replace(HALF.question, stem).replace(HALF.explanation, explanation))
        assert (question.question, question.options, question.explanation) == (stem, HALF.options, explanation)


@pytest.mark.parametrize("lost", range(8))
def test_a_question_with_a_line_missing_does_not_spoil_its_neighbours(lost):
    lines = BLOCK.split("\n")
    spoiled = "\n".join(lines[:lost] + lines[lost + 1 :])
    middle = [replace(HALF, tags=())] if lines[lost].startswith("Tags") else []
    assert whole(f"{BLOCK}\n\n{spoiled}\n\n{BLOCK}") == [HALF, *middle, HALF]


@pytest.mark.parametrize("block", [BLOCK, ANSWER_FIRST])
def test_a_cut_off_question_is_dropped(block):
    for end in range(len(block)):
        assert whole(f"{BLOCK}\n\n{block[:end]}") == [HALF]


@pytest.mark.parametrize("key", ["B", "B. 3", "3"])
def test_json_shape(key):
    item = {"question": HALF.question, "options": ["A. 2", "B. 3", "C. 4", "D. 12"], "correct_answer": key}
    item |= {"explanation": HALF.explanation, "tags": HALF.tags}
    reply = json.dumps({"questions": [item, {"question": "Half?"}, 7]}, indent=1)
    assert whole(f"```json\n{reply}\n```") == whole(reply.replace("\\\\", "\\")) == [HALF]
    assert whole(reply[:-9]) == []


@pytest.mark.parametrize(
    ("raw", "key"),
    [
        *((raw, "B") for raw in ["b", "(B)", "**B**", "Option B", "B.", "B. $\\pi$", "B) \\pi", "$\\\\pi$", ["B"]]),
        ("B - $\\pi$", "B"),
        (1, "A"),
        ("A line", "C"),
        *((raw, raw) for raw in ["A. $\\pi$", "B. 7", "All of the above", "A and B", "A, B", "E", ""]),
    ],
)
def test_key_is_resolved_only_when_certain(raw, key):
    assert make_question("Which?", ["1", "$\\pi$", "A line", "none"], raw, "", None).answer == key


def test_a_letter_is_a_position_even_when_options_are_letters():
    assert make_question("Which?", ["$B$", "A", "$C$"], "A", "", None).answer == "A"
    assert make_question("Which?", ["$B$", "$A$", "$C$"], "$A$", "", None).answer == "B"


@pytest.mark.parametrize(
    ("given_options", "options"),
    [
        (["A) x", "B) y"], ("x", "y")),
        ({"b": "y", "a": "x"}, ("x", "y")),
        (["A. Cayley", "E. Noether"], ("A. Cayley", "E. Noether")),
        (["A. Lincoln", "B. Franklin", "G. Washington"], ("A. Lincoln", "B. Franklin", "G. Washington")),
        (["A. x", "y"], ("A. x", "y")),
        (["A.M. hours", "B.C. years"], ("A.M. hours", "B.C. years")),
        ([1, 2.5], ("1", "2.5")),
    ],
)
def test_labels_are_stripped_only_in_sequence(given_options, options):
    assert make_question("Which?", given_options, "A", "", None).options == options


@pytest.mark.parametrize(
    ("place", "wrong"), [(0, None), (1, "xy"), (1, [None]), (1, {"p": "x"}), (2, None), (3, []), (4, 1)]
)
def test_wrong_types_are_errors(place, wrong):
    fields = ["Which?", ["x", "y"], "A", "", []]
    fields[place] = wrong
    with pytest.raises(ValueError):
        make_question(*fields)


TEXT = st.lists(st.sampled_from(["A", "root", "2", "-1", r"$\nu \neq \beta$", "answer"]), min_size=1).map(" ".join)


@given(
    st.lists(st.builds(Question, TEXT, st.tuples(TEXT, TEXT, TEXT, TEXT), st.sampled_from("ABCD"), TEXT), max_size=3)
)
def test_written_questions_are_read_back(questions):
    blocks = (
        f"Question: {q.question}\n{q.lettered_options}\nExplanation: {q.explanation}\nAnswer: {q.answer}"
        for q in questions
    )
    assert whole("\n\n".join(blocks)) == questions


@given(st.lists(st.sampled_from([*BLOCK.split("\n"), "", "1. x", "{", '["']) | st.text(max_size=9)).map("\n".join))
def test_any_reply_gives_only_whole_questions(reply):
    for question in whole(reply):
        assert question.question and question.explanation and len(question.options) >= 4


@pytest.mark.parametrize(
    ("old", "new"),
    [
        *(("B. 3", it) for it in ["B. 3 ✓", "B. **3** (correct)", "B. **3**", "**B. 3** ✅", "B. 3 <-- correct"]),
        *(("D. 12", f"D. 12\n{it}") for it in ["Difficulty: medium", "**Solution:** B is 3.", "\nHint: halve it."]),
        ("products", "products\nDifficulty: easy"),
        *(("Answer: B", f"Answer: {it}") for it in ["B (because 6/2=3)", "B. 3, since 6/2=3"]),
        *(("Explanation:", it) for it in ["Rationale:", "**Solution:**"]),
        ("Question:", "### Question 1 (Intermediate)\n"),
        ("Question:", "### Question 1: Addition\n\n"),
        ("Question:", "**Question 1: Halves and Products**\nQ:"),
    ],
)
def test_decoration_is_dropped(old, new):
    block = BLOCK.replace(old, new)
    assert whole(f"{block}\n\n{block}") == [HALF, HALF]


@pytest.mark.parametrize("head", ["Question:", "Question:\n", "### Question 1:"])
@pytest.mark.parametrize(
    "stem",
    [
        "Take two statements.\nP: 2+2=4\nQ: 2+2=5\nWhat is true?",
        "Consider the number\n$6$\nWhat is half of it?",
        "Ann shows her work.\nSolution: halve 6.\nWhat does she get?",
        "Half of six",
    ],
)
def test_stems_are_kept_whole(head, stem):
    assert whole(BLOCK.replace(f"Question: {HALF.question}", f"{head} {stem}")) == [replace(HALF, question=stem)]


@pytest.mark.parametrize("labels", [("A - ", "B - "), ("A、", "B、"), ("1. ", "2. "), ("(1) ", "(2) ")])
def test_other_labels(labels):
    options = [labels[0] + "Lima", labels[1] + "Havana"]
    assert make_question("Which?", options, options[1], "", None) == Question("Which?", ("Lima", "Havana"), "B", "")


@pytest.mark.parametrize("options", [("A - B", "B - A"), ("1.5", "2.5"), ("✓", "✗"), ("2**3**2", "**kwargs")])
def test_lookalikes_of_labels_and_marks_stay(options):
    assert make_question("Which?", list(options), "A", "", None).options == options


@pytest.mark.parametrize(
    ("stem", "options"),
    [
        ("Which is bold in Markdown?", ("**bold**", "# heading")),
        ("Which is bold?", ("**x**", "*x*", "_x_")),
        ("Which is no HTML?", ("**x**", "<b>x</b>")),
    ],
)
def test_bold_stays_where_markup_is_the_subject(stem, options):
    assert make_question(stem, list(options), "A", "", None).options == options


def test_a_stem_loses_its_own_list_of_the_options():
    stem = "What is the capital of Spain?"
    assert make_question(f"{stem}\nA. Madrid\nB. Rome", ["Madrid", "Rome"], "A", "", None).question == stem


def test_json_lines():
    item = {"question": HALF.question, "options": HALF.options, "answer": "B"}
    line = json.dumps(item | {"explanation": HALF.explanation, "tags": HALF.tags})
    assert whole(f"{line}\n{line}") == whole(f"{line}\n{line}\n{line[:-9]}") == [HALF, HALF]
