"""Rewrites the model turns of roleplay chats with a reasoning model, and filters out refusals."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

if not __package__:  # run as a file: import from the checkout, not from inside the package
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from builders import Card, Run, kept, rejected, run_command, run_recipe
from builders.chat.exports import RoleplayFigures, chosen_exports
from builders.chat.plan import Chats, SplitTurns
from builders.chat.regenerate import Rewrite
from builders.chat.rows import Chat, KeptColumns, RejectedColumns, Rewritten
from builders.chat.settings import REFUSAL_MODEL, RoleplaySettings
from builders.chat.tokenized import Tokenized

if TYPE_CHECKING:
    from datasets import DatasetDict


def recipe(run: Run, settings: RoleplaySettings) -> None:
    tokenized = None
    if settings.tokenizer:
        tokenized = Tokenized(settings.tokenizer, settings.max_length, settings.trust_remote_code)
    chats = Chats(run, settings)
    rewrite = Rewrite(run, settings, chats.dataset["turn_count"][:])
    turns = run.map(chats.longest_first(), SplitTurns(), rewrite, reads=Chat, into=Rewritten, label="conversations")
    train = chats.with_history(kept(turns), KeptColumns)
    lost = chats.with_history(rejected(turns), RejectedColumns)
    figures = RoleplayFigures(settings.threshold if run.uses(REFUSAL_MODEL) else None, tokenized)
    card = Card(sources=settings.sources, source_counts=chats.counts, figures=figures)
    run.publish({"train": train}, lost, chosen_exports(settings, tokenized), card)


def build(**settings: Any) -> "DatasetDict | None":
    """Takes the flags as keywords. Returns `train` and `rejected`, or None after a dry run."""
    return run_recipe(recipe, RoleplaySettings, **settings)


def main() -> int:
    return run_command(recipe, RoleplaySettings, __doc__)


if __name__ == "__main__":
    sys.exit(main())
