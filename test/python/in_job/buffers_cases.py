"""The kinds of objects that a call takes as an array."""

import array
import ctypes
import mmap
import tracemalloc

import numpy as np
import pytest
from ranks import LARGE, assert_equal, last, left, numbered, rank, right, size, world

import tenon


class Exporter:
    """Has DLPack, and no buffer protocol."""

    def __init__(self, data, device=1):
        self.data = data
        self.device = device

    def __dlpack__(self, **options):
        return self.data.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.device, 0


class OldExporter(Exporter):
    def __dlpack__(self, stream=None):
        return self.data.__dlpack__()


class BrokenExporter(Exporter):
    def __dlpack__(self, **options):
        raise BufferError("not today")


class EmptyExporter(Exporter):
    def __dlpack__(self, **options):
        return None


def read_only(data):
    data.flags.writeable = False
    return data


def unaligned(data):
    return np.frombuffer(bytearray(b"." + data.tobytes()), data.dtype, offset=1)


def pinned(data):
    return Exporter(data, device=3)


def test_the_standard_librarys_buffers_are_arrays():
    assert world.allreduce(bytearray([1, 2])) == bytes([size, 2 * size])
    assert world.allreduce(array.array("d", [1.5])).tolist() == [1.5 * size]
    assert world.allreduce(memoryview(array.array("h", [0, 0, -3]))[2:]).tolist() == [-3 * size]
    assert list(world.allreduce((ctypes.c_int * 2)(1, 2))) == [size, 2 * size]
    assert world.allreduce(ctypes.c_double(2)).value == 2 * size
    assert world.allgather(b"ab", mmap.mmap(-1, 2 * size))[:] == b"ab" * size
    assert world.allreduce(bytearray()) == b""


def test_the_root_of_a_broadcast_may_give_bytes():
    assert world.broadcast(b"text" if rank == last else bytearray(4), last) == b"text"


def test_a_numpy_scalar_is_an_input():
    assert world.allreduce(np.float32(2), out=np.empty(1, np.float32)) == 2 * size


def test_two_names_of_one_dtype_agree():
    assert world.allreduce(array.array("q", [1]), out=Exporter(np.zeros(1, np.int64))).data == size


@pytest.mark.parametrize("wrap", [Exporter, OldExporter, pinned])
@pytest.mark.parametrize("dtype", ["int8", "uint32", "float16", "float64", "complex64"])
def test_a_dlpack_array_is_written_in_place(wrap, dtype):
    data = np.ones(5, dtype)
    world.allreduce(wrap(data[1:4]))
    assert_equal(data, [1, size, size, size, 1])


def test_a_read_only_dlpack_array_is_an_input():
    assert world.allreduce(Exporter(read_only(np.ones(1))), out=np.empty(1)) == size


@pytest.mark.parametrize("wrap", [np.asarray, Exporter])
def test_an_input_of_any_layout_counts_in_c_order(wrap):
    cube = np.arange(24.0).reshape(2, 3, 4)
    for data in cube.T, cube[:, ::2, 1:], cube[::-1, :, ::-1], np.broadcast_to(cube[0, 0], (3, 4)), cube[:0, ::2]:
        assert_equal(world.allreduce(wrap(data), out=np.empty(data.shape)), size * data)
    assert_equal(world.allreduce(wrap(unaligned(cube)), out=np.empty(24)), size * cube.ravel())


@pytest.mark.parametrize("wrap", [np.asarray, Exporter])
def test_a_large_input_is_read_where_it_lies(wrap):
    data, out = np.zeros(LARGE), np.empty(LARGE)
    sending = world.send_async(right, wrap(data))
    data[-1] = 7  # a program must not do this, but it shows that no copy has been made yet
    world.barrier()
    world.receive(left, out)
    sending.result()
    assert out[-1] == 7


def test_an_allreduce_allocates_no_array():
    data = np.ones(LARGE)
    tracemalloc.start()
    world.allreduce(data)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < data.nbytes / 10


def test_a_bytearray_cannot_be_resized_under_a_call():
    out = bytearray(2)
    receiving = world.receive_async(left, out)
    with pytest.raises(BufferError):
        out.clear()
    world.send(right, b"ab")
    receiving.result()
    out.append(ord("c"))
    assert out == b"abc"


@pytest.mark.parametrize(
    ("out", "kind", "message"),
    [
        (b"12345678", tenon.UsageError, "is read-only"),
        (read_only(np.ones(2)), tenon.UsageError, "is read-only"),
        (Exporter(read_only(np.ones(2))), tenon.UsageError, "is read-only"),
        (np.ones(4)[::2], tenon.UsageError, "not contiguous.*copy"),
        (np.ones((2, 2), order="F"), tenon.UsageError, "not contiguous in C order"),
        (Exporter(np.ones(4)[::2]), tenon.UsageError, "not contiguous"),
        (unaligned(np.ones(2)), tenon.UsageError, "not aligned"),
        (Exporter(np.ones(2), device=2), tenon.UsageError, r"GPU.*cpu\(\)"),
        (BrokenExporter(None), tenon.DtypeError, "not today"),
        (EmptyExporter(None), tenon.DtypeError, "gives no tensor"),
        (Exporter(np.ones(2), device="gpu"), tenon.DtypeError, "does not give access"),
        (np.array([None]), tenon.DtypeError, "Python objects"),
        (np.zeros(1, "i4,O"), tenon.DtypeError, "Python objects"),
        (np.zeros(1, "datetime64[s]"), tenon.DtypeError, "does not give access"),
        (1.5, tenon.DtypeError, "type is float.*_object"),
        ("text", tenon.DtypeError, "type is str"),
        (None, tenon.DtypeError, "type is NoneType"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_an_unfit_output_is_a_clear_error(out, kind, message):
    with pytest.raises(kind, match=message):
        world.allreduce(out)
    with pytest.raises(kind, match=message):
        world.receive(left, out)
    assert_equal(world.broadcast(numbered(rank, 2)), [0, 1])
