"""The exceptions that Tenon raises. Those of the C++ API have the same names here."""


class Error(RuntimeError):
    """The base of all the others. It is raised itself where none of them fits."""


class SettingError(Error):
    """A parameter's value, a parameter file or a choice of components is wrong."""


class UsageError(Error, ValueError):
    """The program broke a rule of the API, or the ranks disagree on a call."""


class DtypeError(UsageError, TypeError):
    """An argument is no array, or its elements do not suit the call."""


class OutOfMemory(Error, MemoryError):
    """There is no room for an allocation. Every rank gets this, and the job can go on."""


class Cancelled(Error):
    """A receive was cancelled, or the Runtime was closed before a call had ended."""


class StagingFailed(Error):
    """A file could not be built, read or written, on some rank. Every rank gets this, and the job can go on."""


class Stalled(Error):
    """A wait has lasted for the parameter stall_timeout, and the job has failed. The message is the report."""


class Timeout(Error, TimeoutError):
    """A wait has reached the timeout that its caller gave. The message says whom it was waiting for."""


class PeerFailed(Error):
    """Another rank has died, has left or is unreachable. From then on, every call that has to wait raises this.

    A receive from a rank that has ended properly, without sending, also raises it. That does not fail the job.
    """

    rank: int
    """The failed rank's number in the world team."""

    def __init__(self, message: str, rank: int) -> None:
        super().__init__(message, rank)
        self.rank = rank

    def __str__(self) -> str:
        return str(self.args[0])
