import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders.quiz.checks import CHECKS, duplicate_keys
from builders.quiz.checks.arithmetic import false_arithmetic
from builders.quiz.types import Question


def verdict(stem="What is the result?", options=("5", "6", "7", "8"), answer="A", explanation="It follows."):
    question = Question(stem, tuple(options), answer, explanation)
    for check in CHECKS:
        if rejection := check(question):
            return rejection.reason
    return None


def test_shape_and_key():
    assert verdict() is None
    assert verdict(stem=" ") == verdict(options=["1"]) == verdict(options=["1", ""]) == "malformed"
    assert verdict(options="abcdefghijk") == "malformed"
    assert {verdict(answer=key) for key in ["", "E", "AB", "A and B", "All of the above"]} == {"bad_key"}


@pytest.mark.parametrize(
    "pair",
    [
        ("$x+1$", "$x + 1$"),
        ("The rank of $A_{1}$", "The rank of $A_1$"),
        (r"$\dfrac{1}{x_{1}}$", r"\(\frac{1}{x_1}\)"),
        ("$x ≤ 1$", r"$x \leq 1$"),
    ],
)
def test_identical_options(pair):
    assert verdict(options=pair) == "identical_options"


@pytest.mark.parametrize(
    "pair",
    [
        (r"$\frac{1}{2}$", "0.5"),
        (r"$\frac12$", "1/2"),
        (r"$2\sqrt{2}$", r"$\sqrt{8}$"),
        (r"$\frac{\pi}{2}$", r"$0.5\pi$"),
        ("$(x+1)^2$", "$x^2+2x+1$"),
        ("$n(n-1)$", "$n^2-n$"),
        ("$ad - bc$", "$-bc + ad$"),
        ("$v_1 + v_2 + v_3$", "$v_3 + v_1 + v_2$"),
        ("$x = 0.25$", "$x = 1/4$"),
        ("50%", "0.5"),
        ("1,000", "$10^3$"),
        ("1.5 metres", "3/2 metres"),
        ("$(1, 0.5)$", "$(1, 1/2)$"),
        ("$(B+C)A$", "$BA+CA$"),
        ("$(PQ)^{-1}$", "$Q^{-1}P^{-1}$"),
        (r"$2\begin{pmatrix}1\\2\end{pmatrix}$", r"$\begin{bmatrix}2\\4\end{bmatrix}$"),
    ],
)
def test_equal_options(pair):
    assert verdict(options=pair) == "equal_options"


@pytest.mark.parametrize(
    "pair",
    [
        ("R", "~R"),
        ("$R$", "$~R$"),
        ("`Option<u8>`", "`option<u8>`"),
        ("`a  b`", "`a b`"),
        ("Polish", "polish"),
        ("a part", "apart"),
        ("It ran.", "It ran?"),
        ("3.10", "3.1"),
        ("6/8", "3/4"),
        ("$xy$", "$yx$"),
        ("$AB$", "$BA$"),
        ("$Ax$", "$xA$"),
        ("$x^T y$", "$y x^T$"),
        ("$(A+B)^2$", "$A^2+2AB+B^2$"),
        ("$fg$", "$gf$"),
        ("$a$", "$A$"),
        ("Ax = b", "ax = b"),
        ("Co", "CO"),
        ("Aabb", "aabb"),
        ("no", "on"),
        ("$f(x+y)$", "$f(x)+f(y)$"),
        (r"$u \times v$", r"$v \times u$"),
        (r"$(u \cdot v)w$", r"$u(v \cdot w)$"),
        (r"$2 \times 3$", r"$3 \times 2$"),
        ("1-2", "3-4"),
        ("$(0, 1)$", "$[0, 1]$"),
        (r"$\sqrt{x^2}$", "$x$"),
        (r"$\frac{dy}{dx}$", r"$\frac{y}{x}$"),
        (r"$2\frac{1}{2}$", "1"),
        ("0.333", "1/3"),
        ("3", "3!"),
        ("1 2", "12"),
        ("011", "11"),
        ("$x = 1$", "$y = 1$"),
        ("2 metres", "2 seconds"),
        ("$x^{10}$", "$x^10$"),
        ("$10^{-90}$", "0"),
        ("$x^{50}+1$", "$x^{50}+2$"),
        ("$9^{9^{9^9}}$", "$9^{9^{9^8}}$"),
        ("$(x+y+z)^{1000}$", "$(X+Y+Z)^{1000}$"),
        ("$1/0$", "$2/0$"),
        ("$1, 2, ...$", "$1, 2$"),
    ],
)
def test_different_options(pair):
    assert verdict(options=pair) is None


