"""OpenStax's CNXML: modules, in the order of their collection file."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from builders.textbook.blocks import HEADING, PROSE, Block, file_start
from builders.textbook.folder import Folder
from builders.textbook.grid import Cell, span
from builders.textbook.kinds import CONCEPT, CONCEPTS, DEFINITION, SECTION, SKIP, SOLUTION
from builders.textbook.marks import reference
from builders.textbook.trees.elements import Element, read_xml
from builders.textbook.trees.flow import Flow, code_block, display_formula, inline_formula, joined, paragraph, wrapped
from builders.textbook.trees.mathml import to_latex
from builders.textbook.types import EXAMPLE, EXERCISE
from builders.textbook.volume import MATTER, Reading, Volume

_MATTER_CLASSES = {"preface", "references", "reference", "chapter-objectives", "learning-objectives", "os-teacher"}
_LIST_STYLES = {"lower-alpha": "a", "upper-alpha": "A", "lower-roman": "i", "upper-roman": "I"}
_LONGEST_POINTER = 700  # characters in a note that only sends the reader to a web page


def find(files: list[Path], folder: Folder) -> list[Volume]:
    volumes = []
    for path in files:
        if path.name == "collection.xml" or path.name.endswith(".collection.xml"):
            home = path.parent.parent if path.parent.name == "collections" else path.parent
            volumes.append(Volume(home, [path], _read_collection, has_contents=True))
    return volumes


def read(paths: list[Path], reading: Reading) -> list[Block]:
    return [block for path in paths for block in [file_start(), *_module(path, reading, level=1)]]


def _read_collection(paths: list[Path], reading: Reading) -> list[Block]:
    collection = read_xml(paths[0], reading.folder)
    title = collection.first("title")
    reading.title = title.words() if title else ""
    content = collection.first("content")
    if not content:
        return []
    return list(_contents(content, paths[0], reading, level=1))


def _contents(content: Element, collection: Path, reading: Reading, level: int) -> Iterator[Block]:
    for entry in content.elements("module", "subcollection"):
        if entry.tag == "module":
            yield from _listed_module(entry, collection, reading, level)
            continue
        title = entry.child("title")
        heading = Block(HEADING, entry.place, title.words() if title else "", level=level)
        is_unit = entry.first("subcollection") is not None
        yield heading
        for inner in entry.elements("content"):
            for block in _contents(inner, collection, reading, level + 1):
                yield block if is_unit else replace(block, chapter=heading.text)


def _listed_module(entry: Element, collection: Path, reading: Reading, level: int) -> list[Block]:
    name = entry.get("document")
    homes = (collection.parent.parent / "modules", collection.parent / "modules", collection.parent)
    candidates = [home / name / "index.cnxml" for home in homes]
    path = reading.folder.follow(next(filter(Path.is_file, candidates), candidates[0]), entry.place)
    if path in reading.folder.files_read:
        reading.omissions.append((name, "read as part of another book"))
        return []
    if not path:
        return []
    return _module(path, reading, level)


def _module(path: Path, reading: Reading, level: int) -> list[Block]:
    with reading.folder.costing_only(path):
        document = read_xml(path, reading.folder).child("document")
        name = path.parent.name if path.stem == "index" else path.stem
        if not document:
            return []
        return list(_Module(reading, name).division(document, level))
    return []


class _Module(Flow):
    """One module, whose ids are its own."""

    SILENT = ("title", "label", "metadata", "footnote", "cite", "colspec")
    PARAGRAPHS = ("para", "problem", "statement", "meaning", "section", "note", "commentary", "example", "div")
    WRAPS = {"foreign": "*", "cite-title": "*"}

    def __init__(self, reading: Reading, name: str) -> None:
        super().__init__(reading)
        self.name = name

    def label_of(self, element: Element) -> str:
        if element.tag == "document":
            return f"{self.name}#"
        if not element.get("id"):
            return ""
        return f"{self.name}#{element.get('id')}"

    def division(self, element: Element, level: int) -> Iterator[Block]:
        title = self.line(element.child("title"))
        if set(element.classes) & _MATTER_CLASSES and not self.reading.vocabulary.given_kind(title):
            self.reading.omissions.append((title, MATTER))
            return
        yield Block(
            HEADING,
            element.place,
            title,
            label=self.label_of(element),
            level=level,
            in_appendix="appendix" in element.classes,
        )
        # The prose among a section's exercises is their instructions.
        tags = [inner.tag for inner in element.descendants("exercise", "example", "note")]
        is_exercise_set = element.tag == "section" and element.classes and "exercise" in tags
        for block in self._blocks(element, level):
            if not (is_exercise_set and block.kind == PROSE):
                yield block

    def _blocks(self, parent: Element, level: int) -> Iterator[Block]:
        for element in parent.elements():
            if element.tag == "section":
                yield from self.division(element, level + 1)
            elif element.tag in ("content", "glossary"):
                if element.tag == "glossary":
                    yield Block(HEADING, element.place, "Glossary", level=level + 1)
                yield from self._blocks(element, level)
            elif element.tag == "note":
                yield from self._note(element, level)
            elif element.tag in ("definition", "rule", "example", "exercise"):
                yield self._statement(element)
            elif element.tag == "para" and element.child("exercise", "example", "definition", "rule", "note"):
                yield from self._mixed_paragraph(element, level)
            else:
                yield from self.prose(element)

    def _mixed_paragraph(self, para: Element, level: int) -> Iterator[Block]:
        inner = para.elements("exercise", "example", "definition", "rule", "note")
        yield from self.prose(replace(para, children=[child for child in para.children if child not in inner]))
        yield from self._blocks(replace(para, children=list(inner)), level)

    def _statement(self, element: Element) -> Block:
        name = self.line(element.child("title", "term"))
        kind = element.tag
        parts = element.children
        if kind == "rule":
            kind = self.reading.vocabulary.kind_of(element.get("type")) or CONCEPT
            parts = list(element.elements("statement"))
        elif kind == EXERCISE:
            parts = list(element.elements("problem"))
        text = joined(map(self.text, parts)).strip()
        if kind == DEFINITION and element.elements("meaning"):
            text = f"**{name}**: " + joined(map(self.text, element.elements("meaning", "example"))).strip()
            name = name[:1].upper() + name[1:]
        return Block(kind, element.place, text, name, self.label_of(element))

    def _note(self, note: Element, level: int) -> list[Block]:
        """A box beside the text. Its class or title may say that it is more."""
        title = self.line(note.child("title"))
        kind, name = self.reading.vocabulary.identify("note", title, note.classes)
        text = self.content(note).strip()
        links_out = note.first("iframe") or any(link.get("url") for link in note.descendants("link"))
        if kind in (SKIP, SOLUTION) or set(note.classes) & _MATTER_CLASSES:
            return []
        if note.first("exercise", "example", "definition", "rule") and kind != EXAMPLE:
            return [block for block in self._blocks(note, level) if block.kind != PROSE]
        if kind not in (*CONCEPTS, EXAMPLE, EXERCISE):
            kind = SKIP if links_out and len(text) < _LONGEST_POINTER else SECTION
        return [Block(kind or SECTION, note.place, text, name, self.label_of(note))]

    def special(self, element: Element) -> str | None:
        writers = {
            "math": self._math,
            "equation": self._equation,
            "emphasis": lambda it: wrapped(self.content(it), "**" if it.get("effect") in ("", "bold") else "*"),
            "term": self._term,
            "link": self._link,
            "list": self._list,
            "table": self._table,
            "figure": self._figure,
            "media": self.picture,
            "newline": lambda _: "\n",
            "space": lambda _: " ",
            "code": self._code,
            "preformat": lambda it: code_block(it.raw_text()),
            "quote": lambda it: wrapped(self.content(it), "“", "”"),
            "solution": lambda it: paragraph(f"**Solution.** {self.content(it).strip()}"),
            "para": self._para,
        }
        if element.tag in writers:
            return writers[element.tag](element)
        return None

    def _para(self, para: Element) -> str:
        return paragraph(f"{wrapped(self.line(para.child('title')), '**', '.** ')}{self.content(para).strip()}")

    def _term(self, term: Element) -> str:
        is_defined_here = "emphasis" not in term.get("class")  # "no-emphasis" marks an entry for the index
        if not is_defined_here:
            return self.content(term)
        return wrapped(self.content(term), "**")

    def _math(self, math: Element) -> str:
        latex = to_latex(math)
        if math.get("display") == "block":
            return display_formula(latex)
        return inline_formula(latex)

    def _equation(self, equation: Element) -> str:
        math = equation.child("math")
        if not math:
            return paragraph(self.content(equation))
        if self.label_of(equation):
            self.reading.targets[self.label_of(equation)] = inline_formula(to_latex(math))
        return display_formula(to_latex(math))

    def _link(self, link: Element) -> str:
        if "os-embed" in link.classes:
            self.reading.folder.note(self.reading.title, "some exercises are only links, so they could not be read")
        if link.words() or link.get("url"):
            return self.content(link)
        return reference(f"{link.get('document') or self.name}#{link.get('target-id')}")

    def _list(self, element: Element) -> str:
        is_numbered = element.get("list-type") == "enumerated"
        style = _LIST_STYLES.get(element.get("number-style"), "1") if is_numbered else ""
        return joined([paragraph(self.line(element.child("title"))), self.list_text(element.elements("item"), style)])

    def _code(self, code: Element) -> str:
        if code.get("display") == "block" or "\n" in code.raw_text().strip():
            return code_block(code.raw_text(), code.get("lang"))
        return wrapped(code.raw_text(), "`")

    def _figure(self, figure: Element) -> str:
        table = figure.first("table", "code")
        if not table:
            return self.picture(figure)
        return self.text(replace(table, attributes=table.attributes | {"id": figure.get("id")}))

    def _table(self, table: Element) -> str:
        columns = {
            column.get("colname"): span(column.get("colnum")) if column.get("colnum") else number
            for number, column in enumerate(table.descendants("colspec"), 1)
        }
        rows = []
        for row in table.descendants("row"):
            cells = []
            for entry in row.elements("entry"):
                width = 1 + columns.get(entry.get("nameend"), 0) - columns.get(entry.get("namest"), 0)
                more_rows = span(entry.get("morerows")) if entry.get("morerows").strip("0") else 0
                cells.append(Cell(self.line(entry), rows=1 + more_rows, columns=span(str(width))))
            rows.append(cells)
        caption = " ".join(self.line(part) for part in table.elements("title", "caption"))
        return self.table_text(table, caption, rows)
