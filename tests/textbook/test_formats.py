"""Each format gives the same passages from its own way of marking them."""

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders.errors import InputError
from builders.templates import SAMPLES
from builders.textbook.documents import read_documents
from builders.textbook.grid import Cell, pipe_table
from builders.textbook.trees.elements import parse_html
from builders.textbook.trees.mathml import to_latex
from tests.textbook.books import gist, left_out, needs_pandoc, write

COLLECTION = """<col:collection xmlns:col="c" xmlns:md="m"><metadata><md:title>Markets</md:title></metadata>
<col:content><col:module document="m9"/><col:subcollection><md:title>Prices</md:title><col:content>
<col:module document="m2"/><col:module document="gone"/></col:content></col:subcollection></col:content>
</col:collection>"""
MODULE = """<document xmlns:m="m"><title>Demand</title><content>
<para id="a">The <term>demand</term> falls as the price goes from $2 to $3, as <link target-id="t"/> shows.</para>
<example><exercise><problem><para>Find <m:math><m:msup><m:mi>p</m:mi><m:mn>2</m:mn></m:msup></m:math>.</para></problem>
<solution><para>Nine.</para></solution></exercise></example>
<section class="problems"><title>Tasks</title><para>Use a pencil for all of these.</para>
<exercise><problem><para>Draw it.</para></problem><solution><para>A line.</para></solution></exercise></section>
<section class="references"><title>Sources</title><para>It was all said before.</para></section>
<section><title>Data</title><table id="t"><tgroup><colspec colname="a"/><colspec colname="b"/><tbody>
<row><entry namest="a" nameend="b">Price</entry></row><row><entry morerows="1">Low</entry><entry>2</entry></row>
<row><entry>3</entry></row></tbody></tgroup></table></section></content>
<glossary><definition id="d"><term>demand</term><meaning>what buyers want</meaning></definition></glossary>
</document>"""


def test_cnxml_follows_its_collection(tmp_path):
    preface = '<document class="preface"><content><para>We hope you like it.</para></content></document>'
    files = {"collections/m.collection.xml": COLLECTION, "modules/m2/index.cnxml": MODULE}
    write(tmp_path, files | {"modules/m9/index.cnxml": preface, "modules/m5/index.cnxml": MODULE})
    book = read_documents(tmp_path)
    prose, example, exercise, definition = book.passages
    said = "The **demand** falls as the price goes from $2 to $3, as the table shows."
    table = "| Price | Price |\n| --- | --- |\n| Low | 2 |\n| Low | 3 |"
    assert prose.text == f"{said}\n\nWorked example: {example.text}\n\n{table}"
    assert (example.text, exercise.text) == ("Find $p^{2}$.\n\n**Solution.** Nine.", "Draw it.")
    assert definition.text == f"**demand**: what buyers want\n\nThe book also says: {said}\n\n{table}"
    assert (prose.book, prose.section, prose.source) == ("Markets", "Prices > Demand", "modules/m2/index.cnxml:2")
    assert left_out(book) == {"modules/m5/index.cnxml": "not in the table of contents"}
    assert book.notes == ["collections/m.collection.xml:3: no such file: modules/gone/index.cnxml"]
    assert gist(read_documents(tmp_path / "collections/m.collection.xml")) == gist(book)


@pytest.mark.parametrize(
    ("mathml", "latex"),
    [
        ("<mfrac><mtext>% change</mtext><mn>$5</mn></mfrac>", r"\frac{\text{\% change}}{\$5}"),
        ("<mover><mi>v</mi><mo>→</mo></mover><mo>−</mo><msqrt><mn>2</mn></msqrt>", r"\vec{v}-\sqrt{2}"),
        ("<msub><mrow><mi>a</mi><mi>b</mi></mrow><mn>1</mn></msub>", "{ab}_{1}"),
        ("<mmultiscripts><mi>C</mi><mprescripts/><mn>6</mn><mn>14</mn></mmultiscripts>", "{}_{6}^{14}C"),
    ],
)
def test_mathml_becomes_latex(mathml, latex):
    assert to_latex(parse_html(f"<math>{mathml}</math>", "a").first("math")) == latex


