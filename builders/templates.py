"""Finds and renders the prompt, card and report templates. Values are inserted as text and never rendered again."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from builders.errors import InputError
from builders.text import read_text

if TYPE_CHECKING:
    from jinja2 import Environment

PACKAGE = Path(__file__).resolve().parent
SAMPLES = PACKAGE / "samples"
# A wheel holds the templates inside the package, a checkout beside it.
PROMPTS, CARDS = (
    PACKAGE / name if (PACKAGE / name).is_dir() else PACKAGE.parent / name for name in ("prompts", "cards")
)


@cache
def environment() -> "Environment":
    import jinja2
    from jinja2.sandbox import SandboxedEnvironment

    return SandboxedEnvironment(
        loader=jinja2.FileSystemLoader(CARDS),
        undefined=jinja2.StrictUndefined,
        autoescape=jinja2.select_autoescape(["html"], default_for_string=False),
        trim_blocks=True,
        lstrip_blocks=True,
        # LaTeX in a prompt is full of `{#`.
        comment_start_string="{##",
        comment_end_string="##}",
    )


class Prompt:
    def __init__(self, name: str, overrides: str | None, variables: tuple[str, ...]) -> None:
        """The user's `NAME.md` if their folder has one, or else ours."""
        from jinja2 import TemplateSyntaxError, meta

        self.name, own = name, Path(overrides or PROMPTS, f"{name}.md")
        self.path = own if own.exists() else PROMPTS / own.name
        self.source = read_text(self.path)
        try:
            unknown = meta.find_undeclared_variables(environment().parse(self.source)) - set(variables)
            self.template = environment().from_string(self.source)
        except TemplateSyntaxError as error:
            raise InputError(f"{self.path}, line {error.lineno}: {error.message}") from None
        if unknown:
            raise InputError(f"{self.path}: no variable is called {min(unknown)}. There are: {', '.join(variables)}.")

    def text(self, **values: Any) -> str:
        from jinja2 import TemplateError

        try:
            return self.template.render(values).strip()
        except TemplateError as error:
            raise InputError(f"{self.path}: {error}") from None

    def messages(self, **values: Any) -> list[dict[str, Any]]:
        return [{"role": "user", "content": self.text(**values)}]
