"""Checks that a reply is whole, readable text."""

import re
import unicodedata

from builders.chat.types import Draft
from builders.errors import Rejected

ANGLED_TOKEN = re.compile(
    r"""<(?: [|｜][^\s<>]{1,40}>                     # <|im_end|>, <｜User｜>, <|turn>
           | [^\s<>|]{1,40}\|>                      # <turn|>
           | /?(?:s|bos|eos|pad|unk|sop|eop)>       # </s>
           | /?(?:user|assistant|system|tool_call|tool_response)>
           | (?:start|end)_of_\w+>                  # <end_of_turn>
           | (?:unused|extra_id_|SPECIAL_)\d+>
           | seed:\w+>
           | </?SYS>> )""",
    re.VERBOSE,
)
# "[/INST]", "[|endofturn|]"
BRACKETED_TOKEN = re.compile(r"\[(?:/?(?:INST|SYSTEM_PROMPT|TOOL_CALLS)|gMASK|PAD|UNK|EOS|\|\w+\|)\]")
ROLE_LINE = re.compile(r"\n(?:user|assistant)\n")  # what is left of "<|im_start|>user" if a server drops special tokens
ALPACA_HEADING = re.compile(r"### ?(?:Instruction|Input|Response|Human|User|Assistant):")  # "### Instruction:"
# A replacement character, a tokenizer's own spelling of a space or line break ("ĠMira"), or UTF-8 read as Latin-1
UNDECODED = re.compile(r"[\ufffdĠĊ▁âÃ](?:(?<=[\ufffdĠĊ])|(?<=▁)[^\W\d]|(?<=â)€|(?<=Ã)[\x80-\xbf])")
BYTE_PIECE = re.compile(r"<0x[0-9A-F]{2}>")  # "<0x0A>"
ESCAPE = re.compile(r"\\(?:u[0-9a-fA-F]{4}|n\\n)")  # "\u2019" or "\n\n", spelt out
CONTROL_BYTES = bytes([*range(0x09), *range(0x0E, 0x20)])
CURLY_PLACEHOLDER = re.compile(r"\{(?:\{[^{}\n]{1,40}\}\}|(?i:char|user)\})")  # "{{char}}", "{user}"
NAME_TAG = re.compile(r"<(?:BOT|USER|CHAR)>")
# "[Your Name]", "[insert town here]", but not "[He says her name]"
BLANK_TO_FILL = re.compile(r"\[(?:(?:[\w'’]+ ){0,2}name|insert [^\]\n]{1,40}|user|char)\](?!\()", re.IGNORECASE)
LETTER_OR_DIGIT = re.compile(r"[^\W_]")

OPENERS = "„「『(["
QUOTES = '"“”„«»'  # which of them open and which close depends on the language: “so”, „so“, »so«
PAUSES = ",;:，、；："
# "Mood: wary", "- a rope", "| HP | ten |", "— Mira": a line of a list, table or letter, which needs no full stop
NO_SENTENCE = re.compile(r"\W*\w[\w ]{0,24}\W{0,2}:\W{0,2} ?\S|[-*•#>—–~] |\d+[.)] |.*\|")
NEVER_LAST = {"a", "an", "and", "the", "but", "or", "my", "your", "their", "because"}
SHORTEST_SENTENCE = 3  # words; "Sounds good" is whole


def control_token(draft: Draft) -> Rejected | None:
    """A trainer reads such a token as the end of the turn, so the source's use of one is no excuse."""
    for text in (draft.answer, draft.reasoning):
        for mark, pattern in (("<", ANGLED_TOKEN), ("[", BRACKETED_TOKEN), ("#", ALPACA_HEADING)):
            match = mark in text and pattern.search(text)
            if match:
                return Rejected("control_token", f"it holds {match[0]}")
    match = ROLE_LINE.search(f"\n{draft.answer}")
    if match:
        return Rejected("control_token", f"it opens a turn with {match[0].strip()!r}")
    return None


def undecoded(draft: Draft) -> Rejected | None:
    for text in (draft.answer, draft.reasoning):
        piece = undecoded_piece(text)
        if piece == "\ufffd" or (piece and not any(piece in source for source in draft.source_texts())):
            return Rejected("undecoded", f"it holds {piece!r}")
    return None


def undecoded_piece(text: str) -> str:
    match = "<" in text and BYTE_PIECE.search(text)
    match = match or ("\\" in text and ESCAPE.search(text))
    match = match or (not text.isascii() and UNDECODED.search(text))
    if match:
        return match[0]
    encoded = text.encode(errors="replace")
    if len(encoded.translate(None, CONTROL_BYTES)) < len(encoded):
        return next(chr(byte) for byte in encoded if byte in CONTROL_BYTES)
    return ""


def says_nothing(draft: Draft) -> Rejected | None:
    if LETTER_OR_DIGIT.search(draft.answer):
        return None
    return Rejected("empty", "the reply has no words")


def placeholder(draft: Draft) -> Rejected | None:
    searches = (
        (draft.answer, "{", CURLY_PLACEHOLDER),
        (draft.answer, "<", NAME_TAG),
        (draft.answer, "[", BLANK_TO_FILL),
        (draft.reasoning, "{", CURLY_PLACEHOLDER),
    )
    for text, mark, pattern in searches:
        for found in pattern.findall(text) if mark in text else ():
            if not any(found in message["content"] for message in draft.prompt):
                return Rejected("placeholder", f"it holds {found}")
    return None


def unfinished(draft: Draft) -> Rejected | None:
    if not stops_mid_sentence(draft.answer):
        return None
    last_word = draft.answer.rsplit(maxsplit=1)[-1]
    if last_word not in NEVER_LAST and ends_in_a_letter(last_word):
        turns = draft.model_turns()
        unpunctuated = [turn for turn in turns if ends_in_a_letter(turn.rstrip())]
        if turns and 4 * len(unpunctuated) >= len(turns):  # as people do when they text
            return None
    return Rejected("unfinished", f"it stops at {draft.answer[-40:]!r}")


def stops_mid_sentence(text: str) -> bool:
    if text.endswith((".", "!", "?")):
        return False
    earlier, _, line = text.rpartition("\n")
    if line.endswith((*OPENERS, ",", "，")) or line.rstrip('"* ').endswith(",") or ends_by_opening_a_quote(line):
        return True
    if line.endswith(tuple(PAUSES)):
        return line[-2:-1].isalpha()  # not a smiley such as "(:"
    if not ends_in_a_letter(line) or line.endswith((":D", ":P", ":p", " xD", " XD")):
        return False
    line_words = line.split()
    if line_words[-1] in NEVER_LAST or line.count('"') % 2:
        return True
    if earlier and NO_SENTENCE.match(line):
        return False
    return len(line_words) >= SHORTEST_SENTENCE or not line.isascii() or ". " in line


def ends_by_opening_a_quote(line: str) -> bool:
    """Not by closing one, as in `„Nein.“` or `« Non. »`."""
    if not line.endswith(tuple(QUOTES)):
        return False
    is_set_off = line[-2:-1] in f" {PAUSES}"
    has_no_partner = sum(map(line.count, QUOTES)) % 2 == 1
    return is_set_off and has_no_partner


def ends_in_a_letter(text: str) -> bool:
    return bool(text) and unicodedata.category(text[-1]).startswith("L")
