"""What the readers share: one book's files, and what is learnt while they are read."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from builders.textbook.blocks import Block
from builders.textbook.folder import Folder
from builders.textbook.labels import Vocabulary
from builders.textbook.scan.document import Transcriber
from builders.textbook.tex.macros import Macros

FIGURE = "the figure in the book"
MATTER = "front or back matter"
SOLUTIONS = "solutions"


@dataclass
class Reading:
    """The state of reading one book."""

    folder: Folder
    vocabulary: Vocabulary
    transcribe: Transcriber
    title: str = ""  # the book's own, once a reader has met it
    macros: Macros = field(default_factory=Macros)
    targets: dict[str, str] = field(default_factory=dict)  # label -> the words that a reference to it becomes
    tables: dict[str, str] = field(default_factory=dict)  # label -> the table, for passages that cite it
    omissions: list[tuple[str, str]] = field(default_factory=list)  # parts that the format marks as no teaching

    def add_table(self, label: str, caption: str, table: str) -> str:
        """Record a table under its label, and return it with its caption."""
        caption = " ".join(caption.split())
        text = f"Table: {caption}\n\n{table}" if caption else table
        if label:
            self.targets[label] = "the table"
            self.tables[label] = text
        return text


Reader = Callable[[list[Path], Reading], list[Block]]


@dataclass
class Volume:
    """One book in a source."""

    home: Path  # the folder that holds its files
    paths: list[Path]  # where reading starts, in order
    read: Reader | None = None  # else each file is read as its suffix says
    has_contents: bool = False  # it lists its own files, so any other in its folder is no part of it
