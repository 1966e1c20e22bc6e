"""Turns one book's blocks into passages that stand alone."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import pairwise

from builders.text import digest
from builders.textbook.account import Chapter
from builders.textbook.blocks import HEADING, PROSE, Block, file_start, sections_of
from builders.textbook.concepts import context
from builders.textbook.concepts.floats import settle_floats
from builders.textbook.concepts.gaps import LEANS_ON_FIGURE, LEANS_ON_TABLE, leaning, reads_off_figure, settle_gaps
from builders.textbook.concepts.matter import without_banners, without_end_papers, without_matter
from builders.textbook.concepts.polish import polished
from builders.textbook.concepts.prose import Unit, text_of, units_of
from builders.textbook.concepts.references import Resolver
from builders.textbook.concepts.support import Glossary, worked_example
from builders.textbook.concepts.titles import title_of, without_number
from builders.textbook.kinds import CONCEPTS, DEFINITION, REMARK, SECTION
from builders.textbook.types import Passage
from builders.textbook.volume import Reading

_TEACHING = (PROSE, REMARK, SECTION, *CONCEPTS)
_INTRODUCTIONS = ("introduction", "overview")
_GLOSSARIES = ("glossary", "key terms")


class Ids:
    """Names a passage after its label, else its text, so that it keeps its id when the book grows."""

    def __init__(self) -> None:
        self.taken: Counter[str] = Counter()

    def take(self, block: Block) -> str:
        has_free_label = block.label and not self.taken[digest(block.label)]
        key = digest(block.label if has_free_label else block.text)
        self.taken[key] += 1
        if self.taken[key] == 1:
            return key
        return digest(key, str(self.taken[key]))


@dataclass
class Assembly:
    """One book's passages."""

    passages: list[Passage] = field(default_factory=list)
    chapters: dict[str, Chapter] = field(default_factory=dict)
    bare_texts: dict[str, str] = field(default_factory=dict)  # by id: a concept without its explanation and example


def assemble(blocks: list[Block], reading: Reading, ids: Ids) -> Assembly:
    blocks = settle_floats(settle_gaps(blocks), reading.tables)
    resolver = Resolver(blocks, reading)
    blocks = without_matter(without_banners(blocks), reading)
    _name_chapters(blocks)
    return _Assembler(without_end_papers(blocks, reading), reading, resolver, ids).assemble()


def _heading_paths(sections: list[list[Block]]) -> list[list[str]]:
    """For each section, the titles that it stands under, outermost first."""
    paths = []
    headings: list[Block] = []
    for first, *_ in sections:
        if first.kind == HEADING:
            headings = [*(heading for heading in headings if heading.level < first.level), first]
        paths.append([heading.text for heading in headings if heading.text])
    return paths


def _opens_a_part(sections: list[list[Block]], index: int) -> bool:
    """Whether teaching follows under lower headings or, after an introduction, under those of its own level."""
    heading = sections[index][0]
    ending_level = heading.level
    if heading.kind == HEADING and without_number(heading.text).lower() in _INTRODUCTIONS:
        ending_level -= 1
    for later in range(index + 1, len(sections)):
        if sections[later][0].level <= ending_level:
            break
        if any(block.kind in _TEACHING for block in sections[later]):
            return True
    return False


def _name_chapters(blocks: list[Block]) -> None:
    """Where no table of contents says, a chapter is an outermost heading, other than the book's own title."""
    sections = sections_of(blocks)
    paths = _heading_paths(sections)
    has_one_title = len({path[0] for path in paths if path}) == 1
    for section, path in zip(sections, paths, strict=True):
        outer = path[:2] if has_one_title else path[:1]
        for block in section:
            block.chapter = block.chapter or "".join(outer[-1:])


