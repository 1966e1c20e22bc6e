import io
import json
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq

import builders
from builders import quizzes, roleplay
from tests.helpers import chats, cli, rows, sharegpt, write_lines

SECRET = "kim@example.org"


def holding(files, text):
    """The names of the files that hold the text, Parquet files included."""
    found = []
    for name, data in files.items():
        if name.endswith(".parquet"):
            data = json.dumps(pq.read_table(io.BytesIO(data)).to_pylist()).encode()
        if text.encode() in data:
            found.append(name)
    return found


def given(stem, answer="A", options=("one owl", "two cats", "three dogs", "four hens"), **columns):
    return {"question": stem, "options": list(options), "answer": answer, **columns}


def reviewing(*questions):
    return {"quizzes": write_lines("given.jsonl", questions), "out": "out", "solver": "none", "judge": "none"}


def test_a_dropped_question_and_its_copies_reach_no_pushed_file_and_earlier_versions_are_named(hub):
    stem = f"How many pets does {SECRET} have?"
    twins = ("one", "one", "two", "three")
    settings = reviewing(
        given(stem, writer=SECRET),
        given(stem),
        given(stem, options=twins),
        given(f"What did {SECRET} buy?", options=twins),
        given("What flies at night?"),
        given("What barks?", options=twins),
    )
    settings["push"] = True
    assert cli("quizzes", settings).returncode == 0
    repo = hub.repos["me/out"]
    assert {"README.md", "report.html", "verl/concept_quizzes.jsonl"} <= set(holding(repo.files, SECRET))

    copy = next(row["id"] for row in rows("rejected") if row["reason"] == "duplicate")
    other = next(row["id"] for row in rows("rejected") if "buy" in row["question"])
    Path("out/drop.txt").write_text(f"{copy}\n{other}  # {SECRET}\n")
    said = cli("quizzes", settings).stderr
    assert holding(repo.files, SECRET) == []
    assert [row["question"] for row in rows()] == ["What flies at night?"]
    assert [row["question"] for row in rows("rejected") if row["question"]] == ["What barks?"]
    assert len(rows("rejected")) == 5
    assert "still hold the text of rows that this build leaves out: v1.0.0 (4)." in said
    assert SECRET in Path("out/report.html").read_text()


def test_a_question_from_an_excluded_set_reaches_no_pushed_file_whatever_rejected_it(hub):
    stem = "A zeppelin carries 17 crates for 23 miles in 4 hours. What is aboard?"
    Path("private.txt").write_text(stem + "\n")
    settings = reviewing(given(stem), given(stem, answer="Z"), given(stem, options="aabc"), given("What flies?"))
    quizzes.build(**settings, exclude="private.txt")
    restored = next(row["id"] for row in rows("rejected") if row["reason"] == "contaminated")
    Path("out/review.json").write_text(json.dumps({"keep": {restored: given(stem, explanation="")}}))

    said = cli("quizzes", settings | {"exclude": "private.txt", "push": True}).stderr
    assert holding(hub.repos["me/out"].files, "zeppelin") == []
    assert [row["detail"] for row in rows("rejected")] == ["overlaps private.txt, line 1"] * 3
    assert len({row["reason"] for row in rows("rejected")}) == 3
    assert f"row {restored} was not changed, as it overlaps private.txt" in said


def test_a_dropped_concept_is_not_named_and_the_account_of_the_book_is_not_pushed(hub, quiz_settings, open_report):
    concepts = [{"id": name, "title": f"On {name}s", "text": f"A fact about adding {name}s."} for name in ("yak", "ox")]
    write_lines("concepts.jsonl", concepts)
    quizzes.build(**quiz_settings)
    Path("out/drop.txt").write_text(next(row["concept_id"] for row in rows() if "yaks" in row["concept_title"]))
    assert cli("quizzes", quiz_settings | {"push": True}).returncode == 0
    files = hub.repos["me/out"].files
    assert holding(files, "yaks") == []
    assert holding(files, "What was read") == []
    assert "What was read" in Path("out/report.html").read_text()
    Path("pushed.html").write_bytes(files["report.html"])
    page = open_report("pushed.html")
    assert page.locator("article").count() == len(rows()) and page.locator("#save, .controls").count() == 0


