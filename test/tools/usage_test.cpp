#include "test/support/command.hpp"

#include <sys/stat.h>
#include <nlohmann/json.hpp>

#include <filesystem>
#include <map>

namespace tenon::test {
namespace {

using nlohmann::json;
using testing::_;
using testing::Not;

class Usage : public CommandTest {
protected:
    /// A job of an hour on 8 cores, which spends a quarter of it in one allreduce.
    static json record_of(const std::string& program) {
        json record = json::parse(R"({"format":1,"ranks":4,"nodes":2,"cores":8,"seconds":3600,"time":1800000000,
            "selected":{"coll":["doubling"]},"settings":[],"fallbacks":[],
            "operations":[{"operation":"allreduce","framework":"coll","component":"doubling","min_bytes":1025,
                           "max_bytes":4096,"calls":1000,"bytes":4096000,"seconds":3600}]})");
        record["job"] = {{"program", program}, {"partition", ""}, {"ranks", 4}, {"nodes", 2}, {"mpi", false}};
        return record;
    }

    void add(const json& record) { add_text(record.dump()); }
    void add_text(const std::string& text) { scratch.write("records/receipt." + std::to_string(++files_), text); }

    [[nodiscard]] json report(const Words& options = {}) const {
        const Result result = tenon(Words{"usage", "records", "--json"} + options);
        EXPECT_THAT(result, prints(_));
        return json::parse(result.output);
    }

    /// One column of a section, by the text in another.
    static std::map<std::string, double> column(const json& rows, const char* name, const char* figure) {
        std::map<std::string, double> figures;
        for (const json& row : rows) figures[row.at(name).get<std::string>()] += row.at(figure).get<double>();
        return figures;
    }

    using Figures = std::map<std::string, double>;

