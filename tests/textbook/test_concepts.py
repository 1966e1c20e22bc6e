"""What a concept is given, and what is never one."""

import pytest

from builders.textbook.documents import read_pages

LONG = "Rivers carry silt down to the sea, and drop it where they slow. " * 6


def read(text):
    return read_pages([("p", text)]).passages


def concepts(text):
    return [passage for passage in read(text) if passage.is_concept]


def test_a_statement_gets_the_explanation_around_it_and_one_worked_example():
    [theorem] = concepts(
        "# Trees\n\nHow few edges will do?\n\n> **Theorem 1.** A tree has $n-1$ edges.\n\n**Proof.** Induct on it.\n\n"
        "So a tree is sparse.\n\n**Example 1.** A star has them.\n\n**Example 2.** So has a path."
    )
    assert theorem.text == (
        "A tree has $n-1$ edges.\n\nBefore this, the book says: How few edges will do?\n\n"
        "The book also says: So a tree is sparse.\n\nWorked example: A star has them."
    )


def test_an_id_does_not_depend_on_the_explanation():
    bare = concepts("> **Lemma 1.** Leaves exist.")[0]
    assert concepts("We now look for leaves.\n\n> **Lemma 1.** Leaves exist.")[0].id == bare.id


def test_another_statements_example_is_not_borrowed():
    _, second = concepts("**Lemma 1.** One holds.\n\n**Example 1.** Of the first.\n\n**Lemma 2.** Two holds.")
    assert second.text == "Two holds."


def test_prose_that_teaches_something_else_is_a_concept_of_its_own():
    _, delta = concepts(f"# Rivers\n\n> **Lemma 1.** Water runs down.\n\nA **delta** is a fan of silt. {LONG}")
    assert (delta.kind, delta.title) == ("section", "Delta (Rivers)")


def test_a_paragraph_that_leans_on_a_figure_costs_only_itself():
    found = concepts(f"# Rivers\n\n{LONG}\n\nThe curve in Figure 2 bends at A.\n\nThis is its peak.\n\n{LONG * 2}")
    assert [it.flag for it in found] == [None, "leans on a figure", None]
    assert found[1].text == "The curve in Figure 2 bends at A.\n\nThis is its peak."


@pytest.mark.parametrize(
    ("text", "flag"),
    [
        ("The angle in the figure below is right.", "leans on a figure"),
        ("The forces are these:\n\n![](forces.png)", "leans on a figure"),
        ("The values in Table 3 grow.", "leans on a table that it does not hold"),
        ("The area is ![](eq.png) for a disc.", "lost a formula"),
        ("The following diagram commutes: $$fg=gf.$$", None),
        ("A plane figure has an area.\n\n![](disc.png)", None),
    ],
)
def test_what_a_statement_lacks_is_flagged(text, flag):
    assert concepts(f":::{{prf:lemma}}\n{text}\n:::")[0].flag == flag


def test_a_mere_pointer_to_a_figure_is_removed():
    [lemma] = concepts("**Lemma 1.** Angles add (see Figure 2.1). See Fig. 3.")
    assert (lemma.text, lemma.flag) == ("Angles add.", None)


def test_a_table_that_is_cited_by_number_comes_along():
    table = "Table 3: Rates\n\n| Year | Rate |\n|---|---|\n| 1 | 5 |"
    lemma = concepts(f"# A\n\n{table}\n\n# B\n\n**Lemma 1.** The rates in Table 3 grow.")[-1]
    assert (lemma.text, lemma.flag) == (f"The rates in Table 3 grow.\n\n{table}", None)


@pytest.mark.parametrize(
    "part",
    [
        f"# Preface\n\n{LONG}\n\n## Thanks\n\n{LONG}",
        f"# Style guide\n\n{LONG}",
        f"# Answers to selected exercises\n\n{LONG}",
        f"# Exercises\n\n{LONG}\n\n1. Draw one.\n\n## Hard ones\n\n{LONG}",
        f"# Review questions\n\n- {LONG}",
        "# References\n\nA. Writer wrote of rivers in 1999.\n\nB. Writer did too, in 2004.",
        "# Part\n\nIn this chapter we will look at rivers, then at lakes, and at last at the open sea.\n\n## A\n\nNo.",
        "# Notice\n\nCopyright © 2020 The Authors. Do not copy this book.",
    ],
)
def test_what_teaches_nothing_is_no_concept(part):
    assert [it.title for it in concepts(f"{part}\n\n# Rivers\n\n{LONG}")] == ["Rivers"]


