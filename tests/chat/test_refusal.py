import pytest

from builders.chat.refusal import non_refusal, sounds_like_refusal
from builders.errors import InputError


@pytest.mark.parametrize(
    "chances",
    [
        {"Non-refusal": 0.1, "Refusal": 0.9},
        {"REJECTION": 0.9, "NORMAL": 0.1},
        {"LABEL_0": 0.1, "LABEL_1": 0.9},
        {"not_refused": 0.1, "hard refusal": 0.5, "soft refusal": 0.4},
    ],
)
def test_the_score_is_that_of_non_refusal_not_of_the_winning_label(chances):
    assert non_refusal(chances) == pytest.approx(0.1)


def test_a_character_s_own_regrets_do_not_sound_like_a_refusal():
    assert all(map(sounds_like_refusal, ["Sorry, but no.", "I can’t continue this.", "I'm not comfortable with that."]))
    assert not any(map(sounds_like_refusal, ["I'm not liking the gulls outside.", "I'm sorry to hear that."]))


def test_labels_about_something_else_are_an_error():
    with pytest.raises(InputError, match="POSITIVE, NEGATIVE"):
        non_refusal({"POSITIVE": 0.5, "NEGATIVE": 0.5})
