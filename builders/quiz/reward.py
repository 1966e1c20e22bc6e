r"""The reward: 1 if the last \boxed{} holds one plain choice of the key, otherwise 0.

It needs only the standard library. For verl, give its path as `reward.custom_reward_function.path`.
"""

import re
from collections.abc import Sequence
from typing import Any

LETTERS = "ABCDEFGHIJ"
BOX = "\\boxed"
STYLE = re.compile(  # "\textbf{B}", "{\rm B}", "**B**", and the backslash of "5\%"
    r"""\\(?:(?:text|math)?(?:bf|rm|it|sf|tt|normal)|text|\w+style|boldsymbol|mbox|left|right)\b
    | \\[()\[\]] | \\(?=[%$&\#_]) | [{}$*`]""",
    re.X,
)
SPACE = re.compile(r"(?:\\[ ,;:!]|\\q?quad\b|\s)+")
JOINS_BOXES = re.compile(r"\W*(?:or\b(?:\W+\w+)?|and(?: maybe|/or)?)\W*")  # "(or possibly"; but not "and so"
LISTS_BOXES = re.compile(r"[ ,;/&]*")  # "\boxed{A}, \boxed{B}"
OR = r"\W*\b(?i:or(?: maybe| perhaps| possibly)?(?: option)?)\b ?\(?"  # ", or ", " (or maybe "
LETTER_AFTER_BOX = re.compile(rf"{OR}(?![AI] [a-z])([A-J])(?:$|[.,;:)?]| [a-z(])")  # "or C"; but not "or I think"
LETTER_BEFORE_BOX = re.compile(rf"(?<![\w\\])([A-J]){OR}$")  # "A or"
NEARBY = 40  # characters
CHOICE = re.compile(  # "B", "(b)", "Option B", "B. 2", "(B) 2"
    r"""(?i:(?:the\ )?(?:correct\ )?(?:answer|option|choice)(?:\ is)?:?\ ?)?
    [(\[]?(?P<letter>[A-J]|[a-j](?=[.)]|$))
    (?:$ | (?P<mark>[)\]][.:]?|[.:](?![A-Za-z]\.)|\ [-–—]\ |\ (?=\()) | \ )
    \ ?(?P<text>.*)""",
    re.X,
)
ANOTHER_CHOICE = re.compile(  # "or C", ", C", "(C)", "C. 3"; but not "vitamin C", "A ring" or "A^2"
    r"""(?:^|[,;/&]|\b(?:or|and|maybe|perhaps|possibly|also))\ ?(?i:option\ )?\(?[A-J](?:$|[.,:;)?]|\ (?:or|and)\b)
    | (?<![\w)])\([A-J]\)
    | \ [A-J][.):]\ """,
    re.X,
)
NUMERIC = re.compile(r"-?\d[\d.,/]*")


def unstyled(text: str) -> str:
    return SPACE.sub(" ", STYLE.sub("", text)).strip().removesuffix(".")


def _split_box(text: str) -> tuple[str, str] | None:
    """Of a text that follows the command, what the braces hold and what comes after them."""
    if not text.lstrip().startswith("{"):
        return None
    depth = 0
    for at, character in enumerate(text):
        if character == "{":
            depth += 1
        elif character == "}":
            depth -= 1
            if depth == 0:
                return unstyled(text[:at]), unstyled(text[at + 1 :])
    return None


def last_boxed(text: str) -> str | None:
    """What the last box holds, without styling. None if there is no box or it is never closed.

    Two boxes side by side are one answer, "A or B". So are a box and a letter that "or" joins to it.
    """
    boxes = [_split_box(piece) for piece in text.rsplit(BOX, 2)[1:]]
    if not boxes or not boxes[-1]:
        return None
    last = boxes[-1][0]
    if boxes[0]:
        earlier, between = boxes[0]
        on_one_line = "\n" not in text.rsplit(BOX, 2)[1]
        is_listed = LISTS_BOXES.fullmatch(between) and (between or on_one_line)
        leads_to_its_letter = between != "or" and read_choice(last) and not CHOICE.fullmatch(earlier)  # "2", "B"
        if earlier != last and not leads_to_its_letter and (is_listed or JOINS_BOXES.fullmatch(between)):
            return f"{earlier} or {last}"
    before = unstyled(text.rpartition(BOX)[0][-NEARBY:])
    other = LETTER_AFTER_BOX.match(boxes[-1][1][:NEARBY]) or LETTER_BEFORE_BOX.search(before)
    if other and read_choice(last) not in (None, other[1]):
        return f"{read_choice(last)} or {other[1]}"
    return last


def squeezed(text: str) -> str:
    """A spelling for comparing a choice's text with an option's."""
    return unstyled(text).replace(" ", "").replace("\\dfrac", "\\frac")


def read_choice(answer: str, options: Sequence[str] = ()) -> str | None:
    """The one letter that an unstyled answer chooses. None for a hedge, or a letter with another option's text."""
    choice = CHOICE.fullmatch(answer)
    if not choice:
        return None
    letter = choice["letter"].upper()
    texts = dict(zip(LETTERS, map(squeezed, options), strict=False))
    if choice["letter"].islower() and squeezed(answer) in texts.values():  # the value b
        return None
    text = choice["text"].lstrip("~ ")
    spellings = {squeezed(choice["text"]), squeezed(text), squeezed(text).removeprefix("(").removesuffix(")")}
    if not text or texts.get(letter) in spellings:
        return letter
    others = {it for other, it in texts.items() if other != letter}
    if (spellings | {squeezed(answer)}) & others or ANOTHER_CHOICE.search(text):
        return None
    if any(squeezed(part) in others for part in text.split(" or ")):  # "B. 2 or 3"
        return None
    if choice["mark"] or NUMERIC.fullmatch(text):
        return letter
    return None


def compute_score(data_source: str, solution_str: str, ground_truth: Any, extra_info: Any = None, **_: Any) -> float:
    """`extra_info` may hold the texts of the `options`, against which a choice such as "B. 2" is then checked."""
    keys = [ground_truth] if isinstance(ground_truth, str) else ground_truth
    options = (extra_info or {}).get("options")
    choice = read_choice(last_boxed(solution_str) or "", () if options is None else list(options))
    return float(choice in [str(key).strip() for key in keys])


def choice_reward(completions: list[Any], answer: list[str], options: list[list[str]], **_: Any) -> list[float]:
    """For TRL's `GRPOTrainer`, which passes each column of the dataset by its name."""
    texts = [it if isinstance(it, str) else it[-1].get("content") or "" for it in completions]
    rows = zip(texts, answer, options, strict=True)
    return [compute_score("", text, key, {"options": choices}) for text, key, choices in rows]
