"""Divides the GPUs among a build's vLLM models and their replicas. Pure: it reads no file and starts nothing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from builders.errors import InputError
from builders.models.backends.footprint import Choices, Footprint
from builders.models.backends.gpus import GIB, Gpu

CUDA_CONTEXT = 1 * GIB
# What an engine takes beside weights and cache. vLLM runs larger batches on larger GPUs.
ENGINE_BYTES = GIB // 2
ENGINE_SHARE = 0.03
WANTED_CACHE = 128_000  # tokens: 64 requests of 2,000. With less, a replica is worth spreading over more GPUs.
LEAST_CONTEXT = 4096
EQUAL_ENOUGH = 0.9  # a GPU with less than this of the best one's free memory would hold its replica back
DRIVER_BYTES = 1 * GIB  # the most that is taken on an idle GPU
UNMEASURED_SHARE = 0.9  # of a GPU's memory, for all engines, when something else needs room and sizes are unknown
TENSOR_SIZES = (1, 2, 4, 8, 16)


@dataclass(frozen=True)
class Launch:
    """How one model is served."""

    replicas: list[list[Gpu]]  # the GPUs of each
    tensor_size: int
    memory_share: float | None  # of each GPU; None leaves all of it to vLLM
    cache_tokens: int | None  # for each replica, by estimate; None if the GPUs' memory is unknown


class DoesNotFit(Exception):
    """The GPUs have too little memory."""


def plan_launches(models: Sequence[Footprint], gpus: Sequence[Gpu], choices: Choices, reserved: int) -> list[Launch]:
    """A launch for each model, leaving `reserved` bytes of one GPU to models that run outside vLLM.

    Raises `InputError` for choices that no amount of memory would allow, and otherwise `DoesNotFit`.
    """
    _check_choices(models, len(gpus), choices)
    if not gpus or not all(gpu.total for gpu in gpus):
        return [_unmeasured(model, gpus, choices, len(models), reserved) for model in models]
    most_free = max(gpu.free for gpu in gpus)
    best = [gpu for gpu in gpus if gpu.free >= EQUAL_ENOUGH * most_free]
    if _least_gpus(choices) <= len(best) < len(gpus):
        try:
            return _divide(models, best, choices, reserved)
        except DoesNotFit:
            pass
    return _divide(models, gpus, choices, reserved)


def _least_gpus(choices: Choices) -> int:
    return (choices.replicas or 1) * (choices.tensor_parallel_size or 1) * choices.groups


def _check_choices(models: Sequence[Footprint], gpu_count: int, choices: Choices) -> None:
    if 0 < gpu_count < _least_gpus(choices):
        raise InputError(
            f"--replicas and the parallel sizes in --engine multiply to {_least_gpus(choices)} GPUs; "
            f"this machine shows {gpu_count}."
        )
    size = choices.tensor_parallel_size
    for model in models:
        heads = model.architecture.num_attention_heads
        if size and heads and heads % size:
            sizes = ", ".join(str(size) for size in TENSOR_SIZES if model.architecture.splits_over(size))
            raise InputError(
                f"--engine tensor_parallel_size={size} does not divide the {heads} attention heads of {model.name}. "
                f"Leave it out, or take one of: {sizes}."
            )


def _tensor_sizes(model: Footprint, gpu_count: int, choices: Choices) -> list[int]:
    """Those that the model and the number of GPUs allow, from the smallest."""
    if choices.tensor_parallel_size:
        return [choices.tensor_parallel_size]
    most = max(1, gpu_count // _least_gpus(choices))
    return [size for size in TENSOR_SIZES if size <= most and model.architecture.splits_over(size)]


def _cut(gpus: Sequence[Gpu], tensor_size: int, choices: Choices) -> list[list[Gpu]]:
    """The GPUs of each replica. Unless the user says how many, there are as many as fit."""
    width = tensor_size * choices.groups
    count = choices.replicas or max(1, len(gpus) // width)
    return [list(gpus[index * width : (index + 1) * width]) for index in range(count)]


def _unmeasured(model: Footprint, gpus: Sequence[Gpu], choices: Choices, sharing: int, reserved: int) -> Launch:
    """On a CPU, or on GPUs of unknown memory, where the widest spread is the safest."""
    size = _tensor_sizes(model, len(gpus), choices)[-1]
    share = None
    if sharing > 1 or (reserved and gpus):
        share = round(UNMEASURED_SHARE / sharing, 2)
    return Launch(_cut(gpus, size, choices), size, choices.gpu_memory_utilization or share, cache_tokens=None)


def _divide(models: Sequence[Footprint], gpus: Sequence[Gpu], choices: Choices, reserved: int) -> list[Launch]:
    """Each model gets GPUs of its own if there are enough. Otherwise all are spread over the same ones."""
    last = replace(gpus[-1], free=gpus[-1].free - reserved)
    gpus = [*gpus[:-1], last]
    sizes = [_needed_size(model, gpus, choices) for model in models]
    widths = [size * choices.groups for size in sizes]
    if sum(widths) * (choices.replicas or 1) > len(gpus):
        widest = [_tensor_sizes(model, len(gpus), choices)[-1] for model in models]
        return _fill(models, widest, gpus, choices)
    launches = []
    for model, size, count in zip(models, sizes, _gpu_counts(widths, len(gpus), choices.replicas), strict=True):
        launches += _fill([model], [size], gpus[:count], choices)
        gpus = gpus[count:]
    return launches


def _needed_size(model: Footprint, gpus: Sequence[Gpu], choices: Choices) -> int:
    """The smallest tensor-parallel size that leaves cache for a good batch, or else the largest."""
    wanted = max(WANTED_CACHE, choices.context or 0)
    sizes = _tensor_sizes(model, len(gpus), choices)
    for size in sizes:
        spare = _room(gpus, choices) - model.weights_per_gpu(size, choices) - _engine_bytes(gpus)
        if spare >= wanted * model.token_bytes_per_gpu(size, choices):
            return size
    return sizes[-1]


def _gpu_counts(widths: list[int], gpu_count: int, replicas: int | None) -> list[int]:
    """How many GPUs each model gets. Spare ones go to the models in turn, a replica at a time."""
    counts = [width * (replicas or 1) for width in widths]
    while replicas is None and sum(counts) + min(widths) <= gpu_count:
        for index, width in enumerate(widths):
            if sum(counts) + width <= gpu_count:
                counts[index] += width
    return counts


def _room(gpus: Sequence[Gpu], choices: Choices, engines: int = 1) -> float:
    """The bytes that the engines may take on each of these GPUs."""
    if choices.gpu_memory_utilization:
        return min(min(gpu.free, engines * choices.gpu_memory_utilization * gpu.total) for gpu in gpus)
    return min(gpu.free for gpu in gpus) - engines * CUDA_CONTEXT


def _engine_bytes(gpus: Sequence[Gpu]) -> float:
    return ENGINE_BYTES + ENGINE_SHARE * min(gpu.total for gpu in gpus)


def _fill(models: Sequence[Footprint], sizes: list[int], gpus: Sequence[Gpu], choices: Choices) -> list[Launch]:
    """Put all these models on all these GPUs, with cache for equally many tokens."""
    if len(models) * (choices.gpu_memory_utilization or 0) > 1:
        raise DoesNotFit
    room = _room(gpus, choices, engines=len(models))
    weights = [model.weights_per_gpu(size, choices) for model, size in zip(models, sizes, strict=True)]
    token_bytes = [model.token_bytes_per_gpu(size, choices) for model, size in zip(models, sizes, strict=True)]
    beside_weights = room - sum(weights)
    for_cache = beside_weights - len(models) * _engine_bytes(gpus)
    # The engine's own needs are an estimate, which must not overrule a user who has laid the model out.
    available = beside_weights if choices.tensor_parallel_size else for_cache
    if available < (choices.context or LEAST_CONTEXT) * sum(token_bytes):
        raise DoesNotFit
    tokens = max(0, int(for_cache / sum(token_bytes)))

    has_them_alone = len(models) == 1 and all(gpu.total - gpu.free <= DRIVER_BYTES for gpu in gpus)
    launches = []
    for size, weight, per_token in zip(sizes, weights, token_bytes, strict=True):
        share = choices.gpu_memory_utilization
        if not share and not has_them_alone:
            part = (weight + _engine_bytes(gpus) + for_cache * per_token / sum(token_bytes)) / room
            share = part * min(_room([gpu], choices, engines=len(models)) / gpu.total for gpu in gpus)
            share = math.floor(1000 * share) / 1000
        launches.append(Launch(_cut(gpus, size, choices), size, share, tokens))
    return launches
