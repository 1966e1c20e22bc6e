"""A book's files: which they are, their order, and the fence that keeps reading inside the book's folder."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from natsort import natsorted, ns

from builders.errors import InputError
from builders.run.records import is_source_folder
from builders.text import read_text, reading
from builders.textbook.inline import MARKS

LATEX_SUFFIXES = (".tex", ".ltx", ".latex")
SUFFIXES = (".md", ".markdown", ".myst", ".qmd", ".rmd", ".txt", *LATEX_SUFFIXES)
MAX_BYTES = 50_000_000
_BUILD_FOLDERS = {"_build", "build", "_book", "_site", "_static", "node_modules", "venv", "__pycache__"}
_NOT_CHAPTERS = re.compile(
    r"(?i)(?:readme|licen[cs]e|copying|changelog|contributing|code_of_conduct)\.\w+|requirements\.txt"
)
_FRONT_MATTER = ("index", "intro", "preface")


class Folder:
    """The folder that a source is, or lies in."""

    def __init__(self, source: Path) -> None:
        with reading(source):
            source.stat()
        self.source = source.resolve()
        self.root = self.source if source.is_dir() else self.source.parent
        self.notes: list[str] = []

    def name(self, path: Path) -> str:
        return Path(os.path.relpath(path, self.root)).as_posix()

    def check(self, path: Path, place: str) -> Path:
        """The real path of a file, which must lie inside the folder."""
        real = Path(os.path.realpath(path))
        if not real.is_relative_to(self.root):
            raise InputError(f"{place} leads outside the book's folder. Copy it in, or read a folder that holds both.")
        return real

    def read(self, path: Path) -> str:
        with reading(path):
            if not path.is_file() or path.stat().st_size > MAX_BYTES:
                raise InputError(f"{self.name(path)}: not a plain file of at most {MAX_BYTES // 10**6} MB")
        text = read_text(path)
        if "\0" in text:
            raise InputError(f"{self.name(path)}: not UTF-8 text (it holds NUL bytes). Save it as UTF-8 and run again.")
        return MARKS.sub("", text)

    def documents(self) -> list[Path]:
        if not self.source.is_dir():
            return [self.source]
        paths = natsorted(self._walk(), key=self._order, alg=ns.IGNORECASE)
        paths = [path for path in paths if not _NOT_CHAPTERS.fullmatch(path.name)] or paths
        if listed := self._contents(paths):
            if left_out := [self.name(path) for path in paths if path not in listed]:
                self.notes.append(f"Not in the table of contents, so not read: {', '.join(left_out)}")
            paths = list(listed)
        if not paths:
            raise InputError(f"{self.source}: holds no file that ends in {', '.join(SUFFIXES)}")
        return list(dict.fromkeys(self.check(path, f"{self.name(path)}: this link") for path in paths))

    def macro_table(self) -> dict:
        """The MathJax macros of the Jupyter Book that the source is part of."""
        _, config = self._settings("_config.yml", "myst.yml")
        tables = [table for table in _values(config, ("macros", "Macros", "math")) if isinstance(table, dict)]
        return {name: entry for table in tables for name, entry in table.items() if isinstance(entry, str | list)}

    def _order(self, path: Path) -> tuple[str, ...]:
        return *path.parent.relative_to(self.root).parts, "" if path.stem.lower() in _FRONT_MATTER else path.stem

    def _walk(self) -> Iterator[Path]:
        for parent, folders, names in os.walk(self.root):
            folders[:] = [
                name for name in folders if name not in _BUILD_FOLDERS and is_source_folder(Path(parent, name))
            ]
            for name in folders:
                self.check(Path(parent, name), f"{self.name(Path(parent, name))}: this link")
            yield from (Path(parent, n) for n in names if n.lower().endswith(SUFFIXES) and not n.startswith("."))

    def _contents(self, paths: list[Path]) -> dict[Path, None]:
        """Those of `paths` that the table of contents lists, in its order."""
        toc, contents = self._settings("_toc.yml", "_quarto.yml", "myst.yml")
        by_name = {key: path for path in paths for key in (path.with_suffix(""), path)}
        listed = []
        for name in _values(contents, ("root", "file", "glob", "part", "chapters", "appendices")):
            if isinstance(name, str) and "*" in name:
                listed += [path for path in paths if path.match(str(toc.parent / name))]
            elif isinstance(name, str) and toc.parent / name in by_name:
                listed.append(by_name[toc.parent / name])
        return dict.fromkeys(listed)

    def _settings(self, *names: str) -> tuple[Path, object]:
        """The nearest of these YAML files, in the folder or up to three above it."""
        for path in (folder / name for folder in [self.root, *self.root.parents][:4] for name in names):
            if os.path.isfile(path):
                if not path.resolve().is_relative_to(path.parent):
                    self.check(path, f"{self.name(path)}: this link")
                try:
                    return path, yaml.load(self.read(path), yaml.BaseLoader)  # builds only strings, lists and dicts
                except (yaml.YAMLError, RecursionError) as error:
                    raise InputError(f"{self.name(path)}: not valid YAML: {error}") from None
        return self.root, None


def _values(tree: object, keys: tuple[str, ...]) -> Iterator[Any]:
    """The values under any of `keys`, in the order written. A YAML alias is visited once."""
    stack, seen = [("", tree)], set()
    while stack:
        key, node = stack.pop()
        if isinstance(node, str) or id(node) not in seen:
            seen.add(id(node))
            if key in keys and not isinstance(node, list):
                yield node
            if isinstance(node, dict):
                stack += reversed(node.items())
            elif isinstance(node, list):
                stack += [(key, child) for child in reversed(node)]
