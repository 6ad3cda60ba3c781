"""The backend "tenon" of torch.distributed: its results, its failures, and the ways to start and end it."""

import pytest
from launching import PROGRAMS, PYTHON, output_of, pytest_in_job, run, run_on_hosts, tenon_run, torchrun

RESULTS = pytest_in_job(*(f"backend_{topic}_cases.py" for topic in ("collective", "work", "message", "training")))


@pytest.mark.parametrize("ranks", [1, 2, 3])
def test_results_equal_gloos(ranks):
    output_of(run(*tenon_run(ranks), *RESULTS, timeout=300))


def test_results_equal_gloos_across_hosts():
    output_of(run_on_hosts(*tenon_run(3, "--hosts", "h1,h2"), *RESULTS, timeout=300))


def test_dead_late_and_interrupted_ranks_are_handled():
    output_of(run(*PYTHON, *pytest_in_job("backend_failure_cases.py"), timeout=300))


def test_dead_late_and_interrupted_ranks_are_handled_across_hosts():
    chosen = "killed or survivors or (groups_timeout and all_reduce) or (freed_memory and Ctrl-C)"
    output_of(run_on_hosts(*PYTHON, *pytest_in_job("backend_failure_cases.py"), "-k", chosen, timeout=300))


def test_groups_can_be_started_and_ended_in_many_ways():
    output_of(run(*PYTHON, *pytest_in_job("backend_lifetime_cases.py"), timeout=300))


def test_a_rank_may_exit_without_destroying_its_group(tmp_path):
    job = run(*PYTHON, PROGRAMS / "backend_exits.py", tmp_path)
    assert output_of(job).splitlines() == [
        "idle 0 0",
        "with_unfinished_calls 0 0",
        "with_a_waiting_thread 0 0",
        "before_the_peer_has_the_result 0 0",
        "with_a_failure 3 1",
        "with_a_failure_in_a_collective 3 1",
    ], job.stderr
    assert "DistBackendError: tenon: rank 0" in job.stderr


def test_spawned_processes_can_be_ranks(tmp_path):
    assert output_of(run(*PYTHON, PROGRAMS / "backend_spawn.py", tmp_path / "store")) == "total: 3\n"


def test_torchrun_restarts_a_job_whose_store_keeps_the_old_keys():
    options = ["--max-restarts", 1, "--start-method", "fork", "--run-path"]
    lines = output_of(run(*torchrun(2, *options), PROGRAMS / "backend_restart.py")).splitlines()
    assert lines == ["attempt 0, cycle 0: 2", *(f"attempt 1, cycle {cycle}: 2" for cycle in range(3))]
