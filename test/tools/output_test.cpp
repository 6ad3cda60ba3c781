// What `tenon run` does with the ranks' streams.
#include "test/support/command.hpp"

#include <algorithm>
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

// The launcher's output goes to a pipe that nobody reads.
class UnreadStreams : public CommandTest {
protected:
    [[nodiscard]] Process start_unread(const Words& the_job) const {
        return start(Words{"sh", "-c", R"(rm -f unread; mkfifo unread; exec 3<>unread; exec "$@" >unread)", "sh"} +
                     the_job);
    }

    /// Whether rank 0's file comes to hold `seq 100000`, and then `rest`.
    [[nodiscard]] bool file_gets(const std::string& rest) const {
        std::string numbers;
        for (int number = 1; number <= 100'000; ++number) numbers += std::to_string(number) + '\n';
        return eventually([&] { return read(scratch / "out/rank.0.out") == numbers + rest; });
    }
};

TEST_F(UnreadStreams, TheFolderHasAllWhileTheJobRunsAndAfterASignal) {
    Process launcher = start_unread(
        shell_job(1, "trap 'printf saved; exit' TERM; seq 100000; sleep 100 & wait", {"--output-dir", "out"}));
    ASSERT_TRUE(file_gets(""));
    ::kill(launcher.id(), SIGTERM);
    EXPECT_THAT(launcher.finish(), exits(143, "", says("All of it is in --output-dir")));
    EXPECT_TRUE(file_gets("saved"));
}

TEST_F(UnreadStreams, TheFolderHasAllAfterAFailureOrATimeoutAndTheReaderCanCatchUp) {
    const std::string rank = "trap 'printf saved; exit' TERM; seq 100000; touch written; sleep 100 & wait";
    const Words other = {":", "-n", "1", "sh", "-c", "until [ -e written ]; do sleep 0.01; done; exit 3"};
    for (const auto& [the_job, status] : {std::pair(shell_job(1, rank, {"--output-dir", "out"}) + other, 3),
                                          {shell_job(1, rank, {"--output-dir", "out", "--timeout", "2s"}), 124}}) {
        std::filesystem::remove_all(scratch / "out");
        Process launcher = start_unread(the_job);
        ASSERT_TRUE(file_gets("saved"));
        EXPECT_TRUE(run({"cat", "unread"}).output == read(scratch / "out/rank.0.out"));
        EXPECT_EQ(launcher.finish().status, status);
    }
}

TEST_F(UnreadStreams, TheFolderHasWhatAKilledLauncherHadNotRead) {
    Process launcher = start_unread(
        shell_job(1, "seq 100000; until [ -e go ]; do sleep 0.01; done; printf last; touch written; sleep 100",
                  {"--output-dir", "out"}));
    ASSERT_TRUE(file_gets(""));
    ::kill(launcher.id(), SIGSTOP);
    scratch.write("go", "");
    ASSERT_TRUE(eventually([&] { return std::filesystem::exists(scratch / "written"); }));
    ::kill(launcher.id(), SIGKILL);
    EXPECT_TRUE(file_gets("last"));
}

TEST_F(Streams, TheFolderHasEveryWriteThatSucceededAfterTheReaderLeft) {
    const std::string count = "i=0; while echo $((i += 1)); do echo $i >>counted; done";
    EXPECT_THAT(in_shell("\"$@\" | head -n 1", shell_job(1, count, {"--output-dir", "out"})), prints("1\n"));
    EXPECT_TRUE(read(scratch / "out/rank.0.out").starts_with(read(scratch / "counted")));
}

TEST_F(Streams, ARankThatIgnoresSigpipeLearnsThatTheReaderHasLeft) {
    const std::string script = "trap '' PIPE; while echo line 2>/dev/null; do sleep 0.01; done";
    EXPECT_THAT(in_shell("\"$@\" | head -n 1", shell_job(1, script, {"--output-dir", "out"})), prints("line\n"));
}

TEST_F(Streams, AFolderThatFillsUpIsAnErrorAndTheReaderStillGetsAll) {
    const std::optional<Words> cramped = unshared("m", "mount -t tmpfs -o size=100k none " + scratch.folder("small"));
    if (!cramped) GTEST_SKIP() << "it needs a mount namespace";
    const Result result = run(*cramped + job(1, {"--output-dir", "small", "seq", "100000"}));
    EXPECT_THAT(result, exits(1, _, one_line("rank.0.out", "No space left")));
    EXPECT_TRUE(result.output == run({"seq", "100000"}).output);
}

TEST_F(Streams, AfterASignalASlowReaderStillGetsAll) {
    const std::string script = R"sh(mkfifo slow; "$@" >slow & exec <slow
        until [ -e written ]; do sleep 0.01; done; kill $!
        for i in 1 2 3 4 5 6 7 8; do sleep 0.4; head -c 4096; done; cat; wait $!)sh";
    const Result result = in_shell(
        script, shell_job(1, "trap 'exit 0' TERM; head -c 125000 /dev/zero; echo; touch written; sleep 100 & wait"));
    EXPECT_EQ(result.status, 0);
    EXPECT_EQ(result.output.size(), 125'001U);
}

TEST_F(Streams, AFlushedLineIsShownUnfinishedWhileOthersKeepWriting) {
    const Process quiet = start(shell_job(1, "printf working; sleep 100"));
    const Process dotted = start(shell_job(1, "while printf .; do sleep 0.02; done", {"--output-dir", "out"}));
    const Process crowded =
        start(shell_job(2, "[ $PMIX_RANK = 0 ] && printf working && sleep 100; while echo; do sleep 0.02; done"));
    EXPECT_TRUE(eventually([&] { return quiet.output() == "working"; }));
    EXPECT_TRUE(eventually([&] { return dotted.output().starts_with("..."); }));
    EXPECT_TRUE(eventually([&] { return crowded.output().find("working") != std::string::npos; }));
}

TEST_F(Streams, ALineThatAFullBufferHasCutStaysWhole) {
    const std::string script = R"(if [ $PMIX_RANK = 0 ]; then
        printf 'a\n%04094d' 0 >block; cat block; sleep 11; touch paused; until [ -e spoken ]; do sleep 0.01; done; echo 1
        else until [ -e paused ]; do sleep 0.01; done; echo b; touch spoken; fi)";
    EXPECT_THAT(lines_of(run(shell_job(2, script)).output),
                UnorderedElementsAre("a", "b", std::string(4094, '0') + '1'));
}

