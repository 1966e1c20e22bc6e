"""Joins pages of Markdown into one running text."""

import re
from typing import NamedTuple

from builders.textbook.blocks import Line, ends_sentence
from builders.textbook.labels import Vocabulary
from builders.textbook.marks import GAPS

_PAGE_NUMBER = re.compile(r"(?:[-—·] ?)?\d{1,4}(?: ?[-—·])?|")  # "17", "- 17 -", or an empty line
_OPENS_BLOCK = re.compile(r"#|[-*+>] |\(?(?:\d+|[a-h]|[ivx]+)[.)] |\$\$|:::|```")
_WRAPPER = re.compile(r"(?i)(?P<fence>`{3,}+|~{3,}+) ?(?:(?P<language>markdown|md)|text)?")
_LEAD_IN = re.compile(  # "Sure! Here is the page:"
    r"(?i)transcri|^(?:sure|certainly)\b|\b(?:here|below)\b.{0,40}\bthe (?:page|text|markdown|content)"
)
_BROKEN_WORD = re.compile("[a-z]-[a-z]")
_TWO_CHINESE = re.compile("[一-鿿]{2}")
_PAGE_SEPARATOR = re.compile(  # Marker's "{12}------…", and the comments and form feeds of other converters
    r"\{\d+\}-{10,}|<!-- ?(?i:page[ _-]?break|page:? ?\d+) ?-->|\f"
)
_LONGEST_CHAT = 400  # characters that a model says around a transcription
_LONGEST_LEAD_IN = 6  # lines


class Page(NamedTuple):
    """A page's Markdown, and what to call its place."""

    label: str
    text: str


def page_lines(pages: list[Page], vocabulary: Vocabulary) -> list[Line]:
    """Without page numbers, or a code fence around a whole page."""
    sheets = []
    for label, text in pages:
        rows = _unwrapped([row.rstrip() for row in text.strip("\ufeff \r\n").splitlines()], vocabulary)
        sheets.append([Line(label, row) for row in rows])
    return _joined(sheets, vocabulary)


def without_page_separators(lines: list[Line], vocabulary: Vocabulary) -> list[Line]:
    """Mend a file in which a PDF converter has marked the end of each page."""
    sheets: list[list[Line]] = [[]]
    for line in lines:
        if _PAGE_SEPARATOR.fullmatch(line.text.strip(" ")):
            sheets.append([])
        else:
            sheets[-1].append(line)
    if len(sheets) > 1:
        return _joined(sheets, vocabulary)
    return lines


def _joined(sheets: list[list[Line]], vocabulary: Vocabulary) -> list[Line]:
    lines: list[Line] = []
    for sheet in sheets:
        body = [at for at, line in enumerate(sheet) if not _PAGE_NUMBER.fullmatch(line.text.strip())]
        if body:
            _append(lines, sheet[body[0] : body[-1] + 1], vocabulary)
    return lines


def _append(lines: list[Line], page: list[Line], vocabulary: Vocabulary) -> None:
    last = lines[-1].text if lines else "#"
    place, first = page[0]
    if last.startswith(">") and not ends_sentence(last):
        first = first.lstrip("> ") or first
    in_formula = last.replace("$$", "").replace("\\$", "").count("$") % 2 == 1
    opens_block = _OPENS_BLOCK.match(first) and not in_formula
    if opens_block or vocabulary.run_in_label(first) or last.startswith(("#", "```", ":::")):
        lines += [Line(place, ""), Line(place, first)]
    elif ends_sentence(last) or last.rstrip(GAPS).endswith(("$$", "|")):
        lines.append(Line(place, first))
    else:
        lines[-1] = Line(lines[-1].place, mend(last, first))
    lines += page[1:]


def mend(before: str, after: str) -> str:
    """Join a sentence that the end of a page or a line has cut."""
    if _BROKEN_WORD.fullmatch(before[-2:] + after[:1]):
        return before[:-1] + after
    if _TWO_CHINESE.fullmatch(before[-1:] + after[:1]):
        return before + after
    return f"{before} {after}"


def _unwrapped(rows: list[str], vocabulary: Vocabulary) -> list[str]:
    """What a model put in a code fence, without its words before and after. A page's own code stays."""
    for start, row in enumerate(rows[:_LONGEST_LEAD_IN]):
        wrapper = _WRAPPER.fullmatch(row)
        if not wrapper:
            continue
        lead = rows[:start]
        is_announced = _is_chat(lead, vocabulary) and _LEAD_IN.search(" ".join(lead))
        if not is_announced and (lead or not wrapper["language"]):
            break
        rest = rows[start + 1 :]
        fences = [at for at, other in enumerate(rest) if other.startswith(wrapper["fence"])]
        if len(fences) % 2 == 0:  # the page's own fences come in pairs
            return rest
        after = rest[fences[-1] + 1 :]
        return rest[: fences[-1]] + ([] if _is_chat(after, vocabulary) else after)
    return rows


def _is_chat(rows: list[str], vocabulary: Vocabulary) -> bool:
    if sum(map(len, rows)) >= _LONGEST_CHAT:
        return False
    return not any(row.startswith(("#", "```")) or vocabulary.run_in_label(row) for row in rows)
