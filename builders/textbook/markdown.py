"""Cuts Markdown, MyST and Quarto into blocks: headings, statements and the prose between them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from textwrap import dedent

from markdown_it import MarkdownIt

from builders.textbook.directives import Directive, Line, flatten, nest, take_front_matter
from builders.textbook.inline import VERBATIM
from builders.textbook.kinds import CONCEPTS, EXERCISES, PROOF, SOLUTION, heading_label, run_in_label
from builders.textbook.types import EXAMPLE, EXERCISE

HEADING, PROSE, _END = "heading", "prose", "end"
STATEMENTS = (*CONCEPTS, EXAMPLE, EXERCISE)
_BELOW_HEADINGS = 7
_PARSER = MarkdownIt().disable(["inline", "html_block", "code", "reference"])
_TARGET = re.compile(r"\(([^()\s]+)\)=\s*")
_EXERCISES = re.compile(
    r"(?i)(?!solution|answer|hint)(?:[\w.§]+ ){0,3}(?:exercises|problem set)\b.*"
    r"|[\d. ]*(?:(?:practice|review|homework) )?problems[\d. ]*"
    r"|.{0,8}(?:习题|習題|练习题?)[\d.\-一二三四五六七八九十 ]*"
)
_NUMBERED = re.compile(r"(?:\*\*)?(?:\d{1,3}(?:\.\d{1,3}){1,3}\.?|\d{1,3}[.)、．])(?:\*\*)?\s*")
_CONTINUES = re.compile(
    r"\s*(?:[a-z]|\$\$|\\\[|\\begin|[-*+|] |[(（]?\w{1,4}[.)）]|则|其中|那么|此外|这里"
    r"|(?:Then|Here|Moreover|Furthermore|Equivalently|Conversely|Otherwise|In (?:particular|addition|th\w+ case))\b)"
)
_DEFINES = re.compile(r"\*\*|(?:is|are) (?:called|said|denoted)|[Ww]e (?:say|call|write|denote)|称|记[作为]")
_SETS_UP = re.compile(r"[*_]?(?:Let|Suppose|Assume|设)(?:(?![Tt]hen|则|[.。]\s*+\S).)*+", re.S)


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
    """The blocks of one file, after a heading that closes the sections of the file before."""
    nodes = nest(lines)
    title = take_front_matter(nodes).get("title", "")
    blocks = [Block(HEADING, "", title), *_gather(list(_pieces(nodes)))]
    for block, following in pairwise(blocks):
        if block.kind == HEADING and (label := re.match(r"\s*\\label\{([^{}]*)\}", following.text)):
            block.label = label[1]
    return blocks


def ends_sentence(text: str) -> bool:
    return text.rstrip('$*_)]\\"” \n').endswith((*".!?。！？．∎□",))


def _pieces(nodes: list[Line | Directive]) -> Iterator[Block]:
    lines: list[Line] = []
    label = ""
    for node in [*nodes, None]:
        if isinstance(node, Line) and not _TARGET.fullmatch(node.text):
            lines.append(node)
            continue
        for piece in [*_paragraphs(lines), *(_directive(node) if isinstance(node, Directive) else [])]:
            yield replace(piece, label=piece.label or label)
            label = ""
        lines, label = [], node.text.strip()[1:-2] if isinstance(node, Line) else label


def _directive(directive: Directive) -> Iterator[Block]:
    if directive.is_opaque:
        if text := flatten([directive]).strip():
            yield Block(PROSE, directive.place, text)
    elif directive.kind in (None, EXERCISES):
        heading = [Block(EXERCISES, directive.place, "")] if directive.kind else []
        yield from _enclosed([*heading, *_pieces(directive.children)])
    else:
        yield Block(
            directive.kind or "", directive.place, flatten(directive.children), directive.title, directive.label
        )
        for child in directive.children:  # such as a lemma inside a proof
            if isinstance(child, Directive):
                yield from (block for block in _directive(child) if block.kind in STATEMENTS)


def _enclosed(pieces: list[Block]) -> Iterator[Block]:
    """The blocks of a box or a quotation, whose end is also that of the statement in it."""
    return (replace(block, open=False) for block in _gather(pieces, enclosed=True))


def _paragraphs(lines: list[Line]) -> Iterator[Block]:
    """Headings, paragraphs and list items, each marked with the run-in label that opens it."""
    # Maths is blanked out for the parser, which would take a lone "=" in it for a heading's underline.
    shadow = VERBATIM.sub(_blank_maths, "\n".join(line.text for line in lines))
    rows = shadow.split("\n")
    for token in _PARSER.parse(shadow):
        is_item = token.type == "list_item_open" and token.level == 1
        if not token.map or not (is_item or (token.level == 0 and not token.type.endswith("list_open"))):
            continue
        start, end = token.map
        if token.type == "heading_open":
            yield _heading(lines[start], int(token.tag[1]))
        elif token.type == "blockquote_open":
            yield from _enclosed(list(_paragraphs([_unquote(line) for line in lines[start:end]])))
        elif token.type == "hr":
            yield Block(_END, lines[start].place, "")
        elif token.type == "fence":
            yield Block(PROSE, lines[start].place, "\n".join(line.text for line in lines[start:end]))
        else:
            # A label needs no blank line before it where a sentence or a formula has just ended.
            ended = (at for at in range(start + 1, end) if ends_sentence(lines[at - 1].text) or rows[at - 1] == "$")
            cuts = [at for at in ended if run_in_label(rows[at])]
            yield from (_paragraph(lines[first:last]) for first, last in pairwise([start, *cuts, end]))


def _blank_maths(match: re.Match[str]) -> str:
    return match[0] if match["code"] else "$" + "\n$" * match[0].count("\n")


def _unquote(line: Line) -> Line:
    text = re.sub(r"^(?:\s*+> ?)+", "", line.text)
    if callout := re.match(r"\[!(\w+)\][-+]? ?(.*)", text):  # GitHub's and Obsidian's
        titles = (callout[2].strip(), f"{callout[1]}: {callout[2].strip()}".strip())
        text = next((f"**{title}**\n" for title in titles if heading_label(title) and "NOTE" not in title), callout[2])
    return Line(line.place, text.rstrip("\n"))


def _heading(line: Line, level: int) -> Block:
    title = line.text.strip("# \t")
    attributes = re.search(r"\{(?:#([^\s{}]++)|[.-])[^{}]*+\}$", title)
    title, anchor = (title[: attributes.start()].strip(), attributes[1] or "") if attributes else (title, "")
    label = heading_label(title)
    # "Examples" and "Definitions" head sections, not single statements.
    if label and label.kind != EXERCISES and (label.number or not re.search("(?i)examples|definitions", title)):
        return Block(label.kind, line.place, "", label.name, anchor, label.number, level, open=True)
    return Block(HEADING, line.place, title, label=anchor, level=level)


def _paragraph(lines: list[Line]) -> Block:
    first, *others = (line.text for line in lines)
    if label := run_in_label(re.sub(r"^[-*] (?=\*\*)", "", re.sub(r"</?(?:b|strong)>", "**", first.strip()))):
        text = "\n".join([label.rest, *others]).strip()
        return Block(label.kind, lines[0].place, text, label.name, number=label.number, open=True)
    return Block(PROSE, lines[0].place, "\n".join([first, *others]).rstrip())


def _gather(pieces: list[Block], enclosed: bool = False) -> Iterator[Block]:
    """Give each label the prose that belongs to it, and make exercises of the items under "Exercises"."""
    pieces = [*pieces, Block(_END, "", "")]
    list_level = 0  # that of the heading of the list of exercises, while one is being read
    index = 0
    while index < len(pieces) - 1:
        block, index = pieces[index], index + 1
        if block.level and block.level <= list_level:
            list_level = 0
        if _heads_exercises(block, pieces[index]):
            list_level = block.level or _BELOW_HEADINGS
            if block.kind != HEADING:
                continue
        elif list_level and block.kind == PROSE and (number := _NUMBERED.match(block.text)):
            first, _, others = block.text[number.end() :].partition("\n")
            text = f"{first}\n{dedent(others)}"
            block = Block(EXERCISE, block.place, text, number=number[0].strip("*.)、． "), open=True)
        if block.open:
            end = index
            while _may_continue(block, pieces[end], bool(list_level)):
                end += 1
            after = pieces[end]
            marked_below = not after.level and (after.kind == block.kind or (after.kind in CONCEPTS and not after.open))
            if block.level and not (block.number or block.name) and marked_below:  # a section called "Definition"
                yield replace(block, kind=HEADING, text=block.kind.capitalize(), open=False)
                continue
            proved = after.kind == PROOF and block.kind != "definition"
            if block.kind not in (EXAMPLE, EXERCISE, SOLUTION) and not (enclosed or block.level or proved):
                end = next((at for at in range(index, end) if not _continues(block, pieces[at - 1], pieces[at])), end)
            parts = (f"**Solution.** {p.text}" if p.kind == SOLUTION else p.text for p in pieces[index:end])
            text = "\n\n".join([block.text, *parts]).strip()
            if not text and block.kind in CONCEPTS and not block.level:  # the label holds the whole statement
                text = block.name
            block, index = replace(block, text=text), end
        if block.kind != _END:
            yield block


def _heads_exercises(block: Block, following: Block) -> bool:
    if block.kind == HEADING:
        return len(block.text) < 80 and _EXERCISES.fullmatch(block.text) is not None
    # Chinese has no plural: "习题 2.1" above a numbered list heads that list.
    bare = block.kind == EXERCISE and block.open and not block.text and not block.name
    listed = bare and _NUMBERED.match(following.text) and re.search("[一-鿿]", following.text)
    return block.kind == EXERCISES or bool(listed)


def _may_continue(block: Block, piece: Block, in_list: bool) -> bool:
    if piece.kind == SOLUTION and piece.open:
        return block.kind == EXAMPLE
    return piece.kind == PROSE and not (in_list and _NUMBERED.match(piece.text))


def _continues(statement: Block, before: Block, piece: Block) -> bool:
    """Whether a paragraph reads as more of a statement whose end the book does not mark."""
    unfinished = not ends_sentence(before.text) or _SETS_UP.fullmatch(before.text)
    defines = statement.kind == "definition" and _DEFINES.search(piece.text)
    return bool(unfinished or defines or _CONTINUES.match(piece.text))
