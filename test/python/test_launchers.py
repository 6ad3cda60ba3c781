"""The same script alone, under each launcher, and beside mpi4py."""

import importlib.util
import os
import shutil
from pathlib import Path

import pytest
from launching import HERE, PROGRAMS, PYTHON, output_of, run, run_on_hosts, tenon_run, torchrun

ENDINGS = PROGRAMS / "endings.py"
WITH_MPI4PY = PROGRAMS / "with_mpi4py.py"
DEBIANS_MPI4PY = Path("/usr/lib/python3/dist-packages/mpi4py")


def mpirun(ranks):
    if not shutil.which("mpirun.openmpi"):
        pytest.skip("there is no mpirun.openmpi")
    return ["mpirun.openmpi", "--oversubscribe", "--bind-to", "none", "-n", ranks, *PYTHON]


def assert_places(job, ranks, on_each_node):
    expected = [f"rank {rank} of {ranks} beside {on_each_node - 1}" for rank in range(ranks)]
    assert sorted(output_of(job).splitlines()) == expected


@pytest.fixture(scope="module")
def with_mpi4py(tmp_path_factory):
    """An environment in which it can be imported. Debian's other packages must not hide this Python's."""
    env = {}
    if importlib.util.find_spec("mpi4py") is None:
        folder = tmp_path_factory.mktemp("mpi4py")
        (folder / "mpi4py").symlink_to(DEBIANS_MPI4PY)
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(folder)]))
    script = "import mpi4py; mpi4py.rc.initialize = False; from mpi4py import MPI; print(MPI.get_vendor())"
    if "Open MPI" not in run(*PYTHON, "-c", script, env=env).stdout:
        pytest.skip("this Python has no mpi4py for Open MPI, and cannot load Debian's")
    return env


def test_a_script_without_a_launcher_is_one_rank():
    assert_places(run(*PYTHON, ENDINGS, "places"), 1, 1)


@pytest.mark.parametrize("launcher", [tenon_run, mpirun, torchrun])
def test_a_launcher_starts_one_job(launcher):
    assert_places(run(*launcher(2), ENDINGS, "places"), 2, 2)


def test_two_hosts_are_two_nodes():
    assert_places(run_on_hosts(*tenon_run(4, "--hosts", "h1:2,h2:2"), ENDINGS, "places"), 4, 2)


def test_srun_starts_one_job():
    is_root = os.getuid() == 0 and Path("/proc/self/uid_map").read_text().split()[2] != "1"
    if not (is_root and shutil.which("slurmd") and shutil.which("munged")):
        pytest.skip("Slurm needs root, and the packages slurm-wlm and munge")
    srun = [HERE.parent / "cluster" / "slurm.sh", "srun", "--mpi=pmix", "-N", 2, "-n", 4, "-m", "cyclic"]
    assert_places(run_on_hosts(*srun, *PYTHON, ENDINGS, "places"), 4, 2)


@pytest.mark.parametrize("launcher", [mpirun, torchrun])
def test_an_exception_on_one_rank_ends_the_launchers_job(launcher):
    job = run(*launcher(2), ENDINGS, "fail", "raise")
    assert job.returncode == 1, job.stderr
    assert "in divide_by_zero" in job.stderr and "not reached" not in job.stdout


@pytest.mark.parametrize("first", ["mpi4py", "tenon"])
def test_it_works_beside_mpi4py_whichever_starts_first(first, with_mpi4py):
    assert output_of(run(*mpirun(3), WITH_MPI4PY, first, env=with_mpi4py)) == "ranks 3\n" * 3


def test_an_exception_ends_a_job_whose_other_ranks_wait_in_either_library(with_mpi4py):
    job = run(*mpirun(3), WITH_MPI4PY, "mpi4py", "raise", env=with_mpi4py, timeout=60)
    assert job.returncode == 1, job.stderr
    assert "in divide_by_zero" in job.stderr and "not reached" not in job.stdout
