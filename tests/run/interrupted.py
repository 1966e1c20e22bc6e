"""Runs a small build again and again, with Ctrl-C at each next moment at which it handles a lock of `threading`."""

import asyncio
import faulthandler
import itertools
import signal
import sys
import threading
from concurrent.futures import _base as futures

from datasets import Dataset

from builders import Row, Settings, Step, run_recipe

SECONDS_OF_A_HANG = 60


class PlainSettings(Settings, kw_only=True):
    NAME = "plain"
    ROLES = ()


class Pause(Step):
    def __init__(self, interrupts):
        self.interrupts = interrupts

    async def __call__(self, row):
        if self.interrupts:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        await asyncio.sleep(0.01)
        return [row]


def interrupt_at(moment, is_second):
    """Whether the build lasted until that moment."""
    moments = itertools.count()
    sent = []

    def watch(frame, event, _):
        is_at_a_lock = event == "c_return" and frame.f_code.co_filename in (threading.__file__, futures.__file__)
        if is_at_a_lock and next(moments) == moment:
            sent.append(moment)
            signal.raise_signal(signal.SIGINT)

    def recipe(run, _):
        run.map(rows, Pause(is_second), into=Row)

    rows = Dataset.from_dict({"id": ["a"]})
    faulthandler.dump_traceback_later(SECONDS_OF_A_HANG, exit=True)
    try:
        sys.setprofile(watch)
        run_recipe(recipe, PlainSettings, out=f"out-{moment}")
    except KeyboardInterrupt:
        pass
    else:
        assert not (sent or is_second), f"the interrupt at moment {moment} was lost"
    finally:
        sys.setprofile(None)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    return bool(sent)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    is_second = sys.argv[1] == "second"
    interrupt_at(-1, is_second)  # imports what a build needs
    print(next(moment for moment in itertools.count() if not interrupt_at(moment, is_second)))
