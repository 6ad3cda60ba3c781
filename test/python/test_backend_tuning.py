"""Tenon's parameters and tools work on a training script under torchrun, as on any job."""

import json

from launching import PROGRAMS, output_of, run, torchrun

SCRIPT = PROGRAMS / "backend_training.py"
FORKING_TORCHRUN = torchrun(2, "--start-method", "fork", "--run-path")  # it imports PyTorch only once


def test_parameters_the_usage_summary_and_the_run_record_cover_a_training_script(tmp_path):
    (tmp_path / "records").mkdir()
    (tmp_path / "script.conf").write_text("[program=backend_training.py]\nbarrier = tree\n")
    settings = {
        "mca_param_files": tmp_path / "script.conf",
        "usage_summary": "json",
        "usage_file": tmp_path / "summary.json",
        "usage_receipt_directory": tmp_path / "records",
    }
    job = run(
        *torchrun(2), SCRIPT, 20, "--ddp", env={f"TENON_MCA_{name}": str(value) for name, value in settings.items()}
    )
    assert output_of(job) == "barrier: tree\n"

    operations = json.loads((tmp_path / "summary.json").read_text())["operations"]
    calls = {(row["operation"], row["component"]): row["calls"] for row in operations}
    assert calls["barrier", "tree"] >= 40
    assert sum(count for (operation, _), count in calls.items() if operation == "allreduce") >= 40

    usage = json.loads(output_of(run("tenon", "usage", "--json", tmp_path / "records")))
    assert [(row["program"], row["jobs"]) for row in usage["programs"]] == [("backend_training.py", 1)]


def test_a_live_experiment_runs_in_a_training_script(tmp_path):
    env = {
        "TENON_MCA_experiment_b": "barrier=tree",
        "TENON_MCA_experiment_log": str(tmp_path),
        "TENON_MCA_experiment_block_time": "1ms",
    }
    output_of(run(*FORKING_TORCHRUN, SCRIPT, 500, env=env))
    assert json.loads(output_of(run("tenon", "ab", "--json", "--from", tmp_path)))["pairs"] > 0


def test_tenon_ab_gives_each_side_to_a_training_script(tmp_path):
    sides = ["--a", "barrier=central", "--b", "barrier=tree", "--max-trials", 1, "--log", tmp_path / "log"]
    result = json.loads(
        output_of(run("tenon", "ab", "--json", *sides, "--", *FORKING_TORCHRUN, SCRIPT, 1, timeout=300))
    )
    assert (result["pairs"], result["warnings"]) == (1, [])
    trials = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()[1:]]
    assert [trial["status"] for trial in trials] == ["ok"] * 4
    for trial in trials:
        assert {"a": "barrier central", "b": "barrier tree"}[trial["side"]] in trial["selected"]
