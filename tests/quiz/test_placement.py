import json
import random
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

from datasets import Dataset

from builders import quizzes
from tests.helpers import write_lines


def sums(concepts):
    return [
        {
            "concept_title": f"Concept {concept}",
            "question": f"What is {concept} hundred and {n}?",
            "options": [str(100 * concept + n + off) for off in (0, 7, 8, 9)],
            "answer": "A",
        }
        for concept in concepts
        for n in range(5)
    ]


def placed(lines, out="out", **settings):
    source = write_lines("given.jsonl", lines)
    built = quizzes.build(quizzes=source, out=out, solver="none", judge="none", formats=[], **settings)
    splits = [name for name in built if name != "rejected"]
    return {row["id"]: (name, row["answer"], row["options"]) for name in splits for row in built[name]}


def test_rows_keep_their_places_as_concepts_come_and_go():
    before = placed(sums(range(100)))
    grown = sums(range(200))
    assert before.items() <= placed(grown, out="elsewhere").items()
    assert placed(sums(range(3))).items() <= before.items()
    random.Random(0).shuffle(grown)
    after = placed(grown)
    assert before.items() <= after.items()
    assert all(230 <= count <= 270 for count in Counter(answer for _, answer, _ in after.values()).values())
    Path("out/drop.txt").write_text("\n".join(list(after)[:30]))
    assert placed(grown) == dict(list(after.items())[30:])


def test_a_corrected_key_moves_no_option():
    lines = sums(range(4))
    before = placed(lines)
    after = placed([line | {"answer": "B"} for line in lines])
    assert all(after[it][2] == before[it][2] and after[it][1] != before[it][1] for it in before)


def test_another_seed_places_anew_and_the_first_is_not_forgotten():
    first = placed(sums(range(2)))
    assert placed(sums(range(40)), seed=1) == placed(sums(range(40)), seed=1, out="elsewhere")
    assert first.items() <= placed(sums(range(40))).items()


def test_a_folder_whose_journal_has_no_note_keeps_what_it_published():
    lines = sums(range(40))
    random.Random(1).shuffle(lines)
    placed(sums(range(2)))
    before = placed(lines)
    assert before != placed(sums(range(40)), out="elsewhere")
    with closing(sqlite3.connect("out/.journal.sqlite")) as journal, journal:
        journal.execute("DELETE FROM notes")
    placed(sums([39]))  # the published rows are gone after this
    assert placed(sums(range(40))) == before


def test_the_places_of_the_first_release_are_kept():
    """The fixture is what release 0.1.0 published for these lines."""
    published = json.loads(Path(__file__).with_name("placed-by-0.1.0.json").read_text())
    Path("out").mkdir()
    splits = {}
    for split, rows in published.items():
        Dataset.from_list(rows).to_parquet(f"out/{split}.parquet")
        splits[split] = {"files": [f"{split}.parquet"]}
    placed(sums(range(2)), out="template")
    manifest = json.loads(Path("template/manifest.json").read_text())
    manifest["configs"]["default"]["splits"] = {name: it | {"rows": 0, "bytes": 0} for name, it in splits.items()}
    manifest["files"] |= {name: {"bytes": 0} for it in splits.values() for name in it["files"]}
    Path("out/manifest.json").write_text(json.dumps(manifest))
    expected = {row["id"]: (split, row["answer"], row["options"]) for split in published for row in published[split]}
    assert len(expected) == 20 and expected.items() <= placed(sums(range(30))).items()


def test_a_question_that_cannot_be_reordered_keeps_its_order():
    options = ["red", "green", "blue", "Both a and b"]
    lines = [{"question": f"Which is colour {n}?", "options": options, "answer": "D"} for n in range(8)]
    assert [(answer, shown) for _, answer, shown in placed(lines).values()] == [("D", options)] * 8
