"""Checks an explanation: that its arithmetic holds, and that it concludes the key."""

import re
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from builders.errors import Rejected
from builders.quiz.latex import canonical, maths_spans, plain, without_maths
from builders.quiz.maths import comparable, equal, value
from builders.quiz.references import Reference
from builders.quiz.types import LETTERS, Question

OTHER_ARITHMETIC = re.compile(
    r"\b[pb]?mod(?:ulo|ular|ulus)?\b|congruen|\\equiv|≡|(?-i:\b[ZF]|[ℤ𝔽])\}?[_/₂-₉\d]|\bGF\b|galois|residue"
    r"|finite (?:field|ring)|(?:field|ring) (?:with|of) \S+ elements|-element field"
    r"|characteristic (?:\W?\d|two|three|\W?p\b)|\bin base|\bbase-\w|binary|ternary|octal|hexadecimal|boolean"
    r"|\bx?or gate|\bxor\b|clock\b|tropical|max-plus|\bcycle|transposition|floating.point|overflow|concatenat"
    r"|(?:operation|addition|multiplication)\b[^.]{0,40}defined|defined?\b[^.]{0,40}(?:operation|addition|\*)"
    r"|contradict|absurd",
    re.I,
)
ROUNDING = re.compile(r"\bround|approx|nearest|floor|ceil|truncat|integer div|remainder|quotient|estimat")
# The sentence may be quoting a falsehood, or trying a candidate.
DOUBT = re.compile(
    r"mistak|incorrect|wrong|false|misconception|\berror|erroneous|impossib|inconsisten|invalid|\bfail|fallac|tempt"
    r"|\b(?:would|might|could|may|suppos\w+|assum\w+|claim\w*|think\w*|believ\w+|forg[eo]t\w*|confus\w+|students?"
    r"|whether|instead|requires?|untrue|unequal|nonsense|distractors?|cannot|never|no solutions?|ignor\w+|trap|slip)\b"
    r"|(?:not|n't) (?:an? |the )?(?:true|hold|satisf|correct|right|possible|valid|case|solution|work|equal|mean|give)"
    r"|\bif \W?[\d(-]|\bnot \W?[\d(-][^=,.]{0,30}=|\?|in absolute value",
    re.I,
)
PART = re.compile(
    r"(?P<opens>\\begin\{\w*matrix\}|\\\{|[({\[])|(?P<closes>\\end\{\w*matrix\}|\\\}|[)}\]])"
    r"|(?P<ends>[;<>]|(?<!\d),|,(?!\d)|\\(?:implies|iff|Rightarrow|q?quad|neq?|approx)(?![a-z])"
    r"|\\text\{ ?(?:and|so|or) ?\}|\\\\)|\\.|="
)
THOUSANDS = re.compile(r"(?<=\d)(?:,|\{,\})(?=\d{3}\b)")
PERCENT_OF = re.compile(r"(?<![\d.,/])(\d[\d.]*+)\\?% ?(?:of|\\text\{ ?of ?\}) ?(\d[\d,.]*+)(?= ?=)")
OPERATION = re.compile(r"[\d)}]\s*+[-+−*/×·÷^!(]|\\(?:cdot|times|div|d?frac|sqrt|binom)|vmatrix|\}\s*+\\begin|[√²³]")
UNIT = re.compile(  # 2 × 1000 = 2 km is a conversion
    r" ?(?:%|(?:percent|[mb]illion|thousand|hundred|dozen|[kcm]?[mgL]|kilo\w+|hours?|minutes?|cents|degrees)\b)"
)
AFTER_A_RESULT = re.compile(
    r"$|[,;\n]|[.:](?!\S)|(?<= )(?!times|plus|minus|\w+ths|halves|thirds)"
    r"(?:and|so|which|as|because|since|is|in|for|by|here|total|\w{3,}s)\b"
)
THE_ANSWER_IS = re.compile(
    r"(?:\b(?:(?:the|final|correct|right|best) answer|(?:correct|right|best) (?:option|choice))"
    r"(?: is:?|:| must be)(?: option| choice| the)? \W{0,3}|\\boxed\{)$",
    re.I,
)
IS_CORRECT = re.compile(
    r"\W{0,3}(?: option)? is (?:the (?:only )?)?(?:correct|right|answer)(?: answer| option| choice| one)?"
    r"(?:[.,;:]|$| because| since| as\b)(?! (?:but|only|if|except))"
)
HEDGE = re.compile(r"\b(?:if|unless|otherwise|not|neither|nor)\b(?!.*\b(?:so|thus|therefore|hence)\b)", re.I)
PROSE_SUM = re.compile(r"(?:[\d+*/×·÷−^=() -]|[.,](?=\d))++")
TAKES_AN_OPERAND = re.compile(
    r"(?:\b(?:of|times|plus|minus|over|by|twice|half|root|sqrt|log|ln|sin|cos|tan|exp|det|choose|negative|squared"
    r"|step|case|row|column|[b-z])|[^\w\s.,:;])$",
    re.I,
)
NEGATIVE_STEM = re.compile(r"\b(?:not|except|false|incorrect|wrong|cannot|fails?|misconception|mistake|error)\b", re.I)
ASKED_FOR = re.compile(r"\b(?:what is|find|compute|calculate|determine) ([^?]{1,300}?)[?.]?$", re.I)
NUMBER_WORDS = "zero one two three four five six seven eight nine ten"


