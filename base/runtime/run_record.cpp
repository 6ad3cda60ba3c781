#include "base/runtime/run_record.hpp"

#include "base/config/job_facts.hpp"
#include "utils/log.hpp"
#include "utils/output_file.hpp"
#include "utils/random_token.hpp"
#include "utils/text.hpp"
#include "utils/utf8.hpp"

#include <fmt/core.h>

namespace tenon::base {
namespace {

// The key and its value, with the comma before them, or nothing for a job that no experiment concerns.
std::string experiment_as_json(const TeamSettings& settings) {
    const Experiment* const experiment = settings.experiment();
    if (experiment == nullptr && settings.why_aside().empty()) return {};
    return fmt::format(R"(,"experiment":{{"state":"{}","reason":{}}})",
                       experiment != nullptr ? "took_part" : "stood_aside",
                       utils::json_string(experiment != nullptr ? experiment->why_ended() : settings.why_aside()));
}

}  // namespace

void write_run_record(const RunRecord& record, const std::filesystem::path& folder) {
    using utils::json_string;
    std::vector<std::string> selected;
    for (const auto& [framework, names] : record.selection_log.components) {
        std::vector<std::string> quoted;
        std::ranges::transform(names, std::back_inserter(quoted), json_string);
        selected.push_back(fmt::format(R"("{}":[{}])", framework, utils::join(quoted, ",")));
    }
    std::vector<std::string> settings;
    settings.reserve(record.settings.size());
    for (const auto& [state, setting, shadowed_by] : record.settings) {
        settings.push_back(
            fmt::format(R"({{"name":{},"value":{},"source":"{}","origin":{},"state":"{}","shadowed_by":{}}})",
                        json_string(setting.name), json_string(setting.value), name_of(setting.origin.source),
                        json_string(setting.origin.where), state, json_string(shadowed_by)));
    }
    try {
        utils::replace_file(
            folder / fmt::format("receipt.{:016x}.json", utils::random_token()),
            fmt::format(
                R"({{"format":1,"ranks":{},"nodes":{},"seconds":{},"selected":{{{}}},"settings":[{}],"job":{}{}}})"
                "\n",
                record.ranks, record.nodes, record.seconds, utils::join(selected, ","), utils::join(settings, ","),
                json_of(record.job), experiment_as_json(record.team_settings)));
    } catch (const std::runtime_error& error) {
        utils::report(fmt::format("the job leaves no receipt: {}.", error.what()));
    }
}

}  // namespace tenon::base
