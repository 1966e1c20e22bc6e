"""A dataset on the Hub as a source: `OWNER/NAME[:CONFIG[:SPLIT]][@REVISION]`."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from builders.errors import InputError
from builders.run.settings import public
from builders.text import read_text

NAME = re.compile(r"(\w[\w.-]*/[\w.-]+)(?::([^:@]*))?(?::([^:@]+))?(?:@(.+))?")
FILE_SUFFIX = re.compile(r"\.(jsonl?|ndjson|parquet|[ct]sv|md|markdown|txt|tex|pdf|xlsx|docx)$", re.I)
WARNING = re.compile(r"content (warning|note)|trigger warning|\bnsfw\b|not safe for work|\b18\+|adult content", re.I)
WARNING_TAGS = {"not-for-all-audiences", "nsfw"}


@dataclass(frozen=True)
class HubSource:
    repo: str
    config: str | None
    split: str | None
    revision: str | None

    @classmethod
    def parse(cls, source: str) -> "HubSource | None":
        """None for what is, or was plainly meant as, a local path."""
        match = NAME.fullmatch(source)
        if not match or Path(source).exists() or FILE_SUFFIX.search(source):
            return None
        return cls(*(part or None for part in match.groups()))  # type: ignore[arg-type]

    def rows(self, prefer: str | None) -> Iterator[dict[str, Any]]:
        import datasets
        from datasets.exceptions import DatasetsError

        try:
            loaded = datasets.load_dataset(self.repo, self.config, split=self.split, revision=self.revision)
        except (OSError, ValueError, RuntimeError, DatasetsError) as error:
            raise InputError(
                f"{self.repo} is not a file or folder, and did not load from the Hub: {error.__cause__ or error}\n"
                "A Hub source is written OWNER/NAME[:CONFIG[:SPLIT]][@REVISION]."
            ) from None
        if self.split:
            yield from loaded
        else:
            for split in [prefer] if prefer in loaded else loaded:
                yield from loaded[split]


def describe_source(source: str) -> dict[str, Any]:
    """What a card says of a source, its content warnings included."""
    facts: dict[str, Any] = {"name": public(source), "repo": None, "revision": None}
    facts |= {"language": [], "tags": [], "warnings": []}
    if hub := HubSource.parse(source):
        from huggingface_hub import DatasetCard, hf_hub_download

        facts["repo"] = hub.repo
        with suppress(OSError, ValueError):  # it may have no card
            path = Path(hf_hub_download(hub.repo, "README.md", repo_type="dataset", revision=hub.revision))
            card = DatasetCard(read_text(path), ignore_metadata_errors=True)
            facts["revision"] = path.parent.name
            facts["language"] = card.data.get("language") or []
            facts["tags"] = sorted(WARNING_TAGS & set(card.data.get("tags") or []))
            facts["warnings"] = [line.strip("#>*_ ")[:500] for line in card.text.splitlines() if WARNING.search(line)][
                :5
            ]
    return facts