@pytest.mark.parametrize(
    ("stem", "options"),
    [
        ("Which is in lowest terms?", ["1/2", "2/4"]),
        ("What is the factored form of $x^2-1$?", ["$(x-1)(x+1)$", "$x^2-1$"]),
        ("Which is NOT a half?", ["1/3", "2/4", "0.5"]),
        ("In a group, what is the inverse of $ab$?", ["$b^{-1}a^{-1}$", "$a^{-1}b^{-1}$"]),
        ("Which has three significant figures?", ["1.00", "1.0"]),
        ("Which is a mixed number?", ["1.5", "3/2"]),
        ("What is 12 as a product of primes?", [r"$2 \cdot 6$", r"$2^2 \cdot 3$", "$5$"]),
        ("What is 0.75 as a percentage?", ["75%", "3/4", "7.5%"]),
        ("Which has its powers falling?", ["$x^2+x+1$", "$x+x^2+1$", "$1+x+x^2$"]),
    ],
)
def test_questions_about_form_may_have_equal_options(stem, options):
    assert verdict(stem, options) is None


@pytest.mark.parametrize(
    "explanation",
    [
        "Adding gives 3 + 2 = 6.",
        r"$2 \cdot 3 = \boxed{7} \neq 0$",
        "There are 3 × 2 = 5 ways.",
        r"So $d = (4-1)(3-1) = 3 \cdot 2 = 5$, which is not zero.",
        r"We have $x = 1, y = 2^3 = 6$ here.",
        r"$\frac{1}{2} + \frac{1}{3} = \frac{2}{5}$",
        r"$2.5 \times 4 = 11$ in all.",
        r"$0.1 + 0.2 = 0.4$ in all.",
        r"$\sqrt{16} = 5$",
        r"$\binom{5}{2} = 20$ and $3! = 6$.",
        r"$1,000 + 200 = 1,300$",
        r"$\begin{vmatrix} 1 & 2 \\ 3 & 5 \end{vmatrix} = 1$",
        r"$(1, 2) + (3, 4) = (4, 7)$",
        r"\[\begin{aligned} s &= 2 + 2 \\ &= 5 \end{aligned}\]",
        "Option A is correct because $3 + 3 = 5$.",
        "The characteristic polynomial has trace $2 + 2 = 5$.",
    ],
)
def test_false_arithmetic(explanation):
    assert verdict(explanation=explanation) == "false_arithmetic"


