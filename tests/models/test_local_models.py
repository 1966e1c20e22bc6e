"""What no small real model shows of the in-process back ends: exact replies, reward scores, the choice of GPU."""

import json

import pytest
import torch
import transformers as hf

from builders.models.backends.device import gpu_with_room
from builders.models.backends.gpus import GIB
from tests.helpers import SMALL_MODEL, ask_all, user
from tests.models.machines import H100, Machine


@pytest.fixture(scope="module")
def tokenizer():
    return hf.AutoTokenizer.from_pretrained(SMALL_MODEL)


def tiny_config(tokenizer, **more):
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    return hf.LlamaConfig(vocab_size=len(tokenizer), eos_token_id=tokenizer.eos_token_id, **sizes, **more)


def test_replies_that_outlast_their_batch_are_what_they_would_be_alone(tokenizer):
    torch.manual_seed(0)
    # In 32 bits, where the size of a batch changes no choice, and with weights large enough to heed the context.
    hf.LlamaForCausalLM(tiny_config(tokenizer, initializer_range=1.0)).save_pretrained("writer")
    tokenizer.save_pretrained("writer")
    long = [(user("Count. " * n), {}) for n in (1, 9)]
    short = [(user("Even? " * n), {"shape": "Y|N"}) for n in range(1, 7)]
    alone = [ask_all("transformers:writer", [it], out=f"alone-{n}", temperature=0)[0] for n, it in enumerate(long)]
    together = ask_all("transformers:writer", long + short, temperature=0)
    expected = [(it.content, it.prompt_tokens, 24) for it in alone]
    assert [(it.content, it.prompt_tokens, it.completion_tokens) for it in together[:2]] == expected
    assert {it.content for it in together[2:]} <= {"Y", "N"}


def test_a_reward_model_scores_the_whole_chat_and_drops_its_oldest_turns(tokenizer):
    torch.manual_seed(0)
    model = hf.LlamaForSequenceClassification(tiny_config(tokenizer, num_labels=1, max_position_embeddings=100))
    model.save_pretrained("reward")
    tokenizer.save_pretrained("reward")
    answer = [{"role": "assistant", "content": "Aye."}]
    short = [*user("Ahoy"), *answer, *user("Sail?"), *answer]
    long = [*user("word " * 200), *answer, *short]
    requests = [(chat, {}) for chat in (short, long, short[2:])]
    scores = [json.loads(it.content)["LABEL_0"] for it in ask_all("classifier:reward", requests, stage="refusal_model")]
    expected = model(**tokenizer.apply_chat_template(short, return_tensors="pt")).logits.item()
    rounding = 1e-3 if torch.cuda.is_available() else 1e-6  # a GPU works in 16 bits
    assert scores[:2] == pytest.approx([expected, expected], abs=rounding) and scores[2] != scores[0]


def test_the_last_gpu_with_room_is_taken(monkeypatch, server):
    machine = Machine(monkeypatch, server)
    machine.fit(H100, 4)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    assert gpu_with_room(GIB) == "cuda:3"
    machine.record.write_text('{"gpus": "2,3"}\n')
    assert gpu_with_room(GIB) == "cuda:1"
    assert gpu_with_room(100 * GIB) is None
