import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders.quiz.maths import equal, expression, number


@given(*[st.integers(-99, 99)] * 3, st.integers(1, 9))
def test_agrees_with_integer_arithmetic(a, b, c, d):
    assert number(rf"{a} - ({b})^2 \cdot {c} + \frac{{{a * d}}}{{{d}}}") == a - b**2 * c + a


def test_roots_are_compared_closely():
    assert equal(number(r"\sqrt{2}\sqrt{2}"), number("2"))
    assert not equal(number(r"\sqrt{2}"), number("1.41421356237309504880168872"))


@pytest.mark.parametrize("scalars", [frozenset(), frozenset("xyz")])
@pytest.mark.parametrize(
    "text",
    [
        "9^{9^{9^9}}",
        "(x+y+z)^{1000}",
        "((99!)!)!",
        "((((2^{999})^{999})^{999})^{999})",
        r"\binom{10^{90}}{10^{45}}",
        "9" * 5000,
        "(" * 5000,
        r"\begin{pmatrix}1&1\\1&1\end{pmatrix}^{-1}",
        r"\begin{pmatrix}1&1\\1\end{pmatrix}",
        "(1, 2) + 3",
        r"\sqrt{-1}",
        "0^0",
        "1/2x",
        "print('hello')",
    ],
)
def test_huge_undefined_or_ambiguous_text_has_no_value(text, scalars):
    assert expression(text, scalars) is None


def test_products_of_ordered_letters_stay_small():
    assert expression("(A+B+C)" * 20) is None
