import pytest

from builders.quiz.reward import compute_score


@pytest.mark.parametrize("truth", ["B", ["B"]])
@pytest.mark.parametrize(
    ("text", "score"),
    [
        (r"So \boxed{B}.", 1),
        (r"\boxed{A} no, $\boxed{ \text{(B)} }$", 1),
        (r"\boxed{\textbf{B.}}", 1),
        (r"\boxed{B} no, \boxed{A}", 0),
        (r"\boxed{B or A}", 0),
        (r"\boxed{AB}", 0),
        (r"\boxed{B} and \boxed{B", 0),
        (r"\boxed{}", 0),
        ("B", 0),
    ],
)
def test_only_the_key_alone_in_the_last_box_scores(text, score, truth):
    assert compute_score(data_source="math_mcq", solution_str=text, ground_truth=truth, extra_info={}, more=1) == score
