"""Chooses vLLM's reasoning parser. Without one, a grammar applies from the first token and a model cannot think.

A parser on a model that does not think is worse: the grammar never applies, and the answer is taken for reasoning.
So the choice rests on what the model's chat template does.
"""

from pathlib import Path
from typing import Any

from builders.models.backends.checkpoint import Checkpoint
from builders.text import read_text

OPEN = "<think>"
CLOSE = "</think>"
BY_OWN_MARK = {"<|channel>": "gemma4", "<seed:think>": "seed_oss"}  # vLLM itself sees to gpt-oss
DEEPSEEK_TURN = "<｜Assistant｜>"


def find_parser(checkpoint: Checkpoint, own_template: str | None) -> str | None:
    """`own_template` is vLLM's `chat_template` option: a file, or the template itself."""
    template = own_template or _template_of(checkpoint)
    if own_template and "{" not in own_template:
        template = read_text(Path(own_template))
    vocabulary = checkpoint.text("tokenizer.json") or checkpoint.text("tokenizer_config.json")
    family = checkpoint.settings("config.json").get("model_type", "")
    return choose_parser(template, family, closes_in_one_token=f'"{CLOSE}"' in vocabulary)


def choose_parser(template: str, family: str, closes_in_one_token: bool) -> str | None:
    for mark, parser in BY_OWN_MARK.items():
        if mark in template:
            return parser
    if OPEN not in template and CLOSE not in template:
        return None
    usual = _prompt(template)
    if not closes_in_one_token:  # the other parsers wait for that token
        return "olmo3" if family == "olmo3" and usual.endswith(OPEN) else None
    if not usual.endswith(CLOSE) and _prompt(template, enable_thinking=False).endswith(CLOSE):
        return "qwen3"  # thinks unless a request says not to
    if usual.endswith(OPEN):
        return "deepseek_r1"  # always thinks
    if usual != _prompt(template, enable_thinking=True, thinking=True):
        return "deepseek_v3"  # thinks when a request says so
    if usual.endswith(DEEPSEEK_TURN):
        return "deepseek_r1"  # R1's later templates leave the opening tag to the model; V3's have no tags at all
    return None


def _template_of(checkpoint: Checkpoint) -> str:
    template = checkpoint.text("chat_template.jinja")
    template = template or checkpoint.settings("tokenizer_config.json").get("chat_template") or ""
    if isinstance(template, list):
        return next((entry["template"] for entry in template if entry["name"] == "default"), "")
    return template


def _prompt(template: str, **switches: Any) -> str:
    """A one-turn chat as the model would see it. Empty if the template cannot render one."""
    from jinja2 import TemplateError
    from transformers.utils.chat_template_utils import render_jinja_template

    chat = [{"role": "user", "content": "Hello"}]
    try:
        prompts, _ = render_jinja_template(
            [chat], chat_template=template, add_generation_prompt=True, bos_token="", eos_token="", **switches
        )
    except TemplateError, TypeError:
        return ""
    return prompts[0].rstrip()
