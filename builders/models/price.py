"""What a reply costs."""

import os
from collections.abc import Callable

from builders.models.settings import Spec
from builders.models.types import Reply

Price = Callable[[Reply], float]  # dollars for a reply's tokens, at the standard tier
OPENAI_URL = "https://api.openai.com/v1"


def default_url() -> str:
    """Where an `openai:` model without an @URL is."""
    return os.environ.get("OPENAI_BASE_URL") or OPENAI_URL


def find_price(spec: Spec, given: tuple[float, float] | None) -> Price | None:
    """None where the price is unknown. Models on the user's own hardware cost no API money."""
    if given or spec.backend != "openai":
        rate_in, rate_out = given or (0, 0)
        return lambda reply: (reply.prompt_tokens * rate_in + reply.completion_tokens * rate_out) / 1e6
    if not spec.urls:  # OPENAI_BASE_URL is often a proxy in front of OpenAI
        return listed_price(spec.model, provider_api_url=default_url()) or listed_price(
            spec.model, provider_id="openai"
        )
    if spec.urls[0].startswith("https://"):
        return listed_price(spec.model, provider_api_url=spec.urls[0])
    return None


def listed_price(model: str, **provider: str) -> Price | None:
    from genai_prices import Usage, calc_price

    def price(reply: Reply) -> float:
        cached = min(reply.cached_tokens, reply.prompt_tokens)
        usage = Usage(
            input_tokens=reply.prompt_tokens,
            cache_read_tokens=cached,
            cache_write_tokens=min(reply.cache_write_tokens, reply.prompt_tokens - cached),
            output_tokens=reply.completion_tokens,
        )
        return float(calc_price(usage, model, **provider).total_price)  # type: ignore[call-overload]

    try:
        price(Reply())
    except LookupError:
        return None
    return price
