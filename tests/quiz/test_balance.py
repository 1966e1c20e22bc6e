from collections import Counter
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from builders.quiz.balance import balanced_orders
from builders.quiz.types import Question

COLOURS = ("red", "green", "blue", "grey")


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


def test_a_question_that_cannot_be_reordered_keeps_its_order():
    questions = [Question("Which?", (*COLOURS[:3], "Both a and b"), "D", "")] * 8
    assert balanced_orders(questions, list("abcdefgh"), seed=0) == [[0, 1, 2, 3]] * 8
