"""The other forms of the kept turns."""

from pathlib import Path
from typing import Any

from builders.chat.rows import KeptTurn
from builders.chat.settings import RoleplaySettings
from builders.chat.tokenized import Tokenized
from builders.chat.types import ASSISTANT, SYSTEM, USER
from builders.errors import InputError
from builders.release.contents import Export
from builders.run.run import Run

SHAREGPT_ROLES = {SYSTEM: "system", USER: "human", ASSISTANT: "gpt"}


def sharegpt(turn: KeptTurn, _: str) -> dict[str, Any]:
    messages = [{"from": SHAREGPT_ROLES[it["role"]], "value": it["content"]} for it in [*turn.prompt, turn.completion]]
    return {"id": turn.id, "conversations": messages}


def axolotl(turn: KeptTurn, _: str) -> dict[str, Any]:
    history = [{**message, "train": False} for message in turn.prompt]
    return {"id": turn.id, "messages": [*history, {**turn.completion, "train": True}]}


class PreferenceExport:
    """Counts its pairs, so that an export without any does not pass unnoticed."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.pairs = 0

    def convert(self, turn: KeptTurn, _: str) -> dict[str, Any] | None:
        if not turn.worse_reply:
            return None
        self.pairs += 1
        worse = {"role": ASSISTANT, "content": turn.worse_reply}
        return {"id": turn.id, "prompt": turn.prompt, "chosen": [turn.completion], "rejected": [worse]}

    def finish(self, _: Path) -> None:
        if not self.pairs:
            self.run.note(
                "There is no preference config, since no kept turn had a refusal or a lower-scored draw. "
                "Pairs come from --refusal-model, and from --best-of with --scorer."
            )


class TokenizedExport:
    """Fails the build, before anything is replaced, if not one row can be encoded."""

    def __init__(self, tokenized: Tokenized) -> None:
        self.tokenized = tokenized

    def convert(self, turn: KeptTurn, _: str) -> dict[str, Any] | None:
        encoded = self.tokenized.encode(turn.prompt, turn.reasoning, turn.answer)
        return {"id": turn.id, **encoded} if encoded else None

    def finish(self, _: Path) -> None:
        counts = self.tokenized.counts
        if not counts["longest"]:
            raise InputError(
                f"The tokenized export would be empty: {counts['too_long']} rows don't fit --max-length "
                f"{self.tokenized.max_length}, and the chat template refused {counts['refused_by_template']}. "
                "The replies are saved, so another --max-length or --tokenizer costs nothing."
            )


def chosen_exports(run: Run, settings: RoleplaySettings, tokenized: Tokenized | None) -> list[Export]:
    from datasets import List, Value

    text = Value("string")
    chat = List({"role": text, "content": text})
    marked = List({"role": text, "content": text, "train": Value("bool")})
    pairs = PreferenceExport(run)
    pair_features = {"id": text, "prompt": chat, "chosen": chat, "rejected": chat}
    exports = [
        Export("sharegpt", KeptTurn, {"id": text, "conversations": List({"from": text, "value": text})}, sharegpt),
        Export("axolotl", KeptTurn, {"id": text, "messages": marked}, axolotl),
        Export("preference", KeptTurn, pair_features, pairs.convert, write_files=pairs.finish),
    ]
    if tokenized:
        ids = List(Value("int32"))
        features = {"id": text, "input_ids": ids, "attention_mask": List(Value("int8")), "labels": ids}
        encoder = TokenizedExport(tokenized)
        exports.append(Export("tokenized", KeptTurn, features, encoder.convert, write_files=encoder.finish))
    return [export for export in exports if export.name in settings.formats]
