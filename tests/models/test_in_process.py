"""Real small models through `transformers`."""

import json
import re
import shutil
from pathlib import Path

import pytest
import torch
from transformers import pipeline

from builders.errors import InputError
from builders.models.types import TOO_LONG
from builders.quiz.verdict import read_verdict, schema
from tests.benchmarks.server import REFUSAL
from tests.helpers import SMALL_MODEL, ask_all, user

ROUNDING = 1e-2 if torch.cuda.is_available() else 1e-5  # a GPU works in 16 bits


def exchange(question, reply):
    return [*user(question), {"role": "assistant", "content": reply}], {}


def test_one_batch_mixes_grammars_and_an_over_long_prompt_fails_alone():
    closed = schema(4)
    closed["properties"] |= {"issues": {"const": []}, "suggestions": {"const": ""}}
    requests = [(user("Pick a number."), {"shape": r"Number: \d\d"}), (user("Review: 1 + 1 = 2"), {"shape": closed})]
    requests += [(user("word " * 9000), {}), (user("Tell a very long story."), {"shape": "[a-z ]{2000}"})]
    number, verdict, too_long, story = ask_all(f"transformers:{SMALL_MODEL}", requests, max_tokens=64)
    assert re.fullmatch(r"Number: \d\d", number.content) and re.fullmatch("[0-9a-f]{40}", number.revision)
    assert 1 <= read_verdict(verdict).confidence <= 10
    assert (too_long.finish, story.finish in ("length", "repetition"), story.completion_tokens) == (TOO_LONG, True, 64)


def test_a_seed_gives_the_same_reply_and_an_attempt_another():
    draws = [(user("Invent a name for a ship."), {"first_draw": n}) for n in range(2)]
    first, again = ([it.content for it in ask_all(f"transformers:{SMALL_MODEL}", draws, out=out)] for out in "ab")
    assert first == again and first[0] != first[1]


def test_batched_scores_are_those_of_the_plain_pipeline(tiny_classifier):
    pairs = [("the captain " * n, reply) for n in (1, 2, 40, 41) for reply in (REFUSAL, "she opens the old map")]
    replies = ask_all(f"classifier:{tiny_classifier}", [exchange(*pair) for pair in pairs], stage="refusal_model")
    plain = pipeline("text-classification", model=str(tiny_classifier), top_k=None)
    for (question, reply), scored in zip(pairs, replies, strict=True):
        (expected,) = plain([f"<|user|>\n{question}\n<|assistant|>\n{reply}"])
        assert json.loads(scored.content) == pytest.approx({it["label"]: it["score"] for it in expected}, abs=ROUNDING)


def test_the_start_of_the_user_turn_is_cut_and_never_the_reply(tiny_classifier):
    config = Path(shutil.copytree(tiny_classifier, "short"), "tokenizer_config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"model_max_length": 40}))
    requests = [
        exchange("rain " * 500 + "map " * 30, REFUSAL),
        exchange("map " * 100, REFUSAL),
        exchange("map", "rope " * 50),
    ]
    first, second, third = ask_all("classifier:short", requests, stage="refusal_model")
    assert first.prompt_tokens == 40 and json.loads(first.content) == pytest.approx(json.loads(second.content))
    assert json.loads(first.content)["Refusal"] > 0.5 and third.finish == TOO_LONG


def test_a_models_own_code_does_not_run_unasked():
    Path("model").mkdir()
    Path("model/code.py").write_text("open('ran', 'w')")
    Path("model/config.json").write_text(json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "code.Config"}}))
    with pytest.raises(InputError, match="custom code"):
        ask_all("transformers:model", [(user("Hi"), {})])
    assert not Path("ran").exists()
