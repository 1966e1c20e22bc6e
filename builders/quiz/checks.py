"""The checks on a question that need no model. Each rejects only when it is sure."""

import re
from collections.abc import Iterator
from itertools import chain, combinations
from typing import Any

from builders.errors import Rejected
from builders.quiz.explanation import NEGATIVE_STEM, THOUSANDS, check_arithmetic, check_conclusion
from builders.quiz.latex import canonical, latex_fault, plain, without_maths
from builders.quiz.maths import Letters, equal, value
from builders.quiz.references import OWN_LIST, references
from builders.quiz.types import LETTERS, Question

ALL_OF_THEM = re.compile(
    r"\W*all (?:three |four )?(?:of )?(?:the )?(?:above|these|them|other|previous|preceding|listed|given|options)"
    r"(?: options| choices| answers| statements)?(?: above)?(?: are (?:correct|true|valid))?\W*$"
    r"|\W*all (?:of )?the above(?![\w-])",
    re.I,
)
ALL_CORRECT = re.compile(r"all (?:(?:three|four|the|answers|choices|statements) ){0,2}are (?:correct|true)\W*$", re.I)
SOURCE = (
    r"(?:authors? of (?:the|this) )?"
    r"(?:(?:learning|reading|course|study|source|given|provided|above|preceding|previous) ){0,2}"
    r"(?:materials?|text|textbook|passage|chapter|section|lecture|lesson|notes|excerpt|book|reading|author)"
)
PHRASE_END = r"(?=\s*+(?:[,.?:;)]|$)| (?:above|provided|given|is|are|what|which|how|why|to|for|as|about|on)\b)"
POINTS_AT_SOURCE = re.compile(
    r"\b(?:according to|based on|as per|(?:discussed|described|stated|defined|mentioned|given|presented|introduced"
    rf"|shown|explained|provided|listed|covered|proved|outlined) (?:in|by)) (?:the|this|our) "
    rf"(?:{SOURCE}|concept){PHRASE_END}"
    r"|\b(?:in|from) (?:the|this) (?:textbook|passage|chapter|lecture|lesson|excerpt|learning material|text)"
    rf"{PHRASE_END}|\b(?:the|this) {SOURCE} (?:say|state|describe|define|mention|discuss|call|explain)s?\b"
    r"|\b(?:discussed|mentioned|introduced|seen|proved) (?:earlier|previously|in class)"
    r"|\bprevious (?:question|exercise)|\b(?:the|this) concept (?:text|provided|described)\b",
    re.I,
)
PICTURE = "(?:figure|diagram|table|graph|chart|picture|image|example)"
# Later in a stem these may point at the stem's own first sentence.
POINTS_BACK = re.compile(
    r"\b(?:(?:stated|described|defined|shown|discussed|given) above|this (?:section|chapter)|in the (?:figure|diagram)"
    rf"|the (?:{PICTURE} above|above {PICTURE})|refer(?:ring)? to the (?:figure|diagram)"
    r"|according to the (?:(?:given|provided|above) \w+|theorem|lemma|corollary|proposition|concept))(?=\s*+[,.?])",
    re.I,
)
GIVEN_OBJECT = re.compile(
    r"\b(?i:of|in|for|from) the (?:given (?:matrix|vector|equation|function|system|set|graph)|(?:worked )?example)"
    r"(?=\s*+[,?])"
)
LEGAL = re.compile(r"\b(?:Act|Code|Constitution)\b|(?i:bankrupt|\b(?:statut|court|legal|tax(?:es)?\b|debtor|creditor))")
# Where a dollar sign is code, not the start of maths.
SHELL = re.compile(
    r"\b(?:bash|zsh|posix|perl|php|powershell|makefile|regex|(?:unix|linux) shell"
    r"|shell (?:script|variable|command)s?)\b|^\$[?!#@*]$|(?<!\S)\$[?!#@] [a-z]{2}",
    re.I,
)
NUMBERED_RESULT = re.compile(
    r"\b(?:(?:Theorem|Lemma|Corollary|Proposition|Property|Definition|Example|Exercise|Section|Chapter|Figure|Table)"
    r" \(?\d++(?:\.\d+)*+\)?|(?i:theorem|lemma|equation|formula) \(?\d++(?:\.\d+)++\)?(?=[,?]| [a-z]{2}))"
)
STATED_OR_CITED = re.compile(r"\**:|\.\*\*|,? (?:which )?(?:states|says)(?: that|:)| \(|-\w| of (?:the )?[A-Z]")
ABOUT_FORM = re.compile(
    r"(?<!quadratic )(?<!linear )\bforms?\b(?! an? )|simplif|simplest|factor(?:ed|i[sz]|ing|\b(?! of))|expan[ds]"
    r"|lowest terms|reduced|notation|writ(?:e|ten|ing)|express(?:ed|es)?\b|\bas an? |rationali[sz]"
    r"|\b(?:law|property|axiom|identity(?! matrix))\b|commut|associati|distributi|significant|decimal|precis"
    r"|improper|mixed number|denominator|numerator|complet\w+ the square|partial fraction|permutation|cycle|decompos"
    r"|\b(?:step|set.?up|calculation|computation|method|(?<!many )way|syntax|literal|string|version)s?\b|scending"
    r"|\b(?:python|java(?:script)?|ruby|sql|programming|data type|releases?|firmware|time signatures?|waltz|jig"
    r"|music(?:al)?|rhythm|(?:which|what|compound|duple|triple) met(?:er|re))\b|\bc(?:\+\+|#)|\d ?// ?\d|```"
    r"|\bwhich (?:\w+ ){0,4}(?:shows|illustrates|is an? (?:fraction|percentage|product|sum|power|\w+nomial))\b",
    re.I,
)
NON_COMMUTING = re.compile(
    r"matrices|group|\bring|quaternion|operator|\bmaps?\b|mapping|compos|algebra\b|\bwords?\b|language", re.I
)
LEANS_ON_OPTIONS = re.compile(
    r"\b(?:which|following|below|these|select|choose|pick|except|true|false|(?:in)?correct(?:ly)?|wrong|holds?"
    r"|statements?|options?|odd one|an example)\b",
    re.I,
)


