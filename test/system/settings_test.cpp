// Settings and components, from the command line to the ranks.
#include "test/support/command.hpp"

namespace tenon::test {
namespace {

using testing::_;
using testing::Each;
using testing::ElementsAre;
using testing::Not;

class JobSettings : public CommandTest {
protected:
    /// Runs a job of three ranks, and sets an environment variable only for rank `rank`.
    [[nodiscard]] Result with_variable_on(int rank, const std::string& assignment, const Words& arguments,
                                          const Words& options = {}) const {
        const std::string script =
            "[ $PMIX_RANK != " + std::to_string(rank) + " ] || export " + assignment + "; exec \"$@\"";
        return run(job(3, options) + Words{"sh", "-c", script, "sh", built::scenario} + arguments);
    }

    const Words vendors = {"--mca", "mca_component_path", built::modules};
};

TEST_F(JobSettings, InfoAndTheRanksAgreeForEachSource) {
    std::filesystem::copy(built::stage, scratch / "root",
                          std::filesystem::copy_options::recursive | std::filesystem::copy_options::copy_symlinks);
    const std::string tenon = scratch / "root" + TENON_BINDIR "/tenon";
    const std::string site = std::string("root") + TENON_SITEDIR;
    environment["LD_LIBRARY_PATH"] = scratch / "root" + TENON_LIBDIR;

    const std::string name = "barrier_dissemination_radix";
    Words options;
    const auto expect_everywhere = [&](const std::string& value) {
        EXPECT_THAT(run(Words{tenon, "info", "--get", name} + options), prints(value + "\n"));
        EXPECT_THAT(run(Words{tenon, "run", "-n", "2"} + options + Words{built::scenario, "show", name}),
                    prints(value + "\n" + value + "\n"));
    };
    expect_everywhere("");
    scratch.write(site + "/mca-params.conf", name + " = 2");
    expect_everywhere("2");
    scratch.write("home/.tenon/mca-params.conf", name + " = 3");
    expect_everywhere("3");
    EXPECT_THAT(scenario(1, {"show", name + "=4", name}), prints("4\n"));
    scratch.write("tune.conf", "\uFEFF--mca " + name + " 5\r\n");
    options = {"--tune", "tune.conf"};
    expect_everywhere("5");
    environment["TENON_MCA_" + name] = "6";
    expect_everywhere("6");
    options = options + Words{"--mca", name, "7"};
    expect_everywhere("7");
    scratch.write(site + "/mca-params-override.conf", name + " = 8");
    expect_everywhere("8");
    EXPECT_THAT(run(Words{tenon, "info", "--params"} + options).output,
                says(name + " = 8  [", "override.conf:1]", "shadows " + name + " = 7  [command line]",
                     "= 6  [environment]", "tune.conf:1]", "home/.tenon/mca-params.conf:1]"));
}

TEST_F(JobSettings, RelativePathsMeanTheSameToARankThatChangesDirectory) {
    std::filesystem::create_directory_symlink(built::modules, scratch / "vendor");
    scratch.write("site/mca-params.conf", "mca_component_path = vendor\nmca_param_files = more.conf");
    scratch.write("more.conf", "barrier = vendor");
    environment["TENON_SITE_DIR"] = "site";
    EXPECT_THAT(run(job(1) + Words{"env", "-C", "/", built::scenario, "show", "?barrier"}), prints("vendor\n"));
}

TEST_F(JobSettings, OneSettingForcesAComponent) {
    for (const std::string name : {"central", "dissemination"}) {
        EXPECT_THAT(lines_of(scenario(3, {"show", "?barrier"}, {"--mca", "barrier", name}).output),
                    ElementsAre(name, name, name));
    }
    EXPECT_THAT(scenario(1, {"show", "?barrier"}, {"--mca", "barrier", "^dissemination,tree"}), prints("central\n"));
}

TEST_F(JobSettings, AnUnknownNameGetsOneWarningForTheWholeJob) {
    EXPECT_THAT(scenario(4, {"show"}, {"--mca", "barier", "central"}),
                exits(0, "", "tenon: unknown parameter 'barier' (command line). Did you mean 'barrier'?\n"));
    EXPECT_THAT(scenario(4, {"show", "barier=central"}), exits(0, "", one_line("'barier' (the program)")));
    EXPECT_THAT(with_variable_on(2, "TENON_MCA_barier=1", {"show"}), exits(0, "", one_line("'barier' (environment)")));
}

TEST_F(JobSettings, AWrongSettingGetsOneMessageAndStartsNoRank) {
    const auto refusal = [&](const Words& options) { return run(job(4, options) + Words{"echo", "started"}); };
    scratch.write("huge.conf", std::string((1 << 20) + 1, '\n'));
    scratch.write("odd.conf", "\nbarrier central\n");
    EXPECT_THAT(refusal({"--mca", "mailbox_window", "12abc"}),
                exits(2, "", one_line("'12abc'", "mailbox_window", "command line")));
    EXPECT_THAT(refusal({"--mca", "scheduler_workers", "-1"}), exits(2, "", one_line("'-1'", "1 to 4096")));
    EXPECT_THAT(refusal({"--mca", "barrier", "centrl"}), exits(2, "", one_line("'central'?", built::components)));
    EXPECT_THAT(refusal({"--tune", "gone.conf"}), exits(2, "", one_line("gone.conf", "No such file")));
    EXPECT_THAT(refusal({"--tune", "huge.conf"}), exits(2, "", one_line("huge.conf", "1 MiB")));
    EXPECT_THAT(refusal({"--tune", "odd.conf", "--mca", "mca_strict", "1"}),
                exits(2, "", one_line("odd.conf:2", "mca_strict")));
    EXPECT_THAT(refusal({"-x", "TENON_MCA_wait_spin_time=soon"}), exits(2, "", one_line("'soon'", "duration")));
}

TEST_F(JobSettings, RanksThatDifferAllFailWithBothValuesAndTheirOrigins) {
    environment["TENON_MCA_barrier"] = "central";
    const Result result = with_variable_on(2, "TENON_MCA_barrier=dissemination", {"show"});
    EXPECT_EQ(result.status, 2);
    EXPECT_THAT(lines_of(result.output),
                Each(says("rank 2", "barrier must be equal", "'dissemination' (environment) here",
                          "'central' (environment) on rank 0")));
    EXPECT_THAT(result.output, Not(""));
}

TEST_F(JobSettings, AWrongValueOnOneRankFailsThemAll) {
    for (const int rank : {0, 1}) {
        EXPECT_THAT(with_variable_on(rank, "TENON_MCA_wait_spin_time=soon", {"show"}),
                    exits(2, says("SettingError: rank " + std::to_string(rank), "'soon'"), _));
    }
}

TEST_F(JobSettings, ARankThatLacksASettingAdoptsItFromRankZero) {
    EXPECT_THAT(with_variable_on(0, "TENON_MCA_barrier=vendor", {"show", "?barrier"}, vendors),
                prints("vendor\nvendor\nvendor\n"));
}

TEST_F(JobSettings, WhenOneRanksComponentDeclinesAllMoveOnAndItIsReported) {
    const Words list = vendors + Words{"--mca", "barrier", "vendor,central"};
    EXPECT_THAT(scenario(3, {"show", "?barrier"}, list + Words{"--mca", "barrier_vendor_no_card_on", "2"}),
                exits(0, "central\ncentral\ncentral\n", one_line("'vendor' declined", "on rank 2, no card was found")));
    EXPECT_THAT(scenario(3, {"show", "?barrier"}, list + Words{"--mca", "barrier_vendor_no_group_on", "1"}),
                exits(0, "central\ncentral\ncentral\n", one_line("on rank 1, the card has no group left")));
    EXPECT_THAT(scenario(3, {"show", "barrier=vendor", "barrier_vendor_no_card_on=1"}, vendors),
                exits(2, says("no barrier component can run", "on rank 1, no card was found"), _));
}

TEST_F(JobSettings, AComponentThatOneRankLacksIsUsedByNone) {
    environment["TENON_MCA_mca_component_path"] = built::modules;
    const Result result = with_variable_on(1, "TENON_MCA_mca_component_path=", {"show", "?barrier", "?transport"},
                                           {"--mca", "barrier", "vendor,central", "--mca", "transport", "tardy,shm"});
    EXPECT_THAT(result,
                exits(0, _, says("'vendor' declined (on rank 1, it is not installed)", "'tardy' declined (on rank 1")));
    EXPECT_THAT(lines_of(result.output),
                testing::UnorderedElementsAre("central", "central", "central", "shm", "shm", "shm"));
}

TEST_F(JobSettings, OnOneNodeOnlyATransportThatMapsNoPeerGetsAProgressThread) {
    environment["TENON_MCA_mca_component_path"] = built::modules;
    EXPECT_THAT(scenario(2, {"show-threads"}, {"--mca", "transport", "tardy"}), prints(says("tenon-progress")));
    EXPECT_THAT(scenario(2, {"show-threads"}), prints(Not(says("tenon-progress"))));
}

TEST_F(JobSettings, ExplainListsEachCandidateAndWhatBecameOfEachSetting) {
    environment["TENON_MCA_barrier"] = "dissemination";
    const Result result = scenario(3, {"show"},
                                   {"--mca", "mca_explain", "yes", "--mca", "barrier", "central", "--mca",
                                    "transport_ucx_tls", "rc", "--mca", "barrier_dissemination_radix", "2"});
    EXPECT_THAT(result,
                exits(0, "", says("transport for this job: shm", "scheduler for this process: steal", "rcache for")));
    const Words lines = lines_of(result.errors);
    EXPECT_EQ(std::ranges::count(lines, "tenon: barrier for the world team: central"), 1);
    EXPECT_THAT(lines, testing::IsSupersetOf({
                           "  dissemination   excluded by barrier = 'central' (command line)",
                           "  applied         barrier = 'central' (command line)",
                           "  shadowed        barrier = 'dissemination' (environment)",
                           "  inactive        barrier_dissemination_radix = '2' (command line)",
                           "  inactive        transport_ucx_tls = 'rc' (command line)",
                       }));
}

TEST_F(JobSettings, AParameterShadowsItsVariableOnlyWhenItIsSet) {
    environment["VENDOR_DEVICE"] = "card0";
    const Words options = vendors + Words{"--mca", "barrier", "vendor", "--mca", "mca_verbose", "1"};
    EXPECT_THAT(scenario(1, {"show"}, options).errors, one_line("barrier_vendor on rank 0: card0"));
    EXPECT_THAT(scenario(1, {"show", "vendor_device=card1"}, options).errors,
                says("on rank 0: card1", "'vendor_device' (the program) is deprecated. Write 'barrier_vendor_device'"));
}

TEST_F(JobSettings, AJobRunsBesideBrokenModulesAndNamesEachOnce) {
    const Result result = scenario(3, {"hello"}, {"--mca", "mca_component_path", built::broken_modules});
    EXPECT_THAT(result, exits(0, says("2 of 3"), says("tenon_barrier_old_major.so", "tenon_barrier_lost_data.so")));
    const auto modules = std::distance(std::filesystem::directory_iterator(built::broken_modules), {});
    EXPECT_EQ(std::ssize(lines_of(result.errors)), modules);
}

TEST_F(JobSettings, ComponentsWorkWhenTheLibraryIsLoadedLocally) {
    EXPECT_THAT(run(job(2) + Words{built::tests + "/interpreter", built::tests + "/extension.so"}), prints("2\n2\n"));
}

}  // namespace
}  // namespace tenon::test
