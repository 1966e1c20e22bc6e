"""Times a command."""

import tempfile
import time
from contextlib import suppress

import psutil


def timed(words):
    """Seconds, peak resident megabytes, and what it printed."""
    with tempfile.TemporaryFile("w+") as log:
        began, peak, process = time.perf_counter(), 0, psutil.Popen(words, stdout=log, stderr=log)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        seconds = time.perf_counter() - began
        log.seek(0)
        printed = log.read()
    assert process.returncode == 0, printed[-3000:]
    return seconds, peak >> 20, printed
