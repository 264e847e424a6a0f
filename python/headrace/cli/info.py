"""`headrace info`."""

import headrace as hr

from .. import _library


def print_info() -> None:
    reason = hr.cuda_unavailable_reason()
    facts = {
        "version": hr.__version__,
        "library": _library.path,
        "isa": f"{hr.isa()} (this machine runs: {', '.join(hr.available_isas())})",
        "threads": hr.get_num_threads(),
        "devices": ", ".join(hr.devices()),
        "cuda": "available" if reason is None else f"unavailable: {reason}",
    }
    for name, fact in facts.items():
        print(f"{name:<8} {fact}")
