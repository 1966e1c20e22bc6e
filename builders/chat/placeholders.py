"""Fills in the placeholders that cards and chats use for their speakers."""

import re

DEFAULT_USER = "User"
# "{{char}}", "{{ User }}", the older "<BOT>", and PIPPA's "{{random_user_1}}" for a user in an example
NAME_PLACEHOLDER = re.compile(
    r"(?P<character>(?i:\{\{\s*(?:char|bot)\s*\}\})|<BOT>|<CHAR>)"
    r"|(?i:\{\{\s*(?:user|random_user_\d+)\s*\}\})|<USER>"
)
# What a front end acts on and no model should read: "{{// a comment}}", "<START>" between examples, "@@depth 4"
FRONT_END_MARK = re.compile(
    r"\{\{//.{0,2000}?\}\}|\{\{(?:original|trim)\}\}|<START>|END_OF_DIALOG|^@@@?[a-z_]+[^\n]*", re.DOTALL | re.MULTILINE
)


def has_names(text: str) -> bool:
    return ("{{" in text or "<" in text) and bool(NAME_PLACEHOLDER.search(text))


def needs_character(text: str) -> bool:
    return any(match["character"] for match in NAME_PLACEHOLDER.finditer(text))


def fill_names(text: str, character: str, user: str) -> str:
    """With no character's name, its placeholders stay."""

    def name_for(match: re.Match[str]) -> str:
        if match["character"]:
            return character or match[0]
        return user or DEFAULT_USER

    return NAME_PLACEHOLDER.sub(name_for, text)


def without_front_end_marks(text: str) -> str:
    return FRONT_END_MARK.sub("", text).strip()
