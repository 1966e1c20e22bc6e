"""The fenced directives of MyST and the divs of Pandoc and Quarto, which nest by different rules, as one tree."""

import re
from dataclasses import dataclass, field

from builders.errors import InputError
from builders.textbook.blocks import PROSE, Line
from builders.textbook.marks import BROKEN_MARKUP, LOST_FORMULA, PICTURE
from builders.textbook.volume import Reading

MAX_DEPTH = 50
MOST_REPAIRS = 20  # in one file
_FENCE = re.compile(r"\s*+(?P<marker>:{3,}+|`{3,}+|~{3,}+)(?P<info>.*)")
_FOREIGN_OPENER = re.compile(  # "\begin{theorem}[Name]\label{a}", '<div class="theorem">'
    r"\\begin\{(?P<latex>[\w*]+)\}(?:\[(?P<title>[^\]]*)\])? ?(?:\\label\{(?P<label>[^{}]*)\})?"
    r'|<div class="(?P<html>[\w-]+)"[^<>]*>'
)
_FOREIGN_FENCE = ":" * 40
_OPTION = re.compile(r"\s*+:([\w-]+):(?:\s(.*))?$")  # ":label: edges"
_COMMENT_EDGE = re.compile(r"((?<!`)<!--|-->)")
_CONVERTER_COMMENTS = {"<!-- formula-not-decoded -->": LOST_FORMULA, "<!-- image -->": PICTURE}  # Docling's
_BRACED_NAME = re.compile(r"\{[\w=]")  # "{note}", "{=html}"
_MYST_OPENER = re.compile(r"\{(?P<name>[\w:=-]+)\}(?P<title>.*)")
_BARE_OPENER = re.compile(r"(?P<name>\w[\w-]*)(?P<title>.*)")  # "::: theorem Name"
_CHUNK_OPENER = re.compile(r"\{(?P<name>\w+)[ ,](?P<options>.*)\}")  # knitr's "{r setup, include=FALSE}"
_TITLE_ATTRIBUTE = re.compile(r"\b(?:name|title)=(?P<quote>[\"'])(?P<title>.*?)(?P=quote)")
_ANCHOR = re.compile(r"#([\w:.-]+)")
_CLASS = re.compile(r"[{ ]\.?([\w-]+)")
_YAML_FIELD = re.compile(r"(?m)^([\w-]+):(.*)")
_HEADING = re.compile(r"#+ ")
_LONGEST_FRONT_MATTER = 500  # lines

FIGURES = re.compile(r"figure.*|fig-.*|image|tikz|mermaid|graphviz|dot|glue:figure|subfigure")
UNREAD = re.compile(
    r"applet|video|youtube|iframe|grasple|h5p|raw|index|toctree|toc|tableofcontents|contents|bibliography"
    r"|glue.*|margin|sidebar|eval-rst|=\w+"
)
TABLES = re.compile(r"(?:list-|csv-|latex)?table|tbl-.*")
CODE = re.compile(r"code(?:-block|-cell)?|sourcecode|python|r|julia|bash|sql|ojs")


@dataclass
class Directive:
    """A fenced part of a file."""

    place: str
    fence: str
    name: str
    title: str = ""
    label: str = ""
    kind: str | None = None
    options: dict[str, str] = field(default_factory=dict)
    children: list[Line | Directive] = field(default_factory=list)
    start: int = 0  # the index of its first line

    @property
    def is_opaque(self) -> bool:
        """Whether its content is something other than Markdown to be read."""
        if self.name in ("math", "latexlist"):
            return True
        return any(names.fullmatch(self.name) for names in (FIGURES, TABLES, UNREAD, CODE))


Node = Line | Directive


@dataclass
class _Unclosed:
    """Something that was still open at the end of the file."""

    start: int
    what: str
    closer: str
    ends_at_blank_line: bool


def nest(lines: list[Line], reading: Reading) -> list[Node]:
    """Build the tree, leaving out comments. What is never closed is closed where it seems to end, with a note."""
    for _ in range(MOST_REPAIRS):
        nester = _Nester(reading)
        for index, line in enumerate(lines):
            nester.add(index, line)
        unclosed = nester.unclosed()
        if not unclosed:
            return nester.stack[0].children
        place = lines[unclosed.start].place
        reading.folder.note(place, f"this {unclosed.what} is never closed")
        end = _likely_end(lines, unclosed)
        repair = [Line(place, BROKEN_MARKUP), Line(place, unclosed.closer)]
        lines = [*lines[:end], *repair, *lines[end:]]
    raise InputError(f"{place}: more than {MOST_REPAIRS} blocks in this file are never closed")


def _likely_end(lines: list[Line], unclosed: _Unclosed) -> int:
    for index in range(unclosed.start + 1, len(lines)):
        text = lines[index].text
        if unclosed.ends_at_blank_line:
            if not text.strip():
                return index
        elif _HEADING.match(text) or _FENCE.match(text):
            return index
    return len(lines)


