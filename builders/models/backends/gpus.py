"""The GPUs that this process may use, read from the driver's tools so that no CUDA context is opened."""

import os
import shutil
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

MIB = 1 << 20
GIB = 1 << 30
NVIDIA_QUERY = ["--query-gpu=index,uuid,name,memory.total,memory.free", "--format=csv,noheader,nounits"]
NVIDIA_FIELDS = 5


@dataclass(frozen=True)
class Gpu:
    """One GPU. Memory is in bytes, and 0 where the driver does not state it (a MIG slice, unified memory)."""

    id: str  # as CUDA_VISIBLE_DEVICES names it
    name: str
    total: int
    free: int
    uuid: str = ""


def visible_gpus() -> list[Gpu]:
    """In the order in which CUDA numbers them."""
    installed = _nvidia_gpus() or _amd_gpus()
    chosen = os.environ.get("CUDA_VISIBLE_DEVICES")
    if chosen is None or not installed:
        return installed
    visible = []
    for name in chosen.split(","):
        gpu = _find(name.strip(), installed)
        if gpu is None:  # CUDA too reads no further than the first name that it does not know
            break
        visible.append(gpu)
    return visible


def _find(name: str, installed: list[Gpu]) -> Gpu | None:
    if name.startswith("MIG-"):
        return Gpu(name, "MIG slice", total=0, free=0)
    for gpu in installed:
        is_its_uuid = name.startswith("GPU-") and gpu.uuid.startswith(name)
        if name == gpu.id or is_its_uuid:
            return replace(gpu, id=name)
    return None


def _nvidia_gpus() -> list[Gpu]:
    if not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(["nvidia-smi", *NVIDIA_QUERY], capture_output=True, text=True, check=False)
    gpus = []
    for line in listing.stdout.splitlines():
        fields = [field.strip() for field in line.split(",")]
        if len(fields) == NVIDIA_FIELDS and fields[0].isdecimal():  # other lines are the driver's complaints
            index, uuid, name, total, free = fields
            gpus.append(Gpu(index, name, total=_bytes(total), free=_bytes(free), uuid=uuid))
    return gpus


def _bytes(mebibytes: str) -> int:
    if not mebibytes.isdecimal():  # "[N/A]"
        return 0
    return int(mebibytes) * MIB


def _amd_gpus() -> list[Gpu]:
    if not Path("/dev/kfd").exists():
        return []
    gpus = []
    for index, path in enumerate(sorted(Path("/sys/class/drm").glob("renderD*/device/mem_info_vram_total"))):
        total = int(path.read_text())
        used = int(path.with_name("mem_info_vram_used").read_text())
        gpus.append(Gpu(str(index), "AMD GPU", total=total, free=total - used))
    return gpus
