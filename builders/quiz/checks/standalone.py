"""Checks that a question does not point to a text that it does not show."""

import re

from builders.errors import Rejected
from builders.quiz.latex import prose_of, words_of
from builders.quiz.types import Question


def _any_of(words: str) -> str:
    return f"(?:{'|'.join(words.split())})"


# The patterns are searched for in lower-case text.
GIVEN = _any_of("given provided above preceding previous")
SHOWN = _any_of("discussed described stated defined mentioned given presented introduced shown explained provided")
CITING = rf"(?:according to|based on|as per|referr?(?:ing)? to|{SHOWN} (?:in|by))"
SAYS = _any_of("say state describe define mention discuss call explain") + r"s?\b"
# "the text, what" and "the text above", but not "the text editor" or "the concept of rent"
PHRASE_END = r"(?= ?(?:[,.?:;)]|$)| (?:above|provided|given|is|are|what|which|how|why|to|for|as|about|on)\b)"

BOOK = (  # no stem is one of these
    rf"(?:{_any_of('textbook chapter lecture lesson')}|(?:learning|reading|course|study|source) materials?"
    rf"|{GIVEN} {_any_of('reference material materials concept notes source reading')}"
    r"|(?:reference|material|concept) (?:provided|text))"
)
PASSAGE = rf"(?:{GIVEN} )?(?:authors? of the )?{_any_of('passage text excerpt')}"  # a stem may be one of these
WEAKER = _any_of("author book section material concept reading notes reference")
DOCUMENT = _any_of("document article")
PICTURE = _any_of("figure diagram table graph chart picture image")
OBJECT = _any_of("matrix vector equation system example context information definition theorem scenario")

CITES_BOOK = re.compile(rf"\b{CITING} (?:the|this|our) {BOOK}{PHRASE_END}|\bthe {BOOK} {SAYS}|\bprevious question")
CITES_PASSAGE = re.compile(
    rf"\b(?:{CITING} (?:the|this) (?:{PASSAGE}|{WEAKER})|(?:in|from) (?:the|this) (?:{PASSAGE}|{BOOK})){PHRASE_END}"
    rf"|\b(?:the|this) (?:{PASSAGE}|author) {SAYS}"
    rf"|\b{CITING} (?:the|this) (?:passage|excerpt)\b(?! (?:of|through|from|between)\b)"  # whatever word comes next
)
# Nothing says which passage: "does the passage suggest", "the passage's example", "the main idea of the passage?"
BARE_PASSAGE = re.compile(
    r"\bdoes the (?:passage|excerpt) (?!(?:of|through|from|between|to|in)\b)|\bthe (?:passage|excerpt)(?:['’]s|[,.?:])"
)
# "according to the article, what". Other sentences may bring these in as things: a deed, a web page, a statute.
CITES_DOCUMENT = re.compile(rf"\b(?:according to|based on) (?:the|this) (?:{GIVEN} )?{DOCUMENT}{PHRASE_END}")
CITES_OBJECT = re.compile(  # "the figure above", "the given matrix", "as stated above"
    rf"\b(?:the {GIVEN} (?:{PICTURE}|{OBJECT})|the (?:{PICTURE}|{OBJECT}) (?:above|provided)|{SHOWN} (?:above|earlier)"
    r"|in the (?:figure|diagram|example)|according to the (?:theorem|lemma|corollary))(?= ?[,.?])"
)
CITES_NUMBER = re.compile(  # "by theorem 4.2", but not "Hilbert's theorem 90" or "section 2.1 of the Act"
    r"\b(?:according to|by|in|from|using|of|does) (?P<label>"
    rf"{_any_of('theorem lemma corollary definition example exercise figure table')} \d++(?:\.\d+)*+"
    rf"|{_any_of('proposition section chapter')} \d++(?:\.\d+)++|(?:equation|formula) \(\d[\d.]*\)"
    r")(?=[?.]|,(?! which (?:says|states))| (?!of|below|says|states)[a-z]{2})"
)
# One of these words is in every match, and few questions have any.
CLUES = """textbook chapter lecture lesson material materials given provided above preceding previous passage text
    excerpt author book section concept reading notes reference earlier figure diagram example theorem lemma corollary
    definition exercise table proposition equation formula document article"""
CLUE_WORDS = frozenset(CLUES.split())

QUOTATION = re.compile(r"[\"“][^\"“”]{30,}[\"”]|(?<!\w)['‘][^\n]{30,}['’](?!\w)")
SETS_OFF_TEXT = re.compile(r":\s+[^`$\s]")  # "Read this: the mill shut."
SENTENCE_END = re.compile(r"(?<=[.?!])\s+")
PLAIN_SENTENCE = re.compile(r"[a-z ,'’-]+[.?:]?")
SHORTEST_PASSAGE = 80  # characters


def not_standalone(question: Question) -> Rejected | None:
    if CLUE_WORDS.isdisjoint(words_of(" ".join([question.question, *question.options]))):
        return None
    stem = prose_of(question.question).lower()
    for text in stem, *(prose_of(option).lower() for option in question.options):
        pointer = None if CLUE_WORDS.isdisjoint(words_of(text)) else _pointer(text, stem)
        if pointer:
            return Rejected("not_standalone", f"{pointer[0]!r} points to text that the question does not show")
    return None


def _pointer(text: str, stem: str) -> re.Match[str] | None:
    """The less a stem shows, the more ways of pointing are sure to point outside it."""
    if QUOTATION.search(stem) or _has_paragraph_of_prose(stem):
        return None
    patterns = [CITES_BOOK]
    if not _may_be_the_passage(stem):
        patterns.append(CITES_PASSAGE)
        if text is stem and stem.count("passage") < 2:  # "Air flows through a passage. How wide is the passage?"
            patterns.append(BARE_PASSAGE)
        if not SENTENCE_END.search(stem) and "\n" not in stem:
            patterns.append(CITES_DOCUMENT)
    if text is stem and PLAIN_SENTENCE.fullmatch(stem):
        patterns.append(CITES_OBJECT)
    for pattern in patterns:
        if found := pattern.search(text):
            return found
    cited = CITES_NUMBER.search(text)
    if cited and text is stem and "\n" not in stem and stem.count(cited["label"]) == 1:
        return cited
    return None


def _has_paragraph_of_prose(stem: str) -> bool:
    """Whether there is text on other lines than the question's, apart from code and formulas."""
    return len([line for line in stem.split("\n") if line.strip("`$ .,")]) > 1


def _may_be_the_passage(stem: str) -> bool:
    others = [sentence for sentence in SENTENCE_END.split(stem) if not CITES_PASSAGE.search(sentence)]
    return bool(SETS_OFF_TEXT.search(stem)) or sum(map(len, others)) >= SHORTEST_PASSAGE
