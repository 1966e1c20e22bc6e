"""The `vllm:` back end: starts vLLM servers on this machine's GPUs, or on a Ray cluster's."""

import asyncio
import os
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from builders.errors import InputError
from builders.models.backends.chat_server import ChatServer
from builders.models.backends.checkpoint import Checkpoint, gigabytes, read_settings
from builders.models.backends.deployment import Deployment
from builders.models.backends.dialect import Dialect
from builders.models.backends.gpus import Gpu
from builders.models.backends.openai import VLLM_SLOTS
from builders.models.backends.plan import UNMEASURED_SHARE, WANTED_CACHE
from builders.models.backends.reasoning_parser import find_parser
from builders.models.backends.vllm_server import LOOPBACK, VllmServer, find_vllm, is_cpu_build
from builders.models.settings import ModelSettings, Spec
from builders.models.types import Backend, Replica
from builders.text import digest, say

if TYPE_CHECKING:
    from builders.models.backends.ray import RayServer

NO_GPU = """{model} needs a GPU, and this machine shows none. Instead you can:
  try the pipeline on the CPU:   --preset local
  use a server that is running:  --generator openai:MODEL@http://HOST:8000/v1"""
# What vLLM takes from a model's generation_config.json for a request that does not set it.
DEFAULTED = ("temperature", "top_p", "top_k", "min_p", "repetition_penalty", "presence_penalty", "frequency_penalty")


def sampling_defaults(checkpoint: Checkpoint, options: dict[str, Any]) -> dict[str, Any]:
    source = options.get("generation_config", "auto")
    if source == "vllm":
        config = {}
    elif source == "auto":
        config = checkpoint.settings("generation_config.json")
    else:
        config = read_settings(Path(source, "generation_config.json"))
    overrides = options.get("override_generation_config")
    if isinstance(overrides, dict):
        config |= overrides
    return {name: config[name] for name in DEFAULTED if config.get(name) is not None}


