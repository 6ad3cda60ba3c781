"""A team's sends and receives."""

import pickle
import reprlib
import threading
from collections.abc import Callable
from typing import Any, Final, NamedTuple

from tenon import _core
from tenon._types import Array
from tenon.errors import DtypeError, UsageError
from tenon.future import Future
from tenon.objects import as_pickle

# As in tenon/status.hpp.
ANY_RANK: Final = -(2**31)
ANY_TAG: Final = -(2**31) + 1


class Status(NamedTuple):
    """Describes a message that has been received or probed."""

    source: int
    tag: int
    count: int  # type: ignore[assignment]
    """The number of its elements."""


def _status_from(native: _core.Status | None) -> Status:
    assert native is not None
    return Status(native.source, native.tag, native.count)


def _start(call: Callable[[int, Array, int], _core.Call], rank: int, data: Array, tag: int) -> _core.Call:
    """MPI has the array before the rank, so this mistake deserves a clear message."""
    try:
        return call(rank, data, tag)
    except DtypeError:
        raise
    except TypeError:
        given = f"rank={reprlib.repr(rank)}, tag={reprlib.repr(tag)}"
        raise TypeError(f"the rank, which comes first, and the tag must be integers of 32 bits: {given}") from None


class Messages:
    """These calls are not collective, and any thread may make them.

    A tag is not negative. A receive gets the oldest message of this team that has its source and tag, which may be
    ANY_RANK and ANY_TAG. So messages from one rank to another do not overtake.
    """

    _team: _core.Team
    _matching: threading.RLock  # keeps another thread from taking a pickle between its probe and its receive

    def send(self, rank: int, data: Array, tag: int = 0) -> None:
        """Returns when `data` may be reused. A large message waits for its receive."""
        _start(self._team.send, rank, data, tag).wait(None)

    def send_async(self, rank: int, data: Array, tag: int = 0) -> Future[None]:
        """Starts `send`."""
        return Future(_start(self._team.send, rank, data, tag), lambda _: None)

    def receive(self, rank: int, out: Array, tag: int = 0) -> Status:
        """Waits for a message, and stores it at the start of `out`.

        A message that is longer than `out`, or has another dtype, is dropped and raises UsageError.
        """
        call = _start(self._team.receive, rank, out, tag)
        try:
            return _status_from(call.wait(None))
        finally:
            call.cancel()  # after Ctrl-C, so that the message goes to a later receive

    def receive_async(self, rank: int, out: Array, tag: int = 0) -> Future[Status]:
        """Starts `receive`."""
        return Future(_start(self._team.receive, rank, out, tag), _status_from)

    def send_receive(self, destination: int, data: Array, source: int, out: Array, tag: int = 0) -> Status:
        """Sends and receives at once, so that a ring or a pair cannot deadlock. The arrays must not overlap."""
        if data is out:
            raise UsageError("send_receive needs two arrays, and `out` is `data`. Send a copy")
        receiving = _start(self._team.receive, source, out, tag)
        try:
            self.send(destination, data, tag)
            return _status_from(receiving.wait(None))
        finally:
            receiving.cancel()

    def probe(self, rank: int = ANY_RANK, tag: int = 0) -> Status:
        """Waits for the message that a receive would get, and describes it without receiving it."""
        return _status_from(self._team.probe(rank, tag, True))

    def try_probe(self, rank: int = ANY_RANK, tag: int = 0) -> Status | None:
        """As `probe`, but it returns None if there is no such message yet."""
        found = self._team.probe(rank, tag, False)
        return None if found is None else _status_from(found)

    def send_object(self, rank: int, value: object, tag: int = 0) -> None:
        """Sends any object that can be pickled, for `receive_object`."""
        self.send_object_async(rank, value, tag).result()

    def send_object_async(self, rank: int, value: object, tag: int = 0) -> Future[None]:
        """Starts `send_object`. The object may be changed at once."""
        return self.send_async(rank, as_pickle(pickle.dumps(value, pickle.HIGHEST_PROTOCOL)), tag)

    def receive_object(self, rank: int = ANY_RANK, tag: int = 0) -> Any:  # noqa: ANN401
        """Returns what `send_object` has sent. To learn who has sent it, call `probe` first."""
        while True:
            self.probe(rank, tag)
            with self._matching:
                if status := self.try_probe(rank, tag):
                    data = as_pickle(bytearray(status.count))
                    receiving = self.receive_async(status.source, data, status.tag)
                    break
        receiving.result()
        return pickle.loads(data)