CHAPTER = """<chapter><title>Groups</title>
<theorem xml:id="t"><title>Order</title><idx>order</idx><statement><p>In <m>\\Z</m> we have
<md><mrow>a \\amp= b</mrow></md>.</p></statement><proof><p>Count.</p></proof></theorem>
<example><statement><p>Use <xref ref="t"/> on <c>x</c>:<ol marker="(a)"><li>once</li></ol></p></statement></example>
<figure><image><latex-image><xi:include href="absent.tex" parse="text"/></latex-image></image></figure>
<exercises><exercisegroup><introduction><p>Find the order.</p></introduction>
<exercise><statement><p>Of two.</p></statement><solution><p>Two.</p></solution></exercise></exercisegroup></exercises>
</chapter>"""
MAIN = """<pretext><docinfo><macros>\\newcommand{\\Z}{\\mathbb Z}</macros></docinfo><book><title>Algebra</title>
<frontmatter><preface><p>We wrote this for you.</p></preface></frontmatter>
<xi:include href="ch/a.ptx"/></book></pretext>"""


@pytest.mark.parametrize(
    "project",
    [
        '<project ptx-version="2"><targets><target name="web"/></targets></project>',
        "<project><targets><target><source>source/main.ptx</source></target></targets></project>",
    ],
)
def test_pretext_follows_its_project_and_includes(tmp_path, project):
    book = read_documents(
        write(tmp_path, {"project.ptx": project, "source/main.ptx": MAIN, "source/ch/a.ptx": CHAPTER})
    )
    theorem, example, exercise = book.passages
    assert theorem.text.startswith("In $\\mathbb Z$ we have \n$$\\begin{aligned} a &= b \\end{aligned}.$$\n\nWorked")
    assert (theorem.title, theorem.book, theorem.source) == ("Order (Groups)", "Algebra", "source/ch/a.ptx:2")
    assert example.text == 'Use the theorem "Order" on `x`:\n\n(a) once'
    assert exercise.text == "Find the order.\n\nOf two." and not book.notes


def test_a_flaw_in_xml_costs_its_own_passage(tmp_path):
    theorems = "".join(f"<theorem><p>{text}</p></theorem>\n" for text in ("One.", "A & B.", "Three."))
    book = read_documents(write(tmp_path, {"a.ptx": f"<chapter>\n{theorems}</chapter>"}))
    assert [(it.text, bool(it.flag)) for it in book.passages] == [("One.", False), ("A & B.", True), ("Three.", False)]
    assert book.notes[0].startswith("a.ptx:3: not well-formed")


def test_xml_cannot_reach_outside_the_book(tmp_path):
    entity = '<!DOCTYPE c [<!ENTITY x SYSTEM "../private.txt">]>'
    text = (
        f'{entity}<chapter><theorem><p>A &x; <xi:include href="../private.txt" parse="text"/></p></theorem></chapter>'
    )
    write(tmp_path, {"private.txt": "PRIVATE", "book/a.ptx": text})
    [theorem] = read_documents(tmp_path / "book").passages
    assert theorem.text == "A" and theorem.flag


def test_mdbook_takes_its_order_and_parts_of_listings(tmp_path):
    listing = "use a;\n// ANCHOR: here\nlet x = 1;\n// ANCHOR_END: here\nlet y = 2;\n"
    page = "# {}\n\nThis line sets a name.\n\n```rust\n# hidden();\n{{{{#include ../l.rs:{}}}}}\n```"
    summary = "# Summary\n\n- [Z](z.md)\n  - [A](./a.md)\n- [Draft]()"
    files = {"book.toml": "", "l.rs": listing, "src/SUMMARY.md": summary}
    write(tmp_path, files | {"src/z.md": page.format("Z", "here"), "src/a.md": page.format("A", "5")})
    for source in (tmp_path, tmp_path / "src"):
        codes = [it.text.partition("\n\n")[2] for it in read_documents(source).passages]
        assert codes == ["```rust\nlet x = 1;\n```", "```rust\nlet y = 2;\n```"]


def test_myst_includes_are_read_once_and_in_place(tmp_path):
    page = "# A\n\n```{include} part.md\n```\n\n:::{prf:lemma}\nRun\n```{literalinclude} x.py\n:lines: 2\n```\n:::"
    write(tmp_path, {"a.md": page, "part.md": "**Theorem 1.** Inside.", "x.py": "one\ntwo\n"})
    book = read_documents(tmp_path)
    assert [(it.source, it.text) for it in book.passages] == [
        ("part.md:1", "Inside."),
        ("a.md:6", "Run\n```\ntwo\n```"),
    ]


