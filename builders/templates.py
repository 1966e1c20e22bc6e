"""Finds and renders the prompt, card and report templates. Values are inserted as text and never rendered again."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from builders.errors import InputError
from builders.text import read_text

if TYPE_CHECKING:
    from jinja2 import Environment, Template

PACKAGE = Path(__file__).resolve().parent
SAMPLES = PACKAGE / "samples"
# A wheel holds the templates inside the package, a checkout beside it.
TEMPLATES = PACKAGE if (PACKAGE / "prompts").is_dir() else PACKAGE.parent
PROMPTS = TEMPLATES / "prompts"
CARDS = TEMPLATES / "cards"


@cache
def environment(own_cards: Path = CARDS) -> Environment:
    import jinja2
    from jinja2.sandbox import SandboxedEnvironment

    return SandboxedEnvironment(
        loader=jinja2.FileSystemLoader([own_cards, CARDS]),
        undefined=jinja2.StrictUndefined,
        autoescape=jinja2.select_autoescape(["html"], default_for_string=False),
        trim_blocks=True,
        lstrip_blocks=True,
        # LaTeX in a prompt is full of `{#`.
        comment_start_string="{##",
        comment_end_string="##}",
    )


def page_template(stem: Path, suffix: str, filters: dict[str, Any]) -> Template:
    """A card or report template, which may extend those in `cards/`."""
    from jinja2 import TemplateSyntaxError

    path = stem.with_name(stem.name + suffix)
    if not path.is_file():
        raise InputError(f"{path}: no such template. A recipe's own pages are a .md card and an .html report.")
    environment(stem.parent).filters.update(filters)
    try:
        return environment(stem.parent).get_template(path.name)
    except TemplateSyntaxError as error:
        raise InputError(f"{path}, line {error.lineno}: {error.message}") from None


class Prompt:
    """A Jinja template, `NAME.md` from the first folder that has it."""

    def __init__(self, name: str, folders: Sequence[Path], variables: Sequence[str]) -> None:
        from jinja2 import TemplateSyntaxError, meta

        paths = [folder / f"{name}.md" for folder in folders]
        self.name = name
        self.path = next(filter(Path.exists, paths), paths[-1])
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
