from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders.errors import InputError
from builders.textbook.documents import read_documents, read_pages


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "book.md").write_bytes(text.encode())
        book = read_documents(tmp_path / "book.md")
        # These tests are about where a statement ends, so they take it without the explanation around it.
        return [replace(it, text=book.bare_texts.get(it.id, it.text)) for it in book.passages]

    return read


def gist(passages):
    return [(passage.kind, passage.text) for passage in passages]


BODY = "A tree on $n$ vertices has $n-1$ edges."


@pytest.mark.parametrize(
    "markup",
    [
        ":::{prf:theorem} Edge count\n:label: edges\n\nBODY\n:::",
        "```{prf:theorem} Edge count\nBODY\n```",
        "````{prf:theorem} Edge count\n---\nlabel: edges\n---\nBODY\n```{prf:proof}\nInduct.\n```\n````",
        ":::{admonition} Theorem 3 (Edge count)\n:class: tip\nBODY\n:::",
        ":::{admonition} Edge count\n:class: theorem\nBODY\n:::",
        "::: {#thm-edges}\n\n## Edge count\n\nBODY\n\n::: {.proof}\nInduct.\n:::\n:::",
        '::: {.theorem #edges name="Edge count"}\nBODY\n:::',
        "::: theorem Edge count\nBODY\n:::",
        "::: {.callout-note}\n## Theorem 3: Edge count\nBODY\n:::",
        "**Theorem 3.1** (Edge count). BODY",
        "**Theorem 3.1 (Edge count).** BODY\n*Proof.* Induct.",
        "**Theorem (Edge count)**: BODY",
        "**3.1 Theorem** (Edge count)\n\nBODY",
        "<b>Theorem 3.</b> (Edge count) BODY",
        "Theorem 3.1 (Edge count). BODY\n\nProof. Induct.",
        "**定理 3.1**（Edge count）BODY\n\n**证明** 归纳。",
        "定理3.1 (Edge count) BODY",
        "> **Theorem 3** (Edge count)\n>\n> BODY",
        "\\begin{theorem}[Edge count]\\label{a}\nBODY\n\\end{theorem}",
        '<div class="theorem">\n## Edge count\nBODY\n</div>',
        "> [!theorem] Edge count\n> BODY",
        "### Theorem 3.1: Edge count\n\nBODY\n\n### Discussion",
    ],
)
def test_each_way_to_mark_a_statement(read, markup):
    theorem, *_ = read(f"# 3 Trees\n\n{markup.replace('BODY', BODY)}\n\nOther graphs come later.\n")
    assert (theorem.kind, theorem.title, theorem.text) == ("theorem", "Edge count (Trees)", BODY)
    assert theorem.source in ("book.md:3", "book.md:4")


@pytest.mark.parametrize(
    "text",
    [
        "Theorem 2 shows that paths are trees.",
        "**Theorem 2** implies more.",
        "定理 2.1 表明路是树。",
        "例如，路是树。",
        "## Definition of a tree\n\nIt has no cycle.",
        "```\n**Theorem 1.** Only code.\n```",
        "<!--\n**Theorem 1.** Hidden.\n-->\n% **Theorem 2.** Hidden.",
    ],
)
def test_mentions_code_and_comments_are_no_statements(read, text):
    passages = read(f"**Lemma 1.** Leaves exist.\n\n# More\n\n{text}\n")
    assert gist(it for it in passages if it.kind != "section") == [("lemma", "Leaves exist.")]


def test_a_section_called_definition_is_no_statement(read):
    [tree] = read("# Trees\n## Definition\nWe begin.\n\n:::{prf:definition}\nA **tree** has no cycle.\n:::")
    assert tree.title == "Tree (Trees)"


def test_a_label_may_start_with_the_name(read):
    assert read("**Handshake Lemma.** Degrees sum to $2e$.")[0].title == "Handshake Lemma"


def test_an_unmarked_end_takes_in_formulas_and_lists_but_not_the_next_topic(read):
    statement = "Let $G$ be a graph.\n\nIt satisfies\n\n$$\na\n=\n\nb\n$$\n\nwhere\n\n1. $a$ is odd,\n\n2. $b$ is odd."
    assert gist(read(f"**Lemma 1.** {statement}\n\nNow for colours.")) == [("lemma", statement)]


