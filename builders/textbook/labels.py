"""Reads the label that says what a thing is: "**Theorem 2.1** (Name)", a heading, or an environment's name."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from builders.errors import InputError
from builders.textbook import kinds
from builders.textbook.kinds import CONCEPT, EXERCISES, PROOF, SOLUTION

_NUMBER = r"(?:[A-Z]\.?|[IVX]{1,5}\.)?\d{1,4}(?:[.\-–]\d{1,4}){0,4}[a-z]?(?![a-z\d])"  # "2.1", "A.3b"
_EMPHASIS = re.compile(r"(\*{1,3}|_{1,3})(?P<inside>[^\s*_].{0,200}?)\1")  # "**Lemma 1.**"
_NAME = re.compile(  # " (Edge count)"
    r" ?[*_]{0,2}[(（\[【]((?:[^()（）\[\]【】]|\([^()]{0,60}\)){2,150})[)）\]】][*_]{0,2}"
)
_NAME_FIRST = re.compile(  # "Zorn's Lemma.", "Law of Cosines:"
    r"(?P<name>(?!Proof|Using|Applying|Rule of)(?:[A-Z](?:(?! of the )[\w'’ –-]){2,60} )?"
    r"(?P<word>(?i:theorem|lemma|law|principle|axiom|postulate)|(?<= )[Rr]ule)"
    r"(?: of [\w'’ –-]{2,60})?)[.:]"
)
_POSSESSIVE = re.compile(r"\S+['’]s? ")  # "Ohm's "
_CODE_OR_ODD_SPACE = re.compile(r"(`[^`]*+`)| ?(?:[\u00a0\u2002-\u200a\u202f]|&nbsp;)++ ?")
_ITEM_MARK = re.compile(r"[ivx]+|\d+")  # the "i" of "(i)"
_MENTION = re.compile(r" ?(?:[a-z]{2}|[,，、]|的|表明|说明|告诉|给出|中|和|与|可知|可以)")  # "Theorem 2| shows"
_STOP_AFTER_LABEL = re.compile(r"^\s*(?:\*\*[.:]\*\*|[.:：。．—–])?\s*")
_AFFIX = re.compile(r"^(?:my|worked|key)|(?:box|env)$")  # "mytheorem", "workedexample", "examplebox"
_SEPARATORS = re.compile(r"[\s_-]+")
_STOPS = " .:：。．—–-"


class Label(NamedTuple):
    """What a label says."""

    kind: str
    number: str
    name: str
    rest: str = ""  # what follows the label on its line


def _key(name: str) -> str:
    """One spelling for "Guided Practice", "guided-practice" and "\\guidedpractice"."""
    return _SEPARATORS.sub("", name.lower().removeprefix("prf:").strip("\\* .:"))


def parse_kinds(pairs: list[str]) -> dict[str, str]:
    """Read the values of `--kind`."""
    given = {}
    for pair in pairs:
        name, _, kind = pair.rpartition("=")
        kind = kind.strip().lower()
        if not _key(name) or kind not in kinds.CHOICES:
            raise InputError(f"--kind {pair}: write NAME=KIND, where KIND is one of {', '.join(kinds.CHOICES)}.")
        given[name.strip()] = kind
    return given


class Vocabulary:
    """The names of kinds: the usual ones, and those that the user gave."""

    def __init__(self, given: Mapping[str, str] | None = None) -> None:
        self.given = dict(given or {})
        self._given = {_key(name): kind for name, kind in self.given.items()}
        self._met: set[str] = set()
        self._usual = {_key(name): kind for name, kind in (kinds.LABELS | kinds.CONTAINERS).items()}
        names = sorted([*kinds.LABELS, *self.given], key=len, reverse=True)
        words = "|".join(re.escape(name).replace("\\ ", "[ -]") for name in names)
        self._label = re.compile(  # "3.1 Worked Example", "Theorem 2.1", "Lemma B"
            rf"(?:{_NUMBER}\.? )?(?i:(?:key|main|worked|solved|practice) )?"
            rf"(?P<word>(?i:{words}))(?![^\W\d])\.? ?(?P<number>{_NUMBER}|[A-Z]\b(?=[.:]|$))?"
        )

    def given_kind(self, name: str) -> str | None:
        """The kind that `--kind` gives to this name."""
        if not self._given:
            return None
        self._met.add(_key(name))
        return self._given.get(_key(name))

    def unmet(self) -> list[str]:
        """The names of `--kind` that no book has used."""
        return [name for name in self.given if _key(name) not in self._met]

    def kind_of(self, name: str) -> str | None:
        """The kind that an environment, directive or class name stands for."""
        key = _key(name)
        return self.given_kind(name) or self._usual.get(key) or self._usual.get(_AFFIX.sub("", key))

    def identify(self, name: str, title: str, classes: list[str]) -> tuple[str | None, str]:
        """The kind and the name of a box, from what the markup calls it, else its title, else its classes."""
        titled = self.heading_label(title)
        kind = self.given_kind(title) or self.given_kind(name)
        if not kind and name != "note":  # a note's title may say more
            kind = self.kind_of(name)
        if not kind and titled:
            kind = titled.kind
        kind = kind or next(filter(None, map(self.kind_of, classes)), None)
        if titled and titled.kind == kind:
            return kind, titled.name
        return kind, title

    def heading_label(self, title: str) -> Label | None:
        """Read "Theorem 2.1 (Name)" or "Definition: Name". "Definition of rank" is no label."""
        title = _plain_spaces(title).strip("*_ ")
        match = self._label.match(title)
        if not match:
            return None
        kind = self.kind_of(match["word"])
        rest = title[match.end() :].strip("* ")
        set_off = not rest or match["number"] or rest[0] in _STOPS + "(（[" or match[0].rstrip().endswith(".")
        if not kind or not (set_off or kind in (PROOF, SOLUTION, EXERCISES)):
            return None
        rest = rest.strip(_STOPS)
        bracketed = _NAME.fullmatch(rest)
        return Label(kind, match["number"] or "", bracketed[1] if bracketed else rest)

    def run_in_label(self, line: str) -> Label | None:
        """Read the label that opens a line: emphasised, or plain if it has a number or a stop."""
        line = _plain_spaces(line)
        emphasis = _EMPHASIS.match(line)
        if emphasis:
            label = self._emphasised_label(emphasis["inside"], line[emphasis.end() :])
            stopped = emphasis["inside"][-1] in _STOPS or ": " in emphasis["inside"]
        else:
            label = self._plain_label(line)
            stopped = False
        if not label:
            return None
        name = _NAME.match(label.rest)
        if name and not label.name and not _ITEM_MARK.fullmatch(name[1]):
            label = label._replace(name=name[1].strip("*_ "), rest=label.rest[name.end() :])
        if not stopped and _MENTION.match(label.rest) and label.kind not in (PROOF, SOLUTION):
            return None
        return label._replace(rest=_STOP_AFTER_LABEL.sub("", label.rest))

    def _emphasised_label(self, inside: str, rest: str) -> Label | None:
        label = self.heading_label(inside)
        if label:
            return label._replace(rest=rest)
        if inside[-1] not in _STOPS:
            inside += rest[:1]
        named = _NAME_FIRST.fullmatch(inside)
        # "Ohm's law." is a name; "Recall the law." is not.
        if named and (named["word"].istitle() or _POSSESSIVE.match(named["name"])):
            return Label(self.kind_of(named["word"]) or CONCEPT, "", named["name"], rest)
        return None

    def _plain_label(self, line: str) -> Label | None:
        match = self._label.match(line)
        if not match or line[0].islower():
            return None
        after_word = line[match.end("word") : match.end() + 1]
        if not match["number"] and not after_word.startswith((".", ":", "：", " (")):
            return None
        label = self.heading_label(match[0])
        if not label:
            return None
        return label._replace(rest=line[match.end() :])


def _plain_spaces(text: str) -> str:
    return _CODE_OR_ODD_SPACE.sub(lambda match: match[1] or " ", text)
