"""Finds where a question's texts name its options by letter or position. A matrix A or the article is not a letter."""

import re
from dataclasses import dataclass

from builders.errors import Rejected
from builders.quiz.latex import maths_spans, without_maths
from builders.quiz.types import LETTERS, Question

ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth", "ninth", "tenth")
ORDINAL = rf"\b(?:{'|'.join(ORDINALS)}|last|final|1st|2nd|3rd|4th)\b"
AND = r"(?:,? (?:and|or|nor|&) |, ?|/)"
LETTER = r"(?<![\w\\'’°^_-])[A-J](?![\w^_]|['’](?!s)|-\w|\.\w)"
DRESSED = rf"(?:\$?\\(?:text|textbf|boxed)\{{\(?[A-J]\)?\}}\$?|\$[A-J]\$|[*(\"]{{0,3}}{LETTER}[*)\"]{{0,3}}|\([a-j]\))"
NOUN = r"\b(?i:options?|choices?|alternatives?|distractors?|answers?)"
VERDICT = (
    r"[*)]{0,3} (?:is|are) (?:(?:also|both|all|not|the|only|therefore) ){0,3}(?:(?:in)?correct|wrong|right(?![ -]\w))"
)
TRUTH = r" (?:(?:is|are) (?:also |both |all |not )?(?:true|false)|holds|fails)"

AFTER_NOUN = re.compile(
    rf"{NOUN}(\*{{0,2}}(?: is:?| are|:| (?:must|should|would) be)\*{{0,2}})? ({DRESSED}(?:{AND}{DRESSED}){{0,9}})"
)
BY_NUMBER = re.compile(rf"\b(?i:options?) (?:#?[1-9]\b(?![.,/]\d){AND}?|[a-j]\b(?= is|[).,:])){{1,9}}")
BY_POSITION = re.compile(
    rf"{ORDINAL}(?:{AND}(?:the )?{ORDINAL}){{0,9}} (?:options?\b|answer choices?|(?:choice|answer)s?(?={VERDICT}))",
    re.I,
)
UNMOVABLE = re.compile(
    rf"{NOUN} \(?[A-J]\)?(?: ?[-–] ?| to | through )\(?[A-J]\b"
    r"|(?i:\b(?:(?:first|last) (?:two|three|\d)|previous|preceding|next|former|latter|middle) options?\b)"
)
# These name options unless the stem has a list of its own.
BARE_POSITION = re.compile(
    rf"\b[Tt]he {ORDINAL}(?:(?: two| three)?{VERDICT}|(?: two| three)? (?:one|statement)s?(?:{VERDICT}|{TRUTH}))"
)
OWN_LIST = re.compile(r"\bII\b|\(ii\)|\b2[.):] |(?i:statement 2|\b(?:two|three) statements|\bsecond\b)")
COMBINATION = re.compile(
    rf"(?:(?i:both|neither|either|only|all of|none of|statements?) ){{0,2}}"
    rf"{DRESSED}(?:(?:{AND}|,? but not ){DRESSED}){{0,9}}"
    r"(?: only| above| (?:is|are) (?:both |all )?(?:correct|true|false|incorrect))?\.?"
)
LOOSE_COMBINATION = re.compile(
    rf"(?:(?i:both|neither|either|only) )?(?:\(?[a-j1-9]\)?{AND}){{1,9}}\(?[a-j1-9]\)?"
    r"(?: only| above| are (?:both |all )?(?:correct|true))?\.?"
)
POSITIONS = re.compile(
    rf"(?:(?:both|only|of|the) ){{0,3}}{ORDINAL}(?: two| three|{AND}(?:the )?{ORDINAL})"
    r"(?: only| above| answers| choices| are (?:correct|true))?\.?",
    re.I,
)
# Each captures a label too loosely written for all of its fellows to be found and rewritten.
LOOSE_LABEL = re.compile(
    r"\b(?i:ans|answer|option|choice)\b\.?(?: is)?[\s:*-]{1,6}[('‘\"“]?([a-jA-J])"
    r"(?=[)'’\"”*](?!\w)|[.,;](?!\S)|$|\n| because| since| i\.e)"
    rf"|\b[Cc]hoice #?([1-9])\b(?![.,/]\d)|\b(?i:choices|answers?) #?([1-9])(?:{AND}[1-9]){{0,9}}{VERDICT}"
    rf"|(?<!\S)([a-j])\)(?:{AND}[a-j]\)){{0,9}} (?:is|are)\b"
    r"|(?:答案|正解|选项|選項|[故应]选)[是为為はの：:\s（(]{0,4}([A-J])(?![a-zA-Z])|(?<![a-zA-Z])([A-J])(?:选?项|正确|错误)"
)
NONE_ABOVE = re.compile(
    r"(?<=\bnone of the )(?:(?:options|choices|answers) above|above(?: options| choices| answers)?)", re.I
)
ARTICLE = re.compile(
    r"A (?!(?:is|are|and|or|nor|but|has|was|does|only|because|since|as|which|would|can|cannot|also|instead"
    r"|(?:[a-z]+ly )?(?!series|basis|lens)[a-z]+[^\Wsua]s)\b)[\w$*\"(\\]"
)
CLAUSE_START = re.compile(
    r"(?:^|[.;:,!?\n]|\b(?:in|for|while|whereas|but|so|and|or|nor|unlike|only|out|thus|hence|therefore|both|neither"
    r"|leaves|leaving|eliminates|choose|pick|select|not|statements?))[\s*(-]*$",
    re.I,
)
OPERATOR = tuple("=+×·<>≤≥≠∈⊂⊆∩∪|^_→")


