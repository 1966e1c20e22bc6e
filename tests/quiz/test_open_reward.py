from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders.quiz.open_form import has_open_form
from builders.quiz.open_reward import compute_score
from builders.quiz.types import Question


def score(answer, key):
    return compute_score("", f"So it is $\\boxed{{{answer}}}$.", key)


@pytest.mark.parametrize(
    ("answer", "key"),
    [
        ("0.5", r"$\frac{1}{2}$"),
        (r"\dfrac12", ".50"),
        ("-3/4", r"\(-\frac{3}{4}\)"),
        ("−2", "-2"),
        (r"1{,}200", r"\$1,200"),
        (r"\$1200.00", "$1,200"),
        (r"25\%", "0.25"),
        ("25", "25%"),
        (r"2\frac{1}{2}", "2.5"),
        ("2 1/2", "5/2"),
        ("1.5e3", r"$1.5 \times 10^{3}$"),
        ("2^{-1}", "0.5"),
        (r"\frac{\sqrt{2}}{2}", r"$1/\sqrt{2}$"),
        (r"\sqrt[3]{27}", "3"),
        ("sqrt(8)", r"$2\sqrt{2}$"),
        (r"\frac{\pi}{2}", "π/2"),
        (r"\left(x+1\right)^2", "$x^2 + 2x + 1$"),
        ("n(n-1)/2", r"$\frac{n^2-n}{2}$"),
        (r"\lambda_1 \cdot 2", r"$2\lambda_1$"),
        ("x = 4", "4"),
        *((f"{name} = 40", "40") for name in ("x_1", "MC", "Q^*", "Q_{d}^{*}", r"\text{GDP}")),
        ("x_{1} = 4", "$x_1 = 4$"),
        (r"1\,200", "1200"),
        ("6.02e+23", r"$6.02 \times 10^{23}$"),
        (r"1.5 \times 10^{-3}", "0.0015"),
        (r"\sqrt{2} + 1", r"$1 + \sqrt{2}$"),
        (r"\textbf{7}", "7."),
        (r"12 \text{ packets}", "12"),
        *((f"45{degrees}", "45") for degrees in (r"^\circ", r"^{\circ}", "°")),
        (r"\binom{5}{2}", "$5!/12$"),
        (r"\ln(e^2)", "2"),
    ],
)
def test_equal_values_agree(answer, key):
    assert score(answer, key) == 1


@pytest.mark.parametrize(
    ("answer", "key"),
    [
        ("0.33", "1/3"),
        ("2", "-2"),
        ("-2^2", "4"),
        ("52 + 6 * 2", "64"),
        (r"\frac{1}{4} \cdot 2", "$0.5$"),
        ("1000000000000000000001", "$10^{21}$"),
        ("2^{128}-1", "$2^{128}$"),
        ("10^{-40}", "0"),
        ("1 or 2", "2"),
        (r"2 \text{ or } 3", "2"),
        ("1, 2", "2"),
        ("1,2", "12"),
        ("1 2", "2"),
        (r"\pm 2", "2"),
        (r"1} or \boxed{2", "2"),
        (r"5 \text{ million}", "5"),
        (r"0.25\%", "25%"),
        ("y = 2", "x = 2"),
        ("x_1 = 2", "x_2 = 2"),
        ("y", "$x$"),
        ("x_1", "$x_2$"),
        ("x^2", "$2x$"),
        ("0 apples", "0"),
        (r"\pi^\circ", r"$\pi$"),
        (r"30^\circ, 45^\circ", "45"),
        ("B", "2"),
        ("", "0"),
        ("1/0", "1/0"),
        ("9^{9^{9^9}}", "1"),
        ("99999!", "1"),
        ("(" * 150, "1"),
    ],
)
def test_other_values_and_hedges_do_not(answer, key):
    assert score(answer, key) == 0


def test_only_the_last_box_counts():
    assert compute_score("", r"First \boxed{1}. No, it is \boxed{2}", "2") == 1
    assert compute_score("", r"First \boxed{2}. No, it is \boxed{1}", "2") == 0
    assert compute_score("", r"\boxed{2}, or rather \boxed{2", "2") == 0
    assert compute_score("", "It is 2.", "2") == 0


@pytest.mark.parametrize(
    ("between", "expected"),
    [
        *((it, 0) for it in [r"\) or \(", "\n\\]\nor\n\\[\n", r" \quad \text{or} \quad ", "** or **", " or x = "]),
        *((it, 1) for it in ["\n", "\n\\]\n\\[\n", ", and so ", " and y = ", r" \implies "]),
    ],
)
def test_two_boxes_are_a_hedge_in_any_markup(between, expected):
    assert compute_score("", rf"\boxed{{1}}{between}\boxed{{2}}", "2") == expected


