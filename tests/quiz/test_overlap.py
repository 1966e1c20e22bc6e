import pytest

from builders.quiz.overlap import Overlap
from builders.quiz.types import Question

ITEMS = {
    "short": r"Exercise 2.7. Solve $3x + 8 = 23$.",
    "tiny": r"Compute $17 \times 23$.",
    "matrix": r"Find the determinant of $\begin{pmatrix} 2 & 0 & 1 \\ 1 & 3 & 5 \\ 4 & 1 & 7 \end{pmatrix}$.",
    "long": r"""Tanks are common in such problems. A tank holds 240 litres and drains at $\frac{3}{4}$ litres a minute.
        (a) How long does it take to empty? (b) Sketch the volume against time, and mark the intercepts.
        (c) Show that every nilpotent operator on a nonzero complex space has eigenvalue $\lambda = 0$.""",
    "stock": "Which of the following statements is true?",
    "preamble": r"Let $V$ be a finite-dimensional vector space over a field $F$. Show that its dual has a basis.",
    "choice": "Which of the following is true? "
    "A. Every square is a rhombus B. Every kite is a square C. No circle is convex",
    "kernel": r"What is the kernel of a linear map $T: V \to W$?",
    "empty": "",
}


def find(stem, options=("1", "2", "3", "4")):
    return Overlap(ITEMS.items()).find(Question(stem, options, "A", ""))


@pytest.mark.parametrize(
    ("stem", "label"),
    [
        ("solve 3x+8=23", "short"),
        (r"Mina wants to solve \(3 x + 8 = 23\) by undoing each step. What does she get?", "short"),
        ("What is 17 × 23?", "tiny"),
        (r"What is the DETERMINANT of $\left[\begin{array}{ccc}2&0&1\\1&3&5\\4&1&7\end{array}\right]$?", "matrix"),
        ("A tank holds 240 litres and drains at 3/4 litres a minute. How long does it take to empty?", "long"),
        ("Why does every nilpotent operator on a nonzero complex space have eigenvalue λ = 0?", "long"),
    ],
)
def test_overlap_is_found(stem, label):
    assert find(stem) == label


@pytest.mark.parametrize(
    "stem",
    [
        "Solve $3x + 8 = 26$.",
        "Solve $3x - 8 = 23$.",
        r"Compute $17 \times 24$.",
        r"Find the determinant of $\begin{pmatrix} 2 & 0 & 1 \\ 1 & 6 & 5 \\ 4 & 1 & 7 \end{pmatrix}$.",
        "A tank holds 300 litres and drains at 3/4 litres a minute. How long does it take to empty?",
        "Which of the following statements is true?",
        "Let $V$ be a finite-dimensional vector space over a field $F$. Which of the following is true?",
        "Let $V$ be a finite-dimensional vector space over a field $F$. What is a basis?",
        r"What is the image of a linear map $T: V \to W$?",
        "",
    ],
)
def test_stock_phrases_and_other_numbers_are_not_overlap(stem):
    assert find(stem) is None


def test_a_stock_stem_is_known_by_its_options():
    options = ("Every square is a rhombus", "Every kite is a square", "No circle is convex")
    assert find("Which of the following is true?", options) == "choice"


def test_one_item_is_found_among_many_of_its_template():
    template = "A train covers {} km in {} hours. What is its average speed over the whole journey?"
    overlap = Overlap((f"{km}/{hours}", template.format(km, hours)) for km in range(100) for hours in range(70))
    assert overlap.find(Question("Think. " + template.format(99, 69), ("1", "2"), "A", "")) == "99/69"
    assert overlap.find(Question(template.format(99, 70), ("1", "2"), "A", "")) is None


@pytest.mark.parametrize(
    ("stem", "has_subject"),
    [
        ("What is the powerhouse of the cell?", True),
        ("Which of the following is a noble gas?", True),
        ("Which of the following statements is true?", False),
        ("Pick the odd one out.", False),
        ("Let $V$ be a finite-dimensional vector space over a field $F$. Which of the following is true?", False),
    ],
)
def test_exact_copies_of_any_length(stem, has_subject):
    overlap = Overlap([("item", stem), ("item", f"{stem}\nNeon\nIron\nSalt")])
    assert overlap.find(Question(stem, ("Salt", "Neon", "Iron"), "A", "")) == "item"
    assert overlap.find(Question(stem, ("Wood", "Argon", "Tin"), "A", "")) == ("item" if has_subject else None)
