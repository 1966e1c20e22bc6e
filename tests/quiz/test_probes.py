import json
import re
import runpy
from pathlib import Path

import pytest

from builders import quizzes
from builders.quiz.evidence import score_with_margin
from tests.helpers import manifest, rows, write_lines
from tests.servers import GOOD, competent, last_text, only


@pytest.fixture
def settings(quiz_settings):
    del quiz_settings["options_only"]
    return quiz_settings


def guesses(server):
    return [last_text(body) for body in server.requests if "hidden" in last_text(body)]


def open_questions(server):
    return [last_text(body) for body in server.requests if "without units" in last_text(body)]


def finds_small_sums(body):
    if "without units" not in last_text(body):
        return competent(body)
    a, b = map(int, re.findall(r"\$(\d+)\$", last_text(body)))
    return f"\\boxed{{\\frac{{{2 * (a + b)}}}{{2}}}}" if b <= 2 else "I give up."


def test_the_card_gives_the_score_from_the_options_alone(server, settings):
    def picks_the_smallest(body):
        if "hidden" not in last_text(body):
            return competent(body)
        return min(re.findall(r"([A-D])\. \$(\d+)", last_text(body)), key=lambda option: int(option[1]))[0]

    server.answer = picks_the_smallest
    quizzes.build(**settings)
    assert len(guesses(server)) == 20 and not any("sum" in prompt for prompt in guesses(server))
    assert "100.0% ± 8.1% (20 of a sample of 20; 95% interval 84% to 100%)" in Path("out/README.md").read_text()


def test_the_interval_is_wilsons():
    score = score_with_margin(right=23, wrong=37)
    assert (score["score"], score["low"], score["high"]) == pytest.approx((0.383, 0.271, 0.510), abs=0.001)


def test_a_solver_that_will_not_guess_costs_one_call_and_no_row(server, settings):
    server.answer = lambda body: "I cannot tell." if "hidden" in last_text(body) else competent(body)
    quizzes.build(**settings)
    assert (len(rows()), len(guesses(server)), manifest()["statistics"]["options_only"]) == (20, 20, None)


def test_the_sample_is_bounded_and_fewer_rows_need_no_new_reply(server, settings):
    write_lines("concepts.jsonl", [{"title": "T", "text": f"The fact {n}."} for n in range(20)])
    settings |= {"options_only": 30, "judge": "none"}
    quizzes.build(**settings)
    assert 10 <= len(guesses(server)) <= 30
    server.stop()
    assert quizzes.build(**settings, limit=2)


def test_open_rows_are_those_that_the_solver_finds_unaided(server, settings):
    server.answer = finds_small_sums
    quizzes.build(**settings)
    assert not open_questions(server) and "open" not in manifest()["configs"]
    calls = len(server.requests)
    quizzes.build(**settings, formats=["open"])
    assert len(server.requests) - calls == len(open_questions(server)) == len(rows()) == 20
    assert len(rows("open")) == 8 and not any("A." in prompt for prompt in open_questions(server))
    reward = runpy.run_path("out/open/reward.py")
    for row in rows("open"):
        total = sum(map(int, re.findall(r"\d+", row["prompt"][-1]["content"])))
        replies = [f"\\boxed{{{total}.0}}", f"\\boxed{{{total + 1}}}"]
        assert [reward["compute_score"]("", it, row["reward_model"]["ground_truth"]) for it in replies] == [1, 0]
        chats = [[{"role": "assistant", "content": it}] for it in replies]
        assert reward["value_reward"](completions=chats, answer=[row["answer"]] * 2, prompts=[]) == [1, 0]


def test_an_open_export_without_rows_is_said_to_be_missing(server, settings, capsys):
    server.answer = lambda body: "\\boxed{none}" if "without units" in last_text(body) else competent(body)
    quizzes.build(**settings, formats=["open"])
    assert "There is no open export" in capsys.readouterr().err and not Path("out/open").exists()


def test_probes_add_no_batch_round(openai, settings):
    openai.answer = finds_small_sums
    batched = {"solver": "openai:solver", "judge": "none", "batch": True, "formats": ["open"]}
    quizzes.build(**settings | batched)
    assert len(openai.batches) == 1 and len(guesses(openai)) == len(open_questions(openai)) == 20


def test_a_dry_run_counts_only_the_probes_that_are_new(server, settings, capsys):
    quizzes.build(**settings)
    quizzes.build(**settings, formats=["open"], dry_run=True)
    table = capsys.readouterr().out
    assert re.search(r"solver +openai:solver +40 +20 ", table) and re.search(r"judge +openai:judge +24 +0 ", table)


def test_a_judge_that_misses_planted_keys_is_warned_of(server, settings, capsys):
    quizzes.build(**settings | {"out": "sound"})
    assert "WARNING" not in capsys.readouterr().err + Path("sound/README.md").read_text()
    server.answer = only("judge", lambda _: json.dumps(GOOD))
    quizzes.build(**settings)
    assert "WARNING: The judge caught only 0 of 4" in capsys.readouterr().err
    card = Path("out/README.md").read_text()
    assert card.index("caught only 0 of 4") < card.index("model-written")
