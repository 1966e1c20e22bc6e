"""Runs pandoc, in its sandbox, so that a book cannot make it read another file or fetch anything."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from builders.errors import InputError
from builders.interrupts import Interrupts
from builders.textbook.folder import Folder
from builders.textbook.trees.elements import Element, parse_html

MOST_SECONDS = 300  # for one file
_OPTIONS = ("--sandbox", "--to=html5", "--mathjax", "--no-highlight", "--wrap=none", "--preserve-tabs", "--quiet")
_MEMORY_LIMIT = ("+RTS", "-M4g", "-A32m", "-RTS")
_HOW_TO_INSTALL = (
    "Install pandoc 2.15 or later, with `apt install pandoc`, `brew install pandoc` or "
    "`conda install -c conda-forge pandoc`, and run again."
)


class MissingPandoc(InputError):
    """No flaw of one file: nothing in such a book can be read."""


class Job(NamedTuple):
    """One document to convert."""

    path: Path  # the file that holds it
    name: str  # for places
    content: bytes


def convert(jobs: list[Job], reader: str, folder: Folder) -> list[Element]:
    """Each document as the tree of the HTML that pandoc writes. One that fails is left out, and gives an empty tree."""
    program = shutil.which("pandoc")
    if jobs and not program:
        raise MissingPandoc(f"{jobs[0].name} is read by pandoc, which is not on the PATH. {_HOW_TO_INSTALL}")
    command = [str(program), f"--from={reader}", *_OPTIONS, *_MEMORY_LIMIT]
    with ThreadPoolExecutor(min(8, os.cpu_count() or 1)) as pool, Interrupts() as interrupts:
        conversions = [pool.submit(_run, command, job) for job in jobs]
        if not all(map(interrupts.wait, conversions)):
            pool.shutdown(wait=False, cancel_futures=True)
    trees = []
    for job, conversion in zip(jobs, conversions, strict=True):
        try:
            trees.append(parse_html(conversion.result(), job.name))
        except MissingPandoc:
            raise
        except InputError as fault:
            folder.fail(job.path, fault)
            trees.append(Element("", {}, job.name))
    return trees


def _run(command: list[str], job: Job) -> str:
    try:
        done = subprocess.run(command, input=job.content, capture_output=True, timeout=MOST_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        raise InputError(f"{job.name}: pandoc did not finish it in {MOST_SECONDS} s") from None
    complaint = " ".join(done.stderr.decode(errors="replace").split())
    if done.returncode and "--sandbox" in complaint:
        raise MissingPandoc(f"{job.name} is read by pandoc, and the one on the PATH is too old. {_HOW_TO_INSTALL}")
    if done.returncode:
        raise InputError(f"{job.name}: pandoc cannot read it: {complaint[:300]}")
    return done.stdout.decode(errors="replace")
