"""Samples each row of a `generate` batch with its own seed, settings and grammar, and hands it over when it ends."""

from typing import Any

import llguidance.hf
import numpy as np
import torch
from llguidance import LLMatcher

from builders.models.backends.in_process import Job
from builders.models.reasoning import CLOSE, OPEN, loops
from builders.models.types import Reply

CANDIDATES = 200  # the rest of the vocabulary holds next to no probability
COLDEST = 1e-4  # stands for a temperature of 0
LOOP_CHECK_EVERY = 64
TAG_TOKENS = 8  # enough to spell a reasoning tag and the white space after it


class Vocabulary:
    """A model's tokens, as the sampler and the grammars need them."""

    def __init__(self, tokenizer: Any, model: Any) -> None:
        self.tokenizer = tokenizer
        ends = model.generation_config.eos_token_id or []
        if isinstance(ends, int):
            ends = [ends]
        self.ends: list[int] = [*ends, tokenizer.eos_token_id]
        size = model.config.get_text_config().vocab_size
        self.for_grammars = llguidance.hf.from_tokenizer(tokenizer, n_vocab=size, eos_token=self.ends)

    def text(self, tokens: list[int]) -> str:
        return self.tokenizer.decode(tokens, clean_up_tokenization_spaces=False)

    def ends_with(self, tokens: list[int], tag: str) -> bool:
        return self.text(tokens[-TAG_TOKENS:]).rstrip().endswith(tag)

    def grammar(self, shape: str | dict[str, Any] | None) -> LLMatcher | None:
        if not shape:
            return None
        if isinstance(shape, str):
            return LLMatcher(self.for_grammars, LLMatcher.grammar_from_regex(shape))
        compact = LLMatcher.grammar_from_json_schema(shape, defaults={"whitespace_pattern": " ?"})
        return LLMatcher(self.for_grammars, compact)


class Draw:
    """One reply in the making. Its grammar waits while the model thinks."""

    def __init__(self, job: Job, prompt: list[int], vocabulary: Vocabulary, room: int) -> None:
        self.job = job
        self.prompt_tokens = len(prompt)
        self.vocabulary = vocabulary
        self.sampling = job.request.sampling
        self.most_tokens = min(room, self.sampling["max_tokens"])
        self.random = torch.Generator().manual_seed(job.request.seed)
        self.grammar = vocabulary.grammar(job.request.shape)
        self.thinking = vocabulary.ends_with(prompt, OPEN)
        self.tokens: list[int] = []

    def step(self, logits: torch.Tensor) -> int:
        token = self._choose(logits)
        if token in self.vocabulary.ends:
            self._finish("stop")
            return token
        self.tokens.append(token)
        if self.thinking:
            self.thinking = not self.vocabulary.ends_with(self.tokens, CLOSE)
        elif self.grammar:
            self.grammar.consume_token(token)
        if len(self.tokens) >= self.most_tokens:
            self._finish("length")
        elif len(self.tokens) % LOOP_CHECK_EVERY == 0 and loops(self.vocabulary.text(self.tokens)):
            self._finish("repetition")
        return token

    def _choose(self, logits: torch.Tensor) -> int:
        if not self.grammar or self.thinking:
            return self._sample(logits)
        likeliest = int(logits.argmax())
        if not self.tokens and self.vocabulary.ends_with([likeliest], OPEN):
            self.thinking = True
            return likeliest
        allowed = np.unpackbits(np.frombuffer(self.grammar.compute_bitmask(), np.uint8), bitorder="little")
        forbidden = torch.from_numpy(allowed[: len(logits)] == 0)
        return self._sample(logits.masked_fill(forbidden, -torch.inf))

    def _sample(self, logits: torch.Tensor) -> int:
        values, candidates = logits.topk(min(len(logits), self.sampling.get("top_k") or CANDIDATES))
        temperature = max(self.sampling.get("temperature", 1.0), COLDEST)
        chances = (values / temperature).softmax(0)
        of_likelier_tokens = chances.cumsum(0) - chances
        chances[of_likelier_tokens > self.sampling.get("top_p", 1.0)] = 0
        return int(candidates[torch.multinomial(chances, 1, generator=self.random)])

    def _finish(self, why: str) -> None:
        text = self.vocabulary.text(self.tokens)
        self.job.finish(Reply(text, finish=why, prompt_tokens=self.prompt_tokens, completion_tokens=len(self.tokens)))


class Sampler:
    """A logits processor that leaves greedy search one choice for each row."""

    def __init__(self, draws: list[Draw], end: int) -> None:
        self.draws = draws
        self.end = end

    def __call__(self, _: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        tokens = []
        for draw, logits in zip(self.draws, scores.float().cpu(), strict=True):
            if draw.job.answer.done():
                tokens.append(self.end)
            else:
                tokens.append(draw.step(logits))
        forced = torch.full_like(scores, -torch.inf)
        forced[range(len(tokens)), tokens] = 0
        return forced
