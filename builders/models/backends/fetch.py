"""Downloads files from the Hub and prints the bytes so far: fetch.py REPOSITORY REVISION COMMIT CACHE FILE...

It is a process of its own because the threads of a download cannot be interrupted.
"""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download, snapshot_download
from tqdm import tqdm


class ByteCounter(tqdm):
    """A progress bar that prints a number in place of drawing itself."""

    def display(self, *_: Any, **__: Any) -> None:
        if self.unit == "B":
            print(int(self.n), flush=True)


def stop(*_: object) -> None:
    """Delete the files that are half written: the Hub's client never resumes them, and they take gigabytes."""
    for descriptor in Path("/proc/self/fd").glob("*"):
        with suppress(OSError):
            path = descriptor.readlink()
            if path.suffix == ".incomplete":
                path.unlink()
    os._exit(1)


def main() -> None:
    signal.signal(signal.SIGTERM, stop)
    repository, revision, commit, cache, *files = sys.argv[1:]
    try:
        # This notes in the cache which commit the revision names, so that it is found without a connection.
        hf_hub_download(repository, "config.json", revision=revision, cache_dir=cache, tqdm_class=ByteCounter)
        snapshot_download(repository, revision=commit, cache_dir=cache, allow_patterns=files, tqdm_class=ByteCounter)
    except Exception as error:
        sys.exit(f"{type(error).__name__}: {' '.join(str(error).split())}")


if __name__ == "__main__":
    main()
