#include "test/support/command.hpp"

#include <random>

namespace tenon::test {
namespace {

class Wordcount : public CommandTest {
protected:
    Wordcount() {
        std::mt19937 random(3);
        const Words gaps = {" ", " ", "\n", "\r\n", "\t", "  \f"};
        std::string text;
        for (int i = 0; i < 200'000; ++i) {
            text += "w" + std::to_string(random() % (1 + random() % 30'000)) + (i % 9 == 0 ? "é," : "");
            text += gaps[random() % gaps.size()];
        }
        files = {scratch.write("a.txt", text), scratch.write("empty.txt", ""), scratch.write("no end.txt", "w1 last"),
                 scratch.write("one word.txt", std::string(700'000, 'x')),
                 scratch.write("b.txt", "\n" + text.substr(5, 1001))};
        const std::string coreutils = R"(for file; do cat "$file"; echo; done | tr -s '[:space:]' '\n' | grep -av '^$' |
                                         sort | uniq -c | sort -s -k1,1nr)";
        expected = run(Words{"sh", "-c", coreutils, "sh"} + files).output;
    }

    [[nodiscard]] bool counts_right(const Words& launcher) const {
        const Result result = run(launcher + Words{built::wordcount, "--top", "0"} + files);
        EXPECT_THAT(result, prints(testing::_));
        return result.output == expected && expected.size() > 700'000;
    }

    Words files;
    std::string expected;
};

TEST_F(Wordcount, GivesTheCountsOfCoreutilsOnAnyNumberOfRanks) {
    environment["TENON_MCA_barrier"] = "central";
    for (const int ranks : {1, 2, 3, 8}) EXPECT_TRUE(counts_right(job(ranks))) << ranks;
    EXPECT_TRUE(counts_right(job(4, {"--mca", "barrier", "dissemination"})));
    EXPECT_TRUE(counts_right({}));
}

TEST_F(Wordcount, GivesThemUnderOpenMpisLauncherToo) {
    const std::optional<Words> launcher = mpirun(4);
    if (!launcher) GTEST_SKIP() << "it needs mpirun.openmpi and a network namespace";
    EXPECT_TRUE(counts_right(*launcher));
}

TEST_F(Wordcount, PrintsTheMostFrequentOfATinyFileOrAPipe) {
    EXPECT_THAT(run(job(8) + Words{built::wordcount, "--top", "2", scratch.write("tiny", "b a c b")}),
                prints("      2 b\n      1 a\n"));
    for (const char* input : {"-", "/dev/fd/0"}) {
        EXPECT_THAT(run(job(3) + Words{built::wordcount, input}, "to be to"), prints("      2 to\n      1 be\n"));
    }
}

TEST_F(Wordcount, AWrongFileOrOptionGetsOneMessage) {
    const auto messages = [&](const Words& arguments) {
        Result result = run(job(4) + Words{built::wordcount} + arguments);
        result.errors.erase(std::min(result.errors.rfind("tenon: rank "), result.errors.size()));
        return result;
    };
    EXPECT_THAT(messages({files[0], "gone.txt"}), exits(1, "", one_line("'gone.txt'", "No such file")));
    EXPECT_THAT(messages({"home"}), exits(1, "", one_line("'home'", "directory")));
    EXPECT_THAT(messages({"--top", "many", files[0]}), exits(2, "", one_line("usage")));
}

}  // namespace
}  // namespace tenon::test
