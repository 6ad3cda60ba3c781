"""A cache of built files, such as compiled kernels, that one rank fills for many."""

import os
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from tenon.errors import StagingFailed, UsageError
from tenon.team import Team

_BUILD_ON = ("root", "node", "process")  # as tenon::BuildOn


def build_once(
    team: Team,
    builder: Callable[[Path], object],
    *,
    directory: str | os.PathLike[str],
    key: str | bytes,
    build_on: Literal["root", "node", "process"] = "root",
) -> Path:
    """Collective. Returns the path of the finished file, which must not be changed.

    Unless the cache in `directory` has `key`, one rank calls `builder(output)`, which writes that file. The builder
    fails by raising, or by returning False or the result of a `subprocess.run` that has failed. Any other result is
    ignored. It must make no collective call. If anything fails on any rank, every rank raises StagingFailed.

    With `build_on="root"`, rank 0 builds, and the file is sent to the ranks that do not share its directory. With
    "node", one rank builds for each directory. With "process", every rank builds, in a directory of its own.
    """
    if build_on not in _BUILD_ON:
        raise UsageError(f"build_on is {build_on!r}, and must be one of {_BUILD_ON}")
    raised: list[BaseException] = []

    def build(output: Path) -> str | None:
        try:
            result = builder(output)
        except BaseException as error:
            raised.append(error)
            return "".join(traceback.format_exception_only(error)).strip().encode(errors="backslashreplace").decode()
        if status := getattr(result, "returncode", 0):
            return f"its command has ended with status {status}"
        return "it has returned False" if result is False else None

    try:
        return team._team.build_once(directory, os.fsencode(key), _BUILD_ON.index(build_on), build)
    except StagingFailed as failure:
        if raised and not isinstance(raised[0], Exception):
            raise raised[0] from None  # Ctrl-C or sys.exit
        raise failure from (raised[0] if raised else None)


def build_key(
    team: Team,
    source: str,
    *,
    compiler: str = "cc",
    flags: Sequence[str | os.PathLike[str]] = (),
    target: str | None = None,
) -> str:
    """Collective. A key for `build_once` that changes with the source text, the compiler's version, and the flags.

    It also changes with `target`, which is this machine's CPU by default. Name one if the ranks' CPUs differ.
    """
    if isinstance(flags, str):
        raise UsageError("flags is a list of strings, such as ['-O2']")
    return team._team.build_key(source, compiler, [os.fspath(flag) for flag in flags], target)
