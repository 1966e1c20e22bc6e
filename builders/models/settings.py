"""How models are named, the part that each plays, and the settings that apply to all of a build's models."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar

from msgspec import Meta, Struct

from builders.errors import InputError

BACKENDS = ("vllm", "openai", "transformers", "classifier")
BEFORE_ADDRESS = re.compile(r"@(?=https?://)")  # "my-model@http://a:8000/v1"
BARE_ADDRESS = re.compile(r"@[\w.-]+(:\d+|/v1)")  # "my-model@a:8000/v1"
# "https://a.example:8000/v1?api-version=1"
ADDRESS = re.compile(r"(?P<host>https?://([\w.-]+|\[[\da-fA-F:]+\])(:\d{1,5})?)(?P<path>/[^?\s]*)?(?P<query>\?\S+)?")

Count = Annotated[int, Meta(ge=1)]
Dollars = Annotated[float, Meta(ge=0, le=1e9)]


def doc(text: str, metavar: str | None = None) -> Meta:
    """A setting's line in `--help`."""
    return Meta(description=text, title=metavar)


@dataclass(frozen=True)
class Role:
    """The part that a model plays in a recipe. The setting of the same name says which model plays it."""

    name: str
    usual_tokens: int = 500  # in a reply, for estimates until some have come
    max_tokens: int = 4096
    sampling: dict[str, Any] = field(default_factory=dict)
    first_limit: int | None = None  # what a metered API is asked for at first, since it counts what we ask for
    takes_classifier: bool = False
    has_own_turn: bool = False  # it works only after the other models are done, so it need not share the GPUs

    @property
    def flag(self) -> str:
        return self.name.replace("_", "-")


class ModelSettings(Struct, kw_only=True, forbid_unknown_fields=True):
    """How a build's models are run and paid for."""

    ROLES: ClassVar[tuple[Role, ...]] = ()  # in the order in which an item meets them
    SENDS_SHAPES: ClassVar[bool] = True  # whether any stage constrains a model that may reason

    out: Annotated[str, doc("where the dataset is written", "DIR")] = ""
    seed: Annotated[int, doc("seed of all draws", "N")] = 0
    sampling: Annotated[
        dict[str, dict[str, Any]], doc("a stage's sampling setting, as in generator.temperature=0.9", "STAGE.KEY=VALUE")
    ] = {}
    concurrency: Annotated[Count | None, doc("most requests in flight to one model (default: adapts)", "N")] = None
    patience: Annotated[float, Meta(gt=0), doc("how long a failing server is waited for", "SECONDS")] = 600.0
    key_env: Annotated[dict[str, str], doc("variable that holds the key of a stage's @URL server", "STAGE=NAME")] = {}
    same_weights: Annotated[bool, doc("a server's weights have only moved since the journal's replies")] = False
    engine: Annotated[dict[str, Any], doc("a vLLM engine option, as in max_model_len=8192", "KEY=VALUE")] = {}
    replicas: Annotated[Count | None, doc("copies of each vllm: model (default: as many as fit)", "N")] = None
    ray: Annotated[str | None, doc("run vllm: models on this Ray cluster", "ADDRESS")] = None
    trust_remote_code: Annotated[bool, doc("let a model from the Hub run its own code")] = False
    dry_run: Annotated[bool, doc("call no model; estimate requests, tokens and dollars")] = False
    budget: Annotated[Dollars | None, doc("hard cap on API spending, over all runs in --out", "USD")] = None
    price: Annotated[
        dict[str, tuple[Dollars, Dollars]], doc("dollars for a million input and output tokens", "STAGE=IN,OUT")
    ] = {}
    batch: Annotated[bool, doc("send OpenAI calls through the Batch API, at half price")] = False

    def models_for(self, role: Role) -> tuple[str, ...]:
        """The role's model, then any that stand in if the account lacks it."""
        return (getattr(self, role.name),)


@dataclass(frozen=True)
class Spec:
    """A model as the user names it: `BACKEND:MODEL[@URL,...]`."""

    backend: str
    model: str
    urls: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: str, flag: str) -> Spec:
        backend, _, rest = text.partition(":")
        model, *addresses = BEFORE_ADDRESS.split(rest, maxsplit=1)
        if backend not in BACKENDS or not model:
            raise InputError(f"--{flag}: write BACKEND:MODEL[@URL], where BACKEND is one of {', '.join(BACKENDS)}.")
        if BARE_ADDRESS.search(model):
            raise InputError(f"--{flag}: a server's URL starts with http:// or https://.")
        if not addresses:
            return cls(backend, model)
        if backend != "openai":
            raise InputError(f"--{flag}: only openai: models take an @URL.")
        return cls(backend, model, tuple(full_url(url, flag) for url in addresses[0].split(",")))

    @property
    def public(self) -> str:
        """The name without addresses or local paths."""
        if self.model.startswith(("/", ".", "~")) or Path(self.model).exists():
            return f"{self.backend}:{Path(self.model).name}"
        return f"{self.backend}:{self.model}"


def full_url(text: str, flag: str) -> str:
    address = ADDRESS.fullmatch(text.strip())
    if not address:
        raise InputError(f"--{flag}: write each URL as http://HOST:PORT/v1, and give a key with --key-env.")
    path = (address["path"] or "").rstrip("/") or "/v1"
    return address["host"] + path + (address["query"] or "")
