"""The settings that every builder has, and how flags, a TOML file and a preset combine into them."""

import os
import re
import shlex
import tomllib
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import msgspec

from builders.errors import InputError
from builders.models.settings import BACKENDS, Count, ModelSettings, Spec, doc
from builders.templates import PROMPTS
from builders.text import read_text

DEFAULT_CONFIG = Path("builders.toml")
PER_STAGE = ("sampling", "key_env", "price")
SET_BY_US = {"n", "best_of", "stream", "model", "messages", "seed", "max_completion_tokens"}
# These change how a build runs or where it goes, never its rows.
OPERATIONAL = {"out", "concurrency", "patience", "key_env", "replicas", "ray", "dry_run", "budget", "price", "batch"}
OPERATIONAL |= {"config", "push", "repo", "tag", "public", "license"}


class Settings(ModelSettings, kw_only=True):
    NAME: ClassVar[str]
    LOCAL_PRESET: ClassVar[dict[str, Any]]

    preset: Annotated[Literal["local"] | None, doc("small models and the sample source; needs no GPU or key")] = None
    config: Annotated[str | None, doc("TOML settings (default: builders.toml, if present)", "FILE")] = None
    limit: Annotated[Count | None, doc("use only the first N source items", "N")] = None
    prompts: Annotated[str | None, doc("folder of templates that replace ours of the same name", "DIR")] = None
    drop: Annotated[str | None, doc("ids to leave out, one a line (default: drop.txt in --out)", "FILE")] = None
    push: Annotated[bool, doc("publish the finished build on the Hub as a tagged version")] = False
    repo: Annotated[str | None, doc("Hub dataset to push to (default: <user>/<name of --out>)", "NAME")] = None
    tag: Annotated[str | None, doc("tag of the version (default: the next one)", "TAG")] = None
    public: Annotated[bool, doc("let anyone see the pushed dataset; needs --license")] = False
    license: Annotated[str | None, doc("the Hub's id of the dataset's licence, such as cc-by-4.0", "ID")] = None

    @classmethod
    def resolve(cls, given: dict[str, Any]) -> Self:
        """Given settings win over the file's, and each wins over a preset that it names."""
        given = {name: plain(value) for name, value in given.items() if value is not None}
        path = Path(given.get("config", DEFAULT_CONFIG))
        filed = cls._read_config(path, "config" in given) if "config" in given or path.exists() else {}
        values: dict[str, Any] = {"out": f"out/{cls.NAME}"}
        for layer in (filed, given):
            values = merged(merged(values, cls.LOCAL_PRESET if layer.get("preset") else {}), layer)
        settings = cls._convert(values, "")
        settings.out = str(Path(settings.out).expanduser())
        settings.check()
        return settings

    @classmethod
    def _read_config(cls, path: Path, named: bool) -> dict[str, Any]:
        try:
            tables = tomllib.loads(read_text(path))
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{path}: {error}") from None
        if loose := [name for name, table in tables.items() if not isinstance(table, dict)]:
            raise InputError(f"{path}: {loose[0]} must stand under [{cls.NAME}].")
        table: dict[str, Any] = next((table for name, table in tables.items() if name.lower() == cls.NAME), {})
        if cls.NAME not in map(str.lower, tables) and (named or get_close_matches(cls.NAME, tables)):
            raise InputError(f"{path} has no [{cls.NAME}] table. It has: {', '.join(tables) or 'none'}.")
        values = {name.replace("-", "_"): value for name, value in table.items()}
        cls._convert(values, f"{path}, [{cls.NAME}]: ")
        return values

    @classmethod
    def _convert(cls, values: dict[str, Any], place: str) -> Self:
        lists = {field.name for field in msgspec.structs.fields(cls) if "list[" in str(field.type)}
        values = {name: [it] if name in lists and isinstance(it, str) else it for name, it in values.items()}
        try:
            return msgspec.convert(values, cls, strict=False)
        except msgspec.ValidationError as error:
            cause, _, field = str(error).partition(" - at `$.")
            name = re.split(r"\W", field)[0].replace("_", "-")
            raise InputError(f"{place}--{name}: {cause}" if name else f"{place}{cause}") from None

    def check(self) -> None:
        for name in PER_STAGE:
            if unknown := set(getattr(self, name)) - set(self.STAGES):
                flag = name.replace("_", "-")
                raise InputError(f"--{flag}: no stage is called {min(unknown)}. There are: {', '.join(self.STAGES)}.")
        for stage, sampling in self.sampling.items():
            if fixed := sampling.keys() & SET_BY_US:
                raise InputError(f"--sampling {stage}.{min(fixed)} cannot be set. The reply's limit is max_tokens.")
            for name in sampling.keys() & {"temperature", "top_p", "top_k", "max_tokens"}:
                kinds = (int,) if name in ("top_k", "max_tokens") else (int, float)
                if type(sampling[name]) not in kinds or sampling[name] < (name == "max_tokens"):
                    raise InputError(f"--sampling {stage}.{name}: {sampling[name]!r} is not a number that it can take.")
        if not all(name.isidentifier() for name in self.key_env.values()):
            raise InputError("--key-env takes the name of an environment variable, not the key itself.")
        if self.public and not self.license:
            raise InputError("--public needs --license. Rows quote their source, so its terms must allow that.")
        if self.prompts:
            ours = sorted(path.name for path in PROMPTS.iterdir())
            if not any(Path(self.prompts, name).is_file() for name in ours):
                raise InputError(f"--prompts: {self.prompts} is not a folder with any of {', '.join(ours)}.")

    def command(self) -> str:
        """The command that builds the same rows, without this machine's paths and addresses."""
        words = [f"build-{self.NAME}"]
        defaults = self._convert(self.LOCAL_PRESET if self.preset else {}, "")
        for name in self.__struct_fields__:
            value, flag = getattr(self, name), "--" + name.replace("_", "-")
            if name in OPERATIONAL or value == getattr(defaults, name):
                continue
            if isinstance(value, dict):
                words += [word for pair in pairs(public_table(value)) for word in (flag, pair)]
            else:
                items = [] if value is True else value if isinstance(value, list | tuple) else [value]
                words += [flag, *(public(str(item)) for item in items)]
        return shlex.join(words)


def plain(value: object) -> object:
    return (
        str(value) if isinstance(value, Path) else list(map(plain, value)) if isinstance(value, list | tuple) else value
    )


def merged(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    both = {key for key in over if isinstance(over[key], dict) and isinstance(under.get(key), dict)}
    return under | over | {key: merged(under[key], over[key]) for key in both}


def pairs(table: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in table.items():
        if isinstance(value, dict):
            yield from pairs(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}={value if isinstance(value, str) else msgspec.json.encode(value).decode()}"


def public_table(table: dict[str, Any]) -> dict[str, Any]:
    """Free-form settings as a card may show them."""
    return {
        key: public_table(value) if isinstance(value, dict) else public(value) if isinstance(value, str) else value
        for key, value in table.items()
        if not re.search(r"(key|token|secret|password|headers|addr|address|host|url|base)$", key, re.I)
    }


def public(value: str) -> str:
    """A setting as a card may show it."""
    if value.startswith(tuple(f"{backend}:" for backend in BACKENDS)):
        spec = Spec.parse(value, "model")
        return spec.public + ("@URL" if spec.urls else "")
    if "://" in value:
        return "URL"
    return Path(os.path.abspath(value)).name if value.startswith(("/", "~")) or os.path.exists(value) else value
