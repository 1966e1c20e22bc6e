import shutil
from pathlib import Path

import pytest
from huggingface_hub import DatasetCard
from markdown_it import MarkdownIt
from playwright.sync_api import sync_playwright

from builders import quizzes, roleplay
from builders.release.card import END
from builders.release.report import MOST_ROWS
from tests.helpers import chats, manifest, rows, write_lines
from tests.servers import competent, question, quiz

NASTY = f"</template><script>document.title='run'</script><img src=x> {{{{ 6 * 7 }}}} ``` {END}\n---\nlicense: mit\n---"
NASTY_MATHS = r"$\text{<img src=x onerror=alert(1)>} \href{javascript:alert(1)}{x} < \frac{1}{2}$"


@pytest.fixture
def open_report():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_context(offline=True).new_page()
        yield lambda: page.goto(Path("out/report.html").resolve().as_uri()) and page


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
    page.fill("#search", wanted := rows()[3]["id"])
    assert "Judge good" in page.locator("article aside").inner_text()
    page.check("article input")
    with page.expect_download() as download:
        page.click("#save")
    assert Path(download.value.path()).read_text() == wanted + "\n"


def test_a_large_report_states_its_sample_and_folds_reasoning(chat_settings, open_report):
    write_lines("chats.jsonl", chats((MOST_ROWS + 100) // 10, turns=10))
    roleplay.build(**chat_settings)
    page = open_report()
    assert "sample of 800 of the 1,600 kept rows" in page.inner_text("body")
    assert page.locator("article").count() == 50 and "They said" not in page.inner_text("main")
    page.locator("article summary").first.click()
    assert "They said" in page.inner_text("main")
