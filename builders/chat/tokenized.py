"""Token ids and labels: what the model sees at inference, then the reply and its end token, which alone are trained."""

import re
from bisect import bisect_left
from collections import Counter
from typing import Any

from builders.chat.template import ChatTemplate
from builders.chat.types import SYSTEM, USER, Message
from builders.errors import InputError
from builders.models.reasoning import CLOSE, OPEN
from builders.release.redact import public

IGNORED = -100
QUOTE = "\U000f0001"  # a private-use character, around a control token that a chat only spells

TokenRow = dict[str, list[int]]


class Tokenized:
    """Encodes rows for one tokenizer. Its template is tried at once, before anything is paid for."""

    def __init__(self, name: str, max_length: int | None, trust_remote_code: bool) -> None:
        from transformers import AutoTokenizer

        self.name = public(name)
        try:
            self.tokenizer: Any = AutoTokenizer.from_pretrained(name, trust_remote_code=trust_remote_code)
        except (OSError, ValueError) as error:
            raise InputError(f"--tokenizer {name} cannot be loaded: {error}") from None
        if not self.tokenizer.chat_template:
            raise InputError(f"--tokenizer {name} has no chat template.")
        try:
            self.thinking = ChatTemplate(self.tokenizer, thinking=True)
            self.direct = ChatTemplate(self.tokenizer, thinking=False)
        except InputError as error:
            raise InputError(f"--tokenizer {name}: {error}.") from None
        self.max_length = max_length or self.tokenizer.model_max_length
        control = {token.content for token in self.tokenizer.added_tokens_decoder.values() if token.special}
        control = (control | {*self.tokenizer.all_special_tokens, QUOTE}) - {OPEN, CLOSE}
        self.control = re.compile("|".join(map(re.escape, sorted(control, key=len, reverse=True))))
        self.counts = Counter(shortened=0, too_long=0, refused_by_template=0, longest=0)
        least = len(self._ids(self.direct.context([{"role": USER, "content": "Hi"}])))
        if self.max_length <= least:
            raise InputError(f"--max-length {self.max_length} leaves no room: the chat template takes {least} tokens.")

    def encode(self, prompt: list[Message], reasoning: str, answer: str) -> TokenRow | None:
        """None if even the last exchange does not fit, or the template will not take the conversation."""
        from jinja2 import TemplateError

        template = self.thinking if reasoning else self.direct
        trained = self._continuation(template.opening, template.reply(self._quote(reasoning), self._quote(answer)))
        quoted = [message | {"content": self._quote(message["content"])} for message in prompt]
        try:
            context = self._context(template, quoted, room=self.max_length - len(trained))
        except TemplateError:
            self.counts["refused_by_template"] += 1
            return None
        if context is None:
            self.counts["too_long"] += 1
            return None
        ids = context + trained
        self.counts["longest"] = max(self.counts["longest"], len(ids))
        return {"input_ids": ids, "attention_mask": [1] * len(ids), "labels": [IGNORED] * len(context) + trained}

    def statistics(self) -> dict[str, Any]:
        return {"tokenizer": self.name, **self.counts}

    def _context(self, template: ChatTemplate, prompt: list[Message], room: int) -> list[int] | None:
        """Drops the oldest exchanges until the rest fits. The system prompt stays."""
        ids = self._ids(template.context(prompt))
        if len(ids) <= room:
            return ids
        system = [message for message in prompt if message["role"] == SYSTEM]
        starts = [position for position, message in enumerate(prompt) if message["role"] == USER][1:]

        def ids_from(start: int) -> list[int]:
            return self._ids(template.context(system + prompt[start:]))

        first_fit = bisect_left(starts, True, key=lambda start: len(ids_from(start)) <= room)
        if first_fit == len(starts):
            return None
        self.counts["shortened"] += 1
        return ids_from(starts[first_fit])

    def _continuation(self, opening: str, reply: str) -> list[int]:
        """Some tokenizers put a space before a text's first word, so the reply is encoded in its place."""
        before = self._ids(opening)
        together = self._ids(opening + reply)
        if together[: len(before)] == before:
            return together[len(before) :]
        return self._ids(reply)

    def _quote(self, text: str) -> str:
        return self.control.sub(lambda match: QUOTE + match[0].encode().hex() + QUOTE, text)

    def _ids(self, text: str) -> list[int]:
        ids = []
        for position, piece in enumerate(text.split(QUOTE)):
            is_quoted = position % 2 == 1
            if is_quoted:
                piece = bytes.fromhex(piece).decode()
            ids += self.tokenizer.encode(piece, add_special_tokens=False, split_special_tokens=is_quoted, verbose=False)
        return ids
