"""A PDF's text layer: as a book, and as a check on transcriptions."""

import pytest

from builders.textbook.documents import read_documents
from builders.textbook.scan.compare import faults_in
from builders.textbook.scan.document import Pdf
from tests.textbook.books import lines, write_pdf

PROSE = lines("Rivers carry silt down to the sea, and they drop it wherever the current slo-", "ws to a crawl.")
POWER = [*lines("Take -15 and 2.5 here, and then the square is"), (245, 540, "M", 10, "x"), (251, 544, "R", 7, "2")]
POWER += lines("A second line of the page says a good deal more than that.", top=500)
FAITHFUL = "Take $-15$ and 2.5 here, and then the square is $x^2$\n\n"
FAITHFUL += "A second line of the page says a good deal more than that."


def test_plain_prose_is_read_from_the_layer(tmp_path):
    def page(number, body):
        return [(40, 580, "R", 9, "A BOOK OF RIVERS"), *body, (220, 20, "R", 10, str(number))]

    first = [
        (40, 560, "B", 16, "Silt"),
        *PROSE,
        (40, 500, "B", 10, "Definition 1."),
        (105, 500, "R", 10, "A delta is a"),
    ]
    path = write_pdf(tmp_path / "a.pdf", [page(1, first), page(2, lines("fan of silt."))])
    [delta] = read_documents(path).passages
    assert (delta.kind, delta.section, delta.source, delta.flag) == ("definition", "Silt", "a.pdf, page 1", None)
    assert delta.text == (
        "A delta is a fan of silt.\n\nBefore this, the book says: "
        "Rivers carry silt down to the sea, and they drop it wherever the current slows to a crawl."
    )


def test_a_page_with_a_formula_or_a_table_is_not_plain(tmp_path):
    table = [(x, y, "R", 10, "cell") for y in (400, 388, 376) for x in (40, 140, 240)]
    with Pdf(write_pdf(tmp_path / "a.pdf", [PROSE, POWER, PROSE + table, lines("y = 3x - 1")])) as pdf:
        assert [pdf.is_plain(index) for index in range(4)] == [True, False, False, False]


@pytest.mark.parametrize(
    ("old", "new", "paragraphs"),
    [
        ("", "", []),
        ("$x^2$", "*x*²", []),
        ("$-15$", "−15", []),
        ("-15", "15", [0]),
        ("15", "51", [0]),
        ("2.5", "25", [0]),
        ("x^2", "x 2", [0]),
        ("x^2", "y^2", [0]),
        ("that.", "that.\n\nEvery such square must therefore always stay positive.", [2]),
        ("says a good", "does not say a good", [1]),
    ],
)
def test_a_transcription_is_checked_against_the_layer(tmp_path, old, new, paragraphs):
    with Pdf(write_pdf(tmp_path / "a.pdf", [POWER])) as pdf:
        faults = faults_in(FAITHFUL.replace(old, new), pdf.layers[0], pdf.style)
    assert sorted({fault.paragraph for fault in faults}) == paragraphs


def test_a_footnote_mark_is_no_power(tmp_path):
    note = [(40, 60, "R", 7, "2 As measured in spring.")]
    marked = [*lines("Rivers carry silt."), (113, 544, "R", 7, "2"), *PROSE[1:]]
    power = [*lines("The area is 5 m"), (110, 544, "R", 7, "2"), *PROSE[1:]]
    with Pdf(write_pdf(tmp_path / "a.pdf", [marked + note + [(220, 20, "R", 10, "1")], power + note])) as pdf:
        assert pdf.layer_text(0).split() == ["Rivers", "carry", "silt.", "ws", "to", "a", "crawl."]
        assert [pdf.is_plain(0), pdf.is_plain(1)] == [True, False]
