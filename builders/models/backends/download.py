"""Downloads a model's weights, and says how far it has come."""

import asyncio
import os
import sys
from pathlib import Path
from time import monotonic

from builders.errors import BuildError
from builders.models.backends.checkpoint import Checkpoint, gigabytes
from builders.models.backends.tether import tethered
from builders.text import say

FETCH = Path(__file__).with_name("fetch.py")
FIRST_REPORT_SECONDS = 2
LONGEST_REPORT_SECONDS = 60


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    if seconds < 90 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"


class Download:
    """The weights of one model that the cache lacks."""

    def __init__(self, checkpoint: Checkpoint) -> None:
        self.checkpoint = checkpoint
        self.received = 0
        self.complaint = ""

    async def run(self) -> None:
        checkpoint = self.checkpoint
        if not checkpoint.missing:
            return
        say(f"Downloading {checkpoint.spec.public}: {gigabytes(checkpoint.missing_bytes)}, to {checkpoint.cache}.")
        source = [checkpoint.spec.model, checkpoint.revision or "main", checkpoint.commit]
        arguments = [*source, str(checkpoint.cache), *checkpoint.missing]
        process = await asyncio.create_subprocess_exec(
            *tethered([sys.executable, "-P", str(FETCH), *arguments]),
            env=os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1"},
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            start_new_session=True,
        )
        assert process.stdin and process.stdout
        reports = asyncio.create_task(self._report())
        try:
            async for line in process.stdout:
                self._read(line.decode(errors="replace").strip())
        finally:
            reports.cancel()
            process.stdin.close()  # ends the download, if it still runs
            await process.wait()
        if process.returncode:
            raise BuildError(
                f"The download of {checkpoint.spec.public} failed ({self.complaint}). "
                "The same command goes on from the files that are whole."
            )

    def _read(self, line: str) -> None:
        if line.isdecimal():
            self.received = max(self.received, int(line))
        elif line:
            self.complaint = line

    async def _report(self) -> None:
        began = monotonic()
        pause = FIRST_REPORT_SECONDS
        while True:
            await asyncio.sleep(pause)
            say(self._progress(monotonic() - began))
            pause = min(2 * pause, LONGEST_REPORT_SECONDS)

    def _progress(self, seconds: float) -> str:
        total = self.checkpoint.missing_bytes
        line = f"Downloading {self.checkpoint.spec.public}: {gigabytes(self.received)} of {gigabytes(total)}"
        if not self.received:
            return f"{line}."
        rate = self.received / seconds
        seconds_left = max(0, total - self.received) / rate
        return f"{line}, {rate / 1e6:.0f} MB/s, about {duration(seconds_left)} left."
