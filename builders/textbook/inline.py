"""Cleans running Markdown: one spelling of maths, macros expanded, no HTML, images, labels or roles."""

import html
import re
from dataclasses import dataclass, field

from builders.textbook.macros import Macros

# A reference waits between these two characters until the whole book has been read.
REFERENCE = re.compile("\ue000([^\ue000\ue001]*)\ue001")
MARKS = re.compile("[\ue000-\ue005]")  # private characters that the readers use as marks
DISPLAYS = r"(?:equation|align|alignat|flalign|gather|multline|eqnarray|displaymath)\*?"
# No body may hold its own opener, so an opener that is never closed is not scanned twice.
# A display stops short of a heading or a bold label, so that one stray $$ does not hide the rest of a book.
_MATHS = (
    r"\$\$(?P<display>(?:[^$\\\n]|\\.|\$(?!\$)|\n(?!#+ |\*\*\w))*+)\$\$"
    r"(?:[ \t]*(?:\((?P<myst>[\w:.-]+)\)$|\{#(?P<quarto>[\w:.-]+)\}))?"
    r"|\$(?P<inline>(?:[^$\\\n]|\\(?:text[a-z]{0,2}|mbox)\{[^{}]*+\}|\\.|\n(?![ \t]*+\n))++)\$"
    r"|\\\[(?P<bracket>(?:[^\\]|\\[^\[\]])*+)\\\]|\\\((?P<paren>(?:[^\\]|\\[^()])*+)\\\)"
    rf"|(?P<bare>\\begin\{{{DISPLAYS}\}}(?:(?!\\(?:begin|end)\{{{DISPLAYS}\}}).)*+\\end\{{{DISPLAYS}\}})"
)
_CODE = r"^[ \t]*+(?P<fence>```|~~~)(?:(?!(?P=fence)).)*+(?P=fence)|``[^`\n]++``|`[^`\n]++`"
VERBATIM = re.compile(rf"(?P<code>{_CODE})|{_MATHS}|\\.", re.S | re.M)
_TAGS = "a|b|i|u|p|em|strong|br|hr|div|span|center|font|small|sub|sup|img|ol|ul|li|details|summary|blockquote|code|pre"
_MARKUP = re.compile(
    rf"\{{(?P<role>[\w:-]{{1,30}})\}}`(?P<content>[^`]++)`|(?P<code>{_CODE})|{_MATHS}"
    r"|^(?P<definition>\\(?:(?:re)?newcommand|def|DeclareMathOperator)\b[^\n]*)"
    r"|\\(?:eq|auto|[cC])?ref\{(?P<ref>[^{}]*+)\}|\[?@(?P<at>(?i:def|thm|lem|cor|prp|exm|exr|eq|sec|fig|tbl)-[\w-]+)\]?"
    r"|\\label\{(?P<label>[^{}]*+)\}|(?P<escape>\\(?!index\{).)|\\index\{(?:[^{}]|\{[^{}]*+\})*+\}|\[\^[\w-]{1,40}\]"
    r"|(?P<image>!)?\[(?P<words>[^\[\]]*+)\]\((?P<address>[^()\s]*+)(?: \"[^\"\n]{0,200}\")?\)(?:\{[^{}\n]*+\})?"
    r"|<(?P<script>(?i:su[bp]))>(?P<small>(?:(?!</?(?i:su[bp])>).)*+)</(?P=script)>"
    r"|<(?P<box>figure|script|style|svg|iframe)\b(?:(?!</?(?P=box)\b).)*+</(?P=box)>"
    rf"|<(?P<tag>/?(?i:{_TAGS}|table|thead|tbody|tr|td|th))(?P<attributes>\s++[\w-]++\s*+=[^<>]*+|\s*+/?)>"
    r"|(?P<entity>&#?\w{2,8};)",
    re.S | re.M,
)
_LABEL = re.compile(r"\\label\{([^{}]*+)\}")
_UNSEEN = re.compile(r"(\\[\\%])|(?<!\d)%[^\n]*\n?|\\(?:label|index|eqref|ref)\{[^{}]*+\}|\\(?:ensuremath|xspace)\b")
_ROMAN = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
_ITEM, _HELD, _CITED = "\ue002", "\ue003", "\ue004"
_SCRIPTS = {"sub": "₀₁₂₃₄₅₆₇₈₉₊₋₋", "sup": "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻"}


def reference(label: str) -> str:
    return f"\ue000{label.strip()}\ue001"


