"""Writes a build into `--out` as a dataset repository. The last complete one stays loadable until the very end."""

import json
import os
import re
import shutil
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from builders import __version__
from builders.errors import InputError
from builders.models import journal
from builders.release import manifest as manifests
from builders.release.card import render_card, shortened
from builders.release.report import Sample, render_report
from builders.release.shards import Shards, file_digest
from builders.text import read_text

if TYPE_CHECKING:
    from datasets import DatasetDict

CARD, REPORT, STAGING = "README.md", "report.html", ".staging"
OUR_NAMES = (CARD, REPORT, manifests.FILE_NAME, "verl")
SHARD = re.compile(r"data/[\w-]+/\w+-\d{5}-[0-9a-f]{12}\.parquet")
DROPPED = {"reason": "dropped", "detail": "listed in the file of ids to drop"}
Row = dict[str, Any]


def message_list() -> Any:
    """The column type of a chat."""
    from datasets import List, Value

    return List({"role": Value("string"), "content": Value("string")})


def check_folder(out: Path, builder: str) -> None:
    if out.exists() and not out.is_dir():
        raise InputError(f"--out {out} is a file, not a folder.")
    manifest = manifests.read_manifest(out / manifests.FILE_NAME)
    if manifest and manifest["builder"] != builder:
        raise InputError(f"--out {out} holds a {manifest['builder']} dataset. Choose another folder.")
    interrupted = (out / journal.FILE_NAME).exists() and (out / "data").exists()
    if not manifest and not interrupted and (theirs := [name for name in OUR_NAMES if (out / name).exists()]):
        raise InputError(f"--out {out} holds {theirs[0]}, which the build would overwrite. Choose another folder.")


class Release:
    def __init__(self, out: Path, builder: str, to_drop: set[str]) -> None:
        self.out, self.staging, self.builder, self.to_drop = out, out / STAGING, builder, to_drop
        self.features: dict[str, Any] = {}
        self.splits: dict[tuple[str, str], Shards] = {}
        self.aliases: dict[tuple[str, str], str] = {}
        self.samples = {"kept": Sample(), "rejected": Sample()}
        self.kept, self.reasons, self.first_detail = 0, Counter[str](), ""
        self.dropped: set[str] = set()
        self.statistics: dict[str, Any] = {}

    def __enter__(self) -> Self:
        shutil.rmtree(self.staging, ignore_errors=True)
        self.staging.mkdir()
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.staging, ignore_errors=True)

    def declare(self, config: str, columns: dict[str, Any], **aliases: str) -> None:
        """An alias is a second, fixed name for a split's one file."""
        from datasets import Features

        self.features[config] = Features(columns)
        self.aliases |= {(config, split): name for split, name in aliases.items()}

    def add(self, config: str, split: str, row: Row) -> None:
        if (config, split) not in self.splits:
            self.splits[config, split] = Shards(self.staging / "data" / config / split, self.features[config])
        self.splits[config, split].add(row)

    def keep(self, split: str, row: Row) -> None:
        self.add("default", split, row)
        self.samples["kept"].add(row)
        self.kept += 1

    def admits(self, row: Row) -> bool:
        """False for a row that has a `reason` or that a reviewer listed, which goes to `rejected` at once."""
        if row["id"] in self.to_drop:
            self.dropped.add(row["id"])
            row = row if row["reason"] else row | DROPPED
        if row["reason"]:
            self.add("rejected", "train", row)
            self.samples["rejected"].add(row)
            self.reasons[row["reason"]] += 1
            self.first_detail = self.first_detail or f"The first rejection: {row['detail']}"
        return not row["reason"]

    def path(self, name: str) -> Path:
        """Where to write a file that goes out with the splits."""
        (self.staging / name).parent.mkdir(parents=True, exist_ok=True)
        return self.staging / name

    def commit(self, **facts: Any) -> None:
        configs: dict[str, Any] = {}
        for (config, split), shards in sorted(
            self.splits.items(), key=lambda entry: (entry[0][0] != "default", entry[0])
        ):
            shards.close()
            entry = configs.setdefault(config, {"features": self.features[config]._to_yaml_list(), "splits": {}})
            names = [path.relative_to(self.staging).as_posix() for path in shards.paths]
            entry["splits"][split] = {"rows": shards.count, "bytes": shards.bytes, "files": names}
            if alias := self.aliases.get((config, split)):
                shutil.copyfile(shards.paths[0], self.path(alias))
        files = {
            path.relative_to(self.staging).as_posix(): {"bytes": path.stat().st_size, "sha256": file_digest(path)}
            for path in sorted(self.staging.rglob("*"))
            if path.is_file()
        }
        sample = {column: self.samples["kept"].rows[0][column] for column in self.features["default"]}
        manifest = {"producer": manifests.PRODUCER, "format_version": manifests.FORMAT_VERSION, "builder": self.builder}
        manifest |= {"package_version": __version__, "name": self.out.resolve().name, **facts}
        manifest |= {"statistics": self.statistics, "sample": shortened(sample)}
        manifest |= {"configs": configs, "files": files}
        before = manifests.read_manifest(self.out / manifests.FILE_NAME)
        manifest = json.loads(manifests.dump(manifest))
        card = read_text(self.out / CARD) if (self.out / CARD).exists() else ""
        self.path(CARD).write_text(render_card(manifest, card, before), encoding="utf-8")
        self.path(manifests.FILE_NAME).write_bytes(manifests.dump(manifest))
        pages = [CARD, manifests.FILE_NAME]
        if manifest != before or not (self.out / REPORT).exists():  # typesetting takes seconds
            self.path(REPORT).write_text(render_report(manifest, self.samples), encoding="utf-8")
            pages.insert(0, REPORT)
        # The card names the files that `load_dataset` reads, so replacing it is the moment that the dataset changes.
        for name in [*files, *pages]:
            with (self.staging / name).open("rb") as file:
                os.fsync(file.fileno())
            (self.out / name).parent.mkdir(parents=True, exist_ok=True)
            (self.staging / name).replace(self.out / name)
        present = (path.relative_to(self.out).as_posix() for path in self.out.glob("data/*/*"))
        for name in {*filter(SHARD.fullmatch, present), *(before["files"] if before else ())} - set(files):
            if (self.out / name).resolve().is_relative_to(self.out.resolve()):
                (self.out / name).unlink(missing_ok=True)


def load(out: Path) -> "DatasetDict":
    """The default config's splits, and the rejected rows as one more."""
    from datasets import load_dataset

    splits = load_dataset(str(out.resolve()))
    if "rejected" in (manifests.read_manifest(out / manifests.FILE_NAME) or {})["configs"]:
        splits["rejected"] = load_dataset(str(out.resolve()), "rejected", split="train")
    return splits
