#include "tools/check/command/report.hpp"

#include "tools/check/command/event.hpp"
#include "tools/exit_status.hpp"
#include "tools/json_text.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>

#include <iostream>

namespace tenon::check {
namespace {

using tools::Json;

constexpr std::array outcome_names = {"passed", "failed", "skipped", "not_run"};
constexpr std::size_t most_names_shown = 8;

std::string abridged(std::vector<std::string> names) {
    if (names.size() > most_names_shown) {
        const std::size_t more = names.size() - most_names_shown;
        names.resize(most_names_shown);
        names.push_back(fmt::format("and {} more, which --json lists", more));
    }
    return names.empty() ? "nothing" : utils::join(names, ", ");
}

/// The clause that a validator has named, which may be another than that of the case that was running.
std::optional<std::string> clause_in(const std::vector<std::string>& output) {
    constexpr std::string_view label = ". Contract: ";
    for (const std::string& line : output) {
        const std::size_t at = line.find(label);
        if (line.starts_with("tenon: mca_validate") && at != std::string::npos) return line.substr(at + label.size());
    }
    return std::nullopt;
}

}  // namespace

Report::Report(const tools::CheckOptions& options, Cases cases, bool is_shown)
    : options_(options),
      cases_(std::move(cases)),
      is_shown_(is_shown),
      json_{{"version", PACKAGE_VERSION},
            {"framework", options.framework},
            {"name", options.name},
            {"passed", false},
            {"module", nullptr},
            {"cases", Json::array()},
            {"optional_entries", Json::array()},
            {"not_covered", Json::array()}} {}

void Report::describe_module(const Json& facts) {
    json_["module"] = facts;
    json_["module"].erase("variations");
    json_["module"].erase("unvaried");
    const auto text = [&](const char* key) { return facts.at(key).get<std::string>(); };
    print(fmt::format("{} {} {} (ABI {})\n  file: {}\n  exports: {}\n  needs: {}\n\n", options_.framework,
                      options_.name, text("version"), text("abi"), text("file"), abridged(facts.at("exports")),
                      abridged(facts.at("libraries"))));
    for (const std::string warning : facts.at("warnings")) print("warning: " + warning + '\n');
}

bool Report::needs_mpi() const { return !json_["module"].is_null() && json_["module"].at("needs_mpi").get<bool>(); }

void Report::add(const Result& result) {
    const auto& [name, ranks, outcome, detail, setting, repeat, output] = result;
    const char* const status = outcome_names.at(static_cast<std::size_t>(outcome));
    const std::string clause = clause_in(output).value_or(clause_of(name));
    ++counts_.at(static_cast<std::size_t>(outcome));
    json_["cases"].push_back({{"name", name},
                              {"ranks", ranks == 0 ? Json() : Json(ranks)},
                              {"setting", setting},
                              {"status", status},
                              {"detail", detail},
                              {"clause", clause},
                              {"repeat", repeat},
                              {"output", output}});
    std::string title = ranks == 0 ? name : fmt::format("{}, on {} rank{}", name, ranks, ranks == 1 ? "" : "s");
    if (!setting.empty()) title += ", with " + setting;
    if (outcome == Outcome::skipped) add_not_covered(fmt::format("{}: {}", title, detail));
    if (outcome != Outcome::failed)
        return print(fmt::format("{:<8} {}{}{}\n", status, title, detail.empty() ? "" : ": ", detail));
    std::string text = fmt::format("FAILED   {}: {}\n         contract: {}\n", title, detail, clause);
    if (!repeat.empty()) text += fmt::format("         repeat: {}\n", repeat);
    for (const std::string& line : output) text += fmt::format("         | {}\n", line);
    print(text);
}

void Report::add_not_covered(const std::string& what) {
    Json& list = json_["not_covered"];
    if (std::ranges::count(list, Json(what)) == 0) list.push_back(what);
}

int Report::conclude() {
    if (count(Outcome::failed) == 0) {
        if (const std::string why = why_unchecked(); !why.empty())
            add({starting, 0, Outcome::failed, why + ", so it has not been checked. See above"});
    }
    if (!json_["module"].is_null()) list_optional_entries();
    list_not_covered();
    json_["passed"] = count(Outcome::failed) == 0;
    const char* const unless_failed = needs_mpi() ? "runs only under `tenon mpi`, so no job has checked it" : "passes";
    print(fmt::format("\n{} {} {}: {} cases passed, {} failed, {} were skipped{}.\n", options_.framework, options_.name,
                      count(Outcome::failed) == 0 ? unless_failed : "FAILS", count(Outcome::passed),
                      count(Outcome::failed), count(Outcome::skipped),
                      count(Outcome::not_run) == 0 ? "" : fmt::format(", {} were not run", count(Outcome::not_run))));
    if (is_shown_ && options_.as_json) std::cout << tools::json_page(json_) << std::flush;
    return count(Outcome::failed) == 0 ? tools::success : tools::failure;
}

std::string Report::clause_of(const std::string& name) const {
    if (name == loading)
        return "component.h and host.h: a module that links to nothing of Tenon's, and returns a descriptor with a "
               "whole table";
    if (name == starting)
        return options_.framework +
               ".h: query, and create or open, return TENON_OK or decline, and never wait for a peer";
    if (name == ending) return options_.framework + ".h: destroy or close frees everything, and never waits for a peer";
    if (name == validating)
        return options_.framework + ".h: every call keeps the contract, as far as mca_validate can tell";
    if (name == varying) return "parameter.h: the component keeps its contract at every value in a parameter's range";
    const auto found = std::ranges::find(cases_, name, &Case::name);
    return found == cases_.end() ? "" : found->clause;
}

std::vector<std::string> Report::passed_cases_of(const std::string& entry) const {
    std::vector<std::string> names;
    for (const Case& one : cases_) {
        const auto has = [&](const char* status) {
            return std::ranges::any_of(
                json_["cases"], [&](const Json& run) { return run["name"] == one.name && run["status"] == status; });
        };
        if (std::ranges::count(one.entries, entry) != 0 && has("passed") && !has("failed")) names.push_back(one.name);
    }
    return names;
}

// Returns why the results do not amount to a check, or an empty string. An rcache need not pass a case in a job: it has
// no work on a transport that registers nothing, and its other cases need no job.
std::string Report::why_unchecked() const {
    const int fewest_ranks = needs_peers(options_.framework) ? 2 : 1;
    const auto has_worked = [&](const Json& run) {
        return run["ranks"].is_number() && run["ranks"] >= fewest_ranks && run["status"] == "passed";
    };
    if (count(Outcome::not_run) != 0) return "some cases have not run";
    if (needs_mpi()) return {};
    if (!options_.cases.empty())
        return count(Outcome::passed) > 1 ? "" : "all the cases that were asked for are skipped";
    if (options_.framework == "rcache" || std::ranges::any_of(json_["cases"], has_worked)) return {};
    return fmt::format("no job has used it on {} or more ranks (-n gives another size)", fewest_ranks);
}

void Report::list_optional_entries() {
    std::string text;
    for (const bool is_present : {true, false}) {
        const std::vector<std::string> entries = json_["module"][is_present ? "optional_present" : "optional_absent"];
        for (const std::string& entry : entries) {
            const std::vector<std::string> cases = passed_cases_of(entry);
            json_["optional_entries"].push_back({{"name", entry}, {"present", is_present}, {"passed_cases", cases}});
            if (is_present && cases.empty()) add_not_covered(fmt::format("the entry '{}'", entry));
            text += fmt::format("  {:<18} {}{}{}\n", entry, is_present ? "present" : "absent",
                                cases.empty() ? ""
                                : is_present  ? ", and passed "
                                              : "; its default passed ",
                                utils::join(cases, ", "));
        }
    }
    if (!text.empty()) print("\noptional entries\n" + text);
}

void Report::list_not_covered() {
    std::string text;
    for (const std::string what : json_["not_covered"]) text += "  " + what + '\n';
    if (!text.empty()) print("\nnot covered\n" + text);
}

void Report::print(const std::string& text) const {
    if (is_shown_ && !options_.as_json) std::cout << text << std::flush;
}

}  // namespace tenon::check
