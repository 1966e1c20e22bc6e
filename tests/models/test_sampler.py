"""The sampler of the `transformers:` back end, fed with chosen logits, on the GPU if there is one."""

from collections import Counter

import pytest
import torch
import transformers as hf

from builders.models.backends.in_process import Job
from builders.models.backends.sampler import Draw, Sampler, ThinningOut, Vocabulary
from builders.models.types import Request
from tests.helpers import SMALL_MODEL

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
CHANCES = {"a": 0.5, "b": 0.3, "c": 0.15, "d": 0.05}


@pytest.fixture(scope="module")
def vocabulary():
    tokenizer = hf.AutoTokenizer.from_pretrained(SMALL_MODEL)
    tokenizer.add_tokens(["<think>", "</think>"])
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = hf.LlamaConfig(vocab_size=len(tokenizer), eos_token_id=tokenizer.eos_token_id, **sizes)
    return Vocabulary(tokenizer, hf.LlamaForCausalLM(config))


def draw(vocabulary, seed=0, shape=None, prompt="Well?", **sampling):
    job = Job(Request(f"{2 * seed:08x}" * 4, [], {"max_tokens": 30, **sampling}, shape))
    return Draw(job, vocabulary.tokenizer.encode(prompt), vocabulary, room=1000)


def replies(vocabulary, draws, next_logits):
    sampler = Sampler(draws, vocabulary.ends[0])
    while any(it.is_open for it in draws):
        sampler(None, next_logits().to(DEVICE).expand(len(draws), -1))
    return [it.job.answer.result().content for it in draws]


def letters(vocabulary, draws):
    chances = torch.zeros(len(vocabulary.tokenizer))
    chances[vocabulary.tokenizer.convert_tokens_to_ids(list(CHANCES))] = torch.tensor(list(CHANCES.values()))
    return replies(vocabulary, draws, chances.log)


@pytest.mark.parametrize(
    ("prompt", "wish", "reply"),
    [
        ("Well?", "<think>Hm, no.</think>Maybe", "<think>Hm, no.</think>YES"),
        ("Well?<think>\n", "Hm, no.</think>Maybe", "Hm, no.</think>YES"),
        ("Well?", "Maybe<think>Hm", "YES"),
    ],
)
def test_the_grammar_waits_while_the_model_thinks(vocabulary, prompt, wish, reply):
    wished = iter(vocabulary.tokenizer.encode(wish))

    def next_logits():
        logits = torch.zeros(len(vocabulary.tokenizer))
        logits[next(wished, vocabulary.ends[0])] = 10
        return logits

    assert replies(vocabulary, [draw(vocabulary, shape="YES", prompt=prompt, temperature=0)], next_logits) == [reply]


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({}, CHANCES),
        ({"top_k": -1}, CHANCES),
        ({"top_k": 10**6, "top_p": 0.7}, {"a": 0.625, "b": 0.375}),
        ({"top_k": 2}, {"a": 0.625, "b": 0.375}),
        ({"top_p": 0}, {"a": 1}),
        ({"temperature": 0}, {"a": 1}),
        ({"temperature": 0.5, "top_k": 2}, {"a": 0.735, "b": 0.265}),
        ({"shape": "[cd]+"}, {"c": 0.75, "d": 0.25}),
    ],
)
def test_tokens_come_as_often_as_the_settings_say(vocabulary, settings, expected):
    draws = [draw(vocabulary, seed, **settings) for seed in range(20)]
    counts = Counter("".join(letters(vocabulary, draws)))
    assert {letter: count / 600 for letter, count in counts.items()} == pytest.approx(expected, abs=0.05)


def test_a_reply_does_not_depend_on_the_rest_of_its_batch(vocabulary):
    settings = [{"max_tokens": 3}, {"top_k": 2}, {"shape": "[bd]+"}, {"temperature": 2}, {"top_p": 0.9}]
    together = letters(vocabulary, [draw(vocabulary, seed, **it) for seed, it in enumerate(settings)])
    alone = [letters(vocabulary, [draw(vocabulary, seed, **it)])[0] for seed, it in enumerate(settings)]
    assert together == alone and len(set(together)) == len(settings)


def test_scores_that_are_no_numbers_give_no_reply(vocabulary):
    with pytest.raises(ValueError, match="no numbers"):
        replies(vocabulary, [draw(vocabulary)], lambda: torch.full([len(vocabulary.tokenizer)], torch.nan))


@pytest.mark.parametrize(("finished", "width", "steps"), [(1, 10, None), (2, 10, 1), (2, 100, 10), (3, 300, 10)])
def test_a_batch_ends_once_its_finished_rows_have_cost_more_than_a_new_start(vocabulary, finished, width, steps):
    draws = [draw(vocabulary) for _ in range(4)]
    for it in draws[:finished]:
        it.take(vocabulary.ends[0])
    ends = ThinningOut(draws)
    assert next((step for step in range(1, 99) if ends(torch.zeros(4, width), None)), None) == steps
