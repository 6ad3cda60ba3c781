"""Dead, late and interrupted ranks. One process runs these cases, and forks the ranks of each."""

import contextlib
import gc
import os
import signal
import sys
import threading
import time
import weakref
from datetime import timedelta

import pytest
import torch
import torch.distributed as dist
from backend_forks import on_ranks
from torch.nn.parallel import DistributedDataParallel

SHORT = timedelta(milliseconds=300)
KILLED = -signal.SIGKILL
LARGE = 1_000_000


def assert_group_works(group=None):
    tensor = torch.ones(LARGE)
    dist.all_reduce(tensor, group=group)
    assert (tensor == dist.get_world_size(group)).all()


def poll(work):
    while not work.is_completed():
        pass
    work.wait()


def naming(rank, kind=RuntimeError):
    return pytest.raises(kind, match=rf"[Rr]ank {rank}\b")


@contextlib.contextmanager
def interrupted():
    """Sends Ctrl-C once this thread is inside a call of torch.distributed, and expects KeyboardInterrupt."""
    main, has_ended = threading.get_ident(), threading.Event()

    def interrupt():
        earlier = None
        while not has_ended.wait(0.1):
            frame = sys._current_frames()[main]
            place = frame.f_code, frame.f_lasti
            if place == earlier and ("distributed" in frame.f_code.co_filename or "_store" in frame.f_code.co_filename):
                return signal.pthread_kill(main, signal.SIGINT)
            earlier = place
            del frame

    thread = threading.Thread(target=interrupt)
    thread.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        has_ended.set()
        thread.join()


@contextlib.contextmanager
def timed_out(late_rank, milliseconds=300):
    dist.group.WORLD.set_timeout(timedelta(milliseconds=milliseconds))
    with pytest.raises(RuntimeError, match=rf"(?s)Timed out after {milliseconds} ms.*[Rr]ank {late_rank}\b"):
        yield
    dist.group.WORLD.set_timeout(timedelta(minutes=10))


WAITS = {
    "barrier": lambda: dist.barrier(),
    "all_reduce": lambda: dist.all_reduce(torch.ones(LARGE)),
    "future": lambda: dist.all_reduce(torch.ones(3), async_op=True).get_future().wait(),
    "polling": lambda: poll(dist.all_reduce(torch.ones(3), async_op=True)),
    "sparse": lambda: dist.all_reduce(torch.ones(3).to_sparse()),
    "recv": lambda: dist.recv(torch.ones(3), 2),
    "send": lambda: dist.send(torch.ones(LARGE), 2),
}


@pytest.mark.parametrize("wait", WAITS)
def test_a_killed_rank_is_named_long_before_the_timeout(wait):
    @on_ranks(3, last_status=KILLED)
    def _(own):
        own.meet("ready")
        if own.is_last:
            own.die()
        with naming(2):
            WAITS[wait]()
        with naming(2, dist.DistBackendError):
            dist.barrier()
        own.tell("raised")
        own.hear("raised", 0, 1)
        dist.destroy_process_group()


@pytest.mark.parametrize("is_killed", [True, False], ids=["killed", "late"])
def test_ddps_backward_names_a_missing_rank(is_killed):
    @on_ranks(2, last_status=KILLED if is_killed else 0)
    def _(own):
        model = DistributedDataParallel(torch.nn.Linear(300, 300))
        for _ in range(2):
            model(torch.ones(300)).sum().backward()
        loss = model(torch.ones(300)).sum()
        own.meet("ready")
        if own.is_last:
            return own.die() if is_killed else own.hear("raised")
        with naming(1) if is_killed else timed_out(1):
            loss.backward()
        own.tell("raised")


def test_the_survivors_can_form_a_new_group():
    @on_ranks(3, last_status=KILLED)
    def _(own):
        if own.is_last:
            own.die()
        with naming(2):
            dist.barrier()
        own.size = 2
        own.meet("raised")
        dist.destroy_process_group()
        own.start()
        assert_group_works()


def test_a_ranks_exception_reaches_the_others():
    @on_ranks(2, last_status=1)
    def _(own):
        if own.is_last:
            raise KeyError("no such shard")
        with pytest.raises(dist.DistBackendError, match="rank 1.*no such shard"):
            dist.barrier()


@pytest.mark.parametrize(("wait", "destroys"), [("all_reduce", True), ("all_reduce", False), ("recv", True)])
def test_a_rank_that_has_ended_without_making_a_call_is_named(wait, destroys):
    @on_ranks(3)
    def _(own):
        if own.is_last:
            return dist.destroy_process_group() if destroys else None
        with naming(2):
            WAITS[wait]()
        own.tell("raised")
        own.hear("raised", 0, 1)


