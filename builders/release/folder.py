"""Writes a build into `--out` as a dataset repository. The last complete one stays loadable until the very end."""

import glob
import json
import os
import re
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import msgspec

from builders.errors import InputError
from builders.models import journal
from builders.release import manifest as manifests
from builders.release.additions import check_generated_text, read_additions
from builders.release.card import render_card, shortened
from builders.release.contents import Card, Export, Rows
from builders.release.drops import DROPPED
from builders.release.manifest import Manifest
from builders.release.pages import Pages
from builders.release.report import Report
from builders.release.review import EDITS_COLUMN, Review
from builders.release.shards import Shards, file_digest
from builders.release.withheld import Quotes, without_text
from builders.version import __version__

if TYPE_CHECKING:
    from datasets import DatasetDict

CARD = "README.md"
REPORT = "report.html"
STAGING = ".staging"
OUR_NAMES = (CARD, REPORT, manifests.FILE_NAME, "verl", "grpo", "lm-eval", "open")
SHARD = re.compile(r"data/[\w-]+/\w+-\d{5}-[0-9a-f]{12}\.parquet")  # "data/default/train-00000-0123456789ab.parquet"


def check_folder(out: Path, builder: str) -> None:
    if out.exists() and not out.is_dir():
        raise InputError(f"--out {out} is a file, not a folder.")
    manifest = manifests.read_manifest(out / manifests.FILE_NAME)
    if manifest and manifest["builder"] != builder:
        raise InputError(f"--out {out} holds a {manifest['builder']} dataset. Choose another folder.")
    was_interrupted = (out / journal.FILE_NAME).exists() and (out / "data").exists()
    theirs = [name for name in OUR_NAMES if (out / name).exists()]
    if theirs and not manifest and not was_interrupted:
        raise InputError(f"--out {out} holds {theirs[0]}, which the build would overwrite. Choose another folder.")
    check_generated_text(out / CARD)


