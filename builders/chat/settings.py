"""The roleplay builder's models and settings."""

import os
import re
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta

from builders.errors import InputError
from builders.models.settings import Count, Role, doc
from builders.run.settings import Settings, Sources
from builders.templates import CARDS, SAMPLES
from builders.text import read_text

DEFAULT_SOURCE = "ToastyPigeon/some-rp-v2"
GENERATOR = Role("generator", usual_tokens=1000, max_tokens=16_384, sampling={"temperature": 0.6, "top_p": 0.95})
REFUSAL_MODEL = Role(
    "refusal_model",
    usual_tokens=3,
    max_tokens=2048,
    first_limit=64,
    sampling={"temperature": 0.2},
    takes_classifier=True,
)
SCORER = Role(
    "scorer", usual_tokens=3, max_tokens=4096, first_limit=64, sampling={"temperature": 0.2}, takes_classifier=True
)
FILE_NAME = re.compile(r"\S+\.(?:txt|md)|[~./]\S+")  # "guide.txt", "./guide"


class RoleplaySettings(Settings, kw_only=True):
    """The flags of `build-roleplay`."""

    NAME = "roleplay"
    COMMAND = "build-roleplay"
    ROLES = (GENERATOR, REFUSAL_MODEL, SCORER)
    PAGES = CARDS / "roleplay"
    GROUP = "conversation_id"
    SENDS_SHAPES = False
    LOCAL_PRESET = {
        "source": str(SAMPLES / "chats.jsonl"),
        "generator": "transformers:HuggingFaceTB/SmolLM2-360M-Instruct",
        "no_reasoning": True,
        "sampling": {"generator": {"max_tokens": 250}},
    }

    source: Annotated[
        Sources, doc(f"files, folders or OWNER/NAME[:CONFIG[:SPLIT]][@REVISION] (default: {DEFAULT_SOURCE})", "SOURCE")
    ] = []
    card: Annotated[str | None, doc("a character card, JSON or PNG, for chats that name none", "FILE")] = None
    generator: Annotated[str, doc("writes the new turns", "MODEL")] = "vllm:tngtech/DeepSeek-TNG-R1T2-Chimera"
    guide: Annotated[str | None, doc("an instruction for the generator that rows don't hold", "TEXT_OR_FILE")] = None
    ban: Annotated[str | None, doc("phrases, one a line, that cost a reply its place", "FILE")] = None
    refusal_model: Annotated[str, doc("a classifier or a chat model", "MODEL")] = "classifier:NousResearch/Minos-v1"
    threshold: Annotated[float, Meta(ge=0, le=1), doc("least probability of non-refusal", "P")] = 0.8
    attempts: Annotated[Count, doc("most draws for one turn", "N")] = 5
    best_of: Annotated[Count, doc("keep the best of this many passing draws; needs --scorer", "N")] = 1
    scorer: Annotated[str, doc("a chat judge or a reward classifier, for --best-of", "MODEL")] = "none"
    turns: Annotated[Literal["all", "last"], doc("which model turns to rewrite")] = "all"
    answer_last: Annotated[bool, doc("also answer a chat's final user turn")] = False
    no_reasoning: Annotated[bool, doc("the generator does not reason; keep replies without reasoning")] = False
    formats: Annotated[list[Literal["sharegpt", "axolotl", "preference", "tokenized"]], doc("extra exports")] = []
    tokenizer: Annotated[str | None, doc("for the tokenized export", "NAME")] = None
    max_length: Annotated[Count | None, doc("most tokens in a tokenized row (default: the tokenizer's)", "N")] = None

    @property
    def sources(self) -> Sources:
        return self.source or [DEFAULT_SOURCE]

    def guide_text(self) -> str:
        guide = (self.guide or "").strip()
        path = os.path.expanduser(guide)
        if not os.path.isfile(path) and not FILE_NAME.fullmatch(guide):
            return guide
        text = read_text(Path(path)).strip()
        if not text:
            raise InputError(f"--guide {guide} is empty.")
        return text

    def check(self) -> None:
        super().check()
        if ("tokenized" in self.formats) != bool(self.tokenizer):
            raise InputError("--formats tokenized and --tokenizer NAME go together.")
        if (self.best_of > 1) != (self.scorer != "none"):
            raise InputError("--best-of N, above 1, and --scorer MODEL go together.")
