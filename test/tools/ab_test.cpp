// `tenon ab`. The commands print their own cost, so that no test depends on the clock.
#include "test/support/command.hpp"

#include <nlohmann/json.hpp>

#include <csignal>

namespace tenon::test {
namespace {

using testing::_;
using testing::Not;

class Ab : public CommandTest {
protected:
    /// Returns a `tenon ab` command that compares the tree barrier (A, cost 100) with the central one (B, cost 80).
    /// Each trial runs `script` first.
    static Words contest(const Words& options, const std::string& script = "") {
        return Words{built::tenon, "ab", "--a", "barrier=tree", "--b", "barrier=central", "--metric", R"(cost (\S+))"} +
               options + Words{"--", "sh", "-c", script + R"(
                   echo $TENON_MCA_barrier >>trials; echo cost 1
                   [ $TENON_MCA_barrier = tree ] && echo cost 100 || echo cost 80 >&1)"};
    }

    [[nodiscard]] nlohmann::json json_of(const Words& command) const {
        return nlohmann::json::parse(run(command).output);
    }
    [[nodiscard]] std::size_t trials() const { return lines_of(read(scratch / "trials")).size(); }
};

TEST_F(Ab, ItStopsAtAVerdictAndWritesAFileThatSetsTheWinner) {
    const auto result = json_of(contest({"--json", "--write", "won.conf", "--log", "log"}));
    EXPECT_EQ(result["verdict"], "b");
    EXPECT_NEAR(result["ratio"].get<double>(), 0.8, 1e-9);
    EXPECT_TRUE(result["interval"][0] <= 0.8 && result["interval"][1] >= 0.8 && result["interval"][1] < 1)
        << result["interval"];
    EXPECT_LE(result["pairs"], 9);
    EXPECT_EQ(trials(), 2 * result["pairs"].get<std::size_t>() + 2);
    EXPECT_THAT(read(scratch / "won.conf"),
                says("# B / A: 0.8, from", "# verdict: b", "20% lower", "\nbarrier += central\n"));
    EXPECT_THAT(tenon({"info", "--tune", "won.conf", "--mca", "mca_strict", "1", "--get", "barrier"}),
                prints("central,*\n"));
    EXPECT_EQ(json_of(contest({"--json", "--higher-is-better"}))["verdict"], "a");
}

TEST_F(Ab, EqualSidesDoNotDifferTheirOrderIsRandomAndTooFewTrialsAreInconclusive) {
    EXPECT_THAT(run(contest({"--write", "won.conf", "--max-trials", "40", "--margin", "0"},
                            "echo $TENON_MCA_barrier >>trials; echo cost 5; exit")),
                exits(0, says("verdict: inconclusive", "in 40 pairs"), says("no winner")));
    const Words order = lines_of(read(scratch / "trials"));
    std::set<std::string> firsts;
    for (std::size_t index = 0; index < order.size(); index += 2) {
        EXPECT_NE(order[index], order.at(index + 1));
        firsts.insert(order[index]);
    }
    EXPECT_EQ(firsts.size(), 2);
    EXPECT_FALSE(std::filesystem::exists(scratch / "won.conf"));
    EXPECT_EQ(json_of(contest({"--json"}, "echo cost 5; exit"))["verdict"], "no_difference");
    EXPECT_THAT(run(contest({"--max-trials", "3"})),
                exits(0, says("inconclusive (a verdict takes at least 7 pairs)"), _));
}

TEST_F(Ab, ATrialThatFailsOrTimesOutIsShownAndNeverWins) {
    const std::string on_b = "[ $TENON_MCA_barrier = tree ] || ";
    EXPECT_THAT(
        run(contest({}, on_b + "{ echo cost 1; echo oops >&2; exit 3; }")),
        exits(1, says("verdict: a", "the other side fails", "status 3: oops"), says("a trial of side b has no value")));
    EXPECT_THAT(run(contest({"--timeout", "1s", "--max-trials", "1"}, on_b + "sleep 100")),
                exits(1, says("2 trials of B, it timed out"), _));
    EXPECT_THAT(run(contest({"--max-trials", "1"}, on_b + "{ echo cost nan; exit; }")),
                exits(1, says("'nan', which is not a number"), _));
    const auto b_fails_in = [&](const std::string& numbers) {
        scratch.write("count", "");
        return run(contest({"--max-trials", "60"},
                           on_b + "{ echo >>count; case $(wc -l <count) in " + numbers + ") exit 1; esac; }"));
    };
    EXPECT_THAT(b_fails_in("2|3"),
                exits(0, says("inconclusive (B is ahead where it works, but it fails more often)"), _));
    EXPECT_THAT(b_fails_in("1|3"), exits(0, says("warning: in 2 trials of B, it failed", "verdict: b"), _));
    EXPECT_THAT(run(contest({"--budget", "3s"}, on_b + "{ echo >>turns; [ $(wc -l <turns) -lt 3 ]; } || sleep 100")),
                exits(0, says("1 trial of B, it timed out"), _));
    EXPECT_THAT(run(contest({}, "exit 1")), exits(1, says("inconclusive"), says("both sides keep failing")));
    EXPECT_THAT(run(contest({"--budget", "0.3"}, "sleep 100")),
                exits(0, Not(says("timed out")), says("--budget is used up")));
}

TEST_F(Ab, ATieInTheUsualPairHidesNeitherOutliersNorFailures) {
    const std::string now_and_then =
        "[ $TENON_MCA_barrier = tree ] || { echo >>count; [ $(($(wc -l <count) % 6)) != 3 ] || ";
    EXPECT_THAT(run(contest({}, now_and_then + "{ echo cost 2000; exit; }; }; echo cost 100; exit")),
                exits(0, says("B ties the usual pair, but its mean"), _));
    scratch.write("count", "");
    EXPECT_THAT(run(contest({}, now_and_then + "exit 1; }; echo cost 100; exit")),
                exits(0, says("inconclusive (B is level where it works"), _));
}

TEST_F(Ab, NoFileLosesItsSettingsAndNoMetricHangs) {
    scratch.write("site.conf", "coll = ring\n");
    EXPECT_THAT(run(contest({"--tune", "site.conf", "--write", "site.conf"})), exits(2, "", one_line("would replace")));
    EXPECT_THAT(tenon({"ab", "--b", "barrier=tree", "--write", "site.conf", "--metric", R"((?:\w+\s*)+: (\S+)$)", "--",
                       "sh", "-c", R"(seq -s ' ' 900; printf 'a: 7\ra: 1%s\r\n' ${TENON_MCA_barrier:+0})"}),
                exits(0, says("B / A: 10,", "verdict: a"), says("the current settings win")));
    EXPECT_EQ(read(scratch / "site.conf"), "coll = ring\n");
}

TEST_F(Ab, BothSidesAreValidatedBeforeTheFirstTrial) {
    scratch.write("side.conf", "barrier = tree\nwhat\n");
    scratch.write("log", "precious");
    const std::vector<std::pair<Words, std::string>> faults = {{{"--b", "barier=tree"}, "Did you mean 'barrier'?"},
                                                               {{"--b", "coll=rnig,ring"}, "'rnig' is not installed"},
                                                               {{"--a", "barrier_tree_radix=0"}, "(--a)"},
                                                               {{"--a", "barrier"}, "neither NAME=VALUE nor @FILE"},
                                                               {{"--a", "@side.conf"}, "side.conf:2"},
                                                               {{"--a", "@none.conf"}, "none.conf"},
                                                               {{"--write", "no/such/file"}, "no/such/file"},
                                                               {{"--log", "log"}, "--resume"},
                                                               {{"--log", "new", "--report", "./new"}, "would be lost"},
                                                               {{"--resume", "log"}, "is no log"}};
    for (const auto& [options, message] : faults) EXPECT_THAT(run(contest(options)), exits(2, "", one_line(message)));
    EXPECT_THAT(tenon({"ab", "--metric", "(", "true"}), exits(2, "", one_line("no regular expression")));
    EXPECT_THAT(tenon({"ab", "--higher-is-better", "true"}), exits(2, "", one_line("needs --metric")));
    EXPECT_THAT(tenon({"ab", "no-such-program"}), exits(2, "", one_line("no-such-program")));
    EXPECT_EQ(trials(), 0);
    EXPECT_EQ(read(scratch / "log"), "precious");
}

TEST_F(Ab, ReceiptsShowASettingThatHadNoEffect) {
    const auto warnings_for = [&](const Words& sides, const Words& before = {}, const Words& options = {}) {
        return json_of(Words{built::tenon, "ab", "--json", "--max-trials", "1"} + sides + Words{"--"} + before +
                       job(2, options) + Words{built::scenario, "hello"})["warnings"]
            .dump();
    };
    scratch.write("b.conf", "barrier = tree\nbarrier_tree_radix = 2\n");
    EXPECT_EQ(warnings_for({"--a", "barrier=central", "coll=ring", "--b", "@b.conf"}), "[]");
    EXPECT_THAT(warnings_for({"--b", "barrier_tree_radix=2"}),
                says("of B, barrier_tree_radix=2 had no effect: its component was not selected"));
    EXPECT_THAT(warnings_for({"--a", "barrier=tree"}, {}, {"--mca", "barrier", "central"}),
                says("of A", "hidden by the value 'central' (command line)"));
    EXPECT_THAT(warnings_for({"--b", "barrier=tree"}, {"env", "-u", "TENON_MCA_barrier"}),
                says("did not reach the job"));
    EXPECT_THAT(warnings_for({"--b", "barrier=dissemination"}), says("both sides have selected the same components"));
    EXPECT_THAT(warnings_for({"--mca", "mca_component_path", built::modules, "--b", "barrier=vendor,tree",
                              "barrier_vendor_no_card_on=1"}),
                says("'vendor' was not selected, but tree"));
    EXPECT_THAT(warnings_for({}, {"true"}), says("no Tenon job left a receipt", "sbatch --wait"));
}

TEST_F(Ab, ChoosingTheMpiHasAnEffectOnlyUnderIt) {
    const Words contest = {built::tenon, "ab", "--json", "--max-trials", "1", "--b", "coll=^native", "--a"};
    const std::string guest = R"(
        [ $TENON_MCA_coll = native ] && chosen=native || chosen=direct
        setting='{"name":"coll","value":"'$TENON_MCA_coll'","source":"environment","state":"applied"}'
        echo '{"selected":{"coll":["'$chosen'"]},"settings":['$setting']}' >$TENON_MCA_usage_receipt_directory/receipt.1)";
    EXPECT_EQ(json_of(contest + Words{"coll=native", "--", "sh", "-c", guest})["warnings"].dump(), "[]");
    EXPECT_THAT(
        json_of(contest + Words{"coll=native,direct", "--"} + job(2) + Words{built::scenario, "hello"})["warnings"]
            .dump(),
        says("'native' was not selected, but direct"));
}

TEST_F(Ab, AnInterruptedRunGoesOnFromItsLogAndNoOtherComparisonDoes) {
    Process first = start(
        contest({"--log", "log"}, "[ -e go ] || [ $(cat trials | wc -l) != 7 ] || { echo $$ >stuck; sleep 100; }"));
    ASSERT_TRUE(eventually([&] { return read(scratch / "stuck").ends_with('\n'); }));
    EXPECT_THAT(tenon({"ab", "--resume", "log"}), exits(2, "", one_line("another `tenon ab`")));
    ::kill(first.id(), SIGINT);
    EXPECT_THAT(first.finish(), exits(130, "", says("tenon ab --resume log")));
    EXPECT_TRUE(has_ended(std::stoi(read(scratch / "stuck"))));

    scratch.write("go", "");
    scratch.write("log", read(scratch / "log") + R"({"run":"cut of)");
    EXPECT_THAT(tenon({"ab", "--resume", "log", "--a", "barrier=dissemination"}),
                exits(2, "", says("give only --resume")));
    EXPECT_THAT(tenon({"ab", "--resume", "log", "--mca", "coll", "ring"}),
                exits(2, "", says("with no setting beneath both sides")));
    const Result rest = tenon({"ab", "--resume", "log", "--json"});
    EXPECT_THAT(rest.errors, says("log:9 is cut off"));
    const auto result = nlohmann::json::parse(rest.output);
    EXPECT_EQ(result["verdict"], "b");
    EXPECT_EQ(trials(), 2 * result["pairs"].get<std::size_t>() + 5);  // two warm-ups, and half a pair

    const std::size_t before = trials();
    EXPECT_THAT(tenon({"ab", "--resume", "log"}), exits(0, says("verdict: b"), _));
    EXPECT_EQ(trials(), before);
    for (const auto& entry : std::filesystem::directory_iterator(scratch.path()))
        EXPECT_THAT(entry.path().native(), Not(says("receipts")));
}

TEST_F(Ab, ACommandThatTheLogCannotHoldExactlyIsNotResumedAsAnother) {
    const Words command = {"--", "sh", "-c", "echo >>\"$0\"", "caf\xe9"};
    EXPECT_EQ(tenon(Words{"ab", "--log", "log", "--max-trials", "1"} + command).status, 0);
    EXPECT_THAT(tenon({"ab", "--resume", "log"}), exits(2, "", one_line("cannot be resumed", "UTF-8")));
    EXPECT_TRUE(std::filesystem::exists(scratch / "caf\xe9"));
    EXPECT_FALSE(std::filesystem::exists(scratch / "caf\xef\xbf\xbd"));
    EXPECT_EQ(tenon({"ab", "--from", "log"}).status, 0);
}

TEST_F(Ab, LogsOfTheFirstFormatPoolWhicheverSideIsWhichAndEachCountsOnce) {
    const auto log_of = [&](const std::string& name, const char* sides, double a, double b) {
        std::string text = R"({"format":1,"kind":"blocks","run":")" + name + R"(",)" + sides +
                           R"(,"command":["app"],"more":1})" + "\r\n";
        for (int pair = 1; pair <= 5; ++pair) {
            for (const auto& [side, value] : {std::pair("a", a), {"b", b}})
                text +=
                    nlohmann::json{{"run", name}, {"pair", pair}, {"side", side}, {"status", "ok"}, {"value", value}}
                        .dump() +
                    '\n';
        }
        return scratch.write(name, text);
    };
    log_of("one", R"("a":{},"b":{"barrier":"tree"})", 2, 1);
    log_of("two", R"("a":{"barrier":"tree"},"b":{})", 10, 20);
    log_of("other", R"("a":{},"b":{"barrier":"central"})", 2, 1);
    EXPECT_THAT(tenon({"ab", "--from", "one", "one", "./one"}), prints(says("in 5 pairs", "inconclusive")));
    EXPECT_THAT(tenon({"ab", "--from", "one", "two", "--write", "won.conf"}),
                prints(says("B / A: 0.5,", "in 10 pairs", "verdict: b")));
    EXPECT_THAT(read(scratch / "won.conf"), says("\n[program=app]\nbarrier += tree\n"));
    EXPECT_THAT(tenon({"ab", "--from", "one", "other"}),
                prints(says("B: barrier=tree", "B: barrier=central", "of 2 groups")));
    scratch.write("later", R"({"format":2})");
    EXPECT_THAT(tenon({"ab", "--from", "later"}), exits(2, "", one_line("format 2", "reads 1")));
    scratch.write("deep", std::string(200'000, '['));
    EXPECT_THAT(tenon({"ab", "--from", "deep"}), exits(2, "", one_line("is no log")));
}

TEST_F(Ab, TextStaysTextInThePageAndInTheFile) {
    const std::string text = "</title><script>alert('&')</script> # \"";
    const Result result =
        run(contest({"--b", "launch_env_include=" + text.substr(0, 36), "--report", "page.html", "--write", "won.conf"},
                    "# " + text + "\nmca_verbose=1\n"));
    EXPECT_THAT(result, exits(0, says("verdict: b"), _));
    const std::string page = read(scratch / "page.html");
    EXPECT_THAT(page, says("<svg", "<polygon", "&#60;/title&#62;&#60;script&#62;alert(&#39;&#38;"));
    EXPECT_THAT(page, Not(testing::AnyOf(says("<script"), says("http"), says("nan"), says("inf"))));
    EXPECT_THAT(tenon({"info", "--check", "won.conf"}), prints(testing::ResultOf(lines_of, testing::SizeIs(2))));
}

}  // namespace
}  // namespace tenon::test
