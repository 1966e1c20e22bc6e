"""Writes presentation MathML as LaTeX, so that a CNXML book needs no other program."""

import re

from builders.textbook.marks import LOST_FORMULA
from builders.textbook.trees.elements import Element

_TEMPLATES = {
    "mfrac": "\\frac{{{0}}}{{{1}}}",
    "mroot": "\\sqrt[{1}]{{{0}}}",
    "msub": "{0}_{{{1}}}",
    "msup": "{0}^{{{1}}}",
    "msubsup": "{0}_{{{1}}}^{{{2}}}",
    "munderover": "{0}_{{{1}}}^{{{2}}}",
    "munder": "\\underset{{{1}}}{{{0}}}",
    "mover": "\\overset{{{1}}}{{{0}}}",
}
_ROWS = ("math", "mrow", "mstyle", "mpadded", "mtd", "semantics", "maction")
_UNSEEN = ("annotation", "annotation-xml", "mphantom", "none", "mprescripts", "maligngroup", "malignmark")
_ACCENTS = {"→": "vec", "⇀": "vec", "\u20d7": "vec", "^": "hat", "ˆ": "hat", "~": "tilde", "˜": "tilde", "˙": "dot"}
_ACCENTS |= dict.fromkeys("¯‾_–—−-", "overline") | {"¨": "ddot", "︷": "overbrace", "⏞": "overbrace"}
_UNDERLINES = dict.fromkeys("_¯‾–—", "underline") | {"︸": "underbrace", "⏟": "underbrace"}
_ESCAPES = {character: "\\" + character for character in "$%&#_{}"}
_ESCAPES |= {"\\": "\\backslash ", "\u00a0": " ", "\u2061": "", "\u2062": "", "\u2063": "", "\u200b": ""}
_IN_TEXT = str.maketrans(_ESCAPES)
_IN_MATHS = str.maketrans(_ESCAPES | {"−": "-", "–": "-", "∑": "\\sum ", "∏": "\\prod ", "∫": "\\int ", "′": "'"})
_WORD = re.compile(r"[A-Za-z]{2}")
_ATOM = re.compile(r".|\\[a-z]+ ?|\d+|\\[a-z]+\{[^{}]*\}")  # needs no braces under a script


def to_latex(element: Element) -> str:
    """What has no presentation, such as content MathML, comes out as `LOST_FORMULA`."""
    tag = element.tag
    if tag in ("mi", "mn", "mo", "mtext", "ms"):
        return _token(element)
    if tag in _UNSEEN:
        return ""
    parts = [to_latex(child) for child in element.elements()]
    if tag in _ROWS:
        return "".join(parts)
    if tag in _TEMPLATES:
        return _scripted(element, [*parts, "", "", ""])
    return _layout(element, parts)


def _token(element: Element) -> str:
    text = element.raw_text()
    if element.get("mathvariant") == "bold" and text.strip():
        return f"\\mathbf{{{text.strip().translate(_IN_MATHS)}}}"
    if _WORD.search(text) or (element.tag == "mtext" and any(map(str.isalpha, text))):
        return f"\\text{{{text.replace(chr(10), ' ').translate(_IN_TEXT)}}}"
    return " ".join(text.split()).translate(_IN_MATHS) or " "


def _scripted(element: Element, parts: list[str]) -> str:
    base = parts[0]
    sign = "".join(child.words() for child in element.elements()[1:2])
    accents = {"mover": _ACCENTS, "munder": _UNDERLINES}.get(element.tag, {})
    if sign[:1] in accents and len(set(sign)) == 1:
        return f"\\{accents[sign[0]]}{{{base}}}"
    if element.tag == "mfrac" and element.get("linethickness").rstrip("ptxem") == "0":
        return f"{{{base} \\atop {parts[1]}}}"
    if _TEMPLATES[element.tag].startswith("{0}") and not _ATOM.fullmatch(base):
        base = f"{{{base}}}"
    return _TEMPLATES[element.tag].format(base, *parts[1:])


def _layout(element: Element, parts: list[str]) -> str:
    tag = element.tag
    if tag == "msqrt":
        return f"\\sqrt{{{''.join(parts)}}}"
    if tag == "mspace":
        return "\\ "
    if tag == "mfenced":
        opener = element.attributes.get("open", "(").translate(_IN_MATHS)
        closer = element.attributes.get("close", ")").translate(_IN_MATHS)
        return opener + element.attributes.get("separators", ",")[:1].join(parts) + closer
    if tag == "menclose":
        command = "cancel" if "strike" in element.get("notation") else "boxed"
        return f"\\{command}{{{''.join(parts)}}}"
    if tag in ("mtr", "mlabeledtr"):
        return " & ".join(parts)
    if tag == "mtable":
        return "\\begin{matrix} " + " \\\\ ".join(parts) + " \\end{matrix}"
    if tag == "mmultiscripts":
        return _multiscripts(element, parts)
    return LOST_FORMULA


def _multiscripts(element: Element, parts: list[str]) -> str:
    """Scripts on both sides, as an isotope has."""
    tags = [child.tag for child in element.elements()]
    split = tags.index("mprescripts") if "mprescripts" in tags else len(tags)

    def scripts(pairs: list[str]) -> str:
        return "".join(f"{'_^'[index % 2]}{{{part}}}" for index, part in enumerate(pairs) if part)

    return "{}" + scripts(parts[split + 1 :]) + "".join(parts[:1]) + scripts(parts[1:split])
