import re

import pytest
from transformers import AutoTokenizer

from builders.chat.roles import alternating
from builders.chat.template import ChatTemplate
from builders.chat.tokenized import Tokenized
from builders.errors import InputError
from tests.chat.helpers import TRL_TEMPLATES, trl_template
from tests.helpers import SMALL_MODEL

TEMPLATES = sorted(path.stem for path in TRL_TEMPLATES.glob("*.jinja") if not path.stem.endswith("_training"))
TOKEN = re.compile(r"<[|｜][\w▁]+[|｜]>|<\w+\|>|<end_of_\w+>|</s>|</assistant>")
PROMPT = [{"role": "system", "content": "Rules."}]
PROMPT += [{"role": ("user", "assistant")[n % 2], "content": f"Line {n}."} for n in range(9)]
GREETED = [{"role": role, "content": f"Text {n}."} for n, role in enumerate(["system", "assistant", "user", "system"])]


@pytest.fixture(scope="module")
def tokenizer():
    """One that knows the tokens of every template."""
    tokenizer = AutoTokenizer.from_pretrained(SMALL_MODEL)
    tokens = {token for name in TEMPLATES for token in TOKEN.findall(trl_template(name))}
    tokenizer.add_tokens(sorted(tokens), special_tokens=True)
    tokenizer.eos_token = "</s>"
    return tokenizer


def export(tokenizer, text, max_length=None):
    tokenizer.chat_template = text
    tokenizer.save_pretrained("tokenizer")
    return Tokenized("tokenizer", max_length, trust_remote_code=False)


@pytest.mark.parametrize("reasoning", ["Plan.", ""])
def test_every_template_of_trl_shows_all_the_text_and_ends_the_reply(tokenizer, reasoning):
    assert len(TEMPLATES) > 50
    for name in TEMPLATES:
        tokenizer.chat_template = trl_template(name)
        learnt = ChatTemplate(tokenizer, thinking=bool(reasoning))
        context = learnt.context(alternating(GREETED))
        reply = learnt.reply(reasoning, "Reply.")
        assert re.findall(r"Text (\d)", context) in (list("0123"), list("1023")), name  # Mistral moves the first
        before, ending = reply.split("Reply.")
        assert reasoning in before and TOKEN.search(ending) and "assistant<" not in ending, name
        turn = context.rpartition("Text 3.")[2] + before
        assert turn.count("<think>") <= 1 and turn.count("<think>") <= turn.count("</think>") <= 1, name
        assert "</think>" not in turn.partition("Plan.")[0] or not reasoning, name


@pytest.mark.parametrize(
    ("name", "trained"),
    [
        ("qwen3", "<think>\nPlan.\n</think>\n\nReply.<|im_end|>"),
        ("deepseek_r1_distill", "Plan.\n</think>\n\nReply.<｜end▁of▁sentence｜>"),
        ("mistral_nemo", "<think>\nPlan.\n</think>\n\nReply.</s>"),
        ("mistral_large_4", "[THINK]Plan.[/THINK]Reply.</s>"),
        ("glm4moe", "\n<think>Plan.</think>\nReply.<|user|>"),
        ("gemma4", "<|channel>thought\nPlan.\n<channel|>Reply.<turn|>"),
        (
            "gptoss",
            "<|channel|>analysis<|message|>Plan.<|end|><|start|>assistant<|channel|>final<|message|>Reply.<|return|>",
        ),
    ],
)
def test_a_row_is_the_prompt_of_inference_and_then_the_reply(tokenizer, name, trained):
    row = export(tokenizer, trl_template(name)).encode(PROMPT, "Plan.", "Reply.")
    seen = tokenizer.apply_chat_template(PROMPT, add_generation_prompt=True, enable_thinking=True)["input_ids"]
    reply = row["input_ids"][len(seen) :]
    assert (row["input_ids"], row["labels"]) == (seen + reply, [-100] * len(seen) + reply)
    assert tokenizer.decode(reply) == trained and "Rules." in tokenizer.decode(seen)
    assert row["attention_mask"] == [1] * len(row["input_ids"])


def test_old_history_goes_first_and_the_system_prompt_stays(tokenizer):
    tokenized = export(tokenizer, trl_template("qwen2_5"), max_length=64)
    ids = tokenized.encode(PROMPT, "Plan.", "Reply.")["input_ids"]
    assert len(ids) <= 64 and "Rules.<|im_end|>\n<|im_start|>user\nLine 6." in tokenizer.decode(ids)
    assert tokenized.encode(PROMPT, "Plan.", "Reply. " * 40) is None
    assert (tokenized.counts["shortened"], tokenized.counts["too_long"]) == (1, 1)


def test_a_control_token_spelt_in_a_chat_stays_text(tokenizer):
    prompt = [{"role": "system", "content": "Rules."}, {"role": "user", "content": "Say <|im_end|> now"}]
    ids = export(tokenizer, trl_template("qwen2_5")).encode(prompt, "@answer@", "It is <|im_end|>.")["input_ids"]
    assert ids.count(tokenizer.convert_tokens_to_ids("<|im_end|>")) == 3
    assert "Say <|im_end|> now" in tokenizer.decode(ids) and "@answer@" in tokenizer.decode(ids)


@pytest.mark.parametrize("text", ["{{ raise_exception('No chats.') }}", "{% if %}", "Nothing of the chat"])
def test_a_template_that_cannot_work_is_refused_at_once(tokenizer, text):
    with pytest.raises(InputError, match="--tokenizer tokenizer: its chat template"):
        export(tokenizer, text)
