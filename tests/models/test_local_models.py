"""Parts of the in-process back ends that no small real model reaches: thinking, reward scores, the choice of GPU."""

import json

import pytest
import torch
import transformers as hf

from builders.models.backends.device import gpu_with_room
from builders.models.backends.gpus import GIB
from builders.models.backends.in_process import Job
from builders.models.backends.sampler import Draw, Vocabulary
from builders.models.types import Request
from tests.helpers import SMALL_MODEL, ask_all, user
from tests.models.machines import H100, Machine


@pytest.fixture(scope="module")
def tokenizer():
    tokenizer = hf.AutoTokenizer.from_pretrained(SMALL_MODEL)
    tokenizer.add_tokens(["<think>", "</think>"])
    return tokenizer


def tiny_config(tokenizer, **more):
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    return hf.LlamaConfig(vocab_size=len(tokenizer), eos_token_id=tokenizer.eos_token_id, **sizes, **more)


@pytest.mark.parametrize(
    ("prompt", "wish", "reply"),
    [
        ("Well?", "<think>Hm, no.</think>Maybe", "<think>Hm, no.</think>YES"),
        ("Well?<think>\n", "Hm, no.</think>Maybe", "Hm, no.</think>YES"),
        ("Well?", "Maybe<think>Hm", "YES"),
    ],
)
def test_the_grammar_waits_while_the_model_thinks(tokenizer, prompt, wish, reply):
    vocabulary = Vocabulary(tokenizer, hf.LlamaForCausalLM(tiny_config(tokenizer)))
    job = Job(Request("0" * 32, [], {"max_tokens": 30, "temperature": 0}, "YES"))
    draw = Draw(job, tokenizer.encode(prompt), vocabulary, room=100)
    wished = iter(tokenizer.encode(wish))
    while not job.answer.done():
        logits = torch.zeros(len(tokenizer))
        logits[next(wished, tokenizer.eos_token_id)] = 10
        draw.step(logits)
    assert job.answer.result().content == reply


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
    assert scores[:2] == pytest.approx([expected, expected], abs=1e-6) and scores[2] != scores[0]


def test_the_last_gpu_with_room_is_taken(monkeypatch, server):
    machine = Machine(monkeypatch, server)
    machine.fit(H100, 4)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    assert gpu_with_room(GIB) == "cuda:3"
    machine.record.write_text('{"gpus": "2,3"}\n')
    assert gpu_with_room(GIB) == "cuda:1"
    assert gpu_with_room(100 * GIB) is None
