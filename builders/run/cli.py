"""Turns a recipe's settings into its command line, and its errors into exit statuses."""

import argparse
import gc
import json
import shlex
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
from builders.run.incomplete import RESUME, RowsFailed
from builders.run.run import Run
from builders.run.settings import Settings, merged
from builders.run.start import execute
from builders.text import say

MODEL_HELP = """A MODEL is vllm:NAME, openai:NAME, openai:NAME@URL[,URL...], transformers:NAME or classifier:NAME,
or none for a stage that may be left out."""
PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}
GC_THRESHOLD = 200_000  # the default spends a tenth of a build rescanning imports and requests in flight


def key_value(text: str) -> dict[str, Any]:
    """`a.b=1` is `{"a": {"b": 1}}`, and `a=1,2` is `{"a": [1, 2]}`."""
    path, equals, raw = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError("write it as KEY=VALUE")
    value: Any = raw
    for spelling in (f"[{raw}]", PYTHON_WORDS.get(raw, raw)):
        with suppress(ValueError):
            value = json.loads(spelling)
    for key in reversed(path.replace("-", "_").split(".")):
        value = {key: value}
    return value


def argument(kind: inspect.Type) -> dict[str, Any]:
    """What argparse needs to know of a setting's type."""
    match kind:
        case inspect.Metadata():
            return argument(kind.type)
        case inspect.UnionType():
            return argument(kind.types[0])
        case inspect.BoolType():
            return {"action": "store_true"}
        case inspect.DictType():
            return {"action": "append", "type": key_value}
        case inspect.ListType():
            return argument(kind.item_type) | {"action": "extend", "nargs": "*"}
        case inspect.TupleType():
            return {"nargs": len(kind.item_types)}
        case inspect.LiteralType():
            return {"choices": kind.values}
    return {}


def parser_for(kind: type[Settings], description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, epilog=MODEL_HELP, argument_default=argparse.SUPPRESS)
    shared = parser.add_argument_group("options of every builder")
    described: Any = inspect.type_info(kind)
    for field in described.fields:
        schema = (field.type.extra_json_schema if isinstance(field.type, inspect.Metadata) else None) or {}
        options = argument(field.type)
        words = schema.get("description", "")
        if field.default not in (msgspec.NODEFAULT, None, False, ""):
            words += f" (default: {field.default})"
        options["help"] = words.replace("%", "%%")
        if "title" in schema:
            options["metavar"] = schema["title"]
        is_shared = field.name in Settings.__struct_fields__ and field.name != "source"
        (shared if is_shared else parser).add_argument("--" + field.name.replace("_", "-"), **options)
    return parser


def given_flags(kind: type[Settings], description: str | None) -> dict[str, Any]:
    given = vars(parser_for(kind, description).parse_args())
    for name, value in given.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            given[name] = reduce(merged, value)
    return given


def interrupt_again(lost: sys.UnraisableHookArgs) -> None:
    """Python drops an interrupt that lands in a finaliser, and the build would go on spending."""
    if lost.exc_type is not KeyboardInterrupt:
        sys.__unraisablehook__(lost)
        return
    while True:
        with suppress(KeyboardInterrupt):  # on a busy machine the timer fires before this hook has ended
            threading.Timer(0.01, signal.raise_signal, [signal.SIGTERM]).start()
            return


def run_command[S: Settings](recipe: Callable[[Run, S], None], kind: type[S], description: str | None = None) -> int:
    """Run the recipe with this process's arguments, and return its exit status."""
    given = given_flags(kind, description)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.unraisablehook = interrupt_again
    gc.set_threshold(GC_THRESHOLD)
    try:
        execute(recipe, kind.resolve(given))
    except RowsFailed as error:
        command = shlex.join([*sys.orig_argv, "--drop", str(error.path)])
        say(f"Error: {error.account}\nThis command finishes without them:\n  {command}")
        return 1
    except BuildError as error:
        say(f"Error: {error}")
        return 2 if isinstance(error, InputError) else 1
    except KeyboardInterrupt:
        say(f"Stopped. {RESUME}")
        return 1
    finally:
        gc.freeze()  # the process is about to end, and need not look through its objects first
    return 0