@pytest.mark.parametrize("wait", WAITS)
def test_a_late_rank_is_named_at_the_groups_timeout(wait):
    @on_ranks(3)
    def _(own):
        if not own.is_last:
            with timed_out(2, milliseconds=1500):  # within which the other two must both arrive
                WAITS[wait]()
        own.meet("raised")
        dist.destroy_process_group()
        own.start()
        assert_group_works()


def test_a_rank_that_is_stopped_amid_collectives_is_named():
    @on_ranks(2, last_status=KILLED)
    def _(own):
        processes = [None] * 2
        dist.all_gather_object(processes, os.getpid())
        if own.is_last:
            dist.all_reduce(torch.ones(LARGE), async_op=True)
            own.tell("stopping")
            os.kill(os.getpid(), signal.SIGSTOP)
        own.hear("stopping")
        with timed_out(1):
            while True:
                dist.all_reduce(torch.ones(LARGE))
        dist.destroy_process_group()
        os.kill(processes[1], signal.SIGKILL)


def test_a_sub_group_has_its_own_timeout_and_the_world_goes_on():
    @on_ranks(3)
    def _(own):
        group = dist.new_group([1, 2], timeout=timedelta(seconds=3))
        if own.rank == 1:
            with pytest.raises(dist.DistBackendError, match=r"(?s)3000 ms.*[Rr]ank 2\b"):
                dist.barrier(group)
        own.meet("raised")
        dist.destroy_process_group(group)
        assert_group_works()
        assert_group_works(dist.new_group())
        own.meet("done")


@pytest.mark.parametrize("barrier", [dist.barrier, dist.monitored_barrier], ids=["plain", "monitored"])
def test_a_barriers_own_timeout_names_the_late_rank(barrier):
    @on_ranks(2)
    def _(own):
        if not own.is_last:
            with naming(1, dist.DistBackendError):
                barrier(timeout=SHORT)
        own.meet("raised")


def test_a_timeout_of_centuries_does_not_end_a_wait():
    @on_ranks(2, backend=None)
    def _(own):
        own.start(timeout=timedelta(days=365 * 400))
        if not own.is_last:
            with interrupted():
                dist.recv(torch.ones(3), 1)
        own.meet("interrupted")


def test_a_work_goes_on_after_a_wait_with_a_timeout():
    @on_ranks(2)
    def _(own):
        tensor, message = torch.ones(LARGE), torch.full((3,), float(own.rank))
        if own.is_last:
            own.hear("raised")
        works = [dist.all_reduce(tensor, async_op=True), dist.isend(message, 0) if own.rank else dist.irecv(message, 1)]
        for work in [] if own.is_last else works:
            with naming(1, dist.DistBackendError):
                work.wait(SHORT)
            assert not work.is_completed()
        own.tell("raised")
        for work in works:
            work.wait()
        assert (tensor == 2).all() and (message == 1).all()
        dist.destroy_process_group()


@pytest.mark.parametrize("ending", [interrupted, lambda: timed_out(1)], ids=["Ctrl-C", "timeout"])
@pytest.mark.parametrize("destroys", [False, True], ids=["kept", "destroyed"])
@pytest.mark.parametrize("call", ["all_reduce", "broadcast", "recv"])
def test_a_late_rank_writes_no_freed_memory(call, destroys, ending):
    def communicate(own, tensor):
        if call == "recv":
            return dist.send(tensor, 0) if own.is_last else dist.recv(tensor, 1)
        return dist.broadcast(tensor, 1) if call == "broadcast" else dist.all_reduce(tensor)

    @on_ranks(2)
    def _(own):
        if own.is_last:
            own.hear("freed")
            dist.group.WORLD.set_timeout(SHORT)
            with contextlib.suppress(dist.DistBackendError):
                communicate(own, torch.ones(LARGE))
            return own.meet("written")
        with ending():
            communicate(own, torch.ones(LARGE))
        if destroys:
            dist.destroy_process_group()
        successors = [torch.full((LARGE,), 7.0) for _ in range(4)]
        own.tell("freed")
        own.meet("written")
        assert all((tensor == 7).all() for tensor in successors)


@pytest.mark.parametrize("ending", [interrupted, lambda: timed_out(1)], ids=["Ctrl-C", "timeout"])
def test_an_abandoned_collective_keeps_its_tensor_only_until_the_late_rank_has_come(ending):
    @on_ranks(2)
    def _(own):
        tensors = [torch.ones(LARGE)]
        storage = weakref.ref(tensors[0].untyped_storage())
        if own.is_last:
            own.hear("raised")
        with contextlib.nullcontext() if own.is_last else ending():
            dist.all_reduce(tensors.pop())
        assert own.is_last or storage() is not None
        own.tell("raised")
        assert_group_works()
        dist.barrier()
        gc.collect()
        assert storage() is None


