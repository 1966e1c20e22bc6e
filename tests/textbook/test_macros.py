import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders.textbook.tex.macros import Macros


@pytest.mark.parametrize(
    ("source", "expanded"),
    [
        (r"\newcommand{\R}{\mathbb{R}}\R^n \Rightarrow", r"\mathbb{R}^n \Rightarrow"),
        (r"\newcommand\nm[2][2]{|#2|_{#1}}\nm{x}\nm[p]{\nm y}", r"|x|_{2}||y|_{2}|_{p}"),
        (r"\def\pair#1#2{(#1,#2)}\pair12x", "(1,2)x"),
        (r"\def\in#1{\langle#1}\in{x}", r"\langle x"),
        (r"\DeclareMathOperator*{\amax}{arg\,max}\amax", r"\operatorname*{arg\,max}"),
        (r"\DeclarePairedDelimiter\abs{\lvert}{\rvert}\abs*{x}", r"\left\lvert x \right\rvert"),
        (r"\NewDocumentCommand{\seq}{O{n} m}{#2_#1}\seq{a}", "a_n"),
        (r"\def\a{1}\providecommand{\a}{2}\a\renewcommand{\a}{3}\a", "13"),
        (r"\def\a{\@ifstar\b\c}\a", r"\a"),
        (r"\def\R{r}a\\R", r"a\\R"),
    ],
)
def test_expansion(source, expanded):
    assert Macros().expand(source, "here") == expanded


@given(st.text("\\abc{}[]#1 \n^_@é"))
def test_a_formula_without_the_books_macros_is_unchanged(formula):
    macros = Macros()
    macros.add_mathjax({"R": "r"})
    assert macros.expand(formula, "here") == formula
