"""Grammars for llama.cpp, read by llguidance's GBNF reader and compared with Python's regular expressions."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from llguidance import LLMatcher, LLTokenizer, grammar_from

from builders.models.gbnf import REASONING_MARKS, to_gbnf

BYTES = LLTokenizer("byte")
LINE = r"[^\n]+\n"
BLOCK = rf"Question: {LINE}A\. {LINE}B\. {LINE}Answer: [A-D]"
QUIZ = rf"{BLOCK}(\n\n{BLOCK}){{1,2}}\n?"
QUESTION = 'Question: Is $\\frac{1}{2}$ "half" – [or] not?\nA. yes\nB. no\nAnswer: A'


def takes(grammar, text):
    matcher = LLMatcher(BYTES, grammar_from("gbnf", grammar), log_level=0)
    assert not matcher.is_error(), matcher.get_error()
    return matcher.consume_tokens(list(text.encode())) and matcher.is_accepting()


@pytest.mark.parametrize(("count", "taken"), [(1, False), (2, True), (3, True), (4, False)])
def test_a_quiz_has_its_number_of_questions(count, taken):
    assert takes(to_gbnf(QUIZ), "\n\n".join([QUESTION] * count)) == taken


ATOMS = st.sampled_from(["a", "b", r"\.", r"\n", '"', "-", r"\\", r"\d", ".", "[a-b]", r"[^\n]", r"[\]\d-]", "é"])
REPEATS = st.sampled_from(["", "", "?", "*", "+", "{2}", "{1,3}", "{2,}", "+?"])
PATTERNS = st.recursive(
    ATOMS,
    lambda inner: st.builds("{}{}".format, inner, inner) | st.builds("(?:{}|{}){}".format, inner, inner, REPEATS),
    max_leaves=5,
)
LETTERS = 'ab.\n"-\\7]é'


@given(PATTERNS, st.data())
def test_a_grammar_takes_what_its_expression_matches(pattern, data):
    grammar = to_gbnf(pattern, template="")
    assert takes(grammar, data.draw(st.from_regex(pattern, fullmatch=True, alphabet=LETTERS)))
    other = data.draw(st.text(LETTERS, min_size=1, max_size=3))
    assert takes(grammar, other) == bool(re.fullmatch(pattern, other))


@pytest.mark.parametrize(("opening", "closing"), REASONING_MARKS.items())
def test_a_model_may_think_once_in_its_templates_marks(opening, closing):
    grammar = to_gbnf("YES|NO", template=f"{opening}{closing}")
    thought = f"{opening} 1 < 2, {closing[:-1]} {closing[0]}{closing}\n\n"
    assert takes(grammar, "YES") and takes(grammar, f"{thought}NO")
    assert not takes(grammar, f"{thought}Well{closing}NO") and not takes(grammar, f"{opening}YES")
    assert not takes(to_gbnf("YES|NO", template="{{ messages }}"), f"{thought}NO")


def test_the_prompt_may_have_opened_or_closed_the_reasoning():
    opened = to_gbnf("YES|NO", prompt="assistant\n<think>\n")
    assert takes(opened, "Hm.</think>\nYES") and not takes(opened, "YES")
    closed = to_gbnf("YES|NO", prompt="assistant\n<think>\n\n</think>\n")
    assert takes(closed, "YES") and not takes(closed, "<think>Hm.</think>YES")


@pytest.mark.parametrize("pattern", ["^a", "a$", "(?=a)b", r"(a)\1", r"\ba"])
def test_what_a_grammar_cannot_say_is_refused(pattern):
    with pytest.raises(ValueError, match="cannot express"):
        to_gbnf(pattern)
