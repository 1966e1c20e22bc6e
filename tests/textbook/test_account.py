"""Which files make which books, and what is said of the others."""

import pytest

from builders.errors import InputError
from builders.textbook.documents import read_documents
from builders.textbook.labels import parse_kinds
from tests.textbook.books import gist, left_out, lines, write, write_pdf

LEMMA = "**Lemma 1.** It holds."
LATEX = "\\documentclass{book}\\title{Fluids}\\begin{document}\\begin{lemma}\\label{a}Wet.\\end{lemma}\\end{document}"


def test_the_account_counts_each_chapter_and_the_share_of_prose_used(tmp_path):
    text = f"# One\n\n{LEMMA}\n\n**Exercise 1.** Try.\n\n# Two\n\nAll of it is in Figure 1.\n\n# Preface\n\nHello."
    account = read_documents(write(tmp_path, {"a.md": text, "x.png": ""})).account
    assert [" ".join(line.split()) for line in account.lines()][2:] == [
        "One 1 0 0 1 0 100%",
        "Two 0 1 0 0 1 0%",
        "Total 1 1 0 1 1 26%",
        "Parts left out (front or back matter): Preface",
        "Files left out (not a document): x.png",
    ]


@pytest.mark.parametrize("glob", ["drafts", "drafts/", "drafts/*", "b.md", "**/b.*", "./drafts/b.md"])
def test_skip_leaves_files_out(tmp_path, glob):
    book = read_documents(write(tmp_path, {"a.md": LEMMA, "drafts/b.md": LEMMA}), skip=[glob])
    assert len(book.passages) == 1 and left_out(book) == {"drafts/b.md": "--skip"} and not book.notes


def test_skip_reaches_a_file_that_another_inputs(tmp_path):
    write(
        tmp_path,
        {"main.tex": LATEX.replace("\\end{doc", "\\input{b}\\end{doc"), "b.tex": "\\begin{lemma}B\\end{lemma}"},
    )
    assert gist(read_documents(tmp_path, skip=["b.tex"])) == [("lemma", "Wet.")]


def test_an_option_that_meets_nothing_is_named(tmp_path):
    book = read_documents(write(tmp_path, {"a.md": LEMMA}), skip=["*.rst"], kinds={"hw": "exercise"})
    assert book.notes == ["--skip *.rst matches no file", "--kind names hw, which was not met"]


def test_kind_names_a_label_a_directive_or_a_heading(tmp_path):
    text = "**Puzzle 1.** Cut it.\n\n:::{gem}\nIt shines.\n:::\n\n# Gossip\n\nThey say that it is so."
    kinds = parse_kinds(["puzzle=exercise", "gem=Theorem", "Gossip=skip"])
    book = read_documents(write(tmp_path, {"a.md": text}), kinds=kinds)
    assert gist(book) == [("exercise", "Cut it."), ("theorem", "It shines.")]
    with pytest.raises(InputError, match="--kind gem=jewel: write NAME=KIND"):
        parse_kinds(["gem=jewel"])


def test_several_sources_keep_their_names_and_distinct_ids(tmp_path):
    write(tmp_path, {"a/main.tex": LATEX, "b/main.tex": LATEX.replace("Fluids", "Gases")})
    for sources in ([tmp_path], [tmp_path / "a", tmp_path / "b/main.tex"]):
        first, second = read_documents(*sources).passages
        assert (first.book, second.book) == ("Fluids", "Gases") and first.id != second.id


def test_what_lies_beside_a_book_is_left_out_with_its_reason(tmp_path):
    files = {"main.tex": LATEX + " " * 2000, "notes.md": "Ask the printer about it.", "README.md": LEMMA}
    write_pdf(write(tmp_path, files | {"main.html": ""}) / "plot.pdf", [lines("A plot.")])
    book = read_documents(tmp_path)
    assert gist(book) == [("lemma", "Wet.")]
    assert {name: reason.split()[:2] for name, reason in left_out(book).items()} == {
        "README.md": ["about", "the"],
        "main.html": ["another", "form"],
        "notes.md": ["too", "little"],
        "plot.pdf": ["a", "PDF"],
    }


def test_a_file_that_cannot_be_read_costs_only_itself(tmp_path):
    (write(tmp_path, {"a.md": LEMMA}) / "b.md").write_bytes("Größe".encode("cp1252"))
    book = read_documents(tmp_path)
    assert len(book.passages) == 1 and left_out(book)["b.md"].startswith("not UTF-8")
    with pytest.raises(InputError, match=r"b\.md: not UTF-8"):
        read_documents(tmp_path / "b.md")


def test_a_stray_file_beside_a_book_that_cannot_be_read_is_an_error(tmp_path):
    write(tmp_path, {"ch1.adoc": "A long chapter. " * 100, "notes.txt": "Ask the printer about it."})
    with pytest.raises(InputError, match=r"mostly ch1\.adoc, which cannot be read"):
        read_documents(tmp_path)
