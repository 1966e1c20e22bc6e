import subprocess
import sys

import pytest

from builders.quiz import reward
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
        *(
            (rf"\boxed{{{it}}}", 1)
            for it in ["B. 2", r"\textbf{(B)}\ 2", r"\text{B) } 2", "B: 2", "B (2)", r"B\ 2", "b"]
        ),
        *((rf"\boxed{{{it}}}", 1) for it in [r"\text{Option B}", "B. Vitamin C", "B. A ring", "B. A^{-1}", "B. f(A)"]),
        *((rf"\boxed{{{it}}}", 0) for it in ["B, C", "B/C", "(B) or (C)", "B. or C.", "B. 2 or C. 3", "B) 2 C) 3"]),
        *((rf"\boxed{{{it}}}", 0) for it in ["B. 2, or maybe C", "B - A", "B^2", "not B", "B is wrong", "Both"]),
        (r"$\boxed{A}$ or $\boxed{B}$", 0),
        (r"\boxed{A}, \boxed{B}", 0),
        (r"\boxed{B} \boxed{B}", 1),
        *((rf"\boxed{{{it}}}", 1) for it in [r"\displaystyle B", r"{\rm B}", r"\bf B", r"\textnormal{B}"]),
        *((rf"\boxed{{A}}{it}\boxed{{B}}", 0) for it in [r"\] or \[", " (or possibly ", " and/or ", "; "]),
        *((rf"\boxed{{2}}{it}\boxed{{B}}", 1) for it in [" ", "$, $", ", and thus ", ", or option "]),
        (r"\boxed{3} or \boxed{B}", 0),
        *((rf"\boxed{{B}}{it}", 0) for it in [" or C", "$ or **C**.", " (or maybe C)", ", or option (C) if it rains"]),
        *((rf"{it}\boxed{{B}}", 0) for it in ["It is A or ", "Either (C), or maybe $"]),
        *(
            (rf"\boxed{{B}}{it}", 1)
            for it in [" or 2", ", or option B.", ", or I am lost", ", and C is wrong", " or A ring", " or vitamin C"]
        ),
        *(
            (rf"{it}\boxed{{B}}", 1)
            for it in ["It is not A or C. ", "Not A or C, so ", "It is 2, or ", "Not A nor C: "]
        ),
    ],
)
def test_only_the_key_alone_in_the_last_box_scores(text, score, truth):
    assert compute_score(data_source="math_mcq", solution_str=text, ground_truth=truth, extra_info={}, more=1) == score


@pytest.mark.parametrize(("box", "score"), [("D. Both A and C", 1), ("D. 3", 0), ("D", 1), ("D. both of those", 1)])
def test_a_choice_is_checked_against_the_options_where_they_are_given(box, score):
    extra_info = {"options": ["1", "$2$", "$3$", "Both A and C"]}
    assert compute_score("math_mcq", rf"\boxed{{{box}}}", ["D"], extra_info) == score


@pytest.mark.parametrize(
    ("box", "score"),
    [(r"A. 5\%", 1), (r"A. 10\%", 0), (r"C. \$5", 1), (r"C. \$10", 0), (r"A. 5\% \text{ or } 10\%", 0)],
)
def test_another_options_text_is_seen_in_latex_and_in_a_hedge(box, score):
    extra_info = {"options": ["5%", "10%", "$5", "$10"]}
    assert compute_score("math_mcq", rf"\boxed{{{box}}}", box[0], extra_info) == score


def test_the_file_runs_with_the_standard_library_alone():
    subprocess.run([sys.executable, "-I", "-S", reward.__file__], check=True)
