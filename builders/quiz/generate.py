"""Has the generator write questions on each concept, with one more round for a concept left short."""

from collections import Counter, defaultdict

from builders.errors import Failed, Rejected
from builders.models.reasoning import whole
from builders.models.stage import Stage
from builders.models.types import UNANSWERABLE
from builders.quiz.parse import read_reply
from builders.quiz.review import Review, rejected
from builders.quiz.rows import Row, columns, new_row
from builders.run.build import Build
from builders.textbook.types import Passage

DRAWS, USUAL_PROMPT_TOKENS = 3, 700
LINE = r"[^\n]+\n"
BLOCK = rf"Question: {LINE}A\. {LINE}B\. {LINE}C\. {LINE}D\. {LINE}Explanation: {LINE}Tags: {LINE}Answer: [A-D]"


def short_of(fewest: int, concepts: list[Passage], rows: list[Row]) -> list[Passage]:
    kept = Counter(row["concept_id"] for row in rows if not row["reason"])
    return [concept for concept in concepts if kept[concept.id] < fewest]


class Writer:
    def __init__(self, build: Build, stage: Stage, difficulty: str, fewest: int, most: int) -> None:
        self.build, self.stage, self.fewest, self.usual = build, stage, fewest, (fewest + most) / 2
        self.prompt = build.prompt("generate", "title", "text", "difficulty", "fewest", "most", "earlier")
        self.values = {"difficulty": difficulty, "fewest": fewest, "most": most}
        # A user's own prompt may ask for JSON, which the line grammar would forbid.
        asks_for_lines = "Explanation:" in self.prompt.source
        self.shape = rf"{BLOCK}(\n\n{BLOCK}){{{fewest - 1},{most - 1}}}\n?" if asks_for_lines else None

    def cover(self, concepts: list[Passage], review: Review, unread_concepts: int) -> list[Row]:
        """Every row of both rounds, by concept. `unread_concepts` are those that a dry run can only expect."""
        self.stage.forecast(unread_concepts, USUAL_PROMPT_TOKENS)
        review.forecast(unread_concepts * self.usual)
        by_concept: dict[str, list[Row]] = defaultdict(list)
        rows = self._round("concepts", concepts, review, by_concept)
        if not self.build.driver.failure:  # a dry run cannot tell which concepts will be short
            # A concept that gave no question at all has had its draws.
            short = [it for it in short_of(self.fewest, concepts, rows) if by_concept[it.id][0]["question"]]
            self._round("short concepts", short, review, by_concept)
        return [row for concept in concepts for row in by_concept[concept.id]]

    def _round(self, label: str, concepts: list[Passage], review: Review, known: dict[str, list[Row]]) -> list[Row]:
        async def carry(index: int) -> list[Row]:
            try:
                return await review.of(self._write(concepts[index], known[concepts[index].id]))
            except Failed:
                review.forecast(self.usual)
                raise

        self.build.tally.entered += len(concepts)
        rows = self.build.map(label, range(len(concepts)), carry, **columns(rejected=True, source_line=False)).to_list()
        for row in rows:
            known[row["concept_id"]].append(row)
        return rows

    async def _write(self, concept: Passage, earlier: list[Row]) -> list[Row]:
        """The concept's new questions, or one rejected row if no draw can be read."""
        asked, about = [row["question"] for row in earlier], (concept.id, concept.title, concept.text)
        messages = self.prompt.messages(title=concept.title, text=concept.text, earlier=asked, **self.values)
        for draw in range(DRAWS):
            reply = await self.stage.ask(messages, draw + DRAWS * bool(earlier), shape=self.shape)
            self.build.sample_reply = self.build.sample_reply or reply.content
            try:
                if questions := [it for it in read_reply(whole(reply)[1]) if len(it.options) == 4]:
                    return [new_row(*about, question) for question in questions]
                fault = Rejected("unreadable", "the reply holds no whole four-option question")
            except Rejected as unfinished:
                fault = unfinished
            if fault.reason in UNANSWERABLE:
                break
        return [rejected(new_row(*about), Rejected(fault.reason, f"{fault.detail}. {reply.content[:500]}".strip()))]
