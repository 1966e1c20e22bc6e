"""What TeX does before it typesets: follows inputs, and expands macros and environments."""

import os
import re
from pathlib import Path

from builders.textbook.blocks import PROSE
from builders.textbook.kinds import CONCEPTS, SKIP
from builders.textbook.marks import MISSING_FILE, PICTURE
from builders.textbook.markup.verbatim import DISPLAYS
from builders.textbook.tex import commands, units
from builders.textbook.tex.conditionals import Conditionals
from builders.textbook.tex.environments import BOX, Environments, Role
from builders.textbook.tex.macros import MAX_GROWTH, Macros
from builders.textbook.tex.output import CLOSERS, Opened, Output
from builders.textbook.tex.skipping import raw_content, skip_length, skip_tikz
from builders.textbook.tex.source import CODE_DECLARATION, CODE_ENVIRONMENTS, Break, file_tokens, sealed
from builders.textbook.tex.tokens import Literal, Tokens, spell, tokenize
from builders.textbook.volume import FIGURE, Reading

STATEMENT = "bookstatement"  # every statement comes out as \begin{STATEMENT}{kind}{label}{name}
_OPENERS = {closer: opener for opener, closer in CLOSERS.items() if closer != opener}
_INPUTS = ("\\input", "\\include", "\\subfile", "\\import", "\\subimport")
_PACKAGES = {"\\usepackage": ".sty", "\\RequirePackage": ".sty", "\\documentclass": ".cls", "\\LoadClass": ".cls"}
_PART_OF_NAME = re.compile(r"[\w./-]+")
_DISPLAY = re.compile(DISPLAYS)
_LABEL = re.compile(r"\\label\{([^{}]*)\}")
_GRID = re.compile(r"\\begin\{(?:tabular|longtable)")
_TITLE_OPTION = re.compile(r"\b(?:name|(?:frame)?title|note) ?= ?(\{[^{}]*\}|[^,]*)")