@dataclass(frozen=True)
class Reference:
    start: int
    end: int
    option: int


def references(question: Question) -> list[list[Reference]]:
    """For each option and then the explanation, the references in it. Rejects what reordering could falsify."""
    count = len(question.options)
    for text in question.question, *question.options, question.explanation:
        if found := UNMOVABLE.search(text):
            raise _order_dependent(found[0])
    if found := re.search(rf"\b[Oo]ptions? \(?{LETTER}", question.question):
        raise _order_dependent(found[0])
    if (found := BARE_POSITION.search(question.explanation)) and not OWN_LIST.search(question.question):
        raise _order_dependent(found[0])
    listed = {label[1] for label in re.finditer(r"\b[A-Ja-j][.):、]\s*+(?=(.{1,20}))", question.question)}
    if all(any(text.startswith(option[:20]) for text in listed) for option in question.options) and len(listed) > 1:
        raise Rejected("order_dependent", "the question lists its options under letters of its own")
    in_options = [_in_option(question, own) for own in range(count)]
    names = "\n".join(
        [question.question, *(o for o, refs in zip(question.options, in_options, strict=True) if not refs)]
    )
    in_explanation = _in_explanation(question, names, any(in_options))
    _check_loose_labels(question, {reference.start for reference in in_explanation})
    return [*in_options, in_explanation]


def _check_loose_labels(question: Question, followed: set[int]) -> None:
    text, values = question.explanation, {option.strip("$.()'\" ") for option in question.options}
    brackets = {at for span in re.finditer(r"\([^()]*+\)", text.replace("[", "(")) for at in range(*span.span())}
    for match in LOOSE_LABEL.finditer(without_maths(text)):
        group = match.lastindex or 0
        name, at = match[group], match.start(group)
        is_the_stems = f"{name})" in question.question or f"choice {name}" in question.question.lower()
        is_a_pair = at == match.start() and at in brackets  # as in "(a, b) is open"
        is_a_value = name in values and not match[2]
        is_a_label = name.isdigit() or LETTERS.index(name.upper()) < len(question.options)
        if is_a_label and not (at in followed or is_the_stems or is_a_pair or is_a_value):
            raise _order_dependent(match[0])


