import csv
from pathlib import Path

import pytest
from datasets import ClassLabel, Dataset
from hypothesis import given
from hypothesis import strategies as st

from builders import quizzes
from builders.errors import InputError
from builders.quiz.existing import read_quizzes
from builders.quiz.layouts import parts_of
from builders.quiz.rows import GivenQuiz
from builders.run.records import Record
from builders.run.rows import rows_of
from tests.helpers import rows, write_lines

STEM = "Which body is a star?"
BODIES = ["Moon", "Sun", "Mars", "Ceres"]
LABELLED = [{"text": text, "label": label} for text, label in zip(BODIES, "ABCD", strict=True)]


def keys(source, limit=None):
    """The text of each row's key, or the key itself if it names no option."""
    read = rows_of(read_quizzes(source, limit), GivenQuiz)
    return [row.options[row.key] if row.answer in row.letters else row.answer for row in read]


def build(source, **settings):
    quizzes.build(quizzes=source, solver="none", judge="none", out="out", **settings)
    return sorted(rows() + rows("rejected"), key=lambda row: row["source_line"])


def write_csv(name, lines):
    with open(name, "w", newline="") as file:
        csv.writer(file).writerows(lines)
    return name


@pytest.mark.parametrize(
    "record",
    [
        {"question": STEM, "choices": {"text": BODIES, "label": list("ABCD")}, "answerKey": "B"},
        {"question": STEM, "choices": {"text": BODIES, "label": list("1234")}, "answerKey": "2"},
        {"question": STEM, "choices": {"text": BODIES, "label": list("DCBA")}, "answerKey": "C"},
        {"question": {"stem": STEM, "choices": LABELLED}, "answerKey": "B"},
        {"question_stem": STEM, "choices": LABELLED, "answerKey": "B"},
        {"question": STEM, "options": dict(zip("1234", BODIES, strict=True)), "answer": 2},
        {"question": STEM, "options": dict(zip("ABCDE", [*BODIES, None], strict=True)), "answer_idx": "B"},
        {"question": STEM, "options": [f"{at}. {it}" for at, it in enumerate(BODIES, 1)], "answer": 2},
        {"question": STEM, "options": ["A)Moon", "B)Sun", "C)Mars"], "rationale": "It shines.", "correct": "B"},
        {"question": STEM, "choices": BODIES, "label": "B"},
        {"question": STEM, "choices": BODIES, "answer": "B", "label": "ok"},
        {"question": STEM, **{f"option{n}": f"Moon {n}" for n in range(1, 10)}, "option10": "Sun", "answer": "J"},
        {"question": STEM, "opa": "Sun", "opb": "Moon", "cop": 0},
        {"question": STEM, "option1": "Moon", "option2": "Sun", "answer": "2"},
        {"question": STEM, "correct_answer": "Sun", "distractor1": "Moon", "distractor2": "Mars"},
        {"ctx": "The nearest star is the", "ctx_a": "The nearest", "endings": ["Sun", "Moon"], "label": "0"},
        {"question": STEM, "mc1_targets": {"choices": BODIES, "labels": [0, 1, 0, 0]}},
        {"question": STEM, "mc1_targets": {"Moon": 0, "Sun": 1}},
        {"input": STEM, "target_scores": {"Moon": 0, "Sun": 1}, "target": "Sun"},
        {"context": "It is noon.", "question": STEM, "answers": ["Sun", "Moon"], "label": 0},
        {"question": STEM, "answerA": "Moon", "answerB": "Mars", "answerC": "Sun", "label": "3"},
        {"goal": "Name a star.", "sol1": "Sun", "sol2": "Moon", "label": 0},
        {"Problem": STEM, "options": "a ) Moon , b ) Sun , c ) Mars , or Ceres", "correct": "b"},
        {"question": STEM, "choice1": "Sun", "choice2": "Moon", "answer1": "Mars", "answer": "A"},
    ],
)
def test_published_layouts(record):
    assert keys(write_lines("set.jsonl", [record])) == ["Sun"]


def test_several_scored_options_are_no_key():
    record = {"question": STEM, "mc1_targets": {"choices": BODIES, "labels": [0, 1, 1, 0]}}
    assert keys(write_lines("set.jsonl", [record])) == ["B and C"]


def test_an_unknown_layout_is_told_the_columns_found_and_accepted():
    record = {"question": STEM, "answer": "Sun", "answers": ["Sun", "Sol"]}
    with pytest.raises(InputError, match="it has no options") as caught:
        keys(write_lines("set.jsonl", [record]))
    assert "Its columns are: question, answer, answers." in str(caught.value)
    assert "Accepted for the options: options, choices, endings" in str(caught.value)


