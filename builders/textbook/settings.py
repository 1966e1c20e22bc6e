"""The models and settings for reading a textbook."""

from typing import Annotated, Literal

from builders.models.settings import Role, doc
from builders.run.settings import Settings, Sources

OCR = Role("ocr", usual_tokens=900, max_tokens=8192, sampling={"temperature": 0.2})
TRANSLATOR = Role("translator", usual_tokens=200, max_tokens=8192, first_limit=2048, sampling={"temperature": 0.2})


class TextbookSettings(Settings, kw_only=True):
    """The flags that say what is read."""

    source: Annotated[Sources, doc("textbooks or tables of concepts (default: the sample textbook)", "PATH")] = []
    title_column: Annotated[str | None, doc("column of a table that holds titles", "NAME")] = None
    text_column: Annotated[str | None, doc("column of a table that holds concepts", "NAME")] = None
    skip: Annotated[list[str], doc("files or folders of a book to leave out", "GLOB")] = []
    kind: Annotated[list[str], doc("what a book's own environment, label or heading is", "NAME=KIND")] = []
    translator: Annotated[str | None, doc("for text that is not English (default: the judge)", "MODEL")] = None
    ocr: Annotated[
        str | None, doc("vision model for PDF pages that are not plain prose (default: the judge)", "MODEL")
    ] = None
    until: Annotated[Literal["concepts"] | None, doc("stop after reading the textbook")] = None
