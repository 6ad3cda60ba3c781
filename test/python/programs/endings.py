"""endings.py SCENARIO [ARGUMENT...]: the ways in which a rank's life may go. Each scenario is a function."""

import atexit
import contextlib
import multiprocessing
import os
import signal
import sys
import threading
from functools import partial
from pathlib import Path

import tenon

sys.path.append(str(Path(__file__).parents[1] / "in_job"))
from signalling import handling_in_wait  # noqa: E402

LARGE = 1 << 22


def say(*words):
    os.write(1, " ".join(map(str, words)).encode() + b"\n")


def count_ranks(team=None):
    return (team or tenon.world()).allreduce(bytearray([1]))[0]


def divide_by_zero():
    return 1 / 0


FAILURES = {
    "raise": divide_by_zero,
    "exit": lambda: sys.exit(3),
    "exit_with_text": lambda: sys.exit("no input file"),
    "hard_exit": lambda: os._exit(4),
    "kill": lambda: os.kill(os.getpid(), signal.SIGKILL),
    "ctrl_c": lambda: signal.raise_signal(signal.SIGINT),
    "abort": lambda: tenon.world().runtime.abort(5, "the mesh is torn"),
    "leave": sys.exit,
}


def fail(how):
    """The last rank fails while the others wait for it."""
    world = tenon.world()
    print("printed before")
    world.barrier()
    if world.rank == world.size - 1:
        FAILURES[how]()
    world.barrier()
    say("not reached")


def fail_while_others_compute():
    if tenon.world().rank == 0:
        threading.Event().wait()
    divide_by_zero()


def fail_with_another_hook():
    tenon.world()
    sys.excepthook = lambda kind, *_: say("hook saw", kind.__name__)
    fail("raise")


def fail_in_with():
    with tenon.Runtime() as runtime:
        if runtime.world.rank == 1:
            divide_by_zero()
        runtime.world.barrier()


def fail_beside_a_thread():
    """Python joins this thread before it runs any exit handler."""
    world = tenon.world()
    threading.Thread(target=world.probe).start()
    fail("raise")


def fail_before_the_start():
    if os.environ["PMIX_RANK"] == "1":
        divide_by_zero()
    tenon.world()


def survive(how):
    try:
        fail(how)
    except tenon.PeerFailed as error:
        say("caught", error.rank, error)
        try:
            count_ranks()
        except tenon.PeerFailed:
            say("caught again")


def finish_early():
    """Rank 0 is at its exit, and still serves the others."""
    world = tenon.world()
    array, rest = world.allocate(1, int), world.subset([1, 2])
    array.local[0] = 7
    world.barrier()
    if rest is None:
        world.send_object_async(1, bytes(LARGE))
        atexit.register(world.send_object, 2, "exiting")
        return
    say("received", len(world.receive_object()))
    rest.barrier()
    say("read", array.get(0)[0], "among", count_ranks(rest))


def leave_things_behind():
    world = tenon.world()
    flags, own = world.allocate(1, int), world.split(0)
    started = threading.Barrier(5)

    def wait(call):
        started.wait()
        while True:
            call()

    for call in own.probe, own.receive_object, lambda: flags.wait_until(0, bool), lambda: flags.fetch_add(0, 0, 0):
        threading.Thread(target=wait, args=[call], daemon=True).start()
    started.wait()
    world.receive_async(tenon.ANY_RANK, bytearray(1))
    world.allreduce_async(bytearray(LARGE))
    atexit.register(lambda: say("at the exit", count_ranks()))


def fork():
    """The children run Python's exit handlers and its hook for exceptions."""
    world = tenon.world()
    view = world.allocate(1).local
    for end in sys.exit, FAILURES["exit"], divide_by_zero, world.barrier, lambda: view.fill(1):
        if os.fork() == 0:
            end()
            sys.exit()
        say("child", os.waitstatus_to_exitcode(os.wait()[1]), "ranks", count_ranks())
    assert view == 0


