// Which component a wrapper gets to wrap, in every framework.
#include "test/support/command.hpp"

namespace tenon::test {
namespace {

using testing::_;
using testing::AllOf;
using testing::Not;

class Wrappers : public CommandTest {
protected:
    Wrappers() { environment["TENON_MCA_mca_component_path"] = built::wrappers + ':' + built::unruly_modules; }

    /// Runs a benchmark, whose heading names the chosen components.
    [[nodiscard]] Result bench(const char* name, const Words& options) const {
        return tenon(Words{"bench", "--samples", "3", name} + options);
    }
};

class EachWrapper : public Wrappers, public testing::WithParamInterface<std::array<const char*, 4>> {
protected:
    EachWrapper() {
        environment["TENON_MCA_mca_component_path"] = built::wrappers;
        if (GetParam()[0] != std::string_view("rcache")) return;
        // This transport registers memory.
        environment["TENON_MCA_mca_component_path"] = built::wrappers + ':' + built::modules;
        environment["TENON_MCA_transport"] = "strict";
    }
};
INSTANTIATE_TEST_SUITE_P(Frameworks, EachWrapper,
                         testing::ValuesIn(std::vector<EachWrapper::ParamType>{
                             {"barrier", "tree", "barrier", "barriers"},
                             {"coll", "ring", "allreduce_8B", "collectives"},
                             {"pacer", "fifo", "named_allreduces", "tensors, through fifo"},
                             {"rcache", "interval", "send_exchange_4MiB", "regions, through interval"},
                             {"scheduler", "fifo", "spawn_and_get", "tasks, through fifo"},
                             {"transport", "tcp", "send_round_trip_8B", "messages, through tcp"}}),
                         [](const auto& one) { return one.param[0]; });

TEST_P(EachWrapper, TwoStandInFrontOfTheListedComponentAndSeeItsCalls) {
    const auto [framework, wrapped, benchmark, counted] = GetParam();
    const std::string prefix = std::string(framework) + '_';
    const Result result =
        bench(benchmark, {"--mca", framework, std::string("outer,inner,") + wrapped, "--mca", "mca_validate", "true"});
    EXPECT_THAT(result, exits(0, says(std::string(framework) + " outer"),
                              says(prefix + "outer: ", prefix + "inner: ", counted)));
}

TEST_P(EachWrapper, ItRunsOnlyIfItRanksAhead) {
    const auto [framework, wrapped, benchmark, counted] = GetParam();
    EXPECT_THAT(bench(benchmark, {}), prints(Not(says("inner"))));
    EXPECT_THAT(bench(benchmark, {"--mca", std::string(framework) + "_inner_priority", "1000"}),
                exits(0, says(std::string(framework) + " inner"), AllOf(says("_inner: "), Not(says("_outer: ")))));
}

TEST_F(Wrappers, AListOfOnlyWrappersLetsThemWrapWhatWouldHaveBeenChosen) {
    EXPECT_THAT(bench("spawn_and_get", {"--mca", "scheduler", "inner", "--mca", "transport", "inner"}),
                exits(0, says("transport inner,shm", "scheduler inner,steal"), says("through steal", "through shm")));
    EXPECT_THAT(bench("allreduce_8B", {"--mca", "coll", "inner", "--mca", "mca_explain", "true"}),
                exits(0, _, says("coll for the world team beneath inner: direct")));
}

TEST_F(Wrappers, RulesAndCompositesApplyBeneathAWrapper) {
    EXPECT_THAT(
        bench("allreduce_8B", {"--mca", "coll", "inner", "--mca", "mca_explain", "true", "--mca", "coll_rules",
                               "broadcast: inner; allreduce: inner,ring"}),
        exits(0, _, AllOf(says("beneath inner", "for allreduce: ring by", "coll_inner: "), Not(says("cannot run")))));
    EXPECT_THAT(bench("barrier", {"-n", "4", "--mca", "barrier", "outer,hierarchical", "--mca",
                                  "barrier_hierarchical_largest_group", "2", "--mca", "barrier_hierarchical_leaders",
                                  "inner,tree"}),
                exits(0, _, says("barrier_outer: ", "barrier_inner: ")));
}

TEST_F(Wrappers, AFlatChildWithoutAGroupingIsChosenByTheComponentsOwnList) {
    EXPECT_THAT(bench("allreduce_8B", {"--mca", "coll", "unruly", "--mca", "coll_unruly_inner", "doubling", "--mca",
                                       "mca_explain", "true"}),
                exits(0, says("coll unruly"), says("beneath unruly: doubling")));
}

TEST_F(Wrappers, OneThatDeclinesIsLeftOutOnAllRanksWithAWarning) {
    environment["TENON_MUTANT"] = "declines";
    EXPECT_THAT(bench("spawn_and_get", {"--mca", "scheduler", "unruly"}),
                exits(0, says("scheduler steal"), says("'unruly' declined (it is not in the mood)")));
    environment["TENON_MUTANT"] = "declines_on_one";
    EXPECT_THAT(bench("send_round_trip_8B", {"--mca", "transport", "unruly,tcp"}),
                exits(0, says("transport tcp"), says("'unruly' declined (on rank 1, it has no card)")));
}

}  // namespace
}  // namespace tenon::test
