// What `tenon run` does with the ranks' streams.
#include "test/support/command.hpp"

#include <csignal>

namespace tenon::test {
namespace {

using testing::_;
using testing::Each;
using testing::ElementsAre;
using testing::MatchesRegex;
using testing::UnorderedElementsAre;

using Streams = CommandTest;

TEST_F(Streams, BothAreForwardedInWholeLinesWithNothingLost) {
    const Result result = run(shell_job(4, "yes \"$(printf '%0999d' $PMIX_RANK)\" | head -n 500; printf end >&2"));
    EXPECT_THAT(lines_of(result.output), testing::AllOf(testing::SizeIs(2000), Each(MatchesRegex("0{998}[0-3]"))));
    EXPECT_EQ(result.errors, "end\nend\nend\nend");
}

TEST_F(Streams, OneRanksBytesPassUnchangedAndTheVerdictHasALineOfItsOwn) {
    const std::string bytes = std::string("\0\xff\r\n", 4) + std::string(3'000'000, 'x');
    EXPECT_TRUE(run(job(2) + Words{"cat"}, bytes).output == bytes);
    EXPECT_THAT(run(shell_job(1, "printf oops >&2; exit 3")),
                exits(3, "", "oops\ntenon: rank 0 exited with status 3\n"));
}

TEST_F(Streams, LinesCanBeTaggedAndStamped) {
    const std::string script = "printf 'a\\n\\nb'; echo c >&2";
    EXPECT_THAT(run(shell_job(1, script, {"--tag-output"})),
                exits(0, "[0]<stdout>: a\n[0]<stdout>: \n[0]<stdout>: b", "[0]<stderr>: c\n"));
    EXPECT_THAT(lines_of(run(shell_job(2, script, {"--timestamp-output", "--tag-output"})).errors),
                testing::AllOf(testing::SizeIs(2),
                               Each(MatchesRegex(R"(2[-0-9]{9}T[:0-9]{8}\.[0-9]{3}Z \[[01].<stderr>: c)"))));
}

TEST_F(Streams, XmlKeepsTextAsText) {
    const Result result = run(shell_job(1, R"(printf '</job> & \033\377\303\251\r\n' >&2; exit 4)", {"--xml"}));
    EXPECT_THAT(
        lines_of(result.output),
        ElementsAre(says("<?xml"), "<job>",
                    R"(<stderr rank="0">&lt;/job&gt; &amp; <byte value="27"/><byte value="255"/>é&#13;</stderr>)",
                    R"(<exit status="4">rank 0 exited with status 4</exit>)", "</job>"));
    EXPECT_EQ(result.status, 4);
}

TEST_F(Streams, AFolderGetsACopyForEachRank) {
    const Result result = run(shell_job(2, "printf $PMIX_RANK; echo e >&2", {"--output-dir", "a/b", "--tag-output"}));
    EXPECT_THAT(lines_of(result.output), UnorderedElementsAre("[0]<stdout>: 0", "[1]<stdout>: 1"));
    EXPECT_EQ(read(scratch / "a/b/rank.1.out") + read(scratch / "a/b/rank.0.err"), "1e\n");
    EXPECT_THAT(run(shell_job(1, "echo", {"--output-dir", "a/b/rank.0.out/c"})),
                exits(2, "", one_line("--output-dir")));

    std::filesystem::create_symlink("/dev/full", scratch.folder("full") + "/rank.0.out");
    EXPECT_THAT(run(shell_job(1, "echo a", {"--output-dir", "full"})),
                exits(1, "a\n", one_line("rank.0.out", "No space")));
}

TEST_F(Streams, OneRankReadsStandardInput) {
    const auto with = [&](const Words& options) {
        return lines_of(run(shell_job(2, "echo $PMIX_RANK:$(cat)", options), "typed\n").output);
    };
    EXPECT_THAT(with({}), UnorderedElementsAre("0:typed", "1:"));
    EXPECT_THAT(with({"--stdin", "1"}), UnorderedElementsAre("0:", "1:typed"));
    EXPECT_THAT(with({"--stdin", "none"}), UnorderedElementsAre("0:", "1:"));
    EXPECT_THAT(run(job(2, {"--stdin", "2", "cat"})), exits(2, "", one_line("'2' is not a rank from 0 to 1")));
}

TEST_F(Streams, ASlowReaderSlowsTheJobAndFillsNoMemory) {
    const std::string script = R"(mkfifo slow; "$@" >slow & exec <slow; sleep 0.5
        [ ! -e written ] && grep VmHWM /proc/$!/status >peak && wc -c)";
    EXPECT_THAT(in_shell(script, shell_job(2, "yes $(seq 99) | head -c 200000000; touch written")),
                prints(MatchesRegex("40000000[01]\n")));
    if (!is_sanitized) {
        EXPECT_LT(std::stoi(read(scratch / "peak").substr(6)), 50'000);
    }
}

TEST_F(Streams, AReaderThatLeavesEndsTheJobAndAFullDiskIsAnError) {
    EXPECT_THAT(in_shell("\"$@\" | head -n 1", job(2) + Words{"yes"}), prints("y\n"));
    EXPECT_THAT(in_shell("\"$@\" >/dev/full", job(1) + Words{"echo", "lost"}), exits(1, "", one_line("No space left")));
    EXPECT_THAT(in_shell("\"$@\" <&- >&-", job(2) + Words{"echo", "nowhere"}), prints(""));
}

TEST_F(Streams, AStalledReaderHidesNoFailureAndOutlastsNoRequestToEnd) {
    const std::string unread = R"(mkfifo unread; exec 3<>unread; exec "$@" >unread 2>errors)";
    Process launcher = start(Words{"sh", "-c", unread, "sh"} + shell_job(1, "timeout 0.3 yes; exit 3"));
    EXPECT_TRUE(eventually([&] { return read(scratch / "errors") == "tenon: rank 0 exited with status 3\n"; }));
    ::kill(launcher.id(), SIGTERM);
    EXPECT_EQ(launcher.finish().status, 143);
}

TEST_F(Streams, OnATerminalRankZeroReadsItAndNothingStopsUnseen) {
    if (run({"sh", "-c", "script -qec true /dev/null"}).status != 0) GTEST_SKIP() << "it needs `script` and a terminal";
    scratch.write("rank.sh", "read -r name; echo hello $name; (read -r secret </dev/tty) 2>/dev/null || echo no tty");
    EXPECT_THAT(run({"script", "-qec", built::tenon + " run -n 1 sh rank.sh", "/dev/null"}, "world\n").output,
                says("hello world", "no tty"));
}

}  // namespace
}  // namespace tenon::test
