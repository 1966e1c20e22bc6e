"""Names a block: its own name, else the terms that it defines, else the opening of its claim."""

import re

from builders.textbook.inline import REFERENCE, VERBATIM
from builders.textbook.markdown import Block

SECTION = "section"
_BOLD = re.compile(r"\*\*([^*]{1,90})\*\*|\b__([^_]{2,90})__\b")
_ITALIC = re.compile(r"\*([^*\s][^*]{0,90})\*|\b_([^_]{2,90})_\b")
_CALLED = re.compile(
    r"(?:is|are)\s(?:called|said to be)\s(?:an? |the )?([a-z -]{3,40}?)(?= if| when| of|[.,])"
    r"|称[为作]([一-鿿]{2,10})|称[^,，.。]{1,40}[为的]([一-鿿]{2,8})[,，.。]"
)
_GENERIC = re.compile(
    r"(?i)(?:(?:introduction|overview|summary|definitions?|examples?|and|basics?|first|some|properties),? ?)*"
    r"|.*(?:exercises|习题).*|problems"
)
_SETUP = re.compile(r"(?:Let|Suppose|Assume|Consider)\b.*?\.\$? (?:Then,? )?")
_LEAD_IN = re.compile(r"(?i)we have|we can|the following|for (?:any|each|all)|.{0,20}$")


def title_of(block: Block, headings: list[Block]) -> str:
    titles = [re.sub(r"^(?:§ ?)?\d+(?:\.\d+)*\.? ", "", h.text).strip("* ") for h in headings if h.text]
    telling = [title for title in titles if not _GENERIC.fullmatch(title[:200])] or titles
    if block.kind == SECTION:
        return ": ".join(dict.fromkeys([*telling[-2:], *titles[-1:]])) or opening(block.text)
    name = name_of(block) or f"{block.kind.capitalize()} {block.number}".strip() + ": " + opening(block.text)
    return f"{name} ({telling[-1]})" if telling and telling[-1].lower() != name.lower() else name


def name_of(block: Block) -> str:
    if block.name or block.kind != "definition":
        return " ".join(block.name.split())
    formulas: list[str] = []

    def hide(match: re.Match[str]) -> str:  # the stars and underscores of maths are no emphasis
        formulas.append(match[0])
        return f"\0{len(formulas) - 1}\0"

    text = VERBATIM.sub(hide, block.text.replace("\0", ""))
    text = re.sub(r"\(\*\*([\w -]{1,30})\*\*\) \*\*", r"**\1 ", text)  # (**linear**) **map**
    found = _BOLD.findall(text) or _ITALIC.findall(text) or _CALLED.findall(text)
    terms = dict.fromkeys(" ".join("".join(groups).split()).strip(".,:;") for groups in found)
    name = ", ".join([term for term in terms if term.lower() not in ("not", "and", "or", "all", "any")][:3])
    name = re.sub("\0(\\d+)\0", lambda match: formulas[int(match[1])], name)
    return name[:1].upper() + name[1:]


def opening(text: str, length: int = 90) -> str:
    """The first words of the claim, past "Let ... Then", cut outside maths."""
    text = " ".join(REFERENCE.sub("…", text[:2000]).replace("**", "").split()).replace("$$", "$")
    setup = _SETUP.match(text)
    if setup and setup[0].count("$") % 2 == 0 and not _LEAD_IN.match(text, setup.end()):
        text = text[setup.end() :]
    words, shown = "", 0
    for word in re.findall(r"\$[^$]*\$|i\.e\.|e\.g\.|(?:\d+|[ivx]+)\.\d*|[^\W一-鿿]+|[^$]", text):
        word = f"${word[1:-1].strip()}$" if word[0] == "$" and not word.endswith("\\ $") else word
        shown += len(re.sub(r"\\[a-zA-Z]+|[{}$_^]", "", word)) * (1 if word.isascii() else 2)
        if shown > length or len(words + word) > 2 * length:
            return words.rstrip(" ,:") + "…"
        if word in ".。" and shown > 25:
            break
        words += word
    return words.strip()
