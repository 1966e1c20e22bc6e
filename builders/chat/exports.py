"""Joins outcomes to their conversations and replies, and writes each row in every form that was asked for."""

from collections import Counter
from collections.abc import Collection, Iterator
from typing import TYPE_CHECKING, Any

from builders.chat.plan import Plans
from builders.chat.tokenized import Tokenized
from builders.chat.types import Message, Turn
from builders.models.journal import Journal
from builders.models.reasoning import CLOSE, OPEN, split
from builders.models.types import Reply
from builders.release.folder import Release, message_list

if TYPE_CHECKING:
    from datasets import Dataset

Row = dict[str, Any]
SHAREGPT_ROLES = {"system": "system", "user": "human", "assistant": "gpt"}


def declare(release: Release) -> None:
    from datasets import List, Value

    text, number, chat = Value("string"), Value("int32"), message_list()
    ids = {"id": text, "conversation_id": text, "turn": number}
    scores = {"non_refusal": Value("float64"), "attempts": number}
    release.declare("default", ids | {"prompt": chat, "completion": chat} | scores)
    release.declare("rejected", ids | {"reason": text, "detail": text, "last_user": text, "reply": text} | scores)
    release.declare("sharegpt", {"id": text, "conversations": List({"from": text, "value": text})})
    release.declare("axolotl", {"id": text, "messages": List({"role": text, "content": text, "train": Value("bool")})})
    release.declare("preference", {"id": text, "prompt": chat, "chosen": chat, "rejected": chat})
    release.declare("tokenized", {"id": text, "input_ids": List(number), "labels": List(number)})


def as_message(reply: Reply) -> Message:
    reasoning, answer = split(reply)
    return {"role": "assistant", "content": f"{OPEN}\n{reasoning}\n{CLOSE}\n\n{answer}" if reasoning else answer}


def in_source_order(outcomes: "Dataset", plans: Plans, journal: Journal) -> Iterator[Row]:
    table, index, turns = outcomes.data.table.sort_by("conversation"), -1, iter(list[Turn]())
    for outcome in (row for batch in table.to_batches(1000) for row in batch.to_pylist()):
        if outcome["conversation"] != index:
            plan = plans[index := outcome["conversation"]]
            turns = iter(plan.turns)
        turn, reply = next(turns), outcome["reply"] and journal.get(outcome["reply"])
        prompt, completion = plan.messages[: turn.position], as_message(reply or Reply())
        yield outcome | {
            "id": turn.id,
            "conversation_id": plan.conversation_id,
            "turn": turn.position,
            "prompt": prompt,
            "completion": [completion],
            "last_user": next((it["content"] for it in reversed(prompt) if it["role"] == "user"), None),
            "reply": completion["content"] if reply else None,
            "tokens": reply and (reply.prompt_tokens + reply.completion_tokens, reply.completion_tokens),
        }


class Exporter:
    def __init__(self, release: Release, journal: Journal, formats: Collection[str], tokenized: Tokenized | None):
        self.release, self.journal, self.formats, self.tokenized = release, journal, formats, tokenized
        self.scores, self.attempts, self.reply_lengths, self.lengths = (Counter[int]() for _ in range(4))
        declare(release)

    def write(self, row: Row) -> None:
        if row["non_refusal"] is not None:
            self.scores[min(9, int(row["non_refusal"] * 10))] += 1
        if not self.release.admits(row):
            return
        self.release.keep("train", row)
        self.attempts[row["attempts"]] += 1
        self.lengths[row["tokens"][0]] += 1
        self.reply_lengths[1 << max(0, row["tokens"][1] - 1).bit_length()] += 1
        for name in self.formats:
            if exported := self._form(name, row):
                self.release.add(name, "train", {"id": row["id"]} | exported)

    def _form(self, name: str, row: Row) -> Row | None:
        prompt, completion = row["prompt"], row["completion"]
        if name == "sharegpt":
            return {
                "conversations": [
                    {"from": SHAREGPT_ROLES[it["role"]], "value": it["content"]} for it in prompt + completion
                ]
            }
        if name == "axolotl":
            return {"messages": [it | {"train": False} for it in prompt] + [completion[0] | {"train": True}]}
        if name == "preference":
            refused = self.journal.get(row["refused_reply"] or "")
            return {"prompt": prompt, "chosen": completion, "rejected": [as_message(refused)]} if refused else None
        return self.tokenized.encode(prompt, completion[0]["content"]) if self.tokenized else None

    def statistics(self) -> dict[str, Any]:
        lengths = sorted(self.lengths.elements()) or [0]
        return {
            "non_refusal": {f"{tenth / 10:.1f}–{(tenth + 1) / 10:.1f}": self.scores[tenth] for tenth in range(10)}
            if self.scores
            else {},
            "attempts": {str(count): rows for count, rows in sorted(self.attempts.items())},
            "reply_tokens": {f"≤ {most:,}": rows for most, rows in sorted(self.reply_lengths.items())},
            "row_tokens": {"median": lengths[len(lengths) // 2], "longest": lengths[-1]},
            # Room for a chat template or tokenizer that needs a little more than the generator's.
            "max_length": (int(lengths[-1] * 1.1) // 1024 + 1) * 1024,
            "tokenized": self.tokenized and self.tokenized.statistics(),
        }
