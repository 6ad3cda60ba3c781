"""The result of an asynchronous call."""

import time
from collections.abc import Callable, Generator
from typing import Any, Generic, TypeVar

from tenon import _core

T = TypeVar("T")

_POLLS_BEFORE_SLEEPING = 100
_SECONDS_BETWEEN_POLLS = 0.001
_SECONDS_OF_A_BUSY_POLL = 50e-6  # such a poll has moved a part of a large array, and the next part is due soon


class Future(Generic[T]):
    """A call that has begun. Do not touch its arrays until it is done.

    Wait for it with `result()`, or `await` it under asyncio. If the future is dropped, the call goes on, and keeps its
    arrays alive.
    """

    def __init__(self, call: _core.Call | None, result: Callable[[Any], T]) -> None:
        assert call is not None
        self._call = call
        self._result = result

    def done(self) -> bool:
        """Advances the call without blocking, and returns whether it has ended."""
        return self._call.poll()

    def result(self, timeout: float | None = None) -> T:
        """Waits for the call, and returns what its blocking form returns, or raises its error.

        After `timeout` seconds it raises Timeout. The call then goes on, and you may wait for it again.
        """
        return self._result(self._call.wait(timeout))

    def cancel(self) -> bool:
        """Withdraws a receive that no message has matched, and returns True. Any other call goes on."""
        return self._call.cancel()

    def __await__(self) -> Generator[Any, None, T]:
        return self._wait_in_loop().__await__()

    async def _wait_in_loop(self) -> T:
        import asyncio  # it takes longer to import than the rest of the package

        self._call.note_wait()
        idle_polls = 0
        try:
            began = time.perf_counter()
            while not self.done():
                idle_polls = 0 if time.perf_counter() - began > _SECONDS_OF_A_BUSY_POLL else idle_polls + 1
                await asyncio.sleep(0 if idle_polls < _POLLS_BEFORE_SLEEPING else _SECONDS_BETWEEN_POLLS)
                began = time.perf_counter()
        except asyncio.CancelledError:
            self._call.give_up()
            raise
        return self.result()
