"""A model that loops for as long as its input says, for test_cancelling.py's programs."""

import os
import signal
import threading

import numpy as np

import headrace as hr

ENDLESS = {"limit": np.float32([np.inf])}
SHORT = {"limit": np.float32([3])}


def counter(device="cpu"):
    """Counts up to "limit". A step takes so long that no test reaches the limit on steps."""
    g = hr.Graph()
    limit = g.input("limit", ("batch",))
    step, count = g.begin_loop(2**62, [np.zeros(1 << 18, np.float32)])
    after = count + 1
    (last,) = g.end_loop(step, [after], condition=g.less(g.mean(after), g.sum(limit)))
    g.output("count", g.mean(last))
    g.output("loss", g.mean(last) * g.sum(g.parameter("weight", 1, init="ones")))
    return hr.Model(g, device)


def signal_soon(handler=signal.default_int_handler):
    """Python runs `handler` amid a loop that starts now, or on a very busy machine before it."""
    signal.signal(signal.SIGINT, handler)
    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()


def is_interrupted(call):
    try:
        signal_soon()
        call()
    except KeyboardInterrupt:
        return True
    return False
