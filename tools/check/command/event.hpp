// The protocol from a worker of `tenon check` to its supervisor. Each event is one line on standard output.
//
//   inspecting the module:   began(loads)  found  passed
//   joining a job:           joined  began(start_up)
//   each case:               began(NAME)  (trying | not_covered)...  passed | skipped | failed
//   after the last case:     began(shut_down)  passed
//
// If a worker crashes or hangs, the supervisor fails the step that began last.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tenon::check {

/// One message of that protocol.
struct Event {
    enum Kind : std::uint8_t {
        began,  ///< `text` names the case or step
        passed,
        skipped,
        failed,
        found,    ///< `text` describes the module, in JSON
        joined,   ///< `text` is the number of ranks in the job
        refused,  ///< the usage or a setting is wrong
        trying,   ///< `text` describes a step of the running case
        not_covered,
    };

    /// Parses a line of output. Returns nullopt if it holds no event, as when the component has printed it.
    static std::optional<Event> in(std::string_view line);
    void emit() const;

    Kind kind;
    std::string text = {};
};

// The steps that are reported like cases: a job's start-up, the shutdown, and the loading of the module.
inline constexpr const char* starting = "start_up";
inline constexpr const char* ending = "shut_down";
inline constexpr const char* loading = "loads";

// The cases that the supervisor runs itself. They repeat the others: under mca_validate, and with other values of the
// component's parameters.
inline constexpr const char* validating = "validated_calls";
inline constexpr const char* varying = "parameter_ranges";

}  // namespace tenon::check
