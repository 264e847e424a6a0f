"""Ctrl-C as a cancellation of the main thread's native call.

Python's handlers cannot run between two layers, since the call holds the model's weights and a
handler may want to change or save them. So the core only watches the signal. The call ends, and
Python raises KeyboardInterrupt as it always does. A handler of the program's own is left alone.
"""

import threading
from _signal import SIGINT, default_int_handler, getsignal  # type: ignore[import-not-found]
from collections.abc import Callable

from ._library import lib


def cancellable(function: Callable[..., int]) -> Callable[..., int]:
    """A function of the C API that Ctrl-C ends early."""
    watch, main_thread = lib.hr_python_cancel_on_ctrl_c, threading.main_thread

    # Each `signal.signal` ends the watch, and notebooks call it for every cell. `signal.getsignal`
    # itself takes longer than a small model's run, as it looks for an enum.
    def call(*arguments: object) -> int:
        if (
            getsignal(SIGINT) is default_int_handler
            and threading.get_ident() == main_thread().ident
        ):
            watch()
        return function(*arguments)

    return call
