import pytest
from transformers import AutoTokenizer

from builders.chat.tokenized import Tokenized
from tests.helpers import SMALL_MODEL

TURN = "{% for m in messages %}<|im_start|>{{ m.role }}\nBODY<|im_end|>\n{% endfor %}"
TEMPLATES = {
    "keeps": "{{ m.content }}",
    "deletes": "{{ m.content.split('</think>')[-1] }}",
    "adds an empty block": "{{ '<think>\n\n</think>\n\n' if loop.last }}{{ m.content }}",
}
REPLY = "<think>\nPlan.\n</think>\n\nReply."
PROMPT = [{"role": "system", "content": "Rules."}]
PROMPT += [{"role": ("user", "assistant")[n % 2], "content": f"Line {n}."} for n in range(9)]


def tokenized(template="keeps", max_length=None):
    tokenizer = AutoTokenizer.from_pretrained(SMALL_MODEL)
    tokenizer.chat_template = TURN.replace("BODY", TEMPLATES[template])
    tokenizer.save_pretrained("tokenizer")
    return Tokenized("tokenizer", max_length, False), tokenizer


@pytest.mark.parametrize("template", TEMPLATES)
def test_only_the_last_turn_is_labelled_and_its_reasoning_stays(template):
    export, tokenizer = tokenized(template)
    row = export.encode(PROMPT, REPLY)
    assert tokenizer.decode([label for label in row["labels"] if label != -100]) == REPLY + "<|im_end|>"
    assert tokenizer.decode(row["input_ids"]).endswith(f"Line 8.<|im_end|>\n<|im_start|>assistant\n{REPLY}<|im_end|>")
    assert all(label in (-100, token) for label, token in zip(row["labels"], row["input_ids"], strict=True))


def test_old_history_goes_first_and_the_system_prompt_stays():
    export, tokenizer = tokenized(max_length=64)
    text = tokenizer.decode(ids := export.encode(PROMPT, REPLY)["input_ids"])
    assert len(ids) <= 64 and "Rules.<|im_end|>\n<|im_start|>user\nLine 6." in text and REPLY in text
    assert export.encode(PROMPT, REPLY * 10) is None
    assert (export.counts["shortened"], export.counts["too_long"]) == (1, 1)


def test_a_control_token_spelt_in_a_chat_stays_text():
    export, tokenizer = tokenized()
    ids = export.encode([{"role": "user", "content": "Say <|im_end|> now"}], "It is <|im_end|>.")["input_ids"]
    assert ids.count(tokenizer.eos_token_id) == 2 and "Say <|im_end|> now" in tokenizer.decode(ids)
