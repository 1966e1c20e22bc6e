"""Rewrites the model turns of roleplay chats with a reasoning model, and filters out refusals."""

import sys
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

if not __package__:  # run as a file: import from the checkout, not from inside the package
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from msgspec import Meta

from builders.chat.exports import Exporter, in_source_order
from builders.chat.plan import Plans
from builders.chat.read import read_conversations
from builders.chat.refusal import RefusalCheck
from builders.chat.regenerate import ReasoningWatch, Regenerator, outcome_columns
from builders.chat.tokenized import Tokenized
from builders.errors import InputError
from builders.models.settings import Count, doc
from builders.release.folder import load
from builders.run.build import start
from builders.run.cli import run_command
from builders.run.hub import describe_source
from builders.run.settings import Settings
from builders.templates import SAMPLES

if TYPE_CHECKING:
    from datasets import DatasetDict


class RoleplaySettings(Settings, kw_only=True):
    NAME, STAGES = "roleplay", ("generator", "refusal_model")
    LOCAL_PRESET = {
        "source": str(SAMPLES / "chats.jsonl"),
        "generator": "transformers:HuggingFaceTB/SmolLM2-360M-Instruct",
        "no_reasoning": True,
        "sampling": {"generator": {"max_tokens": 250}},
    }

    source: Annotated[str, doc("file, folder or OWNER/NAME[:CONFIG[:SPLIT]][@REVISION]", "SOURCE")] = (
        "ToastyPigeon/some-rp-v2"
    )
    generator: Annotated[str, doc("writes the new turns", "MODEL")] = "vllm:tngtech/DeepSeek-TNG-R1T2-Chimera"
    refusal_model: Annotated[str, doc("a classifier or a chat model", "MODEL")] = "classifier:NousResearch/Minos-v1"
    threshold: Annotated[float, Meta(ge=0, le=1), doc("least probability of non-refusal", "P")] = 0.8
    attempts: Annotated[Count, doc("most draws for one turn", "N")] = 5
    turns: Annotated[Literal["all", "last"], doc("which model turns to rewrite")] = "all"
    no_reasoning: Annotated[bool, doc("the generator does not reason; keep replies without reasoning")] = False
    formats: Annotated[list[Literal["sharegpt", "axolotl", "preference", "tokenized"]], doc("extra exports")] = []
    tokenizer: Annotated[str | None, doc("for the tokenized export", "NAME")] = None
    max_length: Annotated[Count | None, doc("most tokens in a tokenized row (default: the tokenizer's)", "N")] = None

    def check(self) -> None:
        super().check()
        if ("tokenized" in self.formats) != bool(self.tokenizer):
            raise InputError("--formats tokenized and --tokenizer NAME go together.")


def run(settings: RoleplaySettings) -> None:
    with start(settings) as build:
        generator = build.pool.stage(
            "generator", [settings.generator], 1000, temperature=0.6, top_p=0.95, max_tokens=16_384
        )
        check = None
        if settings.refusal_model != "none":
            stage = build.pool.stage("refusal_model", [settings.refusal_model], 3, temperature=0.2, max_tokens=2048)
            check = RefusalCheck(build, stage)
        tokenized = None
        if settings.tokenizer:
            tokenized = Tokenized(settings.tokenizer, settings.max_length, settings.trust_remote_code)

        conversations = islice(read_conversations(settings.source), settings.limit)
        with closing(Plans(conversations, settings.turns == "last", None if settings.dry_run else build.out)) as plans:
            watch = None if settings.no_reasoning else ReasoningWatch(plans.turn_counts, build, generator)
            regenerator = Regenerator(build, generator, check, settings.threshold, settings.attempts, watch)

            async def rewrite(index: int) -> list[dict[str, Any]]:
                plan = plans[index]
                return await build.verdicts(regenerator.turn(index, plan, turn) for turn in plan.turns)

            build.tally.entered = plans.counts["turns"]
            outcomes = build.map("conversations", plans.longest_first(), rewrite, **outcome_columns())
            if settings.dry_run:
                return

            source = describe_source(settings.source) | plans.counts
            with build.release(source=source, language=source["language"], tasks=["text-generation"]) as release:
                exporter = Exporter(release, build.pool.journal, sorted(set(settings.formats)), tokenized)
                for row in in_source_order(outcomes, plans, build.pool.journal):
                    exporter.write(row)
                release.statistics = exporter.statistics() | {"threshold": settings.threshold if check else None}


def build(**settings: Any) -> "DatasetDict | None":
    """Takes the flags as keywords. Returns `train` and `rejected`, or None after a dry run."""
    run(resolved := RoleplaySettings.resolve(settings))
    return None if resolved.dry_run else load(Path(resolved.out))


def main() -> int:
    return run_command(RoleplaySettings, run, __doc__)


if __name__ == "__main__":
    sys.exit(main())
