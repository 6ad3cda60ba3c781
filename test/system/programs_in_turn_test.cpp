// A rank that is a script, and runs one program after another. The launcher still has the keys of the first.
#include "test/system/on_transport.hpp"

namespace tenon::test {
namespace {

class ProgramsInTurn : public OnTransport {
protected:
    const Words two_programs = {"sh", "-c", R"("$0" show-nodes && "$0" show-nodes)", built::scenario};
};

INSTANTIATE_TEST_SUITE_P(, ProgramsInTurn, testing::Values("tcp", "ofi", "ucx"));

TEST_P(ProgramsInTurn, EachFindsItsOwnPeers) { EXPECT_THAT(run(job(2) + two_programs), prints("00\n00\n")); }

using SecondProgram = CommandTest;

TEST_F(SecondProgram, AnErrorOfOneRankIsNotHiddenByTheVotesOfTheFirst) {
    const std::string script = R"("$0" hello >/dev/null || exit
        [ $PMIX_RANK = 0 ] || export TENON_MCA_wait_spin_time=never; "$0" hello; true)";
    EXPECT_THAT(lines_of(run(shell_job(2, script) + Words{built::scenario}).output),
                testing::AllOf(testing::SizeIs(2), testing::Each(says("SettingError: rank 1 on ", "wait_spin_time"))));
}

}  // namespace
}  // namespace tenon::test
