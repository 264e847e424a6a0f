"""Steers and watches the emulated GPU. tests/emulator/control.h describes each call."""

import contextlib
import ctypes
import json
import os
from ctypes import byref, c_int32, c_int64, c_void_p
from types import SimpleNamespace

import numpy as np

LAZY, EAGER, MIXED = range(3)
SETTINGS = (
    "thread_order",
    "stream_order",
    "patience",
    "memory_limit",
    "rounding",
    "epilogues",
    "nccl",
    "graphs",
)


class Emulator:
    def __init__(self):
        self._library = ctypes.CDLL(os.environ["HEADRACE_LIBRARY"])
        self._library.hr_emulator_end_timeline.restype = ctypes.c_char_p

    def _call(self, name, *arguments):
        status = getattr(self._library, f"hr_emulator_{name}")(*arguments)
        assert status == 0, f"the emulator's {name} failed with {status}"

    def _result(self, ctype, name, *arguments):
        result = ctype()
        self._call(name, *arguments, byref(result))
        return result.value

    def __getitem__(self, name):
        return self._result(c_int64, "get", name.encode())

    def __setitem__(self, name, value):
        self._call("set", name.encode(), c_int64(value))

    @contextlib.contextmanager
    def timeline(self):
        """Gives a list, which holds the entries once the block has ended."""
        entries = []
        self._library.hr_emulator_begin_timeline()
        try:
            yield entries
        finally:
            for entry in json.loads(self._library.hr_emulator_end_timeline()):
                entry["after"] = {int(stream): last for stream, last in entry["after"].items()}
                entries.append(SimpleNamespace(**entry))

    # The rest plays another library in the same process.

    def current_device(self):
        return self._result(c_int32, "get_device")

    def set_device(self, index):
        self._call("set_device", index)

    def create_stream(self):
        return self._result(c_int64, "create_stream")

    def allocate(self, nbytes, pinned=False):
        return self._result(c_void_p, "allocate", c_int64(nbytes), pinned)

    def pinned_floats(self, count):
        memory = (ctypes.c_float * count).from_address(self.allocate(4 * count, pinned=True))
        return np.ctypeslib.as_array(memory)

    def copy(self, to, source, nbytes, stream):
        self._call("copy", c_void_p(to), c_void_p(source), c_int64(nbytes), c_int64(stream))

    @contextlib.contextmanager
    def capture(self):
        """Of a graph, in the global mode. It fails at the end if an unsafe call came between."""
        self._call("begin_capture")
        try:
            yield
        finally:
            self._call("end_capture")

    def order_after(self, stream, earlier_stream):
        self._call("order_after", c_int64(stream), c_int64(earlier_stream))

    def synchronize(self, stream):
        self._call("synchronize", c_int64(stream))
