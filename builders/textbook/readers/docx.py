"""Word's DOCX, through pandoc. A paragraph's style may say that it is a statement."""

from pathlib import Path

from builders.textbook.blocks import Block, file_start
from builders.textbook.trees.converted import converted_blocks
from builders.textbook.trees.pandoc import Job, convert
from builders.textbook.volume import Reading


def read(paths: list[Path], reading: Reading) -> list[Block]:
    folder = reading.folder
    jobs = [Job(path, folder.name(path), folder.read_bytes(path)) for path in paths]
    blocks = []
    for tree in convert(jobs, "docx+styles-auto_identifiers", folder):
        blocks += [file_start(), *converted_blocks(tree, reading, source=[])]
    return blocks
