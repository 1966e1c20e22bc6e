"""The launch plan of one build on this machine: gathers the facts that the plan needs, and puts it into words."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, ClassVar

from builders.errors import InputError
from builders.models.backends.advice import explain_misfit, name_gpus
from builders.models.backends.checkpoint import (
    TRANSFORMERS_WEIGHTS,
    VLLM_WEIGHTS,
    Checkpoint,
    check_disk,
    find_checkpoint,
    gigabytes,
)
from builders.models.backends.download import Download
from builders.models.backends.footprint import Choices, Footprint
from builders.models.backends.gpus import GIB, Gpu, visible_gpus
from builders.models.backends.plan import DoesNotFit, Launch, plan_launches
from builders.models.backends.vllm_server import find_vllm, is_cpu_build
from builders.models.settings import ModelSettings, Spec

IN_PROCESS = ("classifier", "transformers")
IN_PROCESS_WORKSPACE = 3 * GIB  # a CUDA context and a batch


class Deployment:
    """Shared by a build's vllm: models, so that one that starts late sees the GPUs as the first one found them."""

    current: ClassVar[list[Deployment]] = []  # of the latest build, which its settings object identifies

    def __init__(self, settings: ModelSettings, neighbours: Sequence[Spec]) -> None:
        self.settings = settings
        self.specs = [spec for spec in dict.fromkeys(neighbours) if spec.backend == "vllm"]
        self.in_process = [spec for spec in dict.fromkeys(neighbours) if spec.backend in IN_PROCESS]
        self.options: dict[str, Any] = {name.replace("-", "_"): value for name, value in settings.engine.items()}
        self.checkpoints: dict[Spec, Checkpoint] = {}
        self.wanted: set[Spec] = set()  # the models that have work to do
        self.leaves_room = True  # for the models in this process
        # An engine measures the free memory as it starts, and another one that is growing would spoil that.
        self.starting = asyncio.Lock()

    @classmethod
    def of(cls, spec: Spec, settings: ModelSettings, neighbours: Sequence[Spec]) -> Deployment:
        """A model that the recipe declares after others were planned gets a plan for the memory that they leave."""
        cls.current = [deployment for deployment in cls.current if deployment.settings is settings]
        planned = {other: deployment for deployment in cls.current for other in deployment.specs}
        if spec in planned:
            return planned[spec]
        cls.current.append(cls(settings, [other for other in neighbours if other not in planned]))
        return cls.current[-1]

    @cached_property
    def choices(self) -> Choices:
        return Choices.read(self.options, self.settings.replicas)

    @cached_property
    def gpus(self) -> list[Gpu]:
        command = find_vllm()
        if command and is_cpu_build(command):
            return []
        return visible_gpus()

    def checkpoint(self, spec: Spec) -> Checkpoint:
        if spec not in self.checkpoints:
            revision = self.options.get("revision")
            self.checkpoints[spec] = find_checkpoint(spec, VLLM_WEIGHTS, revision, self.options.get("download_dir"))
        return self.checkpoints[spec]

    def reserve_disk(self, spec: Spec) -> None:
        """Raises `InputError` if its download does not fit beside those of the models checked before."""
        self.wanted.add(spec)
        check_disk([self.checkpoint(other) for other in self.specs if other in self.wanted])

    async def download(self, spec: Spec) -> None:
        await Download(self.checkpoint(spec)).run()
        self.checkpoints[spec] = replace(self.checkpoint(spec), missing={})

    @cached_property
    def footprints(self) -> dict[Spec, Footprint]:
        """The largest first, so that the widest replicas get neighbouring GPUs from the first on."""
        footprints = {}
        for spec in sorted(self.specs, key=lambda spec: -self.checkpoint(spec).weight_bytes):
            checkpoint = self.checkpoint(spec)
            footprints[spec] = Footprint.read(spec.public, checkpoint.settings("config.json"), checkpoint.weight_bytes)
        return footprints

    @cached_property
    def launches(self) -> dict[Spec, Launch]:
        """Raises `InputError` if the models do not fit. Those in this process can do with the CPU."""
        models = list(self.footprints.values())
        for reserved in (self._in_process_bytes(), 0):
            try:
                launches = plan_launches(models, self.gpus, self.choices, reserved)
                return dict(zip(self.footprints, launches, strict=True))
            except DoesNotFit:
                self.leaves_room = False
        raise InputError(explain_misfit(models, self.gpus, self.choices))

    def _in_process_bytes(self) -> int:
        total = 0
        for spec in self.in_process:
            total += IN_PROCESS_WORKSPACE
            try:
                total += find_checkpoint(spec, TRANSFORMERS_WEIGHTS).weight_bytes
            except InputError:  # its own check will say what is wrong
                continue
        return total

    def context(self, spec: Spec) -> int | None:
        """The context length that the memory allows, by estimate. None if it allows the model's whole context."""
        cache_tokens = self.launches[spec].cache_tokens
        longest = self.footprints[spec].architecture.max_position_embeddings
        if cache_tokens is None or longest is None or longest <= cache_tokens:
            return None
        return round(cache_tokens, -3)

    def describe(self, spec: Spec) -> list[str]:
        launch = self.launches[spec]
        used = [gpu for replica in launch.replicas for gpu in replica]
        if not used:
            return [f"{spec.public}: {_replicas(launch)} on the CPU."]
        places = " | ".join(",".join(gpu.id for gpu in replica) for replica in launch.replicas)
        layout = f"{_replicas(launch)} on {name_gpus(used)} ({places}), tensor-parallel size {launch.tensor_size}"
        return [f"{spec.public}: {layout}.", *(f"  {line}" for line in self._details(spec))]

    def _details(self, spec: Spec) -> list[str]:
        launch = self.launches[spec]
        lines = []
        if launch.cache_tokens is not None:
            weights = gigabytes(self.footprints[spec].loaded_bytes(self.choices))
            tokens = round(launch.cache_tokens, -3)
            lines.append(f"Each replica holds {weights} of weights and a cache of about {tokens:,} tokens.")
        if self.context(spec) and not self.choices.context:
            lines.append(f"The memory shortens the context to about {self.context(spec):,} tokens.")
        if launch.memory_share:
            lines.append(f"It takes {launch.memory_share:.0%} of each GPU's memory.")
        if self.in_process and not self.leaves_room:
            lines.append(f"That leaves no room for {_names(self.in_process)}, which will run on the CPU.")
        elif self.in_process and not self.choices.gpu_memory_utilization:
            lines.append(f"Room is left on a GPU for {_names(self.in_process)}.")
        used = {gpu.id for launch in self.launches.values() for replica in launch.replicas for gpu in replica}
        unused = [gpu.id for gpu in self.gpus if gpu.id not in used]
        if unused:
            lines.append(f"GPUs that vLLM will not use: {', '.join(unused)}.")
        return lines


def _replicas(launch: Launch) -> str:
    if len(launch.replicas) == 1:
        return "1 replica"
    return f"{len(launch.replicas)} replicas"


def _names(specs: Sequence[Spec]) -> str:
    return " and ".join(spec.public for spec in specs)
