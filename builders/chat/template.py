"""Learns from a tokenizer's chat template what its model sees at inference, and how it writes a reply."""

import re
from collections.abc import Callable
from typing import Any

from builders.chat.roles import system_in_first_turn
from builders.chat.types import ASSISTANT, SYSTEM, USER, Message
from builders.errors import InputError
from builders.models.reasoning import CLOSE, OPEN

# Stand-ins for text while the template runs. It never sees a real reply, so it cannot delete the reasoning.
RULES = "@rules@"
QUESTION = "@question@"
REASONING = "@reasoning@"
ANSWER = "@answer@"
NEXT_QUESTION = "@next@"
TRIAL = [
    {"role": SYSTEM, "content": RULES},
    {"role": USER, "content": "Hello."},
    {"role": ASSISTANT, "content": "Hello."},
    {"role": USER, "content": QUESTION},
]
REASONING_FIELDS = dict.fromkeys(("reasoning_content", "reasoning", "thinking"), REASONING)
STAND_IN = re.compile(f"{REASONING}|{ANSWER}")
GEMMA_THINKS = "<|think|>"
GEMMA_THOUGHT = "<|channel>thought\n"

Shape = Callable[[list[Message]], list[Any]]


def as_parts(messages: list[Message]) -> list[Any]:
    return [message | {"content": [{"type": "text", "text": message["content"]}]} for message in messages]


SHAPES: list[Shape] = [list, system_in_first_turn, as_parts, lambda chat: as_parts(system_in_first_turn(chat))]


class ChatTemplate:
    """A chat template in one mode, thinking or not. Raises `InputError` if it cannot show a simple chat whole."""

    def __init__(self, tokenizer: Any, thinking: bool) -> None:
        self.tokenizer = tokenizer
        self.switches: dict[str, Any] = {"enable_thinking": thinking, "thinking": thinking}
        self.shape = self._first_shape_that_works()
        if thinking and '"reasoning_effort": "none"' in self.context(TRIAL):  # Mistral's switch
            self.switches["reasoning_effort"] = "high"
        self.opening = self.context(TRIAL).rpartition(QUESTION)[2]  # from the user's last word to the model's first
        self.form = self._body(thinking) + self._ending()

    def context(self, prompt: list[Message]) -> str:
        return self._render(prompt, add_generation_prompt=True)

    def reply(self, reasoning: str, answer: str) -> str:
        """What the model should write after the context, up to and with its end token."""
        texts = {REASONING: reasoning, ANSWER: answer}
        return STAND_IN.sub(lambda match: texts[match[0]], self.form)

    def _render(self, messages: list[Message], add_generation_prompt: bool = False) -> str:
        return self.tokenizer.apply_chat_template(
            self.shape(messages), tokenize=False, add_generation_prompt=add_generation_prompt, **self.switches
        )

    def _first_shape_that_works(self) -> Shape:
        from jinja2 import TemplateError

        causes = []
        for shape in SHAPES:
            self.shape = shape
            try:
                shown = self.context(TRIAL)
            except (TemplateError, TypeError, ValueError) as error:
                causes.append(str(error))
                continue
            if RULES in shown and QUESTION in shown:
                return shape
            causes.append("it leaves out some of the text")
        raise InputError(f"its chat template does not take a plain conversation: {causes[0]}")

    def _after_question(self, *messages: Message) -> str:
        return self._render([*TRIAL, *messages]).rpartition(QUESTION)[2]

    def _body(self, thinking: bool) -> str:
        """The template's own way to write the turn, if it has one that follows on from the context."""
        turn = {"role": ASSISTANT, "content": ANSWER}
        if thinking:
            turn |= REASONING_FIELDS
        written = self._after_question(turn).partition(ANSWER)[0]
        if written.startswith(self.opening) and (REASONING in written) == thinking:
            return written.removeprefix(self.opening) + ANSWER
        is_thinking = self.opening.rstrip().endswith(OPEN)
        if not thinking:
            return f"\n{CLOSE}\n\n{ANSWER}" if is_thinking else ANSWER
        if is_thinking:
            return f"{REASONING}\n{CLOSE}\n\n{ANSWER}"
        if GEMMA_THINKS in self.context(TRIAL):  # its early templates show no last thought
            return f"{GEMMA_THOUGHT}{REASONING}\n<channel|>{ANSWER}"
        return f"{OPEN}\n{REASONING}\n{CLOSE}\n\n{ANSWER}"

    def _ending(self) -> str:
        turn = {"role": ASSISTANT, "content": ANSWER}
        ending = self._after_question(turn).partition(ANSWER)[2]
        if ending == self.opening:  # some templates always open another turn of the model's
            ending = self._first_token(ending)
        if not ending.strip():  # GLM's turn ends with the token of the next role
            following = self._render([*TRIAL, turn, {"role": USER, "content": NEXT_QUESTION}])
            ending = self._first_token(following.partition(ANSWER)[2].partition(NEXT_QUESTION)[0])
        return ending.rstrip()

    def _first_token(self, text: str) -> str:
        """Up to the end of the text's first added token. If it has none, the tokenizer's end token."""
        found = [(text.index(token), -len(token), token) for token in self.tokenizer.get_added_vocab() if token in text]
        tokens = [token for _, _, token in sorted(found) if token.strip()]
        if tokens:
            return text.partition(tokens[0])[0] + tokens[0]
        if not self.tokenizer.eos_token:
            raise InputError("neither it nor its chat template has a token that ends a turn")
        return self.tokenizer.eos_token
