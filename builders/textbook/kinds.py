"""The names that books give their statements, and the labels that open one in running text."""

import re
from typing import NamedTuple

from builders.textbook.types import EXAMPLE, EXERCISE

CONCEPTS = ("definition", "theorem", "proposition", "lemma", "corollary", "concept")
PROOF, REMARK, SOLUTION, EXERCISES = "proof", "remark", "solution", "exercises"

_NAMES = {
    "definition": "definition definitions defn defi def dfn définition definición 定义 定義",
    "theorem": "theorem thm theo thrm théorème teorema satz 定理",
    "proposition": "proposition prop prp propn claim proposición 命题 命題",
    "lemma": "lemma lem lemm lemme lema 引理",
    "corollary": "corollary cor coro corol corollaire corolario korollar 推论 推論",
    "concept": "concept axiom postulate property law principle fact 公理 定律 原理 性质",
    EXAMPLE: "example examples ex exa exm exmp exam expl eg exemple ejemplo beispiel 例 例题 例題 例子",
    EXERCISE: "exercise exer exc exr exo xca problem prob exercice ejercicio aufgabe 习题 習題 练习 練習 问题",
    EXERCISES: "exercises problems problemset exercices ejercicios aufgaben",
    PROOF: "proof pf tudproof démonstration preuve demostración beweis 证明 證明 证",
    SOLUTION: "solution sol soln answer lösung 解 解答",
    REMARK: "remark remarks rem rmk note remarque bemerkung 注 注记 註",
}
KINDS = {name: kind for kind, names in _NAMES.items() for name in names.split()}

_NUMBER = r"(?:[A-Z]\.?|[IVX]{1,5}\.)?\d{1,4}(?:[.\-–]\d{1,4}){0,4}[a-z]?(?![a-z\d])"
_WORD = "|".join(sorted(KINDS, key=len, reverse=True))
_LABEL = re.compile(
    rf"(?:{_NUMBER}\.? )?(?i:(?:key|main|worked|solved|practice) )?"
    rf"(?P<word>(?i:{_WORD}))(?![^\W\d])\.? ?(?P<number>{_NUMBER}|[A-Z]\b(?=[.:]|$))?"
)
_EMPHASIS = re.compile(r"(\*{1,3}|_{1,3})(?P<inside>[^\s*_].{0,200}?)\1")
_NAME = re.compile(r" ?[*_]{0,2}[(（\[【]((?:[^()（）\[\]【】]|\([^()]{0,60}\)){2,150})[)）\]】][*_]{0,2}")
_NAME_FIRST = re.compile(
    r"((?!Proof|Using|Applying|Rule of)(?:[A-Z](?:(?! of the )[\w'’ –-]){2,60} )?"
    r"((?i:theorem|lemma|law|principle|axiom|postulate)|(?<= )[Rr]ule)(?: of [\w'’ –-]{2,60})?)[.:]"
)
_ODD_SPACE = re.compile(r"(`[^`]*+`)| ?(?:[\u00a0\u2002-\u200a\u202f]|&nbsp;)++ ?")
_ITEM_MARK = re.compile(r"[ivx]+|\d+")
# "Theorem 2 shows" mentions a statement without making one.
_MENTION = re.compile(r" ?(?:[a-z]{2}|[,，、]|的|表明|说明|告诉|给出|中|和|与|可知|可以)")
_STOPS = " .:：。．—–-"


class Label(NamedTuple):
    kind: str
    number: str
    name: str
    rest: str  # what follows the label on its line


def kind_of(name: str) -> str | None:
    """The kind that an environment, directive or class name stands for."""
    name = name.lower().removeprefix("prf:").strip("* .")
    return KINDS.get(name) or KINDS.get(re.sub(r"^my|(?:box|env)$", "", name))


def _plain_spaces(text: str) -> str:
    return _ODD_SPACE.sub(lambda match: match[1] or " ", text)


def heading_label(title: str) -> Label | None:
    """Read "Theorem 2.1 (Name)" or "Definition: Name"; "Definition of rank" is no label."""
    title = _plain_spaces(title).strip("*_ ")
    if not (match := _LABEL.match(title)):
        return None
    kind, rest = KINDS.get(match["word"].lower()), title[match.end() :].strip("* ")
    plain = rest and not match["number"] and rest[0] not in _STOPS + "(（[" and not match[0].rstrip().endswith(".")
    if not kind or (plain and kind not in (PROOF, SOLUTION, EXERCISES)):
        return None
    rest = rest.strip(_STOPS)
    name = _NAME.fullmatch(rest)
    return Label(kind, match["number"] or "", name[1] if name else rest, "")


def run_in_label(line: str) -> Label | None:
    """Read the label that opens a line: emphasised, or plain if it has a number or a stop."""
    line = _plain_spaces(line)
    if emphasis := _EMPHASIS.match(line):
        label, rest = heading_label(emphasis["inside"]), line[emphasis.end() :]
        stopped = emphasis["inside"][-1] in _STOPS
        if not label and (named := _NAME_FIRST.fullmatch(emphasis["inside"] + rest[: not stopped])):
            # "Ohm's law." is a name; "Recall the law." is not.
            is_name = named[2].istitle() or re.match(r"\S+['’]s? ", named[1])
            label = Label(kind_of(named[2]) or "concept", "", named[1], "") if is_name else None
        stopped = stopped or ": " in emphasis["inside"]
    elif (match := _LABEL.match(line)) and not line[0].islower():
        label, rest = heading_label(match[0]), line[match.end() :]
        stopped = False
        if not match["number"] and not line[match.end("word") : match.end() + 1].startswith((*".:：", " (")):
            return None
    else:
        return None
    if not label:
        return None
    name = _NAME.match(rest)
    if name and not label.name and not _ITEM_MARK.fullmatch(name[1]):
        label, rest = label._replace(name=name[1].strip("*_ ")), rest[name.end() :]
    if not stopped and _MENTION.match(rest) and label.kind not in (PROOF, SOLUTION):
        return None
    return label._replace(rest=re.sub(r"^\s*(?:\*\*[.:]\*\*|[.:：。．—–])?\s*", "", rest))
