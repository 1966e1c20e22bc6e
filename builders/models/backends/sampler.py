"""Samples each row of a `generate` batch with its own seed, settings and grammar, and hands it over when it ends."""

from typing import Any

import numpy as np
import torch
from llguidance import LLMatcher

from builders.models.backends.in_process import Job
from builders.models.reasoning import loops
from builders.models.types import Reply

CANDIDATES = 200  # the rest of the vocabulary holds next to no probability
LOOP_CHECK_EVERY = 64


class Draw:
    def __init__(self, job: Job, prompt_tokens: int, room: int, tokenizer: Any, vocabulary: Any, ends: list[int]):
        self.job, self.prompt_tokens, self.tokenizer, self.ends = job, prompt_tokens, tokenizer, ends
        self.sampling, shape = job.request.sampling, job.request.shape
        self.most_tokens = min(room, self.sampling["max_tokens"])
        self.random = torch.Generator().manual_seed(job.request.seed)
        self.tokens: list[int] = []
        self.grammar = None
        if isinstance(shape, dict):
            compact = LLMatcher.grammar_from_json_schema(shape, defaults={"whitespace_pattern": " ?"})
            self.grammar = LLMatcher(vocabulary, compact)
        elif shape:
            self.grammar = LLMatcher(vocabulary, LLMatcher.grammar_from_regex(shape))

    def step(self, logits: torch.Tensor) -> int:
        if self.grammar:
            allowed = np.unpackbits(np.frombuffer(self.grammar.compute_bitmask(), np.uint8), bitorder="little")
            logits = logits.masked_fill(torch.from_numpy(allowed[: len(logits)] == 0), -torch.inf)
        values, candidates = logits.topk(min(len(logits), self.sampling.get("top_k") or CANDIDATES))
        chances = (values / max(self.sampling.get("temperature", 1.0), 1e-4)).softmax(0)
        chances[chances.cumsum(0) - chances > self.sampling.get("top_p", 1.0)] = 0
        token = int(candidates[torch.multinomial(chances, 1, generator=self.random)])
        if token in self.ends:
            self._finish("stop")
            return token
        if self.grammar:
            self.grammar.consume_token(token)
        self.tokens.append(token)
        if len(self.tokens) >= self.most_tokens:
            self._finish("length")
        elif len(self.tokens) % LOOP_CHECK_EVERY == 0 and loops(self.tokenizer.decode(self.tokens)):
            self._finish("repetition")
        return token

    def _finish(self, why: str) -> None:
        text = self.tokenizer.decode(self.tokens, clean_up_tokenization_spaces=False)
        self.job.finish(Reply(text, finish=why, prompt_tokens=self.prompt_tokens, completion_tokens=len(self.tokens)))


class Sampler:
    """A logits processor that leaves greedy search one choice for each row."""

    def __init__(self, draws: list[Draw], end: int) -> None:
        self.draws, self.end = draws, end

    def __call__(self, _: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        rows = zip(self.draws, scores.float().cpu(), strict=True)
        tokens = [self.end if draw.job.answer.done() else draw.step(logits) for draw, logits in rows]
        forced = torch.full_like(scores, -torch.inf)
        forced[range(len(tokens)), tokens] = 0
        return forced