class Release:
    """Rows go to a staging folder, and from there into `--out` all at once."""

    def __init__(self, out: Path, builder: str, review: Review, pages: Pages, card: Card) -> None:
        self.out = out
        self.staging = out / STAGING
        self.builder = builder
        self.review = review
        self.pages = pages
        self.figures = card.figures
        self.report = Report(pages.report, review, card.on_page)
        self.features: dict[str, Any] = {}
        self.splits: dict[tuple[str, str], Shards] = {}
        self.kept = 0
        self.reasons = Counter[str]()
        self.first_row: dict[str, Any] = {}
        self.first_detail = ""
        self.withheld_ids: set[str] = set()
        self.withheld_texts = Quotes()

    def __enter__(self) -> Self:
        shutil.rmtree(self.staging, ignore_errors=True)
        self.staging.mkdir()
        return self

    def __exit__(self, *_: object) -> None:
        shutil.rmtree(self.staging, ignore_errors=True)

    def write(self, splits: Mapping[str, Rows], rejected: Rows, exports: Sequence[Export]) -> None:
        self._declare(next(iter(splits.values())).features, rejected.features, exports)
        for row in rejected.rows:
            self._reject(row, self.review.why_withheld(row))
        for split, rows in splits.items():
            for row in rows.rows:
                withheld = self.review.why_withheld(row)
                if withheld:
                    self._reject(row | {"reason": DROPPED.reason, "detail": withheld}, withheld)
                else:
                    self._keep(row, split, exports)
        for shards in self.splits.values():
            shards.close()
        for export in exports:
            self._write_files(export)

    def _declare(self, kept: Mapping[str, Any], rejected: Mapping[str, Any], exports: Sequence[Export]) -> None:
        from datasets import Features, List, Value

        self.features["default"] = Features({name: kept[name] for name in kept if name not in ("reason", "detail")})
        if any(self.review.edits.values()):
            self.features["default"][EDITS_COLUMN] = List(Value("string"))
        self.features["rejected"] = Features(rejected)
        self.features |= {export.name: Features(export.features) for export in exports}

    def _keep(self, row: dict[str, Any], split: str, exports: Sequence[Export]) -> None:
        if self.review.edits:
            row[EDITS_COLUMN] = self.review.edits_of(row["id"])
        self._add("default", split, row)
        self.report.add(row)
        self.figures.add(row)
        if not self.kept:
            self.first_row = {column: row.get(column) for column in self.features["default"]}
        self.kept += 1
        records: dict[type, Any] = {kind: msgspec.convert(row, kind) for kind in {export.reads for export in exports}}
        for export in exports:
            exported = export.convert(records[export.reads], split)
            if exported:
                self._add(export.name, split, exported)

    def _reject(self, row: dict[str, Any], withheld: str | None) -> None:
        self.report.add(row, withheld)
        self.reasons[row["reason"]] += 1
        self.first_detail = self.first_detail or f"The first rejection: {row['detail']}"
        if withheld:
            self.withheld_ids.add(row["id"])
            self.withheld_texts.add(row)
            row = without_text(row, self.review.drops.group) | {"detail": withheld}
        self._add("rejected", "train", row)
        self.figures.add(row)

    def _add(self, config: str, split: str, row: Mapping[str, Any]) -> None:
        if (config, split) not in self.splits:
            self.splits[config, split] = Shards(self.staging / "data" / config / split, self.features[config])
        self.splits[config, split].add(row)

    def _write_files(self, export: Export) -> None:
        for split, name in export.aliases.items():
            if (export.name, split) in self.splits:
                (self.staging / name).parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(self.splits[export.name, split].paths[0], self.staging / name)
        if export.write_files and self.kept:
            export.write_files(self.staging)

    def commit(self, facts: dict[str, Any], local_facts: dict[str, Any]) -> Manifest:
        before = manifests.read_manifest(self.out / manifests.FILE_NAME)
        manifest = self._manifest(facts | {"notes": self._publishable(facts["notes"])})
        check_generated_text(self.out / CARD)
        card = render_card(self.pages.card, manifest, read_additions(self.out / CARD, before))
        (self.staging / CARD).write_text(card, encoding="utf-8")
        (self.staging / manifests.FILE_NAME).write_bytes(manifests.dump(manifest))
        (self.staging / REPORT).write_text(self.report.local_page(manifest, local_facts), encoding="utf-8")
        # The card names the files that `load_dataset` reads, so replacing it is the moment that the dataset changes.
        for name in [*manifest["files"], REPORT, CARD, manifests.FILE_NAME]:
            self._move_out(name)
        self._remove_stale(manifest, before)
        return manifest

    def _publishable(self, notes: list[str]) -> list[str]:
        if not self.withheld_ids:
            return notes
        for shown in self.report.kept.rows:
            self.withheld_texts.allow(shown.row)
        return [note for note in notes if not self.withheld_texts.are_in(note)]

    def _manifest(self, facts: dict[str, Any]) -> Manifest:
        configs: dict[str, Any] = {}
        for config, split in sorted(self.splits, key=lambda key: (key[0] != "default", key)):
            shards = self.splits[config, split]
            entry = configs.setdefault(
                config, {"features": manifests.features_list(self.features[config]), "splits": {}}
            )
            names = [path.relative_to(self.staging).as_posix() for path in shards.paths]
            entry["splits"][split] = {"rows": shards.count, "bytes": shards.bytes, "files": names}
        files = {
            path.relative_to(self.staging).as_posix(): {"bytes": path.stat().st_size, "sha256": file_digest(path)}
            for path in sorted(self.staging.rglob("*"))
            if path.is_file()
        }
        manifest = {
            "producer": manifests.PRODUCER,
            "format_version": manifests.FORMAT_VERSION,
            "builder": self.builder,
            "package_version": __version__,
            "name": self.out.resolve().name,
            **facts,
            "statistics": self.figures.summary(),
            "sample": shortened(self.first_row),
            EDITS_COLUMN: {"rows": self.review.edited_rows, "kinds": dict(sorted(self.review.edit_counts.items()))},
            "withheld": len(self.withheld_ids),
            "configs": configs,
            "files": files,
        }
        return json.loads(manifests.dump(manifest))

    def _move_out(self, name: str) -> None:
        with (self.staging / name).open("rb") as file:
            os.fsync(file.fileno())
        (self.out / name).parent.mkdir(parents=True, exist_ok=True)
        (self.staging / name).replace(self.out / name)

    def _remove_stale(self, manifest: Manifest, before: Manifest | None) -> None:
        present = (path.relative_to(self.out).as_posix() for path in self.out.glob("data/*/*"))
        ours = {*filter(SHARD.fullmatch, present), *(before["files"] if before else ())}
        for name in ours - set(manifest["files"]):
            if (self.out / name).resolve().is_relative_to(self.out.resolve()):
                (self.out / name).unlink(missing_ok=True)


def load(out: Path) -> DatasetDict:
    """The default config's splits, and the rejected rows as one more."""
    from datasets import Dataset, DatasetDict

    configs = (manifests.read_manifest(out / manifests.FILE_NAME) or {})["configs"]
    splits = dict(configs["default"]["splits"])
    if "rejected" in configs:
        splits["rejected"] = configs["rejected"]["splits"]["train"]
    loaded = DatasetDict()
    for split, part in splits.items():
        # `datasets` takes a path for a pattern, so `run[1]` would not be found and `a*` would match its siblings.
        loaded[split] = Dataset.from_parquet([glob.escape(str(out.resolve() / name)) for name in part["files"]])
    return loaded
