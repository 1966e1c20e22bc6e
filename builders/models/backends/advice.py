"""Says why models do not fit the GPUs, and what would. Every remedy is tried on the plan first."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from msgspec import structs

from builders.errors import InputError
from builders.models.backends.checkpoint import gigabytes
from builders.models.backends.footprint import Choices, Footprint
from builders.models.backends.gpus import Gpu
from builders.models.backends.plan import DoesNotFit, plan_launches

MOST_GPUS = 16
MOST_IN_A_MACHINE = 8
LAYOUT = {  # the user's choices that can keep a model from fitting, and their flags
    "replicas": "--replicas",
    "tensor_parallel_size": "--engine tensor_parallel_size",
    "gpu_memory_utilization": "--engine gpu_memory_utilization",
    "max_model_len": "--engine max_model_len",
}


def name_gpus(gpus: Sequence[Gpu]) -> str:
    counts = Counter(gpu.name for gpu in gpus)
    return " and ".join(f"{count} × {name}" for name, count in counts.items())


def explain_misfit(models: Sequence[Footprint], gpus: Sequence[Gpu], choices: Choices) -> str:
    names = " and ".join(model.name for model in models)
    weights = sum(model.loaded_bytes(choices) for model in models)
    free = sum(gpu.free for gpu in gpus)
    lines = [
        f"Too little GPU memory for {names} on {name_gpus(gpus)}: {gigabytes(free)} are free, "
        f"the weights take {gigabytes(weights)}, and the engine and its cache need room beside them.",
        "What would fit:",
    ]
    lines += [f"  {remedy}" for remedy in _remedies(models, gpus, choices)]
    return "\n".join(lines)


def _fits(models: Sequence[Footprint], gpus: Sequence[Gpu], choices: Choices) -> bool:
    try:
        plan_launches(models, gpus, choices, reserved=0)
    except DoesNotFit, InputError:
        return False
    return True


def _remedies(models: Sequence[Footprint], gpus: Sequence[Gpu], choices: Choices) -> Iterator[str]:
    idle = [replace(gpu, free=gpu.total) for gpu in gpus]
    if _fits(models, idle, choices):
        yield "these GPUs, once the other programs on them have ended (see nvidia-smi)"
    for name, flag in LAYOUT.items():
        if getattr(choices, name) and _fits(models, gpus, structs.replace(choices, **{name: None})):
            yield f"the same without {flag}"
    if not choices.quantization and _fits(models, gpus, structs.replace(choices, quantization="fp8_per_tensor")):
        yield "8-bit weights, which change the replies a little: --engine quantization=fp8_per_tensor"
    for count in range(len(gpus) + 1, MOST_GPUS + 1):
        if _fits(models, [idle[0]] * count, Choices(quantization=choices.quantization)):
            where = " (over several machines: --ray)" if count > MOST_IN_A_MACHINE else ""
            yield f"{count} × {idle[0].name}{where}"
            break
    yield "a smaller or quantized model, or one that is served elsewhere: openai:MODEL@http://HOST:8000/v1"
