// A limit of the system is reported as what it is.
#include "test/support/containers.hpp"

namespace tenon::test {
namespace {

using testing::_;

class SystemLimits : public ContainerTest {
protected:
    void SetUp() override {
        if (is_sanitized) GTEST_SKIP() << "a sanitizer needs descriptors and threads of its own";
        ContainerTest::SetUp();
    }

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
    EXPECT_THAT(with_limit("-v 40000"), exits(1, says("cannot start PMIx", "ulimit -v"), _));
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
    EXPECT_THAT(scenario(2, {"run-out-of-threads", "before"}), exits(1, says("thread tenon-pmix", "ulimit -u"), _));
    const Result result = scenario(2, {"run-out-of-threads", "after"}, {"--keep-going"});
    EXPECT_THAT(
        lines_of(result.output),
        testing::AllOf(testing::SizeIs(2), testing::Each(says("rank 1 on ", "thread tenon-ticker", "ulimit -u"))))
        << result;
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
