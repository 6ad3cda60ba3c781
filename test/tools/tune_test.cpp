#include "test/support/command.hpp"

namespace tenon::test {
namespace {

using testing::_;
using testing::Not;

class Tune : public CommandTest {
protected:
    /// Returns the arguments for a command that prints a made-up cost. `costs` holds the arms of a shell `case` on
    /// "BARRIER,RADIX". Any other setting costs 100.
    static Words priced(const std::string& costs) {
        return {"--metric",
                "cost (.*)",
                "--",
                "sh",
                "-c",
                "case $TENON_MCA_barrier,$TENON_MCA_barrier_tree_radix in " + costs + " *) echo cost 100;; esac"};
    }

    [[nodiscard]] Words settings_in(const std::string& file) const {
        Words lines = lines_of(read(scratch / file));
        std::erase_if(lines, [](const std::string& line) { return line.starts_with('#'); });
        return lines;
    }
};

TEST_F(Tune, ItFindsAComponentThatWinsOnlyWithAnotherValueOfItsParameter) {
    environment["TENON_MCA_barrier"] = "central";
    EXPECT_THAT(
        tenon(Words{"tune"} + priced("central,*) echo cost 500;; tree,8) echo cost 50;; tree,*) echo cost 200;;")),
        exits(0, says("B / A: 0.1,", "wrote tenon-tuned.conf: the search's winner is confirmed"),
              says("would hide the file's value")));
    EXPECT_THAT(settings_in("tenon-tuned.conf"), testing::ElementsAre("barrier = tree", "barrier_tree_radix = 8"));
    EXPECT_THAT(tenon(Words{"tune"} + priced("")), exits(2, "", one_line("tenon-tuned.conf exists")));
}

TEST_F(Tune, AVendorsComponentTakesPartAndOneThatFailsDoesNotWin) {
    const Words command = priced("vendor,*) echo cost 70;; tree,*) echo cost 1; exit 1;;");
    EXPECT_THAT(tenon(Words{"tune", "--write", "f", "--mca", "mca_component_path", built::modules} + command),
                exits(0, says("confirmed"), says("drops out: it exited with status 1")));
    EXPECT_THAT(settings_in("f"), testing::ElementsAre("barrier = vendor"));
    EXPECT_THAT(
        tenon(Words{"tune", "--write", "f", "--keep", "barrier", "--mca", "mca_component_path", built::modules} +
              command),
        exits(0, says("kept f", "nothing better"), _));
    EXPECT_THAT(settings_in("f"), testing::ElementsAre("barrier = vendor"));
}

TEST_F(Tune, AWinnerThatFreshTrialsDoNotConfirmIsNotWritten) {
    // The tree barrier is the cheaper one only in its first 11 trials, which cover the elimination rounds and the
    // paired trials. It then loses the trials that should confirm it.
    const Words command = priced("tree,*) echo >>count; [ $(wc -l <count) -gt 11 ] && echo cost 130 || echo cost 50;;");
    EXPECT_THAT(tenon(Words{"tune", "--write", "f", "--vary", "barrier=tree"} + command),
                exits(0, says("do not confirm"), says("barrier=tree")));
    EXPECT_THAT(settings_in("f"), testing::IsEmpty());
}

TEST_F(Tune, OnTheBuiltInBenchmarksItLeavesASlowBarrierAndWritesAValidFile) {
    const Words poor = {"--mca", "mca_component_path", built::modules, "--mca", "barrier", "slow"};
    EXPECT_THAT(
        tenon(Words{"tune", "--bench", "barrier", "--vary", "barrier=tree", "--budget", "10m", "--write", "f"} + poor),
        exits(0, says("confirmed"), _));
    EXPECT_THAT(tenon({"info", "--tune", "f", "--mca", "mca_strict", "1", "--get", "barrier"}), prints("tree\n"));
}

TEST_F(Tune, ItWritesARuleForWhatTheJobCalls) {
    const Words script = {
        "sh", "-c", R"("$@" && case $TENON_MCA_coll_rules in 'allreduce: ring'*) echo cost 1;; *) echo cost 9;; esac)",
        "sh"};
    EXPECT_THAT(
        tenon(Words{"tune", "--vary", "coll_rules", "--budget", "10m", "--write", "f", "--metric", "cost (.*)", "--"} +
              script + job(2) + Words{built::scenario, "iterate", "-", "1"}),
        exits(0, says("confirmed"), _));
    EXPECT_THAT(tenon({"info", "--tune", "f", "--which", "allreduce"}), prints(says("ring, by rule")));
}

TEST_F(Tune, TheDefaultsTakePartThoughTheyLeaveAPoorParameterIdle) {
    environment["TENON_MCA_barrier"] = "tree";
    environment["TENON_MCA_barrier_tree_radix"] = "64";
    // Only the first trial of the defaults runs a real job, which writes the run record. The others just print a cost.
    const Words script = {
        "sh", "-c", R"([ "$TENON_MCA_barrier" = tree ] && exec echo cost 9; [ -e ran ] || "$@" >ran; echo cost 1)",
        "sh"};
    EXPECT_THAT(tenon(Words{"tune", "--budget", "10m", "--write", "f", "--metric", "cost (.*)", "--"} + script +
                      job(2) + Words{built::scenario, "iterate", "-", "1"}),
                exits(0, says("confirmed"), says("the defaults: barrier=")));
}

TEST_F(Tune, WrongUsageIsRefusedBeforeAnyTrial) {
    scratch.write("start.conf", "barrier = tree");
    EXPECT_THAT(tenon({"tune", "--vary", "barier"}), exits(2, "", one_line("Did you mean 'barrier'?")));
    EXPECT_THAT(tenon({"tune", "--vary", "barrier_tree_radix=0"}), exits(2, "", one_line("'0'", "--vary")));
    EXPECT_THAT(tenon({"tune", "--vary", "trace_file"}), exits(2, "", one_line("needs its values")));
    EXPECT_THAT(tenon({"tune", "--bench", "alreduce"}), exits(2, "", one_line("'allreduce'")));
    EXPECT_THAT(tenon({"tune", "-n", "2", "true"}), exits(2, "", one_line("do not go with a command")));
    EXPECT_THAT(tenon({"tune", "--tune", "start.conf", "--write", "start.conf"}),
                exits(2, "", one_line("would replace")));
    EXPECT_THAT(tenon({"tune", "false"}), exits(1, "", one_line("the first run has no value", "status 1")));
}

}  // namespace
}  // namespace tenon::test
