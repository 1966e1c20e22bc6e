"""Checks that an explanation does not conclude another option than the key."""

import re

from builders.errors import Rejected
from builders.quiz.checks.sentences import asks_for_a_falsehood, is_plain, sentences
from builders.quiz.latex import canonical, symbols
from builders.quiz.references import LABEL, in_explanation, in_option
from builders.quiz.types import LETTERS, Question

THEREFORE = r"(?i:so|thus|therefore|hence),? "
OPENING = rf"(?:^|(?<=[.!] ))\**(?:{THEREFORE})?"  # nothing before the claim may hedge it
THE_ANSWER_IS = r"(?i:(?:the )?(?:(?:correct|right|final) )?answer|the correct (?:option|choice))(?: is:?| ?:)[ *]*"
CLOSING = r"(?=\.|$|,? because|,? since)"
STATES_A_LETTER = re.compile(  # "So the answer is B."
    rf"{OPENING}(?:{THE_ANSWER_IS}(?i:option |choice )?|(?=\$?\\boxed))(?P<label>{LABEL}){CLOSING}", re.M
)
PRAISES_A_LETTER = re.compile(  # "Option B is correct because"
    rf"{OPENING}(?:Option |option |Choice )?(?P<label>{LABEL}) is (?:correct|the correct \w+){CLOSING}", re.M
)
STATES_A_VALUE = re.compile(rf"(?:{THEREFORE})?{THE_ANSWER_IS}(?P<value>.+)", re.S)  # "The answer is 6."
ENDS_ON_A_VALUE = re.compile(rf"(?P<therefore>{THEREFORE})?(?P<subject>.*)(?: is |=)(?P<value>.+)", re.S)
ASKED_FOR = re.compile(r"\b(?:what is|find|compute|calculate|determine) ([^?]{1,300}?)[?.]?$", re.I)
LONGEST_CONCLUSION = 400  # characters


def explanation_disagrees(question: Question) -> Rejected | None:
    if not question.explanation or in_option(question, question.key):  # under "Both A and B", A is correct too
        return None
    concluded = _concluded_by_letter(question) or _concluded_by_value(question)
    if not concluded or question.key in concluded:
        return None
    detail = f"the explanation concludes {LETTERS[min(concluded)]}, but the key is {question.answer}"
    return Rejected("explanation_disagrees", detail)


def _concluded_by_letter(question: Question) -> set[int]:
    references = [it for it in in_explanation(question) if it.sure]
    if not references:
        return set()
    claims = list(STATES_A_LETTER.finditer(question.explanation))
    if not claims and not asks_for_a_falsehood(question) and all(it.option != question.key for it in references):
        claims = list(PRAISES_A_LETTER.finditer(question.explanation))
    return {it.option for it in references for claim in claims if it.at in range(*claim.span("label"))}


def _concluded_by_value(question: Question) -> set[int]:
    """The options that match the result with which the explanation ends."""
    last = sentences(question.explanation)[-1]
    if len(last) > LONGEST_CONCLUSION:
        return set()
    ending = STATES_A_VALUE.fullmatch(last) or ENDS_ON_A_VALUE.fullmatch(last)
    if not ending or (ending.re is ENDS_ON_A_VALUE and not _answers_the_stem(ending, question)):
        return set()
    value = canonical(ending["value"])
    return {at for at, option in enumerate(question.options) if canonical(option.rpartition("=")[2]) == value}


def _answers_the_stem(ending: re.Match[str], question: Question) -> bool:
    """Whether the last sentence repeats what the stem asks for, or ends a derivation in which the key never came up."""
    asked = ASKED_FOR.search(question.question)
    if asked and canonical(asked[1]) == canonical(ending["subject"]):
        return True
    if not ending["therefore"] or asks_for_a_falsehood(question) or not is_plain(ending[0], question):
        return False
    key = canonical(question.options[question.key].rpartition("=")[2])
    return key.isdigit() and key not in symbols(question.explanation)
