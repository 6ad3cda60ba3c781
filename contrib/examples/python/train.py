"""Trains a small transformer to continue sequences, and prints the loss curve and the median time of a step.

    tenon run -n 2 python train.py --mode paced

The modes differ only in `wrap`. Each rank draws its own sequences from one Markov chain.
"""

import argparse
import statistics
import time

import torch
import torch.distributed as dist
from torch import Tensor, nn

import tenon.torch

MODES = {
    "gloo": "DistributedDataParallel on Gloo",
    "buckets": "the same, with buckets of 2 MiB, which start to travel sooner than the default ones",
    "tenon": "DistributedDataParallel on Tenon",
    "paced": "tenon.torch.pace",
    "compute": "no communication, so the ranks drift apart",
    "communicate": "no training, only Gloo's allreduce of as many bytes as the gradients have",
}
VOCABULARY = 256
LENGTH = 64
UNTIMED_STEPS = 3


class Transformer(nn.Module):
    def __init__(self, width: int, layers: int) -> None:
        super().__init__()
        self.tokens = nn.Embedding(VOCABULARY, width)
        self.positions = nn.Parameter(0.02 * torch.randn(LENGTH, width))
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(width, 8, 4 * width, dropout=0, batch_first=True, norm_first=True)
            for _ in range(layers)
        )
        self.norm = nn.LayerNorm(width)
        self.head = nn.Linear(width, VOCABULARY)
        self.mask = nn.Transformer.generate_square_subsequent_mask(LENGTH)

    def forward(self, tokens: Tensor) -> Tensor:
        hidden = self.tokens(tokens) + self.positions
        for layer in self.layers:
            hidden = layer(hidden, self.mask, is_causal=True)
        logits: Tensor = self.head(self.norm(hidden))
        return logits


def make_batches(steps: int, batch: int) -> Tensor:
    """Each token has two possible successors, so the best loss is ln 2."""
    successors = torch.randint(VOCABULARY, (VOCABULARY, 2), generator=torch.Generator().manual_seed(0))
    own = torch.Generator().manual_seed(1 + dist.get_rank())
    tokens = [torch.randint(VOCABULARY, (steps, batch), generator=own)]
    for _ in range(LENGTH):
        tokens.append(successors[tokens[-1], torch.randint(2, (steps, batch), generator=own)])
    return torch.stack(tokens, dim=-1)


def wrap(mode: str, model: nn.Module, optimizer: torch.optim.Optimizer) -> tuple[nn.Module, torch.optim.Optimizer]:
    if mode == "paced":
        return tenon.torch.pace(model, optimizer)
    if mode == "compute":
        return model, optimizer
    return nn.parallel.DistributedDataParallel(model, bucket_cap_mb=2 if mode == "buckets" else None), optimizer


def train(mode: str, model: nn.Module, batches: Tensor) -> tuple[list[float], list[float]]:
    """Returns each step's time, and its loss averaged over the ranks."""
    model, optimizer = wrap(mode, model, torch.optim.AdamW(model.parameters(), lr=1e-3))
    times, losses = [], torch.zeros(len(batches))
    for step, tokens in enumerate(batches):
        start = time.perf_counter()
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(tokens[:, :-1]).flatten(0, 1), tokens[:, 1:].flatten())
        torch.autograd.backward(loss)
        optimizer.step()
        losses[step] = loss.item()
        times.append(time.perf_counter() - start)
    dist.all_reduce(losses)
    return times, (losses / dist.get_world_size()).tolist()


def time_allreduce(values: Tensor) -> float:
    start = time.perf_counter()
    dist.all_reduce(values)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    modes = "\n".join(f"{mode}: {meaning}" for mode, meaning in MODES.items())
    parser.add_argument("--mode", choices=MODES, default="paced", help=modes)
    parser.add_argument("--steps", type=int, default=15)
    parser.add_argument("--batch", type=int, default=16, help="sequences on each rank")
    parser.add_argument("--width", type=int, default=384, help="a multiple of 8")
    parser.add_argument("--layers", type=int, default=6)
    options = parser.parse_args()
    if options.steps <= UNTIMED_STEPS:
        parser.error(f"--steps must be more than {UNTIMED_STEPS}, because that many are not timed")

    dist.init_process_group("tenon" if options.mode in ("tenon", "paced") else "gloo")
    torch.manual_seed(0)
    model = Transformer(options.width, options.layers)
    count = sum(parameter.numel() for parameter in model.parameters())
    if options.mode == "communicate":
        gradients = torch.zeros(count)
        times, losses = [time_allreduce(gradients) for _ in range(options.steps)], list[float]()
    else:
        times, losses = train(options.mode, model, make_batches(options.steps, options.batch))

    if dist.get_rank() == 0:
        for step, loss in enumerate(losses, start=1):
            print(f"step {step} loss {loss:.4f}")
        median = statistics.median(times[UNTIMED_STEPS:])
        print(f"{options.mode}: {count} parameters, median step {1000 * median:.1f} ms")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
