"""The `vllm:` back end: starts vLLM servers on this machine's GPUs, or on a Ray cluster's."""

import asyncio
import os
import shutil
import subprocess
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from builders.errors import InputError
from builders.models.backends.chat_server import ChatServer
from builders.models.backends.dialect import Dialect
from builders.models.backends.openai import VLLM_SLOTS
from builders.models.backends.vllm_server import LOOPBACK, VllmServer, find_vllm, is_cpu_build
from builders.models.settings import ModelSettings, Spec
from builders.models.types import Backend, Replica
from builders.models.weights import find_revision
from builders.text import digest, say

if TYPE_CHECKING:
    from builders.models.backends.ray import RayServer

NO_GPU = """{model} needs a GPU, and this machine shows none. Instead you can:
  try the pipeline on the CPU:   --preset local
  use a server that is running:  --generator openai:MODEL@http://HOST:8000/v1"""


def visible_gpus() -> list[str]:
    if shutil.which("nvidia-smi"):
        listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False).stdout
        count = sum(line.startswith("GPU ") for line in listing.splitlines())
    else:
        count = len(list(Path("/dev/dri").glob("renderD*"))) if Path("/dev/kfd").exists() else 0  # AMD
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(count))))
    return [gpu for gpu in chosen.split(",") if gpu not in ("", "-1")] if count else []


class Vllm(Backend):
    def __init__(self, spec: Spec, settings: ModelSettings, neighbours: list[Spec]) -> None:
        models_sharing = sum(other.backend == "vllm" for other in neighbours)
        self.replicas = settings.replicas or 1
        self.spec, self.settings = spec, settings
        self.options: dict[str, Any] = {"trust_remote_code": True} if settings.trust_remote_code else {}
        if models_sharing > 1 and not settings.ray:
            self.options["gpu_memory_utilization"] = round(0.9 / models_sharing, 2)
        self.options |= {name.replace("-", "_"): value for name, value in settings.engine.items()}
        self.slots = self.options.get("max_num_seqs", VLLM_SLOTS)
        self.dialect = Dialect(spec.model, "max_tokens")
        self.servers: list[VllmServer | RayServer] = []

    def check_setup(self) -> None:
        if self.settings.ray:
            if not find_spec("ray"):
                raise InputError('--ray needs Ray. Run: pip install ".[ray]"')
            return
        command, gpus = find_vllm(), visible_gpus()
        if not gpus and not (command and is_cpu_build(command)):
            raise InputError(NO_GPU.format(model=self.spec.public))
        if not command:
            raise InputError(f'{self.spec.public} needs vLLM. Run: pip install ".[vllm]"')
        if 0 < len(gpus) < self.replicas:
            raise InputError(f"--replicas {self.replicas} needs as many GPUs; this machine shows {len(gpus)}.")

    async def check_model(self) -> None:
        self.dialect.revision = await asyncio.to_thread(find_revision, self.spec, self.options.get("revision"))

    async def start(self) -> Sequence[Replica]:
        say(f"Starting vLLM with {self.spec.public}; this takes minutes.")
        if self.settings.ray:
            from builders.models.backends.ray import place

            remote = await asyncio.to_thread(place, self.settings.ray, self.replicas, self.options)
            self.servers += remote
            starts = [server.start(self.spec.model) for server in remote]
        else:
            starts = [self._start_here(index) for index in range(self.replicas)]
        self.dialect.is_vllm, self.dialect.context = True, min(await asyncio.gather(*starts))
        return [ChatServer(server, self.dialect) for server in self.servers]

    async def _start_here(self, index: int) -> int:
        gpus, options, env = visible_gpus(), dict(self.options), dict(LOOPBACK)
        if share := len(gpus) // self.replicas:
            env["CUDA_VISIBLE_DEVICES"] = ",".join(gpus[index * share : (index + 1) * share])
            if not any(name.endswith("_parallel_size") for name in options):
                options["tensor_parallel_size"] = 1 << (share.bit_length() - 1)  # attention heads must divide by it
        self.servers.append(server := VllmServer())
        log = Path(self.settings.out, f".vllm-{Path(self.spec.model).name}-{index}.log")
        return await server.start(self.spec.model, options, env, str(log))

    async def context(self) -> str | None:
        return digest(str(self.options.get("max_model_len")))

    async def close(self) -> None:
        await asyncio.gather(*(server.close() for server in self.servers))
