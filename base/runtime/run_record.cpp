#include "base/runtime/run_record.hpp"

#include "base/config/job_facts.hpp"
#include "utils/text.hpp"
#include "utils/utf8.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <ctime>

namespace tenon::base {
namespace {

constexpr std::size_t most_recorded_fallbacks = 100;

std::string size_keys(framework::SizeClass size) {
    if (size == framework::no_size) return "";
    std::string least = fmt::format(R"("min_bytes":{},)", framework::smallest_in(size));
    if (size == framework::last_size_class) return least;
    return fmt::format(R"({}"max_bytes":{},)", least, framework::largest_in(size));
}

// The keys that come from all ranks, with the comma before them. The calls of different teams may overlap, and their
// times are estimates. So they are scaled down if they add up to more than the job had.
std::string keys_of_calls(const RunRecord& record, const RecordedCalls& calls) {
    using Taker = framework::RecorderPool::Taker;
    constexpr std::array frameworks = {"barrier", "coll", "runtime"};
    const double available = record.seconds * record.ranks;
    double total = 0;
    for (const RecordedCalls::Row& row : calls.rows) total += row.seconds;
    const double scale = total > available ? available / total : 1;

    std::vector<std::string> operations;
    std::vector<std::string> left_to_mpi;
    for (const RecordedCalls::Row& row : calls.rows) {
        const auto& [taker, name, operation, size] = row.key;
        const bool is_left = taker >= Taker::mpi_by_choice;
        const std::string who =
            is_left
                ? fmt::format(R"("reason":{},"selectable":{})", utils::json_string(name), taker == Taker::mpi_by_choice)
                : fmt::format(R"("framework":"{}","component":{})", frameworks.at(static_cast<std::size_t>(taker)),
                              utils::json_string(name));
        (is_left ? left_to_mpi : operations)
            .push_back(fmt::format(R"({{"operation":"{}",{},{}"calls":{},"bytes":{},"seconds":{}}})",
                                   framework::recorded_name_of(operation), who, size_keys(size), row.calls, row.bytes,
                                   row.seconds * scale));
    }
    return fmt::format(R"(,"cores":{},"operations":[{}]{})", calls.cores, utils::join(operations, ","),
                       record.is_guest ? fmt::format(R"(,"left_to_mpi":[{}])", utils::join(left_to_mpi, ",")) : "");
}

std::string list_fallbacks(const SelectionLog::Record& log) {
    std::vector<std::string> items;
    for (const auto& [message, count] : log.fallbacks) {
        if (items.size() == most_recorded_fallbacks) break;
        items.push_back(fmt::format(R"({{"message":{},"count":{}}})", utils::json_string(message), count));
    }
    return utils::join(items, ",");
}

// The key and its value, with the comma before them, or nothing for a job that no experiment concerns.
std::string experiment_as_json(const TeamSettings& settings) {
    const Experiment* const experiment = settings.experiment();
    if (experiment == nullptr && settings.why_aside().empty()) return {};
    return fmt::format(R"(,"experiment":{{"state":"{}","reason":{}}})",
                       experiment != nullptr ? "took_part" : "stood_aside",
                       utils::json_string(experiment != nullptr ? experiment->why_ended() : settings.why_aside()));
}

}  // namespace

std::string json_of(const RunRecord& record) {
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
    return fmt::format(R"({{"format":1,"ranks":{},"nodes":{},"seconds":{},"selected":{{{}}},"settings":[{}],)"
                       R"("time":{},"fallbacks":[{}],"job":{}{}{}}})"
                       "\n",
                       record.ranks, record.nodes, record.seconds, utils::join(selected, ","),
                       utils::join(settings, ","), std::time(nullptr), list_fallbacks(record.selection_log),
                       json_of(record.job), experiment_as_json(record.team_settings),
                       record.calls ? keys_of_calls(record, *record.calls) : "");
}

}  // namespace tenon::base
