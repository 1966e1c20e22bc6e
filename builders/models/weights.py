"""The name by which the journal knows a model's weights. It is part of every key, so it must never change."""

import hashlib
from pathlib import Path
from typing import Any

from builders.models.settings import Spec

SAMPLED_BYTES = 1 << 20
WEIGHT_OPTIONS = ("revision", "quantization", "chat_template")


def identity(spec: Spec, engine_options: dict[str, Any]) -> str:
    """A folder is known by its contents, so it may move but not change."""
    name = spec.model
    if spec.backend != "openai" and Path(name).is_dir():
        name = f"folder {_fingerprint(Path(name))}"
    if spec.backend == "vllm":
        name += "".join(f" {key}={engine_options[key]}" for key in WEIGHT_OPTIONS if key in engine_options)
    return name


def _fingerprint(folder: Path) -> str:
    """Of the start and the end of each file: reading all the weights would take minutes."""
    contents = hashlib.sha256()
    for path in sorted(path for path in folder.iterdir() if path.is_file()):
        with path.open("rb") as file:
            contents.update(file.read(SAMPLED_BYTES))
            file.seek(max(0, path.stat().st_size - SAMPLED_BYTES))
            contents.update(file.read())
    return contents.hexdigest()[:16]
