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

TEST_F(Bfs, ItReadsAnEdgeListAsASpreadsheetSavesIt) {
    for (const char* text :
         {"\"0\",\"1\"\n\"1\",\"2\"\n\"2\",\"3\"\n", "0;1;0,5\n1;2;\"a;\"\"b\"\"\"\n2;3;\n",
          "0,1\n,\n1,2\n\"\",\"\"\n2,3\n;;\n", "\xef\xbb\xbfSource,Target,Weight\r\n0,1,1\r\n1,2,#N/A\r\n2,3,\r\n",
          "0.0,1.0\n1.00,2.00\n2,3\n", "sep=;\nRoads of 2024;\n;\nFrom node;To node\n0;1\n1;2\n2;3\n",
          "0\t\t1\n1\t\t2\n\t2\t3\n", "from\tto\tweight\n0\t1\t\n1\t2\t5\n\t\t\n2\t3\t1\n",
          "#NODES 4\n#0,9\n\"# a, b\",\n0 1\n1 2\n2 3\n"}) {
        EXPECT_THAT(run(job(3) + Words{built::bfs, scratch.write("edges.csv", text)}),
                    prints("distance 0: 1\ndistance 1: 1\ndistance 2: 1\ndistance 3: 1\nunreached: 0\n"))
            << text;
    }
}

TEST_F(Bfs, ARowThatItCannotReadIsNamedAndNeverDropped) {
    for (const std::string row :
         {"#N/A,2", "#REF!;#REF!", R"("#DIV/0!","2")", "#NV\t2", "#NAME? 2", "1,#VALUE!", "Err:502,2", ",2", "1,",
          "1,,2", "1,5;2,5", "1.000;2.000", "1.2E+11,2", "1,2,\"two", "-1,x"}) {
        EXPECT_THAT(run({built::bfs, scratch.write("top", row + "\n2,3\n")}), exits(1, "", one_line("top:1: "))) << row;
        EXPECT_THAT(run({built::bfs, scratch.write("mid", "a,b\n0,1\n" + row + "\n2,3\n")}),
                    exits(1, "", one_line("mid:3: ", row.substr(0, 3))));
    }
    for (const char* text : {"0,1\nsum,total\n", "\nid,source,target\n0,1,2\n", "\n,a,b\n0,1,2\n",
                             "\nann,bob\nbob,eve\n1,2\n", "\n1 000\t2 000\n", "\n5\t1 000\n",
                             "\nid,node1,node2\n1,5,6\n", "from\tto\tweight\n1\t\t7\n", "0\t1\t3\n\t2\t5\n"})
        EXPECT_THAT(run({built::bfs, scratch.write("odd", text)}), exits(1, "", one_line("odd:2: "))) << text;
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