def test_a_rows_own_labels_beat_the_rest_of_the_file():
    from_zero = [{"question": f"Star {n}?", "choices": ["Sun", "Moon"], "answer": 0} for n in range(3)]
    own = [
        {"question": "Atoms?", "choices": {"text": ["2", "1", "4", "3"], "label": list("1234")}, "answerKey": "1"},
        {"question": "Moons?", "choices": {"text": ["1", "3", "4", "2"], "label": list("1234")}, "answerKey": 4},
        {"question": STEM, "choices": {"text": BODIES[:2], "label": ["F", "G"]}, "answerKey": "A"},
    ]
    *found, unlabelled = keys(write_lines("set.jsonl", from_zero + own))
    assert found == ["Sun", "Sun", "Sun", "2", "2"]
    assert "none of the row's labels" in unlabelled


@pytest.mark.parametrize(
    ("answers", "expected"),
    [
        ([0, 1], ["Moon", "3"]),
        ([4, 1], ["Ceres", "2"]),
        (["0", "1"], ["Moon", "3"]),
        ([0.0, 1.0], ["Moon", "3"]),
        (["Sun", "1"], ["Sun", "1"]),
        ([2, 1], ["2, which may be a position or a value,", "1, which may be a position or a value,"]),
    ],
)
def test_the_file_says_what_a_number_means(answers, expected):
    options = [BODIES, ["2", "3", "1", "4"]]
    records = [{"question": "Which?", "choices": it, "label": key} for it, key in zip(options, answers, strict=True)]
    assert keys(write_lines("set.jsonl", records)) == expected


@pytest.mark.parametrize("form", ["dataset", "stream", "parquet", "saved"])
def test_a_class_labels_names_say_what_its_numbers_mean(form):
    records = [{"question": STEM, "choices": BODIES, "Answer": key} for key in (1, 2, -1)]
    dataset = Dataset.from_list(records).cast_column("Answer", ClassLabel(names=list("ABCD")))
    dataset.to_parquet("set.parquet")
    dataset.save_to_disk("set")
    sources = {"dataset": dataset, "stream": dataset.to_iterable_dataset(), "parquet": "set.parquet", "saved": "set"}
    assert keys(sources[form]) == ["Sun", "Mars", "-1"]


@pytest.mark.parametrize(
    ("names", "key"),
    [(["B", "C"], 0), (["sun", "moon"], 0), (["choice1", "choice2"], 1), (["1", "2"], 1), (["first", "second"], 1)],
)
def test_a_class_may_be_named_by_letter_text_column_or_number(names, key):
    records = [{"question": STEM, "choice1": "Moon", "choice2": "Sun", "label": it} for it in (key, 0)]
    assert keys(Dataset.from_list(records).cast_column("label", ClassLabel(names=names)))[0] == "Sun"


def test_a_position_may_stand_in_a_list():
    records = [{"query": "Moons?", "choices": ["1", "0", "2", "3"], "gold": [key]} for key in (0, 3)]
    records.append({"query": STEM, "choices": BODIES, "gold": [1]})
    assert keys(write_lines("set.jsonl", records)) == ["1", "3", "Sun"]


def test_true_and_false_may_be_keys():
    records = [{"question": "The Moon is a star.", "options": [True, False], "answer": False}]
    assert keys(write_lines("set.jsonl", records)) == ["False"]


@pytest.mark.parametrize(
    ("options", "key", "other_key", "expected"),
    [
        (["C", "Go", "Java"], "C", "Sun", "C"),
        (["C", "Go", "Java"], "C", "B", "Java"),
        (["b", "c", "a"], "a", "Sun", "a"),
        (["b", "c", "a"], "a", "b", "b"),
    ],
)
def test_the_file_says_whether_a_key_is_a_letter_or_a_text(options, key, other_key, expected):
    records = [
        {"question": "Which?", "options": options, "answer": key},
        {"question": STEM, "options": BODIES, "answer": other_key},
    ]
    assert keys(write_lines("set.jsonl", records)) == [expected, "Sun"]


def test_a_limit_changes_no_key():
    records = [{"question": "Moons?", "choices": ["1", "4", "2", "3"], "answer": 3}]
    records.append({"question": "Rings?", "choices": ["4", "5", "6", "7"], "answer": 2})
    records.append({"question": STEM, "choices": ["Sun", "Moon"], "answer": 0})
    source = write_lines("set.jsonl", records)
    assert keys(source, limit=2) == keys(source)[:2] == ["3", "6"]


def test_only_prose_goes_before_the_stem():
    base = {"question": STEM, "options": BODIES, "answer": "B"}
    records = [base | {"context": ["It is noon.", "Look up."]}, base | {"context": {"exam": "mock"}}]
    first, second = build(write_lines("set.jsonl", records))
    assert first["question"] == f"It is noon.\n\nLook up.\n\n{STEM}"
    assert (second["question"], second["context"]) == (STEM, {"exam": "mock"})


