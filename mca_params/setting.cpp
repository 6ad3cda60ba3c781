#include "mca_params/setting.hpp"

#include <array>

namespace tenon::params {

std::string_view name_of(Source source) {
    constexpr std::array<std::string_view, 8> names = {"default", "site",        "user",         "program",
                                                       "tune",    "environment", "command_line", "override"};
    return names.at(static_cast<std::size_t>(source));
}

void Settings::append(const Settings& more) {
    values.insert(values.end(), more.values.begin(), more.values.end());
    forwards.insert(forwards.end(), more.forwards.begin(), more.forwards.end());
    problems.insert(problems.end(), more.problems.begin(), more.problems.end());
}

}  // namespace tenon::params
