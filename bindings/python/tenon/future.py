"""The result of an asynchronous call."""

from collections.abc import Callable, Generator
from typing import Any, Generic, TypeVar

from tenon import _core

T = TypeVar("T")

_POLLS_BEFORE_SLEEPING = 100
_SECONDS_BETWEEN_POLLS = 0.001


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

        polls = 0
        try:
            while not self.done():
                polls += 1
                await asyncio.sleep(0 if polls < _POLLS_BEFORE_SLEEPING else _SECONDS_BETWEEN_POLLS)
        except asyncio.CancelledError:
            self._call.give_up()
            raise
        return self.result()
