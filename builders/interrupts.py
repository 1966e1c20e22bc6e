"""Waiting for another thread in a way that Ctrl-C cannot break."""

import signal
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from types import FrameType
from typing import Any

LOOK_SECONDS = 0.25


class Interrupts:
    """Inside this block an interrupt only ends a `wait`. It is raised when the block is left.

    Python raises KeyboardInterrupt at any point, even where `threading` has just taken a lock. That lock is then
    never released, and the thread that needs it next waits for ever.
    """

    def __init__(self) -> None:
        self.handlers: dict[int, Callable[[int, FrameType | None], Any]] = {}
        self.news: SimpleQueue[object] = SimpleQueue()  # the one queue that a signal handler may use
        self.has_heard = False
        self.is_holding = False

    def __enter__(self) -> Interrupts:
        if threading.current_thread() is threading.main_thread():  # no other is ever interrupted
            for number in (signal.SIGINT, signal.SIGTERM):
                handler = signal.getsignal(number)
                if callable(handler):
                    self.handlers[number] = handler
                    signal.signal(number, self._hear)
        self.is_holding = True
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.is_holding = False
        for number, handler in self.handlers.items():
            signal.signal(number, handler)
        if self.has_heard and kind is not KeyboardInterrupt:
            raise KeyboardInterrupt

    def _hear(self, number: int, frame: FrameType | None) -> None:
        try:
            self.handlers[number](number, frame)
        except KeyboardInterrupt as interrupt:
            if not self.is_holding:
                raise
            self.has_heard = True
            self.news.put(interrupt)

    def wait(self, future: Future[Any], meanwhile: Callable[[], None] = lambda: None) -> bool:
        """Whether the future was done before the next interrupt."""
        future.add_done_callback(self.news.put)
        while not future.done():
            with suppress(Empty):
                if isinstance(self.news.get(timeout=LOOK_SECONDS), KeyboardInterrupt):
                    return False
            meanwhile()
        return True
