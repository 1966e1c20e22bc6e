"""Token ids and labels that train the last turn alone, reasoning included, whatever the chat template does to it."""

import re
from bisect import bisect_left
from collections import Counter
from typing import Any

from builders.chat.types import Message
from builders.errors import InputError
from builders.models.reasoning import CLOSE, OPEN
from builders.release.redact import public

IGNORED = -100
SLOT, QUOTE = "\U000f0000", "\U000f0001"  # private-use characters that stand in for text while the template runs
OWN_THINKING = re.compile(rf"({OPEN}\s*)?({CLOSE}\s*)?\Z")


class Tokenized:
    def __init__(self, name: str, max_length: int | None, trust_remote_code: bool) -> None:
        from transformers import AutoTokenizer

        try:
            self.tokenizer: Any = AutoTokenizer.from_pretrained(name, trust_remote_code=trust_remote_code)
        except (OSError, ValueError) as error:
            raise InputError(f"--tokenizer {name} cannot be loaded: {error}") from None
        if not self.tokenizer.chat_template:
            raise InputError(f"--tokenizer {name} has no chat template.")
        self.name, self.max_length = public(name), max_length or self.tokenizer.model_max_length
        control = {token.content for token in self.tokenizer.added_tokens_decoder.values() if token.special}
        self.control = sorted((control | set(self.tokenizer.all_special_tokens)) - {OPEN, CLOSE}, key=len, reverse=True)
        self.quoted = re.compile("|".join(map(re.escape, [*self.control, SLOT, QUOTE])))
        self.counts = Counter(shortened=0, too_long=0, refused_by_template=0, longest=0)

    def encode(self, prompt: list[Message], completion: str) -> dict[str, list[int]] | None:
        """None if even the last exchange does not fit, or the template will not take the conversation."""
        from jinja2 import TemplateError

        system = prompt[:1] if prompt[0]["role"] == "system" else []
        starts = [len(system)] + [at for at, it in enumerate(prompt) if it["role"] == "user" and at > len(system)]

        def fitting(start: int) -> dict[str, list[int]] | None:
            row = self._row(system + prompt[start:], completion)
            return row if len(row["input_ids"]) <= self.max_length else None

        try:
            if not (row := fitting(starts[0])):
                first = bisect_left(starts, True, lo=1, key=lambda start: bool(fitting(start)))
                row = fitting(starts[first]) if first < len(starts) else None
                self.counts["shortened" if row else "too_long"] += 1
        except TemplateError:
            self.counts["refused_by_template"] += 1
            return None
        self.counts["longest"] = max(self.counts["longest"], len(row["input_ids"]) if row else 0)
        return row

    def statistics(self) -> dict[str, Any]:
        return {"tokenizer": self.name, **self.counts}

    def _row(self, prompt: list[Message], completion: str) -> dict[str, list[int]]:
        # The template never sees the reply, so it cannot delete the reasoning.
        chat = [it | {"content": self._quote(it["content"])} for it in prompt] + [
            {"role": "assistant", "content": SLOT}
        ]
        before, _, after = self.tokenizer.apply_chat_template(chat, tokenize=False).rpartition(SLOT)
        if completion.startswith(OPEN):
            before = before[:-100] + OWN_THINKING.sub("", before[-100:])
        context, trained = self._ids(before), self._ids(self._quote(completion) + after.rstrip())
        return {"input_ids": context + trained, "labels": [IGNORED] * len(context) + trained}

    def _quote(self, text: str) -> str:
        """Mark where a chat spells a control token, which must stay text."""
        return self.quoted.sub(lambda match: QUOTE + match[0].encode().hex() + QUOTE, text)

    def _ids(self, text: str) -> list[int]:
        ids = []
        for at, piece in enumerate(text.split(QUOTE)):
            spelt = bytes.fromhex(piece).decode() if at % 2 else piece
            ids += self.tokenizer.encode(
                spelt, add_special_tokens=False, split_special_tokens=bool(at % 2), verbose=False
            )
        return ids
