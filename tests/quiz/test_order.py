import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders.quiz.order import can_reorder, reorder
from builders.quiz.types import LETTERS, Question

COLOURS = ("red", "green", "blue", "grey")
ROTATE = [3, 0, 1, 2]  # A becomes B, B becomes C, C becomes D and D becomes A


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Option A is correct; options B, C and D are not.", "Option B is correct; options C, D and A are not."),
        ("The answer is A because it is warm.", "The answer is B because it is warm."),
        ("A is correct. B and D are wrong.", "B is correct. C and A are wrong."),
        ("Choice (b) is cool, as is option **C**.", "Choice (c) is cool, as is option **D**."),
        (r"Option $A$ fits, so $\boxed{A}$.", r"Option $B$ fits, so $\boxed{B}$."),
        ("A colour is warm in option A. A cold one is not.", "A colour is warm in option B. A cold one is not."),
        ("Option B uses $B$ for $A$ in `option B`.", "Option C uses $B$ for $A$ in `option B`."),
        ("It is warm. Option A\nANSWER:A", "It is warm. Option B\nANSWER:B"),
        ("It is warm.\nANSWER : A", "It is warm.\nANSWER : B"),
    ],
)
def test_explicit_references_follow_their_options(before, after):
    assert reorder(Question("Which is warm?", COLOURS, "A", before), ROTATE).explanation == after


@pytest.mark.parametrize(
    ("stem", "options", "explanation"),
    [
        ("Is $A$ invertible?", COLOURS, "A matrix such as $A$ is. The answer is $A^{-1}$."),
        ("Which?", COLOURS, "The answer is a matrix. A basis has none. I think so, at 5 °C."),
        ("Firm A sells to firm B. Who gains?", COLOURS, "Firm B pays less than firm A asks."),
        ("What is P(A) if P(B) is 1?", COLOURS, ""),
        ("Which blood group?", ("A", "B", "AB", "O"), ""),
        ("Which?", ("Vitamin C", "B cells", "A long wait", "None of these"), ""),
        ("Which holds?", ("$A$", "$B$", "Both $A$ and $B$", "$I$"), ""),
        ("Which holds for a square matrix A?", ("A is singular", "A has an inverse", "x", "y"), ""),
        ("Which point?", ("(1, 1)", "(0, 2)", "(2, 3)", "(5, 7)"), ""),
        ("Claims: (1) fire is red; (2) ice is. Which is warm?", COLOURS, "Only (1) holds, and f(3) is small."),
        ("How many?", ("2", "4", "6", "8"), "The answer is 2."),
    ],
)
def test_names_and_values_are_left_alone(stem, options, explanation):
    moved = reorder(Question(stem, options, "A", explanation), ROTATE)
    assert moved == Question(stem, (options[3], *options[:3]), "B", explanation)


def test_options_that_name_options():
    question = Question("Which?", ("red", "orange", "Both A and B", "None of the above"), "C", "Both A and B are.")
    moved = reorder(question, [3, 1, 2, 0])
    assert moved.options == ("None of the other options", "orange", "Both B and D", "red")
    assert (moved.answer, moved.explanation) == ("C", "Both D and B are.")


@pytest.mark.parametrize(
    "explanation",
    [
        "Options B-D are cold.",
        "Options B through D are cold.",
        "The last two options are cold.",
        "The first option is warm.",
        "The second one is wrong.",
        "Red is warm, whereas C is cold.",
        "A confuses hue with shade.",
        "Red (A) is warm.",
        "Red is warm.\nA",
        "That rules out option 3.",
        "Option c is cold.",
        "Red is warm; b) and c) are not.",
        "Answer: a.",
        "Ans: A (red)",
        "Ans: A Red, as it is warm.",
        "Ans. is 'c'",
        "Choice 2 is correct",
        "Hence (1) is right.",
        "That rules out (ii).",
        "The answer is 1.",
        r"So $\textbf{(A) red}$.",
        "正确答案是A",
        "La opción B es fría.",
    ],
)
def test_a_doubt_in_the_explanation_keeps_the_order(explanation):
    assert not can_reorder(Question("Which?", COLOURS, "A", explanation))


@pytest.mark.parametrize(
    "option",
    [
        "Both of the above",
        "None of the below",
        "Both a and b",
        "a and b only",
        "Both 1 and 2",
        "The first two",
        "Nether A nor B",
        "A but not B",
        "Same as A",
        "Only B",
        "As in (A), but darker",
        "Both A and B are right; neither is enough",
    ],
)
def test_a_doubt_in_an_option_keeps_the_order(option):
    assert not can_reorder(Question("Which?", (*COLOURS[:3], option), "A", ""))


@pytest.mark.parametrize(
    "question",
    [
        Question("Which is warmer than option B?", COLOURS, "A", ""),
        Question("Which is warm? A. red B. green C. blue D. grey", COLOURS, "A", ""),
        Question("Which holds for $A$ and $B$?", (*COLOURS[:3], "Both A and B"), "A", ""),
        Question("What is $AI$?", ("$B$", "$I$", "$A$", "0"), "C", "The answer is $A$."),
        Question("Which?", ("red", "green", "None of the above", "grey"), "A", ""),
    ],
)
def test_such_a_question_can_only_stay_as_it_is(question):
    assert not can_reorder(question)
    assert reorder(question, [0, 1, 2, 3]) == question
    with pytest.raises(ValueError, match="keep their order"):
        reorder(question, ROTATE)


@given(st.integers(2, 10).flatmap(lambda n: st.tuples(st.permutations(range(n)), st.integers(0, n - 1))))
def test_reordering_keeps_the_key_and_can_be_undone(drawn):
    order, key = drawn
    options = tuple(f"${number}A$" for number in range(len(order)))
    question = Question("What is $A + B$?", options, LETTERS[key], f"A sum like $B$. Option {LETTERS[key]} is correct.")
    moved = reorder(question, order)
    assert moved.options == tuple(options[old] for old in order)
    assert moved.options[moved.key] == options[key]
    assert moved.explanation == f"A sum like $B$. Option {moved.answer} is correct."
    assert reorder(moved, [order.index(old) for old in range(len(order))]) == question
