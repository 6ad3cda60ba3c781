#include "test/support/command.hpp"

#include <nlohmann/json.hpp>

namespace tenon::test {
namespace {

using Json = nlohmann::json;
using Info = CommandTest;

Json named(const Json& list, const std::string& name) {
    const auto found = std::find_if(list.begin(), list.end(), [&](const Json& item) { return item["name"] == name; });
    return found == list.end() ? Json() : *found;
}

TEST_F(Info, ListsComponentsTheirOptionalEntriesAndWhatWasRejected) {
    EXPECT_THAT(tenon({"info", "--mca", "mca_component_path", built::modules + ":" + built::broken_modules}).output,
                says("shm " PACKAGE_VERSION, "put, get, atomic, flush", "newer 7.1 (ABI 1.9)", "defaults: cancel, wait",
                     "tenon_barrier_no_test.so: its table"));
}

TEST_F(Info, AModuleThatIsNamedLikeALibraryIsSkippedWithAdvice) {
    scratch.write("libtenon_barrier_acme.so", "");
    EXPECT_THAT(tenon({"info", "--mca", "mca_component_path", scratch.path()}),
                exits(0, says("libtenon_barrier_acme.so: a module's name has no 'lib'"),
                      one_line("skipping", "Rename it to tenon_barrier_acme.so")));
}

TEST_F(Info, ItsModesExcludeEachOther) {
    const std::vector<Words> modes = {
        {"--params"},           {"--get", "barrier"},   {"--names"}, {"--values", "barrier"},
        {"--which", "barrier"}, {"--check", "any.conf"}};
    for (auto first = modes.begin(); first != modes.end(); ++first) {
        for (auto second = first + 1; second != modes.end(); ++second)
            EXPECT_THAT(tenon(Words{"info"} + *first + *second),
                        exits(2, "", one_line("excludes", first->front(), second->front())));
    }
}

TEST_F(Info, GetPrintsOneBareValue) {
    EXPECT_THAT(tenon({"info", "--mca", "mailbox_window", "1.5M", "--get", "mailbox_window"}), prints("1572864\n"));
    EXPECT_THAT(tenon({"info", "--mca", "mca_explain", "Enabled", "--get", "mca_explain"}), prints("true\n"));
    EXPECT_THAT(tenon({"info", "--mca", "startup_timeout", "2m", "--get", "startup_timeout"}), prints("120s\n"));
    EXPECT_THAT(tenon({"info", "--mca", "barrier", "", "--get", "barrier"}), prints("\n"));
    EXPECT_THAT(tenon({"info", "--get", "barier"}), exits(2, "", one_line("Did you mean 'barrier'?")));
}

TEST_F(Info, JsonTellsAppliedInactiveAndUnknownApartAndKeepsAnyText) {
    environment["TENON_MCA_barrier"] = "dissemination";
    const Result result = tenon({"info", "--json", "--mca", "barrier", "central", "--mca",
                                 "barrier_dissemination_radix", "3", "--mca", "transport_card_tls", "\"a\\\n", "--mca",
                                 "mca_optional_components", "transport_card", "--mca", "oops", "\xff"});
    const Json report = Json::parse(result.output);
    const Json barrier = named(report["parameters"], "barrier");
    EXPECT_EQ(barrier["value"], "central");
    EXPECT_EQ(barrier["state"], "applied");
    EXPECT_EQ(barrier["source"], "command_line");
    EXPECT_EQ(barrier["shadowed"][0]["origin"], "environment");
    EXPECT_EQ(named(report["parameters"], "barrier_dissemination_radix")["state"], "inactive");
    EXPECT_EQ(named(report["inactive"], "transport_card_tls")["value"], "\"a\\\n");
    EXPECT_EQ(report["unknown"][0]["name"], "oops");
    EXPECT_EQ(named(named(report["frameworks"], "barrier")["components"], "dissemination")["allowed"], false);
}

TEST_F(Info, TheReferenceInTheDocsHasEveryParameterAsDeclared) {
    for (const char* network : {"ofi", "ucx"}) {
        if (!std::filesystem::exists(built::components + "/tenon_transport_" + network + ".so"))
            GTEST_SKIP() << network << " is not built";
    }
    const std::string reference = read(TENON_SOURCE_DIR "/docs/parameters.md");
    const Json report = Json::parse(tenon({"info", "--json"}).output);
    std::string table;
    for (const Json& parameter : report["parameters"]) {
        const auto text = [&](const char* key) { return parameter[key].get<std::string>(); };
        const std::string range = text("range").empty() ? "" : ", " + text("range");
        const std::string usual = parameter["default"].is_null() ? "unset" : text("default");
        table.append("| `").append(text("name")).append(parameter["uniform"].get<bool>() ? "` = | " : "` | ");
        table.append(text("type"))
            .append(range)
            .append(" | ")
            .append(usual)
            .append(" | ")
            .append(text("help"))
            .append(" |\n");
    }
    EXPECT_TRUE(reference.ends_with("|---|\n" + table)) << "docs/parameters.md should end with:\n" << table;
}

TEST_F(Info, WhichSaysWhatRunsAndByWhichRule) {
    environment["TENON_MCA_coll_rules"] = "allreduce bytes<=4K: doubling; barrier nodes>1: tree";
    EXPECT_THAT(
        tenon({"info", "--which", "allreduce"}),
        prints("for 2 ranks on 1 node, over shm:\n"
               "allreduce of up to 4 KiB: doubling, by rule 'allreduce bytes<=4K: doubling' (coll_rules, environment)\n"
               "allreduce of more than 4 KiB: direct, by priority, since no rule applies\n"));
    EXPECT_THAT(tenon({"info", "--which", "barrier", "-n", "64", "--nodes", "2"}),
                prints(says("barrier: tree, by rule")));
    const Json report = Json::parse(
        tenon({"info", "--json", "--which", "allreduce", "--size", "4097", "--mca", "coll", "ring,doubling"}).output);
    EXPECT_EQ(report["choices"].size(), 1U);
    EXPECT_EQ(report["choices"][0]["component"], "ring");
    EXPECT_TRUE(report["choices"][0].contains("min_bytes") && report["choices"][0].contains("max_bytes"));
    EXPECT_THAT(tenon({"info", "--which", "reduce", "--size", "big"}), exits(2, "", one_line("'big' is not a size")));
    EXPECT_THAT(tenon({"info", "--which", "bcast"}), exits(2, "", one_line("no operation 'bcast'")));
    EXPECT_THAT(tenon({"info", "--which", "reduce", "--nodes", "3"}), exits(2, "", one_line("2 ranks", "3 nodes")));
    EXPECT_THAT(tenon({"info", "--size", "4K"}), exits(2, "", one_line("--which")));
}

TEST_F(Info, AJobUnderTenonMpiHasItsOwnDefaults) {
    EXPECT_THAT(tenon({"info", "--mpi", "--get", "lifeline_timeout"}), prints("3600s\n"));
    EXPECT_THAT(tenon({"info", "--mpi", "--get", "lifeline_timeout", "--mca", "lifeline_timeout", "9s"}),
                prints("9s\n"));
}

TEST_F(Info, WhichSaysWhetherTheMpiOrTenonTakesACommunicatorsCall) {
    const Words which = {"info", "--which", "allreduce", "--size", "8", "--mpi", "-n", "8"};
    const Words apart = which + Words{"--nodes", "2"};
    EXPECT_THAT(tenon(which), prints(says("under `tenon mpi`, over shm:", ": direct, by priority")));
    EXPECT_THAT(tenon(apart), prints(says("for 8 ranks on 2 nodes under `tenon mpi`, over native:",
                                          ": native, by priority, since Tenon is not known to beat the MPI here")));
    EXPECT_THAT(tenon(which + Words{"--mca", "coll_rules", "allreduce: native"}), prints(says(": native, by rule")));
    EXPECT_THAT(tenon(apart + Words{"--mca", "coll", "^native", "--mca", "transport", "^native"}),
                prints(says("over a network:", ": hierarchical, by priority")));
    EXPECT_EQ(Json::parse(tenon(apart + Words{"--json", "--mca", "transport", "shm,native"}).output)["transport"],
              "native");
    EXPECT_THAT(tenon({"info", "--which", "reduce", "--mpi", "--mca", "mca_component_path", built::modules, "--mca",
                       "coll", "herald"}),
                prints(says("no component does it", "so the MPI takes it")));
    EXPECT_THAT(tenon({"info", "--which", "reduce", "--mpi", "-n", "1"}), exits(2, "", one_line("one rank")));
    EXPECT_THAT(tenon({"info", "--mpi"}), exits(2, "", one_line("--which")));
}

TEST_F(Info, CheckNamesEveryFaultOfAFileAndWhatWouldBeShadowed) {
    scratch.write("good.conf",
                  "barrier = tree\ncoll = ring\nwait_spin_time = 1us\nwait_spin_time = 2us\nmca_strict = true\n");
    environment["TENON_MCA_coll"] = "doubling";
    EXPECT_THAT(tenon({"info", "--check", "good.conf"}),
                prints(says("applied   barrier = 'tree' (good.conf:1)",
                            "shadowed  coll = 'ring' (good.conf:2), by coll = 'doubling' (environment)",
                            "shadowed  wait_spin_time = '1us' (good.conf:3), by wait_spin_time = '2us' (good.conf:4)",
                            "applied   mca_strict")));
    EXPECT_THAT(tenon({"info", "--check", "good.conf", "--tune", "good.conf"}), prints(says("applied   barrier")));

    scratch.write("bad.conf", "barier = tree\ncoll = rnig\nwhat\nbarrier_tree_radix = 99\nwait_spin_time = soon\n");
    EXPECT_THAT(tenon({"info", "--check", "bad.conf"}),
                exits(2, testing::_, says("'barier' (bad.conf:1)", "'rnig'", "bad.conf:3", "'99'", "'soon'")));
    EXPECT_EQ(Json::parse(tenon({"info", "--check", "bad.conf", "--json"}).output)["problems"].size(), 5);
    EXPECT_THAT(tenon({"info", "--check", "none.conf"}), exits(2, "", one_line("none.conf")));
}

TEST_F(Info, CheckCallsAnExcludedComponentsSettingInactiveAndNamesTheOriginThatShadows) {
    scratch.write("site.conf", "barrier = tree\nbarrier_dissemination_radix = 2\ncoll = ring\n");
    environment["TENON_MCA_coll"] = "doubling";
    const Json settings = Json::parse(tenon({"info", "--check", "site.conf", "--json"}).output).at("settings");
    EXPECT_EQ(named(settings, "barrier_dissemination_radix")["state"], "inactive");
    EXPECT_EQ(named(settings, "barrier")["shadowed_by"], "");
    EXPECT_EQ(named(settings, "coll")["shadowed_by"], "environment");
}

TEST_F(Info, TheShellCompletesCommandsOptionsParametersAndComponents) {
    environment["TENON_MCA_mca_component_path"] = built::modules;
    const auto complete = [&](const Words& words) {
        const std::string script =
            R"(. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _tenon; echo -n "${COMPREPLY[*]}")";
        return run(
            Words{"bash", "-c", script, built::prefix + "/share/bash-completion/completions/tenon", built::tenon} +
            words);
    };
    EXPECT_THAT(complete({"s"}), prints("stage scaffold"));
    EXPECT_THAT(complete({"info", "--mp"}), prints("--mpi"));
    EXPECT_THAT(complete({"ab", "--hi"}), prints("--higher-is-better"));
    EXPECT_THAT(complete({"run", "--mca", "barrier_vendor_no_c"}), prints("barrier_vendor_no_card_on"));
    EXPECT_THAT(complete({"run", "--mca", "barrier", "tree,v"}), prints("tree,vendor"));
    EXPECT_THAT(complete({"ab", "--a", "pacer_compression", "=", "b"}), prints("bf16"));
    EXPECT_THAT(complete({"ab", "--b", "mca_str"}), prints("mca_strict="));
    EXPECT_THAT(complete({"check", "coll", "h"}), prints("herald hierarchical"));
    EXPECT_THAT(complete({"bench", "fetch"}), prints("fetch_add"));
}

}  // namespace
}  // namespace tenon::test
