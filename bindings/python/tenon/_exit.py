"""Ends the runtimes that are still open when Python exits, and tells the other ranks if that is for an exception."""

import atexit
import contextlib
import os
import sys
import traceback
from collections.abc import Callable, Iterable
from types import TracebackType

from tenon import _core
from tenon.errors import PeerFailed

_LONGEST_REASON = 1000

_sessions: list[_core.Session] = []
_hooked_process = 0

before_closing: list[Callable[[], None]] = []
"""Called at the exit, while the runtimes are still open."""


def watch(session: _core.Session) -> None:
    """Holds the session until it has been closed, and no peer can touch the buffers that it keeps."""
    global _hooked_process
    forget_ended()
    _sessions.append(session)
    if _hooked_process != os.getpid():
        _hooked_process = os.getpid()
        _install_hooks()


def forget_ended() -> None:
    for session in [one for one in _sessions if one.is_closed() and one.free_all()]:
        with contextlib.suppress(ValueError):  # another thread has been faster
            _sessions.remove(session)


def fail_for(error: BaseException, sessions: Iterable[_core.Session]) -> bool:
    """Fails those jobs, and returns True, unless the exception is a successful exit."""
    if isinstance(error, SystemExit) and error.code in (None, 0):
        return False
    why = traceback.format_exception_only(error)[-1].strip()[:_LONGEST_REASON]
    for session in sessions:
        session.fail(why.encode(errors="backslashreplace").decode())
    return True


def flush_streams() -> None:
    for stream in sys.stdout, sys.stderr:
        with contextlib.suppress(AttributeError, OSError, ValueError):
            stream.flush()


def _install_hooks() -> None:
    earlier = sys.excepthook

    def on_uncaught(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        has_prompt = hasattr(sys, "ps1") or sys.flags.inspect
        if has_prompt or os.getpid() != _hooked_process:  # the rank goes on
            earlier(kind, error, trace)
            return
        if isinstance(error, PeerFailed):  # one line, so that the failed rank's own traceback stands out
            error, trace = error.with_traceback(None), None
        earlier(kind, error, trace)
        flush_streams()
        fail_for(error, list(_sessions))
        if "mpi4py.MPI" in sys.modules:  # or else its MPI_Finalize would wait for ranks that are waiting for this one
            from mpi4py.run import set_abort_status

            set_abort_status(1)

    sys.excepthook = on_uncaught
    multiprocessing = sys.modules.get("multiprocessing")
    if multiprocessing is not None and multiprocessing.parent_process() is not None:
        from multiprocessing.util import Finalize

        Finalize(None, _end_child, exitpriority=0)


def _close_all() -> None:
    """The shutdown goes on in the background, where the C library's `exit` waits for it, or ends it for a failure."""
    flush_streams()
    try:
        for step in before_closing:
            step()
    finally:
        for session in list(_sessions):
            session.close_for_exit()


def _end_child() -> None:
    """A process of multiprocessing may end without exit handlers. This runs in a `finally` around its target."""
    error = sys.exc_info()[1]
    has_failed = error is not None and fail_for(error, list(_sessions))
    _close_all()
    _core.finish_leaving(int(has_failed))


# Exit handlers run from the last to the first, so those that the program registers after its imports can use Tenon.
atexit.register(_close_all)
