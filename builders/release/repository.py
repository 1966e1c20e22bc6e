"""A dataset repository on the Hub, as a push reads it, and the retries that every step of a push gets."""

import time
from collections.abc import Callable
from json import JSONDecodeError
from pathlib import Path
from typing import Any

from huggingface_hub import HfApi, errors
from huggingface_hub.utils import httpx

from builders.errors import BuildError, InputError
from builders.release import manifest as manifests
from builders.release.manifest import Manifest

DATASET: dict[str, Any] = {"repo_type": "dataset"}
MOST_TRIES = 6
LONGEST_WAIT = 300
TRANSIENT = (408, 409, 412, 429)  # 412: someone else committed first


class Repository:
    """Nothing is remembered between calls, since others may commit at any time."""

    def __init__(self, name: str) -> None:
        self.api = HfApi()
        self.name = name

    def retrying(self, step: Callable[[], None]) -> None:
        for tries in range(1, MOST_TRIES + 1):
            try:
                return step()
            except errors.HFValidationError as error:
                raise InputError(f"--repo: {error}") from None
            except (httpx.HTTPError, errors.LocalEntryNotFoundError, RuntimeError, ValueError) as error:
                status = status_of(error)
                if status in (401, 403):
                    raise InputError(f"The Hub refused the token for writing to {self.name}: {error}") from None
                if tries == MOST_TRIES or (status < 500 and status not in TRANSIENT):
                    message = f"The push to {self.name} failed: {error}\nThe same command tries again."
                    raise BuildError(message) from None
                time.sleep(pause_after(error, tries))

    def info(self, revision: str | None = None) -> Any:
        return self.api.dataset_info(self.name, revision=revision)

    def tags(self) -> dict[str, str]:
        """Their commits, by name."""
        return {tag.name: tag.target_commit for tag in self.api.list_repo_refs(self.name, **DATASET).tags}

    def files(self, commit: str) -> set[str]:
        return set(self.api.list_repo_files(self.name, revision=commit, **DATASET))

    def has_history(self) -> bool:
        """Whether anything was committed after the repository was made."""
        return len(self.api.list_repo_commits(self.name, **DATASET)) > 1

    def download(self, name: str, commit: str, folder: str | None = None) -> Path | None:
        """By commit, since the client answers from its cache when it cannot resolve a name."""
        try:
            return Path(str(self.api.hf_hub_download(self.name, name, revision=commit, local_dir=folder, **DATASET)))
        except errors.RemoteEntryNotFoundError:
            return None

    def manifest(self, commit: str) -> Manifest | None:
        path = self.download(manifests.FILE_NAME, commit)
        return manifests.read_manifest(path) if path else None

    def last_release_commit(self, head: str) -> str:
        """Others may have committed since, but only a release writes the manifest."""
        (file,) = self.api.get_paths_info(self.name, manifests.FILE_NAME, expand=True, revision=head, **DATASET)
        return file.last_commit.oid if file.last_commit else head


def response_of(error: Exception) -> Any:
    """The client wraps the HTTP errors of uploads and of card checks."""
    return getattr(error, "response", None) or getattr(error.__cause__, "response", None)


def status_of(error: Exception) -> int:
    response = response_of(error)
    if response is not None:
        return response.status_code
    if isinstance(error, ValueError) and not isinstance(error, JSONDecodeError):  # the latter is a proxy's HTML
        return 400
    return 503


def pause_after(error: Exception, tries: int) -> float:
    response = response_of(error)
    if response is not None and response.headers.get("retry-after", "").isdecimal():
        return min(LONGEST_WAIT, int(response.headers["retry-after"]))
    return 2**tries / 8
