import json
from pathlib import Path
from xml.etree import ElementTree

from huggingface_hub import DatasetCard
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from builders import quizzes, roleplay
from builders.quiz.page import as_html
from builders.release.card import END
from builders.release.report import MOST_ROWS
from builders.release.typeset import ATTRIBUTES
from tests.helpers import chats, manifest, rows, sharegpt, write_lines
from tests.servers import GOOD, competent, last_text, only, question, quiz, right_letter

NASTY = f"</template><script>document.title='run'</script><img src=x> {{{{ 6 * 7 }}}} ``` {END}\n---\nlicense: mit\n---"
NASTY_MATHS = r"$\text{<img src=x onerror=alert(1)>} \href{javascript:alert(1)}{x} < \frac{1}{2}$"


def build_nasty_quizzes(server, settings):
    write_lines(
        "concepts.jsonl", [{"title": NASTY, "text": f"{NASTY} {NASTY_MATHS} Fact {n} of the book."} for n in range(3)]
    )
    twins = question(7, 8).replace("$16$", "$15$")
    server.answer = lambda body: f"{quiz(body, 4)}\n\n{twins}" if body["model"] == "writer" else competent(body)
    quizzes.build(**settings, questions=(9, 10), formats=["verl", "sft"])


def test_the_card_has_valid_metadata_and_keeps_text_as_text(server, quiz_settings):
    for _ in range(2):
        build_nasty_quizzes(server, quiz_settings)
    card = DatasetCard.load("out/README.md")
    assert card.data.license is None and "synthetic" in card.data.tags and card.data.language == ["en"]
    assert [config["config_name"] for config in card.data["configs"]] == ["default", "rejected", "sft", "verl"]
    html = MarkdownIt("commonmark").enable("table").render(card.text)
    assert "<script" not in html and "<img" not in html and "<hr" not in html and "{{ 6 * 7 }}" in html
    assert html.count("<h2>Credit</h2>") == 1 and f"<td>{len(rows())}</td>" in html


def test_the_report_typesets_searches_and_runs_nothing_from_a_row(server, quiz_settings, open_report):
    build_nasty_quizzes(server, quiz_settings)
    page = open_report()
    assert page.title() == "out: build report" and page.locator("article").count() == manifest()["funnel"]["entered"]
    assert page.locator("main img, main script, main [href]").count() == 0 and page.locator("main mfrac").count() > 0
    assert "<script>" in page.locator("article summary").first.inner_text()
    page.select_option("#outcome", "identical_options")
    assert page.locator("article").count() == len(rows("rejected")) > 0
    page.select_option("#outcome", "kept")
    page.fill("#search", rows()[3]["id"])
    assert "Judge good" in page.locator("article aside").inner_text()


def test_the_page_names_the_models_and_the_checks_that_did_not_run(quiz_settings, open_report):
    quizzes.build(**quiz_settings | {"solver": "none"})
    page = open_report()
    assert page.locator("#models p").all_inner_texts() == ["generator openai:writer", "judge openai:judge"]
    unchecked = page.inner_text("#unchecked")
    assert "No solver" in unchecked and "No evaluation set" in unchecked and "judge" not in unchecked
    page.click("#account > summary")
    assert "Files read: 1" in page.inner_text("#account")


def test_a_rejection_explains_itself_and_remarks_use_todays_letters(server, quiz_settings, open_report):
    def answer(body):
        if body["model"] == "writer":
            return f"{quiz(body, 4)}\n\n{question(7, 8, answer='C')}"
        issue = {"type": "option_quality", "severity": "minor", "description": "Option D is too far from $x^2$."}
        advice = {"issues": [issue], "suggestions": "Use $\\frac{1}{2}$ in the last option."}
        return json.dumps(json.loads(competent(body)) | advice)

    server.answer = answer
    quizzes.build(**quiz_settings | {"solver": "none"}, questions=(1, 5), plants=0)
    page = open_report()
    wrong = page.locator("article[data-reason=judge_other_answer]").first
    assert wrong.locator(".key").count() == 0 and wrong.locator(".disputed").text_content() == "17"
    assert "The judge's answer: A. 15" in wrong.text_content()
    assert "Suggestion: Use" in wrong.text_content() and wrong.locator("aside mfrac").count() == 1
    for row in rows():
        largest = "ABCD"[row["options"].index(max(row["options"]))]
        remarks = page.locator(f"article[data-id='{row['id']}'] aside").text_content()
        assert f"Option {largest} is too far" in remarks
        assert f"its D is now {largest}" in remarks or row["judged_order"] == "ABCD"


