from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders.errors import InputError
from builders.textbook.documents import read_documents, read_pages
from tests.textbook.books import left_out, lines, needs_pandoc, write, write_pdf

LEMMA = "**Lemma 1.** It holds."


def sources(source):
    return [passage.source for passage in read_documents(source).passages]


def test_files_come_in_natural_order_without_hidden_and_built_ones(tmp_path):
    names = ["ch10/a.md", "ch9/b.MD", "ch9/intro.md", "ch9/a.txt", ".git/a.md", "_build/a.md", "README.md"]
    write(tmp_path, dict.fromkeys(names, LEMMA))
    assert sources(tmp_path) == ["ch9/intro.md:1", "ch9/a.txt:1", "ch9/b.MD:1", "ch10/a.md:1"]
    assert len({passage.id for passage in read_documents(tmp_path).passages}) == 4


def test_a_jupyter_book_gives_order_and_macros_to_its_parts_too(tmp_path):
    toc = "root: z\nchapters:\n- file: ch/b\n  sections:\n  - file: ch/a.md\n"
    config = "sphinx: {config: {mathjax3_config: {tex: {macros: {v: ['\\mathbf{#1}', 1]}}}}}"
    files = dict.fromkeys(["z.md", "ch/a.md", "ch/b.md", "draft.md"], r"**Lemma 1.** $\v{x}$")
    write(tmp_path, files | {"_toc.yml": toc, "_config.yml": config})
    assert sources(tmp_path) == ["z.md:1", "ch/b.md:1", "ch/a.md:1"]
    assert left_out(read_documents(tmp_path))["draft.md"] == "not in the table of contents"
    assert sources(tmp_path / "ch") == ["b.md:1", "a.md:1"]
    assert read_documents(tmp_path / "ch/a.md").passages[0].text == r"$\mathbf{x}$"


def test_a_latex_book_is_read_from_its_main_file(tmp_path):
    files = {
        "main.tex": "\\input{setup}\n\\begin{document}\n\\include{ch/z}\n"
        "%\\include{ch/old}\n\\input ch/a\n\\end{document}",
        "setup.tex": "\\documentclass{book}\\usepackage{amsthm,own}",
        "own.sty": "\\newtheorem{res}{Lemma}\n\\newcommand{\\E}{\\mathcal E}",
        "ch/z.tex": "% first\n\n\\begin{res}$\\E$\\end{res}\\input{ch/a}\n\\begin{res}Last\\end{res}",
        "ch/a.tex": "\\begin{res}Middle\\end{res}",
        "ch/old.tex": "\\begin{res}Old\\end{res}",
    }
    book = read_documents(write(tmp_path, files))
    assert [(passage.source, passage.text) for passage in book.passages] == [
        ("ch/z.tex:3", r"$\mathcal E$"),
        ("ch/a.tex:1", "Middle"),
        ("ch/z.tex:4", "Last"),
    ]
    assert left_out(book) == {"ch/old.tex": "not input by the main file"}


def test_a_link_out_of_the_folder_is_not_followed(tmp_path):
    write(tmp_path, {"outside.md": LEMMA, "book/a.md": LEMMA})
    (tmp_path / "book/b.md").symlink_to(tmp_path / "outside.md")
    assert sources(tmp_path / "book") == ["a.md:1"]
    assert "leads outside" in left_out(read_documents(tmp_path / "book"))["b.md"]


def test_nothing_to_read_is_an_error(tmp_path):
    with pytest.raises(InputError, match="nothing here can be read"):
        read_documents(tmp_path)
    with pytest.raises(InputError, match="the file is empty"):
        read_documents(write(tmp_path, {"a.md": ""}) / "a.md")
    with pytest.raises(InputError, match="No such file"):
        read_documents(tmp_path / "gone.md")


@pytest.mark.parametrize(
    ("first", "second", "text"),
    [
        ("Trees are con-\n\n17", "nected.", "Trees are connected."),
        ("树是连", "通的。", "树是连通的。"),
        ("Trees are sparse.", "They have leaves.", "Trees are sparse.\nThey have leaves."),
        ("We have", "```markdown\n$$e<n.$$\n```", "We have\n\n$$e<n.$$"),
    ],
)
def test_a_folder_of_pages_is_one_text(tmp_path, first, second, text):
    pages = {"page-0001.md": f"**Lemma 1** {first}", "page-0002.md": second, "page-0003.md": "**Proof** Easy."}
    [lemma] = read_documents(write(tmp_path, pages)).passages
    assert (lemma.text, lemma.source) == (text, "page-0001.md")


WORDS = ["Every", "graph", "with", "$n", "+", "1$", "edges", "has", "a", "**cycle**", "in", "it."]


