"""Translates passages into English, with one glossary for the whole book and every formula checked."""

import re
from dataclasses import replace
from typing import Any

from builders.errors import Rejected
from builders.models.reasoning import whole
from builders.models.stage import Stage
from builders.run.build import Build
from builders.textbook.language import DECLINES, PREAMBLE, formulas, is_foreign, prose
from builders.textbook.types import Passage

DRAWS = 3
EMPHASIS = re.compile(r"(\*\*?|__?)([^\W\d_][^*_\n]{1,39})\1")


def foreign_among(passages: list[Passage]) -> list[Passage]:
    """A passage too short to tell by is taken to be like most of the book."""
    verdicts = [is_foreign(passage.text) for passage in passages]
    mostly = verdicts.count(True) > verdicts.count(False)
    return [
        passage
        for passage, verdict in zip(passages, verdicts, strict=True)
        if (mostly if verdict is None else verdict) and not passage.original_text
    ]


class Translator:
    def __init__(self, build: Build, stage: Stage) -> None:
        self.build, self.stage = build, stage
        self.prompt = build.prompt("translate", "context", "glossary")

    def translate(self, passages: list[Passage]) -> dict[str, Passage]:
        """The passages in English, by id. One whose translation cannot be trusted is flagged."""
        from datasets import Value

        glossary = self._glossary(passages)

        async def carry(index: int) -> list[dict[str, Any]]:
            passage, english = passages[index], {}
            for field, text in (("text", passage.text), ("title", passage.title)):
                terms = [(term, word) for term, word in glossary.items() if term in text.lower()]
                try:
                    english[field] = await self._english(text, terms)
                except Rejected as fault:
                    english |= {field: text, "flag": f"not translated: {fault.detail}"}
            return [{"index": index, **english}]

        texts = dict.fromkeys(("title", "text", "flag"), Value("string"))
        result = {}
        for row in self.build.map("translations", range(len(passages)), carry, index=Value("int32"), **texts):
            old = passages[row.pop("index")]
            row["flag"] = row["flag"] or old.flag
            result[old.id] = replace(old, original_title=old.title, original_text=old.text, **row)
        return result

    def _glossary(self, passages: list[Passage]) -> dict[str, str]:
        """Emphasised terms get a call each, so that editing one passage leaves the others' prompts as they were."""
        from datasets import Value

        contexts: dict[str, str] = {}
        for passage in passages:
            for match in EMPHASIS.finditer(text := prose(passage.text)):
                contexts.setdefault(
                    match[2].strip(" .,:;。，").lower(), text[max(0, match.start() - 150) : match.end() + 150]
                )
        terms = list(contexts)

        async def carry(index: int) -> list[dict[str, Any]]:
            try:
                return [
                    {"term": terms[index], "english": await self._english(terms[index], [], contexts[terms[index]])}
                ]
            except Rejected:
                return []

        rows = self.build.map("terms", range(len(terms)), carry, term=Value("string"), english=Value("string"))
        return {row["term"]: row["english"].strip("*_. ") for row in rows if len(row["english"]) < 100}

    async def _english(self, text: str, glossary: list[tuple[str, str]], context: str = "") -> str:
        system = self.prompt.text(context=context, glossary=glossary)
        messages = [{"role": "system", "content": system}, {"role": "user", "content": text}]
        for draw in range(DRAWS):
            try:
                english = PREAMBLE.sub("", whole(await self.stage.ask(messages, draw))[1])
                if DECLINES.match(english) or english.count("\n\n") > text.count("\n\n") + 2 * text.count("$$"):
                    raise Rejected("chatter", "the reply is not the translation alone")
                before, after = formulas(text), formulas(english)
                if changed := list((before - after) + (after - before)):
                    raise Rejected("formula", f"the formula ${changed[0]}$ was lost, changed or added")
                if is_foreign(english):
                    raise Rejected("language", "the reply is not English")
                return english
            except Rejected as error:
                fault = error
        raise fault
