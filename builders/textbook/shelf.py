"""Sorts the files of a source into books, and says why each of the others is left out."""

import os
import re
from collections import defaultdict
from pathlib import Path

from builders.textbook.concepts.matter import is_matter_title
from builders.textbook.folder import Folder, is_about_project
from builders.textbook.labels import Vocabulary
from builders.textbook.readers import FINDERS, FORMATS, Format, format_of, pretext
from builders.textbook.scan.document import page_count
from builders.textbook.volume import MATTER, SOLUTIONS, Volume

STRAY_SHARE = 0.05  # files that hold less than this share of the text of a book around them are no book
UNKNOWN_FORMAT = "a format that cannot be read"
UNREADABLE_SUFFIXES = (
    *(".adoc", ".asciidoc", ".asc", ".org", ".typ", ".texi", ".texinfo", ".mdx", ".lyx", ".rnw", ".scrbl", ".dita"),
    *(".odt", ".doc", ".rtf", ".pages", ".djvu", ".mobi", ".azw3", ".fb2", ".chm", ".pptx", ".dbk", ".docbook"),
)
_SOLUTIONS_NAME = re.compile(r"(?i)(?:.*[-_ ])?(?:solutions|solns?|answers)")  # "ch1-solutions"
_WORD_SEPARATOR = re.compile(r"[-_\d ]+")
_HEADING = re.compile(r"#+ \w")
_CHARACTERS_ON_A_PAGE = 2000
_BYTES_FOR_A_CHARACTER = 10  # in a zipped book with its styles and pictures


def volumes_in(folder: Folder, vocabulary: Vocabulary) -> list[Volume]:
    files = folder.files()
    volumes = _stated_volumes(files, folder)
    if not folder.source.is_dir():
        return volumes or [Volume(folder.root, [path]) for path in files if format_of(path)]
    loose = [path for path in files if _is_document(path, folder) and not _is_claimed(path, volumes)]
    reasons = {path: _reason_by_name(path, folder, vocabulary) for path in loose}
    chapters = [path for path, reason in reasons.items() if not reason]
    if chapters or volumes:
        folder.left_out |= {path: reason for path, reason in reasons.items() if reason}
        loose = chapters
    loose = _without_other_forms(_without_notes(loose, volumes, folder, vocabulary), volumes, folder)
    volumes += _without_strays(_grouped(loose), volumes, folder)
    order = {path: index for index, path in enumerate(files)}
    return sorted(volumes, key=lambda volume: order.get(volume.paths[0], 0))


def holds_book(folder: Folder) -> bool:
    """Whether a folder with tables in it is a book with some data, and not data with some notes."""
    files = [path for path in folder.files() if not is_about_project(path)]
    has_rows = any(path.suffix.lower() in (".jsonl", ".parquet") for path in files)
    notes = (".txt", ".html") if has_rows else (".txt",)
    return any(path.suffix.lower() not in notes and _is_document(path, folder) for path in files)


def account_for_the_rest(folder: Folder, volumes: list[Volume]) -> None:
    """Once the books are read, give a reason for each document that none of them used."""
    for path in folder.files():
        if path in folder.files_read or path in folder.left_out:
            continue
        if is_about_project(path) and format_of(path):
            folder.left_out[path] = "about the project"
        elif path.suffix.lower() in UNREADABLE_SUFFIXES:
            folder.left_out[path] = UNKNOWN_FORMAT
        elif _is_document(path, folder):
            is_listed = any(volume.has_contents and path.is_relative_to(volume.home) for volume in volumes)
            folder.left_out[path] = "not in the table of contents" if is_listed else "not input by the main file"
        else:
            folder.left_out[path] = "not a document"


def _stated_volumes(files: list[Path], folder: Folder) -> list[Volume]:
    volumes: list[Volume] = []
    for find in FINDERS:
        homes = [volume.home for volume in volumes if volume.has_contents]
        for volume in find(files, folder):
            is_inside_another = any(volume.home.is_relative_to(home) for home in homes)
            if not is_inside_another or (volume.has_contents and volume.home not in homes):
                volumes.append(volume)
    return volumes


def _format(path: Path) -> Format:
    return FORMATS[path.suffix.lower()]


def _is_document(path: Path, folder: Folder) -> bool:
    if path.suffix.lower() in pretext.SUFFIXES:
        return pretext.is_pretext(path, folder)
    return format_of(path) is not None


def _is_claimed(path: Path, volumes: list[Volume]) -> bool:
    """Whether it is for one of these books to say if the file is read."""
    for volume in volumes:
        if path.is_relative_to(volume.home) and (volume.has_contents or format_of(volume.paths[0]) == _format(path)):
            return True
    return False


