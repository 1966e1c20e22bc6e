"""`manifest.json`: all that the card says, for programs."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from builders.errors import InputError
from builders.models.pool import Pool
from builders.run.settings import public_table

FILE_NAME, PRODUCER, FORMAT_VERSION = "manifest.json", "dataset-builders", 1
Manifest = dict[str, Any]


def read_manifest(path: Path) -> Manifest | None:
    """None unless the file is a manifest of ours."""
    with suppress(FileNotFoundError, ValueError):
        manifest = json.loads(path.read_bytes())
        if isinstance(manifest, dict) and manifest.get("producer") == PRODUCER:
            if manifest["format_version"] > FORMAT_VERSION:
                raise InputError(f"{path} was written by a newer release. Upgrade dataset-builders.")
            return manifest
    return None


def dump(manifest: Manifest) -> bytes:
    return json.dumps(manifest, indent=1, ensure_ascii=False).encode() + b"\n"


def describe_models(pool: Pool, kept: int) -> dict[str, Any]:
    stages = {}
    for name, stage in pool.stages.items():
        usage = stage.usage
        if usage.requests:
            used = sorted(model for model, replies in usage.models.items() if replies)
            sampling = {key: value for key, value in stage.sampling.items() if key not in usage.refused_settings}
            stages[name] = {
                "models": [{"name": model, "revision": revision or None} for model, revision in used],
                "in_place_of": stage.spec.public if any(model != stage.spec.public for model, _ in used) else None,
                "sampling": {} if stage.spec.backend == "classifier" else public_table(sampling),
                "requests": usage.requests,
                "prompt_tokens": usage.prompt_tokens,
                "completion_tokens": usage.completion_tokens,
                "usd": usage.usd,
            }
    costs = [stage.usage.usd for stage in pool.stages.values()]
    usd = None if None in costs else round(sum(filter(None, costs)), 9)
    tokens = sum(stage.usage.prompt_tokens + stage.usage.completion_tokens for stage in pool.stages.values())
    each = {"tokens_per_kept_row": round(tokens / kept, 1), "usd_per_kept_row": usd and round(usd / kept, 9)}
    return {"stages": stages, "cost": {"tokens": tokens, "usd": usd, **each}}
