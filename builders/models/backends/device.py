"""Where a model in this process runs, beside whatever vLLM holds."""

from typing import Any

from builders.models.backends.gpus import GIB, visible_gpus

WORKSPACE = 2 * GIB  # a CUDA context and a batch


def gpu_with_room(weight_bytes: float) -> str | None:
    """The last GPU that has room, since that is where the launch plan leaves it."""
    import torch

    gpus = visible_gpus()
    for index in reversed(range(torch.cuda.device_count())):
        # Asking torch opens a context, which takes memory from the engine on that GPU.
        if index < len(gpus) and gpus[index].total:
            free = gpus[index].free
        else:
            free, _ = torch.cuda.mem_get_info(index)
        if free > weight_bytes + WORKSPACE:
            return f"cuda:{index}"
    return None


def half_width(device: str) -> Any:
    """bfloat16 has the range of 32 bits, but GPUs before Ampere only emulate it."""
    import torch

    generation, _ = torch.cuda.get_device_capability(device)
    if generation >= 8:
        return torch.bfloat16
    return torch.float16


def whereabouts(model: Any) -> str:
    """As in "cuda:7 (NVIDIA H200), in bfloat16"."""
    import torch

    place = str(model.device)
    if model.device.type == "cpu":
        place = "the CPU"
    elif model.device.type == "cuda":
        place += f" ({torch.cuda.get_device_name(model.device)})"
    return f"{place}, in {str(model.dtype).removeprefix('torch.')}"
