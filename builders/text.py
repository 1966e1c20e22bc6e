"""Text as it enters the program, and the digests that name it."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from builders.errors import InputError


def digest(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode(errors="surrogatepass")).hexdigest()[:16]


def well_formed(text: str) -> str:
    """Replace lone surrogates, which JSON can spell but UTF-8 and Parquet cannot hold."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn a failure to open or decode `path` into a message for the user."""
    try:
        yield
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text ({error.reason}). Save it as UTF-8 and run again.") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None


def read_text(path: Path) -> str:
    with reading(path):
        return path.read_text(encoding="utf-8-sig")
