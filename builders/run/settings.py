"""The settings that every builder has, and how flags, a TOML file and a preset combine into them."""

import re
import shlex
import tomllib
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, get_args, get_origin, get_type_hints

import msgspec

from builders import templates
from builders.errors import InputError
from builders.models.settings import Count, ModelSettings, doc
from builders.release.licences import check_licence
from builders.release.redact import public_value
from builders.text import read_text

DEFAULT_CONFIG = Path("builders.toml")
PER_STAGE = ("sampling", "key_env", "price")
SET_BY_US = {"n", "best_of", "stream", "model", "messages", "seed", "max_completion_tokens"}
NUMBER_KINDS = {"temperature": (int, float), "top_p": (int, float), "top_k": (int,), "max_tokens": (int,)}
FIELD_IN_ERROR = re.compile(r" - at `\$\.(\w+).*")  # "Expected `int` - at `$.limit`"
# These change how a build runs or where it goes, never its rows.
OPERATIONAL = {"out", "concurrency", "patience", "key_env", "replicas", "ray", "dry_run", "budget", "price", "batch"}
OPERATIONAL |= {"config", "push", "repo", "tag", "public", "public_history", "license", "same_weights", "retry"}

Sources = list[Any]  # paths and names on the Hub; from Python, datasets too


class Settings(ModelSettings, kw_only=True):
    """A recipe's settings are a subclass. Each field is a flag, a keyword and a key of the TOML file."""

    NAME: ClassVar[str]  # of the recipe, its TOML table and its default folder
    PROMPTS: ClassVar[Path] = templates.PROMPTS
    PAGES: ClassVar[Path] = templates.CARDS / "plain"  # the card's and the report's templates, less .md and .html
    GROUP: ClassVar[str] = "id"  # the column by which several rows can be dropped at once
    COMMAND: ClassVar[str] = "python RECIPE.py"  # as the card names it
    LOCAL_PRESET: ClassVar[dict[str, Any]] = {}

    source: Annotated[Sources, doc("files, folders or OWNER/NAME[:CONFIG[:SPLIT]][@REVISION]", "SOURCE")] = []
    preset: Annotated[Literal["local"] | None, doc("small models and the sample source; needs no GPU or key")] = None
    config: Annotated[str | None, doc("TOML settings (default: builders.toml, if present)", "FILE")] = None
    limit: Annotated[Count | None, doc("use only the first N source items", "N")] = None
    prompts: Annotated[str | None, doc("folder of templates that replace ours of the same name", "DIR")] = None
    drop: Annotated[str | None, doc("ids to leave out, one a line (default: drop.txt in --out)", "FILE")] = None
    retry: Annotated[list[str], doc("draw anew the rows that were rejected for these reasons", "REASON")] = []
    push: Annotated[bool, doc("publish the finished build on the Hub as a tagged version")] = False
    repo: Annotated[str | None, doc("Hub dataset to push to (default: <user>/<name of --out>)", "NAME")] = None
    tag: Annotated[str | None, doc("tag of the version (default: the next one)", "TAG")] = None
    public: Annotated[bool, doc("let anyone see the pushed dataset; needs --license")] = False
    public_history: Annotated[bool, doc("with --public: open a private repository, earlier versions included")] = False
    license: Annotated[str | None, doc("the Hub's id of the dataset's licence, such as cc-by-4.0", "ID")] = None

    @classmethod
    def resolve(cls, given: dict[str, Any]) -> Self:
        """Given settings win over the file's, and each wins over a preset that it names."""
        given = {name: without_paths(value) for name, value in given.items() if value is not None}
        values: dict[str, Any] = {"out": f"out/{cls.NAME}"}
        for layer in (cls._read_config(given.get("config")), given):
            if layer.get("preset"):
                values = merged(values, cls.LOCAL_PRESET)
            values = merged(values, layer)
        settings = cls._convert(values, place="")
        settings.out = str(Path(settings.out).expanduser())
        settings.check()
        return settings

    @classmethod
    def _read_config(cls, named: str | None) -> dict[str, Any]:
        path = Path(named or DEFAULT_CONFIG)
        if not named and not path.exists():
            return {}
        try:
            tables = tomllib.loads(read_text(path))
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{path}: {error}") from None
        for name, table in tables.items():
            if not isinstance(table, dict):
                raise InputError(f"{path}: {name} must stand under [{cls.NAME}].")
        ours = [table for name, table in tables.items() if name.lower() == cls.NAME]
        if not ours and (named or get_close_matches(cls.NAME, tables)):
            raise InputError(f"{path} has no [{cls.NAME}] table. It has: {', '.join(tables) or 'none'}.")
        values = {name.replace("-", "_"): value for table in ours for name, value in table.items()}
        cls._convert(values, place=f"{path}, [{cls.NAME}]: ")
        return values

    @classmethod
    def _convert(cls, values: dict[str, Any], place: str) -> Self:
        hints = get_type_hints(cls)
        values = {name: as_list_if(hints.get(name), value) for name, value in values.items()}
        try:
            return msgspec.convert(values, cls, strict=False)
        except msgspec.ValidationError as error:
            field = FIELD_IN_ERROR.search(str(error))
            flag = f"--{field[1].replace('_', '-')}: " if field else ""
            raise InputError(place + flag + FIELD_IN_ERROR.sub("", str(error))) from None

    def check(self) -> None:
        """Raise `InputError` for settings that cannot go together. A subclass adds its own."""
        stages = [role.name for role in self.ROLES]
        for name in PER_STAGE:
            unknown = set(getattr(self, name)) - set(stages)
            if unknown:
                flag = name.replace("_", "-")
                raise InputError(f"--{flag}: no stage is called {min(unknown)}. There are: {', '.join(stages)}.")
        for stage, sampling in self.sampling.items():
            check_sampling(stage, sampling)
        if not all(name.isidentifier() for name in self.key_env.values()):
            raise InputError("--key-env takes the name of an environment variable, not the key itself.")
        self._check_publishing()
        if self.prompts:
            ours = sorted(path.name for path in self.PROMPTS.glob("*.md"))
            if not any(Path(self.prompts, name).is_file() for name in ours):
                raise InputError(f"--prompts: {self.prompts} is not a folder with any of {', '.join(ours)}.")

    def _check_publishing(self) -> None:
        if self.license:
            check_licence(self.license)
        if self.public and not self.license:
            raise InputError("--public needs --license. Rows quote their source, so its terms must allow that.")
        if self.public_history and not self.public:
            raise InputError("--public-history goes with --public.")

    def prompt_folders(self) -> list[Path]:
        """The user's comes first."""
        return [Path(self.prompts), self.PROMPTS] if self.prompts else [self.PROMPTS]

    def public_values(self) -> dict[str, Any]:
        """The settings that shape the rows and are not at their defaults, without paths, addresses or secrets."""
        defaults = self._convert(self.LOCAL_PRESET if self.preset else {}, place="")
        names = [name for name in self.__struct_fields__ if name not in OPERATIONAL]
        return {
            name: public_value(getattr(self, name)) for name in names if getattr(self, name) != getattr(defaults, name)
        }

    def command(self) -> str:
        """The command that builds the same rows."""
        words = []
        for name, value in self.public_values().items():
            flag = "--" + name.replace("_", "-")
            if isinstance(value, dict):
                words += [word for pair in pairs(value) for word in (flag, pair)]
            elif isinstance(value, list):
                words += [flag, *map(str, value)]
            else:
                words += [flag] if value is True else [flag, str(value)]
        return f"{self.COMMAND} {shlex.join(words)}".strip()


