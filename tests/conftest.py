import os

import pytest
from hypothesis import settings

from tests.helpers import chats, write_lines
from tests.servers import ModelServer

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")
os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", HF_HUB_DISABLE_XET="1", HF_UPDATE_DOWNLOAD_COUNTS="0")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test sees the developer's keys, settings file or dataset cache, and none can reach OpenAI."""
    import datasets

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    monkeypatch.setenv("OPENAI_BASE_URL", "http://127.0.0.1:9/v1")
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")


@pytest.fixture
def new_server():
    servers = []
    yield lambda: servers.append(ModelServer()) or servers[-1]
    for server in servers:
        server.stop()


@pytest.fixture
def server(new_server):
    return new_server()


@pytest.fixture
def openai(server, monkeypatch):
    """The server, in the place of OpenAI itself."""
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_API_KEY", "sk-test-0123456789abcdefghij")
    return server


@pytest.fixture
def quiz_settings(server):
    concepts = [{"title": "Sums", "text": f"Fact number {n} about adding the integers."} for n in range(4)]
    models = {"generator": server.spec("writer"), "solver": server.spec("solver"), "judge": server.spec("judge")}
    return {"source": write_lines("concepts.jsonl", concepts), "out": "out", "patience": 1, "options_only": 0, **models}


@pytest.fixture
def chat_settings(server):
    source = write_lines("chats.jsonl", chats(4, turns=3))
    return {"source": source, "out": "out", "generator": server.spec("actor"), "refusal_model": "none", "patience": 1}


@pytest.fixture(scope="session")
def tiny_classifier(tmp_path_factory):
    from tests.benchmarks.tiny_minos import train

    train(folder := tmp_path_factory.mktemp("models") / "tiny-minos")
    return folder
