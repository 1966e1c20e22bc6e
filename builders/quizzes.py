"""Turns a textbook into checked multiple-choice quizzes for reinforcement learning."""

import sys
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

if not __package__:  # run as a file: import from the checkout, not from inside the package
    sys.path[0] = str(Path(__file__).resolve().parents[1])

import msgspec

from builders.errors import InputError
from builders.models.settings import Count, doc
from builders.quiz import evidence, rows
from builders.quiz.existing import evaluation_texts, read_quizzes
from builders.quiz.exports import EXPORTS
from builders.quiz.generate import Writer, short_of
from builders.quiz.judge import Judge
from builders.quiz.overlap import Overlap
from builders.quiz.review import Review
from builders.quiz.rows import Row
from builders.quiz.solver import Solver
from builders.release.folder import load
from builders.run.build import Build, start
from builders.run.cli import run_command
from builders.run.hub import describe_source
from builders.run.settings import Settings
from builders.templates import SAMPLES
from builders.text import say
from builders.textbook.load import Reader
from builders.textbook.types import EXERCISE, Passage

if TYPE_CHECKING:
    from datasets import DatasetDict

DEFAULT_JUDGE = "openai:gpt-4o"
# Reasoning models that read images and cost about what GPT-4o did, best first.
JUDGE_SUCCESSORS = ("openai:gpt-6.2-sol", "openai:gpt-6.1-sol", "openai:gpt-5.6-terra", "openai:gpt-5.4")
SMALL_MODEL = "transformers:HuggingFaceTB/SmolLM2-360M-Instruct"


class QuizSettings(Settings, kw_only=True):
    NAME, STAGES = "quizzes", ("ocr", "translator", "generator", "solver", "judge")
    LOCAL_PRESET = {
        "generator": SMALL_MODEL,
        "judge": SMALL_MODEL,
        "solver": "none",
        "questions": (1, 2),
        "plants": 0,
        "sampling": {"generator": {"max_tokens": 400}, "judge": {"max_tokens": 150}},
    }

    source: Annotated[str | None, doc("textbook or table of concepts (default: the sample textbook)", "PATH")] = None
    title_column: Annotated[str | None, doc("column of a table that holds titles", "NAME")] = None
    text_column: Annotated[str | None, doc("column of a table that holds concepts", "NAME")] = None
    quizzes: Annotated[str | None, doc("review these quizzes instead of generating", "FILE")] = None
    generator: Annotated[str, doc("writes the questions", "MODEL")] = "vllm:Qwen/Qwen2.5-72B-Instruct"
    solver: Annotated[str | None, doc("answers each question blind (default: the generator)", "MODEL")] = None
    judge: Annotated[str | None, doc(f"six-point review (default: {DEFAULT_JUDGE} or its successor)", "MODEL")] = None
    translator: Annotated[str | None, doc("for text that is not English (default: the judge)", "MODEL")] = None
    ocr: Annotated[str | None, doc("vision model that reads a PDF (default: the judge)", "MODEL")] = None
    until: Annotated[Literal["concepts"] | None, doc("stop after reading the textbook")] = None
    difficulty: Annotated[str, doc("how hard the questions are", "WORD")] = "intermediate"
    questions: Annotated[tuple[Count, Count], doc("fewest and most questions on a concept", "N")] = (5, 10)
    exclude: Annotated[list[str], doc("evaluation sets that no question may overlap", "DATASET_OR_FILE")] = []
    keep_exercises: Annotated[bool, doc("allow questions that overlap the textbook's exercises")] = False
    plants: Annotated[int, msgspec.Meta(ge=0), doc("wrong keys shown to the judge as a test", "N")] = 20
    formats: Annotated[list[Literal["verl", "sft"]] | None, doc("extra exports (default: all)")] = None

    def check(self) -> None:
        super().check()
        if self.questions[0] > self.questions[1]:
            raise InputError("--questions takes the fewest first, as in --questions 5 10.")
        if self.until and (self.quizzes or self.push):
            raise InputError("--until concepts only reads the textbook; it cannot go with --quizzes or --push.")
        if self.generator == "none" and not (self.quizzes or self.until):
            raise InputError("--generator none needs --quizzes or --until concepts.")

    def judge_models(self, named: str | None = None) -> tuple[str, ...]:
        """A model and its successors. One that the user named has none."""
        return (model,) if (model := named or self.judge) else (DEFAULT_JUDGE, *JUDGE_SUCCESSORS)


