"""The `classifier:` back end: scores a user turn and a reply, and answers with each label's probability as JSON."""

import asyncio
import json
from typing import Any

from builders.errors import InputError
from builders.models.backends.in_process import InProcess, Job
from builders.models.types import TOO_LONG, Reply

USER_MARK, REPLY_MARK = "<|user|>\n", "\n<|assistant|>\n"  # the form that Minos-v1 was trained on
CPU_TOKENS, GPU_TOKENS = 1024, 32_768  # in a batch, padding included
CPU_PADDING, GPU_PADDING = 1.1, 1.5  # the longest input of a batch over its shortest
GPU_WORKSPACE = 2 << 30


class Classifier(InProcess):
    slots, gather_seconds = 512, 0.02

    async def check_model(self) -> None:
        try:
            await super().check_model()
            await asyncio.to_thread(self._read_config)
        except InputError as error:
            raise InputError(f"{error}\nTo go without it, give --refusal-model a chat model, or none.") from None
        except (OSError, ValueError, KeyError) as error:
            raise InputError(f"{self.spec.public} is not a sequence classifier: {error}") from None

    def _read_config(self) -> None:
        import transformers as hf

        self.config = hf.AutoConfig.from_pretrained(self.spec.model, trust_remote_code=self.trust)
        if not any("SequenceClassification" in name for name in self.config.architectures or []):
            raise ValueError("it has no trained classification head")
        if not self.trust:  # importing the model's code takes seconds, better spent before replies arrive
            hf.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING[type(self.config)]
        self.tokenizer = hf.AutoTokenizer.from_pretrained(self.spec.model, trust_remote_code=self.trust)
        self.longest = min(self.tokenizer.model_max_length, getattr(self.config, "max_position_embeddings", 1 << 30))

    def load(self) -> None:
        """Called once the generator has answered, so that the GPU memory left beside it is known."""
        import torch
        from transformers import AutoModelForSequenceClassification

        self.model = AutoModelForSequenceClassification.from_pretrained(
            self.spec.model, dtype=torch.float32, trust_remote_code=self.trust
        ).eval()
        self.budget, self.padding = CPU_TOKENS, CPU_PADDING
        for gpu in range(torch.cuda.device_count()):
            if torch.cuda.mem_get_info(gpu)[0] > self.model.get_memory_footprint() + GPU_WORKSPACE:
                self.model.to(f"cuda:{gpu}")
                self.budget, self.padding = GPU_TOKENS, GPU_PADDING
                break

    def _encode(self, user: str, reply: str) -> list[int] | None:
        """Drop the start of the user's turn until the input fits. None if the reply alone does not."""
        while True:
            text = USER_MARK + user + REPLY_MARK + reply
            encoded = self.tokenizer(text, split_special_tokens=True, return_offsets_mapping=True, verbose=False)
            excess = len(encoded["input_ids"]) - self.longest
            if excess <= 0:
                return encoded["input_ids"]
            if not user:
                return None
            ends = [end - len(USER_MARK) for _, end in encoded["offset_mapping"] if end > len(USER_MARK)]
            user = user[ends[min(excess, len(ends)) - 1] :]

    def run(self, jobs: list[Job]) -> list[Job]:
        inputs = []
        for job in jobs:
            if tokens := self._encode(*(message["content"] for message in job.request.messages)):
                inputs.append((job, tokens))
            else:
                job.finish(Reply(finish=TOO_LONG))
        batch: list[tuple[Job, list[int]]] = []
        for job, tokens in sorted(inputs, key=lambda entry: len(entry[1])):
            too_full = (len(batch) + 1) * len(tokens) > self.budget
            if batch and (too_full or len(tokens) > self.padding * len(batch[0][1]) + 4):
                self._score(batch)
                batch = []
            batch.append((job, tokens))
        self._score(batch)
        return []

    def _score(self, batch: list[tuple[Job, list[int]]]) -> None:
        import torch

        if not batch or self.closing.is_set():
            return
        padded: Any = self.tokenizer.pad({"input_ids": [tokens for _, tokens in batch]}, return_tensors="pt")
        try:
            chances = self.model(**padded.to(self.model.device)).logits.float().softmax(-1).tolist()
        except torch.OutOfMemoryError:  # the generator beside it has grown
            self.model.to("cpu")
            self.budget, self.padding = CPU_TOKENS, CPU_PADDING
            return self._score(batch)
        for (job, tokens), row in zip(batch, chances, strict=True):
            labelled = {self.config.id2label[index]: chance for index, chance in enumerate(row)}
            job.finish(Reply(json.dumps(labelled), prompt_tokens=len(tokens)))
