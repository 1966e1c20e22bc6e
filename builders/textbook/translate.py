"""Translates passages into English, with one glossary for the whole book and every formula checked."""

import re
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

from builders.errors import Rejected
from builders.models.model import Model
from builders.models.reasoning import finished_text
from builders.models.types import Reply
from builders.run.rows import Row, dataset_of, rows_of
from builders.run.run import Run
from builders.run.steps import Calls, Step
from builders.text import digest
from builders.textbook.language import DECLINES, PREAMBLE, formulas, is_foreign, prose
from builders.textbook.settings import TRANSLATOR
from builders.textbook.types import Passage

DRAWS = 3
BEYOND_LIMIT = "not translated: beyond --limit"
LONGEST_TERM = 100  # characters, in English
AROUND_TERM = 150  # characters on each side, shown as its context
EMPHASIS = re.compile(r"(\*\*?|__?)([^\W\d_][^*_\n]{1,39})\1")  # "*偶数*"


def in_english(run: Run, passages: list[Passage], bare_texts: dict[str, str]) -> list[Passage]:
    """Translate the passages that need it, as far as `--limit` reaches."""
    foreign = foreign_among(passages, bare_texts)
    if foreign and not run.uses(TRANSLATOR):
        run.note(f"Passages that are not English were left as they are: {len(foreign):,}.")
        return passages
    reached = _within_limit(passages, run.settings.limit)
    wanted = [passage for passage in foreign if passage.id in reached]
    changed = {it.id: replace(it, flag=it.flag or BEYOND_LIMIT) for it in foreign if it.id not in reached}
    if wanted:
        changed |= Translator(run, run.model(TRANSLATOR)).translate(wanted)
    return [changed.get(passage.id, passage) for passage in passages]


def _within_limit(passages: list[Passage], limit: int | None) -> set[str]:
    starts = [index for index, passage in enumerate(passages) if passage.is_concept and not passage.flag]
    end = starts[limit] if limit and len(starts) > limit else None
    return {passage.id for passage in passages[:end]}


def foreign_among(passages: list[Passage], bare_texts: dict[str, str]) -> list[Passage]:
    """A passage too short to tell by is taken to be like most of its book."""
    # The words that introduce an explanation are English, so the language is told without them.
    verdicts = {it.id: is_foreign(bare_texts.get(it.id, it.original_text or it.text)) for it in passages}
    votes = Counter((passage.book, verdicts[passage.id]) for passage in passages)
    foreign = []
    for passage in passages:
        verdict = verdicts[passage.id]
        if verdict is None:
            verdict = votes[passage.book, True] > votes[passage.book, False]
        if verdict and not passage.original_text:
            foreign.append(passage)
    return foreign


@dataclass(frozen=True)
class Piece(Row):
    """A term, a title or a passage's text."""

    text: str
    context: str = ""  # of a term
    english: str | None = None


def read_translation(reply: Reply, text: str) -> str:
    english = PREAMBLE.sub("", finished_text(reply))
    if DECLINES.match(english) or english.count("\n\n") > text.count("\n\n") + 2 * text.count("$$"):
        raise Rejected("chatter", "the reply is not the translation alone")
    before = formulas(text)
    after = formulas(english)
    changed = list((before - after) + (after - before))
    if changed:
        raise Rejected("formula", f"the formula ${changed[0]}$ was lost, changed or added")
    if is_foreign(english):
        raise Rejected("language", "the reply is not English")
    return english


class Translator(Step):
    """Translates the book's terms first, and then each piece with the terms that it uses."""

    def __init__(self, run: Run, model: Model) -> None:
        self.run = run
        self.model = model
        self.prompt = run.prompt("translate", "context", "glossary")
        self.glossary: dict[str, str] = {}

    def calls(self) -> list[Calls]:
        return [Calls(self.model)]

    async def __call__(self, piece: Piece) -> list[Piece]:
        terms = [(term, word) for term, word in self.glossary.items() if term in piece.text.lower()]
        system = self.prompt.text(context=piece.context, glossary=terms)
        messages = [{"role": "system", "content": system}, {"role": "user", "content": piece.text}]
        english = await self.model.ask(messages, parse=partial(read_translation, text=piece.text), draws=DRAWS)
        return [replace(piece, english=english)]

    def translate(self, passages: list[Passage]) -> dict[str, Passage]:
        """The passages in English, by id. One whose translation cannot be trusted is flagged."""
        terms = self._map(terms_in(passages), "terms").values()
        for term in terms:
            if term.english and len(term.english) < LONGEST_TERM:
                self.glossary[term.text] = term.english.strip("*_. ")
        texts = [Piece(f"{it.id}-text", it.text) for it in passages]
        done = self._map(texts + [Piece(f"{it.id}-title", it.title) for it in passages], "translations")
        result = {}
        for old in passages:
            text = done.get(f"{old.id}-text")
            title = done.get(f"{old.id}-title")
            if text and title:
                fault = title.detail or text.detail
                result[old.id] = replace(
                    old,
                    title=title.english or old.title,
                    text=text.english or old.text,
                    original_title=old.title,
                    original_text=old.text,
                    flag=f"not translated: {fault}" if fault else old.flag,
                )
        return result

    def _map(self, pieces: list[Piece], label: str) -> dict[str, Piece]:
        done = self.run.map(dataset_of(pieces, Piece), self, into=Piece, label=label)
        return {piece.id: piece for piece in rows_of(done, Piece)}


def terms_in(passages: list[Passage]) -> list[Piece]:
    """Emphasised terms get a call each, so that editing one passage leaves the others' prompts as they were."""
    contexts: dict[str, str] = {}
    for passage in passages:
        text = prose(passage.text)
        for match in EMPHASIS.finditer(text):
            context = text[max(0, match.start() - AROUND_TERM) : match.end() + AROUND_TERM]
            contexts.setdefault(match[2].strip(" .,:;。，").lower(), context)
    return [Piece(f"term-{digest(term)}", term, context) for term, context in contexts.items()]
