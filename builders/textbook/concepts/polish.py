"""The last touches to a passage. They come after its id is taken, so they never change one."""

import re

from builders.textbook.concepts.gaps import without_pointers
from builders.textbook.marks import without_marks
from builders.textbook.markup.verbatim import VERBATIM

_WORDS_OR_ESCAPED_SCRIPT = re.compile(  # PDF converters escape every underscore: "x\_{1}", but not "\text{max\_len}"
    r"(?P<words>\\(?:text[a-z]*|math(?:rm|tt|it|sf)|operatorname|mbox)\s*\{[^{}]*\})|\\_(?=[{\\\d]|[a-zA-Z](?![a-zA-Z]))"
)
_LAYOUT_IN_FORMULA = re.compile(
    r"\\(?:vspace\*?|color|[hv]?phantom|setlength\{[^{}]*\})\s*\{[^{}]*\}"
    r"|\\(?:footnotemark|nonumber|notag|qedhere|(?:footnote|script|normal)size|small|tiny|[lL]arge|hfill|MakeLowercase)\b"
    r"|\\rule(?:\[[^\]]*\])?(?:\{0[a-z]*\}\{[^{}]*\}|\{[^{}]*\}\{0[a-z]*\})"  # a strut: no width, or no height
    r"|(?<=\d)\{\}(?![_^])"
)
_FENCE_ATTRIBUTES = re.compile(r"\A(\s*```)\{\.(\w+)[^{}]*\}")  # "```{.python .input}"
_SPACE_IN_FORMULA = re.compile(r"(?P<underscore>\\_)?\\hspace\*?\{[^{}]*\}(?:\{\})?")
_DOUBLE_STOP = re.compile(r"(?m)^( *- [^\n:]{1,80}?[.:]):(?= )")  # "- Independence.:", from a description list


def polished(text: str) -> str:
    text = without_pointers(without_marks(text))
    if ".:" in text or "::" in text:
        text = _DOUBLE_STOP.sub(r"\1", text)
    if "\\" in text or "```{" in text:
        return VERBATIM.sub(_polish, text)
    return text


def _polish(match: re.Match[str]) -> str:
    if match["code"]:
        return _FENCE_ATTRIBUTES.sub(r"\1\2", match[0])
    if not match.lastgroup:  # an escape in running text
        if match[0] in ("\\_", "\\."):
            return match[0][1]
        return match[0]
    formula = _SPACE_IN_FORMULA.sub(lambda space: space["underscore"] or "\\;", _LAYOUT_IN_FORMULA.sub("", match[0]))
    return _WORDS_OR_ESCAPED_SCRIPT.sub(lambda found: found["words"] or "_", formula)
