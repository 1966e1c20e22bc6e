"""Holds a llama.cpp server to a reply's shape."""

from typing import Any

import msgspec

from builders.models.backends.http import Transport
from builders.models.gbnf import to_gbnf


async def grammar_for(shape: str, body: dict[str, Any], server: Transport) -> str | None:
    """None if the server does not show the prompt, as behind some gateways: a guess could stop a model thinking."""
    rendered = await server.request("POST", "/../apply-template", msgspec.json.encode(body))
    prompt = rendered.json().get("prompt")
    if not isinstance(prompt, str):
        return None
    properties = await server.request("GET", "/../props")
    return to_gbnf(shape, properties.json().get("chat_template") or "<think>", prompt)
