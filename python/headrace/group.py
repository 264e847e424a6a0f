"""The processes that train one model together."""

from __future__ import annotations

import functools
import math
import os
import sys
import weakref
from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

import numpy as np

from . import _arguments as arguments
from ._arrays import Array
from ._calls import Native, check, create, get_int, get_str, get_struct
from ._interpreter import DELETER, context_of, immortal, lending, owner_of, signal_check
from ._library import NULL, CData, address_of, ffi, lib
from .errors import DTypeError, InvalidArgumentError, StateError
from .runtime import add_library_directory
from .tensor import Tensor


@runtime_checkable
class Collectives(Protocol):
    """The protocol for a transport of your own, which a `Group` can use in place of MPI.

    The methods are called one at a time, on any thread. They work in place on flat arrays, which
    they must not keep. An exception from a method reaches the caller unchanged, and the group
    cannot be used afterwards.
    """

    def all_reduce(self, values: Array, /) -> object:
        """Replaces each float32 with its sum over the ranks. All ranks must get the same bits."""

    def broadcast(self, data: Array, root: int, /) -> object:
        """Replaces the uint8 array's bytes with those of the rank `root`."""


@runtime_checkable
class DeviceCollectives(Collectives, Protocol):
    """A transport that can also sum in GPU memory. If all ranks have one, gradients stay there."""

    def all_reduce_on_device(
        self, address: int, count: int, dtype: np.dtype[Any], stream: int, /
    ) -> object:
        """Queues an in-place sum over the ranks of `count` elements at a device address.

        The work goes on the cudaStream_t `stream`, and the method should not wait for it. All ranks
        must get the same bits.
        """


class Transport:
    """As a context, raises the error of a user's collectives or signal handler, not the core's."""

    def __init__(self, collectives: Collectives | None = None) -> None:
        self.collectives = collectives
        self.error: BaseException | None = None

    def __enter__(self) -> None:
        pass

    def __exit__(self, _kind: object, raised: BaseException | None, _traceback: object) -> None:
        if isinstance(raised, StateError) and self.error is not None:
            try:
                raise self.error from self.error.__cause__
            finally:
                self.error = None


class Group(Native):
    """The processes (ranks) that train one model together.

    Get a group from `mpi()`, or construct one over `collectives` of your own. Every rank must make
    the same calls on the group, and on a trainer that uses it, in the same order. `local_rank` is
    this process's number on its machine, and defaults to `rank`.
    """

    __slots__ = ("_info", "_transport")

    def __init__(
        self, collectives: Collectives, rank: int, world_size: int, local_rank: int | None = None
    ) -> None:
        if not isinstance(collectives, Collectives):
            wanted = "an object with the methods all_reduce and broadcast"
            raise arguments.wrong_type("collectives", wanted, collectives)
        place = (
            arguments.int32(rank, "rank"),
            arguments.int32(world_size, "world_size"),
            arguments.int32(rank if local_rank is None else local_rank, "local_rank"),
        )
        transport = Transport(collectives)
        context = weakref.ref(transport)  # So that collectives may hold their own group.
        callbacks = (_callback("all_reduce", _all_reduce), _callback("broadcast", _broadcast))
        function = lending(context, lib.hr_group_create)
        handle = create("hr_group", function, *place, *callbacks, context_of(context), DELETER)
        self._adopt(handle, transport)
        if isinstance(collectives, DeviceCollectives):
            callback = _callback("device_all_reduce", _all_reduce_on_device)
            check(lib.hr_group_set_device_all_reduce(handle, callback))

    def _adopt(self, handle: CData, transport: Transport) -> Group:
        self._handle, self._transport = handle, transport
        self._info = get_struct("hr_group_info", lib.hr_group_get_info, handle)
        return self

    @property
    def rank(self) -> int:
        """This process's number, from 0."""
        return int(self._info.rank)

    @property
    def world_size(self) -> int:
        """The number of ranks."""
        return int(self._info.world_size)

    @property
    def local_rank(self) -> int:
        """This process's number among those of its machine."""
        return int(self._info.local_rank)

    @property
    def device(self) -> str:
        """The GPU for this rank, chosen by its local rank, or "cpu" if there is no GPU."""
        return get_str(lib.hr_group_device, self._handle)

    @property
    def timeout(self) -> float | None:
        """How many seconds a call may wait for the other ranks, or None for no limit.

        After that the call raises `StateError`, and the group cannot be used again. You can set a
        timeout only on the group from `mpi()`.
        """
        milliseconds = get_int(lib.hr_group_get_timeout, self._handle)
        return milliseconds / 1000 if milliseconds >= 0 else None

    @timeout.setter
    def timeout(self, seconds: float | None) -> None:
        check(lib.hr_group_set_timeout(self._handle, _milliseconds(seconds)))

    def all_reduce(self, values: Array | Tensor) -> None:
        """Replaces each value of a float32 array, or of a tensor, with its sum over the ranks.

        Between GPUs, with NCCL or `DeviceCollectives`, this only queues the sum, and takes any
        dtype but bool.
        """
        if isinstance(values, Tensor):
            with self._transport:
                check(lib.hr_group_all_reduce_tensor(self._handle, values._handle))
            return
        data = _memory_of(values, "values")
        if values.dtype != np.float32:
            raise DTypeError(f"values must be float32, not {values.dtype}")
        with self._transport:
            check(lib.hr_group_all_reduce(self._handle, ffi.cast("float*", data), values.size))

    def broadcast(self, data: Array, root: int = 0) -> None:
        """Replaces an array's contents with those that it has on the rank `root`."""
        memory, sender = _memory_of(data, "data"), arguments.int32(root, "root")
        with self._transport:
            check(lib.hr_group_broadcast(self._handle, memory, data.nbytes, sender))

    def barrier(self) -> None:
        """Waits until every rank has called this."""
        with self._transport:
            check(lib.hr_group_barrier(self._handle))

    def __repr__(self) -> str:
        return f"Group(rank={self.rank}, world_size={self.world_size})"