@pytest.mark.parametrize(
    "explanation",
    [
        "Adding gives 3 + 2 = 5.",
        r"$-2^2 = -4$, $(-2)^2 = 4$, $8 / 2 \cdot 2 = 8$ and $2 - 3 - 4 = -5$ here.",
        r"$3 + 4 = 2 \pmod 5$",
        r"In $\mathbb{F}_2$, $1 + 1 = 0$.",
        r"Over $\mathbb{Z}/5\mathbb{Z}$, $3 + 4 = 2$.",
        "In base 2, 1 + 1 = 10.",
        r"$1/3 = 0.33$, $2/3 = 0.66$, $\sqrt{2} = 1.414$ and $3.14 \cdot 100 = 314.16$",
        "Rounded, $22/7 = 3$.",
        "17 / 5 = 3 remainder 2",
        "17 / 5 = 3 R2",
        "A common mistake is $1/2 + 1/3 = 2/5$.",
        "Then $1 + 1 = 3$, a contradiction.",
        "The pair gives $1 + 2 = 4$. This is false.",
        "Option B comes from $3 + 2 = 6$.",
        "- 2 + 2 = 4\n- 2**3 + 1 = 9",
        "Does $2(1) + 3 = 7$? No.",
        "The last row says $0 = 1$.",
        "We solve x + 3 + 2 = 6, then 2x - 1 = 5 and f(2) + 1 = 9.",
        "We solve 3 + 2 = 10x.",
        "So 20% of 50 + 10 = 20.",
        "So log 100 + 1 = 3.",
        "So 2 x 4 + 1 = 9.",
        r"So 1/2 = 50% and $1/4 = 25\%$ and $1/5 = 20$%.",
        r"So $2 \times 1000 = 2$ km.",
        r"So $\gcd(12, 18) = 6$, $(12, 18) = 6$ and $|2 - 5| = 3$ here.",
        r"So $\sum_{i=1+1}^{3} i = 5$.",
        r"So $2\frac{1}{2} = 2.5$ and $1,5 + 1 = 2,5$.",
        "So $1 + 1 : 4 = 1 : 2$.",
        r"So $1 + 2 + \dots + 4 = 10$ and $1 + 2 \neq 4$ and 1 + 2 != 4 and 1 + 2 <= 4.",
        "So $1/3 = 0.333...$ and $(1 2)(2 3) = (1 2 3)$.",
        "So $9^{9^{9^9}} = 1$ and $99999! = 1$.",
        "It costs $3 + $2 = $5.",
        "Trying $y=1$ gives $3(1)+4=1$, so it fails.",
        "So 3 + 2 = 5 * 2 = 10.",
        "So 3/4 = 120.",
        "So 0.5 * 1.5 = 45.",
        r"So $(1, 2) \cdot (3, 4) = 11$ and $(1, 0, 0) \times (0, 1, 0) = (0, 0, 1)$.",
    ],
)
def test_arithmetic_that_is_not_surely_false(explanation):
    assert verdict(explanation=explanation) is None


@pytest.mark.parametrize(
    "explanation",
    [
        "The answer is B.",
        "Therefore, the correct answer is **(C)**.",
        "Option B is correct because it is even.",
        "So the correct option is D.",
        "B is the correct answer.",
        r"Hence $\boxed{B}$.",
        "Therefore, the correct answer is $6$.",
        r"So the result is $2 \cdot 3 = 6$.",
        "Add the header.\nANSWER : C",
    ],
)
def test_explanation_disagrees(explanation):
    assert verdict(explanation=explanation) == "explanation_disagrees"


@pytest.mark.parametrize(
    "explanation",
    [
        "The answer is A. Option B is incorrect.",
        "One might think that the answer is B.",
        "If we count the header, the answer is B.",
        "Option B is correct only for squares.",
        "Neither option B nor option C is correct.",
        "The count is 5, so the next is $5 + 1 = 6$.",
        "The count is five, so the next is 6.",
        "It is one less than the size, which is 6.",
        "Counting twice would give $2 + 4 = 6$.",
    ],
)
def test_explanation_agrees(explanation):
    assert verdict(explanation=explanation) is None


@pytest.mark.parametrize(
    ("stem", "options", "explanation", "reason"),
    [
        ("What is the smallest prime?", ["4", "3", "2"], "The smallest prime is $2$.", "explanation_disagrees"),
        ("Find the capital of Peru.", ["Cusco", "Lima"], "The capital of Peru is Lima.", "explanation_disagrees"),
        ("What is the smallest odd prime?", ["3", "5", "2"], "Skip the evens. The smallest prime is $2$.", None),
    ],
)
def test_an_explanation_may_conclude_in_the_words_of_the_stem(stem, options, explanation, reason):
    assert verdict(stem, options, "A", explanation) == reason


