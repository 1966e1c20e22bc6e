"""Turns blocks into passages that stand alone: titles, ids, references in words, and the context they lean on."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from builders.text import digest
from builders.textbook.inline import REFERENCE
from builders.textbook.kinds import CONCEPTS, KINDS, kind_of
from builders.textbook.markdown import HEADING, PROSE, Block
from builders.textbook.titles import SECTION, name_of, opening, title_of
from builders.textbook.types import EXAMPLE, EXERCISE, Passage

SECTION_LENGTH, CONTEXT_LENGTH = 4000, 1500  # characters
SPARSE = 0.1  # concepts shorter than this share of the prose do not stand for the book
_PARTS = ("section", "subsection", "chapter", "figure", "table", "algorithm", "equation")
_NOUNS = "|".join([*KINDS, *_PARTS, "fig|假设|图|§"])
_MENTION = re.compile(
    r"(?P<noun>(?:\b[Tt]he )?(?<![a-zA-Z])(?!fact|claim|principle)"  # "in fact" names no statement
    rf"(?i:{_NOUNS})\.?\s?)?(\()?{REFERENCE.pattern}(?(2)\))"
)
_LEANS = re.compile(
    r"(?i)\b(?:as|notations?|assumptions|hypothes[ei]s|conditions|setting|situation|definition|theorem|defined|given"
    r"|described) (?:above|before)|\bthe (?:above|previous|preceding|foregoing)\b|\bthis (?:setting|notation)"
    r"|\bsame (?:notation|assumptions|hypotheses)|^(?:in th(?:is|at)|under these|with these|then)\b"
    # "This commutes:" points forward, "This implies:" back.
    r"|^th(?:is|ese)\b(?:(?= (?:impl|give|show|mean|yield))|(?!(?:\s\w+){0,3}\s*(?::|\$\$)))"
    r"|上述|如上|同上|承上"
)


def assemble(blocks: list[Block], targets: dict[str, str]) -> list[Passage]:
    blocks = [block for block in blocks if block.text or block.kind == HEADING]
    blocks = _fill_in(blocks)
    words = targets | {block.label: _mention(block) for block in blocks if block.label and block.kind != SECTION}
    statements = {block.label: block for block in blocks if block.label and block.kind in CONCEPTS}
    passages, concept_id = [], None
    headings: list[Block] = []
    ids: Counter[str] = Counter()
    for index, block in enumerate(blocks):
        if block.kind == HEADING:
            headings = [*(heading for heading in headings if heading.level < block.level), block]
        elif block.kind in (*CONCEPTS, SECTION, EXAMPLE, EXERCISE):
            is_concept = block.kind not in (EXAMPLE, EXERCISE)
            key = digest(block.label if block.label and not ids[digest(block.label)] else block.text)
            ids[key] += 1
            key = key if ids[key] == 1 else digest(key, str(ids[key]))
            text = _with_context(blocks, index, statements) if block.kind in CONCEPTS else block.text
            title, text = _resolve(title_of(block, headings), words), _resolve(text, words)
            passages.append(Passage(key, title, text, block.kind, block.place, None if is_concept else concept_id))
            concept_id = key if is_concept else concept_id
    return passages


def _fill_in(blocks: list[Block]) -> list[Block]:
    """Where concepts are absent or sparse, make them of the sections that have none."""
    starts = [at for at, block in enumerate(blocks) if block.kind == HEADING]
    sections = [blocks[start:end] for start, end in pairwise([0, *starts, len(blocks)])]
    marked = [sum(len(block.text) for block in section if block.kind in CONCEPTS) for section in sections]
    prose = [sum(len(block.text) for block in section if block.kind == PROSE) for section in sections]
    bare = sum(1 for concepts, text in zip(marked, prose, strict=True) if text and not concepts)
    if any(marked) and (sum(marked) >= SPARSE * sum(prose) or bare <= sum(map(bool, marked))):
        return blocks
    parts = (section if concepts else _by_section(section) for section, concepts in zip(sections, marked, strict=True))
    return [block for part in parts for block in part]


def _by_section(blocks: list[Block]) -> Iterator[Block]:
    """Join a section's prose, starting afresh where it grows long."""
    section: Block | None = None
    label = ""
    for block in blocks:
        full = section and len(section.text) + len(block.text) > SECTION_LENGTH and not block.text.startswith("$$")
        if section and (full or block.kind in (HEADING, EXAMPLE, EXERCISE)):
            yield section
            section = None
        if block.kind in (HEADING, EXAMPLE, EXERCISE):
            label = block.label if block.kind == HEADING else label
            yield block
        elif section:
            section.text += "\n\n" + block.text
        else:
            section, label = Block(SECTION, block.place, block.text, label=label), ""
    if section:
        yield section


def _mention(block: Block) -> str:
    if block.kind == HEADING:
        return f'the section "{REFERENCE.sub("", block.text)}"'
    if block.kind == PROSE:
        return "the text"
    return f'the {block.kind} "{REFERENCE.sub("", name_of(block)) or opening(block.text, 50)}"'


def _resolve(text: str, words: dict[str, str]) -> str:
    def mention(match: re.Match[str]) -> str:
        noun, label = match["noun"] or "", match[3]
        known = words.get(label)
        if known and not known.startswith("the "):  # a formula or an item's mark
            return noun + known
        if re.match("[一-鿿]", noun):
            return noun.strip() + "".join(re.findall('".*"', known or ""))
        if not known:
            prefix = (noun.lower().removeprefix("the ").strip(". \n§") or re.split("[:_-]", label)[0]).lower()
            guess = kind_of(prefix) or next((word for word in _PARTS if prefix[:3] in (word[:3], word[:2])), None)
            known = f"the {guess or 'statement'} in the book"
        before = text[max(0, match.start() - 3) : match.start()]
        return known[0].upper() + known[1:] if not before or re.search(r"[.!?]\s+$|\n\n$", before) else known

    return _MENTION.sub(mention, text) if REFERENCE.search(text) else text


def _with_context(blocks: list[Block], index: int, statements: dict[str, Block]) -> str:
    """A statement, after the prose that it leans on and before the statements that it cites."""
    block = blocks[index]
    before: list[str] = []
    if _LEANS.search(re.split(r"[.。]\s|\n\n", block.text, maxsplit=1)[0]):
        for earlier in reversed(blocks[max(0, index - 6) : index]):
            if earlier.kind == HEADING or sum(map(len, before)) + len(earlier.text) > CONTEXT_LENGTH * (
                2 - bool(before)
            ):
                break
            if earlier.kind in (PROSE, EXAMPLE, *CONCEPTS):
                before.insert(0, earlier.text)
                if earlier.kind != PROSE:
                    break
    cited = [statements[label] for label in dict.fromkeys(REFERENCE.findall(block.text)) if label in statements]
    recalled = [
        f"For reference, {_mention(other)}: {other.text}"
        for other in cited[:3]
        if other is not block and other.text not in before and len(other.text) <= CONTEXT_LENGTH
    ]
    context = (
        ["Context: " + "\n\n".join(before), f"{block.kind.capitalize()}: {block.text}"] if before else [block.text]
    )
    return "\n\n".join([*context, *recalled])
