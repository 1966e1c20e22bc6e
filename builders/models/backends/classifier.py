"""The `classifier:` back end: scores a chat's last reply, and answers with each label's probability as JSON.

A model with one label is a reward model, and answers with its raw score.
"""

import asyncio
import json
from collections.abc import Iterator
from dataclasses import dataclass
from time import monotonic
from typing import Any, Self

from builders.errors import BuildError, InputError
from builders.models.backends.device import gpu_with_room, half_width, whereabouts
from builders.models.backends.download import duration
from builders.models.backends.in_process import InProcess, Job
from builders.models.types import BAD_ROLES, TOO_LONG, Message, Reply
from builders.text import say

# The form that Minos-v1 was trained on.
USER_MARK = "<|user|>\n"
REPLY_MARK = "\n<|assistant|>\n"
AS_TEXT = {"split_special_tokens": True, "verbose": False}
TIMED_REPLIES = 4  # on a CPU, before the time is forecast
FORECAST_REPLIES = 10_000
FREE_PADDING = 4  # tokens, so that very short inputs batch too


@dataclass(frozen=True)
class Batching:
    """How large and how uneven a batch may be."""

    tokens: int  # padding included
    spread: float  # its longest input over its shortest


ON_CPU = Batching(tokens=1024, spread=1.1)
ON_GPU = Batching(tokens=32_768, spread=1.5)


@dataclass(frozen=True)
class Exchange:
    """A reply and the turn before it."""

    user: str
    reply: str

    @classmethod
    def last_of(cls, messages: list[Message]) -> Self:
        before = messages[-2]["content"] if len(messages) > 1 else ""
        return cls(before, messages[-1]["content"])

    @property
    def text(self) -> str:
        return USER_MARK + self.user + REPLY_MARK + self.reply


@dataclass(frozen=True)
class Input:
    """A job and its tokens."""

    job: Job
    tokens: list[int]


def batches(inputs: list[Input], limits: Batching) -> Iterator[list[Input]]:
    batch: list[Input] = []
    for entry in sorted(inputs, key=lambda entry: len(entry.tokens)):
        if batch:
            too_full = (len(batch) + 1) * len(entry.tokens) > limits.tokens
            too_uneven = len(entry.tokens) > limits.spread * len(batch[0].tokens) + FREE_PADDING
            if too_full or too_uneven:
                yield batch
                batch = []
        batch.append(entry)
    if batch:
        yield batch


