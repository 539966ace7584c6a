"""When a host wants the run to save or to stop."""

import contextlib
import enum
import signal
import threading
import time
from collections.abc import Iterator

from drjax.runtime.command import stop_signals


class Request(enum.IntEnum):
    """In order of urgency."""

    CARRY_ON = 0
    SAVE = 1
    SAVE_AND_STOP = 2


class Requests:
    def __init__(self, checkpoint_seconds: float) -> None:
        self._checkpoint_seconds = checkpoint_seconds
        self._saved_at = time.monotonic()
        self._signalled = False

    @property
    def current(self) -> Request:
        if self._signalled:
            return Request.SAVE_AND_STOP
        due = time.monotonic() - self._saved_at >= self._checkpoint_seconds
        return Request.SAVE if due else Request.CARRY_ON

    def saved(self) -> None:
        self._saved_at = time.monotonic()

    @contextlib.contextmanager
    def signals_held(self) -> Iterator[None]:
        """Turns a signal to stop into a request, and into KeyboardInterrupt at the block's end."""

        def note(*_: object) -> None:
            self._signalled = True

        with contextlib.ExitStack() as stack:
            if threading.current_thread() is threading.main_thread():
                for number in stop_signals():
                    stack.callback(signal.signal, number, signal.signal(number, note))
            yield
        if self._signalled:
            raise KeyboardInterrupt
