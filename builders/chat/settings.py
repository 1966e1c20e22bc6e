"""The roleplay builder's models and settings."""

from typing import Annotated, Literal

from msgspec import Meta

from builders.errors import InputError
from builders.models.settings import Count, Role, doc
from builders.run.settings import Settings, Sources
from builders.templates import CARDS, SAMPLES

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


class RoleplaySettings(Settings, kw_only=True):
    """The flags of `build-roleplay`."""

    NAME = "roleplay"
    COMMAND = "build-roleplay"
    ROLES = (GENERATOR, REFUSAL_MODEL)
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
    generator: Annotated[str, doc("writes the new turns", "MODEL")] = "vllm:tngtech/DeepSeek-TNG-R1T2-Chimera"
    refusal_model: Annotated[str, doc("a classifier or a chat model", "MODEL")] = "classifier:NousResearch/Minos-v1"
    threshold: Annotated[float, Meta(ge=0, le=1), doc("least probability of non-refusal", "P")] = 0.8
    attempts: Annotated[Count, doc("most draws for one turn", "N")] = 5
    turns: Annotated[Literal["all", "last"], doc("which model turns to rewrite")] = "all"
    no_reasoning: Annotated[bool, doc("the generator does not reason; keep replies without reasoning")] = False
    formats: Annotated[list[Literal["sharegpt", "axolotl", "preference", "tokenized"]], doc("extra exports")] = []
    tokenizer: Annotated[str | None, doc("for the tokenized export", "NAME")] = None
    max_length: Annotated[Count | None, doc("most tokens in a tokenized row (default: the tokenizer's)", "N")] = None

    @property
    def sources(self) -> Sources:
        return self.source or [DEFAULT_SOURCE]

    def check(self) -> None:
        super().check()
        if ("tokenized" in self.formats) != bool(self.tokenizer):
            raise InputError("--formats tokenized and --tokenizer NAME go together.")
