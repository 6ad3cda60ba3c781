// A limit of the system is reported as what it is.
#include "test/support/containers.hpp"

#include <csignal>

namespace tenon::test {
namespace {

using testing::_;

class SystemLimits : public ContainerTest {
protected:
    void SetUp() override {
        if (is_sanitized) GTEST_SKIP() << "a sanitizer needs descriptors and threads of its own";
        ContainerTest::SetUp();
    }

    /// Runs the job under limits in the form of prlimit's options, such as --as=1000.
    [[nodiscard]] Result limited(const Words& limits, const Words& the_job) const {
        return run(Words{"prlimit", "--core=0"} + limits + the_job);
    }

    const Words hello = {built::scenario, "hello"};

    /// Gives rank 1 one more descriptor each time, from `first` on, until the job succeeds.
    void expect_blame_on_open_files(const Words& the_job, int first) const {
        for (int spare = first; spare < 40; ++spare) {
            const Result result = run(the_job + Words{built::scenario, "start-with-few-files", std::to_string(spare)});
            if (result.status == 0 && spare > first) return;
            ASSERT_THAT(result.output, says("Too many open files")) << spare << ": " << result;
        }
        FAIL() << "no number of descriptors is enough";
    }
};

TEST_F(SystemLimits, TooFewOpenFilesAreNamedAtEveryStepOfTheStartUp) {
    expect_blame_on_open_files(job(2), 4);
    expect_blame_on_open_files(contained_job(2, {"--mca", "transport", "shm,tcp"}), 6);
}

TEST_F(SystemLimits, TheLauncherRaisesItsSoftLimitOfOpenFilesAndNamesTheHardOne) {
    const Words the_job = job(2) + Words{"sh", "-c", "ulimit -n"};
    EXPECT_THAT(in_shell(R"(ulimit -Sn 18; exec "$@")", the_job), prints("18\n18\n"));
    EXPECT_THAT(in_shell(R"(ulimit -n 18; exec "$@")", the_job), exits(2, "", one_line("open files", "limit is 18")));
}

TEST_F(SystemLimits, OneRankMayHaveLessAddressSpaceThanTheOthersAndTooLittleIsNamed) {
    const auto with_limit = [&](const std::string& limit) {
        return run(shell_job(2, "[ $PMIX_RANK = 0 ] || ulimit " + limit + R"(; exec "$0" show-nodes)") +
                   Words{built::scenario});
    };
    EXPECT_THAT(with_limit("-v 2000000"), prints("00\n"));
    EXPECT_THAT(with_limit("-f 2000000"), prints("00\n"));
    EXPECT_THAT(with_limit("-v 40000"), exits(1, says("cannot start PMIx", "`ulimit -v` is 40000 KiB"), _));
}

TEST_F(SystemLimits, APrivateHeapFitsTheLimitOnData) {
    if (is_sanitized) GTEST_SKIP() << "a sanitizer needs more";
    const Words the_job = job(2, {"--mca", "transport", "tcp"}) + Words{built::scenario, "use-everything", "clean"};
    for (const char* const size : {"500000", "4000000"})
        EXPECT_THAT(in_shell(std::string("ulimit -d ") + size + R"(; exec "$@")", the_job), prints("right\nright\n"));
}

TEST_F(SystemLimits, AnAgentThatCannotAcceptSaysWhyAndDoesNotSpin) {
    Process launcher =
        start(contained_job(2, {"--mca", "stall_warning", "200ms"}) + Words{built::scenario, "run-out-of-files"});
    EXPECT_TRUE(eventually([&] { return launcher.errors().find("Too many open files") != std::string::npos; }));
    scratch.write("go", "");
    const Result result = launcher.finish();
    ASSERT_THAT(result, exits(0, _, says("rank 1 on ", "cannot tell other nodes")));
    EXPECT_LT(std::stoi(result.output), 20);
}

TEST_F(SystemLimits, AThreadThatCannotStartIsNamed) {
    const Words limit = {"--nproc=7654"};
    EXPECT_THAT(limited(limit, job(2) + Words{built::scenario, "run-out-of-threads", "before"}),
                exits(1, says("thread tenon-pmix", "`ulimit -u` is 7654"), _));
    const Result result =
        limited(limit, job(2, {"--keep-going"}) + Words{built::scenario, "run-out-of-threads", "after"});
    EXPECT_THAT(lines_of(result.output),
                testing::AllOf(testing::SizeIs(2),
                               testing::Each(says("rank 1 on ", "thread tenon-ticker", "`ulimit -u` is 7654"))))
        << result;
}

TEST_F(SystemLimits, TheLimitsOfTheCgroupAreNamed) {
    const std::optional<Words> mock = unshared("m", R"(mount -t tmpfs none /sys/fs/cgroup; cd /sys/fs/cgroup
        mkdir pids memory; echo 77 | tee pids.max >pids/pids.max
        echo 209715200 | tee memory.max >memory/memory.limit_in_bytes; cd "$OLDPWD"
        echo oom_kill 3 >vmstat; mount --bind vmstat /proc/vmstat)");
    if (!mock) GTEST_SKIP() << "it needs a mount namespace";
    EXPECT_THAT(run(*mock + job(2) + Words{built::scenario, "run-out-of-threads", "before"}),
                exits(1, says("pids.max is 77"), _));
    EXPECT_THAT(run(*mock + shell_job(1, "echo oom_kill 4 >vmstat; kill -9 $$")),
                exits(137, "", one_line("signal 9", "lack of memory", "/sys/fs/cgroup/memory", " is 200 MiB")));
    EXPECT_THAT(run(*mock + shell_job(1, "kill -9 $$")),
                exits(137, "", "tenon: rank 0 was killed by signal 9 (Killed)\n"));
}

TEST_F(SystemLimits, ALimitThatKillsARankIsNamed) {
    const auto explained = [](int signal, const std::string& limit) { return exits(128 + signal, "", says(limit)); };
    const Words spin = shell_job(1, "while :; do :; done");
    Process soft = start(Words{"prlimit", "--core=0", "--cpu=1:100"} + spin);
    EXPECT_THAT(limited({"--cpu=1"}, spin), explained(SIGKILL, "`ulimit -t` is 1 s"));
    EXPECT_THAT(soft.finish(), explained(SIGXCPU, "`ulimit -t` is 1 s"));
    for (const std::string ending : {"", "; exit"}) {
        EXPECT_THAT(limited({"--fsize=8192"}, shell_job(1, "head -c 9000 /dev/zero >large" + ending)),
                    explained(SIGXFSZ, "`ulimit -f` is 8 KiB"));
    }
    EXPECT_THAT(limited({"--stack=1048576", "--data=1024000000"}, shell_job(1, "kill -SEGV $$")),
                explained(SIGSEGV, "`ulimit -d` is 1000000 KiB, `ulimit -s` is 1024 KiB"));
    EXPECT_THAT(limited({"--cpu=1000"}, shell_job(1, "kill -9 $$")), exits(137, "", testing::Not(says("ulimit"))));
}

TEST_F(SystemLimits, ALimitThatStopsTheStartUpIsNamedWithItsValue) {
    for (const auto& [limit, words] : {std::pair{"--fsize=4096", "`ulimit -f` is 4 KiB"},
                                       {"--data=8192000", "`ulimit -d` is 8000 KiB"},
                                       {"--stack=131072", "`ulimit -s` is 128 KiB"}}) {
        const Result result = limited({limit}, job(2) + hello);
        EXPECT_THAT(result.status, testing::AnyOf(1, 2)) << result;
        EXPECT_THAT(result.output + result.errors, says(words));
    }
    EXPECT_THAT(in_shell(R"(prlimit --fsize=0 "$@" 2>&1 | cat)", job(2) + hello),
                prints(says("`ulimit -f` is 0 bytes")));
}

TEST_F(SystemLimits, AJobStartsWithNoLockedMemoryNoQueuedSignalsAndAnyUsualStack) {
    if (limited({"--stack=unlimited"}, {"true"}).status != 0)
        GTEST_SKIP() << "it needs to raise the limit of the stack";
    for (const Words& limits : {Words{"--memlock=0", "--sigpending=0", "--msgqueue=0", "--stack=262144"},
                                Words{"--stack=2000000000", "--as=2000000000"}, Words{"--stack=9000000000000"}}) {
        for (const char* transport : {"shm", "tcp"}) {
            EXPECT_THAT(limited(limits, job(2, {"--mca", "transport", transport}) +
                                            Words{built::scenario, "use-everything", "clean"}),
                        prints("right\nright\n"))
                << limits.front();
        }
    }
}

TEST_F(SystemLimits, AJobStartsWithAFullTmpdirAndNamesAFullDevShmIfItNeedsThat) {
    for (const std::string room : {"size=4k", "nr_inodes=3"}) {
        const Words full = unshared("m", "mount -t tmpfs -o " + room + " none $TMPDIR; echo >$TMPDIR/last").value();
        EXPECT_THAT(run(full + job(1) + hello), prints("0 of 1\n")) << room;
    }
    const Words small = unshared("m", "mount -t tmpfs -o size=4k none /dev/shm").value();
    EXPECT_THAT(run(small + job(2) + hello), prints(says("1 of 2")));
    EXPECT_THAT(run(small + job(2, {"--mca", "memory_backing", "file"}) + hello),
                exits(1, says("/dev/shm", "4 KiB in all"), _));
}

TEST_F(SystemLimits, TheLimitOnMappingsIsNamed) {
    const long limit = std::stol(read("/proc/sys/vm/max_map_count"));
    if (limit > 100000) GTEST_SKIP() << "it would take too long to reach it";
    for (const char* spare : {"2", "30"}) {
        EXPECT_THAT(scenario(1, {"start-with-few-mappings", spare}),
                    exits(1, says("vm.max_map_count is " + std::to_string(limit)), _));
    }
}

using OldKernel = CommandTest;

TEST_F(OldKernel, WithoutWriteProtectModeNothingIsCachedAndItSaysWhichKernelHasIt) {
    const Result result = scenario(2, {"lack-write-protect-mode"},
                                   {"--mca", "mca_component_path", built::modules, "--mca", "transport", "strict"});
    if (result.errors.find("must allow it") != std::string::npos) GTEST_SKIP() << result.errors;
    EXPECT_THAT(result, exits(0, "0 3\n", one_line("no registration is cached", "write-protect mode", "Linux 5.7")));
}

}  // namespace
}  // namespace tenon::test
