"""The launch plan, as a function of configs and GPUs."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from builders.errors import InputError
from builders.models.backends.advice import explain_misfit
from builders.models.backends.footprint import Choices, Footprint
from builders.models.backends.gpus import GIB
from builders.models.backends.plan import DoesNotFit, plan_launches
from tests.models.machines import H100, H200, LLAMA_70B, QWEN_7B, QWEN_32B, QWEN_72B, R1T2, RTX4090, SMOL_360M, gpus

CLASSIFIER = 9 * GIB // 2


def footprints(*models):
    return [Footprint.read("vllm:model", config, size) for config, size in models]


def plan(model, cards, reserved=0, **choices):
    return plan_launches(footprints(model), cards, Choices(**choices), reserved)[0]


def places(launch):
    return ["".join(gpu.id for gpu in replica) for replica in launch.replicas]


@pytest.mark.parametrize(
    ("model", "layouts"),
    [  # on 1, 2, 4 and 8 H100s and on 8 H200s: replicas and tensor-parallel size
        (SMOL_360M, [(1, 1), (2, 1), (4, 1), (8, 1), (8, 1)]),
        (QWEN_7B, [(1, 1), (2, 1), (4, 1), (8, 1), (8, 1)]),
        (QWEN_32B, [(1, 1), (1, 2), (2, 2), (4, 2), (8, 1)]),
        (QWEN_72B, [None, (1, 2), (1, 4), (2, 4), (4, 2)]),
        (R1T2, [None, None, None, None, (1, 8)]),
    ],
)
@pytest.mark.parametrize("reserved", [0, CLASSIFIER])
def test_layouts_on_the_usual_machines(model, layouts, reserved):
    machines = [gpus(H100, 1), gpus(H100, 2), gpus(H100, 4), gpus(H100, 8), gpus(H200, 8)]
    for cards, expected in zip(machines, layouts, strict=True):
        if expected is None:
            with pytest.raises(DoesNotFit):
                plan(model, cards, reserved)
        else:
            launch = plan(model, cards, reserved)
            assert (len(launch.replicas), launch.tensor_size) == expected


def test_the_cache_for_a_token_follows_the_kind_of_attention():
    def token_bytes(config, gpu_count, **choices):
        return Footprint.read("", config, 0).token_bytes_per_gpu(gpu_count, Choices(**choices))

    assert 32_768 * token_bytes(QWEN_72B[0], 2) == 5 * GIB
    assert token_bytes(QWEN_72B[0], 2, kv_cache_dtype="fp8") == token_bytes(QWEN_72B[0], 4)
    assert token_bytes(QWEN_72B[0], 16) == token_bytes(QWEN_72B[0], 8)  # eight heads, copied
    assert token_bytes(R1T2[0], 8) == token_bytes(R1T2[0], 1) == 61 * 576 * 2
    # Nested, with its heads left to the family's defaults, and five of six layers sliding.
    gemma = {"model_type": "gemma3", "text_config": {"num_hidden_layers": 12}}
    assert token_bytes(gemma, 1) == 2 * 2 * 4 * 256 * 2
    assert token_bytes(QWEN_72B[0] | {"model_type": "its-own"}, 2) == token_bytes(QWEN_72B[0], 2)


def test_a_model_alone_on_idle_gpus_gets_all_their_memory_and_otherwise_leaves_room():
    assert plan(QWEN_7B, gpus(H100, 1)).memory_share is None
    cards = gpus(H200, 8)
    share = plan(R1T2, cards, CLASSIFIER).memory_share
    assert 0.94 < share < (cards[-1].free - CLASSIFIER) / cards[-1].total
    assert plan(R1T2, cards, 3 * GIB).memory_share < 0.97
    assert plan(QWEN_72B, gpus(H100, 3), CLASSIFIER).memory_share is None  # the classifier has the third


def test_a_long_context_is_shortened_or_refused():
    assert 50_000 < plan(LLAMA_70B, gpus(H100, 2)).cache_tokens < 70_000
    with pytest.raises(DoesNotFit):
        plan(LLAMA_70B, gpus(H100, 2), max_model_len=131_072)


def test_the_users_choices_stand():
    assert places(plan(QWEN_7B, gpus(H100, 8), tensor_parallel_size=4)) == ["0123", "4567"]
    assert places(plan(QWEN_7B, gpus(H100, 8), replicas=3)) == ["0", "1", "2"]
    assert places(plan(QWEN_72B, gpus(H100, 8), replicas=4)) == ["01", "23", "45", "67"]
    assert places(plan(QWEN_72B, gpus(H100, 3), pipeline_parallel_size=3)) == ["012"]
    assert plan(QWEN_7B, gpus(H100, 1), CLASSIFIER, gpu_memory_utilization=0.5).memory_share == 0.5
    assert places(plan(QWEN_72B, gpus(H100, 1), cpu_offload_gb=80)) == ["0"]
    old_example = {"tensor_parallel_size": 2, "quantization": "fp8", "gpu_memory_utilization": 0.92}
    assert places(plan(QWEN_72B, gpus(H100, 2), max_model_len=16_384, **old_example)) == ["01"]


def test_impossible_choices_are_named():
    with pytest.raises(InputError, match=r"28 attention heads.*one of: 1, 2, 4\."):
        plan(QWEN_7B, gpus(H100, 8), tensor_parallel_size=8)
    with pytest.raises(InputError, match="multiply to 6 GPUs; this machine shows 4"):
        plan(QWEN_7B, gpus(H100, 4), tensor_parallel_size=2, replicas=3)
    with pytest.raises(InputError, match="tensor_parallel_size"):
        Choices.read({"tensor_parallel_size": "two"}, None)


def test_a_gpu_that_another_program_fills_is_passed_over_unless_it_is_needed():
    cards = gpus(H100, 4)
    cards[1] = replace(cards[1], free=50 * GIB)
    assert places(plan(QWEN_7B, cards)) == ["0", "2", "3"]
    launch = plan((QWEN_72B[0], 170 * 10**9), cards)
    assert places(launch) == ["0123"] and launch.memory_share * cards[1].total < cards[1].free


def test_two_models_get_gpus_of_their_own_where_there_are_enough():
    large, small = plan_launches(footprints(QWEN_72B, QWEN_7B), gpus(H100, 8), Choices(), 0)
    assert (places(large), places(small)) == (["0123"], ["4", "5", "6", "7"])
    large, small = plan_launches(footprints(QWEN_72B, QWEN_7B), gpus(H100, 4), Choices(), 0)
    assert places(large) == places(small) == ["0123"]
    assert large.memory_share > 4 * small.memory_share and large.memory_share + small.memory_share < 1


def test_gpus_of_unknown_memory_and_the_cpu_are_not_refused():
    unknown = [replace(gpu, total=0, free=0) for gpu in gpus(H100, 8)]
    assert places(plan(QWEN_7B, unknown)) == ["0123", "4567"]
    assert places(plan(QWEN_7B, [], replicas=2)) == ["", ""]


def test_a_refusal_names_only_what_would_fit():
    def remedies(model, cards, **choices):
        return explain_misfit(footprints(model), cards, Choices(**choices)).partition("What would fit:")[2]

    assert "2 × NVIDIA H100" in remedies(QWEN_72B, gpus(H100, 1))
    assert "fp8" not in remedies(QWEN_72B, gpus(RTX4090, 2)) + remedies(R1T2, gpus(H100, 8))
    assert "quantization=fp8_per_tensor" in remedies(QWEN_32B, gpus(RTX4090, 2))
    assert "without --engine max_model_len" in remedies(LLAMA_70B, gpus(H100, 2), max_model_len=131_072)
    assert "without --replicas" in remedies(QWEN_72B, gpus(H100, 2), replicas=2)
    assert "other programs" in remedies(QWEN_7B, [replace(gpus(H100, 1)[0], free=GIB)])


ALL = footprints(SMOL_360M, QWEN_7B, QWEN_32B, QWEN_72B, R1T2)


@given(
    st.lists(st.sampled_from(ALL), min_size=1, max_size=3),
    st.sampled_from([H100, H200, RTX4090]),
    st.lists(st.sampled_from([1, 1, 1, 0.95, 0.5, 0.01]), min_size=1, max_size=8),
    st.sampled_from([0, 3 * GIB, CLASSIFIER]),
)
def test_no_plan_breaks_the_heads_or_gives_out_memory_twice(models, kind, free_shares, reserved):
    idle = gpus(kind, len(free_shares))
    cards = [replace(gpu, free=int(gpu.free * share)) for gpu, share in zip(idle, free_shares, strict=True)]
    try:
        launches = plan_launches(models, cards, Choices(), reserved)
    except DoesNotFit:
        return
    left = {gpu.id: gpu.free for gpu in cards}
    for model, launch in zip(models, launches, strict=True):
        assert model.architecture.num_attention_heads % launch.tensor_size == 0
        for replica in launch.replicas:
            assert len(replica) == launch.tensor_size
            for gpu in replica:
                taken = launch.memory_share * gpu.total if launch.memory_share else cards[int(gpu.id)].free
                assert taken > model.file_bytes / launch.tensor_size
                left[gpu.id] -= taken
    assert min(left.values()) >= 0 and max(left.values()) >= reserved
