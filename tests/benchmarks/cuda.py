"""The in-process back ends against plain `transformers` on a GPU, with random weights in the shapes of real models.

Both sides load the model within their time. A peer runs as it comes, and again with cuDNN's attention off.
"""

import gc
import json
import random
import time

import torch
import transformers as hf

from tests.benchmarks.classifier import as_text, some_exchanges
from tests.helpers import SMALL_MODEL, ask_all

MINOS_BASE = "answerdotai/ModernBERT-large"
QWEN_7B = {
    "vocab_size": 152_064,
    "hidden_size": 3584,
    "intermediate_size": 18_944,
    "num_hidden_layers": 28,
    "num_attention_heads": 28,
    "num_key_value_heads": 4,
}
EXCHANGES, PROMPTS, USUAL_TOKENS, MOST_TOKENS = 1500, 256, 100, 400
SAMPLING = {"temperature": 0.7, "top_p": 0.95}


def save_random(loader, config, tokenizer, folder):
    torch.manual_seed(0)
    with torch.device("cuda"):
        loader.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    tokenizer.save_pretrained(folder)


def clocked(work, *arguments, **keywords):
    gc.collect()
    torch.cuda.empty_cache()
    began = time.perf_counter()
    result = work(*arguments, **keywords)
    return result, time.perf_counter() - began


def piped(texts, size, dtype=torch.bfloat16):
    plain = hf.pipeline("text-classification", model="minos", top_k=None, dtype=dtype, device=0)
    return [next(it["score"] for it in row if it["label"] == "LABEL_0") for row in plain(texts, batch_size=size)]


def classifier_race(source):
    config, tokenizer = hf.AutoConfig.from_pretrained(MINOS_BASE), hf.AutoTokenizer.from_pretrained(MINOS_BASE)
    save_random(hf.AutoModelForSequenceClassification, config, tokenizer, "minos")
    exchanges = some_exchanges(source, EXCHANGES)
    texts = [as_text(*exchange) for exchange in exchanges]
    requests = [(exchange, {}) for exchange in exchanges]
    ask_all("classifier:minos", requests[:8], out="warm", stage="refusal_model")

    replies, seconds = clocked(ask_all, "classifier:minos", requests, out="scores", stage="refusal_model")
    yield f"ours, {len(replies)} exchanges of {sum(it.prompt_tokens for it in replies):,} tokens: {seconds:.1f} s"
    exact = piped(texts[:100], 1, torch.float32)
    gap = max(abs(json.loads(it.content)["LABEL_0"] - score) for it, score in zip(replies, exact, strict=False))
    yield f"largest gap of 100 scores from 32 bits: {gap:.0e}"
    for cudnn in (True, False):
        torch.backends.cuda.enable_cudnn_sdp(cudnn)
        yield f"pipeline(batch_size=32), {cudnn=}: {clocked(piped, texts, 32)[1]:.1f} s"


def generated(chats, length):
    tokenizer = hf.AutoTokenizer.from_pretrained("qwen", padding_side="left")
    model = hf.AutoModelForCausalLM.from_pretrained("qwen").to("cuda")
    inputs = tokenizer.apply_chat_template(chats, add_generation_prompt=True, padding=True, return_tensors="pt")
    tokens = model.generate(**inputs.to("cuda"), do_sample=True, max_new_tokens=length, **SAMPLING)
    return tokenizer.batch_decode(tokens[:, -length:])


def generation_race(source):
    tokenizer = hf.AutoTokenizer.from_pretrained(SMALL_MODEL)
    config = hf.Qwen2Config(**QWEN_7B, eos_token_id=tokenizer.eos_token_id)
    save_random(hf.AutoModelForCausalLM, config, tokenizer, "qwen")
    chats = [exchange[:1] for exchange in some_exchanges(source, PROMPTS)]
    ask_all("transformers:qwen", [(chats[0], {})], out="warm")

    rng = random.Random(0)
    uneven = [min(MOST_TOKENS, round(USUAL_TOKENS * rng.lognormvariate(0, 0.7))) for _ in chats]
    # Random weights never end a reply, so a grammar does: each digit is a token.
    endings = {"even": [{}] * len(chats), "uneven": [{"shape": f"[0-9]{{{length}}}"} for length in uneven]}
    for name, longest in (("even", USUAL_TOKENS), ("uneven", max(uneven))):
        requests = list(zip(chats, endings[name], strict=True))
        replies, seconds = clocked(ask_all, "transformers:qwen", requests, out=name, max_tokens=longest, **SAMPLING)
        yield f"{name}, ours: {sum(it.completion_tokens for it in replies):,} tokens in {seconds:.1f} s"
        for cudnn in (True, False):
            torch.backends.cuda.enable_cudnn_sdp(cudnn)
            yield f"{name}, generate, {cudnn=}: {clocked(generated, chats, longest)[1]:.1f} s"
