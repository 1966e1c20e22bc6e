"""Cuts Markdown, MyST and Quarto into blocks: headings, statements and the prose between them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from textwrap import dedent

from markdown_it import MarkdownIt
from mdit_py_plugins.front_matter import front_matter_plugin

from builders.textbook.directives import Directive, Line, flatten, nest
from builders.textbook.inline import VERBATIM
from builders.textbook.kinds import CONCEPTS, EXERCISES, PROOF, SOLUTION, heading_label, run_in_label
from builders.textbook.types import EXAMPLE, EXERCISE

HEADING, PROSE = "heading", "prose"
_PARSER = MarkdownIt().use(front_matter_plugin).disable(["inline", "html_block", "code", "reference"])
_TARGET = re.compile(r"\(([^()\s]+)\)=\s*")
_EXERCISES = re.compile(
    r"(?i)(?:[\w.§]+ ){0,3}(?:exercises|problem set)\b.*|[\d. ]*problems|.{0,8}(?:习题|習題|练习题?).{0,8}"
)
_NUMBERED = re.compile(r"(?:\*\*)?(?:\d{1,3}(?:\.\d{1,3})+\.?|\d{1,3}[.)、．])(?:\*\*)?\s*")
_CONTINUES = re.compile(
    r"\s*(?:[a-z]|\$\$|\\\[|\\begin|[-*+|] |[(（]?\w{1,4}[.)）]|则|其中|那么|此外|这里"
    r"|(?:Then|Here|Moreover|Furthermore|Equivalently|Conversely|Otherwise|In (?:particular|addition|th\w+ case))\b)"
)


@dataclass
class Block:
    kind: str
    place: str
    text: str
    name: str = ""
    label: str = ""
    number: str = ""
    level: int = 0  # of a heading
    open: bool = False  # its end is not marked, so the prose after it may belong to it


def read_blocks(lines: list[Line]) -> list[Block]:
    return list(_gather(list(_pieces(nest(lines)))))


def ends_sentence(text: str) -> bool:
    return text.rstrip('$*_)]\\"” \n').endswith((*".!?。！？．∎□",))


def _pieces(nodes: list[Line | Directive]) -> Iterator[Block]:
    label = ""
    for is_text, run in groupby(nodes, lambda node: isinstance(node, Line)):
        group = list(run)
        for piece in _paragraphs(group) if is_text else (piece for node in group for piece in _directive(node)):  # type: ignore[arg-type]
            if piece.kind == PROSE and (target := _TARGET.fullmatch(piece.text)):
                label = target[1]
            else:
                yield replace(piece, label=piece.label or label)
                label = ""


def _directive(directive: Directive) -> Iterator[Block]:
    kind = directive.kind
    if kind == EXERCISES:
        yield Block(EXERCISES, directive.place, "")
    if kind == EXERCISES or not (kind or directive.is_opaque):
        yield from _pieces(directive.children)
        if kind:
            yield Block("end", directive.place, "")
    elif kind:
        yield Block(kind, directive.place, flatten(directive.children), directive.title, directive.label)
    elif text := flatten([directive]).strip():
        yield Block(PROSE, directive.place, text)


def _paragraphs(lines: list[Line]) -> Iterator[Block]:
    """Headings, paragraphs and list items, each marked with the run-in label that opens it."""
    # Maths is blanked out for the parser, which would take a lone "=" in it for a heading's underline.
    shadow = VERBATIM.sub(_blank_maths, "\n".join(line.text for line in lines))
    rows = shadow.split("\n")
    tokens = _PARSER.parse(shadow)
    for index, token in enumerate(tokens):
        is_item = token.type == "list_item_open" and token.level == 1
        if not token.map or not (is_item or (token.level == 0 and not token.type.endswith("list_open"))):
            continue
        start, end = token.map
        if token.type == "heading_open":
            yield _heading(lines[start], int(token.tag[1]))
        elif token.type == "blockquote_open":
            quoted = [
                Line(line.place, re.sub(r"^ *(?:> ?)+(?:\[!\w+\][-+]? ?)?", "", line.text)) for line in lines[start:end]
            ]
            if callout := re.match(r" *> ?\[!(\w+)\][-+]? ?(.*)", lines[start].text):
                if not heading_label(callout[2]) and heading_label(callout[1]):
                    quoted[0] = Line(quoted[0].place, f"**{callout[1]}: {callout[2].strip()}**")
            inner = _gather(list(_paragraphs(quoted)), bounded=True) if index >= 0 else []
            yield from (replace(block, open=False) for block in inner)
        elif token.type == "hr":
            yield Block("end", lines[start].place, "")
        elif token.type == "fence":
            yield Block(PROSE, lines[start].place, "\n".join(line.text for line in lines[start:end]))
        elif token.type != "front_matter":
            # A label needs no blank line before it where a sentence has just ended.
            cuts = [
                row for row in range(start + 1, end) if run_in_label(rows[row]) and ends_sentence(lines[row - 1].text)
            ]
            for first, last in zip([start, *cuts], [*cuts, end], strict=True):
                yield _paragraph(lines[first:last])


def _blank_maths(match: re.Match[str]) -> str:
    return match[0] if match["code"] else "$" + "\n$" * match[0].count("\n")


def _heading(line: Line, level: int) -> Block:
    title = line.text.strip("#> \t")
    attributes = re.search(r"\{(?:#([^\s{}]+)|[.-])[^{}]*+\}$", title)
    title, anchor = (title[: attributes.start()].strip(), attributes[1] or "") if attributes else (title, "")
    label = heading_label(title)
    # "Examples" and "Definitions" head sections, not single statements.
    plural = label and not label.number and re.search(r"(?i)(?:examples|definitions|remarks)\b", title)
    section_number = re.match(r"\d", title) and label and not label.name and label.kind == EXERCISE
    if label and not plural and not section_number and label.kind != EXERCISES:
        return Block(label.kind, line.place, "", label.name, anchor, label.number, level, open=True)
    return Block(HEADING, line.place, title, label=anchor, level=level)


def _paragraph(lines: list[Line]) -> Block:
    first, *others = (line.text for line in lines)
    if label := run_in_label(re.sub(r"</?(?:b|strong)>", "**", first.strip())):
        text = "\n".join([label.rest, *others]).strip()
        return Block(label.kind, lines[0].place, text, label.name, number=label.number, open=True)
    return Block(PROSE, lines[0].place, "\n".join([first, *others]).rstrip())


def _gather(pieces: list[Block], bounded: bool = False) -> Iterator[Block]:
    """Give each label the prose that belongs to it, and make exercises of the items under "Exercises"."""
    exercises_level = 0  # that of the heading of the list that is being read
    index = 0
    while index < len(pieces):
        block, index = pieces[index], index + 1
        if block.kind == "end" or (block.kind == HEADING and block.level <= exercises_level):
            exercises_level = 0 if block.kind == HEADING or exercises_level > 6 else exercises_level
        titled = block.kind == HEADING and len(block.text) < 80 and _EXERCISES.fullmatch(block.text)
        bare = block.kind == EXERCISE and block.open and not block.text and (block.level or not block.number)
        listed = bare and index < len(pieces) and _NUMBERED.match(pieces[index].text)
        if (
            titled
            or block.kind == EXERCISES
            or (listed and not block.name and "习" in block.text + "习" * (not block.number))
        ):
            exercises_level = block.level or 7
            if block.kind != HEADING:
                continue
        elif exercises_level and block.kind == PROSE and (number := _NUMBERED.match(block.text)):
            first, _, others = block.text[number.end() :].partition("\n")
            block = Block(
                EXERCISE, block.place, f"{first}\n{dedent(others)}", number=number[0].strip("*.)、． "), open=True
            )
        if block.open:
            end = index
            while end < len(pieces) and _may_continue(block, pieces[end], bool(exercises_level)):
                end += 1
            proved = end < len(pieces) and pieces[end].kind == PROOF and block.kind != "definition"
            if block.kind in CONCEPTS and not (bounded or block.level or proved):
                end = next((at for at in range(index, end) if not _continues(block, pieces[at - 1], pieces[at])), end)
            elif block.kind == PROOF:
                end = next(
                    (at for at in range(index, end) if re.search("[∎□■]|square|qed", pieces[at - 1].text[-20:])), end
                )
            parts = (f"**Solution.** {p.text}" if p.kind == SOLUTION else p.text for p in pieces[index:end])
            block, index = replace(block, text="\n\n".join([block.text, *parts]).strip()), end
        if block.kind != "end":
            yield block


def _may_continue(block: Block, piece: Block, in_exercises: bool) -> bool:
    if piece.kind == SOLUTION:
        return block.kind == EXAMPLE
    return piece.kind == PROSE and not (in_exercises and _NUMBERED.match(piece.text))


def _continues(statement: Block, before: Block, piece: Block) -> bool:
    """Whether a paragraph reads as more of a statement whose end the book does not mark."""
    new_page = piece.place != before.place and not re.search(r":\d+$", piece.place)
    defines = statement.kind == "definition" and "**" in piece.text
    return new_page or defines or not ends_sentence(before.text) or _CONTINUES.match(piece.text) is not None
