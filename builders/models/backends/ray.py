"""Places vLLM servers on a Ray cluster. Each listens on its node's loopback and is reached through its actor."""

import asyncio
import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

import builders
from builders.errors import BuildError, InputError
from builders.models.backends.footprint import Choices
from builders.models.backends.http import Listener, Response
from builders.models.backends.vllm_server import LOOPBACK, VllmServer
from builders.models.types import TransientError

PLACEMENT_SECONDS = 600
CLOSING_SECONDS = 15
MOST_CALLS = 10_000  # in flight to one actor


class RayServer:
    """The driver's end of a `VllmServer` that runs as an actor."""

    def __init__(self, actor: Any, options: dict[str, Any], env: dict[str, str]) -> None:
        self.actor = actor
        self.options = options
        self.env = env

    async def start(self, model: str) -> int:
        try:
            await asyncio.wait_for(self.actor.__ray_ready__.remote(), PLACEMENT_SECONDS)
            return await self.actor.start.remote(model, self.options, self.env, None)
        except TimeoutError:
            raise BuildError(f"Ray found no free GPUs for a replica in {PLACEMENT_SECONDS} s.") from None
        except ray.exceptions.RayTaskError as error:
            raise error.cause from None
        except ray.exceptions.RayError as error:
            raise BuildError(f"A replica died while starting: {error}") from None

    async def request(
        self, method: str, path: str, body: bytes | None = None, listener: Listener | None = None
    ) -> Response:
        try:
            return await self.actor.request.remote(method, path, body)
        except ray.exceptions.RayError as error:
            raise TransientError(f"a Ray replica is gone ({type(error).__name__})", gone=True) from None

    async def close(self) -> None:
        with suppress(ray.exceptions.RayError, TimeoutError):
            await asyncio.wait_for(self.actor.close.remote(), CLOSING_SECONDS)
        ray.kill(self.actor)


def connect(address: str) -> None:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    if ray.is_initialized():
        return
    # Nodes get this package from the driver, so they need neither a shared disk nor an install of it.
    code = {"py_modules": [str(Path(builders.__file__).parent)]}
    try:
        ray.init(address, runtime_env=code, logging_level=logging.ERROR, log_to_driver=False)
    except (ConnectionError, ValueError) as error:
        raise InputError(f"--ray {address}: {error}") from None


def place(address: str, choices: Choices, options: dict[str, Any]) -> list[RayServer]:
    """One replica unless the user asks for more: a cluster's other GPUs may be meant for other jobs."""
    connect(address)
    replicas = choices.replicas or 1
    needed = (choices.tensor_parallel_size or 1) * choices.groups
    gpus_by_node = {node["NodeID"]: node["Resources"].get("GPU", 0) for node in ray.nodes() if node["Alive"]}
    total = sum(gpus_by_node.values())
    largest = max(gpus_by_node, key=lambda node: gpus_by_node[node])
    if 0 < total < needed * replicas:
        raise InputError(f"{replicas} replicas need {needed * replicas} GPUs; the cluster has {total:g}.")

    env = LOOPBACK
    placement: dict[str, Any] = {"scheduling_strategy": "SPREAD"}
    if needed <= gpus_by_node[largest]:
        placement["num_gpus"] = needed
    elif total:  # too large for one node: vLLM claims the GPUs itself, from a node that has some
        options = {"distributed_executor_backend": "ray"} | options
        env = {"RAY_ADDRESS": ray.get_runtime_context().gcs_address}
        placement["scheduling_strategy"] = NodeAffinitySchedulingStrategy(largest, soft=False)
    actor = ray.remote(VllmServer).options(num_cpus=1, max_concurrency=MOST_CALLS, **placement)
    return [RayServer(actor.remote(), options, env) for _ in range(replicas)]
