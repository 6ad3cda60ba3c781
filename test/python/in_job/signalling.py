"""Delivers a signal at a known point."""

import contextlib
import signal
from pathlib import Path


@contextlib.contextmanager
def handling_in_wait(handler):
    """Calls `handler` once, from a signal handler, when this thread is waiting inside Tenon's native code.

    A signal that came any earlier would leave it open whether the call had begun. The thread is taken to be waiting
    once three signals in a row have found it at the same instruction of the package.
    """
    places = []

    def on_alarm(_, frame):
        places.append((frame, frame.f_lasti))
        if places[-3:] == places[-1:] * 3 and Path(frame.f_code.co_filename).parent.name == "tenon":
            signal.signal(signal.SIGALRM, lambda *_: None)
            places.clear()
            handler()

    signal.signal(signal.SIGALRM, on_alarm)
    signal.setitimer(signal.ITIMER_REAL, 0.005, 0.005)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        places.clear()
