"""The commonest kind of step: one prompt to one model."""

from builders.models.settings import Role
from builders.run.run import Run
from builders.run.steps import Calls, Step


class Ask(Step):
    """Has `model`, and `prompt` from the template of that name, whose one variable is `row`."""

    def __init__(self, run: Run, role: Role, prompt: str) -> None:
        self.model = run.model(role)
        self.prompt = run.prompt(prompt, "row")

    def calls(self) -> list[Calls]:
        return [Calls(self.model)]
