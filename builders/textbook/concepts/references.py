"""Puts references into words, since a reader of one passage cannot look "Theorem 4.2" up."""

import re

from builders.textbook.blocks import HEADING, PROSE, Block
from builders.textbook.concepts.titles import name_of, opening
from builders.textbook.kinds import SECTION, SKIP, WORDS
from builders.textbook.marks import REFERENCE
from builders.textbook.volume import FIGURE, Reading

_PARTS = ("section", "subsection", "chapter", "figure", "table", "algorithm", "equation")
_NOUNS = "|".join([*WORDS, *_PARTS, "fig|figures|tables|appendix|guided\\spractice|假设|图|§"])
_NOUN_BEFORE = re.compile(  # "the Theorem ", "Fig. (", but not "in fact "
    rf"(?P<noun>(?:\b[Tt]he )?(?<![a-zA-Z])(?!fact|claim|principle)(?i:{_NOUNS})\.?\s?)?(?P<bracket>\()?\Z"
)
_LONGEST_NOUN = 24  # characters
_PAGE_REFERENCE = re.compile(r"(?P<aside>,?\son\s)?\bpage\s\Z")  # ", on page ", "see page "
_HAS_DETERMINER = re.compile(r"(?i)(?:\w['’]s|\bthe(?: above)?)\s\Z")  # "by Lagrange's ", "the above "
_CHINESE = re.compile("[一-鿿]")
_QUOTED = re.compile('".*"')
_LABEL_PREFIX = re.compile("[:_-]")  # "thm:main"
_SENTENCE_START = re.compile(r"(?:[.!?]\s+|\n\n)\Z")


def mention(block: Block) -> str:
    if block.kind == HEADING:
        return f'the section "{REFERENCE.sub("", block.text)}"'
    if block.kind in (PROSE, SECTION, SKIP):
        return "the text"
    return f'the {block.kind} "{REFERENCE.sub("", name_of(block)) or opening(block.text, length=50)}"'


class Resolver:
    """Knows every label of one book."""

    def __init__(self, blocks: list[Block], reading: Reading) -> None:
        self.vocabulary = reading.vocabulary
        self.targets = reading.targets
        self.labelled = {block.label: block for block in blocks if block.label}

    def resolve(self, text: str) -> str:
        result, *pieces = REFERENCE.split(text)
        for label, after in zip(pieces[::2], pieces[1::2], strict=True):
            page = _PAGE_REFERENCE.search(result[-_LONGEST_NOUN:])
            if page:
                result = result.removesuffix(page[0]) + ("" if page["aside"] else "another page") + after
                continue
            lead = _NOUN_BEFORE.search(result, max(0, len(result) - _LONGEST_NOUN))
            noun = ""
            # The brackets of "(3)" go with the number, but those of "(Theorem 3)" stay.
            is_number = after.startswith(")") and (label not in self.labelled or (lead and lead["noun"]))
            if lead and (not lead["bracket"] or (is_number and self.targets.get(label) != FIGURE)):
                noun = lead["noun"] or ""
                result = result[: lead.start()]
                after = after[1:] if lead["bracket"] else after
            words = self._words(label, noun, starts_sentence=not result or bool(_SENTENCE_START.search(result[-3:])))
            if _HAS_DETERMINER.search(result[-_LONGEST_NOUN:]):
                words = words.removeprefix("the ")
            result += words + after
        return result

    def _words(self, label: str, noun: str, starts_sentence: bool) -> str:
        block = self.labelled.get(label)
        known = mention(block) if block else self.targets.get(label, "")
        if known and not known.startswith("the "):  # a formula or an item's mark
            return noun + known
        if _CHINESE.match(noun):
            return noun.strip() + "".join(_QUOTED.findall(known))
        words = known or f"the {self._guess(label, noun)} in the book"
        if not starts_sentence:
            return words
        return words[0].upper() + words[1:]

    def _guess(self, label: str, noun: str) -> str:
        prefix = (noun.lower().removeprefix("the ").strip(". \n§") or _LABEL_PREFIX.split(label)[0]).lower()
        prefix = "table" if prefix == "tbl" else prefix
        parts = [part for part in _PARTS if prefix[:3] in (part[:3], part[:2])]
        return self.vocabulary.kind_of(prefix) or next(iter(parts), "statement")
