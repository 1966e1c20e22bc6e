"""One `vllm serve` process on this machine's loopback, from start to certain end."""

import asyncio
import json
import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from builders.errors import BuildError, InputError
from builders.models.backends.http import Http, Listener, Response
from builders.models.backends.tether import tethered
from builders.models.types import TransientError

LOG_LINES = 25
LOG_LINE_CHARS = 400
POLL_SECONDS = 0.25
# For the sockets between vLLM's own processes.
INTERFACE = "lo0" if sys.platform == "darwin" else "lo"
LOOPBACK = {"VLLM_HOST_IP": "127.0.0.1", "GLOO_SOCKET_IFNAME": INTERFACE, "NCCL_SOCKET_IFNAME": INTERFACE}
GIVEN_PORTS: set[int] = set()


def find_vllm() -> str | None:
    """The `vllm` command of this environment, or else of another one on the PATH."""
    return shutil.which("vllm", path=Path(sys.executable).parent) or shutil.which("vllm")


def is_cpu_build(command: str) -> bool:
    return any(Path(command).resolve().parents[1].glob("lib/python*/site-packages/vllm*cpu*.dist-info"))


def flags(options: dict[str, Any]) -> list[str]:
    words = []
    for name, value in options.items():
        name = name.replace("_", "-")
        if value is True:
            words.append(f"--{name}")
        elif value is False:
            words.append(f"--no-{name}")
        elif isinstance(value, list):
            words += [f"--{name}", *map(str, value)]
        elif isinstance(value, dict):
            words.append(f"--{name}={json.dumps(value)}")
        else:
            words.append(f"--{name}={value}")
    return words


def free_port() -> int:
    """One that no other replica was given: each binds its port only seconds after it starts."""
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port = probe.getsockname()[1]
        if port not in GIVEN_PORTS:
            GIVEN_PORTS.add(port)
            return port


def environment(command: str, key: str) -> dict[str, str]:
    env = dict(os.environ)
    env.pop("OPENAI_API_KEY", None)
    env["VLLM_API_KEY"] = key
    env["VLLM_NO_USAGE_STATS"] = "1"
    env["HF_HUB_DISABLE_TELEMETRY"] = "1"
    # FlashInfer compiles kernels with `ninja`, which lies beside `vllm` in an environment that may not be activated.
    env["PATH"] = os.pathsep.join([*os.get_exec_path(), str(Path(command).resolve().parent)])
    return env


def open_log(path: str | None) -> IO[bytes]:
    if path:
        return open(path, "w+b")
    return tempfile.TemporaryFile()


class VllmServer:
    """The process, its log and the connection to it."""

    def __init__(self) -> None:
        self.process: subprocess.Popen[bytes] | None = None

    async def start(self, model: str, options: dict[str, Any], env: dict[str, str], log_path: str | None) -> int:
        """Wait until the model is loaded, and return its context length."""
        command = find_vllm()
        if not command:
            raise InputError('vLLM is not installed. Run: pip install ".[vllm]"')
        if is_cpu_build(command):  # it crashes when a seeded prompt is read in pieces
            options = {"enable_chunked_prefill": False} | options
        port = free_port()
        key = secrets.token_hex(16)  # other users of this machine can reach its loopback
        self.log = open_log(log_path)
        self.http = Http(f"http://127.0.0.1:{port}/v1", key)
        self.process = subprocess.Popen(
            tethered([command, "serve", model, *flags(options | {"host": "127.0.0.1", "port": port})]),
            env=environment(command, key) | env,
            stdin=subprocess.PIPE,
            stdout=self.log,
            stderr=self.log,
            start_new_session=True,
        )
        while self.process.poll() is None:
            with suppress(TransientError):
                response = await self.http.request("GET", "/models")
                if response.status == 200:
                    return response.json()["data"][0]["max_model_len"]
            await asyncio.sleep(POLL_SECONDS)
        raise BuildError(f"vLLM ended while starting:\n{self.last_words}")

    @cached_property
    def last_words(self) -> str:
        self.log.seek(0)
        lines = self.log.read().decode(errors="replace").splitlines()
        # The cause is in a worker's traceback, far above the server's own.
        errors = [line[:LOG_LINE_CHARS] for line in lines if "error: " in line.lower()]
        causes = list(dict.fromkeys(errors))
        return "\n".join((causes or lines)[-LOG_LINES:])

    async def request(
        self, method: str, path: str, body: bytes | None = None, listener: Listener | None = None
    ) -> Response:
        if self.process and self.process.poll() is not None:
            raise TransientError(f"vLLM has ended:\n{self.last_words}", gone=True)
        return await self.http.request(method, path, body, listener)

    async def close(self) -> None:
        if self.process:
            await self.http.close()
            await asyncio.to_thread(self.process.communicate)  # closes the tether's pipe
            self.log.close()
