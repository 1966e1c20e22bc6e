"""Publishes the dataset in `--out` as one commit and one tag. Every try starts from what the Hub now holds."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, errors, get_token

from builders.errors import InputError
from builders.release import manifest as manifests
from builders.release import their_configs, versions
from builders.release.additions import Additions, first_config, merged, read_additions
from builders.release.card import LISTS_OF_CONFIGS, render_card
from builders.release.folder import CARD, REPORT
from builders.release.history import History, Version
from builders.release.manifest import Manifest
from builders.release.pages import Pages
from builders.release.repository import DATASET, Repository
from builders.text import digest, say

MEMORY = ".pushed"  # in --out: what spares the next push a download, and tells it which card edits are new
TAG = re.compile(r"\w+([.-]\w+)*")  # "v1.2.0"
LIMIT = re.compile(r" --limit (\d+)")  # in a manifest's command
LOCAL_PRESET = " --preset local"


@dataclass(frozen=True)
class PushOptions:
    """The settings that bear on a push."""

    out: Path
    repo: str | None
    tag: str | None
    public: bool
    public_history: bool
    license: str | None
    command: str
    group: str


@dataclass(frozen=True)
class OnHub:
    """The repository at one moment."""

    head: str
    is_private: bool
    tags: dict[str, str]
    files: set[str]
    current: Version | None  # at the head
    last: Version | None  # at the highest version tag, or else at the head
    additions: Additions
    first_config: str | None


def fingerprint(manifest: Manifest) -> str:
    return digest(manifests.dump({key: manifest[key] for key in manifest if key not in ("release", "name")}).decode())


def is_same(version: Version | None, new: Manifest) -> bool:
    return version is not None and fingerprint(version.manifest) == fingerprint(new)


def trial_flag(command: str, earlier: str) -> str | None:
    """What makes a build a smaller trial than the one that `earlier` made."""
    if LOCAL_PRESET in command and LOCAL_PRESET not in earlier:
        return LOCAL_PRESET.strip()
    limit = LIMIT.search(command)
    earlier_limit = LIMIT.search(earlier)
    if not limit or (earlier_limit and int(earlier_limit[1]) <= int(limit[1])):
        return None
    return limit[0].strip()


class Destination:
    """Making one checks that a push can work, before anything is paid for."""

    def __init__(self, options: PushOptions, pages: Pages) -> None:
        if not get_token():
            raise InputError("--push needs a Hub token with write access. Run `hf auth login`, or set HF_TOKEN.")
        if options.tag and (options.tag == "main" or not TAG.fullmatch(options.tag)):
            raise InputError(f"--tag {options.tag}: use letters, digits, dots and dashes, as in v1.2.0.")
        self.options = options
        self.out = options.out
        self.pages = pages
        self.repo = Repository(options.repo or self.out.resolve().name)
        self.history = History(self.repo, self.out, self.out / MEMORY, options.group)
        self.has_tried_to_commit = False
        self.commits: dict[str, str] = {}  # by version, those made by this run
        self.repo.retrying(self._check_access)
        audience = "anyone" if options.public else "those you give access"
        say(f"The rows quote their source. They will go to {self.repo.name}, where {audience} can read them.")

    def push(self, report: str, withheld: set[str]) -> None:
        """`withheld` are the ids of the rows and groups whose text this build leaves out."""
        self.repo.retrying(lambda: self._publish(report))
        if withheld:
            self.repo.retrying(lambda: self._say_what_is_still_held(withheld))

    def _check_access(self) -> None:
        api = self.repo.api
        account = api.whoami()
        if "/" not in self.repo.name:
            self.repo.name = f"{account['name']}/{self.repo.name}"
        if account.get("auth", {}).get("accessToken", {}).get("role") == "read":
            raise InputError("--push needs a token with write access; this one can only read.")
        try:
            self.repo.info()
        except errors.RepositoryNotFoundError:
            api.create_repo(self.repo.name, private=not self.options.public, exist_ok=True, **DATASET)
        # Announcing a file needs write access, and stores nothing.
        api.preupload_lfs_files(self.repo.name, [CommitOperationAdd(manifests.FILE_NAME, b"{}")], **DATASET)
        hub = self._look()
        if self.options.tag in hub.tags and not (self.out / manifests.FILE_NAME).exists():
            raise self._tag_taken()
        theirs = hub.additions.get("configs", [])
        their_configs.check_formats(self.repo.name, theirs, hub.first_config, hub.files)
        their_configs.check_clashes(self.repo.name, theirs, ["default"], new_files=[])
        self._additions(hub)

    def _look(self) -> OnHub:
        """Raises if the repository is not one to push this build to."""
        info = self.repo.info()
        self._check_visibility(is_private=info.private)
        tags = self.repo.tags()
        current = self._version(info.sha)
        latest = versions.latest(tags)
        last = self._version(tags[latest]) if latest else current
        for release in filter(None, (last, current)):
            self._check_trial(release.manifest)
        card = self.repo.download(CARD, info.sha)
        additions = read_additions(card, current.manifest if current else None)
        files = self.repo.files(info.sha)
        return OnHub(info.sha, info.private, tags, files, current, last, additions, first_config(card))

    def _version(self, commit: str) -> Version | None:
        manifest = self.repo.manifest(commit)
        return Version(manifest, commit) if manifest else None

    def _check_visibility(self, *, is_private: bool) -> None:
        name = self.repo.name
        if not is_private and not self.options.public:
            raise InputError(f"{name} is public, and the rows quote their source. Add --public to push to it.")
        opens_it = is_private and self.options.public and not self.options.public_history
        if opens_it and not self.has_tried_to_commit and self.repo.has_history():
            raise InputError(
                f"{name} is private. Making it public would also show its earlier versions, with any rows dropped "
                "since. Push to a new --repo, or add --public-history to show them all."
            )

    def _check_trial(self, release: Manifest) -> None:
        flag = trial_flag(self.options.command, release["command"])
        if flag and not self.options.tag:
            raise InputError(
                f"With {flag} this is a trial run, and it would replace the {release['funnel']['kept']:,} rows of "
                f"{self.repo.name}. Choose another --repo, or name a --tag to push it there all the same."
            )

    def _tag_taken(self) -> InputError:
        return InputError(
            f"{self.repo.name} already has another build or card under {self.options.tag}, and a tag is never moved."
        )

    def _local_additions(self) -> Additions:
        """Through JSON, as they will be when read back."""
        additions = read_additions(self.out / CARD, manifests.read_manifest(self.out / manifests.FILE_NAME))
        if self.options.license:
            additions.pop("license", None)
        return json.loads(json.dumps(additions, default=str))

    def _pushed_additions_path(self) -> Path:
        return self.out / MEMORY / f"card-{digest(self.repo.name)}.json"

    def _additions(self, hub: OnHub) -> Additions:
        path = self._pushed_additions_path()
        last_pushed = json.loads(path.read_bytes()) if hub.current and path.exists() else {}
        if self.options.license:
            last_pushed.pop("license", None)
        additions = merged(self._local_additions(), hub.additions, last_pushed, self.out / CARD)
        if any(additions.get(key) != hub.additions.get(key) for key in LISTS_OF_CONFIGS):
            raise InputError(
                f"{self.out / CARD} lists a config whose files a push leaves out. Add it on the Hub instead."
            )
        return additions

    def _publish(self, report: str) -> None:
        new = manifests.read_manifest(self.out / manifests.FILE_NAME) or {}
        hub = self._look()
        additions = self._additions(hub)
        landed = self._landed_version(hub, new) if additions == hub.additions else None
        if self.options.tag in hub.tags and not landed:
            raise self._tag_taken()
        if landed in hub.tags:
            say(f"This build is {self.repo.name} {landed}; nothing is left to push.")
        else:
            version = landed or self._commit(hub, new, additions, report)
            commit = self.commits.get(version) or self.repo.last_release_commit(hub.head)
            self.repo.api.create_tag(self.repo.name, tag=version, revision=commit, **DATASET)
            say(f'Pushed. Open it with load_dataset("{self.repo.name}", revision="{version}")')
        (self.out / MEMORY).mkdir(exist_ok=True)
        self._pushed_additions_path().write_text(json.dumps(self._local_additions()))
        if self.options.public and hub.is_private:
            self.repo.api.update_repo_settings(self.repo.name, private=False, **DATASET)

    def _landed_version(self, hub: OnHub, new: Manifest) -> str | None:
        """The version that this build is already committed as. It may still lack its tag."""
        tag = self.options.tag
        if tag and tag in hub.tags:
            return tag if is_same(self._version(hub.tags[tag]), new) else None
        if not hub.current or not is_same(hub.current, new):
            return None
        version = hub.current.manifest.get("release", {}).get("version")
        return version if tag in (None, version) else None

    def _commit(self, hub: OnHub, new: Manifest, additions: Additions, report: str) -> str:
        stale = self._files_to_delete(hub, new)
        previous = versions.latest(hub.tags)
        changes = versions.changes(hub.last.manifest if hub.last else None, new)
        version = self.options.tag or versions.next_version(previous, min(change.step for change in changes))
        lines = [change.text for change in changes]
        if hub.last:
            lines.insert(0, self.history.row_changes(hub.last, Version(new)))
        summary = "\n".join(f"- {line}" for line in lines)
        say(f"Pushing {version}{f', after {previous}' if previous else ''}:\n{summary}")
        new = new | {"release": {"repo": self.repo.name, "version": version, "previous": previous, "changes": lines}}
        operations: list[CommitOperationAdd | CommitOperationDelete] = [
            *(CommitOperationAdd(name, self.out / name) for name in new["files"]),
            CommitOperationAdd(REPORT, report.encode()),
            CommitOperationAdd(CARD, render_card(self.pages.card, new, additions).encode()),
            CommitOperationAdd(manifests.FILE_NAME, manifests.dump(new)),
            *(CommitOperationDelete(name) for name in sorted(stale)),
        ]
        self.has_tried_to_commit = True
        made = self.repo.api.create_commit(
            self.repo.name,
            operations,
            commit_message=version,
            commit_description=summary,
            parent_commit=hub.head,
            **DATASET,
        )
        self.commits[version] = made.oid
        return version

    def _files_to_delete(self, hub: OnHub, new: Manifest) -> set[str]:
        """Raises if the new files would harm what others have added."""
        name = self.repo.name
        ours = {*hub.current.manifest["files"], REPORT, manifests.FILE_NAME} if hub.current else set()
        written = {*new["files"], REPORT, manifests.FILE_NAME}
        theirs = hub.additions.get("configs", [])
        named = their_configs.named_files(theirs)
        overwritten = (hub.files - ours - named) & written
        if overwritten:
            raise InputError(f"{name} holds {min(overwritten)}, which the push would overwrite. Choose another --repo.")
        their_configs.check_formats(name, theirs, hub.first_config, hub.files)
        their_configs.check_clashes(name, theirs, new["configs"], written - hub.files - named)
        stale = (ours & hub.files) - written
        for file in sorted(stale & named):
            say(f"{file} stays in {name} with its old rows, as someone else's config names it.")
        return stale - named

    def _say_what_is_still_held(self, withheld: set[str]) -> None:
        holders = []
        for tag, commit in sorted(self.repo.tags().items()):
            version = self._version(commit)
            count = self.history.count_held(version, withheld) if version else 0
            if count:
                holders.append(f"{tag} ({count:,})")
        if holders:
            say(
                f"Earlier versions of {self.repo.name} still hold the text of rows that this build leaves out: "
                f"{', '.join(holders)}. A push cannot erase them. Delete the repository and push again, or keep it "
                "private and push to a new --repo."
            )