def test_rows_are_filtered_by_book_section_and_pass_rate(server, quiz_settings, open_report):
    places = [("Algebra", "Sums"), ("Algebra", "Rings"), ("Counting", "Pairs")]
    concepts = [{"title": it, "text": f"A fact about adding {it}.", "book": book, "section": it} for book, it in places]
    write_lines("concepts.jsonl", concepts)
    server.models.append({"id": "pupil"})
    server.answer = only(
        "pupil", lambda body: f"\\boxed{{{right_letter(body) if 'and $1$' in last_text(body) else '?'}}}"
    )
    quizzes.build(**quiz_settings, policy=server.spec("pupil"), rollouts=1)
    page = open_report()
    assert page.locator(".chart", has_text="pass rate").locator("b").all_inner_texts() == ["12", "3"]
    page.select_option("#book", "Algebra")
    assert page.inner_text("#count") == "10 of 15 rows"
    assert page.locator("#section option").all_inner_texts() == ["all sections", "Rings", "Sums"]
    page.select_option("#section", "Rings")
    page.fill("#highest", "0.5")
    page.reload()
    assert page.inner_text("#count") == "4 of 15 rows" and page.input_value("#section") == "Rings"


def test_a_judge_that_misses_wrong_keys_is_the_first_thing_said(server, quiz_settings, open_report):
    server.answer = only("judge", lambda _: json.dumps(GOOD))
    quizzes.build(**quiz_settings)
    assert open_report().inner_text("h1 + .warning") == manifest()["statistics"]["judge_warning"]


def build_given(*stems):
    options = ["one owl", "two cats", "three dogs", "four hens"]
    lines = [{"question": stem, "options": options, "answer": "A"} for stem in stems]
    quizzes.build(quizzes=write_lines("given.jsonl", lines), out="out", solver="none", judge="none")


def test_prices_stay_prices_a_bar_covers_its_formula_and_code_has_its_face(open_report):
    build_given(
        r"One costs $5 and another $7, or \$10 for $n$ of them. What is sold?",
        r"What stands for $\overline{A + B}$?",
        r"What has $V = \begin{vmatrix} 1 \\ 2 \\ 3 \end{vmatrix} + 1$ legs?",
        "What does `cost = $a + $b` buy?\n```python\nif x:\n    y = 1\n```",
    )
    page = open_report()
    prices = page.locator("article", has_text="What is sold")
    assert "One costs $5 and another $7, or $10 for" in prices.inner_text() and prices.locator("math").count() == 1
    bar = page.locator(".overline")
    assert bar.text_content() == "A+B" and bar.evaluate("it => getComputedStyle(it).borderTopStyle") == "solid"
    upright = page.locator("mo:has(+ mtable)").bounding_box()
    assert upright["height"] > 0.9 * page.locator("mtable").bounding_box()["height"]
    code = page.locator("article code")
    assert code.all_text_contents() == ["cost = $a + $b", "if x:\n    y = 1\n"]
    assert "monospace" in code.first.evaluate("it => getComputedStyle(it).fontFamily")


PIECES = [
    "$",
    "$$",
    r"\(",
    r"\)",
    "`",
    "```",
    "<b>",
    '"',
    "&lt;",
    "{",
    "}",
    r"\text{",
    r"\href{x}",
    r"\style{",
    "x",
    " ",
]


