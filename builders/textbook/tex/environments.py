"""Tells what a book's own environments and macros are, from what they print."""

import re
from dataclasses import dataclass

from builders.textbook.blocks import PROSE
from builders.textbook.kinds import CONCEPTS, REMARK, SKIP, SOLUTION
from builders.textbook.labels import Vocabulary
from builders.textbook.tex.macros import Macro, Macros
from builders.textbook.tex.tokens import Tokens, spell, tokenize
from builders.textbook.types import EXAMPLE, EXERCISE

BOX = "box"  # a frame with a title: a concept, unless the title says otherwise
_THEOREM_DECLARATION = re.compile(
    r"\\(?:(?:re|sp)?newtheorem|declaretheorem|newmdtheoremenv|mdtheorem|(?:new|New|Declare)(?i:tcbtheorem))"
)
_XPARSE_ENVIRONMENT = re.compile(r"\\(?:New|Renew|Declare)DocumentEnvironment")
_FRAME_DECLARATIONS = ("\\newtcolorbox", "\\renewtcolorbox")
_TITLE_OPTION = re.compile(r"(?:name|title) ?=([^,]*)")
_BEGUN = re.compile(r"\\begin\{([^{}]*)\}")
_PRINTED = re.compile(  # "\examplename", a command that prints nothing, or "Guided practice"
    r"\\(?P<named>[a-z]+)name\b|\\[a-zA-Z]+|(?<![a-z])(?P<words>[A-Z]\w+(?:[ ~-][A-Za-z]+){0,2}|[一-鿿]+)"
)
_STEPS_COUNTER = re.compile(r"\\(?:ref)?stepcounter\b")
_FRAME = re.compile(r"\\begin\{(?:mdframed|tcolorbox|framed|shaded\*?)\}|\\(?:fbox|framebox|f?colorbox)\b")
_TITLE_OPENER = re.compile(r"(?:\\textbf|\\textsc|title ?= ?)\{|\{(?=(?:\\[a-zA-Z]+ ?)*\\bf(?:series)?\b)")
_BARE_TITLE = re.compile(r"title ?=[^,{]*#[1-9]")  # "title=Theorem: #1"
_PARAMETER = re.compile(r"#[1-9]")
_OTHER_JOB = re.compile(  # numbered, but a heading, a picture, a formula or a reference
    r"\\(?:chapter|(?:sub)*section|addcontentsline|includegraphics|caption(?:of)?|tag|item)\b|\\\[|\$"
    r"|\\begin\{(?:equation|align|figure|table)"
)
_ASIDE = re.compile(r"(?i)notation|convention|comment|hint|warning|caution|acknowledg|\b(?:case|step|note)s?\b")
_SENTENCE = re.compile(r"(?:\S+\s+){3}.*[.?:]|[。？]", re.S)  # four words and a stop
_STANDARD = ("document", "enumerate", "itemize", "description", "equation", "align")
_NO_TEACHING = ("titlepage", "abstract", "thebibliography", "dedication", "theindex")
_MOST_NESTED_MACROS = 200  # that are looked into for one label


@dataclass
class Role:
    """How an environment or macro is read as a statement."""

    kind: str
    takes_title: bool = False  # {name}{label} follow it
    takes_text: bool = False  # its argument is the start of its text, such as an example's question
    label: str = ""  # what it prints, where that is of no known kind
    doubt: str = ""  # for a note at its first use