class _Assembler:
    """One pass over a book's sections."""

    def __init__(self, blocks: list[Block], reading: Reading, resolver: Resolver, ids: Ids) -> None:
        self.blocks = blocks
        self.reading = reading
        self.resolver = resolver
        self.ids = ids
        self.glossary = Glossary(blocks)
        self.position = {id(block): index for index, block in enumerate(blocks)}
        self.used: set[int] = set()  # the blocks that a generator will see
        self.result = Assembly()
        self.concept_id: str | None = None

    def assemble(self) -> Assembly:
        for block, following in pairwise([*self.blocks, file_start()]):
            block.flag = block.flag or self._leaning(block.text, following.text)
            if block.flag == LEANS_ON_FIGURE and following.kind == PROSE and reads_off_figure(following.text):
                following.flag = following.flag or LEANS_ON_FIGURE
        sections = sections_of(self.blocks)
        for index, path in enumerate(_heading_paths(sections)):
            heading = sections[index][0]
            label = heading.label if heading.kind == HEADING else ""
            self._section(units_of(sections[index], label, _opens_a_part(sections, index)), path)
        for block in self.blocks:
            if block.kind in _TEACHING:
                chapter = self._chapter(block)
                chapter.prose += len(block.text)
                chapter.prose_used += len(block.text) if id(block) in self.used else 0
        return self.result

    def _chapter(self, block: Block) -> Chapter:
        if block.chapter not in self.result.chapters:
            self.result.chapters[block.chapter] = Chapter(self._finished(block.chapter))
        return self.result.chapters[block.chapter]

    def _finished(self, text: str) -> str:
        return polished(self.resolver.resolve(text))

    def _leaning(self, text: str, following: str) -> str | None:
        tables = context.missing_tables(text, self.reading.tables)
        if sum(map(len, tables)) > context.LONGEST_TABLE:
            return LEANS_ON_TABLE
        return leaning(self.resolver.resolve(text), following, self.reading.tables)

    def _section(self, units: list[Unit], path: list[str]) -> None:
        statement_id = None
        for index, unit in enumerate(units):
            block = unit.block
            passage_id = self.ids.take(block)
            if unit.is_concept:
                if block.kind == DEFINITION and "".join(path[-1:]).lower() in _GLOSSARIES:
                    unit.after = self.glossary.explanation(block)
                text = self._concept_text(passage_id, unit, worked_example(units, index, self.resolver.labelled))
                self.concept_id = passage_id
                statement_id = passage_id if block.kind in CONCEPTS else statement_id
            else:
                text = "\n\n".join([block.text, *context.missing_tables(block.text, self.reading.tables)])
            passage = Passage(
                id=passage_id,
                title=self._finished(title_of(block, path)),
                text=self._finished(text),
                kind=block.kind,
                source=block.place,
                concept_id=None if unit.is_concept else statement_id or self.concept_id,
                flag=block.flag,
                book=self.reading.title,
                section=self._finished(" > ".join(dict.fromkeys(path))) or self.reading.title,
            )
            self.result.passages.append(passage)
            self._chapter(block).count(passage)

    def _concept_text(self, passage_id: str, unit: Unit, example: Block | None) -> str:
        block = unit.block
        leant_on: list[Block] = []
        if block.kind == SECTION:
            bare = block.text
            parts = [text_of(unit.body) or bare]
        else:
            index = self.position[id(block)]
            leant_on = context.context_of(block, self.blocks[max(0, index - context.BLOCKS_BACK) : index])
            block.flag = next(filter(None, [it.flag for it in [block, *leant_on]]), None)
            bare = context.with_context(block, leant_on, self.resolver.labelled)
            parts = [bare]
        self.result.bare_texts[passage_id] = self._finished(bare)
        before = [it for it in unit.before if not any(it.blocks[-1] is other for other in leant_on)]
        if before:
            parts.append(f"Before this, the book says: {text_of(before)}")
        if unit.after:
            parts.append(f"The book also says: {text_of(unit.after)}")
        if example and not any(example is other for other in leant_on):
            parts.append(f"Worked example: {example.text}")
        if not block.flag:
            shown = [it for paragraph in [*unit.body, *unit.before, *unit.after] for it in paragraph.blocks]
            self.used.update(map(id, [block, *leant_on, *shown]))
        text = "\n\n".join(parts)
        return "\n\n".join([text, *context.missing_tables(text, self.reading.tables)])