TEST_F(Streams, AProgramsLinesReachAFileThoughItCrashes) {
    EXPECT_THAT(lines_of(scenario(2, {"print-and-die"}).output),
                UnorderedElementsAre("before the start", "before the start", "step 1", "step 1"));
    EXPECT_THAT(run(shell_job(1, "[ -t 1 ] || echo pipe")), prints("pipe\n"));
}

TEST_F(Streams, OnATerminalLinesOutliveACrashEvenIfPseudoTerminalsRunOut) {
    if (run({"sh", "-c", "script -qec true /dev/null"}).status != 0) GTEST_SKIP() << "it needs `script` and a terminal";
    // The input is a FIFO that stays open, because `script` would echo an end of file.
    const auto on_terminal = [&](const Words& before, const std::string& command) {
        const std::string script = R"(rm -f keys; mkfifo keys; exec script -qec "stty raw; $0" /dev/null <>keys)";
        return run(before + Words{"sh", "-c", script, built::tenon + " run " + command}).output;
    };
    // grep stands for a program that is not linked to Tenon. The rank kills grep after grep has read far beyond the
    // matching line, so that line is lost unless grep has flushed it.
    scratch.write("rank.sh", "(echo printed; seq 100000; kill -KILL 0) | grep printed");
    EXPECT_THAT(on_terminal({}, "-n 1 sh rank.sh"), says("printed\n"));

    std::string bytes;
    for (int index = 0; index < 300'000; ++index) bytes += static_cast<char>(index * 7 + index / 256);
    EXPECT_TRUE(on_terminal({}, "-n 1 --output-dir out cat " + scratch.write("bytes", bytes)) == bytes);
    EXPECT_TRUE(read(scratch / "out/rank.0.out") == bytes);

    const std::optional<Words> scarce =
        unshared("m", "mount -t devpts -o max=2,ptmxmode=666 none /dev/pts; mount --bind /dev/pts/ptmx /dev/ptmx");
    if (!scarce) GTEST_SKIP() << "the rest needs a mount namespace";
    EXPECT_EQ(
        std::ranges::count(lines_of(on_terminal(*scarce, "-n 3 " + built::scenario + " print-and-die")), "step 1"), 3);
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