def test_a_stray_display_opener_hides_nothing(read):
    passages = read("**Lemma 1.** Half $$ open.\n\n**Lemma 2.** So $$x$$ holds.")
    assert passages[1].text == "So $$x$$ holds."


def test_examples_and_exercises_follow_their_concept(read):
    concept, *others = read(
        "**Definition 1.** A *leaf* has degree one.\n\n**Example 1.** Count them.\n\n**Solution.** Two.\n\n"
        "## Exercises\n\n1. Draw a star.\n   1. Small.\n   2. Large.\n2. Draw a path.\n\n**3.** Draw both.\n\n"
        "## Notes\n\n1. Not a task.\n\n## 习题 1.2\n\n1. 画一棵树。\n2. 画一条路。"
    )
    assert gist(others) == [
        ("example", "Count them.\n\n**Solution.** Two."),
        ("exercise", "Draw a star.\n1. Small.\n2. Large."),
        ("exercise", "Draw a path."),
        ("exercise", "Draw both."),
        ("exercise", "画一棵树。"),
        ("exercise", "画一条路。"),
    ]
    assert {passage.concept_id for passage in others} == {concept.id}


def test_clutter_goes_and_maths_stays(read):
    [lemma] = read(
        "\ufeff:::{prf:lemma}\r\n% to do\r\nFor {index}`odd <parity>` \\(a<b\\) and $c>d_*$ <span id='x'>see</span> "
        '[this](https://example.org)![plot](p.png):\r\n<ol type="i"><li>\r\n\r\none</li><li>two</li></ol>\r\n'
        "```{figure} p.png\r\nA plot.\r\n```\r\n```{math}\r\n:label: e\r\nx  = 1\r\n```\r\n:::\r\n"
    )
    assert lemma.text == "For odd $a<b$ and $c>d_*$ see this:\n\n(i) one\n(ii) two\n$$\nx  = 1\n$$"


def test_references_become_words_and_bring_their_statement(read):
    _, lemma = read(
        "(basics)=\n# Basics\n$$e = n - 1$$ (count)\n\n"
        ":::{prf:definition}\n:label: leaf\nA **leaf** ends a path.\n:::\n"
        ":::{prf:lemma}\nBy {prf:ref}`leaf` in Section {numref}`basics`, {eq}`count` holds; see {numref}`fig:a`.\n:::"
    )
    assert lemma.text == (
        'By the definition "Leaf" in the section "Basics", $e = n - 1$ holds.\n\n'
        'For reference, the definition "Leaf": A **leaf** ends a path.'
    )


def test_a_statement_that_leans_on_the_text_before_it_gets_that_text(read):
    [lemma] = read("# Cuts\n\nLet $S$ be a cut.\n\n**Lemma 1.** With $S$ as above, $S$ is finite.")
    assert lemma.text == "Context: Let $S$ be a cut.\n\nLemma: With $S$ as above, $S$ is finite."


def test_a_book_without_markers_is_cut_by_section(read):
    long = "\n\n".join(f"Point {n}. " + "word " * 300 for n in range(4))
    passages = read(f"---\ntitle: Graphs\n---\nTrees\n=====\n\nNo cycles.\n\nOne piece.\n\n# Paths\n\n{long}")
    assert [passage.title for passage in passages] == ["Graphs: Trees", "Graphs: Paths", "Graphs: Paths"]
    assert gist(passages)[0] == ("section", "No cycles.\n\nOne piece.")