def item_mark(style: str, number: int) -> str:
    """The mark of a list's item, for a style of HTML's: 1, a, A, i, I, or empty for bullets."""
    if style in ("", "1"):
        return f"{number}." if style else "-"
    mark = "x" * (number // 10 % 10) + _ROMAN[number % 10] if style in "iI" else chr(ord("a") + (number - 1) % 26)
    return f"({mark.upper() if style.isupper() else mark})"


@dataclass
class Cleaner:
    macros: Macros = field(default_factory=Macros)
    targets: dict[str, str] = field(default_factory=dict)  # label -> the words that a reference to it becomes

    def clean(self, text: str, place: str) -> str:
        lists: list[tuple[str, int]] = []  # the open HTML lists: style, and items so far
        held: list[str] = []  # maths and code, kept away from the tidying of white space

        def hold(verbatim: str) -> str:
            held.append(verbatim)
            return _HELD

        def replace(match: re.Match[str]) -> str:
            if formula := match["inline"] or match["paren"] or (match["role"] == "math" and match["content"]):
                return hold(self._formula(formula, "$", None, place))
            if formula := match["display"] or match["bracket"] or match["bare"]:
                return hold(self._formula(formula, "$$", match["myst"] or match["quarto"], place))
            if match["definition"]:
                return hold(self.macros.expand(match["definition"], place))
            if match["code"]:
                return hold(match[0])
            if script := match["script"] or (match["role"] in _SCRIPTS and match["role"]):
                return hold(_script(script.lower(), self.clean(match["small"] or match["content"] or "", place)))
            if match["role"]:
                return _role(match["role"], match["content"])
            if label := match["ref"] or match["at"]:
                return reference(label if match["ref"] else label[0].lower() + label[1:])
            if match["label"] and not lists:
                self._label_item(match)
            if match["tag"] or match["label"]:
                return self._list_or_tag(match, lists)
            if match["words"] is not None and not match["image"]:
                words = self.clean(match["words"], place)
                if words and not _is_link(words, match["address"]):
                    return hold(f"[{words}]({match['address']})")
                return hold(words) if words else reference(match["address"].lstrip("#"))
            return html.unescape(match["entity"] or "") or match["escape"] or ""

        text = _MARKUP.sub(replace, text.replace(_HELD, ""))
        text = text.replace(f"({_CITED})", _CITED)
        text = re.sub(rf"(?<=\S)[^\S\n]*+\n? *+{_CITED}(?![a-zA-Z])|{_CITED}", "", text)
        text = re.sub(rf"{_ITEM}\s*", " ", text)
        text = re.sub(r"\n{3,}", "\n\n", "\n".join(line.rstrip() for line in text.split("\n")))
        verbatim = iter(held)

        def restore(run: re.Match[str]) -> str:  # a script joins the formula before it, or the two would make a $$
            return re.sub(r"(?<=[^$])\$\$(?=[_^]\{)", "", "".join(next(verbatim, "") for _ in run[0]))

        return re.sub(f"{_HELD}+", restore, text).strip()

    def _formula(self, formula: str, fence: str, label: str | None, place: str) -> str:
        labels = [*_LABEL.findall(formula), *([label] if label else [])]
        formula = _UNSEEN.sub(lambda match: match[1] or "", self.macros.expand(formula, place))
        if not formula.strip():
            return ""
        short = len(formula) < 160 and "\\\\" not in formula and "\\begin" not in formula
        quoted = f"${' '.join(formula.split()).rstrip('.,;')}$" if short else f"$${formula}$$"
        self.targets.update(dict.fromkeys(labels, quoted))
        return fence + formula + fence

    def _label_item(self, label: re.Match[str]) -> None:
        before = label.string[max(0, label.start() - 500) : label.start()]
        if marks := re.findall(r"(?m)^ *\(?(\w{1,4})[.)] ", before):
            self.targets[label["label"]] = f"({marks[-1]})"

    def _list_or_tag(self, match: re.Match[str], lists: list[tuple[str, int]]) -> str:
        tag = (match["tag"] or "").lower()
        if tag in ("ol", "ul"):
            given = re.search(r"type ?= ?.?([1aAiI])", match["attributes"])
            lists.append((given[1] if given else "1" if tag == "ol" else "", 0))
        elif tag in ("/ol", "/ul") and lists:
            lists.pop()
        elif tag == "li" and lists:
            lists[-1] = lists[-1][0], lists[-1][1] + 1
        anchor = re.search(r"\bid ?= ?[\"']([^\"']+)", match["attributes"] or "")
        if lists and (label := match["label"] or (anchor and anchor[1])):
            style, number = lists[-1]
            self.targets[label] = f"({item_mark(style or '1', number).strip('().')})"
        if tag == "li":
            return "\n" + "    " * (len(lists[:6]) - 1) + (item_mark(*lists[-1]) if lists else "-") + _ITEM
        marks = {"b": "**", "strong": "**", "i": "*", "em": "*", "br": "\n", "p": "\n\n", "tr": "\n"}
        return {"/td": " | ", "/th": " | "}.get(tag, marks.get(tag.lstrip("/"), ""))


def _is_link(words: str, address: str) -> bool:
    """An address may be a bare MyST label, so "[a, b](closed)" and "[T](v)" are told apart by their words."""
    worded = "," not in words and re.search(r"[^\W\d_]{3}|[一-鿿]", words)
    return bool(worded or re.search(r"[/#:]|\.[a-zA-Z]", address))


def _script(tag: str, text: str) -> str:
    """A subscript or superscript: in Unicode if it is a number, else as maths."""
    text = text.strip("*") or text
    if re.fullmatch("[0-9+−-]*", text):
        return text.translate(str.maketrans("0123456789+−-", _SCRIPTS[tag]))
    body = text if re.fullmatch(r"[a-zA-Z]?[\d+-]*", text) else f"\\text{{{text}}}"
    return f"${'_' if tag == 'sub' else '^'}{{{body}}}$"


def _role(role: str, content: str) -> str:
    words, bracket, label = content.removesuffix(">").rpartition("<")
    if role.startswith(("cite", "footcite")):
        return _CITED
    if role.endswith("ref") or role == "eq":
        return words.strip() if words.strip() and not re.search(r"%s|\{n", words) else reference(label)
    return words.strip() if bracket else content
