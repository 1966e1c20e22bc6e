"""Tables and captions that a book cites by number, as a PDF or an exported page does."""

import re

from builders.textbook.blocks import PROSE, Block

TABLE_NUMBER = re.compile(r"\b(?:Table|TABLE)\s+(?P<number>[A-Z]?\d+(?:[.-]\d+)*)")
_TABLE_CAPTION = re.compile(rf"(?:Table: )?[*_]*{TABLE_NUMBER.pattern}(?![*_ ]*[a-z,])")  # but not "Table 2 shows"
_FIGURE_CAPTION = re.compile(r"[*_]*(?:Figure|Fig\.|FIGURE)\s+[A-Z]?\d+(?:[.-]\d+)*+(?:[.:]|[*_ ]*\s[A-Z])")
_RULE_OF_TABLE = re.compile(r"(?m)^ *\|[ :]*-+[ :]*\|")
_LONGEST_CAPTION = 600  # characters


def has_table(text: str) -> bool:
    return "|" in text and bool(_RULE_OF_TABLE.search(text))


def table_key(number: str) -> str:
    return f"Table {number}"


def settle_floats(blocks: list[Block], tables: dict[str, str]) -> list[Block]:
    """Join each table to its caption and record it under its number. A figure's caption goes with the figure."""
    kept: list[Block] = []
    for block in blocks:
        if _is_caption(block, _FIGURE_CAPTION):
            continue
        if kept and _belong_together(kept[-1], block):
            caption_first = sorted([kept[-1].text, block.text], key=has_table)
            kept[-1].text = "\n\n".join(caption_first)
        else:
            kept.append(block)
    for block in kept:
        caption_number = _TABLE_CAPTION.match(block.text)
        if caption_number and has_table(block.text):
            tables.setdefault(table_key(caption_number["number"]), block.text)
    return kept


def _is_caption(block: Block, pattern: re.Pattern[str]) -> bool:
    is_short = block.kind == PROSE and len(block.text) < _LONGEST_CAPTION
    return is_short and bool(pattern.match(block.text)) and not has_table(block.text)


def _is_bare_table(block: Block) -> bool:
    return block.kind == PROSE and block.text.startswith("|") and has_table(block.text)


def _belong_together(first: Block, second: Block) -> bool:
    if _is_bare_table(first):
        return _is_caption(second, _TABLE_CAPTION)
    return _is_bare_table(second) and _is_caption(first, _TABLE_CAPTION)
