"""Publishes the dataset in `--out` as one commit and one tag. Every try starts from what the Hub now holds."""

import re
import time
from collections.abc import Callable
from json import JSONDecodeError
from pathlib import Path
from typing import Any

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi, errors, get_token
from huggingface_hub.utils import httpx

from builders.errors import BuildError, InputError
from builders.release import manifest as manifests
from builders.release import versions
from builders.release.card import render_card
from builders.release.folder import CARD, REPORT, SHARD
from builders.release.manifest import Manifest
from builders.release.pages import Pages
from builders.text import digest, read_text, say

MOST_TRIES, LONGEST_WAIT = 6, 300
PASSING = (408, 409, 412, 429)  # 412: someone else committed first
DATASET: dict[str, Any] = {"repo_type": "dataset"}


def fingerprint(manifest: Manifest) -> str:
    return digest(manifests.dump({key: manifest[key] for key in manifest if key not in ("release", "name")}).decode())


class Destination:
    def __init__(self, repo: str | None, tag: str | None, public: bool, out: Path, pages: Pages) -> None:
        """Checks that a push can work, before anything is paid for."""
        self.pages = pages
        self.api, self.tag, self.public, self.out = HfApi(), tag, public, out
        self.repo = repo or out.resolve().name
        self.commits: dict[str, str] = {}  # by version, those made by this run
        if not get_token():
            raise InputError("--push needs a Hub token with write access. Run `hf auth login`, or set HF_TOKEN.")
        if tag and (tag == "main" or not re.fullmatch(r"\w+([.-]\w+)*", tag)):
            raise InputError(f"--tag {tag}: use letters, digits, dots and dashes, as in v1.2.0.")
        self._retrying(self._check_access)
        audience = "anyone" if public else "those you give access"
        say(f"The rows quote their source. They will go to {self.repo}, where {audience} can read them.")

    def push(self) -> None:
        self._retrying(self._publish)

    def _retrying(self, step: Callable[[], None]) -> None:
        for tries in range(1, MOST_TRIES + 1):
            try:
                return step()
            except errors.HFValidationError as error:
                raise InputError(f"--repo: {error}") from None
            except (httpx.HTTPError, errors.LocalEntryNotFoundError, RuntimeError, ValueError) as error:
                # The client wraps the HTTP errors of uploads and of card checks.
                response = getattr(error, "response", None) or getattr(error.__cause__, "response", None)
                ours = isinstance(error, ValueError) and not isinstance(error, JSONDecodeError)  # not a proxy's HTML
                status = response.status_code if response is not None else 400 if ours else 503
                if status in (401, 403):
                    raise InputError(f"The Hub refused the token for writing to {self.repo}: {error}") from None
                if tries == MOST_TRIES or (status < 500 and status not in PASSING):
                    raise BuildError(
                        f"The push to {self.repo} failed: {error}\nThe same command tries again."
                    ) from None
                asked = response.headers.get("retry-after", "") if response is not None else ""
                time.sleep(min(LONGEST_WAIT, int(asked)) if asked.isdecimal() else 2**tries / 8)

    def _check_access(self) -> None:
        account = self.api.whoami()
        self.repo = self.repo if "/" in self.repo else f"{account['name']}/{self.repo}"
        if account.get("auth", {}).get("accessToken", {}).get("role") == "read":
            raise InputError("--push needs a token with write access; this one can only read.")
        try:
            self._visible_head()
        except errors.RepositoryNotFoundError:
            self.api.create_repo(self.repo, private=not self.public, exist_ok=True, **DATASET)
        # Announcing a file needs write access, and stores nothing.
        self.api.preupload_lfs_files(self.repo, [CommitOperationAdd(manifests.FILE_NAME, b"{}")], **DATASET)
        if self.tag in self._tags() and not (self.out / manifests.FILE_NAME).exists():
            raise self._tag_taken()

    def _visible_head(self) -> Any:
        info = self.api.dataset_info(self.repo)
        if not info.private and not self.public:
            raise InputError(f"{self.repo} is public, and the rows quote their source. Add --public to push to it.")
        return info

    def _tags(self) -> set[str]:
        return {tag.name for tag in self.api.list_repo_refs(self.repo, **DATASET).tags}

    def _tag_taken(self) -> InputError:
        return InputError(f"{self.repo} already has another build under {self.tag}, and a tag is never moved.")

    def _download(self, name: str, revision: str | None) -> Path | None:
        try:
            return Path(str(self.api.hf_hub_download(self.repo, name, revision=revision, **DATASET)))
        except errors.RemoteEntryNotFoundError:
            return None

    def _manifest_at(self, revision: str | None) -> Manifest | None:
        # By commit, since the client answers from its cache when it cannot resolve a name.
        path = self._download(manifests.FILE_NAME, self.api.dataset_info(self.repo, revision=revision).sha)
        return manifests.read_manifest(path) if path else None

    def _publish(self) -> None:
        new = manifests.read_manifest(self.out / manifests.FILE_NAME) or {}
        head, tags = self._visible_head(), self._tags()
        current = self._manifest_at(self.tag if self.tag in tags else head.sha)
        same = current is not None and fingerprint(current) == fingerprint(new)
        landed = current.get("release", {}).get("version") if current and same else None
        if self.tag in tags and not same:
            raise self._tag_taken()
        version = self.tag or landed
        if version in tags:
            say(f"This build is {self.repo} {version}; nothing is left to push.")
        else:
            if not landed or version != landed:
                version = self._commit(new, current, head.sha, tags)
            commit = self.commits.get(version) or self._last_release_commit(head.sha)
            self.api.create_tag(self.repo, tag=version, revision=commit, **DATASET)
            say(f'Pushed. Open it with load_dataset("{self.repo}", revision="{version}")')
        if self.public and head.private:
            self.api.update_repo_settings(self.repo, private=False, **DATASET)

    def _last_release_commit(self, head: str) -> str:
        """Others may have committed since, but only a release writes the manifest."""
        (file,) = self.api.get_paths_info(self.repo, manifests.FILE_NAME, expand=True, revision=head, **DATASET)
        return file.last_commit.oid if file.last_commit else head

    def _commit(self, new: Manifest, current: Manifest | None, head: str, tags: set[str]) -> str:
        last = versions.latest(tags)
        changes = versions.changes(self._manifest_at(last) if last else current, new)
        version = self.tag or versions.next_version(last, min(step for step, _ in changes))
        release = {"repo": self.repo, "version": version, "previous": last, "changes": [text for _, text in changes]}
        new = new | {"release": release}
        present = set(self.api.list_repo_files(self.repo, revision=head, **DATASET))
        if not current and (theirs := present & {*new["files"], REPORT, manifests.FILE_NAME}):
            raise InputError(f"{self.repo} holds {min(theirs)}, which the push would overwrite. Choose another --repo.")
        old_card = self._download(CARD, head) if CARD in present else None
        card = render_card(
            self.pages.card, new, read_text(old_card or self.out / CARD), current or (None if old_card else new)
        )
        stale = {*filter(SHARD.fullmatch, present), *(current["files"] if current else ())} - set(new["files"])
        operations: list[CommitOperationAdd | CommitOperationDelete] = [
            *(CommitOperationAdd(name, self.out / name) for name in [*new["files"], REPORT]),
            CommitOperationAdd(CARD, card.encode()),
            CommitOperationAdd(manifests.FILE_NAME, manifests.dump(new)),
            *(CommitOperationDelete(name) for name in sorted(stale & present)),
        ]
        made = self.api.create_commit(self.repo, operations, commit_message=version, parent_commit=head, **DATASET)
        self.commits[version] = made.oid
        return version
