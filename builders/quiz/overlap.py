"""Finds the item of an evaluation set that a question overlaps: one of the two is nearly all inside the other."""

import re
import unicodedata
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable
from sys import intern

from builders.quiz.latex import plain
from builders.quiz.types import Question

Tokens = tuple[str, ...]
Places = dict[Tokens, list[int]]  # where each window starts in a text

WINDOW = 4  # tokens that must match in a row
SHARE = 0.8  # of a long inner text, or one with data, this share of the tokens is enough
LONG = 12
SHORTEST_EXACT = 3
SHORTEST_ITEM = 5
SHORTEST_STEM = 7
NUMBERS_IN_DATA = 3  # more than the size of a matrix
# These bound the work for one question.
MOST_POSTINGS = 5000
MOST_CANDIDATES = 20

STOCK = """a an the of is are be to in on for and that this which what following statement statements true correct
    let if then given suppose consider find compute calculate determine evaluate solve show prove value it its with
    why do does has have explain
    begin end pmatrix bmatrix vmatrix text mathrm mathbf mathbb mathcal boldsymbol vec frac"""
INSTRUCTIONS = """select choose pick identify mark best most right wrong false incorrect not none all except answer
    answers option options choice choices one ones odd out these those below above from among listed hold holds
    valid accurate always sentence sentences correctly likely must can cannot question"""
NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve twenty hundred twice half + -"
IGNORED = frozenset(STOCK.split())
QUANTITIES = frozenset(NUMBER_WORDS.split())
NO_SUBJECT = IGNORED.union(INSTRUCTIONS.split())
SPELLINGS = {"cdot": "times", "*": "times", "varphi": "phi", "varepsilon": "epsilon", "lamda": "lambda"}

NOT_CONTENT = re.compile(
    r"""^\W{0,3}(?:(?:exercise|problem|question)\ \d[\d.]*|\d[\d.]*[.)](?=\s))  # "Exercise 2.7"
    | \{array\}(?:\{[lcr| ]*\})?
    | (?<=[a-z])-(?=[a-z]{3})                                                 # a hyphen, which is no minus
    | (?<!\S)\(?[a-e][.)](?=\s)(?<![-+=,]\ .\))                               # the label "(b)"
    """,
    re.X,
)
SUBSCRIPT_START = re.compile(r"_\s*+\{|(?<![₀-₉])(?=[₀-₉])")  # of "x_{1}" and "x₁"
TOKEN = re.compile(r"[a-z]+|_\d+|\d+(?:\.\d+)?|[-+*=<>α-ω\u3040-\u9fff]|[^\W\d_a-z]+")
WORD = re.compile(r"\w+")
WHICH_IS_TRUE = re.compile(r"which (?:\w+ ){0,7}(?:true|false|correct|holds?)\b")
LABEL_OR_SPACE = re.compile(r"^\(?[a-j][.)]\s|\s+")