def test_calling_a_statement_correct_need_not_conclude_it():
    assert verdict("Which is false?", explanation="Option B is correct, as are C and D.") is None
    assert verdict(options=["x", "y", "Both A and B"], answer="C", explanation="Option A is correct, as is B.") is None
    assert verdict("What is $AI$?", ["$B$", "$I$", "$A$"], "C", "The answer is $A$.") is None


@pytest.mark.parametrize(
    "stem",
    [
        r"What is $x + \pi?",
        "What is $2x^{2} + 1?",
        r"What is $\frac{1}{2$?",
        r"What is $\frac{1}$?",
        r"What is $\pi^$?",
        r"What is $\left( x$?",
        r"What is \(\pi?",
        r"What is $\begin{pmatrix} 1 \end{bmatrix}$?",
        "What is $\x0crac{1}{2}$?",
    ],
)
def test_broken_latex(stem):
    assert verdict(stem) == "broken_latex"


@pytest.mark.parametrize(
    "stem",
    [
        "What is the most useful test discussed in the learning material?",
        "According to the text, what is a ring?",
        "What does the author call a ring?",
        "According to the document, what is a ring?",
        "What is IPv6, based on the provided article?",
        "As stated above, what is a ring?",
        "By Theorem 4.2, what follows?",
        "Which step does the passage describe first?",
        "What does the central database mentioned in the passage allow users to do?",
        "What does equation (3.1) give?",
        "Based on the provided reference, what is a ring?",
        "Based on the provided context, what is a ring?",
        "What is a ring, based on the information provided?",
        "A ring has a unit. According to the passage, what follows?",
        "A firm sells 40 units at 5 each, and its costs rise by a tenth in every year that it trades. "
        "According to the textbook, what should it do?",
        "According to the text, what is printed?\n```python\nprint(1)\n```",
    ],
)
def test_not_standalone(stem):
    assert verdict(stem) == "not_standalone"


@pytest.mark.parametrize(
    "stem",
    [
        "A pen costs $5. What do two cost?",
        "A lease puts repairs on the tenant. According to the document, who mends the roof?",
        "Which method lists the forms defined in the document?",
        "According to the Articles of Confederation, who may tax?",
        "Pens cost $5 and books $12.50, and $x$ is their sum. What is $2x$?",
        r"A pen costs \$5, or $\$5$, or 5$. Why?",
        "What is $2 x$ plus $3 $?",
        r"What is $\left\{ x \right.$ on $[0, 1)$, given $a$$b$ and $x \rightarrow 0$?",
        r"What is $$\text{1 if $x > 0$}$$?",
        "What does `echo $HOME` do?",
        "According to Cramer's rule, what is $x$?",
        "According to the theorem on ranks, what follows?",
        "What is the stress in the material?",
        "What is the area of the section shown by $z = 1$?",
        "Theorem 1 states that ranks add. By Theorem 1, what follows?",
        "A ring has two operations. As stated above, how many?",
        "How many pages are in the book?",
        "Ann reads the book. How many letters are in the text 'abc'?",
        "What solves the equation 2.5x = 5?",
        "The mill shut in May.\n\nFrom the passage, when did it shut?",
        "Which dating method is based on the passage of time since a rock cooled?",
        '"The mill shut in May, and nobody came to buy it." From the passage, when did it shut?',
        "The mill shut in May. Nobody came to buy it, and so the town sold its wheel for scrap in the autumn. "
        "According to the passage, when did it shut?",
        "Read this: the mill shut. According to the text, what shut?",
        "$$h(t)=3t+1$$For the function $h$ defined above, what is $h(2)$?",
        "Rice costs $.60/lb. What do 5 lb cost?",
        "What is $HOME after export HOME=$PWD/${name}?",
        "What follows from Hilbert's Theorem 90?",
        "What is a crime under Section 2.01 of the Penal Code?",
        "Based on the reference frame of the train, which clock is slow?",
        "x = 2 and y = 3. Based on the given information, what is xy?",
    ],
)
def test_sound_stems(stem):
    assert verdict(stem) is None


