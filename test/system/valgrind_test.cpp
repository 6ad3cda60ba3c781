// Valgrind reports a program's own faults, and nothing else.
#include "test/support/command.hpp"

#include <regex>

namespace tenon::test {
namespace {

class Valgrind : public CommandTest {
protected:
    void SetUp() override {
        if (is_sanitized || run({"sh", "-c", "command -v valgrind"}).status != 0)
            GTEST_SKIP() << "it needs valgrind, and a build without a sanitizer";
    }

    /// Only rank 0 is checked, which halves the time.
    [[nodiscard]] Result check(const std::string& transport, const std::string& conduct) const {
        const Words program = {built::scenario, "use-everything", conduct};
        return run(job(1, {"--mca", "transport", transport, "--mca", "scheduler_workers", "2"}) +
                   Words{"valgrind", "-q", "--leak-check=full", "--error-exitcode=9"} + program +
                   Words{":", "-n", "1"} + program);
    }
};

TEST_F(Valgrind, ACleanProgramHasNoErrorsAndNoLeaks) { EXPECT_THAT(check("tcp", "clean"), prints("right\nright\n")); }

TEST_F(Valgrind, OnlyTheProgramsOwnLeakAndBadReadAreReported) {
    const Result result = check("shm", "faulty");
    EXPECT_THAT(result, exits(9, "right\nright\n", testing::_));
    Words findings = lines_of(result.errors);
    const auto is_finding = testing::ContainsRegex("^==[0-9]+== [^ ]");
    std::erase_if(findings, [&](const std::string& line) {
        return !testing::Value(line, is_finding) || testing::Value(line, says("== Thread "));
    });
    EXPECT_THAT(findings, testing::ElementsAre(says("Invalid read of size 1"), says("123 bytes", "definitely lost")))
        << result;
}

TEST_F(Valgrind, ItsSearchAfterACrashReadsOnlyTheBlocksOfTheHeaps) {
    const Result result = run(job(1, {"--mca", "memory_limit", "1G"}) +
                              Words{"valgrind", "-v", "--leak-check=full", built::scenario, "use-everything",
                                    "crashing", ":", "-n", "1", built::scenario, "use-everything", "crashing"});
    std::smatch checked;
    ASSERT_TRUE(std::regex_search(result.errors, checked, std::regex("Checked ([0-9,]+) bytes"))) << result;
    std::string digits = checked[1];
    std::erase(digits, ',');
    EXPECT_LT(std::stol(digits), 1L << 30);
    EXPECT_THAT(result.errors, testing::Not(says(" 123 bytes in 1 blocks")));
}

}  // namespace
}  // namespace tenon::test
