#include "tools/ab/run_records.hpp"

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
        Json receipt = parse_json({std::istreambuf_iterator<char>(file), {}});
        if (receipt.contains("selected") && receipt.contains("settings") && receipt["selected"].is_object() &&
            receipt["settings"].is_array())
            receipts_.push_back(std::move(receipt));
    }
}

std::set<std::string> RunRecords::selected(const std::string& framework) const {
    std::set<std::string> names;
    for (const Json& receipt : receipts_) names.merge(receipt["selected"].value(framework, std::set<std::string>()));
    return names;
}

int RunRecords::most(const char* ranks_or_nodes) const {
    int most = 0;
    for (const Json& receipt : receipts_) most = std::max(most, receipt.value(ranks_or_nodes, 0));
    return most;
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

std::vector<std::string> RunRecords::complaints_about(const base::Side& side) const {
    std::vector<std::string> complaints;
    for (const auto& [name, value] : side) {
        std::string why;
        for (const Json& receipt : receipts_) {
            why = why_no_effect(receipt, name, value);
            if (why.empty()) break;
        }
        if (!why.empty())
            complaints.push_back(fmt::format("{} had no effect: {}", base::describe({{name, value}}), why));
    }
    return complaints;
}

// A side's settings come by the environment, or by a stronger source with the same value.
std::string RunRecords::why_no_effect(const Json& receipt, const std::string& name, const std::string& value) const {
    const Json* winner = nullptr;
    const Json* own = nullptr;
    for (const Json& setting : receipt["settings"]) {
        if (setting.at("name") != name) continue;
        if (setting.at("state") != "shadowed") winner = &setting;
        if (setting.at("source") == "environment") own = &setting;
    }
    if (own == nullptr || winner == nullptr)
        return "it did not reach the job. Does the launcher forward TENON_MCA_* variables?";
    if (own != winner && winner->at("value") != value) {
        return fmt::format("it is hidden by the value {} ({})", utils::quote(winner->at("value").get<std::string>()),
                           utils::printable(winner->at("origin").get<std::string>()));
    }
    if (winner->at("state") == "unknown") return "the job knows no such parameter";
    if (winner->at("state") == "inactive") return "its component was not selected";

    const std::vector<std::string> listed = utils::split(utils::lower_case(value), ',');
    if (!receipt["selected"].contains(name) || listed.empty() || listed[0].starts_with('^') ||
        selected(name).contains(listed[0]))
        return {};
    return fmt::format("{} was not selected, but {}", utils::quote(listed[0]),
                       utils::join(receipt["selected"][name].get<std::vector<std::string>>(), ","));
}

}  // namespace tenon::tools
