"""Starts jobs for the tests. Each runs in a network namespace of its own, where that can be made."""

import functools
import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
PROGRAMS = HERE / "programs"
EXAMPLES = HERE.parents[1] / "contrib" / "examples"
HOSTS_SCRIPT = HERE.parent / "cluster" / "hosts.sh"

PYTHON = [sys.executable, "-B"]
ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}


@functools.cache
def _isolation():
    unshare = ["unshare", "--net", *([] if os.getuid() == 0 else ["--map-root-user"])]
    words = [*unshare, "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    return words if subprocess.run([*words, "true"], capture_output=True).returncode == 0 else []


def _run(words, timeout, env, **options):
    """`timeout` ends the whole process group, so a job that hangs leaves nothing behind."""
    return subprocess.run(
        ["timeout", "--kill-after", "5", str(timeout), *map(str, words)],
        env={**os.environ, **ENVIRONMENT, **(env or {})},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        **options,
    )


def run(*words, timeout=120, env=None, **options):
    """Returns the CompletedProcess of a command."""
    return _run([*_isolation(), *words], timeout, {"GLOO_SOCKET_IFNAME": "lo", **(env or {})}, **options)


def run_on_hosts(*words, timeout=120, env=None, **options):
    """Runs a command on the first of the test hosts, from which `tenon run --hosts h1,h2` works."""
    if subprocess.run(["sh", "-c", "command -v mpirun.openmpi"], capture_output=True).returncode != 0:
        pytest.skip("there is no mpirun.openmpi")
    setup = """export OMPI_MCA_plm_rsh_agent="$agent" OMPI_MCA_oob_tcp_if_include=eth0 OMPI_MCA_plm_rsh_no_tree_spawn=1
        exec "$@" """
    env = {"GLOO_SOCKET_IFNAME": "eth0", **(env or {})}
    job = _run([HOSTS_SCRIPT, "sh", "-c", setup, "sh", *words], timeout, env, **options)
    if job.returncode == 77:
        pytest.skip("network namespaces cannot be made")
    return job


def tenon_run(ranks, *options):
    """The words that start Python on that many ranks."""
    return ["tenon", "run", "-n", ranks, *options, *PYTHON]


def torchrun(ranks, *options):
    """The words that go before a script."""
    address = ["--master-addr", "127.0.0.1", "--master-port", 29500] if _isolation() else ["--standalone"]
    return [*PYTHON, "-m", "torch.distributed.run", "--nproc-per-node", ranks, *address, *options]


def output_of(job):
    """The standard output of a job that must have succeeded."""
    assert job.returncode == 0, f"status {job.returncode}\n{job.stdout}\n{job.stderr}"
    return job.stdout


def pytest_in_job(*files):
    """The words that go after Python's, to run those files of in_job/ on each rank. It stops at the first failure."""
    return ["-m", "pytest", "-c", HERE / "pytest.ini", "-x", "-q", "-s", *(HERE / "in_job" / name for name in files)]
