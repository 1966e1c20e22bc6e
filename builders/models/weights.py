"""Which weights a model's name stands for, on the Hub or in a folder."""

import hashlib
from pathlib import Path
from typing import Any

from builders.errors import InputError
from builders.models.settings import Spec

SAMPLED_BYTES = 1 << 20
WEIGHT_OPTIONS = ("revision", "quantization", "chat_template")


def identity(spec: Spec, engine_options: dict[str, Any]) -> str:
    """What the journal knows a model by. A folder is known by its contents, so it may move but not change."""
    name = spec.model
    if spec.backend != "openai" and Path(name).is_dir():
        contents = hashlib.sha256()
        for path in sorted(path for path in Path(name).iterdir() if path.is_file()):
            with path.open("rb") as file:
                contents.update(file.read(SAMPLED_BYTES))
                file.seek(max(0, path.stat().st_size - SAMPLED_BYTES))
                contents.update(file.read())
        name = f"folder {contents.hexdigest()[:16]}"
    options = engine_options if spec.backend == "vllm" else {}
    return name + "".join(f" {key}={options[key]}" for key in WEIGHT_OPTIONS if key in options)


def find_revision(spec: Spec, revision: str | None = None) -> str:
    """Check that the model can be had, and return its commit on the Hub, if it has one."""
    from huggingface_hub import errors, hf_hub_download

    if Path(spec.model).exists():
        return ""
    try:
        return Path(hf_hub_download(spec.model, "config.json", revision=revision)).parent.name
    except errors.RemoteEntryNotFoundError:
        raise InputError(f"{spec.public}: that Hub repository has no config.json.") from None
    except (OSError, errors.HFValidationError) as error:
        raise InputError(
            f"{spec.public} is not a folder, and the Hub did not give it ({type(error).__name__}). "
            "Check the name and the connection; a gated model needs `hf auth login`."
        ) from None
