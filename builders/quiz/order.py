"""Reorders a question's options, where that is sure to leave all of its texts true.

Explicit references follow their options. Anything else that may name an option by its letter or its place is a
doubt, and a question with a doubt keeps its order.
"""

import random
import re
from collections.abc import Sequence
from dataclasses import replace

from builders.quiz.latex import prose_of, words_of
from builders.quiz.references import COMBINATION, Reference, capitals, in_explanation, in_option, names_in
from builders.quiz.types import LETTERS, Question

PLACES = "first second third fourth fifth last 1st 2nd 3rd 4th 5th previous preceding next former latter middle"
ORDINAL = f"(?:{'|'.join(PLACES.split())})"
OPTION_WORDS = ("option", "choice", "answer", "alternative", "distractor")
OPTION = f"(?:{'|'.join(OPTION_WORDS)})s?"
# These are searched for in lower-case text.
BY_PLACE = re.compile(rf"\b(?:{ORDINAL} (?:\w+ ){{0,2}}{OPTION}|final (?:option|choice))\b")  # "the last two options"
BY_LABEL = re.compile(rf"\b{OPTION} ?[#(]?(?:[1-9b-j]|iv|i+|a(?! \w))\b(?![.,/]\d)")  # "option 2", "choice b"
BY_PLACE_ALONE = re.compile(
    rf"\bthe {ORDINAL}(?: (?:one|two|three|statements?))?(?: is| are|[.,]|$)"
)  # "the second is"
ONLY_PLACES = re.compile(  # "the first two", "both first and second", "the former"
    rf"(?:(?:both|only|of|the) )*{ORDINAL}(?: two| three|,? (?:and|or) (?:the )?{ORDINAL}|(?<=former)|(?<=latter))"
    r"(?: only| above| are (?:correct|true))?\.?"
)
ABOVE = re.compile(rf"\b(?:the|{OPTION}|all|both|none|two|three) (?:above|below|foregoing|preceding)\b")
SMALL_LETTER = re.compile(r"(?<![\w'’.\\/-])(?:[b-j](?![\w'’/-]|\.\w)|a(?=[).,]|$| (?:is|and|or)\b))|'[a-j]'")  # "b)"
BRACKETED_NUMBER = re.compile(r"(?<![\w)])\((?:[1-9]|i{2,3}|iv)\)")  # "hence (1) is right", but not "f(1)"
NUMBER_AS_ANSWER = re.compile(r"\banswer(?: is:?| ?:) ([1-9])\b(?![.,/]\d)")  # "the answer is 2"

# A list of the stem's own, "A. Mercury B. Venus"; but not "P(A)". The letter comes first for speed.
FIRST_ITEM = re.compile(r"(?:A[.):、]|a\))(?<![^\s(]..)(?<!\S\(..)")
SECOND_ITEM = re.compile(r"(?:B[.):、]|b\))(?<![^\s(]..)(?<!\S\(..)")
OPTION_A = re.compile(rf"\b(?i:{OPTION}) A\b")
LETTER_AS_TEXT = re.compile(r"\\(?:boxed|text|textbf)\{\(?([A-J])\b")  # "\textbf{(B) 2}"
MAYBE_AN_ARTICLE = re.compile(r'(?:(?<=: )A [(*"]*|\bA \()')  # ": A red", "A (red)"
NEARBY = 30  # characters that hold the next word
WORD_BEFORE = re.compile(r"[A-Za-z]{4,} $")
JOINED = re.compile(  # "a and b", "Nether A nor B", "Both 1 and 2"
    r"(?<![\w.-])(?:[a-j]\)?(?:,? (?:and|or|nor|&) |\s?[,&+/]\s?)\(?[a-j]|[1-9]\)?,? (?:and|or|nor|&) \(?[1-9])"
    r"\)?(?: only| above| both| (?:is|are) .*|, .*)?\.?$"
)
# A letter in an option is a name if a noun goes with it, as in "vitamin C" and "B cells".
GRAMMAR_WORDS = "both either neither only and or nor but not except as of than in is are all statement statements"
NO_NOUNS = {"", *GRAMMAR_WORDS.split()}
WORD = re.compile(r"[a-z]{2,}")
CLUES = {*"bcdefghij23456789", *PLACES.split(), "above", "below", "foregoing"}  # words of an option in doubt
NONE_OF_THE_ABOVE = re.compile(
    r"(?<=\bnone of the )(?:(?:options|choices|answers) above|above(?: options| choices| answers)?)", re.I
)


def can_reorder(question: Question) -> bool:
    if _stem_has_doubt(question.question):
        return False
    if _has_clue(question.options) and any(_option_has_doubt(question, own) for own in range(len(question.options))):
        return False
    return not _explanation_has_doubt(question)


def shuffled_order(question: Question, seed: str) -> list[int]:
    """An order for `reorder`. Journalled prompts depend on it. A question that cannot be reordered gets its own."""
    order = list(range(len(question.options)))
    if can_reorder(question):
        random.Random(seed).shuffle(order)
    return order


def reorder(question: Question, order: Sequence[int]) -> Question:
    """New position i holds old option `order[i]`. The key follows, as do the letters in the texts."""
    unchanged = list(range(len(question.options)))
    if sorted(order) != unchanged:
        raise ValueError(f"{order} is not an order of {len(question.options)} options")
    if not can_reorder(question):
        if list(order) != unchanged:
            raise ValueError("these options must keep their order")
        return question
    return reorder_unchecked(question, order)


