"""Small books, each standing for one kind of fault."""

from pathlib import Path

import pytest

from builders.textbook.documents import read_documents
from tests.textbook.books import gist, left_out, needs_pandoc

CASES = Path(__file__).parent / "cases"


def read(name):
    return read_documents(CASES / name)


def kinds(book):
    return [passage.kind for passage in book.passages]


@needs_pandoc
def test_a_stray_text_file_is_not_the_book():
    book = read("stray-txt")
    assert gist(book) == [("section", "A sender slows down when packets are lost, and speeds up while they arrive.")]
    assert left_out(book) == {"robots.txt": "plain text beside the book"}


def test_a_notebook_has_its_code_but_no_output_set_up_or_solution():
    book = read("notebook")
    median, first, _ = book.passages
    assert kinds(book) == ["section", "exercise", "exercise"] and first.text == "Find the median of 3, 9, 4 and 10."
    assert median.text.endswith(
        "```python\nwages = [21, 23, 24, 26, 400]\nprint(np.mean(wages), np.median(wages))\n```"
    )
    assert median.source == "averages.ipynb, cell 3" and "notes.txt" in left_out(book)


def test_two_books_in_one_folder_are_both_read():
    named = {(passage.book, passage.section) for passage in read("two-books").passages}
    assert named == {("a", "Groups"), ("b", "Falling")}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("own-environments", ["section", "example", "exercise", "exercise"]),
        ("escaped-exercises", ["section", "exercise", "exercise"]),
        ("page-anchor.md", ["theorem", "definition"]),
        ("units.tex", ["section", "exercise"]),
    ],
)
def test_each_part_is_told_apart(name, expected):
    assert kinds(read(name)) == expected


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "mdbook",
            'The program below counts to three and then stops.\n\n```rust\nfn main() { for i in 1..=3 { println!("',
        ),
        ("roles.md", "As the section in the book showed, a box is fixed by two corners."),
        ("units.tex", "A dropped stone gains 9.8 m/s of speed in each second of its fall."),
        ("stray-brace", "*Pressure* is force divided by the area on which it acts."),
        ("missing-input", "Every finite group of prime order is cyclic."),
        ("merged-cells.md", "| Alkali | Sodium | 98 | 883 |\n| Alkali | Potassium | 64 | 759 |"),
        ("unused-prose.md", "SYMMETRY matters"),
    ],
)
def test_the_text_arrives(name, text):
    [concept] = [passage for passage in read(name).passages if passage.is_concept]
    assert text in concept.text and not concept.flag


def test_prices_are_no_formulas():
    written = (CASES / "prices.md").read_text()
    assert [passage.text in written for passage in read("prices.md").passages] == [True] * 3


def test_a_lost_formula_is_flagged():
    assert [passage.flag for passage in read("lost-formula.md").passages] == ["lost a formula"] * 2