def check(question: Question) -> None:
    """Raise `Rejected` for the first fault found."""
    options = question.options
    if not 2 <= len(options) <= len(LETTERS):
        raise Rejected("malformed", f"{len(options)} options, where 2 to {len(LETTERS)} are needed")
    if not all(text.strip() for text in (question.question, *options)):
        raise Rejected("malformed", "the question or an option is empty")
    is_shell = any(map(SHELL.search, (question.question, *options)))
    spellings = options if is_shell else _spellings(question)
    for (a, first), (b, second) in combinations(zip(LETTERS, spellings, strict=False), 2):
        if first == second:
            raise Rejected("identical_options", f"options {a} and {b} are the same")
    if question.answer not in list(LETTERS[: len(options)]):
        raise Rejected("bad_key", f"the key {question.answer!r} is not exactly one option")
    for text in question.question, *options, question.explanation:
        if fault := latex_fault(text.replace("$", "") if is_shell else text):
            raise Rejected("broken_latex", fault)
    if pointer := next(_pointers(question), None):
        raise Rejected("not_standalone", f"{pointer[0]!r} points to text that the question does not show")
    loose = () if OWN_LIST.search(question.question) else filter(ALL_CORRECT.match, options)
    if giveaway := next(chain(filter(ALL_OF_THEM.match, options), loose), None):
        raise Rejected("giveaway", f"an option such as {giveaway!r} is nearly always the key")
    _check_options_differ(question)
    *in_options, in_explanation = references(question)
    for option, named in zip(options, in_options, strict=True):
        if len(named) == len(options) - 1 > 2 and not re.search(r"(?i)\b(?:none|neither|not|or)\b", option):
            raise Rejected("giveaway", f'{option!r} amounts to "all of the above"')
    check_arithmetic(question, in_explanation)
    if not in_options[question.key]:  # under the key "Both A and B", A is rightly called correct
        check_conclusion(question, in_explanation)


def duplicate_keys(question: Question) -> list[str]:
    """Two questions are duplicates if they share a key. Layout, LaTeX spelling and the case of prose do not count."""
    stem = canonical(question.question)
    if not LEANS_ON_OPTIONS.search(question.question):
        return [stem]
    options = [canonical(option) for option in question.options]
    return [f"{stem}\n{options[question.key]}", "\n".join([stem, *sorted(options)])]


