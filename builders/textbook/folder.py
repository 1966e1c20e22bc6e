"""The files of one source: which there are, which were read, and the fence that keeps reading inside the book."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fnmatch import fnmatch
from pathlib import Path

from natsort import natsorted, ns

from builders.errors import InputError
from builders.run.records import is_source_folder
from builders.text import read_text, reading
from builders.textbook.marks import without_marks

MAX_BYTES = 50_000_000
FOLDERS_ABOVE = 3  # how far above the source its project file may lie
SKIPPED = "--skip"
_BUILD_FOLDERS = {"_build", "build", "_book", "_site", "_static", "node_modules", "venv", "__pycache__"}
_PROJECT_FILES = ("book.toml", "project.ptx", "conf.py", "_toc.yml", "_quarto.yml", "myst.yml", "META-INF/books.xml")
_OPENING_NAMES = ("index", "intro", "preface")
_ABOUT_PROJECT = re.compile(
    r"(?i)(?:readme|licen[cs]e|copying|changelog|contributing|code_of_conduct|cla|authors|todo)(?:\.\w+)?"
    r"|requirements\.txt"
)


def is_about_project(path: Path) -> bool:
    return bool(_ABOUT_PROJECT.fullmatch(path.name))


class Folder:
    """The folder that a source is, or lies in."""

    def __init__(self, source: Path, skip: Sequence[str] = ()) -> None:
        with reading(source):
            source.stat()
        self.source = source.resolve()
        self.root = self.source if source.is_dir() else self.source.parent
        self.fence = self._project_folder()
        self.skip = skip
        self.skips_used: set[str] = set()
        self.files_read: dict[Path, None] = {}  # in order
        self.left_out: dict[Path, str] = {}  # with the reason
        self.faults: dict[Path, InputError] = {}  # of those that could not be read
        self.notes: list[str] = []

    def name(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.root)).as_posix()

    def note(self, place: str, message: str) -> None:
        self.notes.append(f"{place}: {message}")

    def above(self, *names: str, start: Path | None = None) -> Path | None:
        """The nearest file with one of these names, from `start` up to a little above the source."""
        start = start or self.root
        inside = [folder for folder in [start, *start.parents] if folder.is_relative_to(self.root)]
        for folder in [*inside, *self.root.parents[:FOLDERS_ABOVE]]:
            for name in names:
                path = folder / name
                if os.path.isfile(path) and path.resolve().is_relative_to(folder):
                    return path
        return None

    def files(self) -> list[Path]:
        """In natural order, with an introduction first in its folder."""
        if not self.source.is_dir():
            return [self.source]
        paths = natsorted(self._walk(), key=self._order, alg=ns.IGNORECASE)
        return [path for path in paths if self.may_read(path)]

    def may_read(self, path: Path) -> bool:
        return path not in self.left_out and not self._reason_to_leave_out(path)

    def follow(self, path: Path, place: str) -> Path | None:
        """The file that a book asks for at `place`, or None if it is missing or may not be read."""
        if "\0" in str(path):
            return None
        path = Path(os.path.normpath(path))
        if not Path(os.path.realpath(path)).is_relative_to(self.fence):
            self.note(place, "this leads outside the book's folder. Copy the file in, or read a folder with both.")
            return None
        if not os.path.isfile(path):
            self.note(place, f"no such file: {self.name(path)}")
            return None
        if self.may_read(path):
            return path
        return None

    def peek(self, path: Path) -> str:
        """A file's text, to see what it is. Empty if it cannot be read, which `read` will report."""
        try:
            return self._text(path)
        except InputError:
            return ""

    def read(self, path: Path) -> str:
        """A file's text. One that cannot be read costs only itself."""
        try:
            text = self._text(path)
        except InputError as fault:
            self.fail(path, fault)
            return ""
        self.files_read[path] = None
        return text

    def read_bytes(self, path: Path) -> bytes:
        with reading(path):
            if not path.is_file():
                raise InputError(f"{self.name(path)}: not a plain file")
            content = path.read_bytes()
        self.files_read[path] = None
        return content

    @contextmanager
    def costing_only(self, path: Path) -> Iterator[None]:
        """A file that passes a limit is left out, and the rest of the book is read."""
        try:
            yield
        except InputError as fault:
            self.fail(path, fault)

    def fail(self, path: Path, fault: InputError) -> None:
        self.files_read.pop(path, None)
        self.faults[path] = fault
        self.left_out[path] = str(fault).removeprefix(f"{path}: ").removeprefix(f"{self.name(path)}: ")

    def _text(self, path: Path) -> str:
        with reading(path):
            if not path.is_file() or path.stat().st_size > MAX_BYTES:
                raise InputError(f"{self.name(path)}: not a plain file of at most {MAX_BYTES // 10**6} MB")
        text = read_text(path)
        if "\0" in text:
            raise InputError(f"{self.name(path)}: not UTF-8 text (it holds NUL bytes). Save it as UTF-8 and run again.")
        return without_marks(text)

    def _project_folder(self) -> Path:
        """A book's chapters may lie in `src/`, and use files beside that folder."""
        if self.root.name == "collections" and (self.root.parent / "modules").is_dir():  # as OpenStax has it
            return self.root.parent
        for folder in [self.root, *self.root.parents][: FOLDERS_ABOVE + 1]:
            if any(os.path.isfile(folder / name) for name in _PROJECT_FILES):
                return folder
        return self.root

    def _reason_to_leave_out(self, path: Path) -> str | None:
        patterns = [pattern for pattern in self.skip if self._matches(path, pattern)]
        if patterns:
            self.skips_used.update(patterns)
            self.left_out[path] = SKIPPED
        elif not Path(os.path.realpath(path)).is_relative_to(self.fence):
            self.left_out[path] = "a link that leads outside the book's folder"
        return self.left_out.get(path)

    def _matches(self, path: Path, pattern: str) -> bool:
        """Whether a glob names the file or a folder that holds it, from the source's folder, below it, or as typed."""
        pattern = pattern.removeprefix("./").removeprefix("**/").rstrip("/")
        name = self.name(path)
        for glob in (pattern, f"{pattern}/*"):
            if fnmatch(name, glob) or fnmatch(name, f"*/{glob}"):
                return True
            if "/" in pattern and any(fnmatch(typed, glob) for typed in (str(path), os.path.relpath(path))):
                return True
        return False

    def _order(self, path: Path) -> tuple[str, ...]:
        stem = "" if path.stem.lower() in _OPENING_NAMES else path.stem
        return *path.parent.relative_to(self.root).parts, stem

    def _walk(self) -> Iterator[Path]:
        for parent, folders, names in os.walk(self.root):
            folders[:] = [name for name in folders if is_source_folder(Path(parent, name))]
            for name in list(folders):
                path = Path(parent, name)
                if name in _BUILD_FOLDERS or path.is_symlink():
                    self.left_out[path] = "a link to a folder" if path.is_symlink() else "a folder of built files"
                    folders.remove(name)
            yield from (Path(parent, name) for name in names if not name.startswith("."))
