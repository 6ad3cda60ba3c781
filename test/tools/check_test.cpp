// `tenon check` on Tenon's own components, on those of the first ABI, and on planted faults.
#include "test/support/command.hpp"

#include <nlohmann/json.hpp>

namespace tenon::test {
namespace {

using testing::Contains;
using testing::Not;

class Check : public CommandTest {
protected:
    [[nodiscard]] Result check(const std::string& folder, const Words& arguments) const {
        return tenon(Words{"check", "--quick"} + arguments + Words{"--mca", "mca_component_path", folder});
    }

    static auto passes() { return exits(0, says(" passes: ", " 0 failed"), ""); }

    template <class... Parts>
    static auto fails_with(const Parts&... parts) {
        return exits(1, says("FAILED", " FAILS: ", parts...), "");
    }
};

class CheckOwn : public Check, public testing::WithParamInterface<std::pair<const char*, const char*>> {};
INSTANTIATE_TEST_SUITE_P(
    Components, CheckOwn,
    testing::ValuesIn(std::vector<CheckOwn::ParamType>{
        {"barrier", "central"}, {"barrier", "dissemination"}, {"barrier", "hierarchical"}, {"barrier", "tree"},
        {"coll", "direct"},     {"coll", "doubling"},         {"coll", "hierarchical"},    {"coll", "ring"},
        {"pacer", "fifo"},      {"pacer", "priority"},        {"rcache", "interval"},      {"rcache", "none"},
        {"scheduler", "fifo"},  {"scheduler", "inline"},      {"scheduler", "steal"},      {"transport", "ofi"},
        {"transport", "shm"},   {"transport", "ucx"},         {"coll", "herald"},          {"transport", "strict"},
        {"transport", "tardy"}, {"transport", "tcp"}}),
    [](const auto& one) { return std::string(one.param.first) + '_' + one.param.second; });

TEST_P(CheckOwn, ItPasses) {
    const auto [framework, name] = GetParam();
    const std::string file = std::string("/tenon_") + framework + '_' + name + ".so";
    if (!std::filesystem::exists(built::components + file) && !std::filesystem::exists(built::modules + file))
        GTEST_SKIP() << name << " is not built";
    EXPECT_THAT(check(built::modules, {framework, name, "-n", "3", "--simulated-ranks", is_sanitized ? "9" : "17"}),
                passes());
}

TEST_F(Check, ModulesBuiltFromTheFirstAbiPassAndRunAJobTogether) {
    Words settings = {"--mca", "mca_component_path", built::first_modules, "--mca", "mca_strict", "true"};
    for (const char* framework : {"barrier", "coll", "pacer", "rcache", "scheduler", "transport"}) {
        EXPECT_THAT(check(built::first_modules, {framework, "first", "-n", "2", "--simulated-ranks", "5"}), passes());
        settings = settings + Words{"--mca", framework, "first"};
    }
    EXPECT_THAT(tenon(Words{"bench", "allreduce_8B", "spawn", "put_flushed_8B"} + settings),
                prints(says("transport first, rcache first, scheduler first, barrier first, coll first, pacer first")));
}

TEST_F(Check, ABarrierThatLetsARankOutEarlyFails) {
    EXPECT_THAT(check(built::faulty_modules, {"barrier", "short", "-n", "2"}),
                fails_with("FAILED   simulated: among 2 simulated ranks", "had entered it",
                           "FAILED   holds_all_ranks, on 2 ranks", "contract: barrier.h, test"));
}

TEST_F(Check, AFlushThatReturnsBeforeDeliveryFails) {
    EXPECT_THAT(check(built::faulty_modules, {"transport", "hasty", "flush_delivers", "-n", "2"}),
                fails_with("flush was complete before the put's", "contract: transport.h, flush"));
}

TEST_F(Check, ASchedulerThatDropsATaskFailsAndTheOtherCasesStillRun) {
    EXPECT_THAT(check(built::planted_modules, {"scheduler", "careless", "each_task_runs_once", "filters"}),
                fails_with("was dropped", "contract: scheduler.h, submit", "passed   filters"));
}

TEST_F(Check, AnRcacheThatServesAStaleRegionFails) {
    EXPECT_THAT(check(built::planted_modules, {"rcache", "stale", "never_stale", "invalidates"}),
                fails_with("a stale region", "MAP_FIXED", "as it is mapped now", "passed   invalidates"));
}

TEST_F(Check, ACollThatIsWrongOnOddSizesFails) {
    EXPECT_THAT(check(built::faulty_modules, {"coll", "odd", "-n", "2"}),
                fails_with("simulated: among 2", "broadcast of 1 elements", "FAILED   blocking_calls", "coll.h, test"));
}

TEST_F(Check, ACollThatIsWrongOnlyOnOddBytesOrOnLargeBlocksFails) {
    EXPECT_THAT(check(built::faulty_modules, {"coll", "bytes", "blocking_calls", "built_in_types", "-n", "2"}),
                fails_with("passed   blocking_calls", "in bytes, the broadcast of 1 elements"));
    EXPECT_THAT(check(built::faulty_modules, {"coll", "large", "blocking_calls", "every_route", "-n", "2"}),
                fails_with("skipped  blocking_calls", "FAILED   every_route"));
}

TEST_F(Check, ACollThatIsWrongOnlyForAGuestOrDelegatesForAnyTeamFails) {
    EXPECT_THAT(check(built::faulty_modules, {"coll", "guest", "simulated"}),
                fails_with("among 2 simulated ranks on 1 nodes under `tenon mpi`, broadcast of 1 elements"));
    EXPECT_THAT(check(built::faulty_modules, {"coll", "delegating", "simulated"}),
                fails_with("`delegates`", "only for a `guest` shape"));
}

TEST_F(Check, AComponentThatNeedsAnMpiNeitherFailsNorIsSaidToPass) {
    for (const char* framework : {"barrier", "coll", "transport"}) {
        EXPECT_THAT(tenon({"check", framework, "native"}),
                    prints(testing::AllOf(says("native runs only under `tenon mpi`, so no job has checked it",
                                               "passed   loads", " 0 failed"),
                                          Not(says("native passes")))));
    }
    EXPECT_THAT(tenon({"bench", "--mca", "coll", "native", "allreduce_8B"}),
                exits(2, "", says("declined: it runs only under `tenon mpi`")));
}

TEST_F(Check, NothingPassesUnchecked) {
    EXPECT_THAT(check(built::faulty_modules, {"coll", "quitting", "simulated"}),
                fails_with("simulated: it ended the process"));
    EXPECT_THAT(check(built::faulty_modules, {"coll", "large", "blocking_calls", "-n", "2"}),
                fails_with("has not been checked"));
    EXPECT_THAT(check(built::faulty_modules, {"barrier", "short", "-n", "1"}), exits(2, "", one_line("-n 2 or more")));
    EXPECT_THAT(tenon({"check", "pacer", "fifo", "hands_out_every_byte", "--mca", "pacer_chunk_sise", "1"}),
                prints(says("warning: unknown parameter")));
}

TEST_F(Check, AFolderOfAMajorInsideOneThatAnyUserMayWriteToIsPassedOver) {
    scratch.folder("open/abi1");
    std::filesystem::copy(built::modules + "/tenon_coll_herald.so", scratch / "open/abi1");
    EXPECT_THAT(tenon({"info", "--mca", "mca_component_path", "open"}), prints(says("herald")));
    std::filesystem::permissions(scratch / "open", std::filesystem::perms::all);
    EXPECT_THAT(tenon({"info", "--mca", "mca_component_path", "open"}),
                exits(0, Not(says("herald")), says("any user may write")));
}

TEST_F(Check, AScaffoldNeverTakesAnInstalledNameNorInstallsIntoNoFolder) {
    EXPECT_THAT(tenon({"scaffold", "barrier", "tree", "d"}), exits(2, "", one_line("would replace it")));
    EXPECT_EQ(tenon({"scaffold", "barrier", "acme", "d"}).status, 0);
    EXPECT_THAT(run({"make", "-C", "d", "uninstall", "PKG_CONFIG=true", "DESTDIR=root"}),
                exits(2, testing::_, says("does not find tenon-mca")));
}

TEST_F(Check, APacerThatCutsElementsFails) {
    EXPECT_THAT(check(built::planted_modules, {"pacer", "ragged", "hands_out_every_byte"}),
                fails_with("in elements of", "pacer.h, next"));
}

TEST_F(Check, AComponentThatCrashesOrHangsFailsInTheCaseWhereItDoes) {
    EXPECT_THAT(check(built::planted_modules, {"barrier", "crashing", "-n", "2"}),
                fails_with("simulated: it crashed", "holds_all_ranks, on 2 ranks: it crashed", "signal 11", "rank 1"));
    EXPECT_THAT(
        check(built::planted_modules, {"barrier", "hanging", "holds_all_ranks", "names_its_round", "--timeout", "3s"}),
        fails_with("holds_all_ranks, on 2 ranks: it hung", "after 3s", "not_run  names_its_round"));
    environment["HANG_AT_LOAD"] = "1";
    EXPECT_THAT(check(built::planted_modules, {"barrier", "hanging", "--timeout", "0.5"}),
                fails_with("loads: it hung"));
}

TEST_F(Check, AModuleThatIsRefusedFailsWithTheLoadersReason) {
    EXPECT_THAT(check(built::broken_modules, {"barrier", "no_test"}), fails_with("loads", "lacks the entry 'test'"));
}

TEST_F(Check, AComponentThatAlwaysDeclinesDoesNotPass) {
    EXPECT_THAT(check(built::offload_modules, {"barrier", "offload", "-n", "2"}),
                fails_with("no transport in use has the extension 'test_card_groups' 1", "no job has used it"));
}

TEST_F(Check, TheJsonHasTheModulesFactsEachCaseAndEachOptionalEntry) {
    const Result result =
        check(built::offload_modules, {"barrier", "offload", "--json", "-n", "3", "--mca", "transport", "card"});
    ASSERT_THAT(result, exits(0, testing::_, ""));
    const auto report = nlohmann::json::parse(result.output);
    EXPECT_EQ(report["passed"], true);
    EXPECT_THAT(Words(report["module"]["exports"]), Contains("tenon_component_entry"));
    EXPECT_THAT(Words(report["module"]["libraries"]),
                testing::AllOf(Contains("libc.so.6"), Not(Contains(says("tenon")))));
    EXPECT_EQ(report["cases"][1]["detail"], "it declares that it needs its hardware");
    EXPECT_EQ(report["cases"][1]["status"], "skipped");
    const auto is_in_job = [](const nlohmann::json& one) { return one["name"] == "holds_all_ranks"; };
    EXPECT_EQ((*std::find_if(report["cases"].begin(), report["cases"].end(), is_in_job))["ranks"], 3);
    EXPECT_EQ(report["optional_entries"].dump(),
              R"([{"name":"cancel","passed_cases":["can_be_abandoned"],"present":false},)"
              R"({"name":"wait","passed_cases":["holds_all_ranks"],"present":false},)"
              R"({"name":"round","passed_cases":["names_its_round"],"present":false}])");
}

TEST_F(Check, UnderALauncherItChecksThatJobAndReportsOnce) {
    const Result result = run(job(3) + Words{built::tenon, "check", "transport", "shm", "messages", "fences"});
    EXPECT_THAT(result,
                exits(0, says("passed   messages, on 3 ranks\npassed   fences, on 3 ranks", "3 cases passed"), ""));
    EXPECT_THAT(run(job(2, {"--mca", "mca_component_path", built::faulty_modules}) +
                    Words{built::tenon, "check", "transport", "hasty", "flush_delivers"}),
                exits(1, says("FAILED   flush_delivers, on 2 ranks"), testing::_));
}

TEST_F(Check, WrongNamesAreWrongUsage) {
    EXPECT_THAT(tenon({"check", "barier", "tree"}), exits(2, "", one_line("no framework 'barier'", "'barrier'")));
    EXPECT_THAT(tenon({"check", "barrier", "tre"}), exits(2, "", one_line("no barrier component 'tre'", "'tree'")));
    EXPECT_THAT(tenon({"check", "barrier", "tree", "simulate"}), exits(2, "", one_line("no case", "'simulated'")));
    EXPECT_THAT(tenon({"check", "barrier", "tree", "--mca", "barrier_tree_radix", "x"}),
                exits(2, "", one_line("radix")));
    EXPECT_THAT(tenon({"check", "barrier"}), exits(2, "", one_line("FRAMEWORK and NAME")));
}

using Offload = CommandTest;

TEST_F(Offload, ATeamForWhichOneRankHasNoHardwareGroupMovesToTheNextBarrier) {
    const Result result = run(shell_job(
        3, "TENON_MCA_transport_card_groups=$((PMIX_RANK == 1 ? 2 : 16)) exec " + built::scenario + " name-barriers",
        {"--mca", "mca_component_path", built::offload_modules, "--mca", "transport", "card", "--mca", "barrier",
         "offload,tree"}));
    EXPECT_THAT(result, exits(0, testing::_,
                              one_line("'offload' declined (on rank 1, the card has no group left)", "uses 'tree'")));
    EXPECT_THAT(lines_of(result.output),
                testing::AllOf(testing::SizeIs(3), testing::Each("offload offload tree, then offload")));
}

using Scaffold = CommandTest;

TEST_F(Scaffold, ItKeepsAReadmeThatIsThere) {
    scratch.write("mine/README.md", "precious");
    EXPECT_THAT(tenon({"scaffold", "coll", "acme", "mine"}),
                prints(testing::AllOf(says("LICENSE"), Not(says("README")))));
    EXPECT_EQ(read(scratch / "mine/README.md"), "precious");
}

TEST_F(Scaffold, ItOverwritesNothingAndRefusesWrongNames) {
    scratch.write("mine/Makefile", "precious");
    EXPECT_THAT(tenon({"scaffold", "coll", "acme", "mine"}), exits(2, "", one_line("mine/Makefile", "exists")));
    EXPECT_EQ(read(scratch / "mine/Makefile"), "precious");
    EXPECT_FALSE(std::filesystem::exists(scratch / "mine/acme.c"));
    for (const std::string& name :
         {std::string("Acme"), std::string("a b"), std::string("../x"), std::string(), std::string(65, 'a')})
        EXPECT_THAT(tenon({"scaffold", "coll", name, "new"}), exits(2, "", one_line("no name for a component")));
    EXPECT_THAT(tenon({"scaffold", "col", "acme", "new"}), exits(2, "", one_line("'coll'")));
    EXPECT_THAT(tenon({"scaffold", "coll", "acme", "mine/Makefile/x"}), exits(1, "", one_line("cannot make")));
    EXPECT_FALSE(std::filesystem::exists(scratch / "new"));
}

}  // namespace
}  // namespace tenon::test
