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

WINDOW = 4  # tokens that must match in a row
SHARE, LONG = 0.8, 12  # of a long inner text, or one with data, this share of the tokens is enough
SHORTEST_EXACT, SHORTEST_ITEM, SHORTEST_STEM = 3, 5, 7
MOST_POSTINGS, MOST_CANDIDATES = 5000, 20  # bound the work for one question

STOCK = """a an the of is are be to in on for and that this which what following statement statements true correct
    let if then given suppose consider find compute calculate determine evaluate solve show prove value it its with
    why do does has have explain
    begin end pmatrix bmatrix vmatrix text mathrm mathbf mathbb mathcal boldsymbol vec frac"""
INSTRUCTIONS = """select choose pick identify mark best most right wrong false incorrect not none all except answer
    answers option options choice choices one ones odd out these those below above from among listed hold holds
    valid accurate always sentence sentences correctly likely must can cannot question"""
NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve twenty hundred twice half + -"
IGNORED, QUANTITIES = frozenset(STOCK.split()), frozenset(NUMBER_WORDS.split())
NO_SUBJECT = IGNORED.union(INSTRUCTIONS.split())
SPELLINGS = {"cdot": "times", "*": "times", "varphi": "phi", "varepsilon": "epsilon", "lamda": "lambda"}
NOT_CONTENT = re.compile(
    r"^\W{0,3}(?:(?:exercise|problem|question) \d[\d.]*|\d[\d.]*[.)](?=\s))|\{array\}(?:\{[lcr| ]*\})?"
    r"|(?<=[a-z])-(?=[a-z]{3})|(?<!\S)\(?[a-e][.)](?=\s)(?<![-+=,] .\))"
)
TOKEN = re.compile(r"[a-z]+|_\d+|\d+(?:\.\d+)?|[-+*=<>α-ω\u3040-\u9fff]|[^\W\d_a-z]+")


class Overlap:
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
        stem = _tokens(question.question)
        is_stock = _asks_in_options(question)
        for text in "\n".join([question.question, *question.options]), *([] if is_stock else [question.question]):
            if label := self._copies.get(_fingerprint(text)):
                return label
        if len(stem) >= SHORTEST_EXACT and stem in self._labels and not is_stock:
            return self._labels[stem]
        options = [_tokens(option) for option in question.options]
        whole = sum(options, stem)
        parts = [stem + option for option in options if option]
        if _has_data(stem) or not is_stock:
            parts.append(stem)
        own_places = _places(whole)
        for item in self._candidates(whole):
            if item == stem and stem not in parts:  # the same stock stem says nothing about the options
                continue
            places = _places(item)
            is_copied = len(item) >= SHORTEST_ITEM and _is_inside(item, own_places)
            if is_copied or any(len(part) >= SHORTEST_STEM and _is_inside(part, places) for part in parts):
                return self._labels[item]
        return None

    def _candidates(self, tokens: Tokens) -> list[Tokens]:
        """The items that share the most of the rarest windows."""
        postings = (self._postings.get(hash(window), []) for window in dict.fromkeys(_windows(tokens)))
        scores: Counter[int] = Counter()
        budget = MOST_POSTINGS
        for numbers in sorted(postings, key=len):
            for number in numbers[:budget]:
                scores[number] += MOST_POSTINGS // len(numbers) + 1
            budget = max(0, budget - len(numbers))
        return [self._items[number] for number, _ in scores.most_common(MOST_CANDIDATES)]


def _has_data(tokens: Tokens) -> bool:
    """Whether the text has numbers of its own, more than the size of a matrix."""
    return sum(token[0].isdigit() for token in tokens) >= 3


def _asks_in_options(question: Question) -> bool:
    """Whether the stem only sets the scene, as in "Let V be a vector space. Which is true?"."""
    stem = question.question.lower()
    has_no_subject = NO_SUBJECT.issuperset(re.findall(r"\w+", stem))
    return has_no_subject or bool(re.search(r"which (?:\w+ ){0,7}(?:true|false|correct|holds?)\b", stem))


def _fingerprint(text: str) -> int:
    """Equal for texts with the same lines in any order, whatever their labels, spacing and case."""
    lines = (re.sub(r"^\(?[a-j][.)]\s|\s+", "", line).rstrip(".?:") for line in plain(text).lower().split("\n"))
    return hash(tuple(sorted(filter(None, lines))))


def _tokens(text: str) -> Tokens:
    """The words, numbers and signs that carry the content."""
    text = re.sub(r"_\s*+\{|(?<![₀-₉])(?=[₀-₉])", "_", plain(text))
    text = NOT_CONTENT.sub(" ", unicodedata.normalize("NFKC", text).lower().strip())
    tokens: list[str] = []
    for token in TOKEN.findall(text):
        token = unicodedata.name(token).split()[-1].lower() if len(token) == 1 and "α" <= token <= "ω" else token
        if token not in IGNORED:
            is_product = len(token) == 2 and token.isalpha()  # AB and A B are the same
            tokens += token.replace("a", "") if is_product else [SPELLINGS.get(token, token)]
    return tuple(map(intern, tokens))


def _windows(tokens: Tokens) -> list[Tokens]:
    return [tokens[at : at + WINDOW] for at in range(len(tokens) - WINDOW + 1)]


def _places(tokens: Tokens) -> dict[Tokens, list[int]]:
    places = defaultdict(list)
    for at, window in enumerate(_windows(tokens)):
        places[window].append(at)
    return places


def _is_inside(inner: Tokens, places: dict[Tokens, list[int]]) -> bool:
    """Whether most of `inner`, and every one of its numbers and signs, comes in the same order in the outer text."""
    covered: set[int] = set()
    reached = -1
    for at, window in enumerate(_windows(inner)):
        found = places.get(window, [])
        if (index := bisect_right(found, reached)) < len(found):
            reached = found[index]
            covered.update(range(at, at + WINDOW))
    missing = [token for at, token in enumerate(inner) if at not in covered]
    other_numbers = any(token[0].isdigit() or token in QUANTITIES for token in missing)
    other_task = len(inner) - 1 not in covered and not _has_data(inner)  # a stock opening, then something else
    share = SHARE if len(inner) >= LONG or _has_data(inner) else 1
    return len(covered) >= share * len(inner) and not other_numbers and not other_task
