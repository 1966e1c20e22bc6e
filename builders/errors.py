"""The ways that a build, or one of its items, can end badly."""


class BuildError(Exception):
    """The build is incomplete or empty. Exit status 1."""


class InputError(BuildError):
    """Bad input or settings; the message names the file, the place and the cause. Exit status 2."""


class Rejected(Exception):
    """A verdict on one item's content. `reason` is a short code, `detail` is for a person."""

    def __init__(self, reason: str, detail: str) -> None:
        super().__init__(reason, detail)
        self.reason = reason
        self.detail = detail


class Unreadable(Rejected):
    """A reply that is not of the kind asked for. It counts as a verdict only if its server is otherwise well."""


class Failed(Exception):
    """No verdict could be had on one item. The same command tries it again."""
