"""Notes what a build's replies were asked with, so that a later run can say what has changed."""

import json
from pathlib import Path
from typing import Any

from builders.models.journal import Journal
from builders.run.settings import Settings
from builders.text import digest
from builders.version import __version__

ASKED_WITH = "asked with"
REPLIES_USED = "replies used"
FIRST_RELEASE = "first release"
UNNOTED_RELEASE = "0.1.0"  # it kept none of these notes
RELEASE = "the release"
SELECTING_ROWS = {"limit", "drop", "retry", "formats"}


def fingerprints(settings: Settings) -> dict[str, str]:
    """By a name that a message can use."""
    described: dict[str, Any] = {RELEASE: __version__}
    for name, value in settings.public_values().items():
        if name not in SELECTING_ROWS:
            described["--" + name.replace("_", "-")] = value
    for folder in reversed(settings.prompt_folders()):
        described |= {f"the prompt {path.name}": path.read_bytes().hex() for path in sorted(Path(folder).glob("*.md"))}
    return {name: digest(json.dumps(value, sort_keys=True)) for name, value in described.items()}


def what_changed(settings: Settings, journal: Journal) -> list[str]:
    """Since the last run that could buy replies."""
    if not journal.count():
        return []
    before = journal.recall(ASKED_WITH)
    if before is None:
        return [f"{RELEASE}, and perhaps the settings"]
    now = fingerprints(settings)
    return [name for name in now | before if before.get(name) != now.get(name)]


def note_asking(settings: Settings, journal: Journal) -> None:
    journal.note(FIRST_RELEASE, first_release(journal))
    journal.note(ASKED_WITH, fingerprints(settings))


def first_release(journal: Journal) -> str:
    """The release that began this `--out`. Rules that decide which replies are needed go by it."""
    return journal.recall(FIRST_RELEASE) or (UNNOTED_RELEASE if journal.count() else __version__)
