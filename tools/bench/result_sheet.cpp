#include "tools/bench/result_sheet.hpp"

#include "tools/json_text.hpp"

#include <fmt/core.h>

#include <iostream>

namespace tenon::tools {

ResultSheet::ResultSheet(Format format, Row facts, const std::string& heading)
    : format_(format), report_(std::move(facts)) {
    report_["results"] = Row::array();
    if (format == Format::table) std::cout << heading << '\n';
}

// Names of benchmarks and components have only letters, digits and underscores, so no cell needs quotes.
void ResultSheet::add(const Row& row) {
    std::string names;
    std::string cells;
    for (const auto& [name, value] : row.items()) {
        const std::string cell = value.is_string()         ? value.get<std::string>()
                                 : value.is_number_float() ? fmt::format("{:.1f}", value.get<double>())
                                                           : json_line(value);
        for (const auto& [line, text] : {std::pair(&names, &name), std::pair(&cells, &cell)}) {
            if (format_ == Format::csv) {
                *line += (line->empty() ? "" : ",") + *text;
            } else if (value.is_string()) {
                *line += fmt::format("{:<{}} ", *text, line->empty() ? 23 : 12);
            } else {
                *line += fmt::format(" {:>{}}", *text, std::max<std::size_t>(11, name.size()));
            }
        }
    }
    if (format_ != Format::json)
        std::cout << (report_["results"].empty() ? names + '\n' : "") << cells << '\n' << std::flush;
    report_["results"].push_back(row);
}

void ResultSheet::finish(const std::string& footing) const {
    if (format_ == Format::json) std::cout << json_page(report_);
    if (format_ == Format::table) std::cout << footing;
}

}  // namespace tenon::tools
