"""What TeX does before it typesets: follows inputs, drops comments, and expands macros and environments."""

import os
import re
from bisect import bisect_right
from pathlib import Path

from builders.errors import InputError
from builders.textbook.directives import MAX_DEPTH
from builders.textbook.files import Folder
from builders.textbook.kinds import REMARK, kind_of
from builders.textbook.macros import MAX_GROWTH, Macro, Macros, Tokens, glued, spell, tokenize

_CODE = "verbatim|lstlisting|minted"
_UNPARSED = re.compile(
    rf"\\begin\{{(?P<name>{_CODE}|comment)\}}(?P<code>.*?)(?:\\end\{{(?P=name)\}}|(?P<unclosed>\Z))"
    r"|\\(?:verb\*?|lstinline)(?P<bar>[^a-zA-Z\s\[{])(?P<verb>[^\n]{0,200}?)(?P=bar)"
    r"|\\(?:url|href)\{[^{}\n]*+\}|\\.|(?P<comment>%[^\n]*)",
    re.S,
)
_PICTURES = re.compile(r"(?:wrap|margin|sub)?figure\*?|tikzpicture|p?s?picture|asy")
_DELIMITERS = {"$": "$", "{": "{", "}": "{", "\\[": "\\[", "\\]": "\\[", "\\(": "\\(", "\\)": "\\("}
_INPUTS = ("\\input", "\\include", "\\subfile", "\\import", "\\subimport")
_INPUT = re.compile(r"\\(?:input|include|subfile)\{([^{}]*)\}")
_PART = re.compile(r"\\documentclass\s*+(?:\[[^\[\]]*+\])?\s*+\{(?:subfiles|standalone)")
_MACRO_FILE = re.compile(r".*\.sty|(?:macros|preamble|commands|defs|header)\.tex")
_PACKAGES = {"\\usepackage": ".sty", "\\RequirePackage": ".sty", "\\documentclass": ".cls", "\\LoadClass": ".cls"}
_THEOREMS = re.compile(r"\\(?:(?:re|sp)?newtheorem|declaretheorem|newmdtheoremenv|(?:new|New|Declare)(?i:tcbtheorem))")
_ENVIRONMENTS = ("\\newenvironment", "\\renewenvironment", "\\newtcolorbox")
_KEPT_ENVIRONMENTS = ("document", "enumerate", "itemize", "description", "equation", "align")
_ASIDES = re.compile(r"(?i)notation|convention|comment|hint|warning|caution|acknowledg|\b(?:case|step|note)s?\b")
STATEMENT = "bookstatement"  # every statement comes out as \begin{STATEMENT}{kind}{label}{name}


class Break(str):
    """A token that also says where the text after it stands, and which files are open there."""

    place: str
    chain: tuple[Path, ...]


def _break(text: str, place: str, chain: tuple[Path, ...]) -> Break:
    token = Break(text)
    token.place, token.chain = place, chain
    return token