def start_in_a_child(method):
    """Such a child has the rank's environment, and must not join the job in its place."""
    tenon.world()
    child = multiprocessing.get_context(method).Process(target=start_another)
    child.start()
    child.join()
    say("ranks", count_ranks())


def start_another():
    say("child has", tenon.Runtime().world.size)


def runtimes():
    with tenon.Runtime({"stall_warning": "7m"}, mca_strict=True, transport=["shm"]) as first:
        assert [first.parameter(name) for name in ("stall_warning", "mca_strict", "transport")] == [
            "420s",
            "true",
            "shm",
        ]
        array = first.world.allocate(LARGE, "uint8")
        view = array.local[1:]
        view[:] = 7
        finished = first.world.allreduce_async(bytearray([1]))
        unmatched = first.world.receive_async(0, bytearray(1))
    first.close()
    assert finished.result() == bytes([first.world.size])
    assert all("closed" in str(error_of(call)) for call in (first.world.barrier, first.flush, partial(array.get, 0)))
    assert unmatched.done()
    assert isinstance(error_of(unmatched.result), tenon.Cancelled)
    with tenon.Runtime(stall_timeout="9m") as second:
        assert second.parameter("stall_warning") != "420s"
        second.world.allocate(LARGE, "uint8").local[:] = 1
        del first, array, finished, unmatched
        assert (view == 7).all()
        view[:] = 8
        say("timeout", second.parameter("stall_timeout"))
    say("ranks", count_ranks())


def wrong_settings():
    """It tries often, because a rank may begin its next start-up while another is still ending the last."""
    assert "Did you mean 'stall_warning'" in str(error_of(lambda: tenon.Runtime(stall_warnin="1s", mca_strict=True)))
    for _ in range(60):
        error = error_of(lambda: tenon.Runtime(stall_warning="soon"))
        assert isinstance(error, tenon.SettingError) and "'soon' for stall_warning" in str(error), repr(error)
    say("ranks", count_ranks())


def world_inside_a_runtime():
    with tenon.Runtime(stall_warning="7m") as runtime:
        assert tenon.world() is runtime.world
    say("ranks", count_ranks())


def places():
    world = tenon.world()
    say("rank", world.rank, "of", count_ranks(), "beside", world.split_by_node().size - 1)


def close_under_a_thread():
    with tenon.Runtime() as runtime:
        thread = threading.Thread(target=lambda: say("thread:", error_of(runtime.world.receive_object)))
        thread.start()
        runtime.world.barrier()
    thread.join()


def stall():
    tenon.world().barrier()  # so that the limit does not cover the other rank's start
    world = tenon.Runtime(stall_timeout="1s").world
    if world.rank == 1:
        threading.Event().wait()
    world.barrier()


def error_of(call):
    try:
        call()
    except tenon.Error as error:
        return error
    raise AssertionError(f"{call} has not raised")


def interrupt(wait, directory):
    """Rank 0 gets Ctrl-C in a wait for rank 1, which never comes."""
    world = None if wait == "start" else tenon.world()
    if os.environ["PMIX_RANK"] == "1":
        threading.Event().wait()
    waits = {
        "start": tenon.world,
        "barrier": lambda: world.barrier(),
        "split": lambda: world.split(0),
        "allocate": lambda: world.allocate(1),
        "build_once": lambda: tenon.build_once(world, Path.touch, directory=directory, key="k"),
        "close": lambda: world.runtime.close(),
    }
    with handling_in_wait(FAILURES["ctrl_c"]):
        waits[wait]()


def interrupt_objects():
    world = tenon.world()
    try:
        if world.rank == 0:
            with contextlib.suppress(KeyboardInterrupt), handling_in_wait(FAILURES["ctrl_c"]):
                world.allgather_object("first")
        else:
            world.receive_object(0)
        world.allgather_object("second")
    except tenon.PeerFailed as error:
        say("caught", error)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