@pytest.mark.parametrize("ending", [interrupted, lambda: timed_out(1)], ids=["Ctrl-C", "timeout"])
def test_an_abandoned_receive_leaves_the_message_to_the_next(ending):
    @on_ranks(2)
    def _(own):
        if own.is_last:
            own.hear("raised")
            return dist.send(torch.ones(3), 0)
        first, second = torch.zeros(2, 3)
        with ending():
            dist.recv(first, 1)
        own.tell("raised")
        dist.recv(second, 1)
        assert second.all() and not first.any()


def test_ctrl_c_ends_the_wait_for_a_group_to_form():
    @on_ranks(2, backend=None)
    def _(own):
        if not own.is_last:
            with interrupted():
                own.start()
        own.meet("raised")


def test_a_rank_that_misses_the_start_is_named():
    @on_ranks(3, backend=None)
    def _(own):
        own.meet("ready")
        if not own.is_last:
            with pytest.raises(dist.DistStoreError, match=r"Not arrived: rank 2\."):
                own.start(timeout=timedelta(seconds=2))
        own.meet("raised")


def test_a_rank_that_dies_before_a_sub_group_forms_is_named_long_before_the_timeout():
    @on_ranks(3, last_status=KILLED)
    def _(own):
        if own.is_last:
            own.die()
        with naming(2, dist.DistBackendError):
            dist.new_group()
        assert_group_works(dist.new_group([0, 1]))


@pytest.mark.parametrize("count", [3, LARGE])
def test_ranks_that_disagree_on_a_size_get_an_error(count):
    @on_ranks(2)
    def _(own):
        with pytest.raises(dist.DistBackendError, match=str(count + 1)):
            dist.all_reduce(torch.ones(count + own.rank))
        own.meet("raised")


def test_destroying_a_group_ends_the_waits_of_other_threads():
    @on_ranks(2)
    def _(own):
        if not own.is_last:
            receive = dist.irecv(torch.ones(3), 1)
            future = receive.get_future()
            destroying = threading.Thread(target=dist.destroy_process_group)
            destroying.start()
            for awaited in receive, future:
                with pytest.raises(RuntimeError, match="destroyed"):
                    awaited.wait()
            destroying.join()
        own.meet("done")


def test_aborting_a_group_ends_its_collectives():
    @on_ranks(2)
    def _(own):
        if not own.is_last:
            work = dist.all_reduce(torch.ones(LARGE), async_op=True)
            dist.distributed_c10d._abort_process_group()
            with pytest.raises(dist.DistBackendError, match="destroyed"):
                work.wait()
        own.meet("aborted")


def test_destroying_a_group_waits_for_collectives_that_keep_completing():
    @on_ranks(2)
    def _(own):
        dist.group.WORLD.set_timeout(timedelta(seconds=2))
        tensors = [torch.ones(3) for _ in range(6)]
        for tensor in tensors:
            if own.is_last:
                time.sleep(0.4)
            dist.all_reduce(tensor, async_op=True)
        dist.destroy_process_group()
        assert all((tensor == 2).all() for tensor in tensors)


def test_a_new_group_does_not_wait_for_a_job_that_another_rank_still_uses():
    @on_ranks(2, backend="gloo")
    def _(own):
        both = dist.new_group([0, 1], backend="tenon")
        dist.new_group([0], backend="tenon")
        dist.destroy_process_group(both)
        dist.barrier()
        assert_group_works(dist.new_group([0, 1], backend="tenon"))


def test_a_barrier_waits_for_outputs_that_the_thread_of_a_future_is_writing():
    @on_ranks(2)
    def _(own):
        for _ in range(10):
            outputs = [torch.zeros(4 * LARGE) for _ in range(2)]
            last = outputs[-1].numpy()
            future = dist.all_gather(outputs, torch.ones(4 * LARGE), async_op=True).get_future()
            dist.barrier()
            assert last[-1] == 1
            future.wait()


def test_an_average_does_not_overflow_where_the_sum_would():
    @on_ranks(2)
    def _(own):
        for value, dtype in (40000, torch.float16), (100, torch.int8), (2**30 + 1, torch.int32):
            tensor = torch.tensor([value], dtype=dtype)
            dist.all_reduce(tensor, dist.ReduceOp.AVG)
            assert tensor.item() == value
