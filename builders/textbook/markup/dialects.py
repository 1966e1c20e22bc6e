"""Rewrites the boxes that have no fence around them as fenced directives."""

import re

from builders.textbook.blocks import Line

_FENCE = ":" * 30  # longer than any that a book writes
_GATE = re.compile(  # Jupyter Book's "```{solution-start} label", and its "-end"
    r"\s*(?P<fence>`{3,}|:{3,})\{(?P<name>exercise|solution)-(?P<edge>start|end)\}(?P<title>.*)"
)
_INDENTED_BOX = re.compile(
    r'(?:!!!|\?\?\?\+?) +(?P<name>[\w-]+)[\w ]*(?:"(?P<title>.*)")?\s*'
)  # MkDocs' '!!! note "Hi"'
_CELL_BREAK = re.compile(r"\+\+\+(?: *\{.*\})?\s*")  # of a notebook that is kept as MyST
_INDENT = "    "


def with_fences(lines: list[Line]) -> list[Line]:
    return _fenced_indents(_fenced_gates(lines))


def _fenced_gates(lines: list[Line]) -> list[Line]:
    result = []
    own_closer = None  # of the directive that is only a gate
    for place, text in lines:
        gate = _GATE.fullmatch(text)
        if gate:
            own_closer = gate["fence"]
            opener = f"{{{gate['name']}}}{gate['title']}" if gate["edge"] == "start" else ""
            result.append(Line(place, _FENCE + opener))
        elif text.strip() == own_closer:
            own_closer = None
        else:
            result.append(Line(place, "" if _CELL_BREAK.fullmatch(text) else text))
    return result


def _fenced_indents(lines: list[Line]) -> list[Line]:
    result = []
    in_box = False
    for place, text in [*lines, Line("", "end")]:
        if in_box and (text.startswith(_INDENT) or not text.strip()):
            result.append(Line(place, text.removeprefix(_INDENT)))
            continue
        if in_box:
            result.append(Line(result[-1].place, _FENCE))
        box = _INDENTED_BOX.fullmatch(text)
        in_box = box is not None
        result.append(Line(place, f"{_FENCE}{{{box['name']}}} {box['title'] or ''}" if box else text))
    return result[:-1]
