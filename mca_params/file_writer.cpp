#include "mca_params/file_writer.hpp"

#include "mca_params/file_parser.hpp"
#include "utils/text.hpp"

#include <tenon/error.hpp>

#include <fmt/core.h>

namespace tenon::params {
namespace {

bool reads_back(const std::string& line, const std::string& name, const std::string& value) {
    try {
        const Settings read = parse_file(line, Source::tune_file, "");
        return read.problems.empty() && read.values.size() == 1 && read.values[0].name == name &&
               read.values[0].value == value;
    } catch (const SettingError&) {
        return false;
    }
}

}  // namespace

std::string setting_line(const std::string& name, const std::string& value, bool adds) {
    for (const auto& [open, close] : {std::pair("", ""), {"\"", "\""}, {"'", "'"}, {"\u201C", "\u201D"}}) {
        std::string line =
            fmt::format("{} {}{}{}{}{}\n", name, adds ? "+=" : "=", value.empty() ? "" : " ", open, value, close);
        if (reads_back(line, name, value)) return line;
    }
    throw SettingError(
        fmt::format("a parameter file cannot hold the value {} of {}", utils::quote(value), utils::quote(name)));
}

std::string comment_line(std::string_view text) { return text.empty() ? "#\n" : "# " + utils::printable(text) + '\n'; }

}  // namespace tenon::params