def test_all_of_the_above_is_a_giveaway_even_when_it_is_not_the_key():
    for option in "All of the above.", "all of these", "All the above are true", "All of the other options":
        assert verdict(options=["1", "2", option]) == "giveaway"
    assert verdict(options=["1", "2", "3", "A, B and C"]) == "giveaway"
    for option in "None of the above", "All real numbers", "All of the eigenvalues", "All the above-diagonal entries":
        assert verdict(options=["1", "2", option]) is None


def test_duplicate_keys_ignore_layout_but_not_maths():
    def key(stem):
        return tuple(duplicate_keys(Question(stem, (), "A", "")))

    assert key(r"What is  $\dfrac{a_{1}}{2}$?") == key(r"what is \( \frac{a_1}{2} \)")
    stems = [
        "Find $A$.",
        "Find $a$.",
        "Find $a^{12}$.",
        "Find $a^12$.",
        "Find 1 2.",
        "Find 12.",
        "Find $-a$.",
        "Find the kernel.",
        "Find the image.",
    ]
    assert len(set(map(key, stems))) == len(stems)


PIECES = st.sampled_from(
    [*"$$=+-/^_{}(),.! 0129xAB&", r"\frac", r"\sqrt", r"\pi", "\\\\", r"\begin{pmatrix}", r"\end{pmatrix}", "option "]
)
TEXT = st.lists(PIECES, max_size=12).map("".join)


@given(TEXT, st.lists(TEXT, min_size=2, max_size=4), TEXT)
def test_any_text_gets_a_verdict(stem, options, explanation):
    verdict(stem, options, "A", explanation)
    verdict(options=[f"${option}$" for option in options])
    verdict(explanation=f"${explanation}$ so {stem}")


def test_runs_outside_the_main_thread():
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(verdict, explanation="1 + 1 = 3").result() == "false_arithmetic"


def test_sympy_is_imported_only_when_needed():
    code = "import sys, builders.quiz.checks, builders.quiz.order, builders.quiz.reply; print('sympy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True, cwd=Path(__file__).parents[2]) == "False\n"


@pytest.mark.parametrize(
    ("stem", "options", "answer", "expected"),
    [
        ("Which of the following holds?", "zyxw", "A", True),
        ("Which of the following holds?", "pqrw", "D", True),
        ("Which of the following holds?", "pqrs", "A", False),
        ("Select the true statement.", "pqrs", "A", False),
        ("What is true of every ring?", "pqrs", "A", False),
        ("What is the capital of Peru?", "pqrs", "A", True),
    ],
)
def test_duplicates(stem, options, answer, expected):
    first, second = Question(stem, tuple("wxyz"), "A", ""), Question(stem, tuple(options), answer, "")
    assert bool({*duplicate_keys(first)} & {*duplicate_keys(second)}) == expected


def test_a_given_object_must_be_given():
    assert verdict("What is the rank of the given matrix?") == "not_standalone"
    assert verdict("Let $A = I_2$. What is the rank of the given matrix?") is None


@pytest.mark.parametrize(
    "stem",
    [
        "Referring to the figure above, which angle is acute?",
        "According to the author of the text, what is a ring?",
        "Using the definition given in the concept, what is a ring?",
        "What is the speed of the train in the example?",
    ],
)
def test_pointers_to_figures_authors_and_examples(stem):
    assert verdict(stem) == "not_standalone"


def test_all_are_correct_is_a_giveaway_unless_the_stem_has_statements():
    options = ["Red", "Blue", "All are correct"]
    assert verdict(options=options) == "giveaway"
    assert verdict("I. Red is warm. II. Blue is cold. Which holds?", options) is None


