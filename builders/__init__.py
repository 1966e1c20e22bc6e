"""Scripts that build LLM training sets, and the names that a recipe of your own needs."""

from builders.errors import BuildError, InputError, Rejected, Unreadable
from builders.models.model import Model
from builders.models.reasoning import finished_text, verdict_text
from builders.models.settings import Role, doc
from builders.models.types import Reply
from builders.release.contents import Card, Export
from builders.run.ask import Ask
from builders.run.cli import run_command
from builders.run.rows import ChatMessage, Row, features_of, kept, rejected
from builders.run.run import Run
from builders.run.settings import Settings
from builders.run.start import run_recipe
from builders.run.steps import Calls, Checks, Step
from builders.version import __version__

__all__ = [
    "Ask",
    "BuildError",
    "Calls",
    "Card",
    "ChatMessage",
    "Checks",
    "Export",
    "InputError",
    "Model",
    "Rejected",
    "Reply",
    "Role",
    "Row",
    "Run",
    "Settings",
    "Step",
    "Unreadable",
    "__version__",
    "doc",
    "features_of",
    "finished_text",
    "kept",
    "rejected",
    "run_command",
    "run_recipe",
    "verdict_text",
]
