"""Writes the quantities of the siunitx package as they are printed: `\\SI{9.8}{\\meter\\per\\second}` is 9.8 m/s."""

import re
from dataclasses import dataclass

from builders.textbook.tex.tokens import Tokens, spell

# Each command's arguments: n is a number, u a unit.
_SHAPES = {
    "\\SI": "nu",
    "\\qty": "nu",
    "\\si": "u",
    "\\unit": "u",
    "\\num": "n",
    "\\ang": "n",
    "\\SIrange": "nnu",
    "\\qtyrange": "nnu",
    "\\numrange": "nn",
    "\\SIlist": "nu",
    "\\qtylist": "nu",
}
COMMAND = re.compile("|".join(re.escape(command) + r"\b" for command in _SHAPES))
_EXPONENT = re.compile(r"(?P<digits>[\d.]*)\s*[eE](?P<power>[-+]?\d+)")  # "6.02e23"
_SUPERSCRIPTS = str.maketrans("0123456789-+", "⁰¹²³⁴⁵⁶⁷⁸⁹⁻⁺")
_WRITTEN_POWER = re.compile(r"\^\{?(-?\d+)\}?")  # "m/s^2"
_WORD_OF_UNIT = re.compile(r"[^\s/^{}()\d·-]+")


def _table(pairs: str) -> dict[str, str]:
    return {"\\" + name: symbol for name, symbol in (pair.split("=") for pair in pairs.split())}


_PREFIXES = _table(
    "atto=a femto=f pico=p nano=n micro=µ milli=m centi=c deci=d deca=da hecto=h kilo=k mega=M giga=G tera=T peta=P"
)
_UNITS = _table(
    "meter=m metre=m second=s gram=g kilogram=kg ampere=A kelvin=K mole=mol candela=cd hertz=Hz newton=N pascal=Pa "
    "joule=J watt=W coulomb=C volt=V farad=F ohm=Ω siemens=S weber=Wb tesla=T henry=H lumen=lm lux=lx becquerel=Bq "
    "gray=Gy sievert=Sv radian=rad steradian=sr degreeCelsius=°C celsius=°C degree=° arcminute=′ arcsecond=″ liter=L "
    "litre=L minute=min hour=h day=d tonne=t hectare=ha electronvolt=eV dalton=Da astronomicalunit=au decibel=dB "
    "angstrom=Å percent=\\% Omega=Ω mu=µ us=µs um=µm"
)
_POWERS_BEFORE = {"\\square": "2", "\\cubic": "3"}
_POWERS_AFTER = {"\\squared": "2", "\\cubed": "3"}


@dataclass
class _Factor:
    """One unit in a product of units."""

    symbol: str = ""
    power: str = ""
    divides: bool = False


def read(command: str, tokens: Tokens, in_maths: bool) -> str | None:
    """If `command` is one of siunitx's, consume its arguments and return what it prints."""
    shape = _SHAPES.get(command)
    if not shape:
        return None
    options = tokens.optional()
    groups = [tokens.group() for _ in shape]
    if None in groups:  # another package's command of the same name
        for group in reversed(groups):
            if group is not None:
                tokens.push(["{", *group, "}"])
        if options is not None:
            tokens.push(["[", *options, "]"])
        return None
    numbers = [_number(spell(group), in_maths) for role, group in zip(shape, groups, strict=True) if role == "n"]
    text = ("\\text{ to }" if in_maths else " to ").join(numbers)
    if command == "\\ang":
        return text + ("^\\circ" if in_maths else "°")
    if not shape.endswith("u"):
        return text
    unit = _unit(groups[-1] or [])
    if in_maths:
        return "\\,".join(filter(None, [text, _WORD_OF_UNIT.sub(r"\\mathrm{\g<0>}", unit).replace(" ", "\\,")]))
    unit = _WRITTEN_POWER.sub(lambda power: power[1].translate(_SUPERSCRIPTS), unit)
    return f"{text} {unit}".strip()


def _number(written: str, in_maths: bool) -> str:
    def power_of_ten(match: re.Match[str]) -> str:
        if in_maths:
            return "\\times ".join(filter(None, [match["digits"], f"10^{{{match['power']}}}"]))
        return " × ".join(filter(None, [match["digits"], "10" + match["power"].translate(_SUPERSCRIPTS)]))

    return _EXPONENT.sub(power_of_ten, written.strip()).replace("+-", "±").replace(";", ", ")


def _unit(written: list[str]) -> str:
    if not any(token[1:].isalpha() for token in written if token.startswith("\\")):  # spelt out, as "kg.m/s^2"
        return spell(written).replace(".", " ").replace("~", " ").replace("\\,", " ").strip()
    above = []
    below = []
    for factor in _factors(Tokens(written, "")):
        text = f"{factor.symbol}^{{{factor.power}}}" if factor.power else factor.symbol
        if factor.divides:
            below.append(text)
        else:
            above.append(text)
    if not below:
        return " ".join(above)
    divisor = below[0] if len(below) == 1 else f"({' '.join(below)})"
    return f"{' '.join(above) or '1'}/{divisor}"


def _factors(tokens: Tokens) -> list[_Factor]:
    factors = [_Factor()]  # the last one is still being read
    while tokens.stack:
        token = tokens.stack.pop()
        if token in ("\\per", "/"):
            factors[-1].divides = True
        elif token in _PREFIXES:
            factors[-1].symbol += _PREFIXES[token]
        elif token in _POWERS_BEFORE or token == "\\raiseto":
            factors[-1].power = _POWERS_BEFORE.get(token) or tokens.word()
        elif (token in _POWERS_AFTER or token in ("\\tothe", "^")) and len(factors) > 1:
            factors[-2].power = _POWERS_AFTER.get(token) or tokens.word()
        elif token.strip(" \n{}.~") and token != "\\,":
            factors[-1].symbol += _UNITS.get(token, token.lstrip("\\"))  # \km and \kWh are their own symbols
            factors.append(_Factor())
    return factors[:-1]
