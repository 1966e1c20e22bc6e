"""The choice of vLLM's reasoning parser, on the real chat templates that TRL ships."""

from importlib.util import find_spec
from pathlib import Path

import pytest

from builders.models.backends.reasoning_parser import choose_parser

TEMPLATES = Path(find_spec("trl").origin).with_name("chat_templates")
EXPECTED = {
    None: "qwen2_5 llama3_1 smollm2 gemma3 qwen3_instruct_2507 qwen3_instruct_2507_v2 deepseekv3_v3 lfm2_2_5 gptoss",
    "qwen3": "qwen3 qwen3_5_think smollm3 glm4moe nemotron_3_nano",
    "deepseek_r1": "deepseek_r1_distill deepseek_r1_distill_v2 deepseekv3_v2 qwen3_thinking_2507",
    "deepseek_v3": "qwen3_5_nothink deepseekv3_v5",
    "gemma4": "gemma4",
}


def template(name):
    return (TEMPLATES / f"{name}.jinja").read_text()


@pytest.mark.parametrize(("name", "parser"), [(name, it) for it, names in EXPECTED.items() for name in names.split()])
def test_only_a_model_that_can_think_gets_a_parser(name, parser):
    assert choose_parser(template(name), "any", closes_in_one_token=True) == parser


def test_no_parser_waits_for_a_token_that_the_model_lacks():
    assert choose_parser(template("olmo3_think"), "olmo3", closes_in_one_token=False) == "olmo3"
    assert choose_parser(template("deepseek_r1_distill"), "llama", closes_in_one_token=False) is None


def test_a_broken_template_is_left_for_vllm_to_report():
    assert choose_parser("<think>{% if", "any", closes_in_one_token=True) is None
