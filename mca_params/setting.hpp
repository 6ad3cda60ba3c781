// A setting is a name, a value as text, and the place where the user gave it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tenon::params {

/// Where a setting comes from, in rising order of precedence.
enum class Source : std::uint8_t {
    default_value,
    site_file,
    user_file,
    program,
    tune_file,
    environment,
    command_line,
    override_file,
};

/// The source's name, as `tenon info --json` prints it.
std::string_view name_of(Source source);

struct Origin {
    Source source = Source::default_value;
    std::string where = "default";  ///< for messages: "site.conf:4", "environment", "command line"
};

struct Setting {
    std::string name;
    std::string value;
    Origin origin;
};

/// `-x NAME[=VALUE]`: a variable for the launcher to give the ranks.
struct Forward {
    std::string name;
    std::optional<std::string> value;
    std::string where;
};

struct Settings {
    std::vector<Setting> values;  ///< of two from one source, the later wins
    std::vector<Forward> forwards;
    std::vector<std::string> problems;  ///< what could not be read: warnings, or errors under mca_strict

    void append(const Settings& more);
};

}  // namespace tenon::params
