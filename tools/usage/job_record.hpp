// What `tenon usage` takes from one run record or usage summary. docs/usage.md has their formats.
#pragma once

#include "framework/size_class.hpp"

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace tenon::tools {

/// Longer text in a record is cut to this many characters.
inline constexpr std::size_t longest_text = 256;

/// Why a file is not counted.
enum class Skip : std::uint8_t { special, unreadable, huge, damaged, newer, impossible };

const char* describe(Skip skip);

struct JobRecord {
    /// The calls of one operation and size class that one component took, summed over the ranks.
    struct Calls {
        std::string operation;
        framework::SizeClass size = framework::no_size;
        std::string framework;  ///< empty if the MPI took the calls
        std::string component;  ///< or else the reason why the MPI took them
        bool is_selectable;     ///< a rule could give them to another component
        double calls;
        double bytes;
        double seconds;
    };

    [[nodiscard]] double core_hours() const { return seconds * cores / 3600; }

    /// A rank that is in a call holds up its share of the job's cores.
    [[nodiscard]] double core_hours_of(const Calls& some) const { return some.seconds * cores / ranks / 3600; }

    std::string program;  ///< empty if it is not known
    int ranks = 0;
    int nodes = 0;  ///< 0 if it is not known
    double cores = 0;
    double seconds = 0;
    std::optional<std::int64_t> time;  ///< when the job ended, in seconds since 1970
    bool is_under_mpi = false;

    bool is_measured = false;    ///< the record says which calls the job made
    std::vector<Calls> calls;    ///< barriers and collectives, of which none is part of another
    std::vector<Calls> details;  ///< the other rows of a summary, whose time may be part of those calls
    std::vector<std::pair<std::string, double>> fallbacks;
    std::vector<std::string> selected;  ///< as "coll ring"
    double cache_hits = 0;
    double cache_misses = 0;

    bool took_part = false;                  ///< in a live experiment
    std::optional<std::string> why_no_part;  ///< the cause, if it stood aside
};

/// Accepts any bytes.
std::variant<JobRecord, Skip> parse_job_record(std::string_view text);

}  // namespace tenon::tools
