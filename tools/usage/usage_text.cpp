#include "tools/usage/usage_text.hpp"

#include "tools/report/escape.hpp"
#include "tools/usage/usage_report.hpp"
#include "utils/text.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace tenon::tools {
namespace {

constexpr std::size_t most_rows_in_terminal = 15;
constexpr std::size_t widest_name = 40;

constexpr std::array csv_columns = {"program",    "ranks",         "nodes",         "operation",  "size",
                                    "component",  "reason",        "message",       "cause",      "jobs",
                                    "core_hours", "communication", "share",         "calls",      "bytes",
                                    "count",      "section",       "setting",       "example",    "unmeasured_jobs",
                                    "took_part",  "rcache_hits",   "rcache_misses", "first_time", "last_time"};

bool is_sentence(const std::string& key) { return key == "message" || key == "reason" || key == "example"; }

// A sentence goes last, so that it need not be cut to keep the columns in line.
std::string aligned(const Json& rows) {
    const std::size_t shown = std::min(rows.size(), most_rows_in_terminal);
    std::vector<std::string> lines(1 + shown);
    std::vector<std::string> keys;
    for (const auto& item : rows.front().items()) keys.push_back(item.key());
    std::ranges::stable_partition(keys, std::not_fn(is_sentence));
    for (const std::string& key : keys) {
        std::vector<std::string> cells = {column_title(key)};
        for (std::size_t row = 0; row < shown; ++row) {
            const std::string cell = in_terminal(cell_text(key, rows[row].at(key)));
            cells.push_back(is_sentence(key) ? cell : shortened(cell, widest_name));
        }
        const std::size_t width = count_characters(std::ranges::max(cells, {}, count_characters));
        const bool is_text = rows.front().at(key).is_string();
        for (std::size_t line = 0; line < lines.size(); ++line) {
            const std::string padding(is_sentence(key) ? 0 : width - count_characters(cells[line]), ' ');
            lines[line] += "  " + (is_text ? cells[line] + padding : padding + cells[line]);
        }
    }
    if (shown < rows.size())
        lines.push_back(fmt::format("  and {} more, which --json and --csv list", rows.size() - shown));
    return utils::join(lines, "\n") + '\n';
}

std::string csv_line(const std::string& section, const Json& row) {
    std::string line = section;
    for (const char* column : csv_columns) {
        line += ',';
        const auto cell = row.find(column);
        if (cell != row.end() && !cell->is_null())
            line += cell->is_string() ? in_csv(cell->get<std::string>()) : json_line(*cell);
    }
    return line + '\n';
}

}  // namespace

std::string usage_tables(const Json& report) {
    std::vector<std::string> totals = describe_totals(report);
    totals.front() += '.';
    std::string text = utils::join(totals, "\n") + '\n';
    for (const ReportSection& section : report_sections) {
        const Json& rows = report.at(section.key);
        if (!rows.empty()) text += fmt::format("\n{}\n{}", section.title, aligned(rows));
    }
    if (!report.at("experiments").empty()) text += fmt::format("\n{}\n", experiments_title);
    for (const Json& row : report.at("experiments")) {
        text += fmt::format("\n  # {}\n", in_terminal(describe_experiment(row)));
        text += row.at("setting").is_null() ? fmt::format("  # {}\n", no_suggestion)
                                            : fmt::format("  {}\n  {}\n", row.at("section").get<std::string>(),
                                                          row.at("setting").get<std::string>());
    }
    return text;
}

std::string usage_csv(const Json& report) {
    std::string text = "table";
    for (const char* column : csv_columns) text += fmt::format(",{}", column);
    text += '\n' + csv_line("totals", report.at("totals"));
    for (const auto& [section, rows] : report.items()) {
        if (!rows.is_array()) continue;
        for (const Json& row : rows) text += csv_line(section, row);
    }
    return text;
}

}  // namespace tenon::tools