def _names_options_loosely(question: Question, own: int) -> bool:
    """Whether the option is like "a and b", "Both 1 and 2" or "The first two", with nothing else for it to mean."""
    text, stem = question.options[own], question.question
    others = [option for option in question.options if not LOOSE_COMBINATION.fullmatch(option)]
    if POSITIONS.fullmatch(text):
        return not OWN_LIST.search(stem) and sum(bool(re.search(ORDINAL, option, re.I)) for option in others) == 1
    if not LOOSE_COMBINATION.fullmatch(text) or COMBINATION.fullmatch(text) or len(others) < 2:
        return False
    named = set(re.findall(r"\b[a-j1-9]\b", text))
    places = {int(name) - 1 if name.isdigit() else LETTERS.index(name.upper()) for name in named}
    in_use = re.findall(r"(?<![a-zA-Z\\'/^\d])(?<!\d\.)[a-j1-9](?![a-z\d/]|\.\d)", "\n".join([stem, *others]))
    among_numbers = text[0].isdigit() and any(re.search(r"\d", option) for option in others)
    is_a_value = "/" in text or among_numbers or named <= set(in_use)
    return not is_a_value and own not in places and max(places) < len(question.options)


def _order_dependent(words: str) -> Rejected:
    return Rejected("order_dependent", f"{words!r} may name options in a way that cannot follow a new order")


def _letters(text: str, start: int, end: int) -> list[Reference]:
    found = re.compile(rf"{LETTER}|(?<=\()[a-j](?=\))").finditer(text, start, end)
    return [Reference(*letter.span(), LETTERS.index(letter[0].upper())) for letter in found]


def _names(text: str) -> set[str]:
    """The capitals that the text uses as names of things."""
    found = re.finditer(r"(?<![a-zA-Z\\])[A-J](?![a-z])|(?<=[A-Z])[A-J](?![a-z])", text)
    return {letter[0] for letter in found if not _is_article(text, letter.start())}


def _is_article(text: str, at: int) -> bool:
    return bool(ARTICLE.match(text, at)) and text[max(0, at - 6) : at].rstrip(' *"(')[-1:] in ".:;!?\n"


def _explicit(text: str, question: Question) -> list[Reference]:
    """References that come with a word such as "option"."""
    if not re.search("option|choice|answer|alternative|distractor|boxed", text.lower()):
        return []
    found, count = [], len(question.options)
    texts = {option.strip("$. ") for option in question.options}
    for match in AFTER_NOUN.finditer(text):
        letters = _letters(text, *match.span(2))
        if match[1] and (_is_article(text, match.start(2)) or text[match.end() :][:3].lstrip().startswith(OPERATOR)):
            continue
        for letter in letters:
            name, in_maths = text[letter.start], text[letter.start - 1] == "$"
            is_a_value = name in texts or (in_maths and name in _names(question.question))
            if not (is_a_value and (match[1] or (in_maths and name in texts))):
                found.append(letter)
            elif not in_maths and name == question.answer != question.options[question.key].strip("$. "):
                raise _order_dependent(match[0])
    for match in re.finditer(r"\\boxed\{(?:\\text\{)?([A-J])\}", text):
        found += [] if match[1] in texts else _letters(text, *match.span(1))
    for match in (*BY_NUMBER.finditer(text), *BY_POSITION.finditer(text)):
        if match[0].lower().strip(" ,") in question.question.lower():  # the stem's own "option 1"
            continue
        for word in re.compile(rf"{ORDINAL}|\b[1-9a-j]\b", re.I).finditer(text, *match.span()):
            name = word[0].lower()
            places = {"last": count - 1, "final": count - 1} | {n: i for i, n in enumerate(ORDINALS)}
            place = int(name[0]) - 1 if name[0].isdigit() else places.get(name, LETTERS.lower().find(name))
            found.append(Reference(*word.span(), place))
    return [reference for reference in found if reference.option < count]


