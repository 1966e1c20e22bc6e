"""Puts included files in their place: MyST's `{include}`, Quarto's shortcode, and mdBook's `{{#include}}`."""

import re
from pathlib import Path
from textwrap import dedent

from builders.text import fenced
from builders.textbook.blocks import Line, numbered_lines
from builders.textbook.folder import Folder
from builders.textbook.marks import MISSING_FILE

MOST_INCLUDED = 20_000_000  # characters, for one file
_MYST = re.compile(r"(?P<indent>\s*+)(?P<fence>`{3,}+|:{3,}+)\{(?P<literal>literal)?include\}(?P<name>.*)")
_QUARTO = re.compile(r"\s*\{\{< include (?P<name>[^<>]+) >\}\}\s*")
_MDBOOK = re.compile(  # "{{#include file.rs:2:10}}", "{{#rustdoc_include file.rs:anchor}}"
    r"(?<!\\)\{\{\s*#(?:include|rustdoc_include|playground)\s+(?P<name>[^\s:{}]+)(?::(?P<part>[^\s{}]*))?[^{}]*\}\}"
)
_MDBOOK_OTHER = re.compile(r"(?<!\\)\{\{\s*#(?:title|quiz)\b[^{}]*\}\}")
_OPTION = re.compile(r"\s*:?(?P<key>[\w-]+): *(?P<value>.*)")  # ":lines: 1-3", or the same in YAML
_LINE_RANGE = re.compile(r"(?P<first>\d{0,9})(?P<dash>[-:]?)(?P<last>\d{0,9})")  # "3", "2-5", "2:", ":10"
_MDBOOK_ANCHOR = re.compile(r"ANCHOR(?P<end>_END)?:\s*(?P<name>[\w-]+)")
_MOST_OPTIONS = 30  # lines


class Includer:
    """Reads one file, with all that it includes."""

    def __init__(self, folder: Folder, home: Path) -> None:
        self.folder = folder
        self.home = home  # what a name that starts with "/" is relative to
        self.chain: list[Path] = []
        self.included: set[Path] = set()
        self.allowance = MOST_INCLUDED

    def lines(self, path: Path) -> list[Line]:
        return self.expand(numbered_lines(self.folder.name(path), self.folder.read(path)), path)

    def expand(self, lines: list[Line], path: Path) -> list[Line]:
        self.chain.append(path)
        result: list[Line] = []
        index = 0
        while index < len(lines):
            line = lines[index]
            index += 1
            myst = _MYST.match(line.text)
            if myst:
                options, index = _options(lines, index, myst["fence"])
                result += self._myst(myst, options, line.place)
            elif "{{" in line.text:
                result += self._braced(line)
            else:
                result.append(line)
        self.chain.pop()
        return result

    def load(self, name: str, place: str) -> tuple[Path, list[Line]] | None:
        """An included file and its lines, as they stand."""
        name = name.strip().strip("\"'")
        wanted = self.home / name.lstrip("/") if name.startswith("/") else self.chain[-1].parent / name
        path = self.folder.follow(wanted, place)
        if not path:
            return None
        if path in self.chain or self.allowance < 0:
            self.folder.note(place, f"{self.folder.name(path)} is included without end")
            return None
        text = self.folder.read(path)
        self.included.add(path)
        self.allowance -= len(text) + 1000
        return path, numbered_lines(self.folder.name(path), text.rstrip("\n"))

    def _myst(self, directive: re.Match[str], options: dict[str, str], place: str) -> list[Line]:
        loaded = self.load(directive["name"], place)
        if not loaded:
            return [Line(place, MISSING_FILE)]
        path, lines = loaded
        lines = selected(lines, options)
        if directive["literal"] or "literal" in options or "code" in options:
            code = fenced(dedent("\n".join(line.text for line in lines)), options.get("language", ""))
            return [Line(place, directive["indent"] + row) for row in code.split("\n")]
        return [Line(place, ""), *self.expand(lines, path), Line(place, "")]

    def _braced(self, line: Line) -> list[Line]:
        quarto = _QUARTO.fullmatch(line.text)
        include = quarto or _MDBOOK.search(line.text)
        if not include:
            return [Line(line.place, _MDBOOK_OTHER.sub("", line.text))]
        loaded = self.load(include["name"], line.place)
        before = line.text[: include.start()]
        after = line.text[include.end() :]
        if not loaded:
            return [Line(line.place, before + MISSING_FILE + after)]
        path, lines = loaded
        if not quarto:
            lines = _mdbook_part(lines, include["part"] or "")
        lines = self.expand(lines, path) or [Line(line.place, "")]
        if not before.strip():
            lines = [Line(place, before + text) for place, text in lines]
        else:
            lines[0] = Line(line.place, before + lines[0].text)
        lines[-1] = Line(lines[-1].place, lines[-1].text + after)
        return lines


def _options(lines: list[Line], start: int, fence: str) -> tuple[dict[str, str], int]:
    """A directive's options, and the index after its closing fence."""
    options: dict[str, str] = {}
    for index in range(start, min(len(lines), start + _MOST_OPTIONS)):
        if lines[index].text.strip().startswith(fence):
            return options, index + 1
        option = _OPTION.match(lines[index].text)
        if option:
            options[option["key"]] = option["value"].strip("\"' ")
    return {}, start


def selected(lines: list[Line], options: dict[str, str]) -> list[Line]:
    """The part of a file that the options of Sphinx's `include` and `literalinclude` ask for."""
    lines = lines[_integer(options.get("start-line")) : _integer(options.get("end-line"))]
    if "pyobject" in options:
        lines = _python_object(lines, options["pyobject"].split(".")[-1])
    for option, offset in (("start-after", 1), ("start-at", 0)):
        found = _find(lines, options.get(option))
        if found is not None:
            lines = lines[found + offset :]
    for option, offset in (("end-before", 0), ("end-at", 1)):
        found = _find(lines, options.get(option))
        if found is not None:
            lines = lines[: found + offset]
    if "lines" in options:
        return [line for part in options["lines"].split(",") for line in _in_range(lines, part.strip())]
    return lines


def _integer(value: str | None) -> int | None:
    if value and value.removeprefix("-").isdecimal() and len(value) < 10:
        return int(value)
    return None


def _find(lines: list[Line], text: str | None) -> int | None:
    return next((index for index, line in enumerate(lines) if text and text in line.text), None)


def _in_range(lines: list[Line], part: str) -> list[Line]:
    numbers = _LINE_RANGE.fullmatch(part)
    if not numbers:
        return lines
    first = max(1, int(numbers["first"] or 1))
    last = int(numbers["last"] or len(lines)) if numbers["dash"] else first
    return lines[first - 1 : last]


def _python_object(lines: list[Line], name: str) -> list[Line]:
    headers = (f"def {name}(", f"class {name}(", f"class {name}:")
    start = next((index for index, line in enumerate(lines) if line.text.lstrip().startswith(headers)), None)
    if start is None:
        return lines
    inside = " " * (len(lines[start].text) - len(lines[start].text.lstrip()) + 1)
    end = start + 1
    while end < len(lines) and (lines[end].text.startswith(inside) or lines[end].text.strip()[:1] in ("", ")")):
        end += 1
    return lines[start:end]


def _mdbook_part(lines: list[Line], part: str) -> list[Line]:
    if part and _LINE_RANGE.fullmatch(part):
        return _in_range(lines, part)
    kept = []
    inside = not part
    for line in lines:
        anchor = _MDBOOK_ANCHOR.search(line.text)
        if not anchor and inside:
            kept.append(line)
        elif anchor and anchor["name"] == part:
            inside = not anchor["end"]
    return kept
