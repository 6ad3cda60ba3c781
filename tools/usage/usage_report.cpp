#include "tools/usage/usage_report.hpp"

#include "tools/report/escape.hpp"
#include "tools/usage/suggestion.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>
#include <ctime>

namespace tenon::tools {
namespace {

constexpr std::size_t most_experiments = 10;
constexpr std::size_t longest_name_in_sentence = 40;
constexpr const char* unknown_label = "(unknown)";
constexpr const char* rest_label = "(others)";

using Columns = std::vector<const char*>;

Json as_count(double count) { return count < 0x1p63 ? Json(static_cast<std::uint64_t>(count)) : Json(count); }

Json column_of(const Sums& sums, std::string_view column) {
    if (column == "jobs") return as_count(sums.jobs);
    if (column == "core_hours") return sums.core_hours;
    if (column == "communication") return sums.communication;
    if (column == "share")
        return sums.measured_core_hours > 0 ? Json(sums.communication / sums.measured_core_hours) : Json();
    return as_count(column == "bytes" ? sums.bytes : sums.calls);
}

Json rows_of(const SumTable& table, const Columns& names, const Columns& figures) {
    Json rows = Json::array();
    const auto add_row = [&](const SumTable::Key& key, const Sums& sums) {
        Json& row = rows.emplace_back();
        for (std::size_t part = 0; part < names.size(); ++part)
            row[names[part]] = key[part].empty() ? unknown_label : key[part];
        for (const char* column : figures) row[column] = column_of(sums, column);
    };
    for (const auto* row : table.ranked()) add_row(row->first, row->second.sums);
    if (table.rest().jobs > 0) add_row(SumTable::Key(names.size(), rest_label), table.rest());
    return rows;
}

Json experiments_in(const Totals& totals, framework::Configuration& configuration) {
    Json rows = Json::array();
    for (const auto* group : totals.like_jobs.ranked()) {
        const auto& [key, row] = *group;
        if (rows.size() == most_experiments || row.sums.communication == 0) break;
        const auto leading = std::ranges::max_element(row.by_component, {}, [](const auto& one) { return one.second; });
        const LikeCalls calls{.program = key[Totals::program],
                              .ranks = std::stoi(key[Totals::ranks]),
                              .nodes = std::stoi(key[Totals::nodes]),
                              .is_under_mpi = !key[Totals::under_mpi].empty(),
                              .operation = key[Totals::operation],
                              .size = size_class_labelled(key[Totals::size]),
                              .component = leading->first};
        const std::optional<Suggestion> suggestion = suggest_experiment(calls, configuration);
        Json& added = rows.emplace_back();
        added["program"] = calls.program.empty() ? unknown_label : calls.program;
        added["ranks"] = calls.ranks;
        added["nodes"] = calls.nodes;
        added["operation"] = calls.operation;
        added["size"] = key[Totals::size];
        added["component"] = calls.component;
        for (const char* column : {"jobs", "communication"}) added[column] = column_of(row.sums, column);
        added["section"] = suggestion ? Json(suggestion->section) : Json();
        added["setting"] = suggestion ? Json(suggestion->setting) : Json();
    }
    return rows;
}

Json totals_in(const Totals& totals) {
    Json row;
    for (const char* column : {"jobs", "core_hours", "communication", "share", "calls", "bytes"})
        row[column] = column_of(totals.all, column);
    row["unmeasured_jobs"] = totals.unmeasured_jobs;
    row["took_part"] = totals.jobs_in_experiments;
    row["rcache_hits"] = as_count(totals.cache_hits);
    row["rcache_misses"] = as_count(totals.cache_misses);
    row["first_time"] = totals.last_time < 0 ? Json() : Json(totals.first_time);
    row["last_time"] = totals.last_time < 0 ? Json() : Json(totals.last_time);
    return row;
}

std::string date_of(const Json& time) {
    const auto seconds = time.get<std::time_t>();
    std::tm parts{};
    ::gmtime_r(&seconds, &parts);
    return fmt::format("{}-{:02}-{:02}", parts.tm_year + 1900, parts.tm_mon + 1, parts.tm_mday);
}

std::string counted(const Json& count, const char* noun) {
    return fmt::format("{} {}{}", cell_text("", count), noun, count == 1 ? "" : "s");
}

std::string with_commas(double number) {
    std::string digits = fmt::format("{:.0f}", number);
    for (std::size_t end = digits.size(); end > 3;) digits.insert(end -= 3, ",");
    return digits;
}

}  // namespace

Json usage_report(const Totals& totals, framework::Configuration& configuration) {
    const Columns of_calls = {"jobs", "communication", "calls", "bytes"};
    Json report;
    report["format"] = 1;
    report["totals"] = totals_in(totals);
    report["experiments"] = experiments_in(totals, configuration);
    report["programs"] = rows_of(totals.programs, {"program"}, {"jobs", "core_hours", "communication", "share"});
    report["operations"] = rows_of(totals.operations, {"operation"}, of_calls);
    report["sizes"] = rows_of(totals.sizes, {"size"}, of_calls);
    std::ranges::sort(report["sizes"].get_ref<Json::array_t&>(), {},
                      [](const Json& row) { return size_class_labelled(row.at("size").get<std::string>()); });
    report["components"] = rows_of(totals.components, {"component"}, of_calls);
    report["calls"] = rows_of(totals.calls, {"operation", "size", "component"}, of_calls);
    report["left_to_mpi"] = rows_of(totals.left_to_mpi, {"reason"}, {"jobs", "communication", "calls"});
    report["details"] = rows_of(totals.details, {"operation", "component"}, of_calls);
    report["fallbacks"] = rows_of(totals.fallbacks, {"message"}, {"jobs", "count"});
    report["selected"] = rows_of(totals.selected, {"component"}, {"jobs"});
    report["stood_aside"] = rows_of(totals.stood_aside, {"cause"}, {"jobs"});
    Json& skipped = report["skipped"] = Json::array();
    for (const auto& [skip, some] : totals.skipped)
        skipped.push_back({{"cause", describe(skip)}, {"count", some.files}, {"example", some.example}});
    return report;
}

std::vector<std::string> describe_totals(const Json& report) {
    const Json& totals = report.at("totals");
    const auto text = [&](const char* key) { return cell_text(key, totals.at(key)); };
    std::vector<std::string> lines = {totals.at("jobs") == 0
                                          ? "No job has left a record here"
                                          : fmt::format("{} used {} core-hours, and spent {} of them in communication",
                                                        counted(totals.at("jobs"), "job"), text("core_hours"),
                                                        text("communication"))};
    if (!totals.at("share").is_null()) {
        lines.push_back(
            fmt::format("Barriers and collectives took {} of the measured jobs' time. All times are in "
                        "core-hours.",
                        text("share")));
    }
    if (!totals.at("last_time").is_null())
        lines.push_back(fmt::format("The first job ended on {}, and the last on {} (UTC).",
                                    date_of(totals.at("first_time")), date_of(totals.at("last_time"))));
    if (totals.at("unmeasured_jobs") != 0)
        lines.push_back(counted(totals.at("unmeasured_jobs"), "job") + " left no figures for communication.");
    if (totals.at("took_part") != 0)
        lines.push_back(counted(totals.at("took_part"), "job") + " took part in an experiment.");
    if (totals.at("rcache_hits") != 0 || totals.at("rcache_misses") != 0)
        lines.push_back(
            fmt::format("Registration caches: {} hits, {} misses.", text("rcache_hits"), text("rcache_misses")));
    std::uint64_t skipped = 0;
    for (const Json& row : report.at("skipped")) skipped += row.at("count").get<std::uint64_t>();
    if (skipped != 0) lines.push_back(fmt::format("Skipped: {}.", counted(skipped, "file")));
    return lines;
}

std::string describe_experiment(const Json& row) {
    const auto text = [&](const char* key) { return cell_text(key, row.at(key)); };
    const bool has_size = size_class_labelled(text("size")) != framework::no_size;
    return fmt::format("{} core-hours in {}: {}{}, run by {}, with {} on {}, in {}", text("communication"),
                       counted(row.at("jobs"), "job"), text("operation"),
                       has_size ? " of " + text("size") + " bytes" : "", text("component"),
                       counted(row.at("ranks"), "rank"), counted(row.at("nodes"), "node"),
                       shortened(text("program"), longest_name_in_sentence));
}

std::string column_title(const std::string& key) { return key == "core_hours" ? "core-hours" : key; }

std::string cell_text(const std::string& key, const Json& value) {
    if (value.is_string()) return value.get<std::string>();
    if (value.is_null()) return "-";
    const auto number = value.get<double>();
    if (key == "share") return fmt::format("{:.1f}%", 100 * number);
    if (number >= 1e18) return fmt::format("{:.3g}", number);
    if (key == "bytes") return utils::describe_size(static_cast<std::uint64_t>(number));
    return value.is_number_float() && number < 999 ? fmt::format("{:.3g}", number) : with_commas(number);
}

}  // namespace tenon::tools
