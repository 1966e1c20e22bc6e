"""Turns a builder's settings into its command line, and its errors into exit statuses."""

import argparse
import gc
import json
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import reduce
from typing import Any

import msgspec
from msgspec import inspect

from builders.errors import BuildError, InputError
from builders.run.settings import Settings, merged
from builders.text import say

MODEL_HELP = """A MODEL is vllm:NAME, openai:NAME, openai:NAME@URL[,URL...], transformers:NAME or classifier:NAME,
or none for a stage that may be left out."""


def key_value(text: str) -> dict[str, Any]:
    """`a.b=1` is `{"a": {"b": 1}}`."""
    path, equals, raw = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("write it as KEY=VALUE")
    value: Any = raw
    for spelling in (f"[{raw}]", raw.lower() if raw in ("True", "False") else raw):
        with suppress(ValueError):
            value = json.loads(spelling)
    for key in reversed(path.replace("-", "_").split(".")):
        value = {key: value}
    return value


def argument(kind: inspect.Type) -> dict[str, Any]:
    if isinstance(kind, inspect.UnionType):
        return argument(kind.types[0])
    if isinstance(kind, inspect.BoolType):
        return {"action": "store_true"}
    if isinstance(kind, inspect.DictType):
        return {"action": "append", "type": key_value}
    if isinstance(kind, inspect.ListType):
        return argument(kind.item_type) | {"action": "extend", "nargs": "*"}
    if isinstance(kind, inspect.TupleType):
        return {"nargs": len(kind.item_types)}
    return {"choices": kind.values} if isinstance(kind, inspect.LiteralType) else {}


def parser_for(settings: type[Settings], description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, epilog=MODEL_HELP, argument_default=argparse.SUPPRESS)
    shared = parser.add_argument_group("options of every builder")
    described: Any = inspect.type_info(settings)
    for field in described.fields:
        schema, options = field.type.extra_json_schema, argument(field.type.type)
        has_default = field.default not in (msgspec.NODEFAULT, None, False, "")
        options["help"] = schema["description"] + (f" (default: {field.default})" if has_default else "")
        if "title" in schema:
            options["metavar"] = schema["title"]
        group = shared if field.name in Settings.__struct_fields__ else parser
        group.add_argument("--" + field.name.replace("_", "-"), **options)
    return parser


def interrupt_again(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops an interrupt that lands in a finaliser, and the build would go on spending."""
    if lost.exc_type is KeyboardInterrupt:
        threading.Timer(0.01, signal.raise_signal, [signal.SIGTERM]).start()
    else:
        sys.__unraisablehook__(lost)


def run_command(settings: type[Settings], recipe: Callable[[Any], object], description: str | None) -> int:
    given = vars(parser_for(settings, description).parse_args())
    for name, value in given.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            given[name] = reduce(merged, value)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.unraisablehook = interrupt_again
    gc.set_threshold(200_000)  # the default spends a tenth of a build rescanning imports and requests in flight
    try:
        recipe(settings.resolve(given))
    except BuildError as error:
        say(f"Error: {error}")
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        say("Stopped. Every reply so far is in the journal; the same command finishes the build.")
        return 1
    return 0
