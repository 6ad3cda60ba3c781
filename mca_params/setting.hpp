// A setting is a name, a value as text, and the place where the user gave it.
#pragma once

#include "mca_params/condition.hpp"

#include <cstdint>
#include <optional>
#include <span>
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

/// Whether the source is the site's, and so not a user's.
inline bool is_the_sites(Source source) { return source == Source::site_file || source == Source::override_file; }

struct Setting {
    /// For messages, such as "barrier += 'tree' (site.conf:4)".
    [[nodiscard]] std::string describe() const;

    /// One string from which `unpacked` restores the setting. That throws std::logic_error for any other text.
    [[nodiscard]] std::string packed() const;
    static Setting unpacked(std::string_view packed);

    std::string name;
    std::string value;
    Origin origin;
    bool adds = false;           ///< it was written with +=
    std::string condition = {};  ///< of its section, without the brackets; empty outside a section
    bool applies = true;         ///< false in a section, until `apply_sections` finds that its condition holds
};

/// Makes the settings apply whose section's condition holds for that job. Returns whether there are any new ones.
bool apply_sections(std::span<Setting> settings, const JobFacts& job);

/// Whether the condition of any section tests that fact.
bool any_section_tests(std::span<const Setting> settings, Condition::Fact fact);

/// Whether the parameter belongs to a team's barrier or collectives, so that a job can still choose it when it has
/// opened its transports. These are `barrier`, `coll`, their rules and their components' parameters.
bool is_team_parameter(std::string_view name);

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