def run(settings: QuizSettings) -> None:
    with start(settings) as build:
        existing = read_quizzes(settings.quizzes, settings.limit) if settings.quizzes else []
        excluded = list(chain.from_iterable(map(evaluation_texts, settings.exclude)))
        # Every model is declared before any is called, so that all are checked before the first loads.
        writer, solver, judge = (None, None, None) if settings.until else declare_models(build, settings)

        source = settings.source or str(SAMPLES / "textbook.md")
        reader = Reader(build, settings.judge_models(settings.ocr), settings.judge_models(settings.translator))
        wanted = settings.source or not existing
        passages = reader.read(source, settings.title_column, settings.text_column) if wanted else []
        if settings.until:
            return
        if not settings.keep_exercises:
            excluded += [(f"the exercise at {it.source}", it.text) for it in passages if it.kind == EXERCISE]

        review = Review(build, Overlap(excluded), solver, judge)
        concepts = [it for it in passages if writer and it.is_concept and not it.flag][: settings.limit]
        reviewed = writer.cover(concepts, review, reader.unread_concepts) if writer else review.existing(existing)
        plants = evidence.plant_wrong_keys(build, judge, reviewed, settings.plants) if judge else None
        if not settings.dry_run:
            publish(build, settings, settings.quizzes or source, concepts, reviewed, plants)


def declare_models(build: Build, settings: QuizSettings) -> tuple[Writer | None, Solver | None, Judge | None]:
    writer = solver = judge = None
    if not settings.quizzes:
        stage = build.pool.stage("generator", [settings.generator], 1400, temperature=0.7, top_p=0.95, max_tokens=8192)
        writer = Writer(build, stage, settings.difficulty, *settings.questions)
    if (model := settings.solver or settings.generator) != "none":
        solver = Solver(build, build.pool.stage("solver", [model], 300, temperature=0.6, max_tokens=4096))
    if settings.judge != "none":
        judge = Judge(build, build.pool.stage("judge", settings.judge_models(), 150, temperature=0.3, max_tokens=4096))
    return writer, solver, judge


def publish(
    build: Build, settings: QuizSettings, source: str, concepts: list[Passage], reviewed: list[Row], plants: object
) -> None:
    instruction, tasks = build.prompt("train").text(), ["multiple-choice", "question-answering"]
    with build.release(source=describe_source(source), language=["en"], tasks=tasks) as release:
        for config in ("default", "rejected"):
            release.declare(config, rows.columns(rejected=config == "rejected", source_line=bool(settings.quizzes)))
        kept = [row for row in reviewed if release.admits(row)]
        splits = rows.split_by_concept(kept, settings.seed)
        splits = {name: rows.balanced(split, settings.seed) for name, split in splits.items()}
        for name, split in splits.items():
            for row in split:
                release.keep(name, row)
        for name, export in EXPORTS.items():
            if settings.formats is None or name in settings.formats:
                export(release, splits, instruction)
        fewest = settings.questions[0]
        short = [{"id": it.id, "title": it.title} for it in short_of(fewest, concepts, kept)]
        coverage = {"concepts_read": len(concepts), "fewest": fewest, "short_concepts": short}
        release.statistics = evidence.describe(splits) | coverage | {"plants": plants}
        if short:
            say(f"Concepts left short of questions: {len(short)}. The card lists them.")


def build(**settings: Any) -> "DatasetDict | None":
    """Takes the flags as keywords. Returns `train`, `validation` and `rejected`, or None if asked to write nothing."""
    run(resolved := QuizSettings.resolve(settings))
    return None if resolved.dry_run or resolved.until else load(Path(resolved.out))


def main() -> int:
    return run_command(QuizSettings, run, __doc__)


if __name__ == "__main__":
    sys.exit(main())
