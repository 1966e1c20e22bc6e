from collections import Counter
from itertools import pairwise

import pytest

from builders.quiz.balance import Hand, deal, order_with_key_at
from builders.quiz.splits import choose_sides


def hands(count, start=0, **fields):
    return [Hand(f"row {row}", **{"options": 4, "key": 0} | fields) for row in range(start, start + count)]


def worst_gap(places):
    counts = Counter(places)
    return max(abs(counts[place] / len(places) - 0.25) for place in range(4))


def test_keys_are_within_two_points_at_a_thousand_rows_for_any_seed():
    for seed in range(100):
        train, validation = deal(hands(900), seed), deal(hands(100, start=900), seed)
        assert worst_gap([*train.values(), *validation.values()]) <= 0.02


@pytest.mark.parametrize("fixed_first", [True, False])
def test_rows_that_cannot_move_stay_and_are_made_up_for(fixed_first):
    fixed, free = hands(150, key=3, can_move=False), hands(850, start=150)
    places = deal(fixed + free if fixed_first else free + fixed, seed=0)
    assert {places[hand.id] for hand in fixed} == {3} and worst_gap(list(places.values())) <= 0.02
    assert order_with_key_at(3, fixed[0], seed=0) == [0, 1, 2, 3]


def test_later_rows_change_no_place_and_rows_between_change_few():
    before = deal(hands(1000), seed=0)
    assert before.items() <= deal(hands(2000), seed=0).items()
    mixed = [hand for pair in zip(hands(1000), hands(1000, start=1000), strict=True) for hand in pair]
    assert len(before.items() - deal(mixed, seed=0).items()) < 150


def test_new_rows_make_up_for_a_skew_among_earlier_ones():
    places = deal(hands(800) + hands(200, start=800, earlier_place=1), seed=0)
    assert places["row 900"] == 1 and worst_gap(list(places.values())) <= 0.02


def test_orders_have_no_pattern():
    places = deal(hands(3000), seed=0)
    assert places != deal(hands(3000), seed=1)
    orders = Counter(tuple(order_with_key_at(places[hand.id], hand, seed=0)) for hand in hands(3000))
    assert len(orders) == 24 and min(orders.values()) > 90
    assert min(Counter(pairwise(places.values())).values()) > 140


def test_rows_with_other_numbers_of_options_get_a_place_that_they_have():
    places = deal(hands(300, options=2) + hands(300, start=300, options=5), seed=0)
    assert Counter(list(places.values())[:300]).keys() == {0, 1}
    assert all(50 <= count <= 70 for count in Counter(list(places.values())[300:]).values())


def test_a_tenth_of_the_concepts_are_held_out_and_neither_split_is_empty():
    for seed in range(200):
        assert set(choose_sides(["a", "b"], {}, seed).values()) == {"train", "validation"}
        assert choose_sides(["a"], {}, seed) == {"a": "train"}
    few, many = (choose_sides([str(n) for n in range(count)], {}, seed=0) for count in (100, 2000))
    assert few.items() <= many.items() and 160 < Counter(many.values())["validation"] < 240
