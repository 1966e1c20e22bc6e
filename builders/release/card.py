"""Renders the dataset card from a manifest, around whatever people have added to the card before."""

import json
import re
from typing import TYPE_CHECKING, Any

from builders.release.manifest import Manifest
from builders.text import digest, fenced

if TYPE_CHECKING:
    from jinja2 import Template

BEGIN = "<!-- generated: builds rewrite the text between these marks -->"
END = "<!-- end of generated text -->"
CHECKSUM = re.compile(r"<!-- checksum \w+ -->(?=\s*\Z)")  # "<!-- checksum 0123456789abcdef -->"
ABOVE = "text above the generated part"
BELOW = "text below the generated part"
LISTS_OF_CONFIGS = ("configs", "dataset_info")
SIZES = ["n<1K", "1K<n<10K", "10K<n<100K", "100K<n<1M", "1M<n<10M", "10M<n<100M"]
SAMPLE_CHARS = 600
SAMPLE_ITEMS = 6
MARKDOWN_SIGN = re.compile(r"[\\`*\[\]|$~#]|(?<!\w)_|_(?!\w)")  # the underscores of "_a_", not that of "a_b"


def literal(value: object) -> str:
    """One line of Markdown that shows the value and does nothing else."""
    text = " ".join(str(value).split()).replace("&", "&amp;").replace("<", "&lt;")
    return MARKDOWN_SIGN.sub(r"\\\g<0>", text)


def code_block(text: str, language: str = "text") -> str:
    return fenced(text.strip().replace(END, END.upper()), language)


def shortened(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: shortened(item) for key, item in value.items()}
    if isinstance(value, list) and len(value) > SAMPLE_ITEMS:
        return ["…", *shortened(value[-SAMPLE_ITEMS:])]
    if isinstance(value, list):
        return list(map(shortened, value))
    if isinstance(value, str) and len(value) > SAMPLE_CHARS:
        return value[:SAMPLE_CHARS] + "…"
    return value


def checksum(generated: str) -> str:
    """Editors change white space by themselves, so it does not count."""
    return f"<!-- checksum {digest(''.join(generated.split()))} -->"


def metadata(manifest: Manifest) -> dict[str, Any]:
    source = manifest["source"]
    digits = len(str(manifest["funnel"]["kept"]))
    return {
        "language": manifest["language"],
        "license": manifest["license"],
        "task_categories": manifest["tasks"],
        "size_categories": [SIZES[max(0, digits - 3)]],
        "source_datasets": [source["repo"]] if source["repo"] else None,
        "tags": ["synthetic", manifest["builder"], *source["tags"]],
        "configs": [_data_files(name, config) for name, config in manifest["configs"].items()],
        "dataset_info": [_info(name, config, manifest["files"]) for name, config in manifest["configs"].items()],
    }


def _data_files(name: str, config: dict[str, Any]) -> dict[str, Any]:
    files = [{"split": split, "path": part["files"]} for split, part in config["splits"].items()]
    return {"config_name": name, "data_files": files}


def _info(name: str, config: dict[str, Any], files: dict[str, Any]) -> dict[str, Any]:
    parts = config["splits"]
    return {
        "config_name": name,
        "features": config["features"],
        "splits": [
            {"name": split, "num_bytes": it["bytes"], "num_examples": it["rows"]} for split, it in parts.items()
        ],
        "download_size": sum(files[file]["bytes"] for part in parts.values() for file in part["files"]),
        "dataset_size": sum(part["bytes"] for part in parts.values()),
    }


def render_card(template: Template, manifest: Manifest, additions: dict[str, Any]) -> str:
    from huggingface_hub import DatasetCardData

    ours = metadata(manifest)
    data = ours | {key: value for key, value in additions.items() if key not in (ABOVE, BELOW)}
    data["license"] = ours["license"] or data["license"]
    data["tags"] = list(dict.fromkeys([*ours["tags"], *data["tags"]]))
    for key in LISTS_OF_CONFIGS:
        theirs = [it for it in additions.get(key, []) if it.get("config_name", "default") not in manifest["configs"]]
        data[key] = ours[key] + theirs
    front = DatasetCardData(**{key: value for key, value in data.items() if value != []}).to_yaml()
    sample = json.dumps(manifest["sample"], indent=1, ensure_ascii=False)
    body = template.render(manifest, sample=sample).strip()
    parts = (additions.get(ABOVE), BEGIN, body, checksum(body), END, additions.get(BELOW))
    return f"---\n{front}\n---\n\n" + "\n\n".join(filter(None, parts)) + "\n"
