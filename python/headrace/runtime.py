"""Settings and facts of the whole process: devices, threads and memory."""

import os
import sys
from dataclasses import dataclass

from . import _arguments as arguments
from ._arguments import PathLike
from ._calls import check, get_int, get_str, get_struct, to_record
from ._library import lib, to_str


@dataclass(frozen=True)
class MemoryStats:
    """The memory that a device's allocator holds, from `memory_stats`."""

    bytes_in_use: int
    """The memory that tensors, models and feeders are using."""
    bytes_cached: int
    """The memory that is free, and kept for reuse."""
    system_allocations: int
    """How many times the allocator has asked the system or the driver for memory."""


def devices() -> list[str]:
    """The names of the usable devices, such as ["cpu", "cuda:0"]."""
    count = get_int(lib.hr_device_count, ctype="int32_t")
    return [get_str(lib.hr_device_name, index) for index in range(count)]


def cuda_unavailable_reason() -> str | None:
    """Why there is no CUDA device and what to do about it, or None if there is one."""
    return get_str(lib.hr_cuda_unavailable_reason) or None


def isa() -> str:
    """The instruction set that the CPU kernels use. HEADRACE_ISA overrides the choice."""
    return get_str(lib.hr_get_isa)


def available_isas() -> list[str]:
    """The instruction sets that this machine can run, best first."""
    return to_str(lib.hr_available_isas()).split()


def get_num_threads() -> int:
    """The number of threads that share CPU work, the calling one included."""
    return get_int(lib.hr_get_num_threads, ctype="int32_t")


def set_num_threads(count: int) -> None:
    """Sets the number of threads that share CPU work, from 1 to 1024.

    The default is the variable `HEADRACE_NUM_THREADS`, or else the number of usable cores.
    """
    check(lib.hr_set_num_threads(arguments.int32(count, "the number of threads")))


def synchronize(device: str = "cpu") -> None:
    """Waits for all the work queued on a device."""
    check(lib.hr_device_synchronize(arguments.text(device, "device")))


def device_stream(device: str = "cpu") -> int:
    """The cudaStream_t on which a device computes, or 0 for the CPU."""
    return get_int(lib.hr_device_stream, arguments.text(device, "device"))


def memory_stats(device: str = "cpu") -> MemoryStats:
    """Returns how much memory a device's allocator has in use and in its cache."""
    name = arguments.text(device, "device")
    stats = get_struct("hr_memory_stats", lib.hr_device_memory_stats, name)
    return to_record(MemoryStats, stats)


def empty_cache(device: str = "cpu") -> None:
    """Gives a device's cached memory back to the system."""
    check(lib.hr_device_empty_cache(arguments.text(device, "device")))


def add_library_directory(path: PathLike) -> None:
    """Adds a folder to search first for the libraries loaded on demand: cuBLAS, NCCL and MPI."""
    check(lib.hr_add_library_directory(arguments.path(path)))


def _offer_extra(package: str, library: str) -> None:
    """Tells the core where pip put one of NVIDIA's libraries. It is loaded only when needed."""
    for entry in sys.path:
        folder = os.path.join(entry, "nvidia", package, "lib")
        if os.path.isfile(os.path.join(folder, library)):
            add_library_directory(os.path.abspath(folder))
            return


_offer_extra("cu13", "libcublas.so.13")
_offer_extra("nccl", "libnccl.so.2")
