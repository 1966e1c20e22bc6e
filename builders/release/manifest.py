"""`manifest.json`: all that the card says, for programs."""

import json
from pathlib import Path
from typing import Any

from builders.errors import InputError
from builders.models.model import Model
from builders.models.pool import Pool
from builders.release.redact import public_value

FILE_NAME = "manifest.json"
PRODUCER = "dataset-builders"
FORMAT_VERSION = 1
Manifest = dict[str, Any]


def read_manifest(path: Path) -> Manifest | None:
    """None unless the file is a manifest of ours."""
    try:
        manifest = json.loads(path.read_bytes())
    except FileNotFoundError, ValueError:
        return None
    if not isinstance(manifest, dict) or manifest.get("producer") != PRODUCER:
        return None
    if manifest["format_version"] > FORMAT_VERSION:
        raise InputError(f"{path} was written by a newer release. Upgrade dataset-builders.")
    return manifest


def dump(manifest: Manifest) -> bytes:
    return json.dumps(manifest, indent=1, ensure_ascii=False).encode() + b"\n"


def features_list(features: Any) -> list[dict[str, Any]]:
    """The columns as a card's metadata lists them."""
    from datasets.info import DatasetInfo, DatasetInfosDict
    from huggingface_hub import DatasetCardData

    metadata = DatasetCardData()
    DatasetInfosDict(default=DatasetInfo(features=features)).to_dataset_card_data(metadata)
    return metadata["dataset_info"]["features"]


def describe_models(pool: Pool, kept: int) -> dict[str, Any]:
    usages = [model.usage for model in pool.in_order()]
    tokens = sum(usage.tokens for usage in usages)
    usd = None if any(usage.usd is None for usage in usages) else round(sum(usage.usd or 0 for usage in usages), 9)
    return {
        "stages": {model.name: describe_stage(model) for model in pool.in_order() if model.usage.requests},
        "cost": {
            "tokens": tokens,
            "usd": usd,
            "tokens_per_kept_row": round(tokens / kept, 1),
            "usd_per_kept_row": usd and round(usd / kept, 9),
        },
    }


def describe_stage(model: Model) -> dict[str, Any]:
    usage = model.usage
    used = sorted(name for name, replies in usage.models.items() if replies)
    sampling = {key: value for key, value in model.sampling.items() if key not in usage.refused_settings}
    was_replaced = any(name != model.spec.public for name, _ in used)
    return {
        "models": [{"name": name, "revision": revision or None} for name, revision in used],
        "in_place_of": model.spec.public if was_replaced else None,
        "sampling": {} if model.spec.backend == "classifier" else public_value(sampling),
        "model_defaults": {key: value for key, value in usage.defaults.items() if key not in sampling},
        "requests": usage.requests,
        "prompt_tokens": usage.prompt_tokens,
        "completion_tokens": usage.completion_tokens,
        "estimated_requests": usage.estimated,
        "usd": usage.usd,
    }
