"""A first run whose model is still on the Hub, a loopback one."""

import asyncio
import hashlib
import json
import signal
from pathlib import Path

import pytest
from aiohttp import web

from tests.helpers import cli, launch, wait_until
from tests.models.machines import H100, QWEN_7B, QWEN_72B, Machine
from tests.servers import Loopback

COMMIT = "c" * 40
WEIGHTS = "model.safetensors"


class ModelHub(Loopback):
    """One model, whose weights may be listed as larger than they are."""

    def __init__(self):
        self.files = {WEIGHTS: bytes(24 << 20), "pytorch_model.bin": b"the same weights again"}
        self.listed_sizes = {}
        self.fetched = []
        self.stalls = False
        self.announced = COMMIT
        super().__init__(
            [
                web.get("/api/models/lab/actor/revision/{revision}", self.describe),
                web.get("/api/models/lab/actor/tree/{revision}", self.list_files),
                web.get("/lab/actor/resolve/{revision}/{name}", self.serve),
            ]
        )

    def hold(self, config, listed_size=None):
        self.files["config.json"] = json.dumps(config).encode()
        self.listed_sizes[WEIGHTS] = listed_size

    async def describe(self, _):
        return web.json_response({"id": "lab/actor", "sha": self.announced})

    async def list_files(self, request):
        if request.match_info["revision"] not in ("main", COMMIT):
            raise web.HTTPNotFound
        sizes = {name: self.listed_sizes.get(name) or len(data) for name, data in self.files.items()}
        return web.json_response([{"type": "file", "path": it, "size": sizes[it], "oid": "0" * 40} for it in sizes])

    async def serve(self, request):
        name = request.match_info["name"]
        if name not in self.files:
            raise web.HTTPNotFound(headers={"X-Error-Code": "EntryNotFound"})
        data = self.files[name]
        headers = {"X-Repo-Commit": COMMIT, "ETag": hashlib.sha1(data).hexdigest(), "Content-Length": str(len(data))}
        if request.method == "GET":
            self.fetched.append(name)
        if request.method == "GET" and name == WEIGHTS and self.stalls:
            response = web.StreamResponse(headers=headers)
            await response.prepare(request)
            for start in (0, 11 << 20):
                await asyncio.sleep(0.2)
                await response.write(data[start : start + (11 << 20)])
            await asyncio.Event().wait()
        return web.Response(body=data, headers=headers)


@pytest.fixture
def machine(monkeypatch, server):
    machine = Machine(monkeypatch, server)
    machine.fit(H100, 1)
    return machine


@pytest.fixture
def hub(monkeypatch):
    hub = ModelHub()
    monkeypatch.setenv("HF_ENDPOINT", hub.address)
    monkeypatch.setenv("HF_HOME", str(Path("home").absolute()))
    monkeypatch.setenv("HF_HUB_CACHE", str(Path("cache").absolute()))
    yield hub
    hub.stop()


@pytest.fixture
def settings(chat_settings):
    return chat_settings | {"generator": "vllm:lab/actor"}


def test_too_little_memory_is_found_before_the_download(machine, hub, settings):
    hub.hold(*QWEN_72B)
    result = cli("roleplay", settings)
    assert result.returncode == 2 and "145.4 GB" in result.stderr and "2 × NVIDIA H100" in result.stderr
    assert hub.fetched == ["config.json"] and not machine.starts()


def test_too_little_disk_is_found_before_the_download(machine, hub, settings):
    machine.fit(("NVIDIA GB10", "[N/A]", "[N/A]"), 1)
    hub.hold(QWEN_72B[0], 10**17)
    result = cli("roleplay", settings)
    assert result.returncode == 2 and "HF_HUB_CACHE" in result.stderr and "100,000,000.0 GB" in result.stderr
    assert hub.fetched == ["config.json"] and not machine.starts()


def test_a_repository_without_a_config_is_refused(machine, hub, settings):
    result = cli("roleplay", settings)
    assert result.returncode == 2 and "has no config.json" in result.stderr and not hub.fetched


@pytest.mark.parametrize("cache", ["cache", "elsewhere"])
def test_the_weights_are_of_the_configs_commit_though_the_branch_has_moved(machine, hub, settings, cache):
    hub.hold(QWEN_7B[0])
    hub.announced = "d" * 40
    result = cli("roleplay", settings | {"engine": f"download_dir={cache}"})
    assert result.returncode == 0, result.stderr
    stored = Path(cache, "models--lab--actor")
    assert (stored / "snapshots" / COMMIT / WEIGHTS).exists() and (stored / "refs/main").read_text() == COMMIT
    assert COMMIT in Path("out/manifest.json").read_text()


def test_a_download_shows_progress_stops_at_once_and_is_not_needed_twice(machine, hub, settings):
    hub.hold(QWEN_7B[0])
    hub.stalls = True
    with launch("roleplay", settings) as build:
        assert any("MB/s, about" in line for line in build.stderr)
        assert list(Path("cache").rglob("*.incomplete"))
        build.send_signal(signal.SIGINT)
        assert build.wait(60) == 1
    wait_until(lambda: not list(Path("cache").rglob("*.incomplete")))
    assert not machine.starts()

    hub.stalls = False
    result = cli("roleplay", settings)
    assert result.returncode == 0, result.stderr
    assert hub.fetched == ["config.json", WEIGHTS, WEIGHTS] and COMMIT in Path("out/manifest.json").read_text()

    machine.record.write_text("")
    offline = cli("roleplay", settings | {"out": "again"}, env={"HF_HUB_OFFLINE": "1"})
    assert offline.returncode == 0 and "Downloading" not in offline.stderr and machine.starts()
