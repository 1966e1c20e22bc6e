"""Adds to a text what it cannot be understood without: the words that it points back to, and what it cites."""

import re

from builders.textbook.blocks import HEADING, PROSE, Block
from builders.textbook.concepts.floats import TABLE_NUMBER, table_key
from builders.textbook.concepts.references import mention
from builders.textbook.kinds import CONCEPTS
from builders.textbook.marks import REFERENCE
from builders.textbook.types import EXAMPLE

CONTEXT_LENGTH = 1500  # characters
LONGEST_TABLE = 4000
MOST_CITED = 3
BLOCKS_BACK = 6
_FIRST_SENTENCE_END = re.compile(r"[.。]\s|\n\n")
_POINTS_BACK = re.compile(
    r"(?i)\b(?:as|notations?|assumptions|hypothes[ei]s|conditions|setting|situation|definition|theorem|defined|given"
    r"|described) (?:above|before)|\bthe (?:above|previous|preceding|foregoing)\b|\bthis (?:setting|notation)"
    r"|\bsame (?:notation|assumptions|hypotheses)|^(?:in th(?:is|at)|under these|with these|then)\b"
    # "This commutes:" points forward, "This implies:" back.
    r"|^th(?:is|ese)\b(?:(?= (?:impl|give|show|mean|yield))|(?!(?:\s\w+){0,3}\s*(?::|\$\$)))"
    r"|上述|如上|同上|承上"
)


def points_back(text: str) -> bool:
    return bool(_POINTS_BACK.search(_FIRST_SENTENCE_END.split(text, maxsplit=1)[0]))


def context_of(statement: Block, earlier: list[Block]) -> list[Block]:
    """Those of the blocks before a statement that it leans on."""
    if not points_back(statement.text):
        return []
    context: list[Block] = []
    room = 2 * CONTEXT_LENGTH  # the nearest block may be long
    for block in reversed(earlier):
        if block.kind == HEADING or len(block.text) > room:
            break
        if block.kind in (PROSE, EXAMPLE, *CONCEPTS):
            context.insert(0, block)
            room = CONTEXT_LENGTH - sum(len(it.text) for it in context)
            if block.kind != PROSE:
                break
    return context


def with_context(statement: Block, context: list[Block], labelled: dict[str, Block]) -> str:
    """A statement, after the text that it leans on and before the statements that it cites."""
    texts = [block.text for block in context]
    parts = [statement.text]
    if context:
        parts = ["Context: " + "\n\n".join(texts), f"{statement.kind.capitalize()}: {statement.text}"]
    cited = [labelled[label] for label in cited_labels(statement.text) if label in labelled]
    for other in [block for block in cited if block.kind in CONCEPTS][:MOST_CITED]:
        if other is not statement and other.text not in texts and len(other.text) <= CONTEXT_LENGTH:
            parts.append(f"For reference, {mention(other)}: {other.text}")
    return "\n\n".join(parts)


def cited_labels(text: str) -> list[str]:
    return list(dict.fromkeys(REFERENCE.findall(text)))


def missing_tables(text: str, tables: dict[str, str]) -> list[str]:
    """The tables that a text cites and does not hold."""
    labels = cited_labels(text) + [table_key(number) for number in TABLE_NUMBER.findall(text)]
    cited = list(dict.fromkeys(tables[label] for label in labels if label in tables))
    words = "".join(text.split()) if cited else ""
    return [table for table in cited if "".join(table.split()) not in words]
