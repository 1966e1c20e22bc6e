"""Names a block: its own name, else the terms that it defines, else the opening of its claim."""

import re

from builders.textbook.blocks import Block
from builders.textbook.kinds import DEFINITION, SECTION
from builders.textbook.marks import REFERENCE
from builders.textbook.markup.verbatim import VERBATIM

_BOLD = re.compile(r"\*\*([^*]{1,90})\*\*|\b__([^_]{2,90})__\b")
_ITALIC = re.compile(r"\*([^*\s][^*]{0,90})\*|\b_([^_]{2,90})_\b")
_CALLED = re.compile(  # "is called a leaf if"
    r"(?:is|are)\s(?:called|said to be)\s(?:an? |the )?([a-z -]{3,40}?)(?= if| when| of|[.,])"
    r"|称[为作]([一-鿿]{2,10})|称[^,，.。]{1,40}[为的]([一-鿿]{2,8})[,，.。]"
)
_OPTIONAL_WORD = re.compile(r"\(\*\*([\w -]{1,30})\*\*\) \*\*")  # "(**linear**) **map**"
_HIDDEN = re.compile("\0(\\d+)\0")
_STRESSED_WORDS = ("not", "and", "or", "all", "any")
_GENERIC_TITLE = re.compile(  # "Introduction and first examples"
    r"(?i)(?:(?:introduction|overview|summary|definitions?|examples?|and|basics?|first|some|properties"
    r"|glossary|key concepts|key terms),? ?)*"
    r"|.*(?:exercises|习题).*|problems"
)
_SECTION_NUMBER = re.compile(r"^(?:§ ?)?\d+(?:\.\d+)*\.? ")
_PART_NUMBER = re.compile(r"^(?:Chapter|Appendix|Part) [\dA-Z]{1,4}\b[:.]? +")
_SETUP = re.compile(r"(?:Let|Suppose|Assume|Consider)\b.*?\.\$? (?:Then,? )?")
_LEAD_IN = re.compile(r"(?i)we have|we can|the following|for (?:any|each|all)|.{0,20}$")
_PIECE = re.compile(r"\$[^$]*\$|i\.e\.|e\.g\.|(?:\d+|[ivx]+)\.\d*|[^\W一-鿿]+|[^$]")  # a formula, a word or a sign
_UNPRINTED = re.compile(r"\\[a-zA-Z]+|[{}$_^]")
_MOST_TERMS = 3
_SHORTEST_SENTENCE = 25  # characters


def without_number(title: str) -> str:
    return _PART_NUMBER.sub("", _SECTION_NUMBER.sub("", title).strip("* "))


def title_of(block: Block, headings: list[str]) -> str:
    """`headings` are the titles of the sections that the block stands in, outermost first."""
    titles = [_SECTION_NUMBER.sub("", heading).strip("* ") for heading in headings]
    telling = [title for title in titles if not _GENERIC_TITLE.fullmatch(title[:200])] or titles
    if block.kind == SECTION and not block.name:
        return ": ".join(dict.fromkeys([*telling[-2:], *titles[-1:]])) or opening(block.text)
    name = name_of(block) or f"{block.kind.capitalize()} {block.number}".strip() + ": " + opening(block.text)
    if telling and telling[-1].lower() != name.lower():
        return f"{name} ({telling[-1]})"
    return name


def name_of(block: Block) -> str:
    if block.name or block.kind != DEFINITION:
        return " ".join(block.name.split())
    return listed(_terms(block.text, _BOLD) or _terms(block.text, _ITALIC) or _terms(block.text, _CALLED))


def bold_terms(text: str) -> list[str]:
    if "**" in text or "__" in text:
        return _terms(text, _BOLD)
    return []


def listed(terms: list[str]) -> str:
    name = ", ".join([term for term in terms if term.lower() not in _STRESSED_WORDS][:_MOST_TERMS])
    return name[:1].upper() + name[1:]


def _terms(text: str, pattern: re.Pattern[str]) -> list[str]:
    formulas: list[str] = []

    def hide(match: re.Match[str]) -> str:  # the stars and underscores of maths are no emphasis
        formulas.append(match[0])
        return f"\0{len(formulas) - 1}\0"

    text = _OPTIONAL_WORD.sub(r"**\1 ", VERBATIM.sub(hide, text.replace("\0", "")))
    terms = dict.fromkeys(" ".join("".join(groups).split()).strip(".,:;") for groups in pattern.findall(text))
    return [_HIDDEN.sub(lambda hidden: formulas[int(hidden[1])], term) for term in terms]


def opening(text: str, length: int = 90) -> str:
    """The first words of the claim, past "Let ... Then", cut outside maths."""
    text = " ".join(REFERENCE.sub("…", text[:2000]).replace("**", "").split()).replace("$$", "$")
    setup = _SETUP.match(text)
    if setup and setup[0].count("$") % 2 == 0 and not _LEAD_IN.match(text, setup.end()):
        text = text[setup.end() :]
    words = ""
    width = 0
    for piece in _PIECE.findall(text):
        if piece[0] == "$" and not piece.endswith("\\ $"):
            piece = f"${piece[1:-1].strip()}$"
        width += len(_UNPRINTED.sub("", piece)) * (1 if piece.isascii() else 2)
        if width > length or len(words + piece) > 2 * length:
            return words.rstrip(" ,:") + "…"
        if piece in ".。" and width > _SHORTEST_SENTENCE:
            break
        words += piece
    return words.strip()
