from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders.errors import Rejected
from builders.quiz.balance import balanced_orders, reorder
from builders.quiz.checks import check
from builders.quiz.types import LETTERS, Question

COLOURS = ("red", "green", "blue", "grey")
ROTATE = [3, 0, 1, 2]  # A becomes B, B becomes C, C becomes D and D becomes A


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Option A is correct; options B, C and D are not.", "Option B is correct; options C, D and A are not."),
        ("The answer is A because it is warm.", "The answer is B because it is warm."),
        (
            "A is correct. B confuses hue with shade, while C is cold.",
            "B is correct. C confuses hue with shade, while D is cold.",
        ),
        ("Statement A is true, but B fails.", "Statement B is true, but C fails."),
        ("B and D are wrong.", "C and A are wrong."),
        ("Red (A) is warm, unlike blue (C).", "Red (B) is warm, unlike blue (D)."),
        ("Red is warm.\nB) is cool.\n- C: cold.", "Red is warm.\nC) is cool.\n- D: cold."),
        ("Choice (b) is cool, as is option c.", "Choice (c) is cool, as is option d."),
        (r"Option $A$ fits, so $\boxed{A}$.", r"Option $B$ fits, so $\boxed{B}$."),
        ("Option **B** fails, as does option 3.", "Option **C** fails, as does option 4."),
        ("The first option beats the second and last options.", "The second option beats the third and first options."),
        ("A colour is warm in option A. A cold one is not.", "A colour is warm in option B. A cold one is not."),
        ("Option B uses $B$ for $A$.", "Option C uses $B$ for $A$."),
    ],
)
def test_references_follow_their_options(before, after):
    assert reorder(Question("Which is warm?", COLOURS, "A", before), ROTATE).explanation == after


@pytest.mark.parametrize(
    ("stem", "explanation"),
    [
        ("Is $A$ invertible?", "A matrix such as $A$ is. The answer is $A^{-1}$."),
        ("Is A similar to B?", "A is square, and B is too, so det(A) = det(B)."),
        ("Is $A$ similar to $B$?", "Yes: A and B have one trace."),
        ("Which?", "Let B be the inverse. B is unique. Vitamin C and 5 °C are beside the point."),
        ("Which?", "It needs (a) closure and (b) an identity."),
        ("Which?", "Integrate, and C is a constant."),
        ("I. Red is warm. II. Blue is. Which?", "The first statement is true."),
        ("How many?", "The first choice has 5 outcomes, and the first row 2."),
        ("In triangle ABC, which angle is right?", "Angle C is right, so A and B are acute."),
        ("Which?", "The answer is a matrix. A basis has none. I think so."),
    ],
)
def test_other_letters_are_left_alone(stem, explanation):
    assert reorder(Question(stem, COLOURS, "A", explanation), ROTATE).explanation == explanation


def test_options_that_name_options():
    question = Question(
        "Which is warm?", ("red", "orange", "Both A and B", "None of the above"), "C", "Both A and B are."
    )
    moved = reorder(question, [3, 1, 2, 0])
    assert moved.options == ("None of the other options", "orange", "Both B and D", "red")
    assert (moved.answer, moved.explanation) == ("C", "Both D and B are.")


@pytest.mark.parametrize(
    "options",
    [
        ("A", "B", "AB", "O"),
        ("Only A", "Only B", "Both A and B", "Neither A nor B"),
        ("$A$", "$B$", "Both $A$ and $B$", "$I$"),
    ],
)
def test_options_that_name_things(options):
    assert reorder(Question("Which of A and B?", options, "A", ""), ROTATE).options == (options[3], *options[:3])


@pytest.mark.parametrize(
    ("stem", "last_option", "explanation"),
    [
        ("Which?", "grey", "Options B-D are cold."),
        ("Which?", "grey", "The last two options are cold."),
        ("Which?", "grey", "The second one is wrong."),
        ("Which?", "grey", "Red is warm, whereas C is cold."),
        ("Which?", "Both of the above", ""),
        ("Which is warmer than option B?", "grey", ""),
        ("Which holds for $A$ and $B$?", "Both A and B", ""),
    ],
)
def test_what_cannot_be_kept_true_is_rejected(stem, last_option, explanation):
    with pytest.raises(Rejected) as rejection:
        check(Question(stem, (*COLOURS[:3], last_option), "A", explanation))
    assert rejection.value.reason == "order_dependent"