class TexInput:
    """Expands root files, one after another, into plain LaTeX. No file is read twice."""

    def __init__(self, folder: Folder, macros: Macros) -> None:
        self.folder, self.macros = folder, macros
        self.seen: set[Path] = set()
        self.kinds: dict[str, str] = {}  # declared environment -> kind
        self.boxes: set[str] = set()  # those that take {name}{label}
        self.kindless: set[str] = set()  # declared theorems of no known kind, until their first use is noted

    def roots(self, texts: dict[Path, str]) -> set[Path]:
        """The files to start from: whole documents, else every file that no other inputs."""
        texts = {path: re.sub(r"(?<!\\)%.*", "", text) for path, text in texts.items()}
        if whole := {path for path, text in texts.items() if "\\begin{document}" in text and not _PART.search(text)}:
            return {path for path in whole if path.stem in ("main", "book")} or whole
        for path in sorted(self.folder.root.iterdir()) if texts else []:
            if _MACRO_FILE.fullmatch(path.name) and path != self.folder.source:
                self.expand(self.folder.check(path, f"{path.name}: this link"))
        named = {Path(name).stem for text in texts.values() for name in _INPUT.findall(text)}
        return {path for path in texts if path.stem not in named} or set(texts)

    def expand(self, root: Path) -> str:
        self.tokens = tokens = Tokens([], self.folder.name(root))
        self.chain: tuple[Path, ...] = ()
        self.preamble = root.suffix == ".sty"
        self.open: list[tuple[str, str]] = []  # groups and environments, each with its place
        self.dollar = ""  # the place of a $ that still awaits its partner
        self.offsets, self.places = [0], [tokens.place]
        self._load(root)
        output, length = [""], 0
        while tokens.stack:
            token = tokens.stack.pop()
            if isinstance(token, Break):
                tokens.place, self.chain = token.place, token.chain
                self.offsets.append(length + len(token))
                self.places.append(token.place)
            elif token in _DELIMITERS and not self.preamble:
                self._delimit(token)
            elif token.startswith("\\"):
                token = self._command(token)
            if token and not self.preamble:
                output.append(" " * glued(output[-1], token) + token if token[0] != "\\" else token)
                length += len(output[-1])
        if self.open:
            raise InputError(f"{self.open[-1][1]}: {self.open[-1][0]} is never closed")
        return "".join(output)

    def place(self, offset: int) -> str:
        """The file and line behind an offset in the last text expanded."""
        return self.places[bisect_right(self.offsets, offset) - 1]

    def _load(self, path: Path) -> None:
        if path in self.chain:
            raise InputError(f"{self.tokens.place}: {self.folder.name(path)} is input by itself, in a cycle")
        if path in self.seen:
            return
        self.seen.add(path)
        name, chain = self.folder.name(path), (*self.chain, path)

        def defuse(match: re.Match[str]) -> str:
            if match["unclosed"] is not None:
                line = match.string.count("\n", 0, match.start()) + 1
                raise InputError(f"{name}:{line}: \\begin{{{match['name']}}} is never closed")
            if match["name"] == "comment":
                return "\0\n" * match[0].count("\n")
            if code := match["code"] or match["verb"]:
                # In hexadecimal, code passes through the parser untouched.
                return f"\\bookcode{{{code.encode().hex()}}}" + "\0\n" * code.count("\n")
            return "\0" if match["comment"] else re.sub(r"(?<!\\)%", r"\\%", match[0])

        text = re.split(r"(?m)\\end\{document\}|^\\endinput\b", _UNPARSED.sub(defuse, self.folder.read(path)))[0]
        self.macros.allowance += MAX_GROWTH * len(text)
        tokens: list[str] = []
        ending = ""
        for number, line in enumerate(text.split("\n"), 1):
            # A comment swallows its line's end, but not a blank line after it.
            tokens.append(_break(ending or "\n" * (number > 1 and not line.strip()), f"{name}:{number}", chain))
            tokens += tokenize(line.lstrip().removesuffix("\0"))
            ending = "" if line.endswith("\0") else "\n"
        self.tokens.push([*tokens, "\n", _break("", self.tokens.place, self.chain)])

    def _command(self, command: str) -> str:
        """Act on a command; return what is left of it."""
        tokens = self.tokens
        if command in _INPUTS:
            self._input(command)
        elif command in _PACKAGES:
            self.preamble = self.preamble or command == "\\documentclass"
            tokens.optional()
            for name in reversed(tokens.word().split(",")):
                if path := self._find(name.strip() + _PACKAGES[command]):
                    real = Path(os.path.realpath(path))
                    if real.is_relative_to(self.folder.root) and real not in self.chain:
                        self._load(real)
        elif command in ("\\begin", "\\end"):
            return self._environment(command, tokens.word())
        elif command == "\\iffalse" and not self.preamble:
            self._skip_branch()
        elif _THEOREMS.fullmatch(command):
            self._declare_theorem(command)
        elif command in _ENVIRONMENTS:
            self._declare_environment(command)
        elif not (self.macros.define(command, tokens) or self.preamble or self.macros.use(command, tokens)):
            return command
        return ""

    def _find(self, name: str) -> Path | None:
        folders = (self.chain[0].parent, self.chain[-1].parent, self.folder.root)
        return next(
            (folder / n for folder in folders for n in (name + ".tex", name) if os.path.isfile(folder / n)), None
        )

    def _input(self, command: str) -> None:
        tokens = self.tokens
        if tokens.take("{"):
            name = spell(tokens.until("}")).strip()
        else:  # \input chapter1
            name = "".join(tokens.argument())
            while tokens.stack and re.fullmatch(r"[\w./-]+", tokens.stack[-1]):
                name += tokens.stack.pop()
        name = os.path.join(name, tokens.word()) if command.endswith("import") else name
        name = self.macros.expand(name, tokens.place)
        place, path = f"{tokens.place}: {command}{{{name}}}", self._find(name)
        real = self.folder.check(path or self.chain[0].parent / name, place)
        if path:
            self._load(real)
        elif self.preamble:  # it may be part of TeX itself, as xy is
            self.folder.notes.append(f"{place} was not found, so its macros are unknown")
        else:
            raise InputError(f"{place}: no such file")

    def _skip_branch(self) -> None:
        depth = 1
        while depth and self.tokens.stack:
            token = self.tokens.stack.pop()
            depth += token.startswith("\\if") and token not in ("\\iff", "\\ifthenelse")
            depth -= token == "\\fi" or (token == "\\else" and depth == 1)
        if depth:
            raise InputError(f"{self.tokens.place}: \\iffalse is never closed with \\fi")

    def _declare_theorem(self, command: str) -> None:
        tokens = self.tokens
        tokens.take("*")
        options, name = spell(tokens.optional() or []), tokens.word()
        options += spell(tokens.optional() or [])
        title = (
            " ".join(re.findall(r"(?:name|title) ?=([^,]*)", options))
            if command == "\\declaretheorem"
            else tokens.word()
        )
        kind = _kind_named_in(title) or kind_of(name)
        self.kinds[name] = kind or REMARK
        if not kind and not _ASIDES.search(title or name):
            self.kindless.add(name)
        if "tcb" in command.lower():
            self.boxes.add(name)

    def _declare_environment(self, command: str) -> None:
        self.tokens.take("*")
        name, opening = self.tokens.word(), Macro.read(self.tokens)
        closing = Macro([]) if command == "\\newtcolorbox" else Macro(tokenize(self.tokens.word()))
        code = spell(opening.body)
        inner = [self.kinds.get(other) or kind_of(other) for other in re.findall(r"\\begin\{([^{}]*)\}", code)]
        if not any(inner) and (kind := kind_of(name) or _kind_named_in(code)):
            self.kinds[name] = kind
            if opening.arity > (opening.default is not None):
                self.boxes.add(name)
        elif name not in _KEPT_ENVIRONMENTS and not opening.is_program and not closing.is_program:
            body = [] if command == "\\newtcolorbox" else opening.body
            self.macros.table[f"\\begin{{{name}}}"] = Macro(body, opening.arity, opening.default)
            self.macros.table[f"\\end{{{name}}}"] = closing

    def _environment(self, command: str, name: str) -> str:
        tokens, written = self.tokens, f"\\begin{{{name}}}"
        self.preamble = self.preamble and name != "document"
        if self.preamble or name == "document" or self.macros.use(f"{command}{{{name}}}", tokens):
            return ""
        kind = self.kinds.get(name) or kind_of(name)
        if kind and self.dollar:
            raise InputError(f"{self.dollar}: $ is never closed")
        if command == "\\end":
            self._end(written)
            return f"\\end{{{STATEMENT if kind else name}}}"
        if _PICTURES.fullmatch(name):
            while tokens.stack:
                if tokens.stack.pop() == "\\end" and tokens.word() == name:
                    return ""
            raise InputError(f"{tokens.place}: {written} is never closed")
        self._begin(written)
        if not kind:
            return written
        if name in self.kindless:
            self.kindless.remove(name)
            self.folder.notes.append(f"{tokens.place}: {written} is of no known kind, so none is read as a statement")
        title, label = tokens.optional() or [], ""
        if name in self.boxes or (tokens.stack[-1:] == ["{"] and not tokens.stack[-2].startswith("\\")):
            title = tokens.until("}") if tokens.take("{") else title
            label = spell(tokens.until("}")) if tokens.stack[-1:] == ["{"] and tokens.take("{") else ""
        if keyed := re.search(r"\b(?:name|title|note) ?= ?(\{[^{}]*\}|[^,]*)", spell(title)):
            title = tokenize(keyed[1])
        tokens.push(["{", *title, "}"])
        return f"\\begin{{{STATEMENT}}}{{{kind}}}{{{label}}}"

    def _delimit(self, token: str) -> None:
        if token == "$":
            self.dollar = "" if self.dollar else self.tokens.place
        elif token == _DELIMITERS[token]:
            self._begin(token)
        else:
            self._end(_DELIMITERS[token])

    def _begin(self, opener: str) -> None:
        self.open.append((opener, self.tokens.place))
        if len(self.open) > MAX_DEPTH:
            raise InputError(f"{self.tokens.place}: groups and environments are nested more than {MAX_DEPTH} deep")

    def _end(self, opener: str) -> None:
        if all(other != opener for other, _ in self.open):
            raise InputError(f"{self.tokens.place}: closes {opener}, which is not open")
        other, place = self.open.pop()
        if other != opener:
            raise InputError(f"{place}: {other} is never closed")


def _kind_named_in(title: str) -> str | None:
    words = re.findall(r"\\([a-z]+)name\b|\\[a-zA-Z]+|([A-Z]\w+|[一-鿿]+)", title)
    return next(filter(None, (kind_of(command or word) for command, word in words)), None)