class Classifier(InProcess):
    """In 16 bits on a GPU that has room, and else in 32 on the CPU."""

    slots = 512
    gather_seconds = 0.02
    cpu_replies = 0
    cpu_seconds = 0.0

    async def check_model(self) -> None:
        try:
            await super().check_model()
            await asyncio.to_thread(self._read_config)
        except InputError as error:
            raise InputError(f"{error}\nTo go without it, name a chat model in its place, or none.") from None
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
        self.is_reward_model = self.config.num_labels == 1

    def load(self) -> None:
        """Called once the generator has answered, so that the GPU memory left beside it is known."""
        import torch

        in_16_bits = self.checkpoint.weight_bytes
        if self.config.dtype == torch.float32:
            in_16_bits //= 2
        device = gpu_with_room(in_16_bits)
        if device:
            self._load_weights(half_width(device))
            self.model.to(device)
        else:
            self._load_weights(torch.float32)
        if torch.cuda.device_count() and not device:
            say(f"No GPU has room for {self.spec.public}. A lower --engine gpu_memory_utilization would leave some.")
        say(f"{self.spec.public} runs on {whereabouts(self.model)}.")

    def _load_weights(self, dtype: Any) -> None:
        from transformers import AutoModelForSequenceClassification as Loader

        self.model = Loader.from_pretrained(self.spec.model, dtype=dtype, trust_remote_code=self.trust).eval()

    @property
    def on_cpu(self) -> bool:
        return self.model.device.type == "cpu"

    def run(self, jobs: list[Job]) -> None:
        reads_whole_chats = self.is_reward_model and self.tokenizer.chat_template
        encoded = self._encode_chats(jobs) if reads_whole_chats else self._encode_exchanges(jobs)
        inputs = []
        for entry in encoded:
            if len(entry.tokens) <= self.longest:
                inputs.append(entry)
            else:
                entry.job.finish(Reply(finish=TOO_LONG))
        limits = ON_CPU if self.on_cpu else ON_GPU
        if self.config.get_text_config().pad_token_id is None:  # the model could not tell padding from text
            limits = Batching(tokens=0, spread=1)
        for batch in batches(inputs, limits):
            if not self.closing.is_set():
                self._score_or_shrink(batch)

    def _encode_chats(self, jobs: list[Job]) -> Iterator[Input]:
        from jinja2 import TemplateError

        for job in jobs:
            try:
                yield Input(job, self._shortened_chat(job.request.messages))
            except TemplateError:
                job.finish(Reply(finish=BAD_ROLES))

    def _shortened_chat(self, messages: list[Message]) -> list[int]:
        """Drop the oldest exchanges until the chat fits, or one is left."""
        system = [message for message in messages[:1] if message["role"] == "system"]
        turns = messages[len(system) :]
        while True:
            tokens = self.tokenizer.apply_chat_template(system + turns, tokenize=True, return_dict=False)
            if len(tokens) <= self.longest or len(turns) <= 2:
                return tokens
            turns = turns[2:]

    def _encode_exchanges(self, jobs: list[Job]) -> Iterator[Input]:
        exchanges = [Exchange.last_of(job.request.messages) for job in jobs]
        encoded = self.tokenizer([exchange.text for exchange in exchanges], **AS_TEXT)
        for job, exchange, tokens in zip(jobs, exchanges, encoded["input_ids"], strict=True):
            if len(tokens) > self.longest:
                tokens = self._shortened_exchange(exchange)
            yield Input(job, tokens)

    def _shortened_exchange(self, exchange: Exchange) -> list[int]:
        """Drop the start of the user's turn until the input fits, or none of that turn is left."""
        while True:
            encoded = self.tokenizer(exchange.text, return_offsets_mapping=True, **AS_TEXT)
            excess = len(encoded["input_ids"]) - self.longest
            if excess <= 0 or not exchange.user:
                return encoded["input_ids"]
            ends = [end - len(USER_MARK) for _, end in encoded["offset_mapping"] if end > len(USER_MARK)]
            cut = ends[min(excess, len(ends)) - 1]
            exchange = Exchange(exchange.user[cut:], exchange.reply)

    def _score_or_shrink(self, batch: list[Input]) -> None:
        """When the GPU's memory runs out, halve the batch. If one input is too much, move to the CPU."""
        import torch

        try:
            self._score(batch)
            return
        except torch.OutOfMemoryError:
            if self.on_cpu:
                raise
        if len(batch) == 1:
            self._load_weights(torch.float32)
            say(f"The GPU's memory ran out, so {self.spec.public} now runs on {whereabouts(self.model)}.")
            self._score(batch)
        else:
            self._score_or_shrink(batch[: len(batch) // 2])
            self._score_or_shrink(batch[len(batch) // 2 :])

    def _score(self, batch: list[Input]) -> None:
        import torch

        began = monotonic()
        inputs = {"input_ids": torch.tensor([batch[0].tokens])}
        if len(batch) > 1:
            inputs = self.tokenizer.pad({"input_ids": [entry.tokens for entry in batch]}, return_tensors="pt")
        scores = self.model(**{name: values.to(self.model.device) for name, values in inputs.items()}).logits.float()
        if not scores.isfinite().all():
            raise BuildError(f"{self.spec.public} gave a score that is no number, on {whereabouts(self.model)}")
        if not self.is_reward_model:
            scores = scores.softmax(-1)
        if self.on_cpu:
            self._forecast(len(batch), monotonic() - began)
        for entry, row in zip(batch, scores.tolist(), strict=True):
            labelled = {self.config.id2label[index]: score for index, score in enumerate(row)}
            entry.job.finish(Reply(json.dumps(labelled), prompt_tokens=len(entry.tokens)))

    def _forecast(self, replies: int, seconds: float) -> None:
        """Say once, from the first replies, how slow the CPU is."""
        if self.cpu_replies >= TIMED_REPLIES:
            return
        self.cpu_replies += replies
        self.cpu_seconds += seconds
        if self.cpu_replies >= TIMED_REPLIES:
            each = self.cpu_seconds / self.cpu_replies
            say(
                f"On this CPU {self.spec.public} takes about {each:.2g} s for a reply, "
                f"or {duration(each * FORECAST_REPLIES)} for {FORECAST_REPLIES:,}."
            )
