"""Cleans running Markdown: one spelling of maths, macros expanded, no HTML, images, labels or roles."""

import html
import re
from dataclasses import dataclass

from builders.textbook.grid import Cell, item_mark, pipe_table, span
from builders.textbook.marks import CITATION, HELD, LIST_ITEM, LOST_FORMULA, PICTURE, reference
from builders.textbook.markup.verbatim import CODE, MATHS
from builders.textbook.tex.macros import Macros
from builders.textbook.trees.elements import parse_html
from builders.textbook.volume import FIGURE, Reading

_TAGS = (
    "a|b|i|u|p|em|strong|br|hr|div|span|center|font|small|sub|sup|img|ol|ul|li|details|summary|blockquote|code|pre"
    "|table|thead|tbody|tr|td|th|html|body|kbd|mark|section|figcaption|aside|listing"
)
_ROLE = r"\{(?P<role>[\w:-]{1,30})\}`(?P<content>[^`]++)`"  # MyST's {ref}`label`
_RST_ROLE = r"(?<![\w:]):(?P<rst_role>[a-z][\w:-]{1,30}):`(?P<rst_content>[^`]++)`"  # :numref:`label`
_DEFINITION = r"^(?P<definition>\\(?:(?:re)?newcommand|def|DeclareMathOperator)\b[^\n]*)"
_TEX_REFERENCE = r"\\(?:eq|auto|[cC])?ref\{(?P<ref>[^{}]*+)\}|\\@ref\((?P<bookdown>[^()]*+)\)"
_QUARTO_REFERENCE = r"\[?@(?P<at>(?i:def|thm|lem|cor|prp|exm|exr|eq|sec|fig|tbl)-[\w-]+)\]?"
_PANDOC_CITATION = r"(?P<citation>\[-?@[\w:.-]++[^\[\]]{0,200}\])"  # "[@knuth84, p. 3]"
_LABEL = r"\\label\{(?P<label>[^{}]*+)\}"
_ESCAPE = r"(?P<escape>\\(?!index\{).)"
_INDEX_OR_FOOTNOTE = r"\\index\{(?:[^{}]|\{[^{}]*+\})*+\}|\[\^[\w-]{1,40}\]"
_SHORTCODE = r"\{\{<[^<>]{0,300}>\}\}|\{%[^{}]{0,300}%\}|\{: ?[.#][^{}]{0,99}\}"  # "{{< pagebreak >}}", "{: .wide}"
_PAGE_LAYOUT = r"\\(?:[hv]space\*?\{[^{}]*+\}|(?:new|clear)page\b|pagebreak\b|noindent\b|vfill\b)"
_INLINE_RESULT = r"(?P<result>`(?:r|\{r\}|\{python\}) [\w(][^`\n]*+`)"  # "`r mean(x)`", which only running it gives
_NAMED_LINK = r"(?<![\w\]])\[(?P<linked>(?=[^\[\]]*?[^\W\d_]{3})[^\[\],]{4,200})\]\[[\w -]*+\]"  # "[the manual][man]"
_LINKED_CODE = r"(?<![\w\]])\[(?P<linked_code>`[^`\n]++`)\](?:\[[^\[\]]*+\])?"  # "[`Vec`]", "[`Vec`][std]"
_LINK_WORDS = r"(?:[^\[\]\\`]++|\\.|`[^`\n]{1,200}+`|`){0,200}+"  # code in them may hold brackets
_ADDRESS = r"(?:[^()\s]|\([^()\s]*+\))*+"  # "wiki/Ring_(algebra)"
_LINK = (
    rf"(?P<image>!)?\[(?P<words>{_LINK_WORDS})\]\((?P<address>{_ADDRESS})(?: \"[^\"\n]{{0,200}}\")?\)"
    r"(?P<link_attributes>\{[^{}\n]*+\})?"
)
_SPAN = r"\[(?P<spanned>[^\[\]]++)\]\{[.#][^{}\n]*+\}"  # Pandoc's [words]{.class}
_SCRIPT = r"<(?P<script>(?i:su[bp]))>(?P<small>(?:(?!</?(?i:su[bp])>).)*+)</(?P=script)>"
_BOX = r"<(?P<box>figure|script|style|svg|iframe|table)\b(?:(?!</?(?P=box)\b).)*+</(?P=box)>"
_TAG = rf"<(?P<tag>/?(?i:{_TAGS}))(?P<attributes>\s++[\w-]++\s*+=(?:\"[^\"]*+\"|[^<>])*+|\s*+/?)>"
_ENTITY = r"(?P<entity>&#?\w{2,8};)"
_ALTERNATIVES = (  # the first that fits wins
    *(_ROLE, _RST_ROLE, _INLINE_RESULT, CODE, MATHS, _DEFINITION),
    *(_TEX_REFERENCE, _QUARTO_REFERENCE, _PANDOC_CITATION, _LABEL, _PAGE_LAYOUT, _ESCAPE, _INDEX_OR_FOOTNOTE),
    *(_SHORTCODE, _LINK, _NAMED_LINK, _SPAN, _LINKED_CODE, _SCRIPT, _BOX, _TAG, _ENTITY),
)
_MARKUP = re.compile("|".join(_ALTERNATIVES), re.S | re.M)
_LABEL_IN_FORMULA = re.compile(_LABEL)
_UNSEEN_IN_FORMULA = re.compile(  # an escape stays; a comment, a label or an index entry goes
    r"(\\[\\%])|(?<!\d)%[^\n]*\n|\\(?:label|index|eqref|ref)\{[^{}]*+\}|\\(?:ensuremath|xspace)\b"
)
_CITATION_AND_SPACE = re.compile(rf"(?<=\S)[^\S\n]*+\n? *+{CITATION}(?![a-zA-Z])|{CITATION}")
_ITEM_AND_SPACE = re.compile(rf"{LIST_ITEM}\s*")
_BLANK_LINES = re.compile(r"\n{3,}")
_HELD_RUN = re.compile(f"{HELD}+")
_SEAM_BEFORE_SCRIPT = re.compile(r"(?<=[^$])\$\$(?=[_^]\{)")  # "$x$" + "$^{n}$"
_ITEM_START = re.compile(r"(?m)^ *\(?(\w{1,4})[.)] ")  # "(ii) "
_LIST_TYPE = re.compile(r"type ?= ?.?([1aAiI])")
_ID = re.compile(r"(?:\bid ?= ?[\"']|\{#)([^\"' }]+)")  # id="x", {#x}
_WORDED = re.compile(r"[^\W\d_]{3}|[一-鿿]")
_PATH_OR_URL = re.compile(r"[/#:]|\.[a-zA-Z]")
_NUMBER = re.compile("[0-9+−-]*")
_INDEX_LETTER = re.compile(r"[a-zA-Z]?[\d+-]*")  # "n+1"
_NUMBER_SLOT = re.compile(r"%s|\{n")  # "Figure %s", "Figure {number}"
_SCRIPTS = {"sub": "₀₁₂₃₄₅₆₇₈₉₊₋₋", "sup": "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻"}
_TAG_TEXT = {"b": "**", "strong": "**", "i": "*", "em": "*", "br": "\n", "p": "\n\n", "tr": "\n", "img": PICTURE}
_SILENT_ROLES = ("label", "eqlabel", "width", "height", "begin_tab", "end_tab")
_SHORT_FORMULA = 160  # characters


