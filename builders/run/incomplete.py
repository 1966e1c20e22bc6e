"""The error that ends a build with items left over, and the file that names those which keep failing."""

from pathlib import Path

from builders.errors import BuildError, InputError
from builders.release.drops import drop_line
from builders.run.progress import Tally

FAILED_FILE = "failed.txt"
RESUME = "Every reply so far is in the journal; the same command finishes the build."


class RowsFailed(BuildError):
    """Some rows keep failing while others succeed. The file at `path` is a `--drop` list of them."""

    def __init__(self, account: str, path: Path) -> None:
        super().__init__(f"{account}\nTo finish without them, build again with drop={str(path)!r}.")
        self.account = account
        self.path = path


def incomplete(
    fatal: BaseException | None, failures: dict[str, str], tally: Tally, listed: set[str], out: Path
) -> BaseException:
    if fatal and (isinstance(fatal, InputError) or not isinstance(fatal, BuildError)):
        return fatal
    counts = f"The build is incomplete: {tally}, failed {tally.failed:,}. Nothing was written."
    if fatal:
        return BuildError(f"{fatal}\n{counts} {RESUME}")
    first = min(failures)
    path = out / FAILED_FILE
    lines = [drop_line(row_id, cause) for row_id, cause in sorted(failures.items())]
    lines += [drop_line(row_id, "was listed before") for row_id in sorted(listed)]
    path.write_text("".join(lines), encoding="utf-8")
    return RowsFailed(
        f"{failures[first]} (row {first}; {path} lists all {len(failures):,} rows that failed, with their causes)\n"
        f"{counts} Every reply so far is in the journal, and the same command tries those rows again.",
        path,
    )
