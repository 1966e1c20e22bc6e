"""Our refusal classifier against `transformers.pipeline`, on ModernBERT-base with an untrained head."""

import json
import random
import time
from statistics import median

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline

from tests.chat.helpers import conversations
from tests.helpers import ask_all

BASE, EXCHANGES = "answerdotai/ModernBERT-base", 256


def some_exchanges(source, most):
    chats = [chat.messages for chat in conversations(source) if not chat.obstacle]
    exchanges = [
        chat[at - 1 : at + 1] for chat in chats for at in range(1, len(chat)) if chat[at]["role"] == "assistant"
    ]
    return random.Random(0).sample(exchanges, min(most, len(exchanges)))


def as_text(user, reply):
    return f"<|user|>\n{user['content']}\n<|assistant|>\n{reply['content']}"


def race(source):
    torch.manual_seed(0)
    AutoModelForSequenceClassification.from_pretrained(BASE).save_pretrained("base")
    AutoTokenizer.from_pretrained(BASE).save_pretrained("base")
    exchanges = some_exchanges(source, EXCHANGES)
    texts = [as_text(*exchange) for exchange in exchanges]
    ask_all("classifier:base", [(exchanges[0], {})], out="warm", stage="refusal_model")

    began = time.perf_counter()
    replies = ask_all("classifier:base", [(it, {}) for it in exchanges], stage="refusal_model")
    scores, lengths = [json.loads(it.content)["LABEL_0"] for it in replies], [it.prompt_tokens for it in replies]
    yield f"{len(texts)} exchanges of {min(lengths)} to {max(lengths)} tokens, median {median(lengths)}"
    yield f"ours, with loading and journal: {time.perf_counter() - began:.1f} s"
    plain, middle = pipeline("text-classification", model="base", top_k=None), median(scores)
    for size in (1, 32):
        began = time.perf_counter()
        theirs = [next(it["score"] for it in row if it["label"] == "LABEL_0") for row in plain(texts, batch_size=size)]
        seconds, pairs = time.perf_counter() - began, list(zip(scores, theirs, strict=True))
        differing = sum((a >= middle) != (b >= middle) for a, b in pairs)
        gap = max(abs(a - b) for a, b in pairs)
        yield f"pipeline(batch_size={size}): {seconds:.1f} s, {differing} other decisions, largest gap {gap:.0e}"
