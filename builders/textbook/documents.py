"""Reads a book written in Markdown, MyST or LaTeX into concepts, examples and exercises. Calls no model."""

import re
from dataclasses import replace
from pathlib import Path

from builders.errors import InputError
from builders.textbook.directives import Line
from builders.textbook.files import LATEX_SUFFIXES, SUFFIXES, Folder
from builders.textbook.inline import MARKS, Cleaner
from builders.textbook.kinds import CONCEPTS, run_in_label
from builders.textbook.latex import to_markdown
from builders.textbook.markdown import Block, ends_sentence, read_blocks
from builders.textbook.passages import assemble
from builders.textbook.texinput import TexInput
from builders.textbook.titles import SECTION
from builders.textbook.types import Book
from builders.textbook.unknown import unknown_commands

__all__ = ["SUFFIXES", "read_documents", "read_pages"]

_PAGE_NUMBER = re.compile(r"(?:[-—·] ?)?\d{1,4}(?: ?[-—·])?|")
_OPENS_BLOCK = re.compile(r"#|[-*+>] |\(?(?:\d+|[a-h]|[ivx]+)[.)] |\$\$|:::|```")
_INCLUDE = re.compile(r"\s*+(?:`{3,}+|:{3,}+)\{include\}(.*)")
_WRAPPER = re.compile(r"(?i)(`{3,}+|~{3,}+) ?(?:(markdown|md)|text)?")
_LEAD_IN = re.compile(
    r"(?i)transcri|^(?:sure|certainly)\b|\b(?:here|below)\b.{0,40}\bthe (?:page|text|markdown|content)"
)


def read_documents(source: Path) -> Book:
    """Read a file, or a folder in the book's order."""
    folder, cleaner = Folder(source), Cleaner()
    texts = {path: folder.read(path) for path in folder.documents()}
    if not any(text.strip() for text in texts.values()):
        raise InputError(f"{source}: {'its files are' if source.is_dir() else 'the file is'} empty")
    if all(re.fullmatch(r"page-\d+\.md", path.name) for path in texts):
        return read_pages([(folder.name(path), text) for path, text in texts.items()])
    cleaner.macros.add_mathjax(folder.macro_table())
    tex = TexInput(folder, cleaner.macros)
    latex = {path: text for path, text in texts.items() if path.suffix.lower() in LATEX_SUFFIXES}
    roots = tex.roots(latex)
    blocks: list[Block] = []
    for path, text in texts.items():
        if path in roots and path not in tex.seen:
            # Its macros are expanded already, and one that wraps its own old meaning must not be expanded twice.
            blocks += _blocks(to_markdown(tex.expand(path), tex), Cleaner(targets=cleaner.targets))
        elif path not in latex:
            name = folder.name(path)
            lines = [Line(f"{name}:{number}", row) for number, row in enumerate(text.split("\n"), 1)]
            blocks += _blocks(lines, cleaner)
            for line in lines:
                if include := _INCLUDE.match(line.text):
                    folder.notes.append(f"{line.place}: {{include}} is not followed: {include[1].strip()}")
    if unread := [folder.name(path) for path in latex if path not in tex.seen]:
        folder.notes.append(f"Not input by the main file, so not read: {', '.join(unread)}")
    return _book(blocks, cleaner, folder.notes)


def read_pages(pages: list[tuple[str, str]]) -> Book:
    """Read pages, each a label and its Markdown, as one running text."""
    lines: list[Line] = []
    for label, text in pages:
        if not (rows := _page_rows(text)):
            continue
        last = lines[-1].text if lines else "#"
        if last.startswith(">") and not ends_sentence(last):
            rows[0] = rows[0].lstrip("> ") or rows[0]
        in_formula = last.replace("$$", "").replace("\\$", "").count("$") % 2 == 1
        if (
            (_OPENS_BLOCK.match(rows[0]) and not in_formula)
            or run_in_label(rows[0])
            or last.startswith(("#", "```", ":::"))
        ):
            lines.append(Line(label, ""))
        elif not ends_sentence(last) and not last.endswith(("$$", "|")):
            lines[-1] = Line(lines[-1].place, _join(last, rows.pop(0)))
        lines += [Line(label, row) for row in rows]
    cleaner = Cleaner()
    return _book(_blocks(lines, cleaner), cleaner, [])


def _join(before: str, after: str) -> str:
    """Mend a sentence that a page break cut."""
    if re.fullmatch("[a-z]-[a-z]", before[-2:] + after[0]):
        return before[:-1] + after
    return before + ("" if re.fullmatch("[一-鿿]{2}", before[-1] + after[0]) else " ") + after


def _page_rows(text: str) -> list[str]:
    """A page's lines, without its number or a code fence around the whole."""
    rows = [row.rstrip() for row in MARKS.sub("", text).strip("\ufeff \r\n").splitlines()]
    rows = _unwrapped(rows)
    body = [at for at, row in enumerate(rows) if not _PAGE_NUMBER.fullmatch(row.strip())]
    return rows[body[0] : body[-1] + 1] if body else []


def _unwrapped(rows: list[str]) -> list[str]:
    """What a model put in a code fence, without its words before and after. A page's own code stays."""
    for start, row in enumerate(rows[:6]):
        if fence := _WRAPPER.fullmatch(row):
            lead, rest = rows[:start], rows[start + 1 :]
            if not (_is_chat(lead) and _LEAD_IN.search(" ".join(lead)) if lead else fence[2]):
                break
            fences = [at for at, other in enumerate(rest) if other.startswith(fence[1])]
            end = fences[-1] if len(fences) % 2 else len(rest)  # the page's own fences come in pairs
            return rest[:end] + ([] if _is_chat(rest[end + 1 :]) else rest[end + 1 :])
    return rows


def _is_chat(rows: list[str]) -> bool:
    return sum(map(len, rows)) < 400 and not any(row.startswith(("#", "```")) or run_in_label(row) for row in rows)


def _blocks(lines: list[Line], cleaner: Cleaner) -> list[Block]:
    clean = cleaner.clean
    return [replace(b, text=clean(b.text, b.place), name=clean(b.name, b.place)) for b in read_blocks(lines)]


def _book(blocks: list[Block], cleaner: Cleaner, notes: list[str]) -> Book:
    passages = assemble(blocks, cleaner.targets)
    kinds = {passage.kind for passage in passages}
    if SECTION in kinds and kinds.intersection(CONCEPTS):
        notes = [*notes, "Few statements are marked, so the sections that have none are read as concepts too"]
    if unknown := unknown_commands(passages):
        uses = ", ".join(f"{command} ({place})" for command, place in unknown.items())
        notes = [*notes, f"Macros that the book does not define, left as written: {uses}"]
    return Book(passages, notes)
