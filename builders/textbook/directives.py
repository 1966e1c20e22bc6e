"""The fenced directives of MyST and the divs of Pandoc and Quarto, which nest by different rules, as one tree."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from textwrap import dedent
from typing import NamedTuple

from builders.errors import InputError
from builders.textbook.kinds import PROOF, heading_label, kind_of

MAX_DEPTH = 50
_FENCE = re.compile(r"\s*+(:{3,}+|`{3,}+|~{3,}+)(.*)")
_FOREIGN = re.compile(
    r"\\begin\{(?P<latex>[\w*]+)\}(?:\[(?P<title>[^\]]*)\])? ?(?:\\label\{(?P<label>[^{}]*)\})?"
    r'|<div class="(?P<html>\w+)"[^<>]*>'
)
_FOREIGN_FENCE = ":" * 40
_OPTION = re.compile(r"\s*+:([\w-]+):(?:\s(.*))?$")
_UNREAD = re.compile(
    r"figure.*|fig-.*|image|applet|video|youtube|iframe|grasple|raw|index|toctree|tableofcontents|bibliography"
    r"|glue.*|tikz|mermaid|include|literalinclude|margin|sidebar|eval-rst|=\w+"
)
_CODE = re.compile(r"code(?:-block|-cell)?|python|r|julia")


class Line(NamedTuple):
    place: str
    text: str


@dataclass
class Directive:
    place: str
    fence: str
    name: str
    title: str = ""
    label: str = ""
    kind: str | None = None
    options: dict[str, str] = field(default_factory=dict)
    children: list["Line | Directive"] = field(default_factory=list)

    @property
    def is_opaque(self) -> bool:
        return bool(self.name in ("math", "latexlist") or _UNREAD.fullmatch(self.name) or _CODE.fullmatch(self.name))


def nest(lines: list[Line]) -> list[Line | Directive]:
    """Build the tree, leaving out comments."""
    stack = [Directive("", "", "")]
    code, code_place = "", ""  # of the code block that is open
    comment: Line | None = None
    for line in lines:
        top = stack[-1]
        if not code and (comment or "<!--" in line.text):
            line, comment = _uncomment(line, comment)
            if not line.text.strip():
                continue
        fence = _FENCE.match(line.text if code else _as_fence(line.text, top))
        marker, info = (fence[1], fence[2].strip()) if fence else ("", "")
        closes = [] if info or not fence else [at for at, each in enumerate(stack) if each.fence[:1] == marker[0]]
        if code:
            code = "" if marker.startswith(code) and not info else code
        elif line.text.lstrip().startswith("%"):
            continue
        elif closes and (marker[0] == ":" or len(marker) >= len(stack[closes[-1]].fence)):
            exact = [at for at in closes if stack[at].fence == marker]
            while len(stack) > (exact or closes)[-1]:
                _identify(stack.pop())
            continue
        elif re.match(r"\{[\w=]", info) or (info and marker[0] == ":"):
            stack.append(_open(line.place, marker, info))
            top.children.append(stack[-1])
            if len(stack) > MAX_DEPTH + 1:
                raise InputError(f"{line.place}: directives are nested more than {MAX_DEPTH} deep")
            continue
        elif marker.startswith((":", "~~~~~")):  # a stray fence, or an underline
            continue
        elif fence and "`" not in info:
            code, code_place = marker, line.place
        elif top.fence and not top.children and (option := _OPTION.match(line.text)):
            top.options[option[1]] = (option[2] or "").strip()
            continue
        if top.children or line.text.strip():
            top.children.append(line)
    if comment:
        raise InputError(f"{comment.place}: this comment is never closed with -->")
    if code:
        raise InputError(f"{code_place}: this code block is never closed with {code}")
    if len(stack) > 1:
        raise InputError(f"{stack[-1].place}: the {stack[-1].name} block is never closed")
    return stack[0].children


def _as_fence(text: str, top: Directive) -> str:
    """Read a LaTeX environment or an HTML div that holds a statement as the fence that it stands for."""
    if (opener := _FOREIGN.fullmatch(text.strip())) and kind_of(name := opener["latex"] or opener["html"]):
        label = f"#{opener['label']}" if opener["label"] else ""
        return f'{_FOREIGN_FENCE}{{.{name.strip("*")} {label} name="{opener["title"] or ""}"}}'
    closers = ("</div>", f"\\end{{{top.name}}}", f"\\end{{{top.name}*}}")
    return _FOREIGN_FENCE if top.fence == _FOREIGN_FENCE and text.strip() in closers else text


def _uncomment(line: Line, comment: Line | None) -> tuple[Line, Line | None]:
    kept = []
    for part in re.split(r"((?<!`)<!--|-->)", line.text):
        if comment:
            comment = None if part == "-->" else comment
        elif part == "<!--":
            comment = line
        else:
            kept.append(part)
    return Line(line.place, "".join(kept)), comment


def _open(place: str, fence: str, info: str) -> Directive:
    if myst := re.match(r"\{([\w:=-]+)\}(.*)|(\w[\w-]*)(.*)", info):
        return Directive(place, fence, myst[1] or myst[3], myst[2].strip() if myst[1] else myst[4].strip(" :[]"))
    title = re.search(r"\b(?:name|title)=(?:\"([^\"]*)\"|'([^']*)')", info)
    anchor, classes = re.search(r"#([\w:.-]+)", info), re.findall(r"[{ ]\.?([\w-]+)", info)
    label = anchor[1] if anchor else ""
    name = next(
        (name for name in (*classes, label.partition("-")[0]) if kind_of(name)), (label or "".join(classes[:1]))
    )
    return Directive(place, fence, name, (title[1] or title[2] or "") if title else "", label)


def take_front_matter(nodes: list[Line | Directive]) -> dict[str, str]:
    """Remove the YAML between `---` lines that may open a file or a directive; return its plain fields."""
    rows = [node.text.rstrip() if isinstance(node, Line) else "" for node in nodes[:500]]
    if rows[:1] != ["---"] or "---" not in rows[1:] or not re.match(r"[\w-]+:", rows[1]):
        return {}
    end = rows.index("---", 1)
    del nodes[: end + 1]
    return {key: value.strip("\"' ") for key, value in re.findall(r"(?m)^(\w+):(.*)", "\n".join(rows[:end]))}


def _identify(directive: Directive) -> None:
    """Settle the kind, title and label of a directive that has been read to its end."""
    options, children = directive.options, directive.children
    options.update(take_front_matter(children))
    directive.label = options.get("label") or options.get("name") or directive.label
    if directive.is_opaque:
        return
    titled = heading_label(directive.title)
    classes = map(kind_of, re.findall(r"[\w-]+", options.get("class", "")))
    named = None if directive.name == "note" else kind_of(directive.name)
    directive.kind = named or (titled.kind if titled else next(filter(None, classes), None))
    if titled and titled.kind == directive.kind:
        directive.title = titled.name
    # Quarto gives the name as a heading.
    if children and isinstance(first := children[0], Line) and re.match("#+ ", first.text) and directive.kind:
        directive.title = directive.title or first.text.strip("# ")
        del children[0]


def flatten(nodes: list[Line | Directive]) -> str:
    """The text of a directive's content, without figures and proofs."""
    return dedent("\n".join(_texts(nodes)))


def _texts(nodes: list[Line | Directive]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, Line):
            yield node.text
        elif node.name == "math":
            formula = f"{node.title}\n{flatten(node.children)}".strip()
            yield f"$$\n{formula}" + (f"\\label{{{node.label}}}" if node.label else "") + "\n$$"
        elif node.name == "latexlist":
            style = f'<ol type="{node.options.get("type", "1")}">' if "enumerated" in node.options else "<ul>"
            yield style + re.sub(r"\\item\b", "<li>", flatten(node.children)) + "</ol>"
        elif _CODE.fullmatch(node.name):
            yield f"```\n{flatten(node.children)}\n```"
        elif node.kind != PROOF and not node.is_opaque:
            yield "\n" + (f"**{node.kind.capitalize()}.** " if node.kind else "") + flatten(node.children) + "\n"
