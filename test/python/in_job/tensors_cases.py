"""PyTorch's tensors and data loaders with the package's own calls."""

import pytest
import torch
from ranks import left, rank, right, size, world

import tenon


@pytest.mark.parametrize("dtype", ["uint8", "int32", "int64", "float16", "bfloat16", "float32", "float64", "complex64"])
def test_a_tensor_is_reduced_in_place(dtype):
    data = torch.arange(6).reshape(2, 3).to(getattr(torch, dtype))
    expected = data * size
    assert world.allreduce(data) is data
    assert torch.equal(data, expected)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_two_ranks_round_16_bit_floats_as_pytorch_does(dtype):
    parts = torch.randn(2, 5000, generator=torch.Generator().manual_seed(1)).to(dtype)
    for op, combine in {"sum": torch.add, "product": torch.mul, "min": torch.minimum, "max": torch.maximum}.items():
        assert torch.equal(world.allreduce(parts[rank].clone(), op), combine(*parts)), op


def test_bfloat16_is_not_taken_for_float16():
    with pytest.raises(tenon.DtypeError, match="data has bfloat16, and out has float16"):
        world.allreduce(torch.ones(1, dtype=torch.bfloat16), out=torch.ones(1, dtype=torch.float16))


def test_views_scalars_and_empty_tensors_work():
    data = torch.arange(6.0).reshape(2, 3)
    assert torch.equal(world.allreduce(data.T, out=torch.empty(3, 2)), size * data.T)
    world.allreduce(data[1])
    assert data.tolist() == [[0, 1, 2], [3 * size, 4 * size, 5 * size]]
    assert world.allreduce(torch.tensor(1)) == size
    assert world.allreduce(torch.tensor([rank == 0]), "logical_or")
    assert world.allreduce(torch.empty(0, 3)).shape == (0, 3)


def test_a_tensor_can_be_received_as_a_numpy_array():
    out = torch.empty(2).numpy()
    world.send_receive(right, torch.full((2,), float(rank)), left, out)
    assert out.tolist() == [left, left]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (torch.ones(2, requires_grad=True), "detach"),
        (torch.ones(2, 2).T, "contiguous"),
        (torch.ones(1).expand(3), "contiguous"),
        (torch.ones(2, device="meta"), "meta"),
        (torch.ones(2).to_sparse(), "strided"),
        (torch.ones(2, dtype=torch.complex64).conj(), "conjugate"),
        (torch.ones(2, dtype=torch.complex64).conj().imag, "resolve_neg"),
    ],
)
def test_an_unfit_tensor_is_a_clear_error(data, message):
    with pytest.raises(tenon.UsageError, match=message):
        world.allreduce(data)


def test_forked_data_loaders_read_a_symmetric_array_and_do_no_harm():
    samples = world.allocate(8, "float32")
    samples.local[:] = range(8)
    dataset = torch.utils.data.TensorDataset(torch.from_numpy(samples.local))
    for _ in range(2):
        loader = torch.utils.data.DataLoader(dataset, batch_size=2, num_workers=1, multiprocessing_context="fork")
        assert sum(world.allreduce(batch).sum() for (batch,) in loader) == 28 * size
