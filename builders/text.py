"""Text as it enters and leaves the program, and the digests that name it."""

import hashlib
import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from builders.errors import InputError

CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
BACKTICKS = re.compile("`+")  # "```"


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


def decode_json(text: str) -> Any:
    value = json.loads(text, strict=False)
    if "\\ud" in text or "\\uD" in text:
        return json.loads(well_formed(json.dumps(value, ensure_ascii=False)))
    return value


def fenced(code: str, language: str = "") -> str:
    """A Markdown code block that no backticks in the code can close."""
    longest = max(map(len, BACKTICKS.findall(code)), default=0)
    fence = "`" * max(3, longest + 1)
    return f"{fence}{language}\n{code}\n{fence}"


def say(message: str) -> None:
    """Print a line for the user. Control characters from a source or a model must not steer the terminal."""
    print(CONTROL.sub("\ufffd", message), file=sys.stderr, flush=True)
