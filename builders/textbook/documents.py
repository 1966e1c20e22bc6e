"""Reads books in any format into concepts, examples and exercises, with an account of what was read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from builders.errors import InputError
from builders.textbook import copies, shelf
from builders.textbook.account import Account, BookAccount, Omission, some
from builders.textbook.blocks import Block
from builders.textbook.concepts.passages import Ids, assemble
from builders.textbook.folder import Folder
from builders.textbook.labels import Vocabulary
from builders.textbook.markup.pages import Page
from builders.textbook.readers import FORMATS, format_of, markdown
from builders.textbook.scan.document import Transcriber, from_text_layer
from builders.textbook.tex.unknown import unknown_commands
from builders.textbook.trees.pandoc import MissingPandoc
from builders.textbook.types import Passage
from builders.textbook.volume import Reading, Volume

UNREAD_FOR_EACH_READ = 5  # bytes of documents; with more, what was read is plainly not the book
_READING_ORDER = ["", *(form.family for form in FORMATS.values() if form.is_export)]
_PLAIN_NAMES = ("main", "book", "index", "src", "source")


@dataclass
class Library:
    """All that was read from the sources."""

    passages: list[Passage] = field(default_factory=list)  # in the books' order
    notes: list[str] = field(default_factory=list)  # what the user should know, such as unknown macros
    account: Account = field(default_factory=Account)
    bare_texts: dict[str, str] = field(default_factory=dict)  # by id: a concept without its explanation and example


@dataclass
class _Book:
    """One volume, on its way to passages."""

    volume: Volume
    reading: Reading
    blocks: list[Block] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)

    @property
    def export(self) -> str:
        """Its format, if that is one that is usually made from another."""
        form = format_of(self.volume.paths[0])
        return form.family if form and form.is_export else ""


def read_documents(
    *sources: Path,
    skip: Sequence[str] = (),
    kinds: dict[str, str] | None = None,
    transcribe: Transcriber = from_text_layer,
) -> Library:
    """Read files and folders. Only `transcribe` can cost anything, and PDFs come last, so other faults show first."""
    vocabulary = Vocabulary(kinds)
    folders = [Folder(source, skip) for source in sources]
    shelves = [shelf.volumes_in(folder, vocabulary) for folder in folders]
    books = []
    for folder, volumes in zip(folders, shelves, strict=True):
        books += [_Book(volume, Reading(folder, vocabulary, transcribe)) for volume in volumes]
    for book in sorted(books, key=lambda book: _READING_ORDER.index(book.export)):
        _read_unless_copy(book, books)
    library = Library()
    ids = Ids()
    for source, folder, volumes in zip(sources, folders, shelves, strict=True):
        shelf.account_for_the_rest(folder, volumes)
        for book in books:
            if book.reading.folder is folder and book.files:
                _add(book, library, ids)
        _check_is_the_book(source, folder)
        library.notes += dict.fromkeys(folder.notes)
        library.account.files_left_out += [Omission(folder.name(path), why) for path, why in folder.left_out.items()]
    unused = [glob for glob in skip if not any(glob in folder.skips_used for folder in folders)]
    library.notes += [f"--skip {glob} matches no file" for glob in unused]
    library.notes += [f"--kind names {name}, which was not met" for name in vocabulary.unmet()]
    unknown = [f"{command} ({place})" for command, place in unknown_commands(library.passages).items()]
    if unknown:
        library.notes.append(f"Macros that the book does not define, left as written: {', '.join(unknown)}")
    return library


def read_pages(pages: Sequence[tuple[str, str]]) -> Library:
    """Read pages, each a label and its Markdown, as one running text."""
    reading = Reading(Folder(Path()), Vocabulary(), from_text_layer)
    blocks = markdown.read_pages([Page(*page) for page in pages], reading)
    return Library(assemble(blocks, reading, Ids()).passages, reading.folder.notes)


def _read_unless_copy(book: _Book, books: list[_Book]) -> None:
    folder = book.reading.folder
    others = [other for other in books if other.reading.folder is folder and other.export != book.export]
    known = [block.text for other in others for block in other.blocks] if book.export else []
    if book.export == "PDF":  # reading it may cost money
        if known and copies.is_copy(copies.layer_texts(book.volume.paths[0]), of=known):
            folder.left_out[book.volume.paths[0]] = copies.COPY
        else:
            _read(book)
        return
    _read(book)
    if known and copies.is_copy((block.text for block in book.blocks), of=known):
        folder.left_out |= dict.fromkeys(book.files, copies.COPY)
        book.files = []


def _read(book: _Book) -> None:
    volume = book.volume
    folder = book.reading.folder
    read_before = set(folder.files_read)
    for read, group in groupby(volume.paths, key=lambda path: volume.read or FORMATS[path.suffix.lower()].read):
        paths = list(group)
        try:
            book.blocks += read(paths, book.reading)
        except MissingPandoc:
            raise
        except InputError as fault:
            if paths[0].suffix.lower() == ".pdf" and paths[0] in folder.files_read:  # the fault is not the file's
                raise
            folder.fail(paths[0], fault)
    book.files = [path for path in folder.files_read if path not in read_before]


def _add(book: _Book, library: Library, ids: Ids) -> None:
    reading = book.reading
    reading.title = reading.title or _name_of(book.volume, reading.folder)
    if len(book.volume.paths) > 1:
        _chapters_by_folder(book)
    assembly = assemble(book.blocks, reading, ids)
    library.passages += assembly.passages
    library.bare_texts |= assembly.bare_texts
    files = [reading.folder.name(path) for path in book.files]
    omissions = [Omission(name, reason) for name, reason in reading.omissions]
    chapters = list(assembly.chapters.values())
    library.account.books.append(BookAccount(reading.title, files, chapters, omissions))


def _name_of(volume: Volume, folder: Folder) -> str:
    first = volume.paths[0]
    is_whole = volume.home == folder.root or volume.read or FORMATS[first.suffix.lower()].is_whole_book
    names = [first.stem] if len(volume.paths) == 1 and is_whole and not volume.has_contents else []
    names += reversed(volume.home.parts)
    return next((name for name in names if name.lower() not in _PLAIN_NAMES), first.stem)


def _chapters_by_folder(book: _Book) -> None:
    """Where a book keeps its files in several folders, each folder is a chapter."""
    home = book.reading.folder.name(book.volume.home) + "/"
    folders = {block.place: block.place.removeprefix(home).rpartition("/")[0] for block in book.blocks}
    if 1 < len(set(folders.values()) - {""}) < len(book.volume.paths):
        for block in book.blocks:
            block.chapter = folders[block.place].partition("/")[0]


def _check_is_the_book(source: Path, folder: Folder) -> None:
    """Refuse a source of which nothing, or only some stray file, could be read."""
    if folder.files_read and not _size(list(folder.files_read)) and not folder.faults:
        raise InputError(f"{source}: {'its files are' if source.is_dir() else 'the file is'} empty.")
    unread = [path for path, why in folder.left_out.items() if why == shelf.UNKNOWN_FORMAT or path in folder.faults]
    if _size(unread) <= UNREAD_FOR_EACH_READ * _size(list(folder.files_read)) and folder.files_read:
        return
    if folder.faults:
        raise next(iter(folder.faults.values()))
    advice = f"Save or export the book as one of {', '.join(FORMATS)}."
    if unread and source.is_dir():
        names = some([folder.name(path) for path in unread])
        raise InputError(f"{source}: it is mostly {names}, which cannot be read. {advice}")
    if folder.skips_used:
        raise InputError(f"{source}: --skip leaves nothing to read.")
    raise InputError(f"{source}: nothing here can be read. {advice}")


def _size(paths: list[Path]) -> int:
    return sum(path.stat().st_size for path in paths if path.is_file())
