"""Paced training: in_job/pacing_cases.py in jobs of several shapes, and the example."""

import re

import pytest
from launching import EXAMPLES, output_of, pytest_in_job, run, run_on_hosts, tenon_run


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_paced_training_matches_ddp(ranks):
    output_of(run(*tenon_run(ranks), *pytest_in_job("pacing_cases.py")))


def test_paced_training_matches_ddp_between_hosts():
    output_of(run_on_hosts(*tenon_run(2, "--hosts", "h1,h2"), *pytest_in_job("pacing_cases.py")))


def test_the_example_learns():
    options = ["--mode", "paced", "--steps", 30, "--width", 32, "--layers", 1]
    output = output_of(run(*tenon_run(2), EXAMPLES / "python" / "train.py", *options))
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", output)]
    assert len(losses) == 30 and losses[-1] < losses[0] - 0.2
    assert "median step" in output