class _Nester:
    """Takes a file's lines one by one."""

    def __init__(self, reading: Reading) -> None:
        self.vocabulary = reading.vocabulary
        self.stack = [Directive("", "", "")]
        self.code: _Unclosed | None = None
        self.comment: _Unclosed | None = None

    def unclosed(self) -> _Unclosed | None:
        if self.comment or self.code or len(self.stack) == 1:
            return self.comment or self.code
        top = self.stack[-1]
        return _Unclosed(top.start, f"{top.name} block", top.fence, ends_at_blank_line=False)

    def add(self, index: int, line: Line) -> None:
        if self.code:
            fence = _FENCE.match(line.text)
            if fence and fence["marker"].startswith(self.code.closer) and not fence["info"].strip():
                self.code = None
            self._keep(line)
            return
        in_code_directive = CODE.fullmatch(self.stack[-1].name)
        if not in_code_directive and (self.comment or "<!--" in line.text):
            line = self._uncomment(index, line)
            if not line.text.strip():
                return
        if line.text.lstrip().startswith("%") and not in_code_directive:  # MyST's comment
            return
        fence = _FENCE.match(self._as_fence(line.text))
        if fence:
            self._fence(index, line, fence["marker"], fence["info"].strip())
        elif not self._take_option(line):
            self._keep(line)

    def _keep(self, line: Line) -> None:
        children = self.stack[-1].children
        if children or line.text.strip():
            children.append(line)

    def _take_option(self, line: Line) -> bool:
        top = self.stack[-1]
        option = _OPTION.match(line.text)
        if not option or not top.fence or top.children:
            return False
        top.options[option[1]] = (option[2] or "").strip()
        return True

    def _fence(self, index: int, line: Line, marker: str, info: str) -> None:
        if not info and self._close(marker):
            return
        if _BRACED_NAME.match(info) or (info and marker[0] == ":"):
            directive = self._open(line.place, marker, info)
            directive.start = index
            self.stack[-1].children.append(directive)
            self.stack.append(directive)
            if len(self.stack) > MAX_DEPTH + 1:
                raise InputError(f"{line.place}: directives are nested more than {MAX_DEPTH} deep")
        elif not marker.startswith((":", "~~~~~")):  # those are a stray fence and an underline
            if "`" not in info:
                self.code = _Unclosed(index, "code block", marker, ends_at_blank_line=True)
            self._keep(line)

    def _close(self, marker: str) -> bool:
        alike = [depth for depth, directive in enumerate(self.stack) if directive.fence[:1] == marker[0]]
        if not alike or (marker[0] != ":" and len(marker) < len(self.stack[alike[-1]].fence)):
            return False
        exact = [depth for depth in alike if self.stack[depth].fence == marker]
        while len(self.stack) > (exact or alike)[-1]:
            self._identify(self.stack.pop())
        return True

    def _as_fence(self, text: str) -> str:
        """Read a LaTeX environment or an HTML div that holds a statement as the fence that it stands for."""
        opener = _FOREIGN_OPENER.fullmatch(text.strip())
        if opener and self.vocabulary.kind_of(opener["latex"] or opener["html"]):
            name = (opener["latex"] or opener["html"]).strip("*")
            label = f"#{opener['label']}" if opener["label"] else ""
            return f'{_FOREIGN_FENCE}{{.{name} {label} name="{opener["title"] or ""}"}}'
        top = self.stack[-1]
        closers = ("</div>", f"\\end{{{top.name}}}", f"\\end{{{top.name}*}}")
        if top.fence == _FOREIGN_FENCE and text.strip() in closers:
            return _FOREIGN_FENCE
        return text

    def _uncomment(self, index: int, line: Line) -> Line:
        text = line.text
        for comment, mark in _CONVERTER_COMMENTS.items():
            text = text.replace(comment, mark)
        kept = []
        for part in _COMMENT_EDGE.split(text):
            if self.comment:
                if part == "-->":
                    self.comment = None
            elif part == "<!--":
                self.comment = _Unclosed(index, "comment", "-->", ends_at_blank_line=True)
            else:
                kept.append(part)
        return Line(line.place, "".join(kept))

    def _open(self, place: str, fence: str, info: str) -> Directive:
        myst = _MYST_OPENER.match(info)
        if myst:
            return Directive(place, fence, myst["name"], myst["title"].strip())
        bare = _BARE_OPENER.match(info)
        if bare:
            return Directive(place, fence, bare["name"], bare["title"].strip(" :[]"))
        chunk = _CHUNK_OPENER.match(info)
        if chunk and CODE.fullmatch(chunk["name"]):
            return Directive(place, fence, chunk["name"], options={"chunk": chunk["options"].replace(" ", "")})
        title = _TITLE_ATTRIBUTE.search(info)
        anchor = _ANCHOR.search(info)
        label = anchor[1] if anchor else ""
        classes = _CLASS.findall(info)
        known = [name for name in (*classes, label.partition("-")[0]) if self.vocabulary.kind_of(name)]
        name = next(filter(None, [*known, label, *classes]), "")
        return Directive(place, fence, name, title["title"] if title else "", label)

    def _identify(self, directive: Directive) -> None:
        """Settle the kind, title and label of a directive that has been read to its end."""
        directive.options.update(take_front_matter(directive.children))
        directive.label = directive.options.get("label") or directive.options.get("name") or directive.label
        if directive.is_opaque:
            return
        classes = directive.options.get("class", "").replace(",", " ").split()
        directive.kind, directive.title = self.vocabulary.identify(directive.name, directive.title, classes)
        if directive.kind == PROSE:
            directive.kind = None
        first = directive.children[0] if directive.children else None
        if directive.kind and isinstance(first, Line) and _HEADING.match(first.text):  # Quarto gives the name so
            directive.title = directive.title or first.text.strip("# ")
            del directive.children[0]


def take_front_matter(nodes: list[Node]) -> dict[str, str]:
    """Remove the YAML between `---` lines that may open a file or a directive, and return its plain fields."""
    rows = [node.text.rstrip() if isinstance(node, Line) else "" for node in nodes[:_LONGEST_FRONT_MATTER]]
    if rows[:1] != ["---"] or "---" not in rows[1:] or not _YAML_FIELD.match(rows[1]):
        return {}
    end = rows.index("---", 1)
    del nodes[: end + 1]
    return {key: value.strip("\"' ") for key, value in _YAML_FIELD.findall("\n".join(rows[:end]))}
