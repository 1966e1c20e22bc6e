"""A model's files, in a folder or on the Hub: what can be known of them before the weights are downloaded."""

import json
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from builders.errors import InputError
from builders.models.settings import Spec
from builders.text import read_text

SMALL_FILES = [
    "config.json",
    "generation_config.json",
    "tokenizer_config.json",
    "tokenizer.json",
    "chat_template.jinja",
]
# A repository may hold its weights twice. Each loader takes the first of these kinds that it finds.
TRANSFORMERS_WEIGHTS = ("model*.safetensors", "pytorch_model*.bin")
VLLM_WEIGHTS = ("consolidated*.safetensors", *TRANSFORMERS_WEIGHTS, "*.safetensors", "*.pt")
SPARE_DISK = 10**9


@dataclass(frozen=True)
class Checkpoint:
    """The small files of a model, and the sizes of its weights."""

    spec: Spec
    folder: Path  # holds the small files
    weights: dict[str, int]  # bytes by file name
    commit: str = ""  # on the Hub
    missing: dict[str, int] = field(default_factory=dict)  # the weights that are still to be downloaded
    revision: str | None = None  # as the user named it
    cache: Path = Path()  # where downloads go

    @property
    def weight_bytes(self) -> int:
        return sum(self.weights.values())

    @property
    def missing_bytes(self) -> int:
        return sum(self.missing.values())

    def text(self, name: str) -> str:
        """Empty if the model has no such file."""
        path = self.folder / name
        if not path.is_file():
            return ""
        return read_text(path)

    def settings(self, name: str) -> dict[str, Any]:
        """One of the model's JSON files. Empty if it has none of that name."""
        return read_settings(self.folder / name)


def read_settings(path: Path) -> dict[str, Any]:
    if not path.is_file():
        return {}
    try:
        settings = json.loads(read_text(path))
    except ValueError as error:
        raise InputError(f"{path}: not JSON ({error}).") from None
    if not isinstance(settings, dict):
        raise InputError(f"{path}: not a JSON object.")
    return settings


def gigabytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB"


def find_checkpoint(
    spec: Spec, kinds: Sequence[str], revision: str | None = None, cache: str | None = None
) -> Checkpoint:
    """Check that the model can be had. Downloads its small files only."""
    path = Path(spec.model)
    if path.is_file():
        return Checkpoint(spec, path.parent, {path.name: path.stat().st_size})
    if path.is_dir():
        return Checkpoint(spec, path, _first_kind(_sizes_in(path), kinds))
    return _find_on_hub(spec, kinds, revision, cache)


def _find_on_hub(spec: Spec, kinds: Sequence[str], revision: str | None, cache: str | None) -> Checkpoint:
    from huggingface_hub import constants, errors, hf_hub_download, snapshot_download, try_to_load_from_cache
    from huggingface_hub.utils import disable_progress_bars

    try:
        with disable_progress_bars():
            # A branch can move, so every other file is asked for by the config's commit.
            commit = Path(hf_hub_download(spec.model, "config.json", revision=revision)).parent.name
            folder = Path(snapshot_download(spec.model, revision=commit, allow_patterns=SMALL_FILES))
    except errors.RemoteEntryNotFoundError:
        raise InputError(f"{spec.public}: that Hub repository has no config.json.") from None
    except (OSError, errors.HFValidationError) as error:
        raise InputError(
            f"{spec.public} is not a folder, and the Hub did not give it ({type(error).__name__}). "
            "Check the name and the connection; a gated model needs `hf auth login`."
        ) from None
    downloads = Path(cache or constants.HF_HUB_CACHE).expanduser()
    weights = _first_kind(_sizes_on_hub(spec.model, commit) or _sizes_in(folder), kinds)
    missing = {}
    for name, size in weights.items():
        if not isinstance(try_to_load_from_cache(spec.model, name, downloads, commit), str):
            missing[name] = size
    return Checkpoint(spec, folder, weights, commit, missing, revision, downloads)


def _sizes_on_hub(repository: str, commit: str) -> dict[str, int]:
    """Empty without a connection, which a model that is in the cache does not need."""
    from huggingface_hub import RepoFile, list_repo_tree
    from huggingface_hub.utils import httpx

    try:
        entries = list(list_repo_tree(repository, revision=commit))
    except OSError, httpx.HTTPError:
        return {}
    return {entry.path: entry.size for entry in entries if isinstance(entry, RepoFile)}


def _sizes_in(folder: Path) -> dict[str, int]:
    return {path.name: path.stat().st_size for path in folder.iterdir() if path.is_file()}


def _first_kind(sizes: dict[str, int], kinds: Sequence[str]) -> dict[str, int]:
    for kind in kinds:
        files = {name: size for name, size in sizes.items() if fnmatch(name, kind)}
        if files:
            return files
    return {}


def check_disk(checkpoints: Sequence[Checkpoint]) -> None:
    """Refuse downloads that would fill the disk. The checkpoints share one cache."""
    wanted = [checkpoint for checkpoint in checkpoints if checkpoint.missing]
    if not wanted:
        return
    cache = wanted[0].cache.absolute()
    needed = sum(checkpoint.missing_bytes for checkpoint in wanted)
    nearest_folder = next(path for path in (cache, *cache.parents) if path.exists())
    free = shutil.disk_usage(nearest_folder).free
    if needed + SPARE_DISK > free:
        names = " and ".join(checkpoint.spec.public for checkpoint in wanted)
        raise InputError(
            f"The download of {names} takes {gigabytes(needed)}, and {cache} has {gigabytes(free)} free. "
            f"Free {gigabytes(needed + SPARE_DISK - free)} there, or set HF_HUB_CACHE to a folder on a larger disk."
        )