class Expander:
    """Expands the documents of one book into plain LaTeX. No file of text is read twice."""

    def __init__(self, reading: Reading, macros: Macros) -> None:
        self.reading = reading
        self.folder = reading.folder
        self.macros = macros
        self.environments = Environments(macros, reading.vocabulary)
        self.conditionals = Conditionals()
        self.code_environments = set(CODE_ENVIRONMENTS)
        self.seen: set[Path] = set()

    def expand(self, root: Path) -> Output:
        self.tokens = Tokens([], self.folder.name(root))
        self.output = Output(self.folder, self.tokens.place)
        self.chain: tuple[Path, ...] = ()
        self.in_preamble = root.suffix == ".sty"
        self._load(root)
        while self.tokens.stack:
            self._take(self.tokens.stack.pop())
        return self.output

    def _take(self, token: str) -> None:
        if isinstance(token, Break):
            self._write(token)
            self.tokens.place = token.place
            self.chain = token.chain
            self.output.move_to(token.place)
        elif token in CLOSERS or token in _OPENERS:
            if not self.in_preamble:
                self._delimiter(token)
        elif not token.startswith("\\") or not self._command(token):
            self._write(token)

    def _write(self, text: str) -> None:
        if not self.in_preamble:
            self.output.write(text)

    def _delimiter(self, token: str) -> None:
        if token == "$" and self.output.innermost() != "$" and self.tokens.peek() == "$":
            token += self.tokens.stack.pop()
        if token in _OPENERS:
            self.output.end(_OPENERS[token], self.tokens.place)
        elif token.startswith("$") and token == self.output.innermost():
            self.output.end(token, self.tokens.place)
        else:
            self.output.begin(Opened(token, CLOSERS[token], self.tokens.place, is_maths=token != "{"), token)

    def _command(self, command: str) -> bool:
        """Act on a command. False if it is one for the renderer."""
        tokens = self.tokens
        if command in _INPUTS:
            self._input(command)
        elif command in _PACKAGES:
            self._packages(command)
        elif command in ("\\begin", "\\end"):
            self._environment(command, tokens.word())
        elif command == "\\title":
            tokens.optional()
            self.reading.title = self.macros.expand(tokens.word(), tokens.place)
        elif not self._definition(command):
            return self.in_preamble or self._in_text(command)
        return True

    def _definition(self, command: str) -> bool:
        definers = (self.macros.define, self.environments.declare, self.conditionals.set)
        return any(define(command, self.tokens) for define in definers)

    def _in_text(self, command: str) -> bool:
        if command in ("\\chapter", "\\section"):
            self.output.end_maths()
            self.output.end_statements()
        if self._macro(command) or self.conditionals.obey(command, self.tokens):
            return True
        if command in commands.TAKES_LENGTH and not self.output.in_maths:
            skip_length(self.tokens)
        elif command == "\\tikz":
            skip_tikz(self.tokens)
            self._write(PICTURE)
        elif command == "\\cmidrule":
            self.tokens.between("(", ")")
            self.tokens.group()
        elif command == "\\lstinputlisting":
            self._listing()
        else:
            quantity = units.read(command, self.tokens, self.output.in_maths) if command[1:].isalpha() else None
            self._write(quantity or "")
            return quantity is not None
        return True

    def _macro(self, command: str) -> bool:
        macro = self.macros.table.get(command)
        if macro and not isinstance(command, Literal):
            arguments = macro.arguments(self.tokens)
        elif self.reading.vocabulary.given_kind(command) not in (None, PROSE) and self.tokens.peek() == "{":
            arguments = list(iter(self.tokens.group, None))
        else:
            return False
        role = self.environments.role_of_macro(command, arguments) if arguments else None
        if role and not self.output.in_maths:
            self._macro_statement(command, role, arguments)
        elif macro:
            self.macros.substitute(command, macro, arguments, self.tokens)
        return True

    def _macro_statement(self, command: str, role: Role, arguments: list[list[str]]) -> None:
        texts = [argument for argument in arguments if spell(argument).strip()]
        title = texts.pop(0) if role.kind in CONCEPTS and len(texts) > 1 else []
        self._begin_statement(command, role, label="")
        body = [token for text in texts for token in [*text, "\n", "\n"]]
        self.tokens.push(["{", *title, "}", *body, "\\end", "{", command[1:], "}"])

    def _load(self, path: Path) -> None:
        if path in self.chain:
            self.folder.note(self.tokens.place, f"{self.folder.name(path)} is input by itself, in a cycle")
            return
        was_read_as_text = path in self.folder.files_read and self.chain and not self.in_preamble
        if path in self.seen or was_read_as_text:
            return
        self.seen.add(path)
        text = self.folder.read(path)
        self.code_environments.update(CODE_DECLARATION.findall(text))
        self.macros.allowance += MAX_GROWTH * len(text)
        tokens = file_tokens(text, (*self.chain, path), self.folder, self.code_environments)
        self.tokens.push([*tokens, "\n", Break.at("", self.tokens.place, self.chain)])

    def _find(self, name: str) -> Path | None:
        for folder in (self.chain[0].parent, self.chain[-1].parent, self.folder.root):
            for path in (folder / f"{name}.tex", folder / name):
                if os.path.isfile(path):
                    return path
        return None

    def _packages(self, command: str) -> None:
        """Load those that come with the book."""
        self.in_preamble = self.in_preamble or command == "\\documentclass"
        self.tokens.optional()
        for name in reversed(self.tokens.word().split(",")):
            found = self._find(name.strip() + _PACKAGES[command])
            path = found and self.folder.follow(found, self.tokens.place)
            if path and path not in self.chain:
                self._load(path)

    def _input(self, command: str) -> None:
        name = self._file_name()
        if command.endswith("import"):
            name = os.path.join(name, self.tokens.word())
        name = self.macros.expand(name, self.tokens.place)
        place = f"{self.tokens.place}: {command}{{{name}}}"
        found = self._find(name)
        if not found and self.in_preamble:  # it may be part of TeX itself, as xy is
            self.folder.note(place, "not found, so its macros are unknown")
            return
        path = self.folder.follow(found or self.chain[0].parent / name, place)
        if path:
            self._load(path)
        elif not found:
            self._write(MISSING_FILE)

    def _file_name(self) -> str:
        braced = self.tokens.group()
        if braced is not None:
            return spell(braced).strip()
        name = "".join(self.tokens.argument())  # \input chapter1
        while _PART_OF_NAME.fullmatch(self.tokens.peek()):
            name += self.tokens.stack.pop()
        return name

    def _listing(self) -> None:
        self.tokens.optional()
        name = self.tokens.word()
        path = self.folder.follow(self._find(name) or self.chain[0].parent / name, self.tokens.place)
        self._write(sealed(f"\n{self.folder.read(path)}") if path else MISSING_FILE)

    def _environment(self, command: str, name: str) -> None:
        if name == "document":
            self.in_preamble = False
        if self.in_preamble or name == "document":
            return
        if command == "\\end":
            self._end(name)
            return
        role = self.environments.role_of(name)
        if role:
            self._environment_statement(name, role)
        elif self.macros.use(f"\\begin{{{name}}}", self.tokens):
            return
        elif commands.DRAWINGS.fullmatch(name):
            self._drawing(name)
        else:
            self._begin(name)

    def _begin(self, name: str) -> None:
        written = f"\\begin{{{name}}}"
        options = None
        if not commands.LISTS.fullmatch(name) and not self.output.in_maths and not _DISPLAY.fullmatch(name):
            options = self.tokens.optional()
        title = _TITLE_OPTION.search(spell(options))
        if title and name in ("tcolorbox", "mdframed") and not self.output.in_statement:
            self._begin_statement(written, Role(BOX), label="")
            self.tokens.push(["{", *tokenize(title[1]), "}"])
            return
        if options and "=" not in options:  # not layout
            self.tokens.push(["[", *options, "]"])
        is_maths = bool(_DISPLAY.fullmatch(name))
        self.output.begin(Opened(written, f"\\end{{{name}}}", self.tokens.place, is_maths), written)

    def _end(self, name: str) -> None:
        opener = f"\\begin{{{name}}}"
        opened = [it.opener for it in self.output.opened]
        if f"\\{name}" in opened:  # a macro that was read as a statement
            self.output.end(f"\\{name}", self.tokens.place)
        elif self.environments.role_of(name) or not self.macros.use(f"\\end{{{name}}}", self.tokens):
            self.output.end(opener, self.tokens.place)

    def _environment_statement(self, name: str, role: Role) -> None:
        tokens = self.tokens
        title = tokens.optional() or []
        label = ""
        text: list[str] = []
        is_group_next = tokens.peek() == "{" and not "".join(tokens.stack[-2:-1]).startswith("\\")
        if role.takes_text:
            text = [*tokens.argument(), "\n", "\n"]
        elif role.kind != SKIP and (role.takes_title or is_group_next):
            title = tokens.group() or title
            second = (tokens.group() or []) if tokens.peek() == "{" else []
            if " " in second:
                text = second
            else:
                label = spell(second)
        keyed = _TITLE_OPTION.search(spell(title))
        if keyed:
            title = tokenize(keyed[1])
        if role.label:
            title = tokenize(f"{role.label} ({spell(title)})" if title else role.label)
        self._begin_statement(f"\\begin{{{name}}}", role, label)
        tokens.push(["{", *title, "}", *text])

    def _begin_statement(self, opener: str, role: Role, label: str) -> None:
        self.output.end_maths()
        if role.doubt:
            self.folder.note(self.tokens.place, f"{opener} {role.doubt}")
            role.doubt = ""
        opened = Opened(opener, f"\\end{{{STATEMENT}}}", self.tokens.place, is_statement=True)
        self.output.begin(opened, f"\\begin{{{STATEMENT}}}{{{role.kind}}}{{{label}}}")

    def _drawing(self, name: str) -> None:
        """Leave a picture out. A figure that holds a table is read as one."""
        content = raw_content(name, self.tokens, self.macros)
        if content is None:
            self._begin(name)
            return
        written = spell(content)
        if name.startswith("figure") and _GRID.search(written) and "tikzpicture" not in written:
            self.tokens.push([*tokenize("\\begin{table}"), *content, *tokenize("\\end{table}")])
            return
        self.reading.targets.update(dict.fromkeys(_LABEL.findall(written), FIGURE))
        self._write(PICTURE)
