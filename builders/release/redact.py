"""Settings as a card may show them: without this machine's paths and addresses, and without secrets."""

import os
import re
from pathlib import Path
from typing import Any

from builders.models.settings import BACKENDS, Spec

PRIVATE_NAME = re.compile(r"(key|token|secret|password|headers|addr|address|host|url|base)$", re.I)  # "hf_token"


def public(value: str) -> str:
    if value.startswith(tuple(f"{backend}:" for backend in BACKENDS)):
        spec = Spec.parse(value, "model")
        return f"{spec.public}@URL" if spec.urls else spec.public
    if "://" in value:
        return "URL"
    if value.startswith(("/", "~")) or os.path.exists(value):
        return Path(os.path.abspath(value)).name
    return value


def public_value(value: object) -> Any:
    """An object that only Python can give, such as a dataset, is shown by the name of its type."""
    if isinstance(value, str):
        return public(value)
    if type(value) is dict:
        return {key: public_value(item) for key, item in value.items() if not PRIVATE_NAME.search(key)}
    if isinstance(value, list | tuple):
        return list(map(public_value, value))
    return value if isinstance(value, int | float | None) else type(value).__name__
