"""Finds what helps to ask about a concept and stands further off: a worked example, and the text behind a glossary."""

import re
from collections import defaultdict
from dataclasses import replace

from builders.textbook.blocks import PROSE, Block
from builders.textbook.concepts.context import cited_labels
from builders.textbook.concepts.prose import EXPLANATION_LENGTH, Paragraph, Unit, paragraphs_of
from builders.textbook.concepts.titles import bold_terms
from builders.textbook.kinds import CONCEPTS, DEFINITION, SECTION
from builders.textbook.types import EXAMPLE, EXERCISE

LONGEST_EXAMPLE = 3000  # characters
_OPENING = 300
_NEARBY = 6  # passages
_CROSS_REFERENCE = re.compile(r"(?i): see ([^:.]+)\.?\Z")  # "**total surplus**: see social surplus"


def worked_example(units: list[Unit], index: int, labelled: dict[str, Block]) -> Block | None:
    """The one that the concept cites, else the next in its section, else the one that led up to it."""
    concept = units[index].block
    cited = cited_labels(concept.text)
    earlier = units[max(0, index - _NEARBY) : index]
    later = []
    for unit in units[index + 1 : index + 1 + _NEARBY]:
        if unit.block.kind in (SECTION, DEFINITION):  # examples after it use its terms
            break
        later.append(unit)
    candidates = [unit for unit in earlier + later if unit.block.label in cited]
    if concept.kind == SECTION and not bold_terms(concept.text):  # it has nothing new, so it discusses the last one
        candidates += earlier[-1:]
    candidates += later
    if concept.kind == SECTION or not any(unit.block.kind in CONCEPTS for unit in earlier):  # else it is another's
        candidates += earlier[-1:]
    return next((unit.block for unit in candidates if _is_whole_example(unit.block, labelled)), None)


def _is_whole_example(block: Block, labelled: dict[str, Block]) -> bool:
    """One that carries on from another example or an exercise lacks its data."""
    if block.kind != EXAMPLE or block.flag or len(block.text) > LONGEST_EXAMPLE:
        return False
    cited = [labelled[label] for label in cited_labels(block.text[:_OPENING]) if label in labelled]
    return not any(other.kind in (EXAMPLE, EXERCISE) for other in cited)


class Glossary:
    """Looks up the paragraph of a chapter that introduces a term."""

    def __init__(self, blocks: list[Block]) -> None:
        self.prose: dict[str, list[Block]] = defaultdict(list)
        self.paragraphs: dict[str, list[tuple[str, Paragraph]]] = {}
        self.entries = {block.name.lower(): block for block in blocks if block.kind == DEFINITION}
        for block in blocks:
            if block.kind == PROSE:
                self.prose[block.chapter].append(block)

    def explanation(self, definition: Block) -> list[Paragraph]:
        """An entry that only points to another gets that one too."""
        pointer = _CROSS_REFERENCE.search(definition.text)
        other = self.entries.get(pointer[1].lower()) if pointer else None
        if not other:
            return self._introduction(definition)
        return [Paragraph([replace(other, name="")]), *(self._introduction(definition) or self._introduction(other))]

    def _introduction(self, definition: Block) -> list[Paragraph]:
        term = definition.name.lower().partition(" (")[0]
        file = definition.place.rpartition(":")[0]
        paragraphs = self._of_chapter(definition.chapter)
        in_file = [(text, it) for text, it in paragraphs if it.blocks[0].place.startswith(file)]
        for wanted, candidates in ((f"**{term}", in_file), (f"**{term}", paragraphs), (f" {term}", in_file)):
            for text, paragraph in candidates:
                if wanted in text:
                    return [paragraph]
        return []

    def _of_chapter(self, chapter: str) -> list[tuple[str, Paragraph]]:
        if chapter not in self.paragraphs:
            usable = [
                it for it in paragraphs_of(self.prose[chapter]) if not it.flag and it.length < 2 * EXPLANATION_LENGTH
            ]
            self.paragraphs[chapter] = [(paragraph.text.lower(), paragraph) for paragraph in usable]
        return self.paragraphs[chapter]
