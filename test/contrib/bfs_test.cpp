#include "test/support/command.hpp"

#include <random>

namespace tenon::test {
namespace {

using Bfs = CommandTest;

TEST_F(Bfs, ARandomGraphGetsTheDistancesOfASerialSearchUnderEveryScheduler) {
    std::mt19937_64 random(5);
    std::string text;
    for (int edge = 0; edge < 30'000; ++edge)
        text += std::to_string(random() % 10'000 << 40) + '\t' + std::to_string(random() % 10'000 << 40) + '\n';
    const Words command = {built::bfs, "--check", scratch.write("graph.txt", text)};
    const Result alone = run(command);
    EXPECT_THAT(alone, prints(says("distance 5: ", "the same distances")));
    for (const auto& [ranks, scheduler] : {std::pair(2, "steal"), {3, "fifo"}, {5, "inline"}}) {
        const Words options = {"--mca", "scheduler", scheduler,        "--mca", "scheduler_workers",
                               "3",     "--mca",     "mailbox_window", "1K"};
        EXPECT_THAT(run(job(ranks, options) + command), prints(alone.output));
    }
}

TEST_F(Bfs, ItReadsTheUsualFormsOfAnEdgeList) {
    const std::string file =
        scratch.write("small", "\xef\xbb\xbf# a ring\r\n1 2\r\n\r\n% more\n2,3\n 3\t4 0.5\n4 , 1\n4 4\n8 9");
    EXPECT_THAT(run(job(8) + Words{built::bfs, file}),
                prints("distance 0: 1\ndistance 1: 2\ndistance 2: 1\nunreached: 2\n"));
    EXPECT_THAT(run(job(3) + Words{built::bfs, "--directed", "--source", "9", file}),
                prints("distance 0: 1\nunreached: 5\n"));
}

TEST_F(Bfs, AWrongFileOrSourceGetsOneMessage) {
    const auto messages = [&](const Words& arguments) {
        Result result = run(job(3) + Words{built::bfs} + arguments);
        result.errors.erase(std::min(result.errors.rfind("tenon: rank "), result.errors.size()));
        return result;
    };
    EXPECT_THAT(messages({scratch.write("bad", "1 2\n2 3\n3 4\n4 5\n5 -6\n6\n")}),
                exits(1, "", one_line("bad:5: ", "two whole")));
    EXPECT_THAT(messages({scratch.write("mac", "1 2\r2 3\r")}), exits(1, "", one_line("mac:1: ", "CR LF")));
    EXPECT_THAT(messages({scratch.write("grouped", "1,000\t2,000\n")}), exits(1, "", one_line("plain digits")));
    EXPECT_THAT(messages({scratch.write("matrix", "%%MatrixMarket matrix\n2 2 1\n1 2\n")}),
                exits(1, "", one_line("Matrix Market")));
    EXPECT_THAT(messages({scratch.write("empty", "")}), exits(1, "", one_line("has no edges")));
    EXPECT_THAT(messages({"--source", "7", scratch.write("one", "1 2")}), exits(1, "", one_line("no vertex 7")));
    EXPECT_THAT(messages({"gone"}), exits(1, "", one_line("'gone'", "No such file")));
    EXPECT_THAT(messages({"--source"}), exits(2, "", one_line("usage")));
}

}  // namespace
}  // namespace tenon::test
