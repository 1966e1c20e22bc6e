"""How much GPU memory a model takes under vLLM, worked out from its config. Knows nothing of the GPUs."""

from dataclasses import dataclass
from typing import Any, Self

import msgspec

from builders.errors import InputError
from builders.models.settings import Count

FULL_WIDTH = ("float32", "float")
# Of 16-bit weights, when vLLM quantizes them while loading. Embeddings and scales stay wide.
EIGHT_BIT_SHARE = 0.52
FOUR_BIT_SHARE = 0.28
CACHING_LAYERS = ("full_attention", "attention")  # sliding and recurrent layers do not grow with the context


class Choices(msgspec.Struct, frozen=True):
    """What the user has settled, by vLLM's names. None leaves it to the plan."""

    replicas: Count | None = None
    tensor_parallel_size: Count | None = None
    pipeline_parallel_size: Count = 1
    data_parallel_size: Count = 1
    enable_expert_parallel: bool = False
    gpu_memory_utilization: float | None = None
    max_model_len: int | str | None = None  # vLLM also takes "auto", -1 and "32k"
    quantization: str | None = None
    dtype: str = "auto"
    kv_cache_dtype: str = "auto"
    cpu_offload_gb: float = 0

    @classmethod
    def read(cls, options: dict[str, Any], replicas: int | None) -> Self:
        try:
            return msgspec.convert(options | {"replicas": replicas}, cls, strict=False)
        except msgspec.ValidationError as error:
            raise InputError(f"--engine: {error}") from None

    @property
    def context(self) -> int | None:
        """The context length, if it is given as a number."""
        if str(self.max_model_len).isdecimal():
            return int(str(self.max_model_len))
        return None

    @property
    def groups(self) -> int:
        """How many tensor-parallel groups make up one replica."""
        return self.pipeline_parallel_size * self.data_parallel_size


class Architecture(msgspec.Struct, frozen=True):
    """The part of a language model's config that decides its size. None where the config does not say."""

    num_hidden_layers: int | None = None
    num_attention_heads: int | None = None
    num_key_value_heads: int | None = None
    hidden_size: int | None = None
    head_dim: int | None = None
    kv_lora_rank: int | None = None  # latent attention, as in DeepSeek's models
    qk_rope_head_dim: int | None = None
    layer_types: list[str] | None = None
    max_position_embeddings: int | None = None

    @classmethod
    def read(cls, config: dict[str, Any]) -> Self:
        """A config may leave out its family's defaults or name its fields otherwise; transformers knows both."""
        from transformers import CONFIG_MAPPING, PreTrainedConfig

        family = PreTrainedConfig
        if config.get("model_type") in CONFIG_MAPPING:
            family = CONFIG_MAPPING[config["model_type"]]
        return msgspec.convert(family.from_dict(dict(config)).get_text_config(), cls, from_attributes=True)

    @property
    def cache_heads(self) -> int:
        return self.num_key_value_heads or self.num_attention_heads or 1

    def splits_over(self, gpus: int) -> bool:
        """Whether vLLM takes this tensor-parallel size. It divides the key-value heads or copies them."""
        heads = self.num_attention_heads or gpus
        return heads % gpus == 0 and (self.cache_heads % gpus == 0 or gpus % self.cache_heads == 0)

    def cached_numbers(self, gpus: int) -> int:
        """How many numbers each GPU of a tensor-parallel group keeps for one token."""
        layers = self.num_hidden_layers or 0
        if self.layer_types:
            layers = len([kind for kind in self.layer_types if kind in CACHING_LAYERS])
        if self.kv_lora_rank:  # every GPU holds the whole of a latent cache
            return layers * (self.kv_lora_rank + (self.qk_rope_head_dim or 0))
        head_size = self.head_dim or (self.hidden_size or 0) // (self.num_attention_heads or 1)
        keys = layers * max(1, self.cache_heads // gpus) * head_size
        return 2 * keys  # and as many values


@dataclass(frozen=True)
class Footprint:
    """A model as the launch plan sees it."""

    name: str
    architecture: Architecture
    file_bytes: int
    is_full_width: bool = False  # its files hold 32-bit weights
    is_quantized: bool = False  # its files are quantized already

    @classmethod
    def read(cls, name: str, config: dict[str, Any], file_bytes: int) -> Self:
        try:
            architecture = Architecture.read(config)
        except Exception:  # vLLM has config classes of its own, and may serve what transformers refuses
            architecture = Architecture()
        stored_as = config.get("dtype") or config.get("torch_dtype")
        is_quantized = bool(config.get("quantization_config"))
        return cls(name, architecture, file_bytes, is_full_width=stored_as in FULL_WIDTH, is_quantized=is_quantized)

    def loaded_bytes(self, choices: Choices) -> float:
        """The weights of one whole copy, in memory."""
        if self.is_quantized:
            return self.file_bytes
        in_16_bits = float(self.file_bytes)
        if self.is_full_width:
            in_16_bits /= 2
        if choices.quantization and "8" in choices.quantization:
            return in_16_bits * EIGHT_BIT_SHARE
        if choices.quantization:
            return in_16_bits * FOUR_BIT_SHARE
        if choices.dtype in FULL_WIDTH:
            return in_16_bits * 2
        return in_16_bits

    def weights_per_gpu(self, tensor_size: int, choices: Choices) -> float:
        parts = tensor_size * choices.pipeline_parallel_size
        if choices.enable_expert_parallel:
            parts *= choices.data_parallel_size
        offloaded = choices.cpu_offload_gb * (1 << 30)
        return max(0, self.loaded_bytes(choices) / parts - offloaded)

    def token_bytes_per_gpu(self, tensor_size: int, choices: Choices) -> float:
        """The cache for one token. Never 0, so that memory can be divided by it."""
        number_bytes = 2.0
        if "8" in choices.kv_cache_dtype:
            number_bytes = 1
        elif "4" in choices.kv_cache_dtype:
            number_bytes = 0.5
        elif choices.dtype in FULL_WIDTH:
            number_bytes = 4
        numbers = self.architecture.cached_numbers(tensor_size) / choices.pipeline_parallel_size
        return max(1, numbers * number_bytes)
