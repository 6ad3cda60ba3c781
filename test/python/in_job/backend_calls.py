"""Arguments for each collective, so that one case can cover them all."""

import torch
import torch.distributed as dist
from backend_groups import LAST, RANK, RANKS, SIZE, data
from torch.distributed import ReduceOp


class Call:
    """Makes the arguments of one collective. `layout` turns a tensor into an equal one that is stored otherwise."""

    def __init__(self, shape=(4, 3), dtype=torch.float32, layout=None, op=ReduceOp.SUM, root=LAST, seed=0):
        self.shape, self.dtype, self.op, self.root, self.seed = shape, dtype, op, root, seed
        self.layout = layout or (lambda tensor: tensor)
        self.is_root = RANK == root

    def tensor(self, index=0, rows=None):
        """An input, or an output that holds other values than its result. `rows` multiplies the first axis."""
        shape = self.shape if rows is None else (rows * (self.shape or [1])[0], *self.shape[1:])
        return self.layout(data(shape, self.dtype, seed=16 * self.seed + index))

    def tensors(self, first=1):
        return [self.tensor(first + rank) for rank in RANKS]


# Each of these returns the collective, its arguments, and the tensors that must be right after it.


def broadcast(call):
    tensor = call.tensor()
    return dist.broadcast, [tensor, call.root], tensor


def all_reduce(call):
    tensor = call.tensor()
    return dist.all_reduce, [tensor, call.op], tensor


def all_reduce_coalesced(call):
    tensors = [call.tensor(), call.tensor(1, rows=2)]
    return dist.all_reduce_coalesced, [tensors, call.op], tensors


def reduce(call):
    tensor = call.tensor()
    return dist.reduce, [tensor, call.root, call.op], tensor if call.is_root else []


def all_gather(call):
    both = [call.tensors(), call.tensor()]
    return dist.all_gather, both, both


def all_gather_single(call):
    both = [call.tensor(1, rows=SIZE), call.tensor(rows=1)]
    return dist.all_gather_single, both, both


def all_gather_into_tensor(call):
    return dist.all_gather_into_tensor, *all_gather_single(call)[1:]


def all_gather_coalesced(call):
    both = [[[call.tensor(2), call.tensor(3, rows=2)] for _ in RANKS], [call.tensor(), call.tensor(1, rows=2)]]
    return dist.all_gather_coalesced, both, both


def gather(call):
    both = [call.tensor(), call.tensors() if call.is_root else None]
    return dist.gather, [*both, call.root], both


def scatter(call):
    both = [call.tensor(), call.tensors() if call.is_root else None]
    return dist.scatter, [*both, call.root], both


def reduce_scatter(call):
    output = call.tensor()
    return dist.reduce_scatter, [output, call.tensors(), call.op], output


def reduce_scatter_single(call):
    both = [call.tensor(rows=1), call.tensor(1, rows=SIZE)]
    return dist.reduce_scatter_single, [*both, call.op], both


def reduce_scatter_tensor(call):
    return dist.reduce_scatter_tensor, *reduce_scatter_single(call)[1:]


def all_to_all(call):
    both = [call.tensors(), call.tensors(8)]
    return dist.all_to_all, both, both


def all_to_all_single(call):
    both = [call.tensor(rows=SIZE), call.tensor(1, rows=SIZE)]
    return dist.all_to_all_single, both, both


def all_to_all_with_splits(call):
    received, sent = [(peer + 2 * RANK) % 3 for peer in RANKS], [(RANK + 2 * peer) % 3 for peer in RANKS]
    both = [call.tensor(rows=sum(received)), call.tensor(1, rows=sum(sent))]
    rows = (call.shape or [1])[0]
    return dist.all_to_all_single, [*both, [rows * n for n in received], [rows * n for n in sent]], both


REDUCTIONS = [all_reduce, all_reduce_coalesced, reduce, reduce_scatter, reduce_scatter_single]
MOVES = [broadcast, all_gather, all_gather_single, all_gather_coalesced, gather, scatter]
MOVES += [all_to_all, all_to_all_single, all_to_all_with_splits]
COLLECTIVES = [*REDUCTIONS, *MOVES, all_gather_into_tensor, reduce_scatter_tensor]


def begin(collective, group, is_async, **options):
    function, arguments, results = collective(Call(**options))
    return function(*arguments, group=group, async_op=is_async), results


def result_of(collective, group, is_async=False, **options):
    work, results = begin(collective, group, is_async, **options)
    if is_async:
        work.wait()
    return results


def transposed(tensor):
    return tensor.transpose(0, -1).contiguous().transpose(0, -1)


def with_gaps(tensor):
    return torch.stack([tensor, tensor], dim=-1)[..., 1]


def at_odd_offset(tensor):
    return torch.cat([tensor.new_zeros(1), tensor.flatten()])[1:].view(tensor.shape)
