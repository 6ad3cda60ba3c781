"""How a Python job starts and ends, and what one rank's failure does to it. The scenarios are in endings.py."""

import sys

import pytest
from launching import PROGRAMS, output_of, run, run_on_hosts, tenon_run

ENDINGS = PROGRAMS / "endings.py"


def play(*scenario, ranks=2, options=(), **more):
    return run(*tenon_run(ranks, *options), ENDINGS, *scenario, timeout=60, **more)


def assert_shows_the_traceback(job):
    assert job.returncode == 1, job.stderr
    assert "in divide_by_zero" in job.stderr and "ZeroDivisionError: division by zero" in job.stderr
    assert "not reached" not in job.stdout


def test_an_uncaught_exception_ends_the_job_with_only_that_traceback():
    job = play("fail", "raise", ranks=3)
    assert_shows_the_traceback(job)
    assert job.stderr.count("Traceback") == 1
    assert "printed before" in job.stdout


def test_an_uncaught_exception_ends_a_job_on_two_hosts():
    assert_shows_the_traceback(run_on_hosts(*tenon_run(2, "--hosts", "h1,h2"), ENDINGS, "fail", "raise"))


@pytest.mark.parametrize("where", ["while_others_compute", "in_with", "beside_a_thread", "before_the_start"])
def test_an_exception_ends_the_job_wherever_it_comes(where):
    assert_shows_the_traceback(play(f"fail_{where}"))


def test_an_exception_ends_the_job_if_the_program_has_its_own_hook():
    job = play("fail_with_another_hook")
    assert job.returncode == 1
    assert "hook saw ZeroDivisionError" in job.stdout


@pytest.mark.parametrize(
    ("how", "status", "message"),
    [
        ("exit", 3, "rank 1 exited with status 3"),
        ("exit_with_text", 1, "no input file"),
        ("hard_exit", 4, "rank 1 exited with status 4"),
        ("kill", 137, "rank 1 was killed by signal 9"),
        ("ctrl_c", 130, "KeyboardInterrupt"),
        ("abort", 5, "the mesh is torn"),
        ("leave", 1, "without making a collective call that others wait in"),
    ],
)
def test_the_job_ends_with_the_status_of_the_rank_that_failed(how, status, message):
    job = play("fail", how)
    assert job.returncode == status, job.stderr
    assert message in job.stderr
    assert "not reached" not in job.stdout


@pytest.mark.parametrize(("how", "reason"), [("raise", "ZeroDivisionError"), ("kill", "has ended")])
def test_the_other_ranks_can_catch_the_failure(how, reason):
    job = play("survive", how, options=["--keep-going"])
    assert "caught 1 rank 1" in job.stdout and reason in job.stdout and "caught again" in job.stdout, job.stderr


def test_a_stall_timeout_raises_and_names_the_late_rank():
    job = play("stall")
    assert job.returncode == 1
    assert "Stalled" in job.stderr and "Not arrived: rank 1" in job.stderr


@pytest.mark.parametrize("wait", ["start", "barrier", "split", "allocate", "build_once", "close"])
def test_ctrl_c_ends_a_wait_for_a_rank_that_never_comes(wait, tmp_path):
    job = play("interrupt", wait, tmp_path)
    assert job.returncode == 130, job.stderr
    assert "KeyboardInterrupt" in job.stderr


def test_ctrl_c_in_a_call_on_objects_fails_the_job_so_that_no_call_is_mismatched():
    job = play("interrupt_objects", options=["--keep-going"])
    assert job.stdout.count("caught rank 0") == job.stdout.count("KeyboardInterrupt") == 2, job.stderr


def test_a_rank_that_has_finished_still_serves_the_others():
    lines = sorted(output_of(play("finish_early", ranks=3)).splitlines())
    assert lines == ["read 7 among 2", "read 7 among 2", "received 4194304", "received 7"]


def test_daemon_threads_and_unfinished_calls_do_not_disturb_the_exit():
    job = play("leave_things_behind")
    assert output_of(job) == "at the exit 2\n" * 2
    assert job.stderr == ""


def test_no_ending_of_a_forked_child_harms_the_job():
    lines = output_of(play("fork")).splitlines()
    assert sorted(lines) == sorted(f"child {status} ranks 2" for status in [0, 3, 1, 1, 0] * 2)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_child_that_starts_a_runtime_is_a_job_of_its_own(method):
    assert sorted(output_of(play("start_in_a_child", method)).splitlines()) == ["child has 1"] * 2 + ["ranks 2"] * 2


def test_runtimes_follow_each_other_with_their_own_settings_and_views_outlive_them():
    lines = output_of(play("runtimes", env={"TENON_MCA_stall_timeout": "1000s"})).splitlines()
    assert sorted(lines) == ["ranks 2"] * 2 + ["timeout 1000s"] * 2


def test_a_runtime_can_start_after_one_whose_settings_were_wrong():
    assert output_of(play("wrong_settings", ranks=3)) == "ranks 3\n" * 3


def test_world_is_the_programs_own_runtime_while_that_is_open():
    assert output_of(play("world_inside_a_runtime")) == "ranks 2\n" * 2


def test_an_exception_at_the_prompt_leaves_the_job_alone():
    lines = "import tenon; world = tenon.world()", "1 / 0", "print('ranks', world.allreduce_object(1))"
    job = run("sh", "-c", 'printf "%s\\n" "$1" "$2" "$3" | "$0" -i', sys.executable, *lines)
    assert output_of(job) == "ranks 1\n"
    assert "ZeroDivisionError" in job.stderr


def test_closing_a_runtime_ends_the_wait_of_another_thread():
    assert output_of(play("close_under_a_thread")) == "thread: the Runtime has been closed\n" * 2
