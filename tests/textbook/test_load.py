import base64
import io
import json
import re
from pathlib import Path

import pytest
from PIL import Image

from builders import quizzes
from builders.errors import InputError
from builders.textbook.language import is_foreign
from tests.helpers import rows, write_lines
from tests.servers import last_text
from tests.textbook.books import lines, write_pdf

BOOK = """# Sums

**Definition 1** (Sum). The *sum* is what adding gives.

**Example 2.** The sum of one and one is two.

**Theorem 3** (Order). The order of the terms does not matter.

**Lemma 4** (Zero). Adding zero changes nothing at all.
"""
CHINESE = (
    "**定义 1.** 若 $n = 2k \\text{ 且 } k > 0$, 则称 $n$ 为*偶数*.\n\n**定理 2.** 两个偶数之和 $a + b$ 仍是偶数.\n"
)
CONCEPTS = Path("out/textbook/concepts.jsonl")


def read(source, **settings):
    assert quizzes.build(source=source, out="out", until="concepts", **settings) is None
    return [json.loads(line) for line in CONCEPTS.read_text().splitlines()]


def test_edits_deletions_and_additions_by_hand_survive_a_changed_source(server, quiz_settings):
    Path("book.md").write_text(BOOK)
    settings = quiz_settings | {"source": "book.md"}
    quizzes.build(**settings)
    first, _, third = read("book.md")
    write_lines(CONCEPTS, [first | {"text": "Corrected."}, {"title": "Mine", "text": "Added."}, third])
    Path("book.md").write_text(BOOK.replace("at all", "whatever"))
    for _ in range(2):
        quizzes.build(**settings)
        assert {row["concept_text"] for row in rows()} == {
            "Corrected.",
            "Added.",
            "Adding zero changes nothing whatever.",
        }
        assert len(server.asked("writer")) == 3 + 3
    quizzes.build(**settings | {"source": CONCEPTS})
    assert len(server.asked("writer")) == 6 and len(rows()) == 15


def test_english_costs_no_call_and_needs_no_key():
    Path("book.md").write_text(BOOK)
    assert [it["kind"] for it in read("book.md")] == ["definition", "theorem", "lemma"]
    assert json.loads(Path("out/textbook/examples.jsonl").read_text())["concept_id"] == read("book.md")[0]["id"]


@pytest.mark.parametrize(
    ("text", "foreign"),
    [
        ("Cauchy–Schwarz: $|x y| \\le |x| |y|$", None),
        ("If α and β are roots, then so is the Möbius image.", False),
        ("Similar matrices share determinant, trace, rank, characteristic polynomial.", False),
        ("Un entier est dit pair lorsqu'il est divisible par deux.", True),
        ("Eine ganze Zahl heißt gerade, wenn sie durch zwei teilbar ist.", True),
        ("Число $n$ называется чётным.", True),
        ("设 $X$ 为 Zermelo 集合.", True),
    ],
)
def test_languages_are_told_apart(text, foreign):
    assert is_foreign(text) is foreign


def translator(server, spoil):
    def answer(body):
        text = last_text(body)
        if text == "偶数":
            return "even number"
        english = re.sub(r"[^\x00-\x7f]+", " the words ", text)
        return english.replace("a + b", "a - b") if spoil(body) else english

    server.answer = answer
    Path("book.md").write_text(CHINESE)
    return {"translator": server.spec("judge")}


def test_translation_keeps_formulas_terms_and_the_original(server):
    settings = translator(server, lambda body: sum(it["messages"] == body["messages"] for it in server.requests) == 1)
    definition, theorem = read("book.md", **settings)
    assert "\\text{  the words  }" in definition["text"] and "称 $n$ 为" in definition["original_text"]
    assert "$a + b$" in theorem["text"] and "flag" not in theorem
    assert all(
        "偶数: even number" in it["messages"][0]["content"] for it in server.requests if "两个偶数" in last_text(it)
    )
    calls = len(server.requests)
    assert read("book.md", **settings) == [definition, theorem] and len(server.requests) == calls


def test_a_formula_that_keeps_changing_flags_its_concept_until_it_is_corrected(server, new_server, quiz_settings):
    settings = quiz_settings | translator(new_server(), lambda _: True) | {"source": "book.md"}
    quizzes.build(**settings)
    definition, theorem = map(json.loads, CONCEPTS.read_text().splitlines())
    assert "a+b" in theorem["flag"] and len(server.asked("writer")) == 1
    write_lines(CONCEPTS, [definition, theorem | {"text": "The sum $a + b$ is even."}])
    quizzes.build(**settings)
    assert len(server.asked("writer")) == 2


def scan(server, pages):
    """Each page is a white sheet with one grey square, by whose shade the server knows it. None is a blank page."""
    sheets = [Image.new("L", (300, 400), 255) for _ in pages]
    for number, sheet in enumerate(sheets):
        if pages[number]:
            sheet.paste(40 * number, (50, 50, 250, 350))
    sheets[0].save("book.pdf", save_all=True, append_images=sheets[1:])

    def answer(body):
        instruction, picture = last_text(body)
        image = Image.open(io.BytesIO(base64.b64decode(picture["image_url"]["url"].partition(",")[2])))
        assert "Markdown" in instruction["text"] and image.size == (1500, 2000)
        return pages[round(image.getpixel((750, 1000)) / 40)]

    server.answer = answer
    return {"ocr": server.spec("judge")}


