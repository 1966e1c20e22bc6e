"""What people have added to a card, as against what a build writes in it."""

from pathlib import Path
from typing import Any

from builders.errors import InputError
from builders.release.card import ABOVE, BEGIN, BELOW, CHECKSUM, END, LISTS_OF_CONFIGS, checksum, metadata
from builders.release.manifest import Manifest
from builders.text import read_text

Additions = dict[str, Any]  # by key of the metadata, and ABOVE and BELOW for the text around ours
DERIVED = ("size_categories", "source_datasets")


def read_additions(path: Path | None, manifest: Manifest | None) -> Additions:
    """`manifest` is the one from which the card was rendered, if it was."""
    if not path or not path.exists():
        return {}
    additions, text = _parsed(path)
    ours = metadata(manifest) if manifest else {}
    for key in LISTS_OF_CONFIGS:
        names = [entry["config_name"] for entry in ours.get(key, [])]
        additions[key] = [it for it in as_list(additions.get(key)) if it.get("config_name", "default") not in names]
    additions["tags"] = [tag for tag in as_list(additions.get("tags")) if tag not in ours.get("tags", [])]
    for key in ("language", "task_categories", *DERIVED):
        if additions.get(key) == ours.get(key):
            additions.pop(key, None)
    above, begin, rest = text.partition(BEGIN)
    if begin:
        additions[ABOVE] = above.strip()
        additions[BELOW] = rest.partition(END)[2].strip()
    else:
        additions[BELOW] = text.strip()
    return {key: value for key, value in additions.items() if value not in (None, "", [])}


def as_list(value: Any) -> list[Any]:
    if isinstance(value, list):
        return value
    return [value] if value else []


def _parsed(path: Path) -> tuple[dict[str, Any], str]:
    from huggingface_hub import DatasetCard
    from yaml import YAMLError

    text = read_text(path)
    if not text.lstrip().startswith("---"):
        return {}, text
    try:
        card = DatasetCard(text)
    except (ValueError, YAMLError) as error:
        raise InputError(f"{path}: the metadata at its top is not valid ({error}).") from None
    return card.data.to_dict(), card.text


def check_generated_text(path: Path) -> None:
    """A build rewrites the text between the marks, and would lose an edit there."""
    if not path.exists():
        return
    generated = read_text(path).partition(BEGIN)[2].partition(END)[0]
    stated = CHECKSUM.search(generated)
    if stated and stated[0] != checksum(generated.replace(stated[0], "")):
        raise InputError(
            f"{path} was edited between its two 'generated' marks, where a build would overwrite it. Move your text "
            "above or below the marks, and delete all that is between them."
        )


def merged(local: Additions, on_hub: Additions, last_pushed: Additions, path: Path) -> Additions:
    """The Hub's additions, with those that were made in the local card since it was last pushed."""
    result = dict(on_hub)
    for key in local | last_pushed:
        ours = local.get(key)
        theirs = on_hub.get(key)
        if ours == last_pushed.get(key):
            continue
        is_taken_in = key in (ABOVE, BELOW) and theirs and theirs in (ours or "")
        if theirs not in (None, ours, last_pushed.get(key)) and not is_taken_in:
            raise InputError(
                f"The card's {key} was edited both in {path} and on the Hub. Copy the Hub's into the local card."
            )
        result[key] = ours
    return {key: value for key, value in result.items() if value is not None}


def first_config(path: Path | None) -> str | None:
    configs = as_list(_parsed(path)[0].get("configs")) if path else []
    return configs[0].get("config_name", "default") if configs else None
