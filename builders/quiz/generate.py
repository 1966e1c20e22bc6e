"""Has the generator write questions on a concept."""

from dataclasses import dataclass

from builders.errors import Rejected, Unreadable
from builders.models.model import NoGoodDraw
from builders.models.reasoning import finished_text
from builders.models.types import Message, Reply
from builders.quiz.parse import read_reply
from builders.quiz.rows import NO_QUESTION, Quiz, quiz_id
from builders.quiz.settings import GENERATOR, QuizSettings
from builders.quiz.types import Question
from builders.run.rows import Row
from builders.run.run import Run
from builders.run.steps import Calls, Step

DRAWS = 3
USUAL_PROMPT_TOKENS = 700
LINE = r"[^\n]+\n"
BLOCK = rf"Question: {LINE}A\. {LINE}B\. {LINE}C\. {LINE}D\. {LINE}Explanation: {LINE}Tags: {LINE}Answer: [A-D]"


@dataclass(frozen=True)
class Topic(Row):
    """A concept to write questions on."""

    title: str
    text: str
    book: str | None = None
    section: str | None = None
    earlier: tuple[str, ...] = ()  # the stems of the first round, in the second

    @property
    def first_draw(self) -> int:
        return DRAWS if self.earlier else 0

    def quiz(self, question: Question) -> Quiz:
        return Quiz(
            id=quiz_id(self.id, question),
            concept_id=self.id,
            concept_title=self.title,
            concept_text=self.text,
            book=self.book,
            section=self.section,
            **vars(question),
        )


def read_questions(reply: Reply) -> list[Question]:
    questions = [question for question in read_reply(finished_text(reply)) if len(question.options) == 4]
    if not questions:
        raise Unreadable("unreadable", "the reply holds no whole four-option question")
    return questions


class WriteQuestions(Step):
    """Gives a concept's questions, or one rejected row if no draw can be read."""

    def __init__(self, run: Run, settings: QuizSettings) -> None:
        fewest, most = settings.questions
        self.fewest = fewest
        self.model = run.model(GENERATOR)
        self.prompt = run.prompt("generate", "title", "text", "difficulty", "fewest", "most", "earlier")
        self.values = {"difficulty": settings.difficulty, "fewest": fewest, "most": most}
        self.rows_out = (fewest + most) / 2
        # A user's own prompt may ask for JSON, which the line grammar would forbid.
        asks_for_lines = "Explanation:" in self.prompt.source
        self.shape = rf"{BLOCK}(\n\n{BLOCK}){{{fewest - 1},{most - 1}}}\n?" if asks_for_lines else None

    def calls(self) -> list[Calls]:
        return [Calls(self.model, prompt_tokens=USUAL_PROMPT_TOKENS)]

    async def __call__(self, topic: Topic) -> list[Quiz]:
        try:
            questions = await self.model.ask(
                self._messages(topic), parse=read_questions, draws=DRAWS, first_draw=topic.first_draw, shape=self.shape
            )
        except NoGoodDraw as verdict:
            raise Rejected(verdict.reason, f"{verdict.detail}. {verdict.reply.content[:500]}".strip()) from None
        return [topic.quiz(question) for question in questions]

    def rejected(self, topic: Topic, verdict: Rejected) -> Quiz:
        return topic.quiz(NO_QUESTION).rejected(verdict)

    def is_journalled(self, topic: Topic) -> bool:
        return self.model.has_reply(self._messages(topic), draw=topic.first_draw, shapes=[self.shape])

    def _messages(self, topic: Topic) -> list[Message]:
        return self.prompt.messages(title=topic.title, text=topic.text, earlier=list(topic.earlier), **self.values)
