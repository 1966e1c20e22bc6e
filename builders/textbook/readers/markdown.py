"""Markdown, MyST and Quarto: loose files, a Jupyter Book or Quarto project, or a folder of transcribed pages."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import yaml

from builders.errors import InputError
from builders.textbook.blocks import Block, Line
from builders.textbook.folder import Folder
from builders.textbook.markup.dialects import with_fences
from builders.textbook.markup.includes import Includer
from builders.textbook.markup.inline import Cleaner
from builders.textbook.markup.pages import Page, page_lines, without_page_separators
from builders.textbook.markup.paragraphs import read_blocks
from builders.textbook.tex.macros import Macros
from builders.textbook.volume import Reading, Volume

CONTENTS_FILES = ("_toc.yml", "_quarto.yml", "myst.yml", "_bookdown.yml")
_SETTINGS_FILES = ("_config.yml", "myst.yml", "_quarto.yml")
_CHAPTER_KEYS = ("root", "file", "glob", "part", "chapters", "appendices", "rmd_files")
_PAGE_FILE = re.compile(r"page-\d+\.md")


def find(files: list[Path], folder: Folder) -> list[Volume]:
    """The books that a table of contents in YAML makes of these files."""
    tables = [path for path in files if path.name in CONTENTS_FILES]
    above = folder.above(*CONTENTS_FILES)
    volumes = []
    for table in dict.fromkeys(filter(None, [above, *tables])):
        listed = _listed(table, files, folder)
        if listed:
            volumes.append(Volume(table.parent, listed, has_contents=True))
    return volumes


def read(paths: list[Path], reading: Reading) -> list[Block]:
    folder = reading.folder
    if all(_PAGE_FILE.fullmatch(path.name) for path in paths):
        return read_pages([Page(folder.name(path), folder.read(path)) for path in paths], reading)
    return read_files(paths, reading, lambda path, includer: includer.lines(path))


def read_pages(pages: list[Page], reading: Reading) -> list[Block]:
    """Read pages as one running text."""
    return read_blocks(page_lines(pages, reading.vocabulary), Cleaner(reading, Macros()))


def read_files(paths: list[Path], reading: Reading, lines_of: Callable[[Path, Includer], list[Line]]) -> list[Block]:
    """Read files that hold Markdown. One that another includes is read only there."""
    folder = reading.folder
    if not reading.macros.table:
        _apply_settings(paths[0], reading)
    cleaner = Cleaner(reading, reading.macros)
    includers = {path: Includer(folder, folder.fence) for path in paths}
    texts = {}
    for path, includer in includers.items():
        with folder.costing_only(path):
            texts[path] = without_page_separators(lines_of(path, includer), reading.vocabulary)
    included = {other for path, includer in includers.items() for other in includer.included if other != path}
    blocks = []
    for path in [path for path in texts if path not in included] or texts:
        with folder.costing_only(path):
            blocks += read_blocks(with_fences(texts[path]), cleaner)
    return blocks


def _apply_settings(chapter: Path, reading: Reading) -> None:
    """Take the title and the MathJax macros of the project that a chapter is part of."""
    path = reading.folder.above(*_SETTINGS_FILES, start=chapter.parent)
    settings = _yaml(path, reading.folder) if path else None
    for table in _values(settings, ("macros", "Macros", "math")):
        if isinstance(table, dict):
            reading.macros.add_mathjax({name: it for name, it in table.items() if isinstance(it, str | list)})
    titles = [title for title in _values(settings, ("title",)) if isinstance(title, str)]
    reading.title = reading.title or "".join(titles[:1])


def _listed(table: Path, files: list[Path], folder: Folder) -> list[Path]:
    """Those of `files` that a table of contents lists, in its order."""
    documents = [path for path in files if path.suffix.lower() in (".md", ".myst", ".qmd", ".rmd", ".ipynb", ".rst")]
    by_name = {name: path for path in reversed(documents) for name in (path.with_suffix(""), path)}
    listed = []
    for name in _values(_yaml(table, folder), _CHAPTER_KEYS):
        if isinstance(name, str) and "*" in name:
            listed += [path for path in documents if path.match(str(table.parent / name))]
        elif isinstance(name, str) and table.parent / name in by_name:
            listed.append(by_name[table.parent / name])
    return list(dict.fromkeys(listed))


def _yaml(path: Path, folder: Folder) -> object:
    try:
        return yaml.load(folder.peek(path), yaml.BaseLoader)  # builds only strings, lists and dicts
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{folder.name(path)}: not valid YAML: {error}") from None


def _values(tree: object, keys: tuple[str, ...]) -> Iterator[Any]:
    """The values under any of `keys`, in the order written. A YAML alias is visited once."""
    stack = [("", tree)]
    seen = set()
    while stack:
        key, node = stack.pop()
        if not isinstance(node, str) and id(node) in seen:
            continue
        seen.add(id(node))
        if key in keys and not isinstance(node, list):
            yield node
        if isinstance(node, dict):
            stack += reversed(node.items())
        elif isinstance(node, list):
            stack += [(key, child) for child in reversed(node)]
