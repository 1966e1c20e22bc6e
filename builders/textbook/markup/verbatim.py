"""Where maths and code stand in Markdown. No other markup applies inside them."""

import re

DISPLAYS = r"(?:equation|align|alignat|flalign|gather|multline|eqnarray|displaymath)\*?"

# No body may hold its own opener, so an opener that is never closed is not scanned twice.
# A display stops short of a heading or a bold label, so that one stray $$ does not hide the rest of a book.
_DISPLAY = r"\$\$(?P<display>(?:[^$\\\n]|\\.|\$(?!\$)|\n(?!#+ |\*\*\w))*+)\$\$"
_DISPLAY_LABEL = r"(?:[ \t]*(?:\((?P<myst>[\w:.-]+)\)$|\{#(?P<quarto>[\w:.-]+)\}))?"  # "$$ (energy)", "$$ {#eq-a}"
# An amount, and then a dollar sign that opens another amount or a formula: "$80 costs $84", "$5. Let $x$".
_PRICE = r"\d[^$\\]*+(?:\$\d|(?<=[\s(])\$[^\s$.,;:)])"
_INLINE = rf"\$(?!{_PRICE})(?P<inline>(?:[^$\\\n]|\\(?:text[a-z]{{0,2}}|mbox)\{{[^{{}}]*+\}}|\\.|\n(?![ \t]*+\n))++)\$"
_BRACKETS = r"\\\[(?P<bracket>(?:[^\\]|\\[^\[\]])*+)\\\]"
_PARENTHESES = r"\\\((?P<paren>(?:[^\\]|\\[^()])*+)\\\)"
_ENVIRONMENT = rf"(?P<bare>\\begin\{{{DISPLAYS}\}}(?:(?!\\(?:begin|end)\{{{DISPLAYS}\}}).)*+\\end\{{{DISPLAYS}\}})"
MATHS = "|".join([_DISPLAY + _DISPLAY_LABEL, _INLINE, _BRACKETS, _PARENTHESES, _ENVIRONMENT])

_CODE_BLOCK = r"^[ \t]*+(?P<fence>`{3,}+|~{3,}+)(?:(?!(?P=fence)).)*+(?P=fence)"
CODE = rf"(?P<code>{_CODE_BLOCK}|``[^`\n]++``|`[^`\n]++`)"

VERBATIM = re.compile(rf"{CODE}|{MATHS}|\\.", re.S | re.M)


def running_text(text: str) -> str:
    """The text without its maths and code."""
    return VERBATIM.sub(lambda match: " " if match.lastgroup else match[0], text)