def test_ids_follow_the_label_else_the_text(read):
    first = read(":::{prf:lemma}\n:label: a\nOld.\n:::\n**Lemma 2.** Same.")
    second = read("# New\n**Lemma 1.** Added.\n\n:::{prf:lemma} Named\n:label: a\nNew.\n:::\n**Lemma 3.** Same.")
    assert [passage.id for passage in first] == [passage.id for passage in second[1:]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (":::{note}\n" * 60, "book.md:51: directives are nested"),
        ("$\\def\\a{\\a\\a}$ and $\\a$", r"book.md:1: \\a expands without end"),
    ],
)
def test_bad_input_is_named(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("flaw", "note"),
    [
        (":::{prf:lemma}\nOpen.", "book.md:2: this prf:lemma block is never closed"),
        ("<!-- open", "book.md:2: this comment is never closed"),
        ("```\ncode", "book.md:2: this code block is never closed"),
    ],
)
def test_what_is_never_closed_costs_only_itself(tmp_path, flaw, note):
    (tmp_path / "book.md").write_text(f"# A\n{flaw}\n\n# B\n\n:::{{prf:theorem}}\nSound.\n:::")
    book = read_documents(tmp_path / "book.md")
    assert gist(it for it in book.passages if not it.flag) == [("theorem", "Sound.")] and book.notes == [note]


PARTS = [
    "**Lemma 1.** ",
    "# ",
    "> ",
    "1. ",
    "$",
    "$$",
    "\\(",
    "\\",
    "\n",
    "\n\n",
    "\r",
    "x",
    "例 1 ",
    "<li>",
    "<ol>",
    "`",
]
PARTS += [":::{prf:definition}\n", ":::\n", "**", "{eq}`a`", "[a](b)", "[](#a)", "---\n", "Exercises", "(a)=\n", "\0"]


@given(st.lists(st.lists(st.sampled_from(PARTS), max_size=25).map("".join), max_size=3))
def test_any_markup_gives_distinct_passages_or_a_message(pages):
    try:
        passages = read_pages([(f"page {n}", text) for n, text in enumerate(pages)]).passages
    except InputError:
        return
    assert len({passage.id for passage in passages}) == len(passages)
    assert not any("\ue000" <= c <= "\ue00b" for passage in passages for c in passage.title + passage.text)


@pytest.mark.parametrize(
    ("label", "kind", "title"),
    [
        ("**Claim 9.**", "proposition", "Proposition 9: It holds."),
        ("**Key Concept: Inertia**", "concept", "Inertia"),
        ("**Newton's Second Law.**", "concept", "Newton's Second Law"),
        ("**Ohm's law:**", "concept", "Ohm's law"),
        ("**Law of Cosines.**", "concept", "Law of Cosines"),
        ("**Worked Example 2.**", "example", "Example 2: It holds."),
        ("**Definition\u00a01.1**\u00a0(Span)", "definition", "Span"),
        ("**Definition&nbsp;1.1** \u202f(Span).", "definition", "Span"),
        ("### Definition\u00a01.1\u00a0(Span)\n", "definition", "Span"),
    ],
)
def test_a_label_ends_the_definition_before_it(read, label, kind, title):
    first, second = read(f"**Definition 1.** A *force* is a push.\n\n{label} It holds.")
    assert (first.text, second.kind, second.title, second.text) == ("A *force* is a push.", kind, title, "It holds.")


def test_a_label_may_hold_its_whole_statement(read):
    assert gist(read("**Key Concept: Energy is conserved**")) == [("concept", "Energy is conserved")]


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ("On [a, b](closed) take [T](v).", "On [a, b](closed) take [T](v)."),
        ("See [trees](basics) and [a, b](a.md).", "See trees and a, b."),
        ("H<sub>2</sub>O, m<sup>-1</sup>, CO{sub}`2`", "H₂O, m⁻¹, CO₂"),
        ("V<sub>max</sub> and $x$<sup><i>n</i></sup>", r"V$_{\text{max}}$ and $x^{n}$"),
        ("It holds {cite}`a`.", "It holds."),
    ],
)
def test_running_text_keeps_its_meaning(read, written, text):
    assert read(f"**Lemma 1.** {written}")[0].text == text


@pytest.mark.parametrize(
    ("text", "leans"),
    [("This commutes: $fg=gf$.", False), ("This bound is sharp.", True), ("This implies: $n>1$.", True)],
)
def test_this_brings_context_only_where_it_points_back(read, text, leans):
    _, lemma = read(f"**Theorem 1.** Trees are sparse.\n\n**Lemma 2.** {text}")
    assert lemma.text == "Context: Trees are sparse.\n\nLemma: " * leans + text