def mpi(timeout: float | None = None) -> Group:
    """Returns the group of the ranks that `mpiexec` started, or of this process alone.

    After this call, "cuda" and "auto" mean the rank's own GPU, and the process uses no more threads
    than its share of the machine's cores. If no MPI is installed, a `DeviceError` says how to
    install one. `timeout`, if it is given, sets `Group.timeout`.
    """
    milliseconds = _milliseconds(timeout)
    folder = os.path.join(sys.prefix, "lib")  # Where the `mpi` extra puts MPICH.
    if os.path.isfile(os.path.join(folder, "libmpi.so.12")):
        add_library_directory(folder)
    handle = create("hr_group", lib.hr_group_create_mpi)
    transport, callback = _signal_watch()
    check(lib.hr_group_set_interrupt(handle, callback, NULL))
    if timeout is not None:
        check(lib.hr_group_set_timeout(handle, milliseconds))
    return object.__new__(Group)._adopt(handle, transport)


def _milliseconds(timeout: float | None) -> int:
    seconds = math.inf if timeout is None else arguments.real(timeout, "timeout")
    if not seconds > 0:
        raise InvalidArgumentError(f"timeout must be None or positive, not {timeout}")
    return math.ceil(seconds * 1000) if seconds * 1000 < 2**63 else -1


@functools.cache
def _signal_watch() -> tuple[Transport, CData]:
    """The callback by which a signal handler's exception ends a wait, and where that is kept."""
    transport = Transport()
    return transport, signal_check(functools.partial(setattr, transport, "error"))


def _memory_of(array: Array, what: str) -> CData:
    flags = arguments.instance(array, np.ndarray, what).flags
    if array.dtype.hasobject:
        raise DTypeError(f"{what} must hold numbers, not Python objects")
    if not (flags.c_contiguous and flags.aligned and flags.writeable):
        raise InvalidArgumentError(
            f"{what} is changed in place: it must be contiguous and writable"
        )
    return ffi.cast("void*", array.ctypes.data)


def _all_reduce(collectives: Collectives, values: CData, count: int) -> None:
    collectives.all_reduce(np.frombuffer(ffi.buffer(values, 4 * count), np.float32))


def _broadcast(collectives: Collectives, data: CData, count: int, root: int) -> None:
    collectives.broadcast(np.frombuffer(ffi.buffer(data, count), np.uint8), root)


def _all_reduce_on_device(
    collectives: DeviceCollectives, data: CData, count: int, dtype: int, stream: int
) -> None:
    collectives.all_reduce_on_device(address_of(data), count, arguments.DTYPES[dtype], stream)


@functools.cache
def _callback(name: str, run: Callable[..., None]) -> CData:
    """A C function that calls `run` with its context's collectives, and keeps what that raises."""

    def call(context: CData, *passed: object) -> int:
        transport = owner_of(context)()
        try:
            run(transport.collectives, *passed)
        except BaseException as error:
            transport.error = error
            return int(lib.HR_ERROR_CALLBACK)
        return int(lib.HR_OK)

    return immortal(ffi.callback(f"hr_{name}_callback", call, error=lib.HR_ERROR_CALLBACK))