@pytest.mark.parametrize("title", ["Solutions", "References", "Index", "Proof by induction", "Solution sets"])
def test_teaching_may_have_a_title_like_that_of_back_matter(title):
    assert [it.title for it in concepts(f"# {title}\n\n{LONG}")] == [title]


@pytest.mark.parametrize(
    ("title", "text", "is_concept"),
    [
        ("1.1 Introduction", "In this section we will follow a river from its spring to the sea.", False),
        ("Overview", "Lakes come later. This chapter follows a river from its spring to the sea.", False),
        ("Introduction", f"In this section a **river** is any water that runs. {LONG}", True),
        ("Introduction", f"{LONG} In this section we use the flow\n\n$$Q = Av.$$", True),
        ("Introduction", LONG, True),
        ("Silt", f"In this section we look at silt. {LONG}", True),
    ],
)
def test_an_introduction_that_only_says_what_is_to_come_is_no_concept(title, text, is_concept):
    assert len(concepts(f"# Rivers\n\n## {title}\n\n{text}\n\n## Deltas\n\n{LONG * 2}")) == 1 + is_concept


def test_an_introduction_that_is_all_of_its_chapter_is_a_concept():
    assert len(concepts(f"# Rivers\n\n## Introduction\n\nThis chapter is short. {LONG}\n\n# Lakes\n\n{LONG * 2}")) == 2


@pytest.mark.parametrize(
    ("before", "expected"),
    [("By", "By the lemma"), ("By Euler's", "By Euler's lemma"), ("The above", "The above lemma")],
)
def test_a_reference_gets_no_second_article(before, expected):
    lemma = ":::{prf:lemma} Leaves\n:label: leaf\nLeaves exist.\n:::"
    book = f"{lemma}\n\n**Theorem 2.** {before} {{prf:ref}}`leaf` it holds."
    assert f'{expected} "Leaves" it holds.' in concepts(book)[-1].text


def test_a_proof_runs_to_its_sign():
    [lemma] = concepts("**Lemma 1.** It holds.\n\n**Proof.** Begin here.\n\nGo on like so. ∎\n\nIt is of much use.")
    assert lemma.text == "It holds.\n\nThe book also says: It is of much use."


def test_a_converters_escapes_are_undone():
    [lemma] = concepts(r"**Lemma 1.** Call max\_len on $x\_{1} + \text{a\_b}$ and `a\_b`.")
    assert lemma.text == r"Call max_len on $x_{1} + \text{a\_b}$ and `a\_b`."


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("[`Rc`]", "`Rc`"),
        ("[`Rc`][note-4]", "`Rc`"),
        ("[`#[derive]`](#deriving)", "`#[derive]`"),
        ("[the `a[0]` form](arrays.md)", "the `a[0]` form"),
        ("[rings](https://example.org/Ring_(algebra))", "rings"),
        ("`[a](b)` and a[`i`]", "`[a](b)` and a[`i`]"),
        ("[T](f(v))", "[T](f(v))"),
    ],
)
def test_a_link_leaves_only_its_words(written, read):
    assert concepts(f"**Lemma 1.** We may use {written} here.")[0].text == f"We may use {read} here."


def test_a_strut_is_removed_and_a_drawn_rule_stays():
    [lemma] = concepts(r"**Lemma 1.** Take $a\rule[-1ex]{0ex}{3ex} + \rule{3em}{0pt}b = \rule{2em}{0.4pt}$.")
    assert lemma.text == r"Take $a + b = \rule{2em}{0.4pt}$."


def test_a_paragraph_that_goes_on_about_a_figure_shares_its_flag():
    [bend] = concepts(f"# Rivers\n\nThe curve in Figure 2 bends.\n\nSilt drops at point J. {LONG}")
    assert bend.flag == "leans on a figure"


def test_an_epigraph_and_a_trailing_link_are_left_out():
    epigraph = "All the rivers run into the sea, and yet the sea is not full, nor ever will be.\n\n— A preacher"
    assert [it.text for it in concepts(f"# Water\n\n{epigraph}\n\n## Rivers\n\n{LONG}\n\n[Next]")] == [LONG.strip()]
