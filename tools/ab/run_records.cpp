#include "tools/ab/run_records.hpp"

#include "tools/ab/log_reader.hpp"
#include "tools/json_text.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>

#include <fstream>
#include <iterator>

namespace tenon::tools {

RunRecords::RunRecords(const std::filesystem::path& folder) {
    std::error_code error;
    for (const std::filesystem::directory_entry& entry : std::filesystem::directory_iterator(folder, error)) {
        if (!entry.path().filename().native().starts_with("receipt.")) continue;
        std::ifstream file(entry.path());
        Json record = parse_json({std::istreambuf_iterator<char>(file), {}});
        if (record.contains("selected") && record.contains("settings") && record["selected"].is_object() &&
            record["settings"].is_array())
            records_.push_back(std::move(record));
    }
}

std::set<std::string> RunRecords::selected(const std::string& framework) const {
    std::set<std::string> names;
    for (const Json& record : records_) names.merge(record["selected"].value(framework, std::set<std::string>()));
    return names;
}

int RunRecords::most(const char* ranks_or_nodes) const {
    int most = 0;
    for (const Json& record : records_) most = std::max(most, record.value(ranks_or_nodes, 0));
    return most;
}

std::vector<params::JobFacts> RunRecords::jobs() const {
    std::set<params::JobFacts> jobs;
    for (const Json& record : records_) {
        if (record.contains("job")) jobs.insert(facts_in(record["job"]));
    }
    return {jobs.begin(), jobs.end()};
}

std::string RunRecords::describe_selected() const {
    std::vector<std::string> parts;
    for (const framework::Framework* framework : framework::all_frameworks()) {
        const std::set<std::string> names = selected(framework->name);
        if (!names.empty())
            parts.push_back(framework->name + (' ' + utils::join(std::vector(names.begin(), names.end()), ",")));
    }
    return utils::join(parts, "; ");
}

std::vector<std::string> RunRecords::ineffective_settings(const base::Side& side) const {
    std::vector<std::string> complaints;
    for (const params::Setting& setting : base::settings_of(side)) {
        std::string why;
        for (const Json& record : records_) {
            why = why_no_effect(record, setting.name, setting.value);
            if (why.empty()) break;
        }
        if (!why.empty())
            complaints.push_back(
                fmt::format("{} had no effect: {}", base::describe(base::side_of({&setting, 1})), why));
    }
    return complaints;
}

// Returns an empty string if the setting took effect. A side's settings are passed in the environment. One that a
// stronger source overrides with the same value counts as effective.
std::string RunRecords::why_no_effect(const Json& record, const std::string& name, const std::string& value) const {
    const Json* winner = nullptr;
    const Json* own = nullptr;
    for (const Json& setting : record["settings"]) {
        if (setting.at("name") != name) continue;
        const bool is_in_force = setting.at("state") != "shadowed";
        if (is_in_force && winner == nullptr) winner = &setting;
        if (setting.at("source") != "environment" || (own != nullptr && setting.at("value") != value)) continue;
        own = &setting;
        if (is_in_force) winner = own;
    }
    if (own == nullptr || winner == nullptr)
        return "it did not reach the job. Does the launcher forward TENON_MCA_* variables?";
    if (own != winner && winner->at("value") != value) {
        return fmt::format("it is hidden by the value {} ({})", utils::quote(winner->at("value").get<std::string>()),
                           utils::printable(winner->at("origin").get<std::string>()));
    }
    if (winner->at("state") == "unknown") return "the job knows no such parameter";
    if (winner->at("state") == "inactive") return "its component was not selected, or its section is for other jobs";

    const std::vector<std::string> listed = utils::split(utils::lower_case(value), ',');
    if (!record["selected"].contains(name) || listed.empty() || listed[0].starts_with('^') || listed[0] == "*" ||
        selected(name).contains(listed[0]))
        return {};
    return fmt::format("{} was not selected, but {}", utils::quote(listed[0]),
                       utils::join(record["selected"][name].get<std::vector<std::string>>(), ","));
}

}  // namespace tenon::tools
