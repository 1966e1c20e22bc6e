import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from tests.helpers import cli
from tests.hub import TOKEN, Hub


@pytest.fixture
def hub(monkeypatch, tmp_path):
    hub = Hub()
    for name, value in {"HF_ENDPOINT": hub.address, "HF_TOKEN": TOKEN, "HF_HOME": str(tmp_path / "hf")}.items():
        monkeypatch.setenv(name, value)
    yield hub
    hub.stop()


@pytest.fixture
def push(hub, chat_settings):
    return lambda **settings: cli("roleplay", chat_settings | {"push": True} | settings)


@pytest.fixture
def open_report():
    """Opens the page in a new tab of one browser, and fails the test on any error in its script."""
    chromium = shutil.which("chromium")
    if not chromium:
        pytest.skip("needs chromium on the PATH")
    errors = []
    with sync_playwright() as playwright:
        context = playwright.chromium.launch(executable_path=chromium).new_context(offline=True)
        context.on("weberror", lambda error: errors.append(str(error.error)))

        def opened(path="out/report.html"):
            page = context.new_page()
            page.goto(Path(path).resolve().as_uri())
            return page

        yield opened
    assert not errors