class Environments:
    """The environments that the book has declared."""

    def __init__(self, macros: Macros, vocabulary: Vocabulary) -> None:
        self.macros = macros
        self.vocabulary = vocabulary
        self.roles: dict[str, Role | None] = {}
        self.openings: dict[str, Macro] = {}
        self.frames: set[str] = set()

    def declare(self, command: str, tokens: Tokens) -> bool:
        """If `command` declares an environment, consume and record it."""
        if _THEOREM_DECLARATION.fullmatch(command):
            self._declare_theorem(command, tokens)
        elif command in ("\\newenvironment", "\\renewenvironment", *_FRAME_DECLARATIONS):
            tokens.take("*")
            tokens.optional()
            name = tokens.word()
            opening = Macro.read(tokens)
            if command in _FRAME_DECLARATIONS:
                self.frames.add(name)
            self._record(name, opening, closing="" if name in self.frames else tokens.word())
        elif _XPARSE_ENVIRONMENT.fullmatch(command):
            name = tokens.word()
            self._record(name, Macro.read_xparse(tokens) or Macro([]), closing=tokens.word())
        elif command == "\\newmdenv":
            options = tokens.optional() or []
            name = tokens.word()
            self.frames.add(name)
            self._record(name, Macro(options), closing="")
        else:
            return False
        return True

    def role_of(self, name: str) -> Role | None:
        """Settled at first use, when the macros that it prints its label with are defined."""
        if name not in self.roles:
            self.roles[name] = None
            self.roles[name] = self._role_of_environment(name)
        return self.roles[name]

    def role_of_macro(self, command: str, arguments: list[list[str]]) -> Role | None:
        """A macro is a statement if it labels or numbers a text that is given to it."""
        given = self.vocabulary.given_kind(command)
        if given:
            if given == PROSE:
                return None
            return Role(given)
        if not any(len(argument) > 4 and _SENTENCE.search(spell(argument)) for argument in arguments):
            return None
        if command not in self.roles:
            self.roles[command] = self._role_of_macro(command, self._opening_text(self.macros.table[command]))
        return self.roles[command]

    def _declare_theorem(self, command: str, tokens: Tokens) -> None:
        tokens.take("*")
        options = spell(tokens.optional())
        name = tokens.word()
        options += spell(tokens.optional())
        title = " ".join(_TITLE_OPTION.findall(options)) if command == "\\declaretheorem" else tokens.word()
        printed = self._opening_text(Macro(tokenize(title)))
        kind = self.vocabulary.given_kind(name) or self._printed_kind(printed) or self.vocabulary.kind_of(name)
        role = Role(kind) if kind else _unknown_role(name, title or name.capitalize())
        role.takes_title = "tcb" in command.lower()
        self.roles[name] = None if kind == PROSE else role

    def _record(self, name: str, opening: Macro, closing: str) -> None:
        if name in _STANDARD:
            return
        self.openings[name] = opening
        self.roles.pop(name, None)
        end = Macro(tokenize(closing))
        if not opening.is_program and not end.is_program:
            start = Macro([], opening.arity, opening.default) if name in self.frames else opening
            self.macros.table[f"\\begin{{{name}}}"] = start
            self.macros.table[f"\\end{{{name}}}"] = end
            self.macros.table.setdefault(f"\\{name}", start)  # TeX defines this too, and books use it

    def _role_of_environment(self, name: str) -> Role | None:
        given = self.vocabulary.given_kind(name)
        opening = self.openings.get(name)
        if given == PROSE:
            return None
        if name in _NO_TEACHING:
            return Role(given or SKIP)
        if not opening:
            kind = self.vocabulary.kind_of(name)
            if not kind:
                return None
            return Role(kind)
        code = self._opening_text(opening)
        if not given and any(self.role_of(inner) for inner in _BEGUN.findall(code)):
            return None  # it wraps another, which says what it is
        kind = given or self._printed_kind(code) or self.vocabulary.kind_of(name)
        is_titled = _prints_argument_as_title(code)
        if kind:
            takes_text = kind in (EXAMPLE, EXERCISE, SOLUTION) and not is_titled
            has_argument = opening.required > 0
            return Role(kind, has_argument and not takes_text, has_argument and takes_text)
        if is_titled and opening.required and (name in self.frames or _FRAME.search(code)):
            return Role(BOX, takes_title=True)
        return _numbered_role(name, code, has_argument=opening.required > 0)

    def _role_of_macro(self, command: str, code: str) -> Role | None:
        if _OTHER_JOB.search(code) or any(self.role_of(inner) for inner in _BEGUN.findall(code)):
            return None
        parameter = _PARAMETER.search(code)
        if not parameter:
            return None
        is_set_off = _STEPS_COUNTER.search(code) or _TITLE_OPENER.search(code)
        kind = self._printed_kind(code[: parameter.start()])
        if is_set_off and kind in (*CONCEPTS, EXAMPLE, EXERCISE, SOLUTION):
            return Role(kind)
        role = _numbered_role(command, code, has_argument=True)
        if role and role.kind == EXERCISE:
            return role
        return None

    def _printed_kind(self, code: str) -> str | None:
        for printed in _PRINTED.finditer(code):
            words = (printed["named"] or printed["words"] or "").replace("~", " ").split()
            phrases = [" ".join(words[:count]) for count in range(len(words), 0, -1)]
            phrases += [word for word in words[1:] if word[0].isupper()]  # "Main Theorem"
            kind = next(filter(None, map(self.vocabulary.kind_of, phrases)), None)
            if kind:
                return kind
        return None

    def _opening_text(self, macro: Macro) -> str:
        """A macro's body, with the book's macros in it expanded."""
        tokens = Tokens(macro.body, "")
        done = []
        budget = _MOST_NESTED_MACROS
        while tokens.stack:
            token = tokens.stack.pop()
            if budget and self.macros.use(token, tokens):
                budget -= 1
            else:
                done.append(token)
        return spell(done)


def _unknown_role(name: str, label: str) -> Role:
    doubt = "" if _ASIDE.search(label) else f"is of no known kind, so it is read as prose. Try --kind {name}=KIND."
    return Role(REMARK, label=label, doubt=doubt)


def _numbered_role(name: str, code: str, has_argument: bool) -> Role | None:
    """Of all that a book numbers, only its exercises go without a label."""
    if not _STEPS_COUNTER.search(code) or _OTHER_JOB.search(code):
        return None
    name = name.lstrip("\\")
    label = next((printed["words"] for printed in _PRINTED.finditer(code) if printed["words"]), None)
    if label:
        role = _unknown_role(name, label)
    else:
        role = Role(EXERCISE, doubt=f"has a number and no label, so it is read as an exercise. See --kind {name}=KIND.")
    role.takes_text = has_argument
    return role


def _prints_argument_as_title(code: str) -> bool:
    for opener in _TITLE_OPENER.finditer(code):
        if _PARAMETER.search(spell(Tokens(tokenize(code[opener.end() :]), "").until("}"))):
            return True
    return bool(_BARE_TITLE.search(code))
