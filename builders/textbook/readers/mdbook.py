"""mdBook: Markdown in the order of `SUMMARY.md`."""

import re
import tomllib
from pathlib import Path
from urllib.parse import unquote

from builders.textbook.blocks import Block
from builders.textbook.folder import Folder
from builders.textbook.readers import markdown
from builders.textbook.volume import Reading, Volume

SUMMARY = "SUMMARY.md"
_ENTRY = re.compile(r"(?m)^(?P<indent>[ \t]*)(?:[-*+] +)?\[(?P<title>.*)\]\(<?(?P<address>[^()#>]+)[^()]*\)")
_COMMENT = re.compile(r"<!--.*?-->", re.S)
_RUST_BLOCK = re.compile(r"(?ms)^```rust\b.*?^```")
_HIDDEN_LINE = re.compile(r"(?m)^[ \t]*#(?: .*)?\n")  # of a Rust listing, which mdBook does not show


def find(files: list[Path], folder: Folder) -> list[Volume]:
    volumes = []
    for summary in files:
        if summary.name == SUMMARY and _ENTRY.search(folder.peek(summary)):
            settings = folder.above("book.toml", start=summary.parent)
            volumes.append(Volume((settings or summary).parent, [summary], read, has_contents=True))
    return volumes


def read(paths: list[Path], reading: Reading) -> list[Block]:
    folder = reading.folder
    summary = paths[0]
    reading.title = _title(summary, folder)
    blocks: list[Block] = []
    chapter = ""
    for entry in _ENTRY.finditer(_COMMENT.sub("", folder.read(summary))):
        if not entry["indent"]:
            chapter = entry["title"]
        path = folder.follow(summary.parent / unquote(entry["address"].strip()), folder.name(summary))
        if path and path not in folder.files_read:
            for block in markdown.read([path], reading):
                block.chapter = chapter
                block.text = _RUST_BLOCK.sub(lambda code: _HIDDEN_LINE.sub("", code[0]), block.text)
                blocks.append(block)
    return blocks


def _title(summary: Path, folder: Folder) -> str:
    settings = folder.above("book.toml", start=summary.parent)
    try:
        book = tomllib.loads(folder.peek(settings)).get("book") if settings else None
    except tomllib.TOMLDecodeError:
        return ""
    if not isinstance(book, dict):
        return ""
    return str(book.get("title", ""))
