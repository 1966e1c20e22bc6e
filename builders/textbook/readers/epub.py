"""EPUB: the HTML pages of its spine, in that order."""

import io
import posixpath
import zipfile
import zlib
from pathlib import Path
from urllib.parse import unquote

from builders.errors import InputError
from builders.textbook.blocks import Block
from builders.textbook.folder import MAX_BYTES, Folder
from builders.textbook.marks import without_marks
from builders.textbook.readers import html
from builders.textbook.trees.elements import Element, parse_xml
from builders.textbook.volume import MATTER, Reading

MOST_TEXT_BYTES = 4 * MAX_BYTES  # once unpacked
_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, KeyError, RuntimeError, UnicodeDecodeError, EOFError)


def read(paths: list[Path], reading: Reading) -> list[Block]:
    path = paths[0]
    name = reading.folder.name(path)
    try:
        with zipfile.ZipFile(io.BytesIO(reading.folder.read_bytes(path))) as archive:
            members = _spine(archive, name, reading)
            if sum(archive.getinfo(member).file_size for member in members) > MOST_TEXT_BYTES:
                raise InputError(f"{name}: its text is over the limit of {MOST_TEXT_BYTES // 10**6} MB")
            pages = [(path, f"{name}/{member}", _text(archive, member)) for member in members]
    except _ZIP_FAULTS as error:
        raise InputError(f"{name}: not a readable EPUB ({error}). It may be damaged, or locked by DRM.") from None
    return html.read_pages(pages, reading)


def _text(archive: zipfile.ZipFile, member: str) -> str:
    if archive.getinfo(member).file_size > MAX_BYTES:
        raise zipfile.BadZipFile(f"{member} is over the limit of {MAX_BYTES // 10**6} MB")
    return without_marks(archive.read(member).decode("utf-8-sig"))


def _xml(archive: zipfile.ZipFile, member: str, name: str, folder: Folder) -> Element:
    return parse_xml(_text(archive, member), f"{name}/{member}", folder)


def _spine(archive: zipfile.ZipFile, name: str, reading: Reading) -> list[str]:
    rootfile = _xml(archive, "META-INF/container.xml", name, reading.folder).first("rootfile")
    package_name = rootfile.get("full-path") if rootfile else ""
    package = _xml(archive, package_name, name, reading.folder)
    title = package.first("title")
    reading.title = title.words() if title else ""
    items = {item.get("id"): item for item in package.descendants("item") if "html" in item.get("media-type")}
    present = set(archive.namelist())
    members = []
    for item in filter(None, (items.get(entry.get("idref")) for entry in package.descendants("itemref"))):
        member = posixpath.normpath(posixpath.join(posixpath.dirname(package_name), unquote(item.get("href"))))
        if "nav" in item.get("properties").split():
            reading.omissions.append((member, MATTER))
        elif member in present:
            members.append(member)
        else:
            reading.folder.note(name, f"no such file: {member}")
    return list(dict.fromkeys(members))