def reorder_unchecked(question: Question, order: Sequence[int]) -> Question:
    """For a question that has passed `can_reorder`, which takes most of the time."""
    options = tuple(_moved_option(question, old, order) for old in order)
    found = in_explanation(question)
    explanation = _relettered(question.explanation, found, [order.index(it.option) for it in found])
    if NONE_OF_THE_ABOVE.search(question.options[-1]):
        explanation = NONE_OF_THE_ABOVE.sub("other options", explanation)
    return replace(question, options=options, answer=LETTERS[order.index(question.key)], explanation=explanation)


def _moved_option(question: Question, old: int, order: Sequence[int]) -> str:
    text = question.options[old]
    found = in_option(question, old)
    places = sorted(order.index(it.option) for it in found)  # "Both C and A" would show that the options had moved
    text = _relettered(text, found, places)
    if old == len(order) - 1:
        return NONE_OF_THE_ABOVE.sub("other options", text)
    return text


def _relettered(text: str, found: list[Reference], places: list[int]) -> str:
    if not found:
        return text
    characters = list(text)
    for reference, place in zip(found, places, strict=True):
        letter = LETTERS[place]
        characters[reference.at] = letter.lower() if text[reference.at].islower() else letter
    return "".join(characters)


def _names_an_option(prose: str) -> bool:
    lower_case = prose.lower()
    if not any(word in lower_case for word in OPTION_WORDS):
        return False
    return bool(BY_PLACE.search(lower_case) or BY_LABEL.search(lower_case) or OPTION_A.search(prose))


def _has_clue(options: tuple[str, ...]) -> bool:
    """Few questions have, and this saves the others the search."""
    text = " ".join(options)
    return bool(words_of(text) & CLUES or capitals(text) or _names_an_option(text))


def _stem_has_doubt(stem: str) -> bool:
    prose = prose_of(stem)
    if SECOND_ITEM.search(prose) and FIRST_ITEM.search(prose):
        return True
    return _names_an_option(prose)


def _option_has_doubt(question: Question, own: int) -> bool:
    text = question.options[own]
    if in_option(question, own):
        return False
    if own == len(question.options) - 1:
        text = NONE_OF_THE_ABOVE.sub("", text)
    prose = prose_of(text)
    lower_case = prose.lower()
    if _names_an_option(prose) or ABOVE.search(lower_case) or JOINED.search(lower_case):
        return True
    if ONLY_PLACES.fullmatch(lower_case):
        return True
    loose = {it[0] for it in capitals(prose) if it[0] in question.letters and not _has_noun(prose, it.start())}
    if not loose or len(prose) == 1:  # the blood group A
        return False
    return bool(COMBINATION.fullmatch(text) or loose - names_in(question.question))


def _has_noun(text: str, at: int) -> bool:
    before = text[max(0, at - NEARBY) : at].lower().split()[-1:]
    after = text[at + 1 : at + NEARBY].lower().lstrip("-").split()[:1]
    return any(WORD.match(word) and word.strip(".,") not in NO_NOUNS for word in before or after)


def _explanation_has_doubt(question: Question) -> bool:
    if not question.explanation:
        return False
    found = in_explanation(question)
    if not all(reference.sure for reference in found):
        return True
    followed = {reference.at for reference in found}
    if any(it.start(1) not in followed for it in LETTER_AS_TEXT.finditer(question.explanation)):
        return True
    if any(it.start() not in followed for it in _first_option_with_its_letter(question)):
        return True
    prose = prose_of(question.explanation)
    letters = [it for it in capitals(prose) if it[0] in question.letters and it.start() not in followed]
    if not all(_is_named_in(question, prose, letter.start()) for letter in letters):
        return True
    if _may_number_the_options(question, prose.lower()):
        return True
    rest = _blanked(prose, followed)
    if any(letter[0].strip("'").upper() in question.letters for letter in SMALL_LETTER.finditer(rest)):
        return True
    return _names_an_option(rest) or bool(BY_PLACE_ALONE.search(rest.lower()))


def _may_number_the_options(question: Question, prose: str) -> bool:
    """A number that the question itself has is one of its statements, or a value."""
    own = " ".join([question.question, *question.options]).lower()
    if any(label not in own for label in BRACKETED_NUMBER.findall(prose)):
        return True
    return any(number not in question.options[question.key] for number in NUMBER_AS_ANSWER.findall(prose))


def _first_option_with_its_letter(question: Question) -> list[re.Match[str]]:
    """In "Ans: A (red)", the A would pass for the article."""
    found = MAYBE_AN_ARTICLE.finditer(question.explanation)
    text = question.options[0].lower()
    return [it for it in found if question.explanation[it.end() :].lower().startswith(text)]


def _blanked(text: str, places: set[int]) -> str:
    characters = list(text)
    for at in places:
        characters[at] = "_"
    return "".join(characters)


def _is_named_in(question: Question, prose: str, at: int) -> bool:
    """Whether the question has this letter after the same word, as in "Firm B"."""
    word = WORD_BEFORE.search(prose[max(0, at - NEARBY) : at])
    if not word or word[0].strip().lower() in NO_NOUNS:
        return False
    phrase = word[0][1:] + prose[at]  # "Firm B" is also "firm B"
    return any(phrase in text for text in (question.question, *question.options))