def test_a_converters_page_separators_are_mended(tmp_path):
    text = "{0}" + "-" * 48 + "\n\n**Lemma 1.** A tree has\n\n{1}" + "-" * 48 + "\n\nno cycle."
    assert gist(read_documents(write(tmp_path, {"a.md": text}))) == [("lemma", "A tree has no cycle.")]


@needs_pandoc
@pytest.mark.parametrize("suffix", ["rst", "html", "epub", "docx"])
def test_an_exported_book_gives_the_passages_of_its_source(tmp_path, suffix):
    def plain(book):
        return [(it.kind, it.section, "".join(it.text.replace("ldots", "dots").split())) for it in book.passages]

    path = tmp_path / f"book.{suffix}"
    subprocess.run(["pandoc", "--quiet", "--mathml", SAMPLES / "textbook.md", "-o", path], check=True)
    assert plain(read_documents(path)) == plain(read_documents(SAMPLES / "textbook.md"))


RST = """Queues
======

.. prf:theorem:: Little
   :label: little

   The mean is :math:`L = \\lambda W` :cite:`a`.

.. exercise::

   Apply :ref:`little` to:

   .. literalinclude:: x.py

.. _fig-q:
.. figure:: q.png

   A queue.

Drops
-----

The left half of :numref:`Figure %s <fig-q>` is full.

.. include:: ../private.txt
"""


@needs_pandoc
def test_rst_follows_its_toctree_and_stays_inside_the_book(tmp_path):
    index = "Nets\n====\n\n.. toctree::\n\n   Queues <z>\n   a\n"
    raw = "A\n=\n\nPackets wait in line here.\n\n.. csv-table::\n   :file: ../private.txt\n"
    files = {"index.rst": index, "z.rst": RST, "a.rst": raw, "old.rst": raw, "x.py": "x = 1"}
    write(tmp_path, {"private.txt": "PRIVATE"})
    book = read_documents(write(tmp_path / "book", files))
    theorem, exercise, drops, *others = book.passages
    assert (theorem.title, theorem.text, theorem.book) == ("Little (Queues)", "The mean is $L = \\lambda W$.", "Nets")
    assert exercise.text == 'Apply the theorem "Little" to:\n\n```\nx = 1\n```'
    assert (drops.flag, drops.source) == ("leans on a figure", "z.rst:23")
    assert not any("PRIVATE" in it.text for it in [drops, *others])
    assert left_out(book)["old.rst"] == "not in the table of contents"


@needs_pandoc
def test_html_is_read_without_its_chrome(tmp_path):
    page = """<nav><p>Go to the next page now.</p></nav><main><h1>Metals</h1>
<div class="proof theorem admonition"><p class="admonition-title">Theorem 1 (Heat)</p><p>So \\(q>0\\) for $5 or $6:</p>
<table><tr><td rowspan="2">Alkali<td>Na<tr><td>K</table></div>
<aside class="exercise"><p>Melt one.</p></aside>
<section epub:type="preface"><p>We wrote this for you.</p></section></main>"""
    book = read_documents(write(tmp_path, {"a.html": page}))
    table = "| Alkali | Na |\n| --- | --- |\n| Alkali | K |"
    assert gist(book) == [("theorem", f"So $q>0$ for $5 or $6:\n\n{table}"), ("exercise", "Melt one.")]
    assert book.passages[0].title == "Heat (Metals)"


def test_without_pandoc_the_message_says_how_to_install_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match=r"a\.rst is read by pandoc.*apt install pandoc"):
        read_documents(write(tmp_path, {"a.rst": "A\n=\n", "b.md": "**Lemma 1.** So."}))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.ipynb", "not a Jupyter notebook"),
        ("a.epub", "not a readable EPUB"),
        pytest.param("a.docx", "pandoc cannot read it", marks=needs_pandoc),
    ],
)
def test_a_damaged_file_is_named(tmp_path, name, message):
    with pytest.raises(InputError, match=f"{name}: {message}"):
        read_documents(write(tmp_path, {name: "PK"}) / name)


