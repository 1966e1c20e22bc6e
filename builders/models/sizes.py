"""How many tokens a prompt has, as far as that can be told without the model's tokenizer."""

import re
import string

from builders.models.types import BYTES_A_TOKEN, Message, Reply

MESSAGE_TOKENS = 4  # that a chat template adds
LIKELY_IMAGE_TOKENS = 1500
MOST_IMAGE_TOKENS = 40_000
PLAIN_BYTES = (string.ascii_lowercase + " ").encode()
FEWEST_PLAIN_BYTES_A_TOKEN = 2.5  # English has over 4

# What tokenizers cut a text into before they merge its letters. It must never count more pieces than there are tokens.
PIECE = re.compile(
    r"""[\u3040-\u9fff]{1,2}                       # Chinese and Japanese
      | [a-zA-Z\x80-\u303f\ua000-\U0010ffff]+     # a word of any other script, with its marks
      | [0-9]{1,3}
      | [!-/:-@\[-`{-~]+                           # "?!"
    """,
    re.VERBOSE,
)
FEWEST_TOKENS_A_PIECE = 0.8  # a sign may join the word after it
SMALLEST_CONTEXT = 128  # a count below this is a server's placeholder


def text_and_images(messages: list[Message]) -> tuple[str, int]:
    texts = []
    images = 0
    for message in messages:
        if isinstance(message["content"], str):
            texts.append(message["content"])
            continue
        texts += [part.get("text", "") for part in message["content"]]
        images += sum("image_url" in part for part in message["content"])
    return "\n".join(texts), images


def likely_tokens(messages: list[Message]) -> int:
    text, images = text_and_images(messages)
    return len(text.encode()) // BYTES_A_TOKEN + MESSAGE_TOKENS * len(messages) + images * LIKELY_IMAGE_TOKENS


def most_tokens(messages: list[Message]) -> int:
    """A bound for budgets. Every byte is a token, but for small letters and spaces."""
    text, images = text_and_images(messages)
    encoded = text.encode()
    others = len(encoded.translate(None, PLAIN_BYTES))
    plain = round((len(encoded) - others) / FEWEST_PLAIN_BYTES_A_TOKEN)
    return plain + others + 4 * MESSAGE_TOKENS * len(messages) + images * MOST_IMAGE_TOKENS


def prompt_was_cut(messages: list[Message], reply: Reply) -> bool:
    """Whether the server counted fewer tokens than the prompt can have, as one does that cuts it to fit."""
    counted = reply.prompt_tokens + reply.cached_tokens  # some servers count the two apart
    if reply.estimated or counted < SMALLEST_CONTEXT:
        return False
    text, _ = text_and_images(messages)
    if len(text.encode()) <= counted * BYTES_A_TOKEN:  # spares most prompts the slow count
        return False
    return counted < FEWEST_TOKENS_A_PIECE * len(PIECE.findall(text))
