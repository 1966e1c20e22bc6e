"""Gives a history the order of roles that every chat template takes, without losing any of its text."""

from builders.chat.types import ASSISTANT, SYSTEM, USER, Message

OPENING = "[Begin the scene.]"  # stands in for the user before a character's greeting


def alternating(history: list[Message]) -> list[Message]:
    """At most one system message, then the user and the model in turn, the user first.

    A later system message, such as an author's note, joins the user's turn beside it or becomes one.
    """
    messages: list[Message] = []
    last_role = ""
    for message in history:
        role = message["role"]
        if role == SYSTEM and last_role not in ("", SYSTEM):
            role = USER
            message = {"role": USER, "content": message["content"]}
        if messages and role == last_role:  # an unreadable message has no role
            messages[-1] = {"role": role, "content": f"{messages[-1]['content']}\n\n{message['content']}"}
            continue
        if role == ASSISTANT and last_role != USER:
            messages.append({"role": USER, "content": OPENING})
        messages.append(message)
        last_role = role
    return messages


def system_in_first_turn(messages: list[Message]) -> list[Message]:
    """For a template that has no system role."""
    if messages[0]["role"] != SYSTEM:
        return messages
    return alternating([{"role": USER, "content": messages[0]["content"]}, *messages[1:]])
