"""Hand edits, upgrades and PDF pages, through whole builds."""

import json
import shutil
from pathlib import Path

import pytest

from builders import quizzes
from builders.errors import InputError
from builders.text import digest
from tests.helpers import rows, write_lines
from tests.textbook.books import lines, write_pdf
from tests.textbook.test_scan import FAITHFUL, POWER, PROSE

CONCEPTS = Path("out/textbook/concepts.jsonl")
BOOK = """# Sums

Adding is where we begin.

> **Definition 1** (Sum). The *sum* is what adding gives.

**Example 2.** The sum of one and one is two.

**Theorem 3** (Order). The order of the terms does not matter.

**Lemma 4** (Area). The area in Figure 1 is a sum.
"""


def stored(path=CONCEPTS):
    return [json.loads(line) for line in path.read_text().splitlines()]


def read(source="book.md", **settings):
    quizzes.build(**{"source": source, "out": "out", "until": "concepts", "judge": "none"} | settings)
    return stored()


@pytest.mark.parametrize(
    "edit",
    [
        {"kind": "theorem"},
        {"kind": "exercise"},
        {"flag": "too easy"},
        {"source": "page 4"},
        {"section": "Mine"},
        {"id": "mine"},
        {"comment": "checked"},
        {"text": "Corrected.", "flag": "ask again"},
    ],
)
def test_every_hand_edit_stays(edit):
    Path("book.md").write_text(BOOK)
    first, *others = read()
    write_lines(CONCEPTS, [first | edit, *others])
    Path("book.md").write_text("\n\n" + BOOK)
    for _ in range(2):
        edited, theorem, _ = read()
        assert edited.items() >= edit.items() and theorem["source"] == "book.md:11"


def test_a_flag_that_was_deleted_and_an_order_that_was_chosen_stay():
    Path("book.md").write_text(BOOK)
    first, second, flagged = read()
    assert flagged.pop("flag") == "leans on a figure"
    write_lines(CONCEPTS, [flagged, first, second])
    for _ in range(2):
        assert [(it["id"], it.get("flag")) for it in read()] == [(it["id"], None) for it in (flagged, first, second)]


def test_a_concept_stored_by_the_first_release_keeps_its_prompt():
    Path("book.md").write_text(BOOK)
    rich, theorem, _ = read()
    assert "Worked example" in rich["text"]

    def old(row, text):
        columns = {name: row[name] for name in ("id", "title", "kind", "source")}
        return columns | {"text": text, "as_read": digest(row["title"], text)}

    bare = "The *sum* is what adding gives."
    write_lines(CONCEPTS, [old(rich, bare) | {"kind": "lemma"}, old(theorem, theorem["text"]) | {"text": "Mine."}])
    for _ in range(2):
        assert [(it["kind"], it["text"], it["section"]) for it in read()] == [
            ("lemma", bare, "Sums"),
            ("theorem", "Mine.", "Sums"),
        ]
    CONCEPTS.unlink()
    assert read()[0] == rich


def test_several_sources_of_any_kind_name_their_book_and_the_card_names_no_file(server, quiz_settings, capsys):
    Path("book").mkdir()
    Path("book/sums.md").write_text(BOOK)
    Path("book/private-draft.md").write_text(BOOK)
    for name in ("a", "b"):
        write_lines(f"{name}.jsonl", [{"id": 1, "title": name, "text": f"All about the letter {name}."}])
    quizzes.build(**quiz_settings | {"source": ["book", "a.jsonl", "b.jsonl"], "skip": ["priv*"]})
    assert {(row["book"], row["section"] or "") for row in rows()} == {("sums", "Sums"), ("a", ""), ("b", "")}
    assert "Files left out (--skip): private-draft.md" in capsys.readouterr().err
    assert "private-draft.md" in Path("out/textbook/account.txt").read_text()
    assert "private-draft" not in Path("out/README.md").read_text()


def test_another_builds_textbook_is_a_source():
    Path("book.md").write_text(BOOK)
    concepts = read()
    shutil.move("out", "earlier")
    assert read("earlier/textbook") == concepts


def test_a_source_that_teaches_nothing_is_an_error():
    Path("robots.txt").write_text("User-agent: SomeBot\nDisallow: /\n")
    with pytest.raises(InputError, match="no concept was found"):
        read("robots.txt")


def test_only_the_pages_that_need_it_go_to_the_model(server):
    write_pdf(Path("plain.pdf"), [PROSE])
    assert read("plain.pdf", ocr="none")[0]["text"].endswith("slows to a crawl.")
    write_pdf(Path("book.pdf"), [PROSE, POWER])
    replies = [FAITHFUL.replace("-15", "15"), FAITHFUL]
    server.answer = lambda _: replies.pop(0)
    for _ in range(2):
        [concept] = read("book.pdf", ocr=server.spec("judge"))
        assert "$-15$" in concept["text"] and "flag" not in concept and len(server.requests) == 2


def test_a_fault_that_stays_flags_its_passage_until_the_page_is_corrected(server, capsys):
    write_pdf(Path("book.pdf"), [[(40, 570, "B", 10, "Lemma 1."), *POWER]])
    server.answer = lambda _: "**Lemma 1.** " + FAITHFUL.replace("-15", "15")
    assert "differs from" in read("book.pdf", ocr=server.spec("judge"))[0]["flag"]
    assert 'page 1 (lost "-"' in capsys.readouterr().err
    [page] = Path("out/textbook/pages").glob("*/page-0001.md")
    page.write_text(page.read_text().replace("15", "-15"))
    assert "flag" not in read("book.pdf", ocr="none")[0] and len(server.requests) == 3


def test_without_a_model_pages_with_formulas_are_flagged_or_refused():
    write_pdf(Path("book.pdf"), [PROSE, [(40, 570, "B", 16, "Powers"), *POWER, *lines("It ends here.", top=300)]])
    assert ["flag" in concept for concept in read("book.pdf", ocr="none")] == [False, True]
    with pytest.raises(InputError, match="Give --ocr MODEL"):
        read(str(write_pdf(Path("maths.pdf"), [POWER])), ocr="none")
