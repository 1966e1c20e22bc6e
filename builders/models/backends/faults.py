"""Reads a server's error, and says what kind it is."""

import re
from contextlib import suppress
from email.utils import parsedate_to_datetime
from time import time
from typing import Any

from builders.errors import BuildError, Failed, InputError
from builders.models.types import TransientError, UnknownModel

DURATION = re.compile(r"(\d+(?:\.\d+)?)(ms|s|m|h|)")  # "1m30s", "20ms", "2"
UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "": 1}
LONGEST_WAIT = 300
SPENT_CREDIT = {"insufficient_quota", "billing_hard_limit_reached"}
PASSING_STATUSES = (408, 409, 425, 429)
GATEWAY_TIMEOUTS = (408, 504, 524)  # the model behind the gateway may have gone on
OVER_THE_RATE_LIMIT = "HTTP 429: Request too large"  # than a whole minute's tokens, so waiting cannot help
MESSAGE_CHARS = 600


class Refused(Failed):
    """The server will not take this request as it is."""


def seconds(duration: str) -> float:
    """Reads durations and HTTP dates."""
    with suppress(ValueError):
        return min(LONGEST_WAIT, max(0, parsedate_to_datetime(duration).timestamp() - time()))
    return min(LONGEST_WAIT, sum(float(number) * UNITS[unit] for number, unit in DURATION.findall(duration)))


def raise_for_error(status: int, body: dict[str, Any], headers: dict[str, str]) -> None:
    """An error may also come inside a 200."""
    if status < 300 and not body.get("error"):
        return
    error = body.get("error") or body
    if not isinstance(error, dict):
        error = {"message": error}
    if status < 300:
        status = hidden_status(error)
    cause = f"HTTP {status}: {message_of(error)}"
    raise_if_final(status, error, cause, headers)
    if (status in PASSING_STATUSES or status >= 500) and OVER_THE_RATE_LIMIT not in cause:
        wait = seconds(headers.get("retry-after-ms", "")) / 1000 or seconds(headers.get("retry-after", ""))
        raise TransientError(cause, wait=wait, rate_limit=status == 429, maybe_billed=status in GATEWAY_TIMEOUTS)
    names = [str(error[name]) for name in ("code", "param") if isinstance(error.get(name), str)]
    raise Refused(f"{cause} ({', '.join(names)})" if names else cause)


def hidden_status(error: dict[str, Any]) -> int:
    code = error.get("code")
    if isinstance(code, int) and code >= 400:
        return code
    if code == "context_length_exceeded" or error.get("type") == "invalid_request_error":
        return 400
    return 502


def message_of(error: dict[str, Any]) -> str:
    """OpenRouter keeps the provider's own words under `metadata`."""
    message = str(error.get("message") or error.get("detail") or "no details")
    metadata = error.get("metadata")
    if isinstance(metadata, dict) and metadata.get("raw"):
        message += f": {metadata['raw']}"
    return message[:MESSAGE_CHARS]


def raise_if_final(status: int, error: dict[str, Any], cause: str, headers: dict[str, str]) -> None:
    """Errors that are about the account or the address, not about one request."""
    if status == 402 or {str(error.get("code")), str(error.get("type"))} & SPENT_CREDIT:
        raise BuildError(f"the account's credit is spent ({cause})")
    if status == 404 or error.get("code") == "model_not_found":
        raise UnknownModel(f"the server has no such model, or the URL is wrong ({cause})")
    if status == 403 and "moderation" in cause:
        raise Refused(f"{cause} (content_filter)")
    if status in (401, 403):
        raise InputError(f"the server refused the key ({cause}). An @URL server's key is given with --key-env.")
    if status < 400:
        raise InputError(f"the URL redirects to {headers.get('location')}. Name that address instead.")
