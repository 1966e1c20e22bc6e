import json
from pathlib import Path

import pytest

from builders import InputError, quizzes, roleplay
from tests.helpers import manifest, rows, write_lines
from tests.servers import competent, last_text, question, quiz


def article(page, row):
    return page.locator(f"article[data-id='{row['id']}']")


def save(page):
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as("out/review.json")
    return json.loads(Path("out/review.json").read_text())


def by_id(row, config="default"):
    return next(it for it in rows(config) if it["id"] == row["id"])


def keyed(row):
    return row["options"]["ABCD".index(row["answer"])]


def test_marks_survive_are_counted_and_are_saved_whole(quiz_settings, open_report):
    quizzes.build(**quiz_settings)
    first, second, third, listed = rows()[:4]
    page = open_report()
    other_tab = open_report()
    article(page, first).locator("[name=drop]").check()
    article(other_tab, first).locator("[name=drop]:checked").wait_for()  # storage reaches other tabs a little later
    article(other_tab, second).locator("[name=drop]").check()
    article(page, second).locator("[name=drop]:checked").wait_for()
    page.reload()
    page.goto("about:blank")
    page.go_back()
    assert page.locator("article [name=drop]:checked").count() == 2
    assert page.inner_text("#review summary").endswith("2 dropped, 0 restored, 0 corrected. Not saved yet.")
    page.select_option("#outcome", "reviewed")
    assert page.locator("article").count() == 2
    save(page)

    Path("out/drop.txt").write_text(listed["id"])
    quizzes.build(**quiz_settings)
    assert {row["id"] for row in rows("rejected")} == {first["id"], second["id"], listed["id"]}
    page.evaluate("localStorage.clear()")  # as in another browser
    page = open_report()
    article(page, third).locator("[name=drop]").check()
    page.click("#review summary")
    page.locator("#review li", has_text=second["id"]).locator("button").click()
    assert article(page, listed).locator("[name=drop]").is_disabled()
    assert save(page) == {"drop": [first["id"], third["id"]], "keep": {}}


def test_a_restored_or_corrected_question_is_published_as_seen_at_no_cost(server, quiz_settings, open_report):
    def answer(body):
        if body["model"] == "writer" and "number 0" in last_text(body):
            return "\n\n".join([quiz(body), question(7, 8, answer="C"), question(9, 9, answer="B")])
        return competent(body)

    server.answer = answer
    quiz_settings["questions"] = (1, 10)
    quizzes.build(**quiz_settings)
    rekeyed, restored = rows("rejected")
    moved = [row for row in rows() if row["judged_order"] != "ABCD"]
    overruled, reworded = moved[:2]
    letter = next(it for it in "ABCD" if it != overruled["answer"])
    page = open_report()
    article(page, restored).locator("[name=restore]").check()
    for row, key in ((rekeyed, "A"), (overruled, letter)):
        article(page, row).locator("[name=correct]").click()
        article(page, row).locator("select").select_option(key)
    article(page, reworded).locator("[name=correct]").click()
    article(page, reworded).get_by_label("Question").fill("What is <b>the</b> sum?")
    article(page, reworded).get_by_label(f"Option {reworded['answer']}").fill("the right one")
    page.reload()
    assert "0 dropped, 2 restored, 3 corrected" in page.inner_text("#review summary")
    assert f"New answer: {letter}" in article(page, overruled).inner_text()
    save(page)

    server.requests.clear()
    quizzes.build(**quiz_settings)
    assert server.requests == [] and rows("rejected") == []
    expected = [
        (rekeyed, "$15$", ["restored", "answer"]),
        (restored, "$19$", ["restored"]),
        (overruled, overruled["options"]["ABCD".index(letter)], ["answer"]),
        (reworded, "the right one", ["question", "options"]),
    ]
    for row, key, edits in expected:
        now = by_id(row)
        assert (keyed(now), now["human_edits"]) == (key, edits)
        assert by_id(row, "sft")["completion"][0]["content"].endswith(f"\\boxed{{{now['answer']}}}")
    assert set(by_id(reworded)["solver_votes"]) == {by_id(reworded)["answer"]}
    assert "What is <b>the</b> sum?" in by_id(reworded, "sft")["prompt"][0]["content"]
    assert "A person restored or corrected 4 of the kept rows: `answer` 2," in Path("out/README.md").read_text()

    page.reload()
    assert page.inner_text("#review summary") == "Your review: 0 dropped, 2 restored, 3 corrected."
    article(page, overruled).locator("[name=undo]").click()
    save(page)
    quizzes.build(**quiz_settings)
    assert keyed(by_id(overruled)) == keyed(overruled) and manifest()["human_edits"]["rows"] == 3


def test_a_turn_is_restored_and_corrected_and_a_conversation_dropped(server, chat_settings, open_report):
    cut_off = {"reasoning": "Hm.", "content": "The door was", "finish_reason": "length"}
    server.answer = lambda body: cut_off if last_text(body) == "Line 2 of chat 0." else competent(body)
    settings = chat_settings | {"formats": ["sharegpt"]}
    roleplay.build(**settings)
    (lost,) = rows("rejected")
    page = open_report()
    article(page, lost).locator("[name=correct]").click()
    article(page, lost).get_by_label("Reply").fill("The door was open.")
    article(page, rows()[-1]).locator("[name=group]").check()
    assert page.locator("article.is-dropped").count() == 3
    save(page)

    server.requests.clear()
    roleplay.build(**settings)
    assert server.requests == [] and {row["conversation_id"] for row in rows("rejected")} == {"c3"}
    reply = "<think>\nHm.\n</think>\n\nThe door was open."
    assert (by_id(lost)["completion"][0]["content"], by_id(lost)["human_edits"]) == (reply, ["restored", "reply"])
    assert by_id(lost, "sharegpt")["conversations"][-1]["value"] == reply


def test_a_key_means_the_option_seen_in_whatever_order_and_a_broken_mark_is_named(capsys):
    options = ["an owl", "a bat", "a hen", "Both A and B"]
    lines = [{"question": f"What flies by night {n}?", "options": options, "answer": "C"} for n in range(2)]
    settings = {"quizzes": write_lines("given.jsonl", lines), "out": "out", "solver": "none", "judge": "none"}
    quizzes.build(**settings)
    first, second = rows()
    seen = {"options": ["Both C and D", "a hen", "a bat", "an owl"], "answer": "A", "explanation": ""}
    keep = {
        first["id"]: seen | {"question": first["question"]},
        second["id"]: seen | {"question": second["question"], "answer": "F"},
    }
    Path("out/review.json").write_text("\ufeff" + json.dumps({"keep": keep}))
    quizzes.build(**settings)
    now = by_id(first)
    named = {now["options"]["ABCD".index(word)] for word in keyed(now).split()[1::2]}
    assert named == {"an owl", "a bat"} and now["human_edits"] == ["answer"]
    assert keyed(by_id(second)) == "a hen"
    assert f"row {second['id']} was not changed, as the key 'F'" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("review (1).json", "{}", "Rename the newest review"),
        ("review.json", '{"drops": []}', "unknown field `drops`"),
        ("review.json", '{"drop": [', "truncated"),
    ],
)
def test_a_review_that_would_be_missed_stops_the_build_at_once(server, chat_settings, name, text, message):
    Path("out").mkdir()
    Path("out", name).write_text(text)
    with pytest.raises(InputError, match=message):
        roleplay.build(**chat_settings)
    assert server.requests == []