@pytest.mark.parametrize(
    ("columns", "stem"),
    [
        ({"text": "It is noon.", "question": STEM}, f"It is noon.\n\n{STEM}"),
        ({"premise": "The ice melted.", "question": "cause"}, "The ice melted.\n\nWhat was the cause?"),
        ({"text": STEM}, STEM),
        ({"text": f"User: {STEM}\nAssistant: B", "question": STEM}, STEM),
        ({"text": "Sun", "question": STEM}, STEM),
    ],
)
def test_a_stem_gets_its_passage_but_no_copy_of_the_key(columns, stem):
    [row] = rows_of(
        read_quizzes(write_lines("set.jsonl", [columns | {"options": BODIES, "answer": "B"}]), None), GivenQuiz
    )
    assert row.question == stem


def test_each_file_of_a_folder_may_count_in_its_own_way():
    Path("set").mkdir()
    write_lines("set/a.jsonl", [{"question": STEM, "choices": BODIES, "answer": key} for key in (0, 0, 1)])
    write_lines("set/b.jsonl", [{"question": STEM, "choices": BODIES, "answer": key} for key in (4, 2)])
    assert keys("set") == ["Moon", "Moon", "Sun", "Ceres", "Sun"]


@pytest.mark.parametrize("choices", [BODIES, {"text": BODIES, "label": list("ABCD")}])
def test_a_csv_file_as_datasets_saves_it(choices):
    Dataset.from_list([{"question": STEM, "choices": choices, "answer": "B"}]).to_csv("set.csv")
    assert keys("set.csv") == ["Sun"]


@given(st.lists(st.text("ab '\",[]\\\n", min_size=1), min_size=2, max_size=4), st.sampled_from([", ", " ", "\n "]))
def test_a_list_in_a_cell_is_read_back(options, separator):
    fields = {"options": f"[{separator.join(map(repr, options))}]"}
    assert parts_of(Record("set.csv", "line", 1, fields, fields)).options == options


def test_a_csv_file_without_a_header_can_be_reviewed_and_excluded():
    lines = [["Which line\nreads a key?", "input", "text", "print", "len", "A", ""], [STEM, *BODIES, "B"]]
    assert keys(write_csv("set.csv", lines)) == ["input", "Sun"]
    built = build("set.csv", exclude=[write_csv("eval.csv", lines[1:])])
    assert [(row["source_line"], row.get("reason")) for row in built] == [(1, None), (3, "contaminated")]


def test_other_columns_are_carried_through():
    base = {"choices": BODIES, "answer": "B", "answer_index": 1}
    records = [
        base | {"question": STEM, "id": "q1", "Subject": "sky", "level": 1, "meta": {"a": 1}, "odd": 1, "none": {}},
        base | {"question": "Which shines?", "id": "q2", "level": 2.5, "meta": {"b": ["x"]}, "odd": "one"},
        {"question": "Which has no options?", "Subject": "void", "reason": "theirs"},
    ]
    first, second, third = build(write_lines("set.jsonl", records))
    assert (first["source_id"], first["Subject"], first["level"], first["odd"]) == ("q1", "sky", 1, "1")
    assert (second["Subject"], second["level"], second["odd"]) == (None, 2.5, "one")
    assert [first["meta"], second["meta"]] == [{"a": 1, "b": None}, {"a": None, "b": ["x"]}]
    assert first["source_answer_index"] == 1 and not {"answer_index", "choices", "source_columns"} & first.keys()
    assert (third["reason"], third["source_reason"], third["Subject"]) == ("malformed", "theirs", "void")


def test_sound_questions_are_kept_and_stay_true():
    metals = ["Mercury", "Iron", "Either A or B", "Nether A nor B"]
    records = [
        {"question": "Which negates R?", "options": ["R", "~R", "R & S", "S"], "answer": "B"},
        {"question": "Which pair sums to 2 and differs by 0?", "options": ["(1, 1)", "(0, 2)"], "answer": "A"},
        {"question": "Which metal is liquid?", "options": metals, "answer": "A"},
        {"question": "What is 70 - 25?", "options": ["35", "45"], "answer": "B", "explanation": "It is 45.\nB"},
        {"question": "What is 70 - 35?", "options": ["45", "35"], "answer": "B", "explanation": "So.\nANSWER : B"},
    ]
    built = build(write_lines("set.jsonl", records))
    assert not rows("rejected")
    assert [row["options"]["ABCD".index(row["answer"])] for row in built] == ["~R", "(1, 1)", "Mercury", "45", "35"]
    assert built[2]["options"] == metals
    assert [row["explanation"][-1] for row in built[3:]] == [row["answer"] for row in built[3:]]