@dataclass
class _List:
    """An HTML list that is open."""

    style: str
    items: int = 0


class Cleaner:
    """Cleans the blocks of one book."""

    def __init__(self, reading: Reading, macros: Macros) -> None:
        self.reading = reading
        self.macros = macros

    def clean(self, text: str, place: str) -> str:
        return _Cleaning(self, place).run(text)

    def formula(self, formula: str, fence: str, place: str, label: str | None = None) -> str:
        """A formula between its fences. A reference to one of its labels will quote it."""
        labels = _LABEL_IN_FORMULA.findall(formula)
        if label:
            labels.append(label)
        formula = _UNSEEN_IN_FORMULA.sub(lambda match: match[1] or "", self.macros.expand(formula, place))
        if not formula.strip():
            return ""
        if len(formula) < _SHORT_FORMULA and "\\\\" not in formula and "\\begin" not in formula:
            quoted = f"${' '.join(formula.split()).rstrip('.,;')}$"
        else:
            quoted = f"$${formula}$$"
        self.reading.targets.update(dict.fromkeys(labels, quoted))
        return fence + formula + fence


class _Cleaning:
    """One pass over one text."""

    def __init__(self, cleaner: Cleaner, place: str) -> None:
        self.cleaner = cleaner
        self.targets = cleaner.reading.targets
        self.place = place
        self.lists: list[_List] = []
        self.held: list[str] = []

    def run(self, text: str) -> str:
        text = _MARKUP.sub(self._replace, text.replace(HELD, ""))
        text = _CITATION_AND_SPACE.sub("", text.replace(f"({CITATION})", CITATION))
        text = _ITEM_AND_SPACE.sub(" ", text)
        text = _BLANK_LINES.sub("\n\n", "\n".join(line.rstrip() for line in text.split("\n")))
        held = iter(self.held)

        def restore(run: re.Match[str]) -> str:
            return _SEAM_BEFORE_SCRIPT.sub("", "".join(next(held, "") for _ in run[0]))

        return _HELD_RUN.sub(restore, text).strip()

    def _hold(self, verbatim: str) -> str:
        self.held.append(verbatim)
        return HELD

    def _inner(self, text: str) -> str:
        return self.cleaner.clean(text, self.place)

    def _replace(self, match: re.Match[str]) -> str:
        verbatim = self._verbatim(match)
        if verbatim is not None:
            return self._hold(verbatim)
        if match["role"] or match["rst_role"]:
            return self._role(match["role"] or match["rst_role"], match["content"] or match["rst_content"])
        if match["ref"] or match["bookdown"]:
            return reference(match["ref"] or match["bookdown"])
        if match["at"]:
            return reference(match["at"][0].lower() + match["at"][1:])
        if match["citation"]:
            return CITATION
        if match["label"]:
            self._label_item(match)
        if match["words"] is not None:
            return self._link(match)
        return self._html(match)

    def _verbatim(self, match: re.Match[str]) -> str | None:
        inline = match["inline"] or match["paren"]
        if inline:
            return self.cleaner.formula(inline, "$", self.place)
        display = match["display"] or match["bracket"] or match["bare"]
        if display:
            return self.cleaner.formula(display, "$$", self.place, match["myst"] or match["quarto"])
        if match["definition"]:
            return self.cleaner.macros.expand(match["definition"], self.place)
        if match["script"]:
            return script(match["script"].lower(), self._inner(match["small"]))
        bracketed = match["spanned"] or match["linked"] or match["linked_code"]
        if bracketed:
            return self._inner(bracketed)
        if match["result"]:
            return LOST_FORMULA
        return match["code"]

    def _role(self, role: str, content: str) -> str:
        if role == "math":
            return self._hold(self.cleaner.formula(content, "$", self.place))
        if role in _SCRIPTS:
            return self._hold(script(role, self._inner(content)))
        return role_text(role, content)

    def _link(self, match: re.Match[str]) -> str:
        if match["image"]:
            return self._picture(match["link_attributes"] or "")
        words = self._inner(match["words"])
        if not words:
            return reference(match["address"].lstrip("#"))
        # An address may be a bare MyST label, so "[a, b](closed)" and "[T](v)" are told apart by their words.
        is_link = ("," not in words and _WORDED.search(words)) or _PATH_OR_URL.search(match["address"])
        return self._hold(words if is_link else f"[{words}]({match['address']})")

    def _picture(self, attributes: str) -> str:
        self.targets.update(dict.fromkeys(_ID.findall(attributes), FIGURE))
        return PICTURE

    def _html(self, match: re.Match[str]) -> str:
        if match["box"] == "table":
            return f"\n\n{self._hold(self._table(match[0]))}\n\n"
        if match["box"] in ("figure", "svg"):
            return self._picture(match[0].partition(">")[0])
        if match["tag"]:
            return self._tag(match["tag"].lower(), match["attributes"])
        return html.unescape(match["entity"] or "") or match["escape"] or ""

    def _table(self, source: str) -> str:
        table = parse_html(source, self.place)
        rows = []
        for row in table.descendants("tr"):
            cells = [cell for cell in row.elements() if cell.tag in ("td", "th")]
            rows.append(
                [Cell(self._inner(it.inner_html()), span(it.get("rowspan")), span(it.get("colspan"))) for it in cells]
            )
        caption = " ".join(self._inner(caption.inner_html()) for caption in table.descendants("caption"))
        return self.cleaner.reading.add_table("", caption, pipe_table(rows))

    def _label_item(self, label: re.Match[str]) -> None:
        """A reference to a list's item becomes its mark."""
        if self.lists:
            self._name_item(label["label"])
            return
        marks = _ITEM_START.findall(label.string[max(0, label.start() - 500) : label.start()])
        if marks:
            self.targets[label["label"]] = f"({marks[-1]})"

    def _name_item(self, label: str) -> None:
        mark = item_mark(self.lists[-1].style or "1", self.lists[-1].items)
        self.targets[label] = f"({mark.strip('().')})"

    def _tag(self, tag: str, attributes: str) -> str:
        self._follow_lists(tag, attributes)
        anchor = _ID.search(attributes)
        if self.lists and anchor:
            self._name_item(anchor[1])
        if tag == "li" and self.lists:
            indent = "    " * (len(self.lists[:6]) - 1)
            return f"\n{indent}{item_mark(self.lists[-1].style, self.lists[-1].items)}{LIST_ITEM}"
        if tag == "li":
            return f"\n-{LIST_ITEM}"
        if tag in ("/td", "/th"):
            return " | "
        return _TAG_TEXT.get(tag.lstrip("/"), "")

    def _follow_lists(self, tag: str, attributes: str) -> None:
        if tag in ("ol", "ul"):
            given = _LIST_TYPE.search(attributes)
            usual = "1" if tag == "ol" else ""
            self.lists.append(_List(given[1] if given else usual))
        elif tag in ("/ol", "/ul") and self.lists:
            self.lists.pop()
        elif tag == "li" and self.lists:
            self.lists[-1].items += 1


def script(tag: str, text: str) -> str:
    """A subscript or superscript: in Unicode if it is a number, else as maths."""
    text = text.strip("*") or text
    if _NUMBER.fullmatch(text):
        return text.translate(str.maketrans("0123456789+−-", _SCRIPTS[tag]))
    if not _INDEX_LETTER.fullmatch(text):
        text = f"\\text{{{text}}}"
    sign = "_" if tag == "sub" else "^"
    return f"${sign}{{{text}}}$"


def role_text(role: str, content: str) -> str:
    """What a role of Sphinx's leaves in the text."""
    words, bracket, label = content.removesuffix(">").rpartition("<")
    words = words.strip()
    if role in _SILENT_ROLES:
        return ""
    if role.startswith(("cite", "footcite")):
        return CITATION
    if not role.endswith("ref") and role != "eq":
        if bracket:
            return words
        return content
    if words.startswith("[") and words.endswith("]"):  # a button: "[Next]"
        return ""
    if words and not _NUMBER_SLOT.search(words):
        return words
    if " " in label.strip():  # Sphinx can label a section with its title
        return f'the section "{label}"'
    noun = _NUMBER_SLOT.split(words)[0]
    return noun + reference(label)