def _reason_by_name(path: Path, folder: Folder, vocabulary: Vocabulary) -> str | None:
    if is_about_project(path):
        return "about the project"
    for name in path.relative_to(folder.root).with_suffix("").parts:
        if vocabulary.given_kind(name):
            continue
        if is_matter_title(_WORD_SEPARATOR.sub(" ", name).strip()):
            return MATTER
        # A file called "solutions" may be a chapter of chemistry; its heading and content will tell.
        if _SOLUTIONS_NAME.fullmatch(name) and name != path.stem:
            return SOLUTIONS
    return None


def _without_notes(loose: list[Path], volumes: list[Volume], folder: Folder, vocabulary: Vocabulary) -> list[Path]:
    """Beside anything else, a `.txt` file is a chapter only if it has a heading or a statement."""
    plain = [path for path in loose if path.suffix.lower() == ".txt"]
    if len(plain) == len(loose) and not volumes:
        return loose
    for path in plain:
        rows = folder.peek(path)[:20_000].split("\n")
        is_marked = _HEADING.match(rows[0]) or any(map(vocabulary.run_in_label, rows))
        if not is_marked or not any(other.suffix.lower() == ".md" for other in loose):
            folder.left_out[path] = "plain text beside the book"
    return [path for path in loose if path not in folder.left_out]


def _without_other_forms(loose: list[Path], volumes: list[Volume], folder: Folder) -> list[Path]:
    """Of `ch1.md` and `ch1.html`, the one that comes first in the table of formats is read."""
    suffixes = list(FORMATS)
    firsts = {volume.paths[0].with_suffix(""): volume.paths[0] for volume in volumes}
    for path in sorted(loose, key=lambda path: suffixes.index(path.suffix.lower())):
        first = firsts.setdefault(path.with_suffix(""), path)
        is_twin = _format(path).is_export or (format_of(first) and _format(first).family == _format(path).family)
        if first != path and is_twin:
            folder.left_out[path] = "another form of a file that is read"
    return [path for path in loose if path not in folder.left_out]


def _grouped(loose: list[Path]) -> list[Volume]:
    groups: dict[str | Path, list[Path]] = defaultdict(list)
    for path in loose:
        groups[path if _format(path).is_whole_book else _format(path).family].append(path)
    return [Volume(Path(os.path.commonpath([path.parent for path in paths])), paths) for paths in groups.values()]


def _without_strays(loose: list[Volume], stated: list[Volume], folder: Folder) -> list[Volume]:
    """Notes beside a book are no book, and a PDF among a book's sources is one of its figures or its print."""
    if len(loose) + len(stated) < 2:
        return loose
    everything = [*stated, *loose]
    sizes = {id(volume): _text_size(volume, folder) for volume in everything}
    sources: list[Volume] = []
    for volume in sorted(loose, key=lambda volume: _format(volume.paths[0]).is_export):
        around = [other for other in everything if other is not volume and _overlap(volume, other)]
        family = _format(volume.paths[0]).family
        is_in_source = any(volume.home.is_relative_to(other.home) for other in [*stated, *sources])
        if family == "PDF" and is_in_source:
            reason = "a PDF among a book's sources; name it with --source to read it"
        elif family != "PDF" and any(sizes[id(volume)] < STRAY_SHARE * sizes[id(other)] for other in around):
            reason = "too little to be a book, beside one that is"
        else:
            sources += [] if _format(volume.paths[0]).is_export else [volume]
            continue
        folder.left_out.update(dict.fromkeys(volume.paths, reason))
    return [volume for volume in loose if volume.paths[0] not in folder.left_out]


def _overlap(one: Volume, other: Volume) -> bool:
    """Whether `one` lies in the other's folder, or at the top of a folder that holds it."""
    return one.home.is_relative_to(other.home) or other.home.is_relative_to(one.home)


def _text_size(volume: Volume, folder: Folder) -> int:
    """Roughly, in characters."""
    first = volume.paths[0]
    if first.suffix.lower() == ".pdf":
        return page_count(first) * _CHARACTERS_ON_A_PAGE
    if volume.read:  # it starts from one file, and reads others of that kind
        return sum(path.stat().st_size for path in volume.home.rglob(f"*{first.suffix}") if path.is_file())
    size = sum(path.stat().st_size for path in volume.paths if path.is_file())
    if not _format(first).is_whole_book:
        return size
    return size // _BYTES_FOR_A_CHARACTER
