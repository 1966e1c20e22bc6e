"""The `verl` and `sft` forms of the kept questions."""

import json
import re
import shutil
from collections import Counter

from builders.quiz import reward
from builders.quiz.rows import Row, question_of
from builders.quiz.types import LETTERS
from builders.release.folder import Release, message_list


def findable(stem: str) -> str:
    """CORE's trainer takes the stem from after `---` and up to the first `A.`, so the stem may hold neither."""
    return re.sub("-{3,}", "--", stem).replace("A.", "A .")


def write_verl(release: Release, splits: dict[str, list[Row]], instruction: str) -> None:
    from datasets import List, Value

    text = Value("string")
    columns = {
        "data_source": text,
        "ability": text,
        "prompt": message_list(),
        "reward_model": {"ground_truth": List(text), "style": text},
        "extra_info": {"index": Value("int64"), "split": text, "id": text, "concept_id": text},
    }
    release.declare("verl", columns, train="verl/train.parquet", validation="verl/val.parquet")
    shutil.copyfile(reward.__file__, release.path("verl/reward.py"))
    lines, numbers, stems = list[str](), Counter[str](), Counter[str]()
    for split, rows in splits.items():
        for row in rows:
            question, stem = question_of(row), findable(row["question"])
            stems[stem] += 1
            if stems[stem] > 1:  # the trainer needs stems to be unique
                stem += f" (Version {stems[stem]})"
            user = f"Choose one option.\n---\nQuestion: {stem}\n{question.lettered_options}"
            verl_row = {
                "data_source": "math_mcq",
                "ability": "math",
                "prompt": [{"role": "system", "content": instruction}, {"role": "user", "content": user}],
                "reward_model": {"ground_truth": [row["answer"]], "style": "rule"},
                "extra_info": {"index": len(lines), "split": split, "id": row["id"], "concept_id": row["concept_id"]},
            }
            release.add("verl", split, verl_row)
            numbers[row["concept_id"]] += 1
            options = [f"{letter}. {option}" for letter, option in zip(LETTERS, row["options"], strict=False)]
            with_concept = f"Related Concept: {row['concept_text']}\n\nQuestion: {stem}"
            core_row = {
                "concept_title": row["concept_title"],
                "question_id": numbers[row["concept_id"]],
                "original_question": stem,
                "enhanced_question": with_concept,
                "question": with_concept,
                "options": options,
                "answer": options[question.key],
                "explanation": row["explanation"],
                "tags": row["tags"],
                "related_concept": row["concept_text"],
            }
            lines.append(json.dumps(core_row) + "\n")
    release.path("verl/concept_quizzes.jsonl").write_text("".join(lines))


def write_sft(release: Release, splits: dict[str, list[Row]], instruction: str) -> None:
    from datasets import Value

    release.declare("sft", {"id": Value("string"), "prompt": message_list(), "completion": message_list()})
    for split, rows in splits.items():
        for row in rows:
            concept = f"Concept: {row['concept_text']}\n\n" if row["concept_text"] else ""
            user = f"{instruction}\n\n{concept}Question: {row['question']}\n{question_of(row).lettered_options}"
            answer = f"{row['explanation']}\n\n\\boxed{{{row['answer']}}}".lstrip()
            prompt, completion = [{"role": "user", "content": user}], [{"role": "assistant", "content": answer}]
            release.add("sft", split, {"id": row["id"], "prompt": prompt, "completion": completion})


EXPORTS = {"verl": write_verl, "sft": write_sft}