def check_sampling(stage: str, sampling: dict[str, Any]) -> None:
    for name, value in sampling.items():
        if name in SET_BY_US:
            raise InputError(f"--sampling {stage}.{name} cannot be set. The reply's limit is max_tokens.")
        minimum = 1 if name == "max_tokens" else 0
        if name in NUMBER_KINDS and (type(value) not in NUMBER_KINDS[name] or value < minimum):
            raise InputError(f"--sampling {stage}.{name}: {value!r} is not a number that it can take.")


def as_list_if(hint: Any, value: Any) -> Any:
    """One value stands for a list of one, where the setting is a list or an optional list."""
    takes_list = any(get_origin(kind) is list for kind in (hint, *get_args(hint)))
    return [value] if takes_list and not isinstance(value, list) else value


def without_paths(value: object) -> object:
    if isinstance(value, list | tuple):
        return list(map(without_paths, value))
    return str(value) if isinstance(value, Path) else value


def merged(under: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    both = {key for key in over if isinstance(over[key], dict) and isinstance(under.get(key), dict)}
    return under | over | {key: merged(under[key], over[key]) for key in both}


def pairs(table: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """`{"a": {"b": 1}}` is `a.b=1`."""
    for key, value in table.items():
        if isinstance(value, dict):
            yield from pairs(value, f"{prefix}{key}.")
        elif isinstance(value, str):
            yield f"{prefix}{key}={value}"
        else:
            yield f"{prefix}{key}={msgspec.json.encode(value).decode()}"
