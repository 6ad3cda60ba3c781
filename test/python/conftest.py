"""Reports each test as the other suites do, for the totals of `.ci/run`."""


def pytest_runtest_logreport(report):
    if report.when == "call" or not report.passed:
        verdict = "       OK " if report.passed else "  SKIPPED " if report.skipped else "  FAILED  "
        print(f"\n[{verdict}] {report.nodeid} ({1000 * report.duration:.0f} ms)")
