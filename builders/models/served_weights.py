"""Keeps the replies of different weights, served under one name, out of one dataset."""

from pathlib import PurePosixPath

from builders.errors import InputError
from builders.models.session import Session
from builders.models.settings import Spec
from builders.models.types import Backend

NOTE = "weights "


def are_same(first: str, second: str) -> bool:
    """A Hub name matches a folder that is called like it. Two paths must be equal: checkpoints share their names."""
    if first.startswith("/") == second.startswith("/"):
        return first == second
    return PurePosixPath(first).name == PurePosixPath(second).name


def are_noted(identity: str, session: Session) -> bool:
    return session.journal.recall(NOTE + identity) is not None


async def check_served_weights(spec: Spec, identity: str, backend: Backend, session: Session) -> None:
    served = await backend.weights()
    if not served:
        return
    note = NOTE + identity
    journalled = session.journal.recall(note)
    if not session.settings.same_weights:
        if not all(are_same(served[0], other) for other in served):
            raise InputError(
                f"The servers of {spec.public} have different weights: {', '.join(dict.fromkeys(served))}. "
                "If they are copies of one model, add --same-weights."
            )
        if journalled and not are_same(journalled, served[0]) and session.journal.has_replies(identity):
            raise InputError(
                f"{spec.public} is now served from the weights {served[0]}, but the replies in this --out came from "
                f"{journalled}. Choose another --out; or, if the weights have only moved, add --same-weights."
            )
    session.journal.note(note, served[0])