def check_arithmetic(question: Question, named: list[Reference]) -> None:
    """`named` is where the explanation names options."""
    if "=" not in question.explanation:
        return
    context = " ".join([question.question, question.explanation, *question.tags])
    rounded = bool(ROUNDING.search(context.lower()))
    for (start, sentence), (_, following) in pairwise([*_sentences(question.explanation), (0, "")]):
        sums = PERCENT_OF.sub(r"(\1/100 * \2)", sentence)
        chains = (*_chains_in_maths(sums), *_chains_in_prose(sums)) if "=" in sentence else ()
        false = next((pair for chain in chains for pair in pairwise(chain) if _is_false(*pair, rounded)), None)
        if not false or DOUBT.search(sentence):
            continue
        claim = " = ".join(side.strip() for side in false)
        if OTHER_ARITHMETIC.search(context) or canonical(claim) in canonical(question.question):
            return
        about_a_distractor = any(0 <= r.start - start < len(sentence) and r.option != question.key for r in named)
        taken_back = re.match(r"\s*(?:This|That|It|But|However|Which)\b", following) and DOUBT.search(following)
        if not about_a_distractor and not taken_back:
            raise Rejected("false_arithmetic", f"the explanation says {claim}")


def _sentences(text: str) -> list[tuple[int, str]]:
    ends = [end.end() for end in re.finditer(r"[.!?](?=\s)", without_maths(text))]
    return [(start, text[start:end]) for start, end in pairwise([0, *ends, len(text)])]


def _chains_in_maths(sentence: str) -> Iterator[list[str]]:
    """The sides of each chain of equalities. A side that may be part of something longer is left empty."""
    for start, end in maths_spans(sentence)[0]:
        maths = re.sub(r"\\(?:begin|end)\{align(?:ed|\*)?\}|\\boxed|&(?==)|\\\\(?=\s*+&?=)", "", sentence[start:end])
        maths = THOUSANDS.sub("", maths)
        chains: list[list[str]] = [[]]
        depth = position = 0
        for part in PART.finditer(maths):
            depth += bool(part["opens"]) - bool(part["closes"])
            if depth == 0 and (part[0] == "=" or part["ends"]):
                chains[-1].append(maths[position : part.start()])
                chains += [[]] if part["ends"] else []
                position = part.end()
        chains[-1].append("" if UNIT.match(sentence, end) else maths[position:])
        if re.search(
            r"(?:(?:%|half|third|root|square|log|sine) of|twice|times) $", sentence[max(0, start - 12) : start]
        ):
            chains[0][0] = ""
        yield from ([plain(side).strip(" .\n") for side in chain] for chain in chains if len(chain) > 1)


def _chains_in_prose(sentence: str) -> Iterator[list[str]]:
    prose = re.sub(r"(?<![\w)])\*\*(?=\S)|(?<=\d)\*\*(?![\d(-])", " ", without_maths(sentence))  # bold, not a power
    for run in PROSE_SUM.finditer(prose):
        if "=" not in run[0]:
            continue
        sides = THOUSANDS.sub("", run[0]).split("=")
        if sides[0].count("(") > sides[0].count(")") and sides[-1].rstrip().endswith(")"):
            sides[0], sides[-1] = sides[0].replace("(", "", 1), sides[-1].rstrip()[:-1]
        before = prose[max(0, run.start() - 12) : run.start()]
        begins_cleanly = re.match(r"\s+[-−]?[\d(]", f" {run[0]}" if before[-1:] in "\n" else run[0])
        if TAKES_AN_OPERAND.search(before) or not begins_cleanly:
            sides[0] = ""
        if not AFTER_A_RESULT.match(prose, run.end()) or UNIT.match(prose, run.end()):
            sides[-1] = ""
        yield sides


