"""Cuts Markdown, MyST and Quarto into blocks: headings, statements and the prose between them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token

from builders.textbook.blocks import HEADING, PROSE, RULE, Block, Line, ends_sentence, file_start
from builders.textbook.gather import gather, gather_enclosed, heading_block, nested_statements, paragraph_block
from builders.textbook.kinds import EXERCISES, SKIP
from builders.textbook.markup.directives import FIGURES, TABLES, Directive, Node, nest, take_front_matter
from builders.textbook.markup.flatten import flatten
from builders.textbook.markup.inline import Cleaner
from builders.textbook.markup.verbatim import VERBATIM
from builders.textbook.volume import FIGURE

_PARSER = MarkdownIt().disable(["inline", "html_block", "code", "reference"])
_TARGET = re.compile(r"\((?P<label>[^()\s]+)\)=\s*")  # MyST's "(basics)="
_LABEL_AFTER_HEADING = re.compile(r"\s*(?:\\label\{([^{}]*)\}|:label:`([^`]*)`)")
_HEADING_ATTRIBUTES = re.compile(r"\{(?:#(?P<anchor>[^\s{}]++)|[.-])[^{}]*+\}$")  # "{#sec-a .unnumbered}"
_QUOTE_MARKS = re.compile(r"^(?:\s*+> ?)+")
_CALLOUT = re.compile(r"\[!(?P<word>\w+)\][-+]? ?(?P<title>.*)")  # GitHub's and Obsidian's "[!theorem] Name"
_BOLD_TAG = re.compile(r"</?(?:b|strong)>")
_BULLET_BEFORE_BOLD = re.compile(r"^[-*] (?=\*\*)")
_ANCHORS = re.compile(r"^(?:<(?P<tag>span|a) [^<>]*+>\s*</(?P=tag)>\s*)+")  # '<span id="page-2-1"></span>'
_LINK_DEFINITION = re.compile(r" {0,3}\[[^\[\]]+\]: +\S")  # "[^1]: A footnote", "[home]: https://..."


def read_blocks(lines: list[Line], cleaner: Cleaner) -> list[Block]:
    """The blocks of one file, after a heading that closes the sections of the file before."""
    nodes = nest(lines, cleaner.reading)
    title = take_front_matter(nodes).get("title", "")
    cutter = _Cutter(cleaner)
    cutter.record_floats(nodes)
    blocks = [file_start(title), *gather(list(cutter.pieces(nodes)), cutter.vocabulary)]
    for block, following in pairwise(blocks):
        label = _LABEL_AFTER_HEADING.match(following.text)
        if block.kind == HEADING and label:
            block.label = label[1] or label[2] or ""
    for block in blocks:
        block.text = cleaner.clean(block.text, block.place)
        block.name = cleaner.clean(block.name, block.place)
    return blocks


class _Cutter:
    """Cuts a tree of directives into pieces, in which a label is not yet joined to the prose after it."""

    def __init__(self, cleaner: Cleaner) -> None:
        self.cleaner = cleaner
        self.vocabulary = cleaner.reading.vocabulary

    def record_floats(self, nodes: list[Node]) -> None:
        """Note the labels of figures and tables, wherever they stand."""
        for node in nodes:
            if not isinstance(node, Directive):
                continue
            if node.label and FIGURES.fullmatch(node.name):
                self.cleaner.reading.targets[node.label] = FIGURE
            elif node.label and TABLES.fullmatch(node.name):
                self.cleaner.reading.add_table(node.label, "", self.cleaner.clean(flatten([node]), node.place))
            self.record_floats(node.children)

    def pieces(self, nodes: list[Node]) -> Iterator[Block]:
        label = ""
        for piece in self._pieces_and_targets(nodes):
            if isinstance(piece, str):
                label = piece
            else:
                yield replace(piece, label=piece.label or label) if label else piece
                label = ""

    def _pieces_and_targets(self, nodes: list[Node]) -> Iterator[Block | str]:
        lines: list[Line] = []
        for node in nodes:
            if isinstance(node, Line) and not _TARGET.fullmatch(node.text):
                lines.append(node)
                continue
            yield from self._paragraphs(lines)
            lines = []
            if isinstance(node, Directive):
                yield from self._directive(node)
            else:
                yield node.text.strip()[1:-2]
        yield from self._paragraphs(lines)

    def _directive(self, directive: Directive) -> list[Block]:
        if directive.is_opaque:
            text = flatten([directive]).strip()
            if directive.name in ("grasple", "h5p"):  # an exercise that is kept elsewhere
                return [Block(SKIP, directive.place, "")]
            if not text:
                return []
            return [Block(PROSE, directive.place, text)]
        if directive.kind in (None, EXERCISES):
            pieces = list(self.pieces(directive.children))
            if directive.kind:
                pieces.insert(0, Block(EXERCISES, directive.place, ""))
            elif pieces and pieces[0].kind == PROSE:
                pieces[0].name = _box_title(directive)
            return gather_enclosed(pieces, self.vocabulary)
        text = flatten(directive.children)
        blocks = [Block(directive.kind or "", directive.place, text, directive.title, directive.label)]
        for child in directive.children:
            if isinstance(child, Directive) and directive.kind != SKIP:
                blocks += nested_statements(self._directive(child))
        return blocks

    def _paragraphs(self, lines: list[Line]) -> Iterator[Block]:
        """Headings, paragraphs and list items, each marked with the run-in label that opens it."""
        if not any(line.text.strip() for line in lines):
            return
        # Maths is blanked out for the parser, which would take a lone "=" in it for a heading's underline.
        shadow = VERBATIM.sub(_blank_maths, "\n".join(line.text for line in lines))
        rows = shadow.split("\n")
        for token in _PARSER.parse(shadow):
            if token.map and _starts_piece(token):
                start, end = token.map
                yield from self._token(token, lines[start:end], rows[start:end])

    def _token(self, token: Token, lines: list[Line], shadow: list[str]) -> list[Block]:
        if not lines or _LINK_DEFINITION.match(lines[0].text):
            return []
        if token.type == "heading_open":
            return [self._heading(lines[0], level=int(token.tag[1]))]
        if token.type == "blockquote_open":
            return gather_enclosed(list(self._paragraphs(list(map(self._unquote, lines)))), self.vocabulary)
        if token.type == "hr":
            return [Block(RULE, lines[0].place, "")]
        if token.type == "fence":
            return [Block(PROSE, lines[0].place, "\n".join(line.text for line in lines))]
        # A label needs no blank line before it where a sentence or a formula has just ended.
        ended = [at for at in range(1, len(lines)) if ends_sentence(lines[at - 1].text) or shadow[at - 1] == "$"]
        cuts = [at for at in ended if self.vocabulary.run_in_label(shadow[at])]
        return [self._paragraph(lines[first:last]) for first, last in pairwise([0, *cuts, len(lines)])]

    def _unquote(self, line: Line) -> Line:
        text = _QUOTE_MARKS.sub("", line.text)
        callout = _CALLOUT.match(text)
        if not callout:
            return Line(line.place, text)
        title = callout["title"].strip()
        for label in (title, f"{callout['word']}: {title}".strip()):
            if self.vocabulary.heading_label(label) and "NOTE" not in label:
                return Line(line.place, f"**{label}**")
        return Line(line.place, callout["title"])

    def _heading(self, line: Line, level: int) -> Block:
        title = _ANCHORS.sub("", line.text.strip("# \t"))
        anchor = ""
        attributes = _HEADING_ATTRIBUTES.search(title)
        if attributes:
            title = title[: attributes.start()].strip()
            anchor = attributes["anchor"] or ""
        if title.startswith("**") and title.endswith("**") and title.count("**") == 2:  # as PDF converters write it
            title = title.strip("*")
        return heading_block(title, line.place, level, anchor, self.vocabulary)

    def _paragraph(self, lines: list[Line]) -> Block:
        first, *others = [line.text for line in lines]
        opening = _BULLET_BEFORE_BOLD.sub("", _BOLD_TAG.sub("**", _ANCHORS.sub("", first.strip())))
        block = paragraph_block("\n".join([opening, *others]), lines[0].place, self.vocabulary)
        if block.kind == PROSE:
            block.text = "\n".join([first, *others]).rstrip()
        return block


def _box_title(directive: Directive) -> str:
    """Prose in a box keeps its title: without it, a conjecture would read as a fact."""
    if directive.name.startswith("prf:"):
        return f"{directive.name.removeprefix('prf:').capitalize()} {directive.title}".strip()
    return directive.title


def _starts_piece(token: Token) -> bool:
    """Each item of a list is a piece, as is everything else at the top."""
    if token.type == "list_item_open":
        return token.level == 1
    return token.level == 0 and not token.type.endswith("list_open")


def _blank_maths(match: re.Match[str]) -> str:
    if match["code"]:
        return match[0]
    if match[0] == "\\.":  # "1\." opens an item that is no Markdown list
        return match[0]
    return "$" + "\n$" * match[0].count("\n")
