"""What a request costs, and the cap on what a build may spend."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress

from builders.errors import BuildError, Failed
from builders.models.journal import Journal
from builders.models.settings import Spec
from builders.models.types import Message, Passing, Reply

Price = Callable[[Reply], float]  # dollars for a reply's tokens
IMAGE_TOKENS, MOST_IMAGE_TOKENS = 1500, 40_000


def find_price(spec: Spec, override: tuple[float, float] | None) -> Price | None:
    """None where the price is unknown. Models on the user's own hardware cost no API money."""
    if override or spec.backend != "openai":
        rate_in, rate_out = override or (0, 0)
        return lambda reply: (reply.prompt_tokens * rate_in + reply.completion_tokens * rate_out) / 1e6
    if spec.urls and not spec.urls[0].startswith("https://"):
        return None
    from genai_prices import Usage, calc_price

    from builders.models.openai import default_url

    def at(**provider: str) -> Price:
        def price(reply: Reply) -> float:
            cached = min(reply.cached_tokens, reply.prompt_tokens)
            usage = Usage(
                input_tokens=reply.prompt_tokens,
                cache_read_tokens=cached,
                cache_write_tokens=min(reply.cache_write_tokens, reply.prompt_tokens - cached),
                output_tokens=reply.completion_tokens,
            )
            return float(calc_price(usage, spec.model, **provider).total_price)  # type: ignore[call-overload]

        return price

    by_address = at(provider_api_url=spec.urls[0] if spec.urls else default_url())
    # OPENAI_BASE_URL is often a proxy in front of OpenAI.
    for candidate in [by_address] if spec.urls else [by_address, at(provider_id="openai")]:
        with suppress(LookupError):
            candidate(Reply())
            return candidate
    return None


def prompt_size(messages: list[Message]) -> tuple[int, int]:
    """The likely and the greatest possible number of tokens. No tokenizer makes more tokens than bytes."""
    size = images = 0
    for message in messages:
        content = message["content"]
        for part in [{"text": content}] if isinstance(content, str) else content:
            size += len(part.get("text", "").encode()) + 16
            images += "image_url" in part
    return size // 4 + images * IMAGE_TOKENS, size + images * MOST_IMAGE_TOKENS


class Budget:
    """A request is sent only if its worst case fits beside all that is spent or in flight."""

    def __init__(self, cap: float, journal: Journal) -> None:
        self.cap, self.journal = cap, journal
        self.spent, self.left_over = journal.spent(), journal.holds()
        self.unanswered = sum(self.left_over.values())
        self.in_flight, self.reserved = 0, 0.0
        self.turn, self.settled = asyncio.Lock(), asyncio.Event()

    @asynccontextmanager
    async def reserve(self, name: str, usd: float) -> AsyncIterator[None]:
        """A `name` that an earlier run left reserved is the same request, in a batch that is still open."""
        if name in self.left_over:
            self.unanswered -= self.left_over.pop(name)
        else:
            await self._wait_for(usd)
        self.in_flight, self.reserved, accounted = self.in_flight + 1, self.reserved + usd, False
        try:
            self.journal.hold(name, usd)
            yield
            accounted = True
        except (Passing, Failed, BuildError) as error:
            accounted = not (isinstance(error, Passing) and error.maybe_billed)
            raise
        finally:
            self.in_flight, self.reserved = self.in_flight - 1, self.reserved - usd
            self.settled.set()
            if accounted:
                self.journal.release(name)
            else:
                self.left_over[name] = usd
                self.unanswered += usd

    def pay(self, key: str, usd: float) -> None:
        self.spent += usd
        if key in self.left_over:  # collected from a batch that nothing asks for any more
            self.unanswered -= self.left_over.pop(key)
            self.journal.release(key)

    async def _wait_for(self, usd: float) -> None:
        async with self.turn:
            while self.spent + self.unanswered + self.reserved + usd > self.cap:
                if not self.in_flight:
                    raise BuildError(self._exhausted(usd))
                self.settled.clear()
                await self.settled.wait()

    def _exhausted(self, usd: float) -> str:
        held = f", ${self.unanswered:.4f} may have been billed for unanswered requests" if self.unanswered else ""
        return (
            f"the budget of ${self.cap:g} is reached: ${self.spent:.4f} is spent{held}, "
            f"and the next request could cost ${usd:.4f}. Raise --budget to go on"
        )
