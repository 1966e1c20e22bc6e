"""Runs a command and ends it, with all its children, when standard input closes.

The pipe closes however the builder dies, SIGKILL included, so no engine is ever left holding a GPU.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue

GRACE_SECONDS = 10


def tethered(command: list[str]) -> list[str]:
    """The command line that runs `command` through this script."""
    return [sys.executable, "-I", __file__, *command]


def main() -> int:
    # A dying Ray worker sends SIGKILL to its children, so the work is done one generation down.
    watcher = os.fork()
    if watcher:
        _, status = os.waitpid(watcher, 0)
        return os.waitstatus_to_exitcode(status)
    child = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL, start_new_session=True)
    over = SimpleQueue[None]()  # an Event would deadlock if the signal came while its lock was held
    signal.signal(signal.SIGTERM, lambda *_: over.put(None))

    def watch(ends: Callable[[], object]) -> None:
        ends()
        over.put(None)

    for ends in (child.wait, lambda: os.read(0, 1)):
        threading.Thread(target=watch, args=(ends,), daemon=True).start()
    over.get()
    with suppress(ProcessLookupError, subprocess.TimeoutExpired):
        os.killpg(child.pid, signal.SIGTERM)
        child.wait(GRACE_SECONDS)
    with suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGKILL)
    return child.wait()


if __name__ == "__main__":
    sys.exit(main())
