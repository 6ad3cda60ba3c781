"""The package's calls, on each number of ranks and between hosts, and its example."""

import ast
import pickle
import re
from pathlib import Path

import pytest
from launching import EXAMPLES, PYTHON, output_of, pytest_in_job, run, run_on_hosts, tenon_run

import tenon

TOPICS = "collectives buffers messages objects symmetric futures teams staging signals children".split()
CASES = pytest_in_job(*(f"{topic}_cases.py" for topic in TOPICS))


def assert_passed_on(ranks, job):
    assert len(re.findall(r"\d+ passed", output_of(job))) == ranks


def test_the_cases_pass_without_a_launcher():
    assert_passed_on(1, run(*PYTHON, *CASES))


@pytest.mark.parametrize("ranks", [2, 3])
def test_the_cases_pass_on_one_node(ranks):
    assert_passed_on(ranks, run(*tenon_run(ranks), *CASES))


def test_the_cases_pass_between_two_hosts():
    assert_passed_on(2, run_on_hosts(*tenon_run(2, "--hosts", "h1,h2"), *CASES))


def test_the_calls_take_pytorchs_tensors():
    assert_passed_on(2, run(*tenon_run(2), *pytest_in_job("tensors_cases.py")))


def test_the_import_loads_no_large_library():
    script = "import sys, tenon; tenon.world().barrier(); print(*{'numpy', 'torch', 'asyncio'} & set(sys.modules))"
    assert output_of(run(*PYTHON, "-c", script)).split() == []


def test_every_public_class_and_call_has_a_docstring():
    exported = [getattr(tenon, name) for name in tenon.__all__]
    classes = tenon.Future, tenon.Runtime, tenon.Symmetric, tenon.Team
    methods = [getattr(kind, name) for kind in classes for name in dir(kind) if not name.startswith("_")]
    assert [one for one in exported + methods if callable(one) and not one.__doc__] == []


def test_the_exceptions_are_pythons_too_and_can_be_pickled():
    for own, standard in (tenon.UsageError, ValueError), (tenon.DtypeError, TypeError), (tenon.Timeout, TimeoutError):
        copy = pickle.loads(pickle.dumps(own("text")))
        assert isinstance(copy, standard) and isinstance(copy, tenon.Error) and str(copy) == "text"
    copy = pickle.loads(pickle.dumps(tenon.PeerFailed("text", 2)))
    assert (str(copy), copy.rank) == ("text", 2)


def test_the_stub_has_the_names_of_the_native_module():
    path = Path(tenon.__file__).with_name("_core.pyi")
    statements = ast.parse(path.read_text()).body

    def public(native):
        return {name for name in vars(native) if not name.startswith("_")}

    declared = {one.target.id for one in statements if isinstance(one, ast.AnnAssign)}
    declared |= {one.name for one in statements if isinstance(one, ast.ClassDef | ast.FunctionDef)}
    assert declared == public(tenon._core)
    for kind in (one for one in statements if isinstance(one, ast.ClassDef)):
        methods = {one.name for one in kind.body if isinstance(one, ast.FunctionDef) and not one.name.startswith("_")}
        assert methods == public(getattr(tenon._core, kind.name)), kind.name


def test_the_kernel_example_compiles_once_for_all_ranks_and_runs(tmp_path):
    compiler, log = tmp_path / "cc", tmp_path / "log"
    compiler.write_text(f'#!/bin/sh\n[ "$1" = --version ] || echo run >>"{log}"\nexec cc "$@"\n')
    compiler.chmod(0o755)

    def integrate(ranks, expression):
        words = [*tenon_run(ranks), EXAMPLES / "python" / "kernel.py", tmp_path / "cache", expression]
        return run(*words, env={"CC": str(compiler)})

    assert output_of(integrate(3, "4 / (1 + x * x)")) == "rank 0 compiles the kernel\nthe integral is 3.1415926536\n"
    assert output_of(integrate(2, "4 / (1 + x * x)")) == "the integral is 3.1415926536\n"
    assert log.read_text() == "run\n"

    failed = integrate(2, "misspelt * x")
    assert failed.returncode == 1
    assert "misspelt" in failed.stderr and "Traceback" not in failed.stderr