def test_a_scan_is_read_across_pages_and_corrections_stay(server, capsys):
    pages = [
        "**Definition 1.** A number is *even* if it",
        "is twice another.\n\n**Lemma 2.** The sum of",
        "I'm unable to read this image.",
        None,
    ]
    settings = scan(server, pages)
    whole, broken = read("book.pdf", **settings)
    assert (whole["text"], whole["source"]) == ("A number is *even* if it is twice another.", "book.pdf, page 1")
    assert "could not be read" in broken["flag"] and "could not read page 3" in capsys.readouterr().err
    assert len(server.requests) == 2 + 3
    (page,) = Path("out/textbook/pages").glob("*/page-0003.md")
    page.write_text("two even numbers is even.")
    for source in ("book.pdf", page.parent):
        mended = read(source, **settings)[1]
        assert (mended["text"], "flag" in mended) == ("The sum of two even numbers is even.", False)
    assert len(server.requests) == 5


def test_a_description_or_a_summary_of_a_page_is_drawn_again(server):
    sentences = [f"The number {2 * n} is even, since it is twice another." for n in range(25)]
    write_pdf(Path("book.pdf"), [[*lines(*sentences), (40, 100, "M", 10, "x")]])
    page = " ".join(sentences)
    replies = [f"The page discusses this: {page}", "Even numbers are defined.", page]
    server.answer = lambda _: replies.pop(0)
    assert [it["text"] for it in read("book.pdf", ocr=server.spec("judge"))] == [page]


@pytest.mark.parametrize(
    "content",
    [
        'title,text\nSum,"Adding, with $\\frac12$."\n',
        "\ufeffMy concepts;\r\n\r\n Text ;TITLE;\r\nAdding, with $\\frac12$.;Sum;\r\n;;\r\n",
        "sep=\t\nno\ttitle\ttext\n1\tSum\tAdding, with $\\frac12$.\n",
    ],
)
def test_tables_as_people_save_them(content):
    Path("book.CSV").write_text(content, newline="")
    assert [(it["title"], it["text"]) for it in read("book.CSV")] == [("Sum", "Adding, with $\\frac12$.")]


def test_columns_can_be_named_and_json_can_be_wrapped():
    Path("book.json").write_text(json.dumps({"data": [{"Name": "Sum", "Body": "Adding."}]}, indent=1))
    assert read("book.json", title_column="Name", text_column="body")[0]["text"] == "Adding."


ENCRYPTED = (
    b"%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n2 0 obj<</Type/Pages/Kids[]/Count 0>>endobj\n"
    b"3 0 obj<</Filter/Standard/V 1/R 2/P -4/O(" + b"o" * 32 + b")/U(" + b"u" * 32 + b")>>endobj\n"
    b"trailer<</Root 1 0 R/Encrypt 3 0 R/ID[(a)(a)]>>"
)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.jsonl", b"\n", "is empty"),
        ("a.jsonl", b'{"title": "T", "text": "X"}\n{"title": "T", ', r"line 2, column \d+: not valid JSON"),
        ("a.jsonl", b'{"title": "T", "body": "X"}', "line 1: no column text .* --text-column"),
        ("a.jsonl", b'{"id": 1, "title": "T", "text": "X"}\n' * 2, "line 2: the id 1 is also"),
        ("a.jsonl", b"[" * 100_000, "nested deeper than the limit"),
        ("a.jsonl", b" " * 16_000_001, "longer than the limit"),
        ("a.csv", "title,text\nT,Größe".encode("cp1252"), "not UTF-8"),
        ("a.csv", b"title,text\nT,one,two\n", "line 2: 3 cells under 2 headers"),
        ("a.csv", b'title,text\nT,"open\nU,V\n', "line 2: unexpected end"),
        ("a.csv", b"title,text\nT,\n", "line 2: the text is empty"),
        ("a.parquet", b"nonsense", "not a readable Parquet"),
        ("a.odt", b"PK", "Save or export the book as"),
        ("a.pdf", b"", "empty, damaged or not a PDF"),
        ("a.pdf", ENCRYPTED, "is encrypted"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_name_the_place_and_the_cause(name, content, message):
    Path(name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(name)


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        ("Sure! Here is the translation:\n\nThe vector \\(\\textbf{v}\\).", "The vector \\(\\textbf{v}\\)."),
        ("The vector $\\textbf{w}$.", None),
        ("The vector $\\textbf{v}$.\n\nNote: I kept the formula.", None),
        ("I'm sorry, but I can't translate $\\textbf{v}$.", None),
    ],
)
def test_only_a_faithful_translation_is_taken(server, reply, text):
    server.answer = lambda body: reply if "$" in last_text(body) else "Vector"
    write_lines("book.jsonl", [{"title": "向量", "text": (original := "这是向量 $\\textbf{v}$.")}])
    (concept,) = read("book.jsonl", translator=server.spec("judge"))
    assert (concept["text"], "flag" in concept) == (text or original, not text)