class Vllm(Backend):
    """The replicas of one model."""

    def __init__(self, spec: Spec, settings: ModelSettings, neighbours: Sequence[Spec]) -> None:
        self.spec = spec
        self.settings = settings
        self.deployment = Deployment.of(spec, settings, neighbours)
        self.slots = self.deployment.options.get("max_num_seqs", VLLM_SLOTS)
        self.dialect = Dialect(spec.model, "max_tokens")
        self.servers: list[VllmServer | RayServer] = []
        self.options: dict[str, Any] = {}  # of `vllm serve`, once the model is checked

    def check_setup(self) -> None:
        if self.settings.ray:
            if not find_spec("ray"):
                raise InputError('--ray needs Ray. Run: pip install ".[ray]"')
            return
        command = find_vllm()
        runs_on_cpu = command and is_cpu_build(command)
        if not self.deployment.gpus and not runs_on_cpu:
            raise InputError(NO_GPU.format(model=self.spec.public))
        if not command:
            raise InputError(f'{self.spec.public} needs vLLM. Run: pip install ".[vllm]"')

    async def check_model(self) -> None:
        await asyncio.to_thread(self._prepare)

    def _prepare(self) -> None:
        """Settle the options, and check that the memory and the disk will do."""
        checkpoint = self.deployment.checkpoint(self.spec)
        self.options = self._planned_options(checkpoint) | self.deployment.options
        self.dialect.revision = checkpoint.commit
        self.dialect.defaults = sampling_defaults(checkpoint, self.options)
        if not self.settings.ray:
            self.deployment.reserve_disk(self.spec)

    def _planned_options(self, checkpoint: Checkpoint) -> dict[str, Any]:
        """None of these changes the weights, so none is part of the name by which the journal knows the model."""
        options: dict[str, Any] = {"max_model_len": "auto"}  # the longest that fits, as vLLM measures it
        if self.settings.trust_remote_code:
            options["trust_remote_code"] = True
        if self.settings.SENDS_SHAPES:
            parser = find_parser(checkpoint, self.deployment.options.get("chat_template"))
            if parser:
                options["reasoning_parser"] = parser
        if self.settings.ray:
            if self.deployment.in_process:  # a replica may land on the driver's GPUs
                options["gpu_memory_utilization"] = UNMEASURED_SHARE
            return options
        launch = self.deployment.launches[self.spec]
        options["tensor_parallel_size"] = launch.tensor_size
        if launch.memory_share:
            options["gpu_memory_utilization"] = launch.memory_share
        if launch.cache_tokens is not None and launch.cache_tokens < WANTED_CACHE:
            options["max_num_seqs"] = VLLM_SLOTS  # the buffers of a larger batch would eat a small cache
        return options

    def describe(self) -> list[str]:
        if self.settings.ray:
            return [f"{self.spec.public}: on the Ray cluster, as --replicas and --engine lay it out."]
        if not self.deployment.gpus:
            return [f"{self.spec.public}: this machine shows no GPU to plan for."]
        try:
            self._prepare()
        except InputError as error:
            return [f"{self.spec.public} would not start.", *str(error).splitlines()]
        lines = self._plan_lines()
        checkpoint = self.deployment.checkpoint(self.spec)
        if checkpoint.missing:
            lines.append(f"  {gigabytes(checkpoint.missing_bytes)} are still to be downloaded, to {checkpoint.cache}.")
        return lines

    def _plan_lines(self) -> list[str]:
        lines = self.deployment.describe(self.spec)
        if "reasoning_parser" in self.options:
            lines.append(f"  Its reasoning parser is {self.options['reasoning_parser']}.")
        return lines

    async def start(self) -> Sequence[Replica]:
        if self.settings.ray:
            contexts = await self._start_on_ray(self.settings.ray)
        else:
            contexts = await self._start_here()
        self.dialect.is_vllm = True
        self.dialect.context = min(contexts)
        say(f"{self.spec.public} is ready, with a context of {self.dialect.context:,} tokens.")
        return [ChatServer(server, self.dialect) for server in self.servers]

    async def _start_on_ray(self, address: str) -> list[int]:
        from builders.models.backends.ray import place

        say(f"Starting vLLM with {self.spec.public}; this takes minutes, and more on a node that must download it.")
        servers = await asyncio.to_thread(place, address, self.deployment.choices, self.options)
        self.servers += servers
        return await asyncio.gather(*(server.start(self.spec.model) for server in servers))

    async def _start_here(self) -> list[int]:
        say("\n".join(self._plan_lines()))
        await self.deployment.download(self.spec)
        launch = self.deployment.launches[self.spec]
        may_share_gpus = launch.memory_share is not None
        turn = self.deployment.starting if may_share_gpus else asyncio.Lock()
        async with turn:
            say(f"Starting vLLM with {self.spec.public}; this takes minutes.")
            starts = [self._start_replica(index, gpus) for index, gpus in enumerate(launch.replicas)]
            return await asyncio.gather(*starts)

    async def _start_replica(self, index: int, gpus: list[Gpu]) -> int:
        env = dict(LOOPBACK)
        if gpus:
            env["CUDA_VISIBLE_DEVICES"] = ",".join(gpu.id for gpu in gpus)
            env["CUDA_DEVICE_ORDER"] = os.environ.get("CUDA_DEVICE_ORDER", "PCI_BUS_ID")  # as nvidia-smi counts
        server = VllmServer()
        self.servers.append(server)
        log = Path(self.settings.out, f".vllm-{Path(self.spec.model).name}-{index}.log")
        return await server.start(self.spec.model, self.options, env, str(log))

    async def context(self) -> str | None:
        chosen = self.deployment.options.get("max_model_len")
        if chosen or self.settings.ray:
            return digest(str(chosen))
        if not self.deployment.gpus:
            return None
        try:
            return digest(str(await asyncio.to_thread(self.deployment.context, self.spec)))
        except InputError:
            return None

    async def close(self) -> None:
        await asyncio.gather(*(server.close() for server in self.servers))
