"""The ways in which a speaker is named: in short, and as the label of a line. Knows nothing of whose turn it is."""

import re
from functools import lru_cache

NAME_WORD = re.compile(r"[^\W\d_][\w'’-]+")
EMPHASIS = r"[*_]{0,3}"
DIRECTION = rf" {EMPHASIS}(?P<direction>\([^()\n]*\)){EMPHASIS}"  # " (smiling)"
COLON = r" ?[:：](?P=emphasis)?"
ALONE = r"(?(heading)|(?<=[*_\]]))(?= *\n)"  # only with markup, since a bare name may be a call or an answer
BEFORE_SPEECH = r"(?(direction)(?= +[\"“])|(?!))"  # only with a direction: Mira (smiling) "Come in."


def short_names(name: str) -> list[str]:
    """Those that go for "Captain Orla Venn", such as "Orla"."""
    return [word for word in NAME_WORD.findall(name) if word[0].isupper()]


@lru_cache(maxsize=4096)
def known_as(names: tuple[str, ...], others: tuple[str, ...]) -> tuple[str, ...]:
    """The names, and each word of them that none of the `others` has too."""
    shared = {word.casefold() for other in others for word in NAME_WORD.findall(other)}
    short = [word for name in names for word in short_names(name) if word.casefold() not in shared]
    return tuple(dict.fromkeys(filter(None, (*names, *short))))


@lru_cache(maxsize=4096)
def label(names: tuple[str, ...]) -> re.Pattern[str]:
    """A line that opens "Tom:", "**Tom:**", "[Tom]:" or "Tom (smiling):", or is only "### Tom".

    It starts with the line break, which is found much faster than `^`. So put one before a text that it is to search.
    """
    name = "|".join(map(re.escape, names))
    named = rf"\n[ >]*(?P<heading>#+ *)?(?P<emphasis>{EMPHASIS})\[?(?i:{name})\]?{EMPHASIS}"
    return re.compile(rf"{named}(?:{DIRECTION})?(?:{COLON}|{ALONE}|{BEFORE_SPEECH}) *")


def find_label(names: tuple[str, ...], text: str) -> str:
    match = label(names).search(f"\n{text}")
    return match[0].strip() if match else ""
