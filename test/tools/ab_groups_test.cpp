// `tenon ab --from` on a cluster's logs, and the files that `tenon ab` writes for a site.
#include "test/support/command.hpp"

#include <nlohmann/json.hpp>

#include <sys/stat.h>

namespace tenon::test {
namespace {

using testing::_;
using testing::ElementsAre;

class AbGroups : public CommandTest {
protected:
    using Json = nlohmann::json;

    AbGroups() { environment["TENON_SITE_DIR"] = scratch.folder("site"); }

    /// Writes the log of one job, in which B costs `ratio` times as much as A. `changes` are merged into its header.
    std::string add_log(double ratio, const Json& changes = Json::object(), int pairs = 20) {
        const std::string run = "job" + std::to_string(++logs_);
        Json header =
            Json::parse(R"({"format":1,"kind":"blocks","time":1,"a":{},"b":{"barrier":"tree"},"command":["lmp"],
            "job":{"program":"lmp","partition":"p","ranks":8,"nodes":2,"transport":"tcp","mpi":true},
            "settings":{},"selected":{"a":"barrier native","b":"barrier tree"}})");
        header.merge_patch(changes);
        header["run"] = run;
        std::string text = header.dump() + '\n';
        for (int pair = 1; pair <= pairs; ++pair) {
            for (const auto& [side, value] : {std::pair("a", 1.0), {"b", ratio}})
                text += Json{{"run", run}, {"pair", pair}, {"side", side}, {"status", "ok"}, {"value", value}}.dump() +
                        '\n';
        }
        return scratch.write("logs/tenon-experiment-" + run + ".jsonl", text);
    }

    static Json job_with(const char* fact, const Json& value) { return {{"job", {{fact, value}}}}; }

    [[nodiscard]] Json verdicts() const { return Json::parse(tenon({"ab", "--from", "logs", "--json"}).output); }

    [[nodiscard]] Words written() const {
        Words lines = lines_of(read(scratch / "won.conf"));
        std::erase_if(lines, [](const std::string& line) { return line.starts_with('#'); });
        return lines;
    }

