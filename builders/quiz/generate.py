"""Has the generator write questions on a concept."""

from dataclasses import dataclass

from builders.errors import Rejected, Unreadable
from builders.models.model import NoGoodDraw
from builders.models.reasoning import finished_text
from builders.models.types import Message, Reply
from builders.quiz.grammar import one_line_shape, shape
from builders.quiz.reply import Draft, read_reply
from builders.quiz.rows import NO_QUESTION, Quiz, quiz_id
from builders.quiz.settings import GENERATOR, QuizSettings
from builders.quiz.types import Question
from builders.run.rows import Row
from builders.run.run import Run
from builders.run.steps import Calls, Step

DRAWS = 3
USUAL_PROMPT_TOKENS = 700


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


def read_drafts(reply: Reply) -> list[Draft]:
    drafts = read_reply(finished_text(reply))
    if all(draft.fault for draft in drafts):
        raise Unreadable("unreadable", "the reply holds no whole four-option question")
    return drafts


class WriteQuestions(Step):
    """Gives a row for each question in the reply, or one rejected row if no draw can be read."""

    def __init__(self, run: Run, settings: QuizSettings) -> None:
        fewest, most = settings.questions
        self.fewest = fewest
        self.most = most
        self.model = run.model(GENERATOR)
        self.prompt = run.prompt("generate", "title", "text", "difficulty", "fewest", "most", "earlier")
        self.values = {"difficulty": settings.difficulty, "fewest": fewest, "most": most}
        self.rows_out = (fewest + most) / 2
        self.shape: str | None = None
        self.earlier_shapes: list[str] = []
        if "Explanation:" in self.prompt.source:  # a user's own prompt may ask for JSON, which the grammar would forbid
            self.shape = shape(fewest, most)
            self.earlier_shapes = [one_line_shape(fewest, most)]

    def calls(self) -> list[Calls]:
        return [Calls(self.model, prompt_tokens=USUAL_PROMPT_TOKENS)]

    async def __call__(self, topic: Topic) -> list[Quiz]:
        try:
            drafts = await self.model.ask(
                self._messages(topic),
                parse=read_drafts,
                draws=DRAWS,
                first_draw=topic.first_draw,
                shape=self.shape,
                earlier_shapes=self.earlier_shapes,
            )
        except NoGoodDraw as verdict:
            raise Rejected(verdict.reason, f"{verdict.detail}. {verdict.reply.content[:500]}".strip()) from None
        quizzes = []
        room = self.most
        for draft in drafts:
            quiz = topic.quiz(draft.question)
            fault = draft.fault or self._unwanted(quiz, room)
            if fault:
                quiz = quiz.rejected(fault)
            else:
                room -= 1
            quizzes.append(quiz)
        return quizzes

    def _unwanted(self, question: Question, room: int) -> Rejected | None:
        if f"Question: {question.question}\n" in self.prompt.source:
            return Rejected("copies_example", "it is the example from the prompt")
        if not room:
            return Rejected("surplus", f"the reply has more than the {self.most} questions asked for")
        return None

    def rejected(self, topic: Topic, verdict: Rejected) -> Quiz:
        return topic.quiz(NO_QUESTION).rejected(verdict)

    def is_journalled(self, topic: Topic) -> bool:
        return self.model.has_reply(
            self._messages(topic), draw=topic.first_draw, shapes=[self.shape, *self.earlier_shapes]
        )

    def _messages(self, topic: Topic) -> list[Message]:
        return self.prompt.messages(title=topic.title, text=topic.text, earlier=list(topic.earlier), **self.values)
