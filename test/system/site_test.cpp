// A site's files and experiments, as its users' jobs meet them.
#include "test/support/command.hpp"

#include <nlohmann/json.hpp>

#include <sys/stat.h>

namespace tenon::test {
namespace {

class Site : public CommandTest {
protected:
    Site() {
        environment["TENON_SITE_DIR"] = scratch.folder("site");
        scratch.write("site/mca-params.conf", "mca_site_component_path = " + built::modules +
                                                  "\nexperiment_log = " + scratch.folder("logs") +
                                                  "\nusage_receipt_directory = " + scratch.folder("records") + '\n');
    }

    void install(const std::string& text) const { scratch.write("site/mca-params.d/50.conf", text); }

    [[nodiscard]] Result meet(const Words& options = {}, int ranks = 2) const {
        return scenario(ranks, {"barriers", "3"}, options);
    }

    /// What the one job that has run since the last call says of the experiment.
    [[nodiscard]] nlohmann::json experiment() const {
        const std::filesystem::path file = std::filesystem::directory_iterator(scratch / "records")->path();
        const auto record = nlohmann::json::parse(read(file));
        std::filesystem::remove(file);
        return record.value("experiment", nlohmann::json::object());
    }

    /// Expects that a job runs exactly as it does without the experiment, and returns the reason in its record.
    [[nodiscard]] std::string why_aside(const std::string& text, const Words& options = {}) const {
        install("");
        const Result before = meet(options);
        std::ignore = experiment();
        install(text);
        EXPECT_THAT(meet(options), exits(0, before.output, "")) << text;
        EXPECT_TRUE(std::filesystem::is_empty(scratch / "logs")) << text;
        const nlohmann::json state = experiment();
        EXPECT_EQ(state.value("state", ""), "stood_aside") << text;
        return state.value("reason", "");
    }
};

TEST_F(Site, ASectionAppliesToJustItsJobs) {
    install(
        "[program=scen* ranks=3]\nbarrier += tree\n[partition=debug nodes=1 host=*]\nbarrier += central\n"
        "[transport=tcp mpi=no]\ncoll += ring\n[nodes>1]\ncoll = absent\n");
    EXPECT_THAT(meet(), prints("2 with dissemination and direct\n"));
    EXPECT_THAT(meet({}, 3), prints(says("3 with tree and")));
    EXPECT_THAT(meet({"--mca", "barrier", "central"}, 3), prints(says("3 with central and")));
    EXPECT_THAT(meet({"--mca", "transport", "tcp"}), prints(says("and ring\n")));
    environment["SLURM_JOB_PARTITION"] = "debug";
    EXPECT_THAT(meet(), prints("2 with central and direct\n"));
}

TEST_F(Site, RanksWithOtherNamesPartitionsAndFilesAllTakeRank0sAnswer) {
    install("[program=scenario partition=a]\nbarrier += tree\n[transport=shm]\ncoll += ring\n");
    scratch.write("other/mca-params.conf", "barrier = central\nexperiment_b = coll=doubling\n");
    std::filesystem::create_symlink(built::scenario, scratch / "renamed");
    const std::string script = R"([ $PMIX_RANK = 1 ] || SLURM_JOB_PARTITION=a exec "$0" barriers 3
                                  TENON_SITE_DIR=other SLURM_JOB_PARTITION=b exec ./renamed barriers 3)";
    EXPECT_THAT(run(job(2) + Words{"sh", "-c", script, built::scenario}), prints("2 with tree and ring\n"));
}

TEST_F(Site, AUserLearnsThatAFileIsForOtherJobs) {
    scratch.write("tuned.conf", "[ranks=3]\nbarrier += tree\n");
    EXPECT_THAT(meet({"--tune", "tuned.conf"}),
                exits(0, says("dissemination"),
                      one_line("tuned.conf' has no effect", R"([program=scenario partition="" ranks=2)")));
    EXPECT_THAT(meet({"--tune", "tuned.conf"}, 3), prints(says("with tree")));
}

TEST_F(Site, AJobTakesPartAndLeavesALogThatTheOperatorCanRead) {
    install("experiment_b = barrier=tree\nexperiment_until = 2999-12-31\n");
    EXPECT_THAT(in_shell(R"(umask 077; exec "$@")",
                         job(2, {"--mca", "coll", "ring"}) + Words{built::scenario, "barriers", "3"}),
                exits(0, "2 with dissemination,tree and ring\n", one_line("site's experiment", "experiment_opt_out")));
    EXPECT_EQ(experiment()["state"], "took_part");
    const std::filesystem::directory_entry log = *std::filesystem::directory_iterator(scratch / "logs");
    EXPECT_NE(log.status().permissions() & std::filesystem::perms::others_read, std::filesystem::perms::none);
    EXPECT_THAT(read(log.path()), says(R"("program":"scenario")", R"("a":"barrier dissemination; coll ring")"));
}

TEST_F(Site, AJobStandsAsideIfASideCannotRun) {
    EXPECT_THAT(why_aside("experiment_b = coll=direct", {"--mca", "transport", "tcp"}),
                says("a side cannot run: ", "'direct' declined"));
    EXPECT_THAT(why_aside("experiment_b = coll_rules='allreduce: native'"), says("a side cannot run: ", "'native'"));
    EXPECT_THAT(why_aside("experiment_a = barrier=tree\nexperiment_b = barrier=vendor barrier_vendor_no_group_on=1"),
                says("a side cannot run: ", "no group left"));
    EXPECT_THAT(why_aside("experiment_b = coll=^direct,doubling,ring,hierarchical"),
                says("a side cannot run: ", "has no component"));
    EXPECT_THAT(why_aside("experiment_b = coll=^direct,doubling,ring,hierarchical,herald"),
                says("a side cannot run: ", "no coll component"));
}

TEST_F(Site, AJobStandsAsideIfTheExperimentIsWrongEvenUnderMcaStrict) {
    for (const auto& [more, why] : {std::pair("experiment_a = barier=tree", "Did you mean 'barrier'?"),
                                    {"experiment_a = barrier_vendor_device=card", "cannot change while"},
                                    {"experiment_a = @gone.conf", "No such file"},
                                    {"experiment_fraction = 10%", "expected a number"},
                                    {"experiment_block_time = 1ns", "out of range"},
                                    {"experiment_until = 01/02/2030", "YEAR-MONTH-DAY"},
                                    {"experiment_until = 2030-02-30", "YEAR-MONTH-DAY"}}) {
        EXPECT_THAT(why_aside("mca_strict = true\nexperiment_b = barrier=tree\n" + std::string(more)),
                    says("wrong setting: ", why));
    }
}

TEST_F(Site, AMisspeltLimitKeepsAllJobsOutAndStopsNone) {
    install("mca_strict = true\nexperiment_b = barrier=tree\nexperiment_fration = 0.1");
    EXPECT_THAT(meet(), exits(0, "2 with dissemination and direct\n", one_line("'experiment_fraction'?")));
}

TEST_F(Site, AUsersOwnExperimentTakesNoSideOfTheSites) {
    install("experiment_a = barrier=slow");
    EXPECT_THAT(meet({"--mca", "experiment_b", "barrier=tree"}).output, says("with dissemination,tree and"));
}

TEST_F(Site, ASideKeepsTheSitesExclusionsAndItsLogHoldsTheRulesOfItsFile) {
    scratch.write("b.rules", "gather: ring");
    install("coll = ^direct\nexperiment_b = coll=^hierarchical coll_rules_file=b.rules");
    EXPECT_THAT(meet().output, testing::Not(says("direct")));
    EXPECT_THAT(read(std::filesystem::directory_iterator(scratch / "logs")->path()),
                says(R"("coll_rules+":"gather: ring")"));
}

TEST_F(Site, AJobStandsAsideIfItCannotLog) {
    ASSERT_EQ(::mkfifo((scratch / "fifo").c_str(), 0666), 0);
    for (const std::string log : {"gone/logs/", "fifo", "/dev/full"})
        EXPECT_THAT(why_aside("experiment_b = barrier=tree\nexperiment_log = " + log),
                    says("the log cannot be written: "));
}

TEST_F(Site, AJobStandsAsideForItsUser) {
    const std::string text = "experiment_b = coll=ring";
    EXPECT_THAT(why_aside(text, {"--mca", "coll", "^ring"}), says("the user has set", "coll = '^ring' (command line)"));
    EXPECT_THAT(why_aside(text, {"--mca", "coll_direct_stage_size", "4K"}), says("the user has set"));
    EXPECT_THAT(why_aside(text, {"--mca", "memory_limit", "4M"}), says("memory_limit"));
    EXPECT_THAT(why_aside(text + "\nmemory_limit = 4M"), says("memory_limit"));
    scratch.write("home/.tenon/mca-params.conf", "coll_rules = gather: ring");
    EXPECT_THAT(why_aside(text), says("the user has set", "mca-params.conf:1"));
    scratch.write("home/.tenon/mca-params.conf", "experiment_opt_out = yes");
    EXPECT_THAT(why_aside(text), says("opted out: "));
}

TEST_F(Site, OneRankThatOptsOutIsEnough) {
    install("experiment_b = barrier=tree");
    EXPECT_THAT(run(job(2) + Words{"sh", "-c", R"(TENON_MCA_experiment_opt_out=$PMIX_RANK exec "$0" barriers 3)",
                                   built::scenario}),
                prints("2 with dissemination and direct\n"));
}

TEST_F(Site, OnlyTheGivenShareOfJobsTakesPartAndOnlyUntilTheLastDay) {
    EXPECT_THAT(why_aside("experiment_b = barrier=tree\nexperiment_fraction = 0"), says("not drawn: "));
    for (const std::string day : {"2020-1-31", "31.01.2020", "31 Jan 2020"})
        EXPECT_THAT(why_aside("experiment_b = barrier=tree\nexperiment_until = " + day), says("past the last day: "));

    // Neither limit binds the user's own experiment.
    EXPECT_THAT(meet({"--mca", "experiment_b", "barrier=central"}).output, says("dissemination,central"));
    std::ignore = experiment();

    environment["TZ"] = "UTC+12";  // the day of the first date lasts at least twelve more hours
    const std::string today = lines_of(run({"date", "-u", "+%F"}).output).at(0);
    install("experiment_b = barrier=tree\nexperiment_fraction = 0.5\nexperiment_until = " + today);
    std::set<std::string> reasons;
    for (int jobs = 0; jobs < 40 && reasons.size() < 2; ++jobs) {
        EXPECT_EQ(meet().status, 0);
        reasons.insert(experiment()["reason"].get<std::string>().substr(0, 9));
    }
    EXPECT_THAT(reasons, testing::ElementsAre("", "not drawn"));
}

TEST_F(Site, ASideThatSlowsTheJobIsDroppedAndTheRecordSaysSo) {
    install("experiment_b = barrier=slow\nexperiment_block_time = 5ms");
    EXPECT_THAT(scenario(2, {"barriers", "100000"}), exits(0, testing::_, one_line("site's experiment")));
    EXPECT_EQ(experiment()["reason"], "b is more than 10% slower");
}

TEST_F(Site, NoTeamStaysOnASideThatNoGuardWatches) {
    install("experiment_b = barrier=slow\nusage_summary = json\nusage_file = usage\nexperiment_block_time = 5ms");
    const auto slow_calls = [&](const char* name, int ranks) {
        EXPECT_EQ(scenario(ranks, {name}).status, 0);
        const auto usage = nlohmann::json::parse(read(scratch / "usage"));
        int calls = 0;
        for (const auto& row : usage["operations"]) calls += row["component"] == "slow" ? row["calls"].get<int>() : 0;
        return calls;
    };
    // Of 4,000 calls. The side that the followers hear of is drawn at random.
    for (int job = 0; job < 6; ++job) EXPECT_LT(slow_calls("leave-followers", 4), 400);
    EXPECT_LT(slow_calls("use-teams-briefly", 2), 1000);
}

TEST_F(Site, AnExperimentHoldsNoRankThatWouldHaveRunAhead) {
    install("coll = doubling\nexperiment_b = barrier=tree");
    EXPECT_THAT(scenario(2, {"run-ahead-of-broadcast"}), exits(0, "", one_line("site's experiment")));
}

TEST_F(Site, ARecordHasTheTimeOfAsynchronousCallsThatFollowManyQuickOnes) {
    EXPECT_THAT(scenario(2, {"slow-asynchronous-barriers"}), prints(""));
    const auto record = nlohmann::json::parse(read(std::filesystem::directory_iterator(scratch / "records")->path()));
    EXPECT_GT(record["operations"].at(0)["seconds"], 0.15) << "rank 0 was in them for 0.3 s";
}

TEST_F(Site, ALimitOnTheSizeOfFilesEndsTheExperimentAndNotTheJob) {
    install("experiment_b = barrier=tree\nexperiment_log = full\nusage_receipt_directory =");
    scratch.write("full", "");
    std::filesystem::resize_file(scratch / "full", std::uintmax_t{1} << 43);
    EXPECT_THAT(run(job(2) + Words{"prlimit", "--fsize=8796093022208", built::scenario, "barriers", "3"}),
                prints("2 with dissemination and direct\n"));
}

TEST_F(Site, TheTrialsOfTenonAbTakeNoPartInTheSitesExperiment) {
    install("experiment_b = barrier=tree");
    EXPECT_EQ(tenon(Words{"ab", "--b", "barrier=central", "--max-trials", "1", "--"} + job(2) +
                    Words{built::scenario, "barriers", "3"})
                  .status,
              0);
    EXPECT_TRUE(std::filesystem::is_empty(scratch / "logs"));
}

}  // namespace
}  // namespace tenon::test
