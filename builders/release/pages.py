"""A recipe's card and report templates, loaded before anything is paid for."""

from pathlib import Path

from builders.release import card
from builders.release.typeset import typeset
from builders.templates import page_template


class Pages:
    """The templates `STEM.md` and `STEM.html`."""

    def __init__(self, stem: Path) -> None:
        self.card = page_template(stem, ".md", {"literal": card.literal, "fenced": card.code_block})
        self.report = page_template(stem, ".html", {"typeset": typeset})
