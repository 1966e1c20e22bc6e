"""PreTeXt: a main file with all that it includes, found by itself or through `project.ptx`."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from builders.textbook.blocks import HEADING, PROSE, Block, file_start
from builders.textbook.folder import Folder
from builders.textbook.grid import Cell, span
from builders.textbook.kinds import CONCEPT, CONCEPTS, DEFINITION, REMARK, SKIP, STATEMENTS
from builders.textbook.marks import MISSING_FILE, reference
from builders.textbook.trees.elements import MAX_DEPTH, Element, parse_xml, read_xml
from builders.textbook.trees.flow import Flow, code_block, display_formula, inline_formula, joined, paragraph, wrapped
from builders.textbook.types import EXAMPLE, EXERCISE
from builders.textbook.volume import MATTER, SOLUTIONS, Reading, Volume

PROJECT = "project.ptx"
SUFFIXES = (".ptx", ".xml")
_MAIN_FILE = re.compile(r"<(?:pretext|mathbook)[\s>]")
_PART_FILE = re.compile(r"<(?:pretext|mathbook|chapter|appendix|(?:sub)*section|exercises|worksheet)[\s>]")
_MARKER = re.compile(r"[1aAiI]")  # in "(a)"
_HEAD = 5000  # characters in which a file shows what it is


def _tags(kind: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), kind)


_KINDS = {
    **{kind: kind for kind in CONCEPTS},
    "claim": "proposition",
    **_tags(CONCEPT, "fact identity axiom principle algorithm assemblage"),
    **_tags(EXAMPLE, "example question problem"),
    **_tags(EXERCISE, "exercise activity exploration investigation project"),
    **_tags(REMARK, "remark convention note observation warning insight conjecture heuristic hypothesis assumption"),
    **_tags(REMARK, "computation technology aside biographical historical"),
}
_DIVISIONS = ["part", "chapter", "appendix", "section", "subsection", "subsubsection", "paragraphs", "glossary"]
_EXERCISE_SETS = ("exercises", "reading-questions", "worksheet", "exercisegroup", "subexercises")
_CONTAINERS = ["pretext", "mathbook", "book", "article", "backmatter", "introduction", "conclusion"]
_LEFT_OUT = _tags(MATTER, "frontmatter preface colophon references index objectives outcomes") | {
    "solutions": SOLUTIONS
}
_PICTURES = ("figure", "image", "video", "interactive", "audio")
_SYMBOLS = {"mdash": "—", "ndash": "–", "nbsp": " ", "ellipsis": "…", "times": "×", "degree": "°", "minus": "−"}
_SYMBOLS |= {"ie": "i.e.", "eg": "e.g.", "etc": "etc.", "etal": "et al.", "vs": "vs.", "tex": "TeX", "latex": "LaTeX"}
_SYMBOLS |= {"lq": "“", "rq": "”", "lsq": "‘", "rsq": "’", "plusminus": "±", "fillin": "____", "pretext": "PreTeXt"}
_SYMBOLS |= {"dollar": "$", "percent": "%", "ampersand": "&", "less": "<", "greater": ">", "solidus": "/"}
_BUILT_IN_MACROS = {"amp": "&", "lt": "<", "gt": ">"}


def is_pretext(path: Path, folder: Folder) -> bool:
    return bool(_PART_FILE.search(folder.peek(path)[:_HEAD]))


def find(files: list[Path], folder: Folder) -> list[Volume]:
    volumes = []
    for project in [path for path in files if path.name == PROJECT]:
        main = _main_file(project, folder)
        if main:
            volumes.append(Volume(project.parent, [main], read, has_contents=True))
    homes = [volume.home for volume in volumes]
    for path in files:
        is_candidate = path.suffix.lower() in SUFFIXES and not any(map(path.is_relative_to, homes))
        if is_candidate and _MAIN_FILE.search(folder.peek(path)[:_HEAD]):
            volumes.append(Volume(path.parent, [path], read, has_contents=True))
    return volumes


def read(paths: list[Path], reading: Reading) -> list[Block]:
    folder = reading.folder
    reading.macros.add_mathjax(_BUILT_IN_MACROS)
    blocks: list[Block] = []
    for path in paths:
        if path in folder.files_read:
            continue
        with folder.costing_only(path):
            tree = read_xml(path, folder)
            _include(tree, [path], folder, depth=0)
            for macros in tree.descendants("macros"):
                reading.macros.expand(macros.raw_text(), macros.place)
            book = _Book(reading)
            for work in tree.descendants("book", "article"):
                reading.title = book.line(work.child("title"))
            blocks += [file_start(), *book.blocks(tree, level=0)]
    return blocks


def _main_file(project: Path, folder: Folder) -> Path | None:
    """The source of the first target, as either version of the project file gives it."""
    root = parse_xml(folder.peek(project), folder.name(project), folder).child("project")
    target = root.first("target") if root else None
    if not root or not target:
        return None
    source = target.child("source")
    name = source.words() if source else Path(root.get("source") or "source", target.get("source") or "main.ptx")
    folder.files_read[project] = None
    return folder.follow(project.parent / name, target.place)


def _include(parent: Element, chain: list[Path], folder: Folder, depth: int) -> None:
    """Replace each `xi:include` with what it names. The sources of pictures are not read."""
    children: list[Element | str] = []
    for child in parent.children:
        if isinstance(child, str) or child.tag == "image":
            children.append(child)
        elif depth > MAX_DEPTH:
            folder.note(child.place, f"elements are nested more than {MAX_DEPTH} deep")
        elif child.tag == "include":
            children += _included(child, chain, folder, depth)
        else:
            _include(child, chain, folder, depth + 1)
            children.append(child)
    parent.children = children


def _included(include: Element, chain: list[Path], folder: Folder, depth: int) -> list[Element | str]:
    path = folder.follow(chain[-1].parent / include.get("href"), include.place)
    if not path:
        return [MISSING_FILE]
    if include.get("parse") == "text":
        return [folder.read(path)]
    if path in folder.files_read:
        folder.note(include.place, f"{folder.name(path)} is included more than once, and read only the first time")
        return []
    with folder.costing_only(path):
        tree = read_xml(path, folder)
        _include(tree, [*chain, path], folder, depth)
        return tree.children
    return [MISSING_FILE]


class _Book(Flow):
    """The tree of a whole book."""

    SILENT = (
        *("title", "subtitle", "shorttitle", "plaintitle", "creator", "caption", "docinfo", "idx", "index", "notation"),
        *("fn", "proof", "hint", "answer", "comment", "todo", "response", "feedback", "setup", "evaluation", "pg-code"),
    )
    PARAGRAPHS = ("p", "statement", "blockquote", "introduction", "conclusion", "case", "paragraphs")
    WRAPS = {"term": "**", "em": "*", "alert": "*", "foreign": "*", "pubtitle": "*", "taxon": "*"}
    in_exercise = False

    def blocks(self, parent: Element, level: int) -> Iterator[Block]:
        for element in parent.elements():
            yield from self._blocks_of(element, level)

    def _blocks_of(self, element: Element, level: int) -> Iterator[Block]:
        tag = element.tag
        title = self.line(element.child("title"))
        kind = self.reading.vocabulary.given_kind(tag) or _KINDS.get(tag)
        if tag in _LEFT_OUT:
            self.reading.omissions.append((title or tag, _LEFT_OUT[tag]))
        elif kind and kind != PROSE:
            yield from self._statement(element, kind, title)
        elif tag in _EXERCISE_SETS:
            yield from self._exercise_set(element, title, level)
        elif tag in _DIVISIONS:
            yield from self._division(element, title or tag.capitalize(), level + 1)
        elif tag in _CONTAINERS or kind == PROSE:
            yield from self.blocks(element, level)
        elif tag == "gi":  # an item of a glossary
            yield Block(DEFINITION, element.place, f"**{title}**: {self.content(element).strip()}", title)
        else:
            yield from self.prose(element)

    def _division(self, element: Element, title: str, level: int) -> Iterator[Block]:
        yield Block(
            HEADING,
            element.place,
            title,
            label=self.label_of(element),
            level=level,
            in_appendix=element.tag == "appendix",
        )
        for block in self.blocks(element, level):
            yield replace(block, chapter=title) if element.tag in ("chapter", "appendix") else block
        if element.tag == "paragraphs":  # the section that it interrupts goes on
            yield Block(HEADING, element.place, "", level=level)

    def _exercise_set(self, element: Element, title: str, level: int) -> Iterator[Block]:
        """Only the exercises: the rest is their instructions, which a group's exercises each need."""
        lead = element.child("introduction") if element.tag == "exercisegroup" else None
        if element.tag != "exercisegroup":
            yield Block(HEADING, element.place, title or "Exercises", label=self.label_of(element), level=level + 1)
        for child in element.descendants(*_EXERCISE_SETS, *(tag for tag, kind in _KINDS.items() if kind == EXERCISE)):
            for block in self._blocks_of(child, level + 1):
                yield replace(block, text=f"{self.content(lead).strip()}\n\n{block.text}") if lead else block

    def _statement(self, element: Element, kind: str, title: str) -> Iterator[Block]:
        if kind == REMARK and element.tag not in ("remark", "note"):
            title = f"{element.tag.capitalize()} ({title})" if title else element.tag.capitalize()
        self.in_exercise = kind == EXERCISE
        text = self.content(element).strip()
        self.in_exercise = False
        yield Block(kind, element.place, text, title, self.label_of(element))
        for proof in element.elements("proof") if kind != SKIP else []:
            yield from (block for block in self.blocks(proof, level=0) if block.kind in STATEMENTS)

    def special(self, element: Element) -> str | None:
        if element.tag in _SYMBOLS and not element.children:
            return _SYMBOLS[element.tag]
        if element.tag in _PICTURES:
            return self._figure(element)
        writers = {
            **dict.fromkeys(("me", "men", "md", "mdn"), self._display),
            **dict.fromkeys(("pre", "cd", "program", "console", "sage"), self._code),
            **dict.fromkeys(("ol", "ul", "dl", "choices"), self._list),
            **dict.fromkeys(("table", "tabular"), self._table),
            "m": lambda it: inline_formula(self._latex(it)),
            "c": lambda it: wrapped(it.raw_text(), "`"),
            "q": lambda it: wrapped(self.content(it), "“", "”"),
            "sq": lambda it: wrapped(self.content(it), "‘", "’"),
            "url": lambda it: self.content(it) or it.get("visual") or it.get("href"),
            "line": lambda it: self.content(it) + "\n",
            "li": self._item,
            "task": lambda it: paragraph(f"- {self.content(it).strip()}"),
            "solution": self._solution,
            "xref": self._reference,
            "quantity": _quantity,
        }
        if element.tag in writers:
            return writers[element.tag](element)
        return None

    def _latex(self, element: Element) -> str:
        written = "".join(it if isinstance(it, str) else it.raw_text() or "\\square" for it in element.children)
        return self.reading.macros.expand(written, element.place)

    def _display(self, element: Element) -> str:
        rows = element.elements("mrow", "intertext")
        for part in [element, *rows]:
            if self.label_of(part):
                self.reading.targets[self.label_of(part)] = inline_formula(self._latex(part).replace("&", ""))
        if not rows:
            return display_formula(self._latex(element))
        lines = [self._latex(row) if row.tag == "mrow" else f"\\text{{{self.line(row)}}}" for row in rows]
        name = "aligned" if any("&" in line for line in lines) else "gathered"
        return display_formula(f"\\begin{{{name}}} " + " \\\\ ".join(lines) + f" \\end{{{name}}}")

    def _code(self, element: Element) -> str:
        """With the output that the book prints, which its text discusses."""
        lines = element.elements("cline")
        if lines:
            return code_block("\n".join(line.raw_text() for line in lines))
        parts = element.elements("input", "code", "output") or [element]
        return joined(_listing(part, element.get("language")) for part in parts)

    def _list(self, element: Element) -> str:
        marker = _MARKER.search(element.get("marker") or element.get("label"))
        style = {"ol": marker[0] if marker else "1", "choices": "a"}.get(element.tag, "")
        items = [replace(item, children=[*_term_of(item), *item.children]) for item in element.elements("li", "choice")]
        return self.list_text(items, style)

    def _item(self, item: Element) -> str:
        return paragraph(self.content(item))

    def _solution(self, solution: Element) -> str:
        if self.in_exercise:
            return ""
        return paragraph(f"**Solution.** {self.content(solution).strip()}")

    def _reference(self, xref: Element) -> str:
        if xref.get("text") == "custom":
            return self.content(xref)
        labels = (xref.get("ref") or xref.get("first")).replace(",", " ").split()
        return " and ".join(map(reference, labels))

    def _figure(self, figure: Element) -> str:
        if figure.first("tabular") and not figure.first("image"):
            return self._table(figure)
        return self.picture(figure)

    def _table(self, table: Element) -> str:
        rows = [
            [Cell(self.line(cell), columns=span(cell.get("colspan"))) for cell in row.elements("cell")]
            for row in table.descendants("row")
        ]
        return self.table_text(table, self.line(table.child("title", "caption")), rows)


def _listing(part: Element, language: str) -> str:
    code = code_block(part.raw_text(), language)
    if part.tag == "output" and code:
        return joined([paragraph("Output:"), code])
    return code


def _term_of(item: Element) -> list[Element]:
    """An item's title, to open its text."""
    return [replace(title, tag="term", children=[*title.children, ": "]) for title in item.elements("title")]


def _quantity(quantity: Element) -> str:
    words = []
    for part in quantity.elements():
        unit = part.get("prefix") + part.get("base") + (f"^{part.get('exp')}" if part.get("exp") else "")
        words.append({"mag": part.words(), "unit": unit, "per": f"per {unit}"}.get(part.tag, ""))
    return " ".join(words)
