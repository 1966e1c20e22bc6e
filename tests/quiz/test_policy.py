import re
from collections import Counter
from pathlib import Path

import pytest

from builders import quizzes
from builders.errors import BuildError, InputError
from tests.helpers import manifest, rows, write_lines
from tests.servers import competent, error, last_text, only, right_letter


@pytest.fixture
def settings(server, quiz_settings):
    """Of four rollouts on "the sum of a and b", the policy gets b - 1 right."""
    seen = Counter()

    def answer(body):
        seen[last_text(body)] += 1
        is_right = seen[last_text(body)] < int(re.search(r"and \$(\d)\$", last_text(body))[1])
        return f"So \\boxed{{{right_letter(body) if is_right else 'A or B'}}}"

    server.models.append({"id": "pupil"})
    server.answer = only("pupil", answer)
    return quiz_settings | {"policy": server.spec("pupil"), "rollouts": 4}


def test_the_policy_gets_the_exports_prompt_and_its_rates_are_charted(server, settings):
    quizzes.build(**settings)
    assert all(row["pass_rate"] == (int(row["question"][-3]) - 1) / 4 for row in rows())
    for config in ("verl", "grpo"):
        exported = Counter(str(row["prompt"]) for row in rows(config) for _ in range(4))
        assert Counter(str(body["messages"]) for body in server.asked("pupil")) == exported
    assert {body["temperature"] for body in server.asked("pupil")} == {1}
    assert [bar["rows"] for bar in manifest()["statistics"]["policy"]["histogram"]] == [4] * 5
    assert "| 3/4 | 4 | █" in Path("out/README.md").read_text()


def test_a_new_band_costs_no_call_and_moves_no_row(server, settings):
    quizzes.build(**settings)
    before = rows()
    server.stop()
    quizzes.build(**settings, pass_rate=(0.25, 0.75))
    assert rows() == [row for row in before if 0 < row["pass_rate"] < 1]
    assert Counter((it["reason"], it["pass_rate"]) for it in rows("rejected")) == {
        ("too_hard", 0): 4,
        ("too_easy", 1): 4,
    }
    assert manifest()["statistics"]["policy"]["measured"] == 20


def test_given_quizzes_with_one_stem_keep_their_prompts_under_a_band(server, settings):
    def right_only_for_three(body):
        return "\\boxed{" + "".join(re.findall(r"([A-D])\. 3", last_text(body))) + "}"

    lines = [{"question": "Pick a prime.", "options": [prime, 8, 9, 10], "answer": "A"} for prime in (2, 3)]
    server.answer = right_only_for_three
    given = {"quizzes": write_lines("given.jsonl", lines), "solver": "none", "judge": "none", "pass_rate": (0.5, 1)}
    quizzes.build(**settings | given)
    assert [(row["source_line"], row["reason"]) for row in rows("rejected")] == [(1, "too_hard")]
    asked = [body["messages"] for body in server.asked("pupil")]
    assert len(rows("verl")) == 1 and all(row["prompt"] in asked for row in rows("verl"))


def test_a_cut_off_rollout_fails_and_is_not_drawn_again(server, settings):
    def answer(body):
        return {"content": None, "reasoning": "Let me see", "finish_reason": "length"}

    server.answer = only("pupil", answer)
    quizzes.build(**settings)
    assert {row["pass_rate"] for row in rows()} == {0} and len(server.asked("pupil")) == 80
    assert manifest()["statistics"]["policy"]["cut_off"] == 1
    assert "80 of the policy's 80 rollouts gave no boxed answer" in Path("out/README.md").read_text()


def test_the_response_length_holds_the_longest_right_answer(server, settings):
    usage = {"prompt_tokens": 100, "completion_tokens": 2900}
    server.answer = only("pupil", lambda body: {"content": f"\\boxed{{{right_letter(body)}}}", "usage": usage})
    quizzes.build(**settings, limit=1)
    assert "data.max_response_length=3072" in Path("out/README.md").read_text()
    assert "max_completion_length: 3072" in Path("out/grpo/config.yaml").read_text()


def test_a_prompt_too_long_for_the_policy_has_no_rate(server, settings):
    refusal = "This model's maximum context length is 64 tokens. However, your messages resulted in 900 tokens."
    halves = server.answer
    server.answer = lambda body: (
        error(400, refusal) if body["model"] == "pupil" and "$3$?" in last_text(body) else halves(body)
    )
    quizzes.build(**settings)
    assert [row["pass_rate"] for row in rows()].count(None) == 4
    quizzes.build(**settings, pass_rate=(0, 1))
    assert [row["reason"] for row in rows("rejected")] == ["too_long"] * 4


def test_a_failing_policy_gives_no_verdict(server, settings):
    server.answer = only("pupil", lambda _: error(500, "Out of order"))
    with pytest.raises(BuildError, match="Out of order"):
        quizzes.build(**settings | {"patience": 0.1}, limit=1, pass_rate=(0.1, 0.9))
    assert not Path("out/manifest.json").exists()


def test_a_dry_run_counts_the_rollouts(server, settings, capsys):
    server.answer = competent
    quizzes.build(**settings, dry_run=True)
    assert re.search(r"policy +openai:pupil +0 +120 ", capsys.readouterr().out)
    quizzes.build(**settings | {"policy": "none"})
    quizzes.build(**settings, dry_run=True)
    assert re.search(r"policy +openai:pupil +0 +80 ", capsys.readouterr().out) and not server.asked("pupil")


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"pass_rate": (0.1, 0.9), "policy": "none"}, "needs --policy"),
        ({"pass_rate": (0.9, 0.1)}, "lowest first"),
        ({"pass_rate": (10, 90)}, "--pass-rate takes rates from 0 to 1"),
        ({"pass_rate": (0.3, 0.4)}, "no pass rate can lie"),
        ({"formats": ["open"], "solver": "none"}, "needs a solver"),
    ],
)
def test_settings_that_cannot_work_are_refused_before_any_call(server, settings, changed, message):
    with pytest.raises(InputError, match=message):
        quizzes.build(**settings | changed)
    assert not server.requests