    /// Compares real jobs at a made-up cost, which is lower for side B.
    [[nodiscard]] Result compare(const Words& b) const {
        return tenon(Words{"ab", "--write", "won.conf", "--metric", "cost (.*)", "--b", "wait_spin_time=49us"} + b +
                     Words{"--", "sh", "-c", R"("$@" && echo cost 1${TENON_MCA_wait_spin_time+e-3})", "sh"} + job(2) +
                     Words{built::scenario, "barriers", "1"});
    }

private:
    int logs_ = 0;
};

TEST_F(AbGroups, OnlyLikeJobsArePooled) {
    add_log(0.5);
    add_log(0.5, job_with("hosts", {"n1", "n2"}));
    for (const Json& other : {job_with("program", "vasp"), job_with("partition", "gpu"), job_with("ranks", 16),
                              job_with("nodes", 4), job_with("transport", "ofi"), job_with("mpi", false),
                              Json{{"selected", {{"a", "barrier central"}}}}, Json{{"settings", {{"coll", "ring"}}}}})
        add_log(2, other);
    const Json result = verdicts();
    EXPECT_EQ(result["groups"].size(), 9);
    EXPECT_EQ(result["verdict"], "inconclusive");
    EXPECT_EQ(result["pairs"], 200);
    EXPECT_EQ(result["groups"][0]["verdict"], "b");
    EXPECT_EQ(result["groups"][0]["pairs"], 40);
    EXPECT_EQ(result["groups"][0]["a"]["selected"], "barrier native");
    EXPECT_THAT(tenon({"ab", "--from", "logs"}),
                prints(says("jobs: [program=lmp partition=p ranks=8 nodes=2 transport=tcp mpi=yes], 2 of them",
                            "A: the current settings (barrier central)", "of 9 groups, B wins in 1, A wins in 8")));
}

TEST_F(AbGroups, EvidenceThatSufficesForOneGroupDoesNotForOneOfTwenty) {
    add_log(0.5, Json::object(), 8);
    EXPECT_EQ(verdicts()["verdict"], "b");
    for (int ranks = 9; ranks < 28; ++ranks) add_log(1, job_with("ranks", ranks), 3);
    EXPECT_THAT(tenon({"ab", "--from", "logs"}), prints(says("of 20 groups, B wins in 0")));
    add_log(0.5, Json::object(), 8);
    EXPECT_THAT(tenon({"ab", "--from", "logs"}), prints(says("of 20 groups, B wins in 1")));
}

TEST_F(AbGroups, EachGroupThatHasWonGetsASectionAndNoOtherJobChanges) {
    const std::string odd = "my app]*\n[all]";
    add_log(0.5);
    add_log(0.5, job_with("program", odd));
    add_log(2, job_with("transport", "ofi"));
    add_log(1, job_with("ranks", 16));
    EXPECT_THAT(tenon({"ab", "--from", "logs", "--write", "won.conf", "--report", "page.html"}), prints(_));
    EXPECT_THAT(written(),
                ElementsAre("[program=lmp partition=p ranks=8 nodes=2 transport=tcp mpi=yes]", "barrier += tree",
                            "[all]", says("[program=my\\ app"), "barrier += tree", "[all]"));
    EXPECT_THAT(read(scratch / "page.html"), says("transport=ofi", "ranks=16", "<svg"));
    EXPECT_THAT(tenon({"info", "--check", "won.conf"}), prints(_));
    const auto barrier_of = [&](const std::string& program, const char* transport) {
        return tenon({"info", "--tune", "won.conf", "--get", "barrier", "--mpi", "-n", "8", "--nodes", "2",
                      "--partition", "p", "--program", program, "--transport", transport})
            .output;
    };
    EXPECT_EQ(barrier_of("lmp", "tcp") + barrier_of(odd, "tcp"), "tree,*\ntree,*\n");
    EXPECT_EQ(barrier_of("lmp", "ofi") + barrier_of("my app]x\n[all]", "tcp"), "\n\n");
}

TEST_F(AbGroups, AWinnerIsWithheldIfItsSectionWouldReachAGroupThatItHasLost) {
    add_log(0.5);
    add_log(2, {{"settings", {{"barrier", "central"}}}});
    EXPECT_THAT(tenon({"ab", "--from", "logs", "--write", "won.conf"}), exits(0, _, says("no section can tell")));
    EXPECT_FALSE(std::filesystem::exists(scratch / "won.conf"));
}

TEST_F(AbGroups, BesideTheSitesExperimentNoUsersOwnIsWritten) {
    add_log(1, {{"site", true}});
    add_log(0.5, {{"b", {{"barrier", "central"}}}});
    EXPECT_THAT(tenon({"ab", "--from", "logs", "--write", "won.conf"}), exits(0, _, says("a user's own experiment")));
    EXPECT_FALSE(std::filesystem::exists(scratch / "won.conf"));
}

TEST_F(AbGroups, AWinnerLiftsNoExclusionAndErasesNoRuleOfTheSites) {
    scratch.write("site/mca-params.conf", "coll = ^ring\ncoll_rules = gather: doubling");
    add_log(0.5, {{"b", {{"barrier", nullptr}, {"coll", "^native"}}}});
    add_log(0.5, {{"b", {{"barrier", nullptr}, {"coll", ""}}}});
    add_log(0.5, {{"b", {{"barrier", nullptr}, {"coll_rules", ""}}}});
    EXPECT_THAT(tenon({"ab", "--from", "logs", "--write", "won.conf"}),
                exits(0, _, says("erase coll = ", "erase coll_rules = ")));
    EXPECT_THAT(written(), ElementsAre(_, "coll += ^native", "[all]"));
}

TEST_F(AbGroups, NoUsersFileSpoilsTheVerdictOrTheWrittenFile) {
    const std::string good = read(add_log(0.5));
    std::string without_header;
    for (int pair = 21; pair < 99; ++pair) {
        for (const auto& [side, value] : {std::pair("a", 1), {"b", 9}})
            without_header +=
                Json{{"run", "job1"}, {"pair", pair}, {"side", side}, {"status", "ok"}, {"value", value}}.dump() + '\n';
    }
    scratch.write("logs/headless.jsonl", without_header);
    scratch.write("logs/altered.jsonl", good + without_header);
    scratch.write("logs/cut.jsonl", good.substr(0, good.size() / 2));
    scratch.write("logs/failed.jsonl", good + R"({"run":"job1","pair":98,"side":"b","status":"failed"})"
                                              "\n"
                                              R"({"run":"job1","pair":99,"side":"b","status":"failed"})");
    scratch.write("logs/empty.jsonl", "");
    scratch.write("logs/later.jsonl", R"({"format":2})");
    scratch.write("logs/binary.jsonl", std::string(100'000, '\0'));
    scratch.write("logs/huge.jsonl", "");
    std::filesystem::resize_file(scratch / "logs/huge.jsonl", std::uintmax_t{2} << 30);
    std::filesystem::create_symlink("/dev/zero", scratch / "logs/link.jsonl");
    scratch.folder("logs/folder.jsonl");
    ASSERT_EQ(::mkfifo((scratch / "logs/fifo.jsonl").c_str(), 0666), 0);
    add_log(2, job_with("ranks", -1));
    add_log(2, job_with("program", 5));
    add_log(0.5, {{"b", {{"barrier_nope", "1"}}}});
    add_log(0.5, {{"b", {{"mca_component_path", "/mine"}}}});
    add_log(0.5,
            {{"b", {{"barrier", nullptr}, {"coll", "^direct,doubling,ring,hierarchical"}}}, {"job", {{"mpi", false}}}});

    EXPECT_THAT(tenon({"ab", "--from", "logs", "--write", "won.conf"}),
                exits(0, says("in 20 pairs\nverdict: b"),
                      says("left out", "no parameter 'barrier_nope'", "no live experiment can set 'mca_component_path'",
                           "cannot run")));
    EXPECT_THAT(written(), ElementsAre(says("[program=lmp "), "barrier += tree", "[all]"));
}

TEST_F(AbGroups, AWinnerOnOneNodeIsConfinedAndFallsBack) {
    EXPECT_THAT(compare({"coll=direct"}),
                exits(0, says("verdict: b"), one_line("--b", "2 ranks on 2 nodes", "cannot run")));
    EXPECT_THAT(written(), ElementsAre("[program=scenario partition=\"\" ranks=2 nodes=1 transport=shm mpi=no]",
                                       "coll += direct", "[program=scenario partition=\"\" ranks=2 nodes=1 mpi=no]",
                                       "wait_spin_time = 49us", "[all]"));
    scratch.write("site/mca-params.d/50.conf", read(scratch / "won.conf"));
    EXPECT_THAT(tenon({"info", "--which", "allreduce", "--nodes", "2"}), prints(says("by priority")));
    EXPECT_THAT(scenario(2, {"barriers", "1"}, {"--mca", "transport", "tcp"}), prints(says("and doubling")));
}

TEST_F(AbGroups, AWinnerKeepsTheSitesRulesAndYetChoosesAsItDidInTheTrials) {
    scratch.write("site/mca-params.conf", "coll_rules = allreduce: doubling; barrier: tree");
    EXPECT_THAT(compare({"coll=ring"}), exits(0, says("verdict: b"), _));
    EXPECT_THAT(scenario(2, {"barriers", "1"}, {"--tune", "won.conf"}), prints("2 with tree and ring\n"));
    EXPECT_THAT(scenario(3, {"barriers", "1"}, {"--tune", "won.conf"}).output, says("doubling"));
}

TEST_F(AbGroups, AFileOfRulesIsCopiedAndANameOfHardwareStaysOnItsHosts) {
    scratch.write("my.rules", "# mine\ngather: ring\n");
    EXPECT_THAT(compare({"coll_rules_file=my.rules", "transport_if_include=lo"}), exits(0, says("verdict: b"), _));
    EXPECT_THAT(written(), ElementsAre(_, "coll_rules += gather: ring", says(" host="), "transport_if_include = lo",
                                       testing::Not(says("host")), says("wait_spin_time"), "[all]"));
}

TEST_F(AbGroups, AWrittenFileCanBeASideAgain) {
    scratch.write("b.conf", "[ranks=2]\nbarrier += tree\ncoll_rules += gather: ring\ncoll_rules += allreduce: ring\n");
    const Json result = Json::parse(
        tenon(Words{"ab", "--json", "--max-trials", "1", "--a", "barrier+=central", "--b", "@b.conf", "--"} + job(2) +
              Words{built::scenario, "barriers", "1"})
            .output);
    EXPECT_EQ(result["warnings"], Json::array());
    EXPECT_EQ(result["b"]["settings"]["[ranks=2] coll_rules+"], "allreduce: ring; gather: ring");
    for (const Json& trial : result["trials"])
        EXPECT_THAT(trial["selected"].get<std::string>(),
                    trial["side"] == "a" ? says("barrier central") : says("barrier tree"));
}

}  // namespace
}  // namespace tenon::test
