"""Writes tables and the marks of lists as Markdown."""

from typing import NamedTuple

MOST_SPAN = 100  # rows or columns that one cell may cover
_ROMAN = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")


class Cell(NamedTuple):
    """A cell, and how many rows and columns it covers."""

    text: str
    rows: int = 1
    columns: int = 1


def span(value: str | None) -> int:
    """Read an attribute such as `rowspan`."""
    value = (value or "").strip()
    if not value.isdecimal() or len(value) > 6:
        return 1
    return max(1, min(int(value), MOST_SPAN))


def pipe_table(rows: list[list[Cell]]) -> str:
    """A merged cell is repeated wherever it reaches, so that each value stands under its heading."""
    grid: list[dict[int, str]] = [{} for _ in rows]
    for top, cells in enumerate(rows):
        left = 0
        for cell in cells:
            while left in grid[top]:
                left += 1
            for covered in grid[top : top + cell.rows]:
                covered.update(dict.fromkeys(range(left, left + cell.columns), " ".join(cell.text.split())))
    filled = [row for row in grid if any(row.values())]
    if not filled:
        return ""
    width = max(max(row) for row in filled) + 1
    lines = ["| " + " | ".join(row.get(column, "") for column in range(width)) + " |" for row in filled]
    lines.insert(1, "|" + " --- |" * width)
    return "\n".join(lines)


def item_mark(style: str, number: int) -> str:
    """The mark of a list's item, for a style of HTML's: 1, a, A, i, I, or empty for bullets."""
    if not style:
        return "-"
    if style == "1":
        return f"{number}."
    roman = "x" * (number // 10 % 10) + _ROMAN[number % 10]
    letter = chr(ord("a") + (number - 1) % 26)
    mark = roman if style in "iI" else letter
    return f"({mark.upper() if style.isupper() else mark})"
