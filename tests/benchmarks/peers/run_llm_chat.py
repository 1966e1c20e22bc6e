"""vLLM's `LLM.chat` inside batched `Dataset.map`, drawing cut-off replies again: `run_llm_chat.py MODEL CHATS`."""

import json
import sys
from pathlib import Path

from datasets import Dataset
from vllm import LLM, SamplingParams


def regenerate(batch):
    replies, tokens = [None] * len(batch["messages"]), [0] * len(batch["messages"])
    for attempt in range(3):
        todo = [i for i, reply in enumerate(replies) if not reply]
        settings = [SamplingParams(temperature=0.6, top_p=0.95, max_tokens=200, seed=3 * i + attempt) for i in todo]
        results = llm.chat([batch["messages"][i] for i in todo], settings, use_tqdm=False) if todo else []
        for i, result in zip(todo, results, strict=True):
            (output,) = result.outputs
            tokens[i] += len(output.token_ids)
            replies[i] = output.text if output.finish_reason == "stop" else None
    return {"reply": replies, "tokens": tokens}


if __name__ == "__main__":
    llm = LLM(sys.argv[1], dtype="float32", max_model_len=2048, enforce_eager=True)
    chats = map(json.loads, Path(sys.argv[2]).read_text().splitlines())
    messages = [[{"role": "user", "content": chat["conversations"][0]["value"]}] for chat in chats]
    rows = Dataset.from_dict({"messages": messages}).map(regenerate, batched=True, new_fingerprint="run")
    rows.to_parquet("llm_chat.parquet")
    print(f"\n{sum(rows['tokens'])} tokens, {sum(map(bool, rows['reply']))} rows")
