"""How models are named, and the settings that apply to all of a build's models."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar

from msgspec import Meta, Struct

from builders.errors import InputError

BACKENDS = ("vllm", "openai", "transformers", "classifier")
Count = Annotated[int, Meta(ge=1)]
Dollars = Annotated[float, Meta(ge=0, le=1e9)]


def doc(text: str, metavar: str | None = None) -> Meta:
    return Meta(description=text, title=metavar)


class ModelSettings(Struct, kw_only=True, forbid_unknown_fields=True):
    STAGES: ClassVar[tuple[str, ...]]  # in the order in which an item meets them

    out: Annotated[str, doc("where the dataset is written", "DIR")] = ""
    seed: Annotated[int, doc("seed of all draws", "N")] = 0
    sampling: Annotated[
        dict[str, dict[str, Any]], doc("a stage's sampling setting, as in generator.temperature=0.9", "STAGE.KEY=VALUE")
    ] = {}
    concurrency: Annotated[Count | None, doc("most requests in flight to one model (default: adapts)", "N")] = None
    patience: Annotated[float, Meta(gt=0), doc("how long a failing server is waited for", "SECONDS")] = 30.0
    key_env: Annotated[dict[str, str], doc("variable that holds the key of a stage's @URL server", "STAGE=NAME")] = {}
    engine: Annotated[dict[str, Any], doc("a vLLM engine option, as in max_model_len=8192", "KEY=VALUE")] = {}
    replicas: Annotated[Count, doc("copies of each vllm: model", "N")] = 1
    ray: Annotated[str | None, doc("run vllm: models on this Ray cluster", "ADDRESS")] = None
    trust_remote_code: Annotated[bool, doc("let a model from the Hub run its own code")] = False
    dry_run: Annotated[bool, doc("call no model; estimate requests, tokens and dollars")] = False
    budget: Annotated[Dollars | None, doc("hard cap on API spending, over all runs in --out", "USD")] = None
    price: Annotated[
        dict[str, tuple[Dollars, Dollars]], doc("dollars for a million input and output tokens", "STAGE=IN,OUT")
    ] = {}
    batch: Annotated[bool, doc("send OpenAI calls through the Batch API, at half price")] = False


@dataclass(frozen=True)
class Spec:
    backend: str
    model: str
    urls: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str, flag: str) -> "Spec":
        backend, _, rest = text.partition(":")
        model, *address = re.split(r"@(?=https?://)", rest, maxsplit=1)
        if backend not in BACKENDS or not model:
            raise InputError(f"--{flag}: write BACKEND:MODEL[@URL], where BACKEND is one of {', '.join(BACKENDS)}.")
        if re.search(r"@[\w.-]+(:\d+|/v1)", model):
            raise InputError(f"--{flag}: a server's URL starts with http:// or https://.")
        urls = tuple(url.strip().rstrip("/") for url in address[0].split(",")) if address else ()
        if urls and backend != "openai":
            raise InputError(f"--{flag}: only openai: models take an @URL.")
        for url in urls:
            if not re.fullmatch(r"https?://([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?(/[^?\s]*)?", url):
                raise InputError(f"--{flag}: write each URL as http://HOST:PORT/v1, and give a key with --key-env.")
        return cls(backend, model, tuple(url if url.count("/") > 2 else f"{url}/v1" for url in urls))

    @property
    def public(self) -> str:
        """The name without addresses or local paths."""
        is_path = self.model.startswith(("/", ".", "~")) or Path(self.model).exists()
        return f"{self.backend}:{Path(self.model).name if is_path else self.model}"
