"""Starts a model's reasoning for it, on servers that can continue an unfinished turn."""

from typing import Any

from builders.models.types import Reply

CONTINUE = "continue_final_message"


def with_opening(body: dict[str, Any], opening: str, *, is_llama_cpp: bool) -> dict[str, Any]:
    if is_llama_cpp:
        # The server puts this right after <think>, where a model has learnt to find a line break.
        turn = {"role": "assistant", "content": "", "reasoning_content": f"\n{opening}"}
    else:
        turn = {"role": "assistant", "content": f"<think>\n{opening}"}
    return body | {"messages": [*body["messages"], turn], CONTINUE: True, "add_generation_prompt": False}


def restore_opening(reply: Reply, opening: str) -> None:
    """Put our words in front of the model's, unless the server has."""
    if reply.reasoning.strip():
        if not reply.reasoning.lstrip().startswith(opening):
            reply.reasoning = opening + reply.reasoning
    elif "</think>" in reply.content and not reply.content.lstrip().startswith(("<think>", opening)):
        reply.content = f"<think>\n{opening}{reply.content}"
