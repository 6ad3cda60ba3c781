#include "tools/usage/usage_page.hpp"

#include "tools/report/axis.hpp"
#include "tools/report/escape.hpp"
#include "tools/report/page.hpp"
#include "tools/usage/usage_report.hpp"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <span>

namespace tenon::tools {
namespace {

constexpr std::size_t most_bars = 12;
constexpr std::size_t most_rows_in_page = 100;
constexpr std::size_t most_unfolded_rows = 12;

constexpr double bar_pitch = 22;
constexpr double label_width = 230;
constexpr double room_for_values = 80;

constexpr const char* usage_style = R"(
.bar { fill: var(--a) } .value { stroke: Canvas; stroke-width: 4px; paint-order: stroke }
.name { font-size: 13px; line-height: 22px; text-align: right; white-space: nowrap; overflow: hidden; text-overflow: ellipsis }
table { width: 100%; font-size: 14px } td { min-width: 6em } .number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums; width: 1%; min-width: 0; padding-left: 1em }
details { overflow-x: auto } li { margin-bottom: .6em }
pre { margin: .2em 0; padding: .4em .7em; background: #8882; border-radius: 4px; white-space: pre-wrap; overflow: hidden }
)";

// The labels are HTML inside the SVG, since only the browser knows where a long one must be cut.
std::string bar_chart(const ReportSection& section, const Json& rows) {
    const auto shown = std::span(rows.get_ref<const Json::array_t&>()).first(std::min(rows.size(), most_bars));
    const auto hours_of = [](const Json& row) { return row.at("communication").get<double>(); };
    const double bottom = bar_pitch * static_cast<double>(shown.size());
    const Axis axis = Axis::from_zero(hours_of(*std::ranges::max_element(shown, {}, hours_of)),
                                      {label_width + 10, page_width - room_for_values});
    std::string shapes = axis.draw_horizontal({0, bottom + 2});
    for (double top = 0; const Json& row : shown) {
        const double end = axis.position(hours_of(row));
        shapes += fmt::format(
            R"(<foreignObject y="{0}" width="{1}" height="{2}"><div class="name" title="{3}">{3}</div>)"
            R"(</foreignObject><rect class="bar" x="{4}" y="{5}" width="{6:.1f}" height="{7}"/>)"
            R"(<text class="value" x="{8:.1f}" y="{9}">{10}</text>)"
            "\n",
            top, label_width, bar_pitch, in_html(row.front().get<std::string>()), axis.position(0), top + 3,
            end - axis.position(0), bar_pitch - 6, end + 5, top + 15, cell_text("", row.at("communication")));
        top += bar_pitch;
    }
    shapes += fmt::format(R"(<text x="{}" y="{}" text-anchor="middle">core-hours in communication</text>)",
                          (label_width + page_width - room_for_values) / 2, bottom + 35);
    return html_chart(section.title, bottom + 40, shapes);
}

std::string folding_table(const Json& rows, bool is_open) {
    const auto style_of = [](const Json& cell) { return cell.is_string() ? "" : R"( class="number")"; };
    const std::size_t shown = std::min(rows.size(), most_rows_in_page);
    std::string html = "<tr>";
    for (const auto& [key, cell] : rows.front().items())
        html += fmt::format("<th{}>{}", style_of(cell), column_title(key));
    for (std::size_t row = 0; row < shown; ++row) {
        html += "\n<tr>";
        for (const auto& [key, cell] : rows[row].items())
            html += fmt::format("<td{}>{}", style_of(cell), in_html(cell_text(key, cell)));
    }
    const std::string count = shown < rows.size() ? fmt::format("The first {} of {} rows", shown, rows.size())
                                                  : fmt::format("{} row{}", shown, shown == 1 ? "" : "s");
    return fmt::format("<details{}><summary>{}</summary><table>{}</table></details>\n", is_open ? " open" : "", count,
                       html);
}

std::string list_experiments(const Json& rows) {
    if (rows.empty()) return "";
    std::string items;
    for (const Json& row : rows) {
        items += fmt::format("<li><p>{}</p>", in_html(describe_experiment(row)));
        items += row.at("setting").is_null()
                     ? fmt::format("<p><i>{}</i></p>\n", no_suggestion)
                     : fmt::format("<pre>{}\n{}</pre>\n", in_html(row.at("section").get<std::string>()),
                                   in_html(row.at("setting").get<std::string>()));
    }
    return fmt::format(
        "<h2>{}</h2><p>To start one, copy its two lines into a site file, and set experiment_log "
        "there.</p><ol>{}</ol>\n",
        experiments_title, items);
}

}  // namespace

std::string usage_page(const Json& report) {
    const std::vector<std::string> totals = describe_totals(report);
    std::string charts;
    std::string tables;
    for (const std::string& line : std::span(totals).subspan(1)) charts += fmt::format("<p>{}</p>\n", in_html(line));
    for (const ReportSection& section : report_sections) {
        const Json& rows = report.at(section.key);
        if (rows.empty()) continue;
        (section.has_chart ? charts : tables) +=
            fmt::format("<h2>{}</h2>\n{}{}", section.title, section.has_chart ? bar_chart(section, rows) : "",
                        folding_table(rows, !section.has_chart && rows.size() <= most_unfolded_rows));
    }
    return html_page("tenon usage", totals.front(), usage_style,
                     charts + list_experiments(report.at("experiments")) + tables);
}

}  // namespace tenon::tools
