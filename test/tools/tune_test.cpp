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

    /// Returns the arguments for a command that leaves the receipt and the usage summary of a job on `nodes` nodes.
    /// `summary` holds the summary's lists. `costs` holds the arms of a `case` on "BARRIER/RULES/TEAM_CALLS". The file
    /// `trials` gets the settings of each run.
    static Words recorded(int nodes, const std::string& summary, const std::string& costs) {
        const std::string script = R"sh(
            chosen() { echo "$2" | sed -n "s/.*\"$1\",\"component\":\"\([a-z]*\).*/\1/p"; }
            [ -z "$TENON_MCA_usage_file" ] || echo "{$1,\"rcache\":{\"hits\":0}}" >"$TENON_MCA_usage_file"
            settings=$(env | grep -v ^TENON_MCA_usage_ | sed -n 's/^TENON_MCA_//p' | tee -a trials |
                sed 's/\([^=]*\)=\(.*\)/{"name":"\1","value":"\2","source":"environment","state":"applied"}/' | paste -sd,)
            printf '{"ranks":4,"nodes":%s,"selected":{"barrier":["%s"],"coll":["%s"]},"settings":[%s]}' \
                "$0" "${TENON_MCA_barrier:-$(chosen barrier "$1")}" "$(chosen coll "$1")" "$settings" >"$TENON_MCA_usage_receipt_directory/receipt.1"
            case $TENON_MCA_barrier/$TENON_MCA_coll_rules/$TENON_MCA_mpi_team_calls in )sh" +
                                   costs + " *) echo cost 100;; esac";
        return {"tune",      "--budget", "10m", "--write", "f",    "--metric",
                "cost (.*)", "--",       "sh",  "-c",      script, std::to_string(nodes),
                summary};
    }

    /// A row of a usage summary, for ten calls.
    static std::string row(const std::string& operation, const std::string& component, int bytes) {
        return R"({"operation":")" + operation + R"(","framework":")" + (operation == "barrier" ? "barrier" : "coll") +
               R"(","component":")" + component + R"(","calls":10,"seconds":1,"bytes":)" + std::to_string(10 * bytes) +
               '}';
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
    EXPECT_THAT(settings_in("tenon-tuned.conf"), testing::ElementsAre("barrier += tree", "barrier_tree_radix = 8"));
    EXPECT_THAT(tenon(Words{"tune"} + priced("")), exits(2, "", one_line("tenon-tuned.conf exists")));
}

TEST_F(Tune, AVendorsComponentTakesPartAndOneThatFailsDoesNotWin) {
    const Words command = priced("vendor,*) echo cost 70;; tree,*) echo cost 1; exit 1;;");
    EXPECT_THAT(tenon(Words{"tune", "--write", "f", "--mca", "mca_component_path", built::modules} + command),
                exits(0, says("confirmed"), says("drops out: it exited with status 1")));
    EXPECT_THAT(settings_in("f"), testing::ElementsAre("barrier += vendor"));
    EXPECT_THAT(
        tenon(Words{"tune", "--write", "f", "--keep", "barrier", "--mca", "mca_component_path", built::modules} +
              command),
        exits(0, says("kept f", "nothing better"), _));
    EXPECT_THAT(settings_in("f"), testing::ElementsAre("barrier += vendor"));
}

TEST_F(Tune, AComponentThatIsExcludedIsNotTried) {
    environment["TENON_MCA_barrier"] = "^tree";
    EXPECT_THAT(tenon(Words{"tune", "--write", "f", "--vary", "barrier"} + priced("tree,*) echo cost 1;;")),
                exits(0, says("nothing better"), _));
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
    EXPECT_THAT(tenon({"info", "--tune", "f", "--mca", "mca_strict", "1", "--get", "barrier", "-n", "2"}),
                prints("tree,*\n"));
    EXPECT_THAT(tenon({"info", "--tune", "f", "--get", "barrier", "-n", "3"}), prints("\n"));
}

