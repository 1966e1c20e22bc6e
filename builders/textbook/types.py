"""What a textbook is read into."""

from dataclasses import dataclass

from builders.run.rows import Row

EXAMPLE = "example"
EXERCISE = "exercise"


@dataclass(frozen=True)
class Passage(Row):
    """A concept, an example or an exercise."""

    title: str
    text: str
    kind: str  # definition, theorem, proposition, lemma, corollary, section, concept; or example, exercise
    source: str  # "Chapter4/Basis.md:120" or "book.pdf, page 3"; never an absolute path
    concept_id: str | None = None  # of an example or exercise: the concept before it
    original_title: str | None = None  # set where the passage was translated
    original_text: str | None = None
    flag: str | None = None  # why a person should look at it; a flagged concept gets no questions
    book: str | None = None
    section: str | None = None  # "Groups > Cyclic groups"

    @property
    def is_concept(self) -> bool:
        return self.kind not in (EXAMPLE, EXERCISE)