@given(st.integers(1, len(WORDS) - 1))
def test_a_page_break_anywhere_changes_nothing(cut):
    first, second = " ".join(WORDS[:cut]), " ".join(WORDS[cut:])
    whole = read_pages([("p1", f"**Lemma 1** {first} {second}\n\nNext topic.")])
    assert read_pages([("p1", f"**Lemma 1** {first}"), ("p2", f"{second}\n\nNext topic.")]) == whole
    assert whole.passages[0].text == " ".join(WORDS)


def test_a_chapter_may_be_called_requirements(tmp_path):
    write(tmp_path, dict.fromkeys(["a.md", "requirements.md", "requirements.txt"], LEMMA))
    assert sources(tmp_path) == ["a.md:1", "requirements.md:1"]


def test_sparse_markers_do_not_hide_the_other_sections():
    prose = "Rivers move silt. " * 30 + "They bend."
    book = read_pages([("p", f"# A\n\n{prose}\n\n# B\n\n**Definition.** A *delta* is a fan.\n\n# C\n\n{prose}")])
    assert [(p.title, p.text) for p in book.passages] == [
        ("A", prose),
        ("Delta (B)", "A *delta* is a fan."),
        ("C", prose),
    ]


@pytest.mark.parametrize(
    "wrapped",
    [
        "Here is the transcription:\n\n```markdown\nPAGE\n```\n\nLet me know if you need more.",
        "Sure! Here is the page.\n````\nPAGE\n````",
        "```md\nPAGE\n```\nthat is all.",
        "```markdown\nPAGE",
    ],
)
def test_a_page_is_taken_out_of_a_models_fence(wrapped):
    text = "A *loop* is written\n\n```\nwhile x\n```"
    [loop] = read_pages([("p", wrapped.replace("PAGE", f"**Definition 1.** {text}"))]).passages
    assert (loop.kind, loop.text) == ("definition", text)


def test_a_pages_own_fence_stays():
    text = "Here is a heading:\n\n```markdown\n# Title\n```\n\nIt is large."
    assert read_pages([("p", text)]).passages[0].text == text


def sentences(subject):
    words = product(
        ["slow", "deep", "cold", "wide", "dark"], ["mill", "town", "farm", "wood", "hill", "road", "fort", "barn"]
    )
    return [
        f"The {look} {subject} by the {place} is {look}er than each {place} {subject} here." for look, place in words
    ]


def page_of(subject):
    return f"<h1>Water</h1><p>{' '.join(sentences(subject))}</p>"


@needs_pandoc
def test_another_form_of_a_book_is_left_out_whatever_its_name_and_no_page_of_it_is_paid_for(tmp_path):
    write(tmp_path, {"ch1.html": page_of("river")})
    write_pdf(tmp_path / "a-print.pdf", [lines(*sentences("river"))])
    write_pdf(tmp_path / "lakes.pdf", [lines(*sentences("lake"))])
    transcribed = []
    library = read_documents(tmp_path, transcribe=lambda pdf: transcribed.append(pdf.path.name) or [])
    assert transcribed == ["lakes.pdf"] and list(left_out(library)) == ["a-print.pdf"]
    assert len(read_documents(tmp_path / "ch1.html", tmp_path / "a-print.pdf").account.books) == 2


@needs_pandoc
@pytest.mark.parametrize(("subject", "files"), [("river", ["water.md"]), ("lake", ["site/page.html", "water.md"])])
def test_of_a_source_and_its_export_the_source_is_read(tmp_path, subject, files):
    write(tmp_path, {"water.md": "# Water\n\n" + " ".join(sentences("river")), "site/page.html": page_of(subject)})
    library = read_documents(tmp_path)
    assert [name for book in library.account.books for name in book.files] == files
    assert len(library.passages) + len(left_out(library)) == 2


def files_of(folder):
    return [book.files for book in read_documents(folder).account.books]


def test_a_latex_book_starts_at_the_file_that_no_other_inputs_and_is_read_in_one_edition(tmp_path):
    wrapper = "\\documentclass{book}\\input{setup}\\include{parts/one}\\input{parts/two.tex}\\end{document}"
    shown = "\\section{Two}Open a file so.\n\\begin{verbatim}\n\\begin{document}\nHi\n\\end{verbatim}"
    files = {"setup.tex": "\\begin{document}", "parts/one.tex": " ".join(sentences("river")), "parts/two.tex": shown}
    write(tmp_path, files | {"water.tex": wrapper, "water-a5.tex": wrapper})
    assert files_of(tmp_path) == [["water.tex", *files]]
    assert list(left_out(read_documents(tmp_path))) == ["water-a5.tex"]


def test_latex_documents_that_share_only_a_preamble_are_each_read(tmp_path):
    lectures = {
        f"{name}.tex": f"\\input{{setup}}\\begin{{document}}{' '.join(sentences(name))}\\end{{document}}"
        for name in ("lake", "river")
    }
    write(tmp_path, lectures | {"setup.tex": "\\documentclass{article}\\input{setup}"})
    assert [files[0] for files in files_of(tmp_path)] == list(lectures)
