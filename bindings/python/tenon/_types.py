"""The types that annotations in several modules use."""

from typing import Any, Literal, Protocol, TypeAlias

Array: TypeAlias = Any
"""An object with the buffer protocol or DLPack, such as a NumPy array, a PyTorch tensor, bytes or a bytearray."""

Op: TypeAlias = Literal[
    "sum", "product", "min", "max", "bit_and", "bit_or", "bit_xor", "logical_and", "logical_or", "logical_xor"
]


class Communicator(Protocol):
    """Processes that another library has connected. A communicator of mpi4py is one."""

    @property
    def rank(self) -> int: ...
    @property
    def size(self) -> int: ...
    def allgather(self, own: bytes, /) -> list[bytes]:
        """Collective. Returns every process's bytes, in the order of the ranks."""