@pytest.mark.parametrize(
    ("key", "after", "expected"),
    [
        *(("5", it, 0) for it in [" or 6", "$ or $6$.", r"\) (or maybe \(-5\))", r" \text{ or } 5.5", ", or 4. Yes"]),
        *(("5", it, 1) for it in [" or 5.0", " or so", ".\nOr 6 if it rains", " or 500 cents", " or 10/2", " for 6"]),
        *(("1/3", it, 1) for it in [" or 0.33", " or about 0.333.", r" or 33.3\%"]),
        ("2/3", " or 0.66", 1),
        ("1/3", " or 0.25", 0),
        (r"25\%", " or 0.25", 1),
        ("1200", " or 1,200", 1),
    ],
)
def test_another_number_beside_the_box_is_a_hedge_and_a_rounding_is_not(key, after, expected):
    assert compute_score("", rf"So \boxed{{{key}}}{after}", key) == expected


@given(st.fractions(max_denominator=999, min_value=-9999, max_value=9999), st.integers(1, 9))
def test_a_fraction_agrees_with_itself_unreduced_and_with_no_neighbour(value, factor):
    unreduced = f"\\frac{{{value.numerator * factor}}}{{{value.denominator * factor}}}"
    assert (score(unreduced, str(value)), score(unreduced, str(value + Fraction(1, 10**9)))) == (1, 0)


@given(st.lists(st.sampled_from([*"019x.+-*/^!(){}[]%=_, ٣²", "\\frac", "\\sqrt", "\\ln", "\\binom", "e"])))
def test_no_reply_makes_the_reward_raise(pieces):
    assert score("".join(pieces), "0.123456") == 0


@pytest.mark.parametrize(
    ("stem", "options", "expected"),
    [
        ("What is the rank?", ("2", "3"), True),
        ("What is the rank of the following matrix?", ("$2$", "None of the above"), True),
        ("How many links join $n$ hosts?", ("$n(n-1)/2$", "$n^2$"), True),
        ("What is the profit?", ("$1,200", "$900"), True),
        ("By how much does it rise?", ("25%", "20%"), True),
        ("Which of the following is prime?", ("2", "4"), False),
        ("What is 2/4 in its lowest terms?", ("1/2", "2/4"), False),
        ("Counting by twos, which number is left out?", ("11", "4"), False),
        ("What is the size, for $m$ rows and $n$ columns?", (r"$m \times n$", r"$n \times n$"), False),
        ("What is the charge?", (r"$6.25 \times 10^{-18}$", "$1$"), True),
        ("What is the change?", ("-3", "3"), True),
        ("Expand $(x+1)^2$.", ("$x^2+2x+1$", "$x^2+1$"), False),
        ("What is 2^10?", ("1024", "512"), False),
        (r"What is $\sqrt{49}$?", ("7", "9"), False),
        (r"What is $\binom{5}{2}$?", ("10", "20"), False),
        ("Write 6/8 in its lowest terms.", ("3/4", "2/3"), False),
        ("Write 0.25 as a percentage.", ("25%", "4%"), False),
        ("If 2 of 4 are sold, how many are left?", ("2", "3"), True),
        ("What is $2 + 3$?", ("$5$", "$6$"), True),
        ("How else can 5 threes be added?", ("5+5+5", "5+3"), False),
        ("How are $n$ and $m$ related?", ("$n = m$", "$n > m$"), False),
        ("What is the capital?", ("Ur", "Rome"), False),
        ("How long is it, if the other is 3 m?", ("5 m", "6 m"), False),
        ("How long does it take?", ("10ms", "20ms"), False),
        ("What is the angle?", (r"$45^\circ$", r"$30^\circ$"), False),
        ("When was it?", ("1914-1918", "1939-1945"), False),
        ("What is the address?", ("10.0.0.1", "10.0.0.2"), False),
        ("What is sent?", ("0101", "0110"), False),
        ("What is the inverse of the product of $A$ and $B$?", ("$B^{-1}A^{-1}$", "$0$"), False),
        ("Where do they meet?", ("(1, 2)", "(2, 1)"), False),
    ],
)
def test_which_questions_are_tried_without_options(stem, options, expected):
    assert has_open_form(Question(stem, options, "A", "")) is expected
