"""The `transformers:` back end: batched, constrained generation in this process, for text and for images."""

from typing import Any

from builders.errors import Failed
from builders.models.backends.in_process import InProcess, Job
from builders.models.sizes import likely_tokens
from builders.models.types import TOO_LONG, Reply

CPU_BATCH, GPU_BATCH = 16, 64


class Generator(InProcess):
    needs, slots, gather_seconds = ("torch", "llguidance"), 2 * GPU_BATCH, 0.1

    def load(self) -> None:
        import llguidance.hf
        import torch
        import transformers as hf

        name, trust = self.spec.model, {"trust_remote_code": self.trust}
        sees = type(hf.AutoConfig.from_pretrained(name, **trust)) in hf.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
        self.processor = hf.AutoProcessor.from_pretrained(name, **trust) if sees else None
        self.tokenizer = self.processor.tokenizer if self.processor else hf.AutoTokenizer.from_pretrained(name, **trust)
        self.tokenizer.padding_side = "left"
        self.tokenizer.pad_token = self.tokenizer.pad_token or self.tokenizer.eos_token
        device = torch.accelerator.current_accelerator(check_available=True)
        loader = hf.AutoModelForImageTextToText if sees else hf.AutoModelForCausalLM
        halves = device or torch.cpu.get_capabilities().get("avx512_bf16")  # other CPUs only emulate 16 bits
        self.model = loader.from_pretrained(name, dtype="auto" if halves else torch.float32, **trust)
        self.model.to(device or "cpu")
        config, ends = self.model.config.get_text_config(), self.model.generation_config.eos_token_id
        self.longest = getattr(config, "max_position_embeddings", 1 << 30)
        self.ends = [*(ends if isinstance(ends, list) else [ends] if ends else []), self.tokenizer.eos_token_id]
        self.vocabulary = llguidance.hf.from_tokenizer(self.tokenizer, n_vocab=config.vocab_size, eos_token=self.ends)
        self.batch_size = 1 if sees and not device else GPU_BATCH if device else CPU_BATCH

    def run(self, jobs: list[Job]) -> list[Job]:
        import torch

        # A batch is padded to its longest prompt, so the oldest job takes those most like it.
        sizes = {job: likely_tokens(job.request.messages) for job in jobs}
        alike = sorted(jobs, key=lambda job: abs(sizes[job] - sizes[jobs[0]]))
        batch = [job for job in alike[: self.batch_size] if abs(sizes[job] - sizes[jobs[0]]) <= sizes[jobs[0]] + 200]
        try:
            self._generate(batch)
        except torch.OutOfMemoryError:
            self.batch_size = max(1, len(batch) // 2)
            if len(batch) == 1:
                batch[0].finish(Failed("the GPU ran out of memory"))
        return jobs

    def _encode(self, batch: list[Job]) -> Any:
        chats = [job.request.messages for job in batch]
        options = {"add_generation_prompt": True, "tokenize": True, "return_dict": True, "return_tensors": "pt"}
        if not self.processor:
            return self.tokenizer.apply_chat_template(chats, padding=True, **options)

        def parts(content: Any) -> list[dict[str, str]]:
            if isinstance(content, str):
                return [{"type": "text", "text": content}]
            return [{"type": "image", "url": p["image_url"]["url"]} if "image_url" in p else p for p in content]

        chats = [[{**message, "content": parts(message["content"])} for message in chat] for chat in chats]
        return self.processor.apply_chat_template(chats, processor_kwargs={"padding": True}, **options)

    def _generate(self, batch: list[Job]) -> None:
        from builders.models.backends.sampler import Draw, Sampler

        inputs = self._encode(batch).to(self.model.device)
        lengths = inputs["attention_mask"].sum(dim=1).tolist()
        if max(lengths) >= self.longest:
            batch[lengths.index(max(lengths))].finish(Reply(finish=TOO_LONG))
            return
        draws = [
            Draw(job, length, self.longest - length, self.tokenizer, self.vocabulary, self.ends)
            for job, length in zip(batch, lengths, strict=True)
        ]
        self.model.generate(
            **inputs,
            do_sample=False,
            repetition_penalty=1.0,
            max_new_tokens=max(draw.most_tokens for draw in draws),
            logits_processor=[Sampler(draws, self.ends[0])],
            eos_token_id=self.ends,
            pad_token_id=self.tokenizer.pad_token_id,
        )
