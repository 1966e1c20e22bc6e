"""reStructuredText, through pandoc, in the order of Sphinx's `toctree`."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from builders.textbook.blocks import HEADING, Block, Line, file_start, numbered_lines
from builders.textbook.folder import Folder, is_about_project
from builders.textbook.marks import BROKEN_MARKUP, MISSING_FILE
from builders.textbook.markup.includes import Includer, selected
from builders.textbook.readers import markdown, notebook
from builders.textbook.trees.converted import converted_blocks
from builders.textbook.trees.elements import Element
from builders.textbook.trees.pandoc import Job, convert
from builders.textbook.volume import Reading, Volume

_OTHER_READERS = {".md": markdown.read, ".ipynb": notebook.read}  # a toctree may list these too
_ROOT_NAMES = ("index.rst", "contents.rst", "toctree.rst")
_DIRECTIVE = re.compile(r"(?P<indent> *)\.\. +(?P<name>[\w:+-]+?) ?::(?: +(?P<argument>.*))?$")
_TARGET = re.compile(r"(?P<indent> *)\.\. _(?P<label>[^:`]+|`[^`]+`):\s*$")  # ".. _fig-fifo:"
_OPTION = re.compile(r" +:(?P<key>[\w-]+):(?: +(?P<value>.*))?$")
_ENTRY = re.compile(r"(?:.*<)?(?P<name>[^<>]+)>?")  # of a toctree: "intro", "A title <intro>"
_REFERENCE_ROLE = re.compile(r"(:(?:num)?ref:`(?:[^`<]*<)?)([^`<> ]+)(>?`)")

_LEFT_TO_PANDOC = ("math", "table", "list-table", "csv-table", "role", "default-role", "line-block", "parsed-literal")
_CODE = ("code", "code-block", "sourcecode", "doctest", "testcode", "ipython", "activecode", "jupyter-execute")
_PICTURES = ("figure", "image", "plot", "graphviz", "tikz", "youtube", "video")
_UNREAD = (
    *("raw", "index", "meta", "contents", "highlight", "todo", "bibliography", "epigraph", "testsetup", "qnum"),
    *("versionadded", "versionchanged", "deprecated", "module", "currentmodule", "sectionauthor", "tabularcolumns"),
)
_UNTITLED = ("note", "tip", "hint", "warning", "caution", "important", "attention", "danger", "seealso", "centered")
_WRAPPERS = ("only", "container", "hlist", "rst-class", "class")  # whose argument is no text
_QUESTIONS = ("mchoice", "fillintheblank", "shortanswer", "parsonsprob", "dragndrop")  # Runestone's
_BOX_CLASS = "bookbox"


@dataclass
class _Document:
    """A file, rewritten so that pandoc meets only directives that it knows."""

    path: Path
    depth: int
    source: list[Line] = field(default_factory=list)
    rows: list[str] = field(default_factory=list)
    boxes: list[dict[str, str]] = field(default_factory=list)  # the attributes of each container, by its number
    children: list[Path] = field(default_factory=list)


@dataclass
class _Directive:
    """A directive, with its body dedented."""

    place: str
    indent: str
    name: str
    argument: str
    options: dict[str, str]
    body: list[Line]


def find(files: list[Path], folder: Folder) -> list[Volume]:
    roots = [path for path in files if path.name in _ROOT_NAMES and ".. toctree::" in folder.peek(path)]
    volumes: list[Volume] = []
    for root in sorted(roots, key=lambda path: (len(path.parts), _ROOT_NAMES.index(path.name))):
        if not any(root.is_relative_to(volume.home) for volume in volumes):
            volumes.append(Volume(root.parent, [root], read, has_contents=True))
    return volumes


def read(paths: list[Path], reading: Reading) -> list[Block]:
    documents = [it for path in paths for it in _documents(path, 0, paths[0].parent, reading.folder)]
    jobs = [Job(it.path, reading.folder.name(it.path), "\n".join(it.rows).encode()) for it in documents]
    blocks: list[Block] = []
    for document, tree in zip(documents, convert(jobs, "rst-auto_identifiers", reading.folder), strict=True):
        _restore_boxes(tree, document.boxes)
        other_reader = _OTHER_READERS.get(document.path.suffix)
        if other_reader:
            own = [it for it in other_reader([document.path], reading) if it.kind != HEADING or it.level]
        else:
            own = converted_blocks(tree, reading, document.source)
        if document.depth == 0 and document.children:
            reading.title = reading.title or next((block.text for block in own if block.kind == HEADING), "")
        for block in own:
            if _BOX_CLASS in block.text:  # pandoc took a container for text
                block.text += BROKEN_MARKUP
            if block.level:
                block.level += max(0, document.depth - 1)
        blocks += own if document.depth > 1 else [file_start(), *own]
    return blocks


def _documents(path: Path, depth: int, home: Path, folder: Folder) -> Iterator[_Document]:
    """A file, and then those that its toctrees list."""
    if path in folder.files_read:
        return
    document = _Document(path, depth)
    if path.suffix in _OTHER_READERS:
        yield document
        return
    with folder.costing_only(path):
        _Rewriter(document, Includer(folder, home)).file(path, numbered_lines(folder.name(path), folder.read(path)), "")
        yield document
    for child in document.children:
        if not is_about_project(child):
            yield from _documents(child, depth + 1, home, folder)


class _Rewriter:
    """Follows includes, and turns Sphinx's directives and labels into numbered containers."""

    def __init__(self, document: _Document, includer: Includer) -> None:
        self.document = document
        self.includer = includer
        self.label = ""  # of whatever comes next

    def file(self, path: Path, lines: list[Line], indent: str) -> None:
        self.includer.chain.append(path)
        self._lines([Line(place, text.expandtabs().rstrip()) for place, text in lines], indent)
        self.includer.chain.pop()

    def _lines(self, lines: list[Line], indent: str) -> None:
        index = 0
        while index < len(lines):
            line = lines[index]
            opener = _DIRECTIVE.match(line.text)
            following = "".join(it.text for it in lines[index + 1 : index + 2])
            has_address = _margin(following) > _margin(line.text)
            target = None if has_address else _TARGET.match(line.text)
            is_verbatim = line.text.endswith("::") or line.text.lstrip().startswith(".. ")  # or a comment
            end = _block_end(lines, index) if opener or (is_verbatim and not target) else index + 1
            if opener:
                self._directive(_parsed(opener, lines[index:end], indent), lines[index:end], indent)
            elif target:
                self.label = target["label"].strip("`").lower()
            else:
                self._copy(lines[index:end], indent)
            index = end

    def _copy(self, lines: list[Line], indent: str) -> None:
        if self.label and lines[0].text:
            margin = indent + " " * _margin(lines[0].text)
            self._box(margin, {"data-labels-next": self.label})
        self.document.source += lines
        # Sphinx's labels ignore case.
        self.document.rows += [indent + _REFERENCE_ROLE.sub(_lower_target, line.text) for line in lines]

    def _box(self, indent: str, attributes: dict[str, str]) -> None:
        self.label = ""
        self.document.rows += ["", f"{indent}.. container:: {_BOX_CLASS}{len(self.document.boxes)}", ""]
        self.document.boxes.append(attributes)

    def _directive(self, directive: _Directive, lines: list[Line], indent: str) -> None:
        name = directive.name
        self.label = (directive.options.get("label") or directive.options.get("name") or self.label).lower()
        if name in _LEFT_TO_PANDOC:
            self._copy(lines, indent)
        elif name in _CODE:
            self._code(directive, directive.body)
        elif name in ("include", "literalinclude"):
            self._include(directive)
        elif name == "toctree":
            self._toctree(directive)
        elif name in _PICTURES:
            self._box(directive.indent, {"id": self.label, "class": "figure"})
        elif name not in _UNREAD:
            self._container(directive)
        self.document.rows.append("")

    def _code(self, directive: _Directive, lines: list[Line]) -> None:
        if any(line.text.strip() for line in lines):
            self.document.rows += ["", f"{directive.indent}.. code::", ""]
            self.document.rows += [f"{directive.indent}   {line.text}" for line in lines]

    def _include(self, directive: _Directive) -> None:
        if directive.argument.startswith("<"):  # one of docutils' own lists of symbols
            return
        loaded = self.includer.load(directive.argument, directive.place)
        if not loaded:
            self._box(directive.indent, {"data-missing": "file"})
            return
        path, lines = loaded
        lines = selected(lines, directive.options)
        if directive.name == "literalinclude" or directive.options.keys() & {"literal", "code"}:
            self._code(directive, lines)
        else:
            self.file(path, lines, directive.indent)

    def _toctree(self, directive: _Directive) -> None:
        for place, text in directive.body:
            entry = _ENTRY.fullmatch(text.strip())
            if not entry or "://" in text or entry["name"] == "self":
                continue
            start = self.includer.home if entry["name"].startswith("/") else self.document.path.parent
            wanted = _listed_files(start, entry["name"].lstrip("/"))
            self.document.children += filter(None, (self.includer.folder.follow(path, place) for path in wanted))

    def _container(self, directive: _Directive) -> None:
        name = "exercise" if directive.name in _QUESTIONS else directive.name
        inner = directive.indent + "   "
        body = directive.body
        self._box(directive.indent, {"id": self.label, "class": f"{name} {directive.options.get('class', '')}"})
        if name in _UNTITLED or name == "rubric":
            text = f"**{directive.argument}**" if name == "rubric" else directive.argument
            body = [Line(directive.place, text), *body]
        elif directive.argument and directive.name not in (*_WRAPPERS, *_QUESTIONS):
            self.document.rows += [f"{inner}.. container:: title", "", f"{inner}   {directive.argument}", ""]
        self._lines(body, inner)


