// A component that breaks its contract in a job is named, with its file, its version and the clause.
#include "test/support/command.hpp"

namespace tenon::test {
namespace {

using testing::_;
using testing::AllOf;
using testing::Not;

struct Breach {
    const char* framework;
    const char* bug;
    const char* deed;
    const char* clause;
    Words options = {};
};

std::string name_of_breach(const testing::TestParamInfo<Breach>& one) {
    return std::string(one.param.framework) + '_' + one.param.bug;
}

class FaultyComponent : public CommandTest, public testing::WithParamInterface<Breach> {
protected:
    FaultyComponent() {
        environment["TENON_MUTANT"] = GetParam().bug;
        environment["TENON_MCA_mca_component_path"] = built::unruly_modules + ':' + built::modules;
    }

    [[nodiscard]] Result run_with(const std::string& list, const Words& options = {}) {
        const std::string framework = GetParam().framework;
        const char* const benchmark = framework == "coll"        ? "allreduce_64KiB"
                                      : framework == "barrier"   ? "barrier"
                                      : framework == "scheduler" ? "spawn_and_get"
                                                                 : "send_exchange_4MiB";
        return tenon(Words{"bench", "--samples", "3", benchmark, "--mca", framework, list} + options +
                     GetParam().options);
    }

    static auto blames_it() {
        const std::string framework = GetParam().framework;
        const std::string identity =
            framework + " unruly 6.6 (" + built::unruly_modules + "/tenon_" + framework + "_unruly.so)";
        return AllOf(says(identity, GetParam().deed, std::string("Contract: ") + GetParam().clause),
                     Not(says("disagree")));
    }
};

const Words soon_stalled = {"--mca", "stall_timeout", is_sanitized ? "4s" : "2s"};
const Words with_gets = {"get_4KiB", "--mca", "transport", "unruly,tcp"};
const Words with_registration = {"--mca", "transport", "strict"};

using InAnyJob = FaultyComponent;
INSTANTIATE_TEST_SUITE_P(
    Breaches, InAnyJob,
    testing::ValuesIn(std::vector<Breach>{
        {"coll", "stray_send", "data from rank 1 that rank 0 does not receive", "team.h, transfers"},
        {"coll", "wrong_size", "rank 1 sends 1 bytes to rank 0, which expects 8", "team.h, transfers"},
        {"coll", "unfinished_receive", "has ended a call before its transfers", "team.h, transfers"},
        {"coll", "flag_out_of_range", "has used flag 1, and there are 1", "team.h, flags"},
        {"coll", "wrong_status", "has returned TENON_RETRY from start",
         "coll.h, start: returns TENON_OK, TENON_PENDING"},
        {"coll", "mute_misuse", "with no reason", "table.h"},
        {"coll", "offer_by_rank", "makes different offers on ranks 0 and 1", "barrier.h and coll.h, query"},
        {"coll", "never_ends", "All ranks have made this call", "barrier.h and coll.h, test", soon_stalled},
        {"coll", "never_ends_on_one", "All ranks have made", "barrier.h and coll.h, test", soon_stalled},
        {"transport", "never_done", "All ranks are running", "transport.h, tenon_completion", soon_stalled + with_gets},
        {"barrier", "never_ends", "All ranks have made this call", "barrier.h and coll.h, test", soon_stalled},
        {"scheduler", "wrong_status", "the unknown status 42 from submit", "scheduler.h, submit"},
        {"transport", "wrong_status", "has returned TENON_PENDING from send", "transport.h, send"}}),
    name_of_breach);

TEST_P(InAnyJob, TheJobFailsAndTheComponentIsBlamed) {
    const Result result = run_with("unruly");
    EXPECT_THAT(result.status, testing::AnyOf(1, 2)) << result;
    EXPECT_THAT(result.errors, blames_it());
}

using InTheLastCall = FaultyComponent;
INSTANTIATE_TEST_SUITE_P(Breaches, InTheLastCall,
                         testing::ValuesIn(std::vector<Breach>{
                             {"coll", "stray_send", "that rank 0 does not receive", "team.h, transfers"},
                             {"coll", "flag_out_of_range", "has used flag 1", "team.h, flags"}}),
                         name_of_breach);

TEST_P(InTheLastCall, TheJobFailsThoughTheProgramNeverGetsTheError) {
    for (const char* const form : {"blocking", "async"}) {
        const Result result = scenario(2, {"broadcast-once", form}, {"--mca", "coll", "unruly"});
        EXPECT_EQ(result.status, 1) << form << result;
        EXPECT_THAT(result.output + result.errors, blames_it());
    }
}

using ImpossibleOffer = FaultyComponent;
INSTANTIATE_TEST_SUITE_P(Breaches, ImpossibleOffer,
                         testing::ValuesIn(std::vector<Breach>{
                             {"coll", "negative_priority", "offers the priority -3", "team.h, tenon_team_offer"},
                             {"coll", "negative_flags", "a flag_count of 4294967295", "team.h, tenon_team_offer"},
                             {"coll", "unknown_grouping", "offers the grouping 7", "team.h, tenon_team_offer"},
                             {"coll", "unknown_list", "by the parameter 'iner'", "team.h, tenon_team_offer"},
                             {"coll", "leaders_without_groups", "and for no grouping", "team.h, tenon_team_offer"},
                             {"transport", "tiny_messages", "a largest message of 100 bytes",
                              "transport.h, largest_message"}}),
                         name_of_breach);

TEST_P(ImpossibleOffer, TheNextCandidateRunsUnlessTheJobIsValidated) {
    const std::string list = GetParam().framework == std::string("coll") ? "^ring" : "unruly,shm";
    EXPECT_THAT(run_with(list), exits(0, Not(says("unruly")), blames_it()));
    EXPECT_THAT(run_with(list, {"--mca", "mca_validate", "true"}), exits(1, _, blames_it()));
}

using UnderValidation = FaultyComponent;
INSTANTIATE_TEST_SUITE_P(
    Breaches, UnderValidation,
    testing::ValuesIn(std::vector<Breach>{
        {"barrier", "hasty", "had entered it", "barrier.h, test"},
        {"coll", "signal_in_create", "`signal` outside a call", "team.h, tenon_team"},
        {"coll", "falling_flag", "from 99 to 98", "team.h, tenon_flag"},
        {"coll", "cut_element", "which cuts an element", "coll.h, combine"},
        {"coll", "changed_input", "has changed the input of allreduce", "coll.h, input"},
        {"rcache", "short_region", "does not cover", "rcache.h, acquire", with_registration},
        {"rcache", "dead_region", "a region that is not registered", "rcache.h, acquire", with_registration},
        {"rcache", "leak", "regions registered", "rcache.h, destroy", with_registration},
        {"scheduler", "runs_in_submit", "inside `submit`", "scheduler.h, submit"},
        {"scheduler", "false_withdrawal", "had already been run or withdrawn", "scheduler.h, run"},
        {"transport", "lost_message", "was due", "transport.h, send"},
        {"transport", "changed_tag", "has changed the data, size, tag or source", "transport.h, send"},
        {"transport", "done_too_often", "has called `done` for a get", "transport.h, tenon_completion", with_gets}}),
    name_of_breach);

TEST_P(UnderValidation, TheJobEndsAtTheBreach) {
    EXPECT_THAT(run_with("unruly", {"--mca", "mca_validate", "true"}),
                exits(1, _, AllOf(says("mca_validate on rank"), blames_it())));
}

}  // namespace
}  // namespace tenon::test
