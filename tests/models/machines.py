"""Published model configs, GPUs, and stand-ins for `nvidia-smi` and `vllm`."""

import json
import os
import sys
from pathlib import Path

from builders.models.backends.gpus import MIB, Gpu

# Name, total and free MiB, as nvidia-smi shows an idle one.
H100 = ("NVIDIA H100 80GB HBM3", 81_559, 81_000)
H200 = ("NVIDIA H200", 143_771, 143_150)
RTX4090 = ("NVIDIA GeForce RTX 4090", 24_564, 24_200)


def dense(family, layers, heads, cache_heads, hidden, context):
    sizes = {"num_hidden_layers": layers, "num_attention_heads": heads, "num_key_value_heads": cache_heads}
    return {"model_type": family, "hidden_size": hidden, "max_position_embeddings": context, **sizes}


# A config, and the bytes of its weights.
SMOL_360M = dense("llama", 32, 15, 5, 960, 8192), 724 * 10**6
QWEN_7B = dense("qwen2", 28, 28, 4, 3584, 32_768), 15_230 * 10**6
QWEN_32B = dense("qwen2", 64, 40, 8, 5120, 32_768), 65_530 * 10**6
QWEN_72B = dense("qwen2", 80, 64, 8, 8192, 32_768), 145_410 * 10**6
LLAMA_70B = dense("llama", 80, 64, 8, 8192, 131_072), 141_110 * 10**6
LATENT_FP8 = {"kv_lora_rank": 512, "qk_rope_head_dim": 64, "quantization_config": {"quant_method": "fp8"}}
R1T2 = dense("deepseek_v3", 61, 128, 128, 7168, 163_840) | LATENT_FP8, 688_600 * 10**6

# Writes down how it was started, and passes its connections on to the test's model server.
VLLM = """
import asyncio, json, os, sys

model, *words = sys.argv[2:]
flags = dict(word.removeprefix("--").partition("=")[::2] for word in words)
start = {"model": model, "flags": flags, "gpus": os.environ.get("CUDA_VISIBLE_DEVICES")}
with open(RECORD, "a") as record:
    record.write(json.dumps(start) + "\\n")

async def copy(reader, writer):
    while data := await reader.read(1 << 16):
        if data.startswith(b"POST"):
            open(f"{os.path.dirname(RECORD)}/asked-{flags['port']}", "w").close()
        writer.write(data)
    writer.close()

async def connect(reader, writer):
    far_reader, far_writer = await asyncio.open_connection("127.0.0.1", UPSTREAM)
    await asyncio.gather(copy(reader, far_writer), copy(far_reader, writer))

async def main():
    await (await asyncio.start_server(connect, flags["host"], int(flags["port"]))).serve_forever()

asyncio.run(main())
"""


def gpus(kind, count):
    name, total, free = kind
    return [Gpu(str(index), name, total * MIB, free * MIB) for index in range(count)]


def model_folder(name, model, **files):
    """The weights are a sparse file, which takes no room."""
    config, size = model
    folder = Path(name)
    folder.mkdir(parents=True)
    for stem, contents in {"config": config, **files}.items():
        (folder / f"{stem}.json").write_text(json.dumps(contents))
    with (folder / "model.safetensors").open("wb") as file:
        file.truncate(size)
    return f"vllm:{name}"


class Machine:
    """Puts the stand-ins on the PATH."""

    def __init__(self, monkeypatch, server):
        self.folder = Path("bin").absolute()
        self.folder.mkdir()
        self.record = self.folder / "starts.jsonl"
        self.record.touch()
        server.models = [{"id": "any", "max_model_len": 32_768}]
        port = server.address.rpartition(":")[2]
        self.install("vllm", f"RECORD = {str(self.record)!r}\nUPSTREAM = {port}\n{VLLM}")
        self.fit(H100, 0)
        monkeypatch.setenv("PATH", f"{self.folder}{os.pathsep}{os.environ['PATH']}")
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    def install(self, name, code):
        (self.folder / name).write_text(f"#!{sys.executable}\n{code}")
        (self.folder / name).chmod(0o755)

    def fit(self, kind, count):
        """A GPU shows as full once an engine has started on it."""
        name, total, free = kind
        code = f"""
import json
taken = [gpu for line in open({str(self.record)!r}) for gpu in json.loads(line)["gpus"].split(",")]
for index in map(str, range({count})):
    print(index, f"GPU-{{index * 8}}", {name!r}, {total!r}, 500 if index in taken else {free!r}, sep=", ")
"""
        self.install("nvidia-smi", code)

    def starts(self):
        return sorted(map(json.loads, self.record.read_text().splitlines()), key=lambda start: start["gpus"])