@given(st.integers(2, 10).flatmap(lambda n: st.tuples(st.permutations(range(n)), st.integers(0, n - 1))))
def test_reordering_keeps_the_key_and_can_be_undone(drawn):
    order, key = drawn
    options = tuple(f"${number}A$" for number in range(len(order)))
    question = Question("What is $A + B$?", options, LETTERS[key], f"A sum like $B$. Option {LETTERS[key]} is correct.")
    moved = reorder(question, order)
    assert moved.options == tuple(options[old] for old in order)
    assert moved.options[moved.key] == options[key]
    assert moved.explanation == f"A sum like $B$. Option {moved.answer} is correct."
    check(moved)
    assert reorder(moved, [order.index(old) for old in range(len(order))]) == question


def balanced(count, seed=0):
    questions = [Question("Which?", COLOURS[: 3 if row % 5 == 4 else 4], "B", "") for row in range(count)]
    return balanced_orders(questions, [f"row {row}" for row in range(count)], seed)


@given(st.integers(0, 300), st.integers(0, 9))
def test_keys_are_as_even_as_possible(count, seed):
    orders = balanced(count, seed)
    for size in 3, 4:
        places = Counter(order.index(1) for order in orders if sorted(order) == list(range(size)))
        assert max(places[at] for at in range(size)) - min(places[at] for at in range(size)) <= 1


def test_orders_are_reproducible_and_without_pattern():
    orders = balanced(3000)
    assert orders == balanced(3000) != balanced(3000, seed=1)
    fours = [tuple(order) for order in orders if len(order) == 4]
    assert len(Counter(fours)) == 24 and min(Counter(fours).values()) > 70
    successions = Counter(pairwise(order.index(1) for order in fours))
    assert len(successions) == 16 and min(successions.values()) > 110


PLANETS = ("Mercury", "Venus", "Earth", "Mars")


@pytest.mark.parametrize(
    ("stem", "last_option", "explanation"),
    [
        *(("Which is a planet?", it, "") for it in ["Both a and b", "a and b", "Both 1 and 2", "The first two"]),
        ("Which?", "Mars", "The correct answer is a) Mercury; b) and c) are larger."),
        ("Which?", "Mars", "Mercury is small; b) and c) are larger."),
        *(("Which?", "Mars", it) for it in ["Answer: a.", "Ans. is 'c'", "Choice 2 is correct", "正确答案是A"]),
        ("Which is smallest? A. Mercury B. Venus C. Earth D. Mars", "Mars", ""),
    ],
)
def test_loose_references_are_rejected(stem, last_option, explanation):
    with pytest.raises(Rejected) as rejection:
        check(Question(stem, (*PLANETS[:3], last_option), "A", explanation))
    assert rejection.value.reason == "order_dependent"


@pytest.mark.parametrize(
    ("stem", "options", "explanation"),
    [
        ("1. Ice floats. 2. Iron rusts. Which hold?", ("Neither", "Unknown", "Both 1 and 2", "One"), ""),
        ("What are the roots?", ("1", "2", "Both 1 and 2", "None"), ""),
        ("What are the roots?", ("-1 and 5", "0 and 7", "1 and 2", "None"), ""),
        ("What is free in $a + b$?", ("Nothing", "The sign", "a and b", "The sum"), ""),
        ("Which rows are equal?", ("None", "All", "The first two", "The last two"), ""),
        ("Which is a vowel?", ("a", "b", "c", "d"), "The answer is a."),
        ("Which?", PLANETS, "The pair (a, b) is open and [a, b) is not. The answer is a planet."),
    ],
)
def test_loose_lookalikes_are_left_alone(stem, options, explanation):
    moved = reorder(Question(stem, options, "A", explanation), ROTATE)
    assert (moved.options, moved.explanation) == ((options[3], *options[:3]), explanation)
