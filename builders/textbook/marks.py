"""Private characters that stand in a block's text until the whole book has been read."""

import re

REFERENCE = re.compile("\ue000([^\ue000\ue001]*)\ue001")  # a label, which later becomes words
LIST_ITEM = "\ue002"
HELD = "\ue003"  # a formula or code, kept away from the tidying of white space
CITATION = "\ue004"
OFFSET = "\ue005"  # before and after a position in expanded LaTeX

# Gaps: places where the text lacks something that the book has.
PICTURE = "\ue006"
LOST_FORMULA = "\ue007"
BROKEN_MARKUP = "\ue008"
MISSING_FILE = "\ue009"
DOUBTED = "\ue00a"
UNTRANSCRIBED = "\ue00b"
GAPS = PICTURE + LOST_FORMULA + BROKEN_MARKUP + MISSING_FILE + DOUBTED + UNTRANSCRIBED

ANY_MARK = re.compile("[\ue000-\ue00b]")
ANY_GAP = re.compile(f"[{GAPS}]")


def reference(label: str) -> str:
    return f"\ue000{label.strip()}\ue001"


def without_marks(text: str) -> str:
    """A book's own text must not pass for a mark."""
    return ANY_MARK.sub("", text)