def test_a_dropped_conversation_goes_with_its_copies_and_branches(hub, push):
    opening = [f"Write to {SECRET}.", "I will.", "Thank you.", "Of course."]
    conversations = [
        sharegpt(*opening, id="copy"),
        sharegpt(*opening, "Goodbye.", "Farewell.", id="private"),
        sharegpt(*opening[:2], "No, wait.", "Waiting.", id="branch"),
    ]
    write_lines("chats.jsonl", conversations + chats(2))
    push(formats="sharegpt")
    Path("out/drop.txt").write_text("private\n")
    said = push(formats="sharegpt").stderr
    assert holding(hub.repos["me/out"].files, SECRET) == []
    assert {row["conversation_id"] for row in rows()} == {"c0", "c1"}
    assert "2 more ids are withheld" in said and "v1.0.0 (7)" in said and "v1.1.0 (" not in said


def test_a_stock_opening_does_not_make_conversations_copies(chat_settings, capsys):
    write_lines("chats.jsonl", [sharegpt("Hi", f"Hello {n}.", f"Ask {n}.", "Yes.", id=f"c{n}") for n in range(8)])
    roleplay.build(**chat_settings)
    opener = rows()[0]["id"]
    Path("out/drop.txt").write_text(f"c3\n{opener}\n")
    roleplay.build(**chat_settings)
    assert [row["conversation_id"] for row in rows()] == [f"c{n}" for n in range(8) if n != 3]
    assert "later rows still hold the history of a dropped turn" in capsys.readouterr().err


def test_exact_copies_of_a_dropped_conversation_go_however_many_they_are(chat_settings):
    write_lines("chats.jsonl", [sharegpt(f"Write to {SECRET}.", "I will.", id=f"copy{n}") for n in range(8)] + chats(1))
    Path("out").mkdir()
    Path("out/drop.txt").write_text("copy5")
    roleplay.build(**chat_settings)
    assert len(rows()) == 1 and SECRET not in str(rows() + rows("rejected"))


@dataclass(frozen=True)
class Note(builders.Row):
    topic: str
    text: str


class Notes(builders.Settings):
    NAME = "notes"


def test_a_third_recipe_drops_from_the_plain_page_with_whatever_quotes_the_row(open_report):
    secret = f"Send the parcel to {SECRET}"

    def check(row):
        verdicts = {"copy": "seen before", "quoting": f"contradicts '{secret}'", "dull": "says little"}
        return builders.Rejected("poor", verdicts[row.id]) if row.id in verdicts else None

    def recipe(run, _):
        run.note(f"The longest text is: {secret}")
        run.note("All are on errands about the town.")
        notes = run.map(run.read(Note), builders.Checks([check]), into=Note)
        run.publish({"train": builders.kept(notes)}, builders.rejected(notes))

    texts = {"copy": secret, "private": secret, "quoting": "Keep it.", "dull": "Well.", "fine": "Buy bread."}
    lines = [{"id": name, "topic": "errands about the town", "text": text} for name, text in texts.items()]
    settings = {"source": write_lines("notes.jsonl", lines), "out": "out"}
    builders.run_recipe(recipe, Notes, **settings)
    page = open_report()
    page.check("article[data-id=private] [name=drop]")
    assert page.locator(".controls :is(input, button):visible").count() == len(texts)
    with page.expect_download() as download:
        page.click("#save")
    download.value.save_as("out/review.json")

    built = builders.run_recipe(recipe, Notes, **settings)
    names = ["README.md", "manifest.json", *json.loads(Path("out/manifest.json").read_text())["files"]]
    assert holding({name: Path("out", name).read_bytes() for name in names}, SECRET) == []
    assert list(built["rejected"]["text"]) == [None, None, "Well.", None]
    assert "All are on errands" in Path("out/README.md").read_text()