@given(st.lists(st.sampled_from(PIECES), max_size=20).map("".join))
def test_typesetting_makes_well_formed_html_with_no_element_from_the_text(text):
    for element in ElementTree.fromstring(f"<span>{as_html(text)}</span>").iter():
        assert element.tag in ("span", "code") or element.tag.startswith("m")
        assert set(element.attrib) <= {*ATTRIBUTES, "class", "data-tex"}


def test_nothing_is_wider_than_a_phone(open_report):
    long_sum = " + ".join(f"x_{{{n}}}" for n in range(40))
    build_given(f"What is ${long_sum}$?", f"What is at {'a' * 200}?", f"What prints?\n```\n{'y = 1; ' * 40}\n```")
    page = open_report()
    page.set_viewport_size({"width": 390, "height": 800})
    page.locator("[name=correct]").first.click()
    page.evaluate("document.querySelectorAll('details').forEach(it => it.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 390


def test_search_starts_at_its_first_hit_highlights_and_agrees_with_the_list_after_back(open_report):
    counts = ("no", r"$\lambda$")
    build_given(*(f"What has {counts[n % 2]} wings, in case {n}?" for n in range(120)))
    page = open_report()
    page.locator("article").last.scroll_into_view_if_needed()
    page.fill("#search", r"\lambda WINGS")
    first = page.locator("article").first
    assert page.inner_text("#count") == "60 of 120 rows"
    bar = page.locator("nav").bounding_box()
    assert bar["y"] + bar["height"] - 1 <= first.bounding_box()["y"] < 200
    assert first.locator("mark").inner_text() == "wings" and first.locator(".hit").text_content() == "λ"

    page.focus("#more")
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    assert page.locator("article").nth(50).locator(":focus").count() == 1

    page.select_option("#outcome", "kept")
    page.goto("about:blank")
    page.go_back()
    assert (page.input_value("#search"), page.input_value("#outcome")) == (r"\lambda WINGS", "kept")
    assert page.inner_text("#count") == "60 of 120 rows"


def test_a_roleplay_row_shows_all_of_its_turn_and_shares_its_history(server, chat_settings, open_report):
    reasoning = " ".join(f"Thought {n}." for n in range(700))
    server.answer = lambda body: {"reasoning": reasoning, "content": f"Aye {body['seed']}, said the keeper."}
    chat = sharegpt(*(f"Line {n} of the log." for n in range(20)), id="long")
    chat["conversations"].insert(0, {"from": "system", "value": "You keep the lighthouse."})
    write_lines("chats.jsonl", [chat])
    roleplay.build(**chat_settings)
    assert Path("out/report.html").read_text().count("Line 3 of the log.") == 1
    page = open_report()
    row = page.locator("article").nth(2)
    assert "Thought" not in row.inner_text() and "Line 4 of" in row.inner_text()
    for summary in row.locator("summary").all():
        summary.click()
    assert row.locator(".character p").inner_text() == "You keep the lighthouse."
    assert row.locator(".history p").all_text_contents()[2:] == [
        "user Line 2 of the log.",
        "assistant Line 3 of the log.",
    ]
    assert row.locator(".reasoning p").inner_text() == reasoning
    original, new = row.locator(".original p"), row.locator(".new p")
    assert original.inner_text() == "Line 5 of the log." and new.inner_text().endswith("said the keeper.")
    assert original.bounding_box()["y"] == new.bounding_box()["y"]
    page.fill("#search", "17")
    assert page.locator("article").last.locator(".history mark").is_visible()
    assert "No model checked the replies for refusals" in page.inner_text("#unchecked")


def test_a_large_report_states_its_sample_and_still_shows_a_reviewed_row(chat_settings, open_report):
    write_lines("chats.jsonl", chats((MOST_ROWS + 100) // 10, turns=10))
    unsampled = roleplay.build(**chat_settings)["train"][1]["id"]
    Path("out/drop.txt").write_text(unsampled)
    roleplay.build(**chat_settings)
    page = open_report()
    assert "sample of 801 of the 1,600 rows" in page.inner_text("body") and page.locator("article").count() == 50
    page.select_option("#outcome", "reviewed")
    assert page.locator("article small").all_inner_texts() == [unsampled]
