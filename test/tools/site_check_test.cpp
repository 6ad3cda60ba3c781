// `tenon info` on a site's files: what they would do to a cluster's jobs.
#include "test/support/command.hpp"

#include <nlohmann/json.hpp>

namespace tenon::test {
namespace {

using testing::_;

class SiteCheck : public CommandTest {
protected:
    SiteCheck() { environment["TENON_SITE_DIR"] = scratch.folder("site"); }

    [[nodiscard]] Result check(const std::string& text, const Words& options = {}) const {
        scratch.write("new.conf", text);
        return tenon(Words{"info", "--check", "new.conf"} + options);
    }
};

TEST_F(SiteCheck, ItNamesTheJobsThatAFileWouldStop) {
    EXPECT_THAT(check("coll = direct"),
                exits(2, _, one_line("2 ranks on 2 nodes", "cannot run", "new.conf:1", "do not all map")));
    EXPECT_THAT(check("transport = shm"),
                exits(2, _, one_line("jobs of 2 ranks on 2 nodes", "no transport that reaches")));
    EXPECT_THAT(check("barrier = native"), exits(2, _, one_line("jobs of 1 rank", "only under `tenon mpi`")));
    EXPECT_THAT(check("[program=lmp host=gpu[01-08] ranks>5000]\ncoll = direct"),
                exits(2, _, one_line("5001 ", "new.conf:2")));
    EXPECT_THAT(check("coll = herald", {"--mca", "mca_component_path", built::modules}),
                exits(2, _, says("no component does")));
    EXPECT_THAT(check("[nodes>1]\nbarrier_tree_radix = 0"), exits(2, _, one_line("bad value '0'", "new.conf:2")));
    EXPECT_THAT(check("[nodes>1]\nbarier = tree"), exits(2, _, one_line("Did you mean 'barrier'?")));

    EXPECT_THAT(check("[program=a,b]\ntransport = shm\n[program=a nodes>1]\ntransport = tcp"),
                exits(2, _, one_line("new.conf:2")));
    EXPECT_THAT(check("barrier = vendor", {"--mca", "mca_component_path", built::modules}),
                exits(0, _, one_line("your own mca_component_path")));

    environment["TENON_MCA_coll"] = "ring";  // the operator's own settings hide nothing
    EXPECT_EQ(nlohmann::json::parse(check("coll = direct", {"--json"}).output)["valid"], false);
}

TEST_F(SiteCheck, AFileThatFallsBackOrIsConfinedPasses) {
    for (const char* text :
         {"coll = direct,*", "coll += direct", "[nodes=1]\ntransport = shm", "[mpi=yes]\ncoll = native",
          "[nodes=1 transport=shm]\ncoll = direct", "coll_rules = allreduce ranks>100000: ring"})
        EXPECT_THAT(check(text), prints(says("applied "))) << text;
    scratch.write("site/mca-params.conf", "transport = shm");
    EXPECT_THAT(check("barrier = tree"), prints(_)) << "the site's other faults are not this file's";
}

TEST_F(SiteCheck, ItNamesWhatCanNeverTakeEffect) {
    for (const auto& [text, why] : {std::pair("coll_rules = allreduce nodes>1: direct", "'direct' cannot run there"),
                                    {"coll_rules = gather ranks<4 nodes>8: ring", "no call meets"},
                                    {"coll = ^ring\ncoll_rules = gather: ring", "excludes it"},
                                    {"coll_rules += gather bytes<4: ring\ncoll_rules += gather: ring", "earlier rules"},
                                    {"[ranks=2]\ncoll_rules += barrier ranks>8: tree", "no job of its section"},
                                    {"[mpi=no]\ncoll += native", "'native' cannot run there"},
                                    {"[ranks<4 nodes>4]\nwait_spin_time = 1us", "no job meets"},
                                    {"[transport=shm nodes>1]\nbarrier += tree", "no job meets"}}) {
        EXPECT_THAT(check(text), exits(0, _, one_line("can never take effect", "new.conf:", why))) << text;
    }
}

TEST_F(SiteCheck, ADropInThatReplacesAnotherFilesRulesIsPointedOut) {
    scratch.write("site/mca-params.conf", "coll_rules = allreduce bytes<=4K: doubling");
    const auto points_it_out =
        one_line("replaces the rules", "allreduce bytes<=4K: doubling", "mca-params.conf:1", "+=");
    EXPECT_THAT(check("coll_rules = broadcast: ring"), exits(0, _, points_it_out));
    scratch.write("site/mca-params.d/60.conf", "coll_rules = broadcast: ring");
    EXPECT_THAT(tenon({"info", "--params"}), exits(0, _, points_it_out));

    const std::string added = scratch.write("site/mca-params.d/60.conf", "coll_rules += broadcast: ring");
    EXPECT_THAT(tenon({"info", "--check", added}), prints(one_line("applied   coll_rules += ")));
    EXPECT_THAT(tenon({"info", "--which", "allreduce", "--size", "8"}), prints(says("doubling, by rule")));
    EXPECT_THAT(tenon({"info", "--which", "broadcast"}), prints(says("ring, by rule", "60.conf:1")));
}

TEST_F(SiteCheck, AnExperimentIsCheckedWithItsFolderAndItsLastDay) {
    namespace fs = std::filesystem;
    const std::string text = "experiment_b = barrier=tree\nexperiment_log = " + scratch.folder("logs") + '\n';
    fs::permissions(scratch / "logs", fs::perms::all);
    EXPECT_THAT(check(text), exits(0, _, one_line("remove each other's logs")));
    fs::permissions(scratch / "logs", fs::perms::sticky_bit, fs::perm_options::add);
    EXPECT_THAT(check(text), prints(_));
    EXPECT_THAT(check(text + "experiment_until = 2020-01-01"), exits(0, _, one_line("is past")));
    EXPECT_THAT(check(text + "experiment_fraction = 2"), exits(2, _, one_line("0 to 1")));
    EXPECT_THAT(check(text + "[mpi=no]\nexperiment_b = coll=native"), exits(0, _, one_line("can never take effect")));
    EXPECT_THAT(check("experiment_b = barrier=tree"), exits(0, _, one_line("its own working folder")));
}

TEST_F(SiteCheck, InfoAnswersForTheJobThatItIsToldOf) {
    scratch.write("site/mca-params.conf", "[program=lmp nodes>1 transport=tcp]\nbarrier += tree\n");
    const Words job = {"-n", "4", "--nodes", "2"};
    const Words lammps = job + Words{"--program", "lmp", "--transport", "tcp"};
    EXPECT_THAT(tenon(Words{"info", "--get", "barrier"} + lammps), prints("tree,*\n"));
    EXPECT_THAT(tenon(Words{"info", "--which", "barrier"} + lammps), prints(says(": tree, listed in")));
    EXPECT_THAT(tenon(Words{"info", "--which", "barrier"} + job),
                exits(0, says("by priority"), one_line("for lack of --program and --transport")));
    EXPECT_THAT(tenon({"info", "--which", "barrier"}), prints(says("by priority")));
    EXPECT_THAT(tenon({"info", "--params"}), prints(says("mca-params.conf:2]  only in jobs with [program=lmp")));
}

}  // namespace
}  // namespace tenon::test
