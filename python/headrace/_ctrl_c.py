"""Ctrl-C as a cancellation of the main thread's native call.

Python's handlers cannot run between two layers, since the call holds the model's weights and a
handler may want to change or save them. So the core only watches the signal. The call ends, and
Python raises KeyboardInterrupt as it always does. A handler of the program's own is left alone.
"""

import signal
import threading
from collections.abc import Callable
from time import monotonic

from ._library import lib

# Each `signal.signal` ends the watch, and notebooks call it for every cell. Renewing it takes a
# system call, which is longer than a small model's run, so calls in quick succession share one.
_RENEWAL_SECONDS = 0.001
_next_renewal = 0.0


def _renew_watch() -> None:
    global _next_renewal
    if threading.current_thread() is not threading.main_thread():
        return
    _next_renewal = monotonic() + _RENEWAL_SECONDS
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        lib.hr_python_cancel_on_ctrl_c()


def cancellable(function: Callable[..., int]) -> Callable[..., int]:
    """A function of the C API that Ctrl-C ends early."""

    def call(*arguments: object) -> int:
        if monotonic() > _next_renewal:
            _renew_watch()
        return function(*arguments)

    return call
