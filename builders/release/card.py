"""Renders the dataset card from a manifest, around whatever people have added to the card before."""

import json
import re
from typing import TYPE_CHECKING, Any

from builders.errors import InputError
from builders.release.manifest import Manifest

if TYPE_CHECKING:
    from jinja2 import Template

BEGIN, END = "<!-- generated: builds rewrite the text between these marks -->", "<!-- end of generated text -->"
SIZES = ["n<1K", "1K<n<10K", "10K<n<100K", "100K<n<1M", "1M<n<10M", "10M<n<100M"]
SAMPLE_CHARS, SAMPLE_ITEMS = 600, 6


def literal(value: object) -> str:
    """One line of Markdown that shows the value and does nothing else."""
    text = " ".join(str(value).split()).replace("&", "&amp;").replace("<", "&lt;")
    return re.sub(r"([\\`*\[\]|$~#]|(?<!\w)_|_(?!\w))", r"\\\1", text)


def fenced(text: str, language: str = "text") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text.strip().replace(END, END.upper())}\n{fence}"


def shortened(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: shortened(item) for key, item in value.items()}
    if isinstance(value, list):
        return ["…"] * (len(value) > SAMPLE_ITEMS) + [shortened(item) for item in value[-SAMPLE_ITEMS:]]
    return value[:SAMPLE_CHARS] + "…" if isinstance(value, str) and len(value) > SAMPLE_CHARS else value


def metadata(manifest: Manifest) -> dict[str, Any]:
    source, configs, infos = manifest["source"], [], []
    for name, config in manifest["configs"].items():
        splits = config["splits"].items()
        configs.append({"config_name": name, "data_files": [{"split": s, "path": it["files"]} for s, it in splits]})
        infos.append(
            {
                "config_name": name,
                "features": config["features"],
                "splits": [{"name": s, "num_bytes": it["bytes"], "num_examples": it["rows"]} for s, it in splits],
                "download_size": sum(manifest["files"][file]["bytes"] for _, it in splits for file in it["files"]),
                "dataset_size": sum(it["bytes"] for _, it in splits),
            }
        )
    return {
        "language": manifest["language"],
        "license": manifest["license"],
        "task_categories": manifest["tasks"],
        "size_categories": [SIZES[max(0, len(str(manifest["funnel"]["kept"])) - 3)]],
        "source_datasets": [source["repo"]] if source["repo"] else None,
        "tags": ["synthetic", manifest["builder"], *source["tags"]],
        "configs": configs,
        "dataset_info": infos,
    }


def render_card(
    template: "Template", manifest: Manifest, old_card: str = "", old_manifest: Manifest | None = None
) -> str:
    from huggingface_hub import DatasetCard, DatasetCardData
    from yaml import YAMLError

    try:
        old = DatasetCard(
            old_card.replace("\r\n", "\n") if old_card.lstrip().startswith("---") else "---\n{}\n---\n" + old_card
        )
    except (ValueError, YAMLError) as error:
        raise InputError(f"README.md: the metadata at its top is not valid ({error}).") from None
    data, ours = old.data.to_dict(), metadata(manifest)
    replaced = {*manifest["configs"], *(old_manifest["configs"] if old_manifest else ())}
    for key in ("configs", "dataset_info"):
        entries = [data[key]] if isinstance(data.get(key), dict) else data.get(key) or []
        ours[key] += [entry for entry in entries if entry.get("config_name", "default") not in replaced]
    ours["tags"] = list(dict.fromkeys([*ours["tags"], *(data.get("tags") or [])]))
    for key in ("language", "task_categories"):  # a person who changed these knows better
        if data.get(key) and (not old_manifest or data[key] != metadata(old_manifest)[key]):
            ours[key] = data[key]
    data |= {key: value for key, value in ours.items() if value}

    sample = json.dumps(manifest["sample"], indent=1, ensure_ascii=False)
    body = template.render(manifest, sample=sample)
    above, marked, rest = old.text.partition(BEGIN)
    above, below = (above, rest.partition(END)[2]) if marked else ("", above)
    parts = (above.strip(), BEGIN, body.strip(), END, below.strip())
    return f"---\n{DatasetCardData(**data).to_yaml()}\n---\n\n" + "\n\n".join(filter(None, parts)) + "\n"
