"""Samples each row of a `generate` batch with its own seed, settings and grammar, and hands it over when it ends."""

from random import Random
from typing import Any

import llguidance.hf
import torch
from llguidance import LLMatcher

from builders.models.backends.in_process import Job
from builders.models.reasoning import CLOSE, OPEN, loops
from builders.models.types import Reply

CANDIDATES = 200  # the rest of the vocabulary holds next to no probability
COLDEST = 1e-4  # stands for a temperature of 0
LOOP_CHECK_EVERY = 64
READING_SPEED = 10  # prompt tokens that are read in the time it takes to write one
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
        self.prompt = prompt
        self.vocabulary = vocabulary
        sampling = job.request.sampling
        self.most_tokens = min(room, sampling["max_tokens"])
        self.temperature = max(sampling.get("temperature", 1.0), COLDEST)
        self.top_p = sampling.get("top_p", 1.0)
        self.top_k = sampling.get("top_k") or 0
        if self.top_k <= 0:  # servers take 0 and -1 for no limit
            self.top_k = CANDIDATES
        self.random = Random(job.request.seed)
        self.grammar = vocabulary.grammar(job.request.shape)
        self.thinking = vocabulary.ends_with(prompt, OPEN)
        self.tokens: list[int] = []

    @property
    def is_open(self) -> bool:
        return not self.job.answer.done()

    def allowed(self, likeliest: int) -> bytes | None:
        """A bit for each token that may come next, or None if any may."""
        if not self.grammar or self.thinking:
            return None
        if not self.tokens and self.vocabulary.ends_with([likeliest], OPEN):
            self.thinking = True
            return (1 << likeliest).to_bytes(likeliest // 8 + 1, "little")
        return self.grammar.compute_bitmask()

    def take(self, token: int) -> None:
        if token in self.vocabulary.ends:
            self._finish("stop")
            return
        self.tokens.append(token)
        if self.thinking:
            self.thinking = not self.vocabulary.ends_with(self.tokens, CLOSE)
        elif self.grammar:
            self.grammar.consume_token(token)
        if len(self.tokens) >= self.most_tokens:
            self._finish("length")
        elif len(self.tokens) % LOOP_CHECK_EVERY == 0 and loops(self.vocabulary.text(self.tokens)):
            self._finish("repetition")

    def _finish(self, why: str) -> None:
        text = self.vocabulary.text(self.tokens)
        self.job.finish(Reply(text, finish=why, prompt_tokens=len(self.prompt), completion_tokens=len(self.tokens)))


def constrained(logits: torch.Tensor, draws: list[Draw]) -> torch.Tensor:
    """The logits without the tokens that each row's grammar forbids."""
    likeliest = logits.argmax(dim=1).tolist()
    masks = [draw.allowed(token) for draw, token in zip(draws, likeliest, strict=True)]
    if not any(masks):
        return logits
    width = logits.shape[1]
    size = -(-width // 8)
    anything = b"\xff" * size
    packed = bytearray().join((mask or anything)[:size].ljust(size, b"\0") for mask in masks)
    octets = torch.frombuffer(packed, dtype=torch.uint8).to(logits.device).view(len(draws), size, 1)
    bits = 1 << torch.arange(8, dtype=torch.uint8, device=logits.device)
    forbidden = (octets & bits).flatten(1)[:, :width] == 0
    return logits.masked_fill(forbidden, -torch.inf)


def sample(logits: torch.Tensor, draws: list[Draw]) -> list[int]:
    """A token for each row. Only these leave the GPU: a batch's logits take longer to copy than to compute."""
    settings = [[draw.temperature, draw.top_p, draw.top_k, draw.random.random()] for draw in draws]
    temperature, top_p, top_k, luck = torch.tensor(settings, device=logits.device).split(1, dim=1)
    most = min(logits.shape[1], max(draw.top_k for draw in draws))
    values, candidates = logits.topk(most)
    if not values[:, 0].isfinite().all():
        raise ValueError("the model gave scores that are no numbers")
    ranks = torch.arange(most, device=logits.device)
    chances = (values.float().masked_fill(ranks >= top_k, -torch.inf) / temperature).softmax(dim=1)
    of_likelier_tokens = chances.cumsum(dim=1) - chances
    chances = chances.masked_fill(of_likelier_tokens > top_p, 0)
    totals = chances.cumsum(dim=1)
    rank = (totals < luck * totals[:, -1:]).sum(dim=1, keepdim=True)
    last_possible = (chances > 0).sum(dim=1, keepdim=True) - 1  # rounding may carry the rank past it
    return candidates.gather(1, rank.minimum(last_possible)).flatten().tolist()


class Sampler:
    """A logits processor that leaves greedy search one choice for each row."""

    def __init__(self, draws: list[Draw], end: int) -> None:
        self.draws = draws
        self.end = end

    def __call__(self, _: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        tokens = [self.end] * len(self.draws)
        rows = [row for row, draw in enumerate(self.draws) if draw.is_open]
        if rows:
            draws = [self.draws[row] for row in rows]
            for row, token in zip(rows, sample(constrained(scores[rows], draws), draws), strict=True):
                self.draws[row].take(token)
                tokens[row] = token
        forced = torch.full_like(scores, -torch.inf)
        forced[range(len(tokens)), tokens] = 0
        return forced


class ThinningOut:
    """A stopping criterion that ends a batch whose open rows had better go on in a smaller one.

    A finished row is computed like any other. Starting anew means reading the open rows' tokens again, so it waits
    until the finished rows have wasted as much time as that takes.
    """

    def __init__(self, draws: list[Draw]) -> None:
        self.draws = draws
        self.wasted_tokens = 0

    def __call__(self, tokens: torch.Tensor, _: torch.Tensor, **__: Any) -> bool:
        rows, width = tokens.shape
        open_rows = sum(draw.is_open for draw in self.draws)
        self.wasted_tokens += rows - open_rows
        return open_rows <= rows // 2 and self.wasted_tokens * READING_SPEED >= open_rows * width
