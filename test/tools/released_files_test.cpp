// The files in test/released were written by Tenon 0.1.0. The figures here are those that it printed for them.
#include "test/support/command.hpp"

#include <nlohmann/json.hpp>

namespace tenon::test {
namespace {

class ReleasedFiles : public CommandTest {
protected:
    static std::string file(const std::string& name) { return TENON_SOURCE_DIR "/test/released/" + name; }

    [[nodiscard]] std::size_t trials_in(const std::string& log) const {
        return nlohmann::json::parse(tenon({"ab", "--from", file(log), "--json"}).output)["trials"].size();
    }
};

TEST_F(ReleasedFiles, ALogOfTrialsGivesTheSameVerdictAndCanBeResumed) {
    EXPECT_THAT(
        tenon({"ab", "--from", file("trials.jsonl")}),
        prints(says("A: barrier=central; median 100, mean 100", "B: barrier=tree barrier_tree_radix=2; median 80",
                    "B / A: 0.8, from 0.7825 to 0.8179 with 95% confidence, in 8 pairs", "verdict: b")));
    EXPECT_EQ(trials_in("trials.jsonl"), 18);

    std::string log = read(file("trials.jsonl"));
    const std::string folder = "/tmp/example";
    scratch.write("log", log.replace(log.find(folder), folder.size(), scratch.path()));
    EXPECT_THAT(tenon({"ab", "--resume", "log"}), prints(says("in 8 pairs", "verdict: b")));
}

TEST_F(ReleasedFiles, ALogOfBlocksGivesTheSameFiguresForItsProgramAndSize) {
    EXPECT_THAT(tenon({"ab", "--from", file("blocks.jsonl")}),
                prints(says("jobs: [program=heat ranks=2]", "median 2.564e-06, mean 4.612e-06",
                            R"(B: barrier=central coll_rules="allreduce bytes<1K: ring"; median 1.947e-06)",
                            "B / A: 1.047, from 0.1749 to 9.372 with 95% confidence, in 10 pairs")));
    EXPECT_EQ(trials_in("blocks.jsonl"), 20);
}

TEST_F(ReleasedFiles, AReceiptAndAUsageSummaryAreAddedUp) {
    const auto result =
        nlohmann::json::parse(tenon({"usage", "--json", file("receipt.json"), file("usage.json")}).output);
    EXPECT_EQ(result["skipped"], nlohmann::json::array());
    EXPECT_EQ(result["totals"]["jobs"], 2);
    EXPECT_EQ(result["totals"]["calls"], 11872 + 12128 + 2 + 2);
    EXPECT_NEAR(result["totals"]["core_hours"].get<double>() * 3600, 2 * (0.150786885 + 0.145809927), 1e-6);
    EXPECT_THAT(result["selected"].dump(), says("barrier central", "coll ring", "scheduler steal"));
    EXPECT_THAT(result["details"].dump(), says("send", "flush"));
}

TEST_F(ReleasedFiles, ParameterFilesSetWhatTheyDid) {
    const Words info = {"info", "--mca",  "mca_strict",
                        "1",    "--tune", file("mca-params.conf") + ',' + file("won.conf") + ',' + file("tuned.conf"),
                        "--get"};
    EXPECT_THAT(tenon(info + Words{"barrier"}), prints("tree\n"));
    EXPECT_THAT(tenon(info + Words{"barrier_tree_radix"}), prints("2\n"));
    EXPECT_THAT(tenon(info + Words{"coll_rules"}), prints("allreduce: ring\n"));
    for (const char* name : {"mca-params.conf", "won.conf", "tuned.conf"})
        EXPECT_THAT(tenon({"info", "--check", file(name)}), prints(testing::_));
}

}  // namespace
}  // namespace tenon::test
