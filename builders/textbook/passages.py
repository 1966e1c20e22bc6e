"""Turns blocks into passages that stand alone: titles, ids, references in words, and the context they lean on."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from builders.text import digest
from builders.textbook.inline import REFERENCE, VERBATIM, Cleaner
from builders.textbook.kinds import CONCEPTS, KINDS, kind_of
from builders.textbook.markdown import HEADING, PROSE, Block
from builders.textbook.types import EXAMPLE, EXERCISE, Passage

SECTION = "section"
SECTION_LENGTH, CONTEXT_LENGTH = 4000, 1500  # characters
_NOUNS = "|".join([*KINDS, "section|subsection|chapter|figure|fig|table|algorithm|假设|图|§"])
_MENTION = re.compile(rf"(?P<noun>(?:\b[Tt]he )?(?<![a-zA-Z])(?i:{_NOUNS})\.?\s?)?(\()?{REFERENCE.pattern}(?(2)\))")
_TERM = re.compile(
    r"(?<![*\w])(\*\*|__)([^*_]{2,80})\1|\*\*([^*]{2,80})\*\*|(?<![*\\])\*([^*\s][^*]{0,80})\*|\b_([^_]{2,80})_\b"
)
_CALLED = re.compile(
    r"(?:is|are) (?:called|said to be) (?:an? |the )?([a-z -]{3,40}?)(?= if| when| of|[.,])|称[为作]([一-鿿]{2,10})"
)
_GENERIC = re.compile(r"(?i)introduction|overview|summary|definitions?|examples?|.*(?:exercises|problems|习题).*")
_LEANS = re.compile(
    r"(?i)\b(?:as|notations?|assumptions|hypothes[ei]s|conditions|setting|situation|defined|given|described) (?:above|before)"
    r"|\b(?:the (?:above|previous|preceding|foregoing)|same (?:notation|assumptions|hypotheses)|this (?:setting|notation))\b"
    r"|^(?:in th(?:is|at)|under these|with these|then|these|this)\b|上述|如上|同上|承上"
)


def assemble(blocks: list[Block], cleaner: Cleaner) -> list[Passage]:
    blocks = [replace(b, text=cleaner.clean(b.text, b.place), name=cleaner.clean(b.name, b.place)) for b in blocks]
    blocks = [block for block in blocks if block.text]
    if not any(block.kind in CONCEPTS for block in blocks):
        blocks = list(_by_section(blocks))
    words = cleaner.targets | {block.label: _mention(block) for block in blocks if block.label}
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
            title, text = _resolve(_title(block, headings), words), _resolve(text, words)
            passages.append(Passage(key, title, text, block.kind, block.place, None if is_concept else concept_id))
            concept_id = key if is_concept else concept_id
    return passages


def _by_section(blocks: list[Block]) -> Iterator[Block]:
    """Join each section's prose, starting afresh where it grows long."""
    section: Block | None = None
    label = ""
    for block in [*blocks, Block(HEADING, "", "")]:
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


def _name(block: Block) -> str:
    """A statement's own name, else the terms that it defines."""
    if block.name or block.kind != "definition":
        return " ".join(block.name.split())
    formulas: list[str] = []

    def hide(match: re.Match[str]) -> str:
        formulas.append(match[0])
        return f"\0{len(formulas) - 1}\0"

    text = VERBATIM.sub(hide, block.text.replace("\0", "")).replace("**) **", " ").replace("(**", "**")
    found = list(_TERM.finditer(text))
    found = [match for match in found if match[0].startswith(("**", "__"))] or found or list(_CALLED.finditer(text))
    terms = dict.fromkeys(" ".join(match[match.lastindex or 0].split()).strip(".,:;") for match in found)
    name = ", ".join([term for term in terms if term.lower() not in ("not", "and", "or", "all", "any")][:3])
    name = re.sub("\0(\\d+)\0", lambda match: formulas[int(match[1])], name)
    return name[:1].upper() + name[1:]


def _title(block: Block, headings: list[Block]) -> str:
    titles = [re.sub(r"^(?:§ ?)?\d+(?:\.\d+)*\.? ", "", heading.text).strip("* ") for heading in headings]
    telling = [title for title in titles if not _GENERIC.fullmatch(title[:200])] or titles
    if block.kind == SECTION:
        return ": ".join(dict.fromkeys([*telling[-2:], *titles[-1:]])) or _opening(block.text)
    name = _name(block) or f"{block.kind.capitalize()} {block.number}".strip() + ": " + _opening(block.text)
    return f"{name} ({telling[-1]})" if telling and telling[-1].lower() != name.lower() else name


def _opening(text: str, length: int = 70) -> str:
    """The first words of the claim, past "Let ... Then", cut outside maths."""
    text = " ".join(REFERENCE.sub("", text[:2000]).replace("**", "").split()).replace("$$", "$")
    if setup := re.match(r"(?:Let|Suppose|Assume|Consider)\b.*?\.\$? (?:Then,? )?(?=\S.{20})", text):
        text = text[setup.end() :]
    opening = ""
    for word in re.findall(r"\$[^$]*\$|[^\W一-鿿]+|.", text):
        if len(opening) + len(word) > (length * 3 // 2 if word[0] == "$" else length):
            return opening.rstrip(" ,:") + "…"
        if word in ".。" and len(opening) > 25:
            break
        opening += word
    return opening.strip()


def _mention(block: Block) -> str:
    if block.kind in (HEADING, SECTION):
        return f'the section "{REFERENCE.sub("", block.text if block.kind == HEADING else _opening(block.text))}"'
    if block.kind == PROSE:
        return "the text"
    return f'the {block.kind} "{REFERENCE.sub("", _name(block)) or _opening(block.text, 50)}"'


def _resolve(text: str, words: dict[str, str]) -> str:
    def mention(match: re.Match[str]) -> str:
        noun, label = match["noun"] or "", match[3]
        known = words.get(label)
        if known and not known.startswith("the "):  # a formula or an item's mark
            return noun + known
        if not known and noun and not noun.isascii():
            return noun.strip()
        if not known:
            prefix = re.split(r"[:_-]", label)[0].lower()
            prefix = noun.lower().removeprefix("the ").strip(". \n") or prefix
            others = {
                "fig": "figure",
                "tab": "table",
                "tbl": "table",
                "sec": "section",
                "sub": "section",
                "eq": "equation",
            }
            guess = kind_of(prefix) or next((word for start, word in others.items() if prefix.startswith(start)), None)
            known = f"the {guess or (prefix if noun else 'statement')} in the book"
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
