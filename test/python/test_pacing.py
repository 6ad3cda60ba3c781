"""Paced training: in_job/pacing_cases.py in jobs of several shapes, a dead rank, and the example."""

import re

import pytest
from launching import EXAMPLES, output_of, pytest_in_job, run, run_on_hosts, tenon_run

# The cases in which the number of ranks or the transport can matter.
COMMUNICATING = ["-k", "types or unused or accumulate or batch_norm or do_not_wait or late_rank or between_backward"]

DYING = """
import os, torch, tenon.torch
torch.distributed.init_process_group("tenon")
model = torch.nn.Linear(3, 3)
model, optimizer = tenon.torch.pace(model, torch.optim.SGD(model.parameters()))
torch.distributed.barrier()
if torch.distributed.get_rank() == 1:
    torch.distributed.recv(torch.ones(1), 0)  # rank 0 has left the barrier
    os._exit(3)
try:
    torch.distributed.send(torch.ones(1), 1)
    for _ in range(2):
        model(torch.ones(3)).sum().backward()
        optimizer.step()
except tenon.PeerFailed as error:
    print("lost rank", error.rank)
"""


@pytest.mark.parametrize(("ranks", "selection"), [(1, COMMUNICATING), (2, []), (3, COMMUNICATING)], ids="123")
def test_paced_training_matches_ddp(ranks, selection):
    output_of(run(*tenon_run(ranks), *pytest_in_job("pacing_cases.py"), *selection))


def test_paced_training_matches_ddp_between_hosts():
    output_of(run_on_hosts(*tenon_run(2, "--hosts", "h1,h2"), *pytest_in_job("pacing_cases.py"), *COMMUNICATING))


def test_a_dead_rank_is_named_and_not_waited_for():
    job = run(*tenon_run(2, "--keep-going"), "-c", DYING)
    assert "lost rank 1" in job.stdout, job.stderr


def test_the_example_learns_and_ends_with_updates_pending():
    options = ["--mode", "paced", "--steps", 30, "--width", 32, "--layers", 1]
    output = output_of(run(*tenon_run(2), EXAMPLES / "python" / "train.py", *options))
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", output)]
    assert len(losses) == 30 and losses[-1] < losses[0] - 0.2
    assert "median step" in output