CELLS = st.builds(Cell, st.sampled_from("abc"), st.integers(1, 3), st.integers(1, 3))


@given(st.lists(st.lists(CELLS, min_size=1, max_size=4), min_size=1, max_size=4))
def test_every_row_of_a_table_has_the_same_columns(rows):
    assert len({line.count("|") for line in pipe_table(rows).split("\n")}) == 1


TAGS = (
    "theorem p m md mrow li ol xref figure table row cell exercises exercise section title para definition entry math"
)
XML = (
    [f"<{tag}>" for tag in TAGS.split()] + [f"</{tag}>" for tag in TAGS.split()] + ["Some words stand here. ", "&", "<"]
)


@given(st.sampled_from(["a.ptx", "a.cnxml"]), st.lists(st.sampled_from(XML), max_size=20).map("".join))
def test_any_xml_gives_passages_with_places(tmp_path_factory, name, text):
    root = "chapter" if name == "a.ptx" else "document"
    path = write(tmp_path_factory.getbasetemp(), {name: f"<{root}>{text}</{root}>"}) / name
    assert all(passage.source.startswith(f"{name}:") for passage in read_documents(path).passages)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "```{exercise-start}\n:label: a\n```\nAdd them.\n```{exercise-end}\n```\n\n"
            "```{solution-start} a\n```\nThe sum of the two is five.\n\n+++\n\n```{solution-end}\n```",
            [("exercise", "Add them.")],
        ),
        ('!!! theorem "Sum"\n\n    It is five.\n\nEnd.', [("theorem", "It is five.")]),
        (
            "::: {.workedexample}\nSee [the manual][m].\\vspace{2mm}\n:::\n\n[m]: a.html",
            [("example", "See the manual.")],
        ),
        ("::: {#lem-a}\nIt holds.\n```{r}\n#| label: fig-a\nplot(x)\n```\n:::", [("lemma", "It holds.")]),
    ],
)
def test_the_boxes_of_other_dialects(tmp_path, text, expected):
    assert gist(read_documents(write(tmp_path, {"a.md": text}))) == expected


@needs_pandoc
def test_a_toctree_may_list_markdown(tmp_path):
    write(tmp_path, {"index.rst": "Nets\n====\n\n.. toctree::\n\n   a\n", "a.md": "# A\n\n**Lemma 1.** So."})
    assert gist(read_documents(tmp_path)) == [("lemma", "So.")]


def test_a_banner_that_every_file_repeats_is_no_concept(tmp_path):
    banner = "You can order this book in print from any good shop, or read all of it here for nothing at all."
    write(tmp_path, {f"{n}.md": f"{banner}\n\n# Part {n}\n\n**Lemma {n}.** So." for n in range(3)})
    assert gist(read_documents(tmp_path)) == [("lemma", "So.")] * 3


def test_a_glossary_entry_that_points_to_another_is_given_that_one(tmp_path):
    pointer = '<definition id="w"><term>want</term><meaning>see demand</meaning></definition></glossary>'
    files = {
        "collections/m.collection.xml": COLLECTION,
        "modules/m2/index.cnxml": MODULE.replace("</glossary>", pointer),
    }
    entry = read_documents(write(tmp_path, files)).passages[-1]
    assert entry.text.startswith(
        "**want**: see demand\n\nThe book also says: **demand**: what buyers want\n\nThe **dem"
    )


@needs_pandoc
def test_an_untitled_listing_stays_in_its_sentence_and_links_to_other_pages_are_no_text(tmp_path):
    turns = (
        '<div><p>Next: <a rel="next" href="a.html">Lists</a>, Up: <a rel="up" href="index.en.html">Top</a></p></div>'
    )
    listing = '<div class="example"><pre class="example">e[3] = 17</pre></div>'
    files = {
        "index.en.html": '<a href="b.html">Vectors</a> <a href="a.html">Lists</a>',
        "a.html": "<h1>Lists</h1><p>A list may hold values of several types.</p>",
        "b.html": f"<h1>Vectors</h1>{turns}<p>Thus</p>{listing}<p>makes a vector of length three.</p>",
    }
    assert gist(read_documents(write(tmp_path, files))) == [
        ("section", "Thus\n\n```\ne[3] = 17\n```\n\nmakes a vector of length three."),
        ("section", "A list may hold values of several types."),
    ]