def _in_option(question: Question, own: int) -> list[Reference]:
    text = question.options[own]
    if re.search(r"(?i)\b(?:both|neither|either|any|one|two|some) of the (?:above|below)\b|\bnone of the below", text):
        raise _order_dependent(text)
    if _names_options_loosely(question, own):
        raise _order_dependent(text)
    if found := _explicit(text, question):
        return sorted(set(found), key=lambda reference: reference.start)
    if (compared := re.search(rf"[Ss]ame as ({LETTER})", text)) and compared[1] not in _names(question.question):
        raise _order_dependent(text)
    letters = _letters(text, 0, len(text))
    is_combination = COMBINATION.fullmatch(text) or re.match(rf"Both {LETTER} and {LETTER}[,;]", text)
    if not is_combination or "$" in text or len(text.strip("(). ")) == 1:
        return []
    plain_options = [option for option in question.options if not COMBINATION.fullmatch(option)]
    if len(plain_options) < 2 or any(r.option == own or r.option >= len(question.options) for r in letters):
        return []  # they name things in the stem, such as sets or blood groups
    named = {text[letter.start] for letter in letters}
    if all(f"({name})" in question.question for name in named):
        return []
    if named <= _names(question.question):
        if all(re.fullmatch(rf"\W?{LETTERS[r.option]}\W?", question.options[r.option]) for r in letters):
            return []
        raise _order_dependent(text)
    return letters


def _in_explanation(question: Question, given: str, options_use_letters: bool) -> list[Reference]:
    text = question.explanation
    found = {reference.start: reference for reference in _explicit(text, question)}
    prose = without_maths(text)
    letters = [letter for letter in _letters(prose, 0, len(prose)) if not _is_article(prose, letter.start)]
    if not letters:
        return [found[at] for at in sorted(found)]
    bare = []
    names = _names(" ".join([given, *(text[start:end] for start, end in maths_spans(text)[0])]))
    for letter in letters:
        at, name = letter.start, text[letter.start]
        before, after = prose[max(0, at - 16) : at], prose[at + 1 : at + 60]
        if at in found or letter.option >= len(question.options):
            continue
        judged = re.match(rf"\)?(?:{AND}{DRESSED}){{0,9}}{VERDICT}", after)
        bracketed = name.isupper() and re.search(r"(?:^|[\s*])\($", before) and after[:1] == ")"
        if name not in names and name.isupper():  # "A is true" may be said of a proposition or an event A
            judged = judged or re.match(rf"(?:{AND}{LETTER}){{0,9}}(?:{TRUTH}| (?:in)?correctly)", after)
        is_operand = before.rstrip(" (").endswith(OPERATOR) or after.lstrip(" )").startswith(OPERATOR)
        if is_operand or re.match(r" is (?:an?|the|any) (?:\w+ )?constant\b(?! \w+(?<!of)\b)", after):
            names.add(name)
        elif judged and name.isupper() and name in _names(without_maths(question.question)):
            if CLAUSE_START.search(before) and name not in [option.split()[-1] for option in question.options]:
                raise _order_dependent(name + judged[0])
        elif judged and f"({name})" not in question.question:
            found[at] = letter
        elif bracketed or (name.isupper() and CLAUSE_START.search(before)):
            opens_a_line = re.search(r"(?:^|\n)[\s*-]*$", before) and after[:1] in ".):"
            bare.append((letter, bool(bracketed or opens_a_line)))
        elif re.search(r"\b(?:is|are|than|from|with|as|like|of|to) $", before) and name.isupper():
            bare.append((letter, False))
        else:
            names.add(name)  # as in "vitamin C" or "let B be"
    plain_names = _names(without_maths(given))
    for letter, is_label in bare:
        name = text[letter.start]
        looks_like_an_option = is_label or found or options_use_letters
        if name not in names and looks_like_an_option:
            found[letter.start] = letter
        elif name not in names or (name not in plain_names and looks_like_an_option):
            raise _order_dependent(text[letter.start : letter.start + 30])
    return [found[at] for at in sorted(found)]
