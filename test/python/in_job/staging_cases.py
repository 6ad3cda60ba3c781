"""build_key and build_once with Python functions as builders."""

import subprocess
import sys
from pathlib import Path

import pytest
from ranks import last, needs_peers, rank, size, world

import tenon


@pytest.fixture
def shared(tmp_path):
    return world.broadcast_object(tmp_path)


class Builder:
    def __init__(self):
        self.calls = 0

    def __call__(self, output):
        self.calls += 1
        output.write_text(f"by {rank}")


def test_one_rank_builds_and_the_next_call_finds_the_file(shared):
    builder = Builder()
    paths = [tenon.build_once(world, builder, directory=str(shared), key=key) for key in ("é", "é".encode(), b"\0\xff")]
    assert paths[0] == paths[1] != paths[2]
    assert paths[0].read_text() == "by 0"
    assert builder.calls == (2 if rank == 0 else 0)


@pytest.mark.parametrize(("build_on", "author"), [("root", 0), ("node", rank), ("process", rank)])
def test_build_on_says_who_fills_separate_directories(shared, build_on, author):
    path = tenon.build_once(world, Builder(), directory=shared / str(rank), key="k", build_on=build_on)
    assert path.is_relative_to(shared / str(rank))
    assert path.read_text() == f"by {author}"


def test_the_count_that_write_text_returns_is_no_failure(shared):
    path = tenon.build_once(world, lambda output: output.write_text("text"), directory=shared, key="k")
    assert path.read_text() == "text"


def raising(output):
    output.write_text("half")
    raise KeyError("no such kernel \udcff")


@pytest.mark.parametrize(
    ("builder", "message"),
    [
        (raising, "KeyError.*no such kernel"),
        (lambda output: output.touch() or False, "returned False"),
        (lambda output: subprocess.run(["sh", "-c", f"echo half >{output}; exit 3"]), "status 3"),
        (lambda output: None, "builder"),
        (None, "not callable"),
    ],
)
def test_a_failed_build_raises_on_all_ranks_and_is_not_cached(shared, builder, message):
    with pytest.raises(tenon.StagingFailed, match=message) as caught:
        tenon.build_once(world, builder, directory=shared, key="k")
    if builder is raising:
        assert isinstance(caught.value.__cause__, KeyError) == (rank == 0)
    assert tenon.build_once(world, Builder(), directory=shared, key="k").read_text() == "by 0"


def test_an_exit_in_the_builder_stays_an_exit(shared):
    with pytest.raises(SystemExit if rank == 0 else tenon.StagingFailed):
        tenon.build_once(world, lambda _: sys.exit(2), directory=shared, key="k")


def test_a_directory_that_one_rank_cannot_make_fails_on_all(shared):
    with pytest.raises(tenon.StagingFailed, match="/dev/null/cache"):
        tenon.build_once(world, Builder(), directory="/dev/null/cache" if rank == last else shared, key="k")


@needs_peers
def test_different_keys_are_an_error(shared):
    with pytest.raises(tenon.UsageError):
        tenon.build_once(world, Builder(), directory=shared, key=str(rank))


def test_wrong_options_are_refused(shared):
    with pytest.raises(tenon.UsageError, match="build_on is 'all'"):
        tenon.build_once(world, Builder(), directory=shared, key="k", build_on="all")
    with pytest.raises(tenon.UsageError, match="list of strings"):
        tenon.build_key(world, "", flags="-O2")
    with pytest.raises(tenon.StagingFailed, match="no-such-compiler"):
        tenon.build_key(world, "", compiler="no-such-compiler")


def test_a_key_changes_with_each_input():
    changes = [
        {},
        {"source": "b"},
        {"flags": ("-I", Path("include"))},
        {"target": "x86-64-v3"},
        {"compiler": sys.executable},
    ]
    keys = [tenon.build_key(world, **{"source": "a", **change}) for change in changes]
    assert len(set(keys)) == len(keys)
    assert world.allgather_object(tenon.build_key(world, "a")) == [keys[0]] * size
