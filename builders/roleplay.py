"""Rewrites the model turns of roleplay chats with a reasoning model, and keeps only sound replies."""

import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

if not __package__:  # run as a file: import from the checkout, not from inside the package
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from builders import Card, Run, kept, rejected, run_command, run_recipe
from builders.chat.chats import Chats, SplitTurns
from builders.chat.checks import Check
from builders.chat.exports import chosen_exports
from builders.chat.figures import RoleplayFigures
from builders.chat.review import apply_review, on_page
from builders.chat.rewrite import Rewrite
from builders.chat.rows import Chat, KeptColumns, RejectedColumns, Rewritten, ScoredColumns
from builders.chat.settings import SCORER, RoleplaySettings
from builders.chat.tokenized import Tokenized

if TYPE_CHECKING:
    from datasets import DatasetDict


def recipe(run: Run, settings: RoleplaySettings, checks: Sequence[Check] = ()) -> None:
    tokenized = None
    if settings.tokenizer:
        tokenized = Tokenized(settings.tokenizer, settings.max_length, settings.trust_remote_code)
    chats = Chats(run, settings)
    rewrite = Rewrite(run, settings, checks, chats.turn_counts())
    turns = run.map(chats.longest_first(), SplitTurns(), rewrite, reads=Chat, into=Rewritten, label="conversations")
    turns = apply_review(run, turns, chats.dataset)
    train = chats.with_history(kept(turns), ScoredColumns if run.uses(SCORER) else KeptColumns)
    lost = chats.with_history(rejected(turns), RejectedColumns)
    figures = RoleplayFigures(settings, tokenized)
    card = Card(sources=settings.sources, source_counts=chats.counts, figures=figures, on_page=on_page)
    run.publish({"train": train}, lost, chosen_exports(run, settings, tokenized), card)


def build(*, checks: Sequence[Check] = (), **settings: Any) -> DatasetDict | None:
    """Takes the flags as keywords. Returns `train` and `rejected`, or None after a dry run.

    Each of `checks` is given a `builders.chat.types.Draft`, and returns a `Rejected` or None.
    """
    return run_recipe(partial(recipe, checks=checks), RoleplaySettings, **settings)


def main() -> int:
    return run_command(recipe, RoleplaySettings, __doc__)


if __name__ == "__main__":
    sys.exit(main())