TEST_F(Tune, ItWritesARuleForWhatTheJobCalls) {
    const Words script = {
        "sh", "-c", R"("$@" && case $TENON_MCA_coll_rules in 'allreduce: ring'*) echo cost 1;; *) echo cost 9;; esac)",
        "sh"};
    EXPECT_THAT(
        tenon(Words{"tune", "--vary", "coll_rules", "--budget", "10m", "--write", "f", "--metric", "cost (.*)", "--"} +
              script + job(2) + Words{built::scenario, "iterate", "-", "1"}),
        exits(0, says("confirmed"), _));
    EXPECT_THAT(tenon({"info", "--tune", "f", "--which", "allreduce", "--program", "scenario"}),
                prints(says("ring, by rule")));
}

TEST_F(Tune, ItAddsToTheSitesRulesAndDropsNone) {
    environment["TENON_SITE_DIR"] = scratch.folder("site");
    scratch.write("site/mca-params.conf", "coll_rules = allreduce: ring; broadcast: doubling");
    // Only the first trial runs a real job, which shows what it calls.
    const std::string script = R"([ -e ran ] || "$@" >ran
        "$0" info --which broadcast | grep -q doubling || echo >dropped
        "$0" info --which allreduce | grep -q ': ring' && echo cost 9 || echo cost 1)";
    EXPECT_THAT(tenon(Words{"tune", "--keep", "barrier", "--budget", "10m", "--write", "f", "--metric", "cost (.*)",
                            "--", "sh", "-c", script, built::tenon} +
                      job(2) + Words{built::scenario, "barriers", "1"}),
                exits(0, says("confirmed"), _));
    EXPECT_FALSE(std::filesystem::exists(scratch / "dropped"));
    EXPECT_THAT(settings_in("f"), testing::ElementsAre(testing::MatchesRegex("coll_rules \\+= allreduce: [a-z]+")));
    EXPECT_THAT(tenon({"info", "--tune", "f", "--which", "broadcast"}), prints(says("doubling, by rule")));
}

TEST_F(Tune, UnderAnMpiItGivesTheMpiTheCallsThatItWins) {
    const std::string summary = R"("left_to_mpi":[],"operations":[)" + row("barrier", "dissemination", 0) + ',' +
                                row("allreduce", "direct", 65536) + ']';
    EXPECT_THAT(tenon(recorded(1, summary,
                               "native/'allreduce bytes>=16384: native'/) echo cost 20;; native//) echo cost 50;;")),
                exits(0, says("confirmed"), says("all collectives: no change")));
    EXPECT_THAT(settings_in("f"), testing::ElementsAre("barrier += native", says("allreduce bytes>=16384: native")));
    EXPECT_THAT(lines_of(read(scratch / "trials")),
                testing::Each(testing::AnyOf(says("barrier"), says("coll_"), says("transport_"))));
}

TEST_F(Tune, UnderAnMpiItGivesTenonCallsThatOnlyTheMpiHasTaken) {
    const std::string summary = R"("operations":[)" + row("allreduce", "native", 8) + R"x(],"left_to_mpi":[
        {"operation":"allreduce","reason":"Tenon is not known to win","calls":10},
        {"operation":"gatherv","reason":"Tenon is not known to win","calls":10},
        {"operation":"alltoallw","reason":"the communicator has not earned a team yet (mpi_team_calls)","calls":10}])x";
    EXPECT_THAT(
        tenon(recorded(2, summary,
                       "/'allreduce: ring'/) echo cost 70;; /'gather: doubling; allreduce: ring'/) echo cost 50;;"
                       "/'gather: doubling; allreduce: ring'/32) echo cost 30;;")),
        exits(0, says("confirmed"), _));
    EXPECT_THAT(settings_in("f"),
                testing::ElementsAre(says("gather: doubling; allreduce: ring"), "mpi_team_calls = 32"));
}

TEST_F(Tune, WithoutAnMpiNoTrialGoesToWhatNeedsOne) {
    const std::string summary =
        R"("operations":[)" + row("barrier", "dissemination", 0) + ',' + row("allreduce", "direct", 8) + ']';
    EXPECT_THAT(tenon(recorded(2, summary, "*native*) echo cost 1;;")), exits(0, says("nothing better"), _));
    const std::string trials = read(scratch / "trials");
    EXPECT_THAT(trials, says("transport=shm", "barrier=tree", "allreduce: ring"));
    EXPECT_THAT(trials, Not(testing::AnyOf(says("native"), says("mpi_team_calls"))));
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
