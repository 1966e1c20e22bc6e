"""The `transformers:` back end: batched, constrained generation in this process, for text and for images."""

from typing import Any

from builders.errors import Failed
from builders.models.backends.device import gpu_with_room, whereabouts
from builders.models.backends.in_process import InProcess, Job
from builders.models.sizes import likely_tokens
from builders.models.types import TOO_LONG, Message, Reply
from builders.text import say

CPU_BATCH = 16
GPU_BATCH = 256
GPU_IMAGE_BATCH = 64
FREE_PADDING = 200  # tokens, so that short prompts batch too
ENCODING = {"add_generation_prompt": True, "tokenize": True, "return_dict": True, "return_tensors": "pt"}


def with_parts(message: Message) -> Message:
    """A message in OpenAI's form, as processors want it."""
    content = message["content"]
    if isinstance(content, str):
        content = [{"type": "text", "text": content}]
    parts = []
    for part in content:
        if "image_url" in part:
            parts.append({"type": "image", "url": part["image_url"]["url"]})
        else:
            parts.append(part)
    return {**message, "content": parts}


class Generator(InProcess):
    """A causal or vision language model."""

    needs = ("torch", "llguidance")
    slots = 2 * GPU_BATCH
    gather_seconds = 0.1

    def load(self) -> None:
        import torch
        import transformers as hf

        from builders.models.backends.sampler import Vocabulary

        name = self.spec.model
        config = hf.AutoConfig.from_pretrained(name, trust_remote_code=self.trust)
        if type(config) in hf.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
            self.processor = hf.AutoProcessor.from_pretrained(name, trust_remote_code=self.trust)
            self.tokenizer = self.processor.tokenizer
            loader = hf.AutoModelForImageTextToText
        else:
            self.processor = None
            self.tokenizer = hf.AutoTokenizer.from_pretrained(name, trust_remote_code=self.trust)
            loader = hf.AutoModelForCausalLM
        self.tokenizer.padding_side = "left"
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token

        device = self._device()
        dtype = "auto"
        self.batch_size = GPU_IMAGE_BATCH if self.processor else GPU_BATCH
        if device == "cpu":
            self.batch_size = 1 if self.processor else CPU_BATCH
            if not torch.cpu.get_capabilities().get("avx512_bf16"):  # other CPUs only emulate 16 bits
                dtype = torch.float32
        self.model = loader.from_pretrained(name, dtype=dtype, trust_remote_code=self.trust).to(device)
        self.longest = getattr(config.get_text_config(), "max_position_embeddings", 1 << 30)
        self.vocabulary = Vocabulary(self.tokenizer, self.model)
        say(f"{self.spec.public} runs on {whereabouts(self.model)}.")

    def _device(self) -> str:
        import torch

        if not torch.cuda.is_available():
            return str(torch.accelerator.current_accelerator(check_available=True) or "cpu")
        gpu = gpu_with_room(self.checkpoint.weight_bytes)
        if not gpu:
            say(f"No GPU has room for {self.spec.public}.")
        return gpu or "cpu"

    def run(self, jobs: list[Job]) -> None:
        import torch

        # A batch is padded to its longest prompt, so the oldest job takes those most like it.
        sizes = {job: likely_tokens(job.request.messages) for job in jobs}
        oldest = sizes[jobs[0]]
        gaps = {job: abs(size - oldest) for job, size in sizes.items()}
        alike = sorted(jobs, key=lambda job: gaps[job])
        batch = [job for job in alike[: self.batch_size] if gaps[job] <= oldest + FREE_PADDING]
        try:
            self._generate(batch)
        except torch.OutOfMemoryError:
            self.batch_size = max(1, len(batch) // 2)
            if len(batch) == 1:
                batch[0].finish(Failed("the GPU ran out of memory"))

    def _encode(self, batch: list[Job]) -> Any:
        chats = [job.request.messages for job in batch]
        if not self.processor:
            return self.tokenizer.apply_chat_template(chats, padding=True, **ENCODING)
        chats = [[with_parts(message) for message in chat] for chat in chats]
        return self.processor.apply_chat_template(chats, processor_kwargs={"padding": True}, **ENCODING)

    def _generate(self, batch: list[Job]) -> None:
        from builders.models.backends.sampler import Draw, Sampler, ThinningOut

        inputs = self._encode(batch).to(self.model.device)
        lengths = inputs["attention_mask"].sum(dim=1).tolist()
        if max(lengths) >= self.longest:
            batch[lengths.index(max(lengths))].finish(Reply(finish=TOO_LONG))
            return
        draws = []
        for job, length, padded in zip(batch, lengths, inputs["input_ids"].tolist(), strict=True):
            draws.append(Draw(job, padded[-length:], self.vocabulary, room=self.longest - length))
        while True:
            self.model.generate(
                **inputs,
                do_sample=False,
                repetition_penalty=1.0,
                max_new_tokens=max(draw.most_tokens - len(draw.tokens) for draw in draws),
                logits_processor=[Sampler(draws, self.vocabulary.ends[0])],
                stopping_criteria=[] if self.processor else [ThinningOut(draws)],  # images are more than tokens
                eos_token_id=self.vocabulary.ends,
                pad_token_id=self.tokenizer.pad_token_id,
            )
            draws = [draw for draw in draws if draw.is_open]
            if self.processor or not draws:
                return
            so_far = [draw.prompt + draw.tokens for draw in draws]
            inputs = self.tokenizer.pad({"input_ids": so_far}, return_tensors="pt").to(self.model.device)