    const std::string records = scratch.folder("records");
    const Words recording = {"--mca", "usage_receipt_directory", records};

private:
    int files_ = 0;
};

TEST_F(Usage, RecordsAddUpToCoreHours) {
    add(record_of("lmp"));
    json other = record_of("lmp");
    other["operations"].push_back(json::parse(
        R"({"operation":"barrier","framework":"barrier","component":"tree","calls":5,"bytes":0,"seconds":1800})"));
    other["fallbacks"] = json::parse(R"([{"message":"no card","count":3}])");
    other["experiment"] = {{"state", "took_part"}, {"reason", ""}};
    add(other);
    for (const char* reason : {"own settings: coll", "own settings: barrier: x", "no log"}) {
        json left = record_of("wrf");
        left["operations"] = json::array();
        left["left_to_mpi"] = json::parse(R"([{"operation":"gatherv","reason":"no team","calls":7,"seconds":900}])");
        left["experiment"] = {{"state", "stood_aside"}, {"reason", reason}};
        add(left);
    }
    const json all = report({records + "/.", records + "/receipt.1"});  // which name the same files again
    EXPECT_EQ(all["totals"]["core_hours"], 40);
    EXPECT_EQ(all["totals"]["communication"], 6.5);
    EXPECT_EQ(all["totals"]["took_part"], 1);
    EXPECT_EQ(column(all["programs"], "program", "communication"), (Figures{{"lmp", 5}, {"wrf", 1.5}}));
    EXPECT_EQ(column(all["operations"], "operation", "calls"),
              (Figures{{"allreduce", 2000}, {"barrier", 5}, {"gatherv", 21}}));
    EXPECT_EQ(column(all["sizes"], "size", "communication"), (Figures{{"1K..4K", 4}, {"no size", 2.5}}));
    EXPECT_EQ(column(all["components"], "component", "jobs"),
              (Figures{{"coll doubling", 2}, {"barrier tree", 1}, {"the MPI", 3}}));
    EXPECT_EQ(column(all["fallbacks"], "message", "count"), (Figures{{"no card", 3}}));
    EXPECT_EQ(column(all["stood_aside"], "cause", "jobs"), (Figures{{"own settings", 2}, {"no log", 1}}));
    EXPECT_EQ(column(all["experiments"], "operation", "communication"), (Figures{{"allreduce", 4}, {"barrier", 1}}));
    EXPECT_THAT(tenon({"usage", "records"}), prints(says("5 jobs used 40 core-hours", "6.5", "2027-01-15", "31.2%")));
    EXPECT_THAT(tenon({"usage", "records", "--csv"}),
                prints(says("table,program,", "\nprograms,lmp,,,,,,,,,2,16.0,5.0,")));
}

TEST_F(Usage, TheSuggestedComponentIsAnotherThatCanRunAndAJobAcceptsTheLine) {
    json record = record_of("my app]");
    record["nodes"] = 1;
    add(record);
    const json first = report({"--mca", "coll", "^direct"})["experiments"][0];
    EXPECT_EQ(first["section"], R"([program=my\ app\] ranks=4 nodes=1 mpi=no])");
    EXPECT_EQ(first["setting"], "experiment_b = coll_rules='allreduce bytes>1K bytes<=4K: ring'");
    scratch.write("try.conf", first["setting"].get<std::string>() + "\nexperiment_log = log\n");
    EXPECT_THAT(scenario(2, {"iterate", "-", "10"}, {"--tune", "try.conf"}), exits(0, says("right"), _));

    const Words only_mpi_is_left = {"--mca", "coll", "doubling,native"};
    EXPECT_EQ(report(only_mpi_is_left)["experiments"][0]["setting"], nullptr);
    record["job"]["mpi"] = true;
    record["cores"] = 16;
    add(record);
    EXPECT_THAT(report(only_mpi_is_left)["experiments"][0]["setting"].dump(), says(": native'"));
}

TEST_F(Usage, NoFileSpoilsTheResult) {
    const std::string good = record_of("good").dump();
    add_text(good);
    const json before = report();
    for (const std::string& text :
         Words{"", "[]", "null", "{}", good.substr(0, 90), good + "x", std::string("\0\xff", 2),
               std::string(400'000, '['), R"({"format":1,"ranks":1,"seconds":1e999})"})
        add_text(text);
    const auto add_with = [&](const char* pointer, const json& value) {
        json record = record_of("bad");
        record[json::json_pointer(pointer)] = value;
        add(record);
    };
    for (const char* pointer :
         {"/ranks", "/operations", "/operations/0", "/operations/0/calls", "/job", "/selected/coll"})
        add_with(pointer, "text");
    for (const char* pointer :
         {"/ranks", "/nodes", "/cores", "/seconds", "/operations/0/seconds", "/operations/0/bytes"}) {
        add_with(pointer, -1);
        add_with(pointer, 1e30);
    }
    add_with("/operations/0/seconds", 4 * 3700);
    add_with("/format", 2);
    add_with("/padding", std::string(600'000, ' '));
    ASSERT_EQ(::mkfifo((records + "/fifo").c_str(), 0666), 0);
    std::filesystem::create_symlink("receipt.1", records + "/link");
    scratch.folder("records/folder");
    scratch.write("records/.tenon-draft", good);

    json after = report();
    EXPECT_EQ(column(after["skipped"], "cause", "count"), (Figures{{"damaged", 15},
                                                                   {"impossible figures", 13},
                                                                   {"a newer format", 1},
                                                                   {"too large", 1},
                                                                   {"not a regular file", 3}}));
    after["skipped"] = json::array();
    EXPECT_EQ(after, before);
}

TEST_F(Usage, AFileThatMayNotBeReadIsSkippedAndSuchAFolderIsAnError) {
    const Words powerless = {"setpriv", "--bounding-set=-dac_override,-dac_read_search"};
    const Words prefix = ::geteuid() == 0 ? powerless : Words{"env"};
    if (run(prefix + Words{"true"}).status != 0) GTEST_SKIP() << "root cannot give up its rights here";
    add(record_of("secret"));
    ::chmod((records + "/receipt.1").c_str(), 0);
    EXPECT_THAT(run(prefix + Words{built::tenon, "usage", records}), prints(says("unreadable", "receipt.1")));
    ::chmod(records.c_str(), 0333);
    EXPECT_THAT(run(prefix + Words{built::tenon, "usage", records}), exits(1, "", one_line("cannot list", "owner")));
    ::chmod(records.c_str(), 0700);
}

TEST_F(Usage, ManyNamesMakeFewRowsAndCrowdOutNoHeavyOne) {
    json light = record_of("");
    light["operations"][0]["seconds"] = 225;
    for (int index = 0; index < 4100; ++index) {
        light["job"]["program"] = std::to_string(index);
        add(index % 1000 == 0 ? record_of("heavy") : light);
    }
    const json programs = report()["programs"];
    EXPECT_LE(programs.size(), 4000);
    EXPECT_EQ(programs.front()["program"], "heavy");
    EXPECT_EQ(programs.front()["communication"], 10);
    EXPECT_EQ(programs.back()["program"], "(others)");
    EXPECT_EQ(programs.back()["jobs"].get<std::size_t>() + 5 + programs.size() - 2, 4100);
}

TEST_F(Usage, TextStaysTextInEveryFormat) {
    const std::string text = "=1,\"</title><script>\033[2J\n[x]";
    json record = record_of(text);
    record["operations"][0]["component"] = text;
    record["fallbacks"] = {{{"message", text}, {"count", 1}}};
    record["experiment"] = {{"state", "stood_aside"}, {"reason", text}};
    add(record);
    add(record_of("<script>"));
    scratch.write("records/<script>\033", "");
    EXPECT_EQ(column(report()["programs"], "program", "jobs"), (Figures{{text, 1}, {"<script>", 1}}));
    const auto is_harmless = Not(testing::AnyOf(says("\033"), says("\n[x]")));
    EXPECT_THAT(tenon({"usage", "records", "--report", "page.html"}),
                prints(testing::AllOf(is_harmless, says(R"(\x1b[2J\x0a[x])", "No suggestion"))));
    EXPECT_THAT(tenon({"usage", "records", "--csv"}), prints(testing::AllOf(is_harmless, says(R"(,"'=1,""</title>)"))));
    const std::string page = read(scratch / "page.html");
    EXPECT_THAT(page, testing::AllOf(is_harmless, says("<svg", "<rect", "&#60;/title&#62;&#60;script&#62;")));
    EXPECT_THAT(page, Not(testing::AnyOf(says("<script"), says("http"), says("nan"))));
}

TEST_F(Usage, ReceiptsAndSummariesOfEarlierVersionsAreRead) {
    add_text(R"({"format":1,"ranks":2,"nodes":1,"seconds":1800,"selected":{"barrier":["central"]},"settings":[)"
             R"({"name":"barrier","value":"central","source":"environment","origin":"environment","state":"applied",)"
             R"("shadowed_by":""}]})");
    add_text(
        R"({"format":1,"ranks":4,"seconds":3600,"operations":[)"
        R"({"operation":"send","framework":"transport","component":"shm","calls":50,"bytes":2144,"seconds":900},)"
        R"({"operation":"barrier","framework":"barrier","component":"hierarchical","calls":8,"bytes":0,"seconds":10800},)"
        R"({"operation":"barrier","framework":"barrier","component":"central","calls":8,"bytes":0,"seconds":7200},)"
        R"({"operation":"reduce","framework":"coll","component":"ring","calls":4,"bytes":32,"seconds":1800}],)"
        R"("fallbacks":[{"message":"no card","count":2}],)"
        R"("rcache":{"hit_rate":0.75,"hits":3,"misses":1,"evictions":0,"invalidations":0}})");
    const json all = report();
    EXPECT_EQ(all["skipped"], json::array());
    EXPECT_EQ(all["totals"]["core_hours"], 5);
    EXPECT_EQ(all["totals"]["share"], 3.5 / 4);
    EXPECT_EQ(all["totals"]["unmeasured_jobs"], 1);
    EXPECT_EQ(all["totals"]["rcache_hits"], 3);
    EXPECT_EQ(column(all["components"], "component", "communication"),
              (Figures{{"barrier hierarchical", 3}, {"coll ring", 0.5}}));
    EXPECT_EQ(column(all["details"], "component", "calls"), (Figures{{"transport shm", 50}, {"barrier central", 8}}));
    EXPECT_EQ(column(all["selected"], "component", "jobs"), (Figures{{"barrier central", 1}}));
    EXPECT_EQ(column(all["fallbacks"], "message", "count"), (Figures{{"no card", 2}}));
}

TEST_F(Usage, WrongUseIsNamedAndAnEmptyFolderIsNone) {
    EXPECT_THAT(tenon({"usage"}), exits(2, "", one_line("FOLDER")));
    EXPECT_THAT(tenon({"usage", "absent"}), exits(2, "", one_line("'absent'", "No such file")));
    EXPECT_THAT(tenon({"usage", "records", "--json", "--csv"}), exits(2, "", one_line("--json", "--csv")));
    EXPECT_THAT(tenon({"usage", "records", "--report", "no/page.html"}), exits(2, "", one_line("'no/page.html'")));
    EXPECT_THAT(tenon({"usage", "records", "--report", "page.html"}), prints(one_line("No job")));
}

TEST_F(Usage, AJobRecordsEachCallOnceAndItsSummaryAgrees) {
    const Words settings = {"--mca",
                            "barrier",
                            "hierarchical",
                            "--mca",
                            "barrier_hierarchical_largest_group",
                            "2",
                            "--mca",
                            "coll",
                            "ring",
                            "--mca",
                            "usage_summary",
                            "json",
                            "--mca",
                            "usage_file",
                            "summary"};
    ASSERT_THAT(scenario(4, {"iterate", "-", "10"}, recording + settings), exits(0, _, _));
    const json all = report();
    EXPECT_EQ(column(all["operations"], "operation", "calls"), (Figures{{"barrier", 4 * 20}, {"allreduce", 4 * 20}}));
    EXPECT_EQ(column(all["sizes"], "size", "bytes"), (Figures{{"no size", 0},
                                                              {"0..64", 4 * (10 * sizeof(int) + 8 * 3 * sizeof(long))},
                                                              {"16K..64K", 4 * 2 * 5000 * sizeof(long)}}));
    EXPECT_GT(column(all["components"], "component", "communication")["barrier hierarchical"], 0);
    const json summary = json::parse(tenon({"usage", "summary", "--json"}).output);
    EXPECT_EQ(summary["totals"]["bytes"], all["totals"]["bytes"]);
    EXPECT_GT(column(summary["details"], "operation", "calls")["barrier"], 0);
}

TEST_F(Usage, RankZeroDecidesWhetherAJobIsRecorded) {
    for (const std::string rank : {"1", "0"}) {
        const std::string script =
            "[ $PMIX_RANK != " + rank + " ] || export TENON_MCA_usage_receipt_directory=records; exec \"$@\"";
        EXPECT_THAT(run(shell_job(4, script) + Words{"sh", built::scenario, "iterate", "-", "10"}), prints(_));
        EXPECT_EQ(report()["totals"]["calls"], rank == "0" ? 4 * 40 : 0);
    }
}

TEST_F(Usage, AJobWhoseWorldTeamHasFailedEndsAsItWouldUnrecorded) {
    EXPECT_THAT(scenario(3, {"catch-at-last"}, recording), exits(0, says("the ranks disagree"), ""));
    EXPECT_THAT(scenario(3, {"break-world"}, recording), exits(1, _, Not(says("cannot go on"))));
    EXPECT_EQ(report()["totals"]["unmeasured_jobs"], 2);
}

TEST_F(Usage, OnlyInTheSitesFolderIsARecordReadableDespiteTheUmask) {
    const auto mode_after = [&](const Words& options) {
        EXPECT_THAT(in_shell("umask 077; \"$@\"", job(1, options) + Words{built::scenario, "hello"}), prints(_));
        return run({"sh", "-c", "stat -c %a records/*; rm records/*"}).output;
    };
    EXPECT_EQ(mode_after(recording), "600\n");
    scratch.write("site/mca-params.conf", "usage_receipt_directory = " + records);
    environment["TENON_SITE_DIR"] = scratch / "site";
    EXPECT_EQ(mode_after({}), "644\n");
}

TEST_F(Usage, AFolderThatCannotBeWrittenFailsNoJobAndBothersOnlyAUserWhoNamedIt) {
    environment["TENON_SITE_DIR"] = scratch / "site";
    scratch.write("site/mca-params.conf", "usage_receipt_directory = " + scratch / "absent");
    EXPECT_THAT(scenario(2, {"hello"}), prints(_));
    EXPECT_THAT(scenario(2, {"hello"}, {"--mca", "usage_receipt_directory", "absent"}),
                exits(0, _, one_line("no receipt", "No such file")));
    EXPECT_THAT(scenario(2, {"forbid-files"}, recording), exits(0, "", one_line("no receipt", "File too large")));
    EXPECT_TRUE(std::filesystem::is_empty(records));
}

}  // namespace
}  // namespace tenon::test
