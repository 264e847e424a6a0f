"""What passes between CPython and the core: references that it holds, capsules and signals.

CPython's functions are called through ctypes, because cffi would release the GIL around them.
"""

import atexit
import ctypes
import os
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from ._calls import Function, check, raised_by_signals
from ._library import NULL, CData, address_of, ffi, lib, new_struct

T = TypeVar("T")


def _function(name: str, result: Any, *parameters: Any) -> Callable[..., Any]:
    # A prototype of our own: the attributes of ctypes.pythonapi are shared with other packages.
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


_Object, _Pointer, _Text = ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p
_add_reference = _function("Py_IncRef", None, _Object)
_drop_reference = _function("Py_DecRef", None, _Object)
_object_at = _function("Py_NewRef", _Object, _Pointer)
_new_capsule = _function("PyCapsule_New", _Object, _Pointer, _Text, _Pointer)
_call_on_main_thread = _function("Py_AddPendingCall", ctypes.c_int, _Pointer, _Pointer)
capsule_is_valid = _function("PyCapsule_IsValid", ctypes.c_int, _Object, _Text)
capsule_pointer = _function("PyCapsule_GetPointer", _Pointer, _Object, _Text)
rename_capsule = _function("PyCapsule_SetName", ctypes.c_int, _Object, _Text)

DELETER: CData = lib.hr_python_release_object

_exiting = threading.Event()


def immortal(value: T) -> T:
    """Keeps an object past the interpreter's teardown, for native code that points into it."""
    _add_reference(value)
    return value


def context_of(owner: object) -> CData:
    return ffi.cast("void*", id(owner))


def owner_of(context: CData) -> Any:
    return _object_at(address_of(context))


def lending(owner: object, function: Function) -> Function:
    """Wraps a function that is passed DELETER and `context_of(owner)`, and so takes a reference."""

    def call(*arguments: object) -> int:
        _add_reference(owner)
        status = function(*arguments)
        if status:
            _drop_reference(owner)
        return status

    return call


def new_dlpack_capsule(managed: CData, name: bytes) -> Any:
    """The capsule points into `name`, which must be immortal."""
    return _new_capsule(address_of(managed), name, address_of(lib.hr_python_destroy_capsule))


def end_daemon_thread_if_exiting() -> None:
    """A daemon thread that outlasts the callbacks should end quietly, as it would anywhere else."""
    if _exiting.is_set() and threading.current_thread().daemon:
        raise SystemExit


def signal_check(keep: Callable[[BaseException], object]) -> CData:
    """An interrupt callback that does nothing but let Python run its signal handlers.

    If one raises, as Ctrl-C's does, the callback gives the exception to `keep` and cancels.
    """

    def on_error(_kind: object, error: BaseException, _traceback: object) -> None:
        keep(error)

    return immortal(ffi.callback("hr_interrupt_callback", lambda _: 0, error=1, onerror=on_error))


def _watch_for_signals() -> None:
    """Lets any signal handler end a model's loop. Only the main thread runs them."""
    callback = signal_check(raised_by_signals.append)

    def watch_this_thread(_argument: object = None) -> int:
        lib.hr_set_thread_interrupt(callback, NULL)
        return 0

    if threading.current_thread() is threading.main_thread():
        watch_this_thread()
    else:
        pending = immortal(ffi.callback("int(void*)", watch_this_thread))
        _call_on_main_thread(address_of(pending), None)
    if hasattr(os, "register_at_fork"):  # The thread that forks is the child's main one.
        os.register_at_fork(after_in_child=watch_this_thread)


def _shut_down() -> None:
    _exiting.set()
    lib.hr_shutdown()


def _install() -> None:
    functions = {
        "gil_state_ensure": "PyGILState_Ensure",
        "gil_state_release": "PyGILState_Release",
        "dec_ref": "Py_DecRef",
        "err_fetch": "PyErr_Fetch",
        "err_restore": "PyErr_Restore",
        "capsule_is_valid": "PyCapsule_IsValid",
        "capsule_get_pointer": "PyCapsule_GetPointer",
    }
    addresses = {
        field: ffi.cast("void*", ctypes.cast(ctypes.pythonapi[name], _Pointer).value)
        for field, name in functions.items()
    }
    check(lib.hr_python_install(new_struct("hr_python_api", **addresses)))
    _watch_for_signals()
    atexit.register(_shut_down)


_install()
