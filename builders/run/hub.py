"""A dataset on the Hub as a source, `OWNER/NAME[:CONFIG[:SPLIT]][@REVISION]`, and what a card says of any source."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from builders.errors import InputError
from builders.release.redact import public_value
from builders.text import read_text

if TYPE_CHECKING:
    from datasets import Dataset, DatasetDict

NAME = re.compile(r"(\w[\w.-]*/[\w.-]+)(?::([^:@]*))?(?::([^:@]+))?(?:@(.+))?")  # "lab/chats:tame:dev@v1"
FILE_SUFFIXES = {".json", ".jsonl", ".ndjson", ".parquet", ".arrow", ".csv", ".tsv", ".gz", ".zst", ".xlsx"}
FILE_SUFFIXES |= {".md", ".markdown", ".txt", ".tex", ".pdf", ".docx", ".epub", ".html", ".rst", ".ipynb", ".xml"}
# "Content warning: storms at sea."
WARNING = re.compile(r"content (warning|note)|trigger warning|\bnsfw\b|not safe for work|\b18\+|adult content", re.I)
WARNING_TAGS = {"not-for-all-audiences", "nsfw"}
MOST_WARNINGS = 5
WARNING_CHARS = 500


@dataclass(frozen=True)
class HubSource:
    """The parts of a Hub source's name."""

    repo: str
    config: str | None
    split: str | None
    revision: str | None

    @classmethod
    def parse(cls, source: object) -> HubSource | None:
        """None for a dataset in memory, and for what is, or was plainly meant as, a local path."""
        if not isinstance(source, str):
            return None
        name = NAME.fullmatch(source)
        if not name or Path(source).exists() or Path(source).suffix.lower() in FILE_SUFFIXES:
            return None
        repo, config, split, revision = name.groups()
        return cls(repo, config or None, split, revision)

    def load(self) -> Dataset | DatasetDict:
        import datasets
        from datasets.exceptions import DatasetsError

        try:
            return datasets.load_dataset(self.repo, self.config, split=self.split, revision=self.revision)
        except (OSError, ValueError, RuntimeError, DatasetsError) as error:
            raise InputError(
                f"{self.repo} is not a file or folder, and did not load from the Hub: {error.__cause__ or error}\n"
                "A Hub source is written OWNER/NAME[:CONFIG[:SPLIT]][@REVISION]."
            ) from None

    def card_facts(self) -> dict[str, Any]:
        """Empty if it has no card."""
        from huggingface_hub import DatasetCard, hf_hub_download

        with suppress(OSError, ValueError):
            path = Path(hf_hub_download(self.repo, "README.md", repo_type="dataset", revision=self.revision))
            card = DatasetCard(read_text(path), ignore_metadata_errors=True)
            language = card.data.get("language") or []
            lines = [line.strip("#>*_ ")[:WARNING_CHARS] for line in card.text.splitlines() if WARNING.search(line)]
            return {
                "revision": path.parent.name,
                "language": [language] if isinstance(language, str) else language,
                "tags": sorted(WARNING_TAGS & set(card.data.get("tags") or [])),
                "warnings": lines[:MOST_WARNINGS],
            }
        return {}


def describe_sources(sources: Sequence[object]) -> dict[str, Any]:
    """With the content warnings of all of them. Only a single source has a `repo` and a `revision`."""
    hubs = list(filter(None, map(HubSource.parse, sources)))
    cards = [hub.card_facts() for hub in hubs]
    facts: dict[str, Any] = {"name": ", ".join(map(public_value, sources)), "repo": None, "revision": None}
    for name in ("language", "tags", "warnings"):
        facts[name] = list(dict.fromkeys(item for card in cards for item in card.get(name, [])))
    if len(sources) == len(hubs) == 1:
        facts |= {"repo": hubs[0].repo, "revision": cards[0].get("revision")}
    return facts
