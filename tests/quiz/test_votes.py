import pytest

from builders.quiz.votes import read_vote


@pytest.mark.parametrize(
    ("text", "vote"),
    [
        (r"\boxed{\textbf{(B)}\ 4}", "B"),
        (r"\boxed{B.\ 4}", "B"),
        (r"\boxed{\text{Option B}}", "B"),
        (r"\boxed{b}", "B"),
        (r"\boxed{4}", "B"),
        (r"\boxed{\frac{1}{2}}", "C"),
        ("The answer is **B. 4**.", "B"),
        ("**Answer: B**\n\nBecause two and two make four.", "B"),
        ("Several steps are needed. The correct choice is (B) 4.", "B"),
        (r"\boxed{\text{None}}", "none"),
        (r"\boxed{A, C}", "several"),
        ("None of A or C fit, so who knows", None),
        ("The answer is A matrix of rank two", None),
        (r"\boxed{E}", None),
    ],
)
def test_votes_as_models_write_them(text, vote):
    assert read_vote(text, ("$3$", "$4$", r"$\frac{1}{2}$", "five")) == vote


@pytest.mark.parametrize(
    ("box", "option", "vote"),
    [
        ("none", "None of the other options", "B"),
        (r"\text{None of the above}", "None of these.", "B"),
        (r"\text{None}", "`None`", "B"),
        ("none", "`None`", "none"),
        ("several", "None of the above", "several"),
        ("none", "None of the cells divide", "none"),
    ],
)
def test_a_vote_for_none_may_be_an_option(box, option, vote):
    assert read_vote(rf"\boxed{{{box}}}", ("0", option)) == vote