def _spellings(question: Question) -> list[str]:
    if re.search(
        r"(?i)capital|case\b(?<!the case)|punctuat|spell|spac(?:ing|es in)|output|print|python|latex", question.question
    ):
        return list(question.options)
    return [canonical(option) for option in question.options]


def _pointers(question: Question) -> Iterator[re.Match[str]]:
    """Words that point to text which the question does not show."""
    stem = question.question
    if not re.search(r"(?i)(?:following|this) (?:passage|text|excerpt)[^.?]{0,30}[:\n]|[\"“][^\"“”]{60,}[\"”]", stem):
        for text in stem, *question.options:
            yield from POINTS_AT_SOURCE.finditer(text)
    yield from POINTS_BACK.finditer(re.split(r"(?<=[.:])\s|\n", stem, maxsplit=1)[0])
    if not re.search(r"[$\\\d:=\"“`\n]|[.?] | '", stem):  # one sentence of plain words gives nothing
        yield from GIVEN_OBJECT.finditer(stem)
    stated, is_legal = set(), LEGAL.search(stem)
    for found in NUMBERED_RESULT.finditer(without_maths(stem)):
        is_law = is_legal and re.fullmatch(r"(?:Section|Chapter|Proposition) \d+", found[0])
        if is_law or STATED_OR_CITED.match(stem, found.end()):
            stated.add(found[0])
        elif found[0] not in stated and not stem.endswith(("'s ", "’s "), 0, found.start()):
            yield found


def _check_options_differ(question: Question) -> None:
    sides = [plain(option).rpartition("=")[2] for option in question.options]
    has_operators = any(
        re.search(r"(?<![\\a-zA-Z])[fgh]+(?![a-z])|[A-Z]|\\(?:sigma|tau|rho|varphi|phi|psi)", s) for s in sides
    )
    has_matrix = any(r"\begin" in side for side in sides)
    ordered = has_operators or (NON_COMMUTING.search(question.question) and not has_matrix)
    meanings = [_meaning(option, "ordered" if ordered else "commuting") for option in question.options]
    readable = [(letter, *meaning) for letter, meaning in zip(LETTERS, meanings, strict=False) if meaning]
    for (a, frame, first), (b, other_frame, second) in combinations(readable, 2):
        if frame == other_frame and equal(first, second) and not ABOUT_FORM.search(question.question):
            odd_one_out = NEGATIVE_STEM.search(question.question) or re.search("differ|odd one|n't", question.question)
            if question.answer in (a, b) or not odd_one_out:
                raise Rejected("equal_options", f"options {a} and {b} are mathematically equal")


def _meaning(option: str, letters: Letters) -> tuple[tuple[object, ...], Any] | None:
    """What surrounds the option's value (as in "x = … metres"), and that value."""
    option = option.strip().removesuffix(".")
    unit = re.search(r"(?<=[\d$]) [a-z]{2}[a-z ]{0,20}$", option)
    option = option[: unit.start()] if unit else option
    # Words are no products, 1-2 is a range, 2 × 3 is a size, and two determinants of one value still differ.
    if re.search(r"(?<![\\a-zA-Z{])[a-zA-Z]{2}|\d[-–]\d", without_maths(option)):
        return None
    name, _, expression = plain(option).rpartition("=")
    if re.search(r"\\times(?!\s*10\s*\^)|vmatrix|\d\s*x\s*\d", expression) or (
        re.search(r"\\cdot|\*", expression) and len(set(re.findall(r"(?<![\\a-z])[uvw]\b", expression))) > 1
    ):
        return None
    if re.fullmatch(r"[\s\d.,]++(?:\\?%\s*)?", expression):
        expression = re.sub(r"\\?%", "/100", THOUSANDS.sub("", expression))
    if members := re.fullmatch(r"\s*+\\\{([-\d\s,]*+)\\\}\s*", expression):  # a set of whole numbers
        name, expression = f"{name} set", f"({','.join(sorted(members[1].replace(' ', '').split(',')))})"
    result = value(expression, letters)
    return None if result is None else ((canonical(name), unit and unit[0], r"\begin" in expression), result)