def _listed_files(start: Path, name: str) -> list[Path]:
    """What an entry of a toctree stands for. It may be a glob, and may lack its suffix."""
    suffixes = (".rst", *_OTHER_READERS)
    names = [name] if name.endswith(suffixes) else [name + suffix for suffix in suffixes]
    if "*" in name and "**" not in name:
        return sorted(path for pattern in names for path in start.glob(pattern))
    return [next((start / it for it in names if os.path.isfile(start / it)), start / names[0])]


def _lower_target(role: re.Match[str]) -> str:
    return role[1] + role[2].lower() + role[3]


def _margin(text: str) -> int:
    return len(text) - len(text.lstrip())


def _block_end(lines: list[Line], start: int) -> int:
    """The index after the lines that are indented under this one."""
    margin = _margin(lines[start].text)
    end = start + 1
    while end < len(lines) and (not lines[end].text or _margin(lines[end].text) > margin):
        end += 1
    return end


def _parsed(opener: re.Match[str], lines: list[Line], indent: str) -> _Directive:
    options = {}
    start = 1
    for line in lines[1:]:
        option = _OPTION.match(line.text)
        if not option:
            break
        options[option["key"]] = option["value"] or ""
        start += 1
    margin = min((_margin(line.text) for line in lines[start:] if line.text), default=0)
    body = [Line(place, text[margin:]) for place, text in lines[start:]]
    return _Directive(
        lines[0].place, indent + opener["indent"], opener["name"], opener["argument"] or "", options, body
    )


def _restore_boxes(parent: Element, boxes: list[dict[str, str]]) -> None:
    """Give each numbered container its attributes."""
    label = ""
    for element in parent.elements():
        for name in element.classes:
            number = name.removeprefix(_BOX_CLASS)
            if number.isdecimal() and int(number) < len(boxes):
                element.attributes = dict(boxes[int(number)])
        if label:
            element.attributes["id"] = label
        label = element.get("data-labels-next")
        if element.get("data-missing"):
            element.children = [MISSING_FILE]
        _restore_boxes(element, boxes)
