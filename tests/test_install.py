"""The installed package, far from the checkout and without torch."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import ROOT, manifest
from tests.test_example import run_example

pytestmark = pytest.mark.install


def run(*words):
    subprocess.run(list(map(str, words)), check=True)


def test_both_commands_run_from_a_wheel_and_from_a_git_url_and_so_does_a_third_recipe(server):
    run(sys.executable, "-m", "build", "--outdir", "dist", ROOT)
    run(sys.executable, "-m", "venv", "env")
    pip = ["env/bin/pip", "-q"]
    for out, package in {"wheel": next(Path("dist").glob("*.whl")), "git": f"git+{ROOT.as_uri()}"}.items():
        run(*pip, "install", "-c", ROOT / "constraints.txt", package)
        models = [
            "--generator",
            server.spec("writer"),
            "--solver",
            server.spec("solver"),
            "--judge",
            server.spec("judge"),
        ]
        run("env/bin/build-quizzes", *models, "--out", f"{out}/quizzes")
        models = ["--generator", server.spec("actor"), "--refusal-model", "none"]
        run("env/bin/build-roleplay", "--preset", "local", *models, "--out", f"{out}/roleplay")
        run("env/bin/python", "-m", "builders.quizzes", "--help")
        assert [manifest(f"{out}/{name}")["funnel"]["kept"] for name in ("quizzes", "roleplay")] == [20, 5]
        run(*pip, "uninstall", "-y", "dataset-builders")
    run(*pip, "install", next(Path("dist").glob("*.whl")))
    assert run_example(server, python="env/bin/python").returncode == 0 and manifest()["funnel"]["kept"] == 1
    assert list(Path("env").glob("lib/*/site-packages/builders/py.typed"))
