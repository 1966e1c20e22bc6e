"""The quiz builder's models and settings."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal

from msgspec import Meta

from builders.errors import InputError
from builders.models.settings import Count, Role, doc
from builders.run.settings import Sources
from builders.templates import CARDS
from builders.textbook.settings import OCR, TRANSLATOR, TextbookSettings

DEFAULT_JUDGE = "openai:gpt-4o"
# Reasoning models that read images and cost about what GPT-4o did, best first.
JUDGE_SUCCESSORS = ("openai:gpt-6.2-sol", "openai:gpt-6.1-sol", "openai:gpt-5.6-terra", "openai:gpt-5.4")
SMALL_MODEL = "transformers:HuggingFaceTB/SmolLM2-360M-Instruct"

GENERATOR = Role(
    "generator", usual_tokens=1400, max_tokens=8192, first_limit=2560, sampling={"temperature": 0.7, "top_p": 0.95}
)
SOLVER = Role("solver", usual_tokens=300, max_tokens=4096, first_limit=1024, sampling={"temperature": 0.6})
JUDGE = Role("judge", usual_tokens=150, max_tokens=4096, first_limit=400, sampling={"temperature": 0.3})
# Trainers sample their rollouts like this.
POLICY = Role(
    "policy", usual_tokens=400, max_tokens=4096, sampling={"temperature": 1.0, "top_p": 1.0}, has_own_turn=True
)

Format = Literal["verl", "grpo", "sft", "lm-eval", "open"]
FREE_FORMATS: tuple[Format, ...] = ("verl", "grpo", "sft", "lm-eval")
Size = Annotated[int, Meta(ge=0)]


class QuizSettings(TextbookSettings, kw_only=True):
    """The flags of `build-quizzes`."""

    NAME = "quizzes"
    COMMAND = "build-quizzes"
    ROLES = (OCR, TRANSLATOR, GENERATOR, SOLVER, JUDGE, POLICY)
    PAGES = CARDS / "quizzes"
    GROUP = "concept_id"
    LOCAL_PRESET = {
        "generator": SMALL_MODEL,
        "judge": SMALL_MODEL,
        "solver": "none",
        "questions": (1, 2),
        "plants": 0,
        "sampling": {"generator": {"max_tokens": 400}, "judge": {"max_tokens": 150}},
    }

    quizzes: Annotated[Any, doc("review these quizzes instead of generating", "FILE")] = None
    generator: Annotated[str, doc("writes the questions", "MODEL")] = "vllm:Qwen/Qwen2.5-72B-Instruct"
    solver: Annotated[str | None, doc("answers each question blind (default: the generator)", "MODEL")] = None
    judge: Annotated[str | None, doc(f"six-point review (default: {DEFAULT_JUDGE} or its successor)", "MODEL")] = None
    policy: Annotated[str | None, doc("the model to be trained; gives each question a pass rate", "MODEL")] = None
    rollouts: Annotated[Count, doc("the policy's answers to each question", "N")] = 8
    pass_rate: Annotated[tuple[float, float] | None, doc("lowest and highest pass rate to keep", "RATE")] = None
    difficulty: Annotated[str, doc("how hard the questions are", "WORD")] = "intermediate"
    questions: Annotated[tuple[Count, Count], doc("fewest and most questions on a concept", "N")] = (5, 10)
    exclude: Annotated[Sources, doc("evaluation sets that no question may overlap", "DATASET_OR_FILE")] = []
    keep_exercises: Annotated[bool, doc("allow questions that overlap the textbook's exercises")] = False
    plants: Annotated[Size, doc("wrong keys shown to the judge as a test", "N")] = 20
    options_only: Annotated[Size | None, doc("questions shown to the solver with no stem (default: 200)", "N")] = None
    formats: Annotated[list[Format] | None, doc("extra exports (default: all but open, which costs calls)")] = None

    @property
    def chosen_formats(self) -> Sequence[Format]:
        return FREE_FORMATS if self.formats is None else self.formats

    @property
    def reviews_given(self) -> bool:
        return self.quizzes is not None

    def check(self) -> None:
        super().check()
        if self.questions[0] > self.questions[1]:
            raise InputError("--questions takes the fewest first, as in --questions 5 10.")
        if self.until and (self.reviews_given or self.push):
            raise InputError("--until concepts only reads the textbook; it cannot go with --quizzes or --push.")
        if self.generator == "none" and not (self.reviews_given or self.until):
            raise InputError("--generator none needs --quizzes or --until concepts.")
        if "open" in self.chosen_formats and self.models_for(SOLVER) == ("none",):
            raise InputError("--formats open needs a solver, to tell which questions can do without their options.")
        if self.pass_rate:
            self._check_band(*self.pass_rate)

    def _check_band(self, low: float, high: float) -> None:
        if not (0 <= low <= 1 and 0 <= high <= 1):
            raise InputError("--pass-rate takes rates from 0 to 1, as in --pass-rate 0.1 0.9.")
        if self.policy in (None, "none"):
            raise InputError("--pass-rate needs --policy MODEL, the model whose pass rate is meant.")
        if low > high:
            raise InputError("--pass-rate takes the lowest first, as in --pass-rate 0.1 0.9.")
        if not any(low <= passes / self.rollouts <= high for passes in range(self.rollouts + 1)):
            raise InputError(f"With --rollouts {self.rollouts}, no pass rate can lie between {low} and {high}.")

    def models_for(self, role: Role) -> tuple[str, ...]:
        """A model that the user named has no successor."""
        named = getattr(self, role.name)
        if named:
            return (named,)
        if role is POLICY:
            return ("none",)
        if role is SOLVER:
            return (self.generator,)
        return (self.judge,) if self.judge else (DEFAULT_JUDGE, *JUDGE_SUCCESSORS)