def _is_false(left: str, right: str, rounded: bool) -> bool:
    # Without an operation, as in 0 = 1, it is an equation that has no solution rather than a sum.
    first = value(left) if OPERATION.search(f"{left}={right}") else None
    second = None if first is None else value(right)
    if first is None or second is None or not comparable(first, second):
        return False
    places = min(map(len, re.findall(r"\.(\d+)", right) or re.findall(r"^\W*\d+\.(\d+)\s*$", left)), default=0)

    def agree(exact: Any, shown: Any) -> bool:
        gap, is_cut = abs(exact - shown), shown.is_Integer and not exact.is_Integer
        within_last_digit = (places or (rounded and is_cut)) and gap * 10**places < 1
        within_a_percent = ("." in left or "pi" in left + right or is_cut or rounded) and gap * 90 <= abs(exact)
        return bool(equal(exact, shown) or within_last_digit or within_a_percent)

    return not (all(map(agree, first, second)) if first.is_Matrix else agree(first, second))


def check_conclusion(question: Question, named: list[Reference]) -> None:
    text, concluded = question.explanation, set()
    asks_for_the_true_one = not NEGATIVE_STEM.search(question.question)
    for reference in named:
        before = re.split(r"[.;]\s", text[max(0, reference.start - 120) : reference.start])[-1]
        is_praised = asks_for_the_true_one and IS_CORRECT.match(text, reference.end)
        if (is_praised or THE_ANSWER_IS.search(before)) and not DOUBT.search(before) and not HEDGE.search(before):
            concluded.add(reference.option)
    concluded = concluded or _concluded_by_value(question)
    if concluded and question.key not in concluded:
        detail = f"the explanation concludes {LETTERS[min(concluded)]}, but the key is {question.answer}"
        raise Rejected("explanation_disagrees", detail)


def _concluded_by_value(question: Question) -> set[int]:
    """The options that match the result with which the explanation ends."""
    last = _sentences(question.explanation)[-1][1]
    ending = re.fullmatch(r"(.*)(\banswer is|\bis|\bequals|\bget|=)(?![a-z])(.+)", last[-400:], re.S)
    if not ending:
        return set()
    result, lead = canonical(ending[3]), ending[1]
    matches = {at for at, option in enumerate(question.options) if canonical(option.rpartition("=")[2]) == result}
    if not matches or question.key in matches or DOUBT.search(last) or HEDGE.search(lead):
        return set()
    asked = ASKED_FOR.search(question.question)
    if lead.endswith("answer ") or (asked and canonical(asked[1]) == canonical(lead)):
        return matches
    key, stated = value(question.options[question.key].rpartition("=")[2]), value(ending[3].strip(" ."))
    is_result = re.search(r"(?i)\b(?:so|thus|therefore|hence)\b", lead) or re.search(
        r"\d\W{0,3}(?:[-+*/×]|\\cdot|\\times)", lead
    )
    is_reason = re.search(
        r"(?i)\b(?:because|since|as|if|when|while|whereas|but|check\w*|verif\w+|indeed|note)\b(?!.*,)", lead
    )
    if key is None or stated is None or not is_result or is_reason or NEGATIVE_STEM.search(question.question):
        return set()
    # The key may have been stated earlier, with this as an aside. As an operand it does not count.
    mentions = re.split(r"=|[,;]|\.(?!\d)|(?<![\\a-zA-Z{])[a-zA-Z]{2,}", plain(question.explanation))
    if any((mention := value(piece)) is not None and equal(mention, key) for piece in mentions[:200]):
        return set()
    words = NUMBER_WORDS.split()
    in_words = key.is_Integer and 0 <= key <= 10 and re.search(rf"(?i)\b{words[key]}\b", question.explanation)
    return set() if in_words or OTHER_ARITHMETIC.search(question.question) else matches
