#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tenon::check {

/// What a process that runs cases tells the one that supervises it, on standard output.
struct Event {
    enum Kind : std::uint8_t {
        began,  ///< the case that `text` names
        passed,
        skipped,
        failed,
        found,    ///< facts about the module, in JSON
        joined,   ///< a job of that many ranks
        refused,  ///< the usage or a setting is wrong
    };

    /// Nothing for a line of a component's own.
    static std::optional<Event> in(std::string_view line);
    void emit() const;

    Kind kind;
    std::string text = {};
};

// What comes before the first case of a job and after its last, and before all.
inline constexpr const char* starting = "start_up";
inline constexpr const char* ending = "shut_down";
inline constexpr const char* loading = "loads";

}  // namespace tenon::check