class Overlap:
    """An index of evaluation items, each given as a label and a text."""

    def __init__(self, items: Iterable[tuple[str, str]]) -> None:
        self._labels: dict[Tokens, str] = {}
        self._copies: dict[int, str] = {}
        for label, text in items:
            self._copies.setdefault(_fingerprint(text), label)
            self._labels.setdefault(_tokens(text), label)
        self._items = list(self._labels)
        # Windows end to end are enough here, because a question is looked up by every one of its own.
        self._postings: dict[int, list[int]] = defaultdict(list)
        for number, tokens in enumerate(self._items):
            windows = _windows(tokens)
            for window in {*windows[::WINDOW], *windows[-1:]}:
                self._postings[hash(window)].append(number)

    def find(self, question: Question) -> str | None:
        """The label of an item that the question overlaps."""
        if not self._items:
            return None
        stem = _tokens(question.question)
        has_subject = not _asks_in_options(question)
        return self._exact_copy(question, stem, has_subject) or self._near_copy(question, stem, has_subject)

    def _exact_copy(self, question: Question, stem: Tokens, has_subject: bool) -> str | None:
        label = self._copies.get(_fingerprint("\n".join([question.question, *question.options])))
        if label or not has_subject:
            return label
        label = self._copies.get(_fingerprint(question.question))
        if label or len(stem) < SHORTEST_EXACT:
            return label
        return self._labels.get(stem)

    def _near_copy(self, question: Question, stem: Tokens, has_subject: bool) -> str | None:
        options = [_tokens(option) for option in question.options]
        whole = sum(options, stem)
        parts = [stem + option for option in options if option]
        if has_subject or _has_data(stem):
            parts.append(stem)
        own_places = _places(whole)
        for item in self._candidates(whole):
            if item == stem and stem not in parts:  # the same stock stem says nothing about the options
                continue
            if len(item) >= SHORTEST_ITEM and _is_inside(item, own_places):
                return self._labels[item]
            places = _places(item)
            if any(len(part) >= SHORTEST_STEM and _is_inside(part, places) for part in parts):
                return self._labels[item]
        return None

    def _candidates(self, tokens: Tokens) -> list[Tokens]:
        """The items that share the most of the rarest windows."""
        postings = [self._postings.get(hash(window), []) for window in dict.fromkeys(_windows(tokens))]
        scores: Counter[int] = Counter()
        budget = MOST_POSTINGS
        for numbers in sorted(postings, key=len):
            for number in numbers[:budget]:
                scores[number] += MOST_POSTINGS // len(numbers) + 1
            budget = max(0, budget - len(numbers))
        return [self._items[number] for number, _ in scores.most_common(MOST_CANDIDATES)]


def _has_data(tokens: Tokens) -> bool:
    """Whether the text has numbers of its own."""
    return len([token for token in tokens if token[0].isdigit()]) >= NUMBERS_IN_DATA


def _asks_in_options(question: Question) -> bool:
    """Whether the stem only sets the scene, as in "Let V be a vector space. Which is true?"."""
    stem = question.question.lower()
    return NO_SUBJECT.issuperset(WORD.findall(stem)) or bool(WHICH_IS_TRUE.search(stem))


def _fingerprint(text: str) -> int:
    """Equal for texts with the same lines in any order, whatever their labels, spacing and case."""
    lines = [LABEL_OR_SPACE.sub("", line).rstrip(".?:") for line in plain(text).lower().split("\n")]
    return hash(tuple(sorted(line for line in lines if line)))


def _tokens(text: str) -> Tokens:
    """The words, numbers and signs that carry the content."""
    text = unicodedata.normalize("NFKC", SUBSCRIPT_START.sub("_", plain(text)))
    tokens: list[str] = []
    for token in TOKEN.findall(NOT_CONTENT.sub(" ", text.lower().strip())):
        if len(token) == 1 and "α" <= token <= "ω":
            token = unicodedata.name(token).split()[-1].lower()
        if token in IGNORED:
            continue
        if len(token) == 2 and token.isalpha():  # AB and A B are the same, and a lone a is ignored
            tokens.extend(token.replace("a", ""))
        else:
            tokens.append(SPELLINGS.get(token, token))
    return tuple(map(intern, tokens))


def _windows(tokens: Tokens) -> list[Tokens]:
    return [tokens[at : at + WINDOW] for at in range(len(tokens) - WINDOW + 1)]


def _places(tokens: Tokens) -> Places:
    places = defaultdict(list)
    for at, window in enumerate(_windows(tokens)):
        places[window].append(at)
    return places


def _covered(inner: Tokens, outer: Places) -> set[int]:
    """The positions of `inner` that lie in windows which the outer text has in the same order."""
    covered: set[int] = set()
    reached = -1
    for at, window in enumerate(_windows(inner)):
        found = outer.get(window, [])
        index = bisect_right(found, reached)
        if index < len(found):
            reached = found[index]
            covered.update(range(at, at + WINDOW))
    return covered


def _is_inside(inner: Tokens, outer: Places) -> bool:
    """Whether most of `inner`, and every one of its numbers and signs, comes in the same order in the outer text."""
    covered = _covered(inner, outer)
    missing = [token for at, token in enumerate(inner) if at not in covered]
    if not missing:
        return True
    if len(covered) < SHARE * len(inner) or any(token[0].isdigit() or token in QUANTITIES for token in missing):
        return False
    ends_alike = len(inner) - 1 in covered  # or else it is a stock opening, and then another task
    return _has_data(inner) or (len(inner) >= LONG and ends_alike)