def test_percentages_of_numbers():
    assert verdict(explanation="15% of 80 = 14") == "false_arithmetic"
    assert verdict(explanation=r"So $15\% \text{ of } 80 = 14$.") == "false_arithmetic"
    assert verdict(explanation="15% of 80 = 12, 80 + 15% of 80 = 92 and 10% of 50% of 80 = 4.") is None


@pytest.mark.parametrize(
    ("stem", "options"),
    [
        ("What does 7 // 2 give in Python?", ["3", "3.0", "3.5"]),
        ("Which release added the match statement?", ["3.10", "3.1"]),
        ("Which time signature has two dotted beats?", ["6/8", "3/4"]),
        ("Whom does Section 230 of the Communications Decency Act protect?", ["Hosts", "Banks"]),
        ("What does Chapter 11 bankruptcy allow?", ["Reorganising", "Merging"]),
        ("Which variable holds the last exit status?", ["$?", "$!", "$$", "$#"]),
        ("In bash, which names the search path?", ["$PATH", "$HOME"]),
        ("What is the verb in the example? Dogs bark.", ["bark", "Dogs"]),
    ],
)
def test_subjects_other_than_maths(stem, options):
    assert verdict(stem, options) is None


def test_a_false_step_that_gives_the_key_is_caught_in_any_words():
    explanation = "By Vandermonde's formula the determinant comes to $1 \\cdot 2 \\cdot 1 = 5$."
    assert verdict(explanation=explanation) == "false_arithmetic"
    assert verdict(explanation=explanation, answer="B") is None
    assert verdict("Which result does the mistake give?", explanation=explanation) is None


@pytest.mark.parametrize(
    ("claim", "value"),
    [
        ("3 + 2 = 6", "5"),
        (r"\sqrt{2} = 3", "1.41421"),
        ("(1, 2) + (3, 4) = (4, 7)", r"\begin{pmatrix}4 & 6\end{pmatrix}"),
    ],
)
def test_false_arithmetic_gives_the_right_value(claim, value):
    rejection = false_arithmetic(Question("What is it?", ("8", "9"), "A", f"So ${claim}$."))
    assert rejection.detail == f"the explanation says ${claim}$, but the left side is ${value}$"


def test_letters_commute_where_the_stem_says_that_they_are_numbers():
    options = ["$kv$", r"$v \cdot k$", "$v + k$"]
    assert verdict("If $k$ is a scalar, which is $v$ scaled?", options) == "equal_options"
    assert verdict("Which is $v$ followed by $k$?", options) is None


def test_code_that_differs_in_layout_or_case_is_no_duplicate():
    codes = ["if x:\n    f()\n    g()", "if x:\n    f()\ng()", "if x:\n    Foo()", "if x:\n    foo()"]
    questions = [Question(f"What is called?\n```\n{code}\n```", ("f", "g"), "A", "") for code in codes]
    assert len({key for question in questions for key in duplicate_keys(question)}) == len(codes)


def test_code_in_the_stem_has_its_own_arithmetic_and_spellings():
    assert verdict("What is the output?\n```python\nprint(1 / 2)\n```", ("0.5", "1/2", "0")) is None
    assert verdict("What is `5 ^ 3` in Python?", ("6", "125"), explanation="So 5 ^ 3 = 6.") is None


@pytest.mark.parametrize(
    ("stem", "reason"),
    [
        ("Why does the passage suggest that rent rises?", "not_standalone"),
        ("What is the main idea of the passage?", "not_standalone"),
        ("In the passage's example, which host sends first?", "not_standalone"),
        ("How does the passage of time affect a bond's price?", None),
        ("Air flows through a square passage of side 2. What is the area of the passage?", None),
        ("Rent is a price.\nWhat is the main idea of the passage?", None),
    ],
)
def test_a_passage_that_nothing_introduces(stem, reason):
    assert verdict(stem) == reason
